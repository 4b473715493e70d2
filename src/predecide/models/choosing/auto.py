"""The default model. It reads a column, settles its kind, and hands it to the average that suits that kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from predecide.core.arrays import Mask, ignore_float_errors
from predecide.core.errors import InputError, listed
from predecide.data.censoring import distinct_rows
from predecide.data.files import File
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.values import Values
from predecide.inference.population import Population
from predecide.models.choosing.kinds import Kind, best_family, kind_of, kind_of_roles, rows_of
from predecide.models.families.binomial import Binomial
from predecide.models.families.normal import Normal
from predecide.models.families.poisson import Poisson
from predecide.models.fit import Choice, Fit
from predecide.models.model import Model
from predecide.models.registry import family_named

STRUCTURES = ("pool", "batch", "between_sd")


@dataclass(frozen=True)
class Auto(Model[Distinct]):
    """An average of the families that suit the column, in which the sample itself takes over as it grows.

    Only the kind of column (yes or no, counts, measurements or lifetimes) is settled for all groups together. Each
    group has its own `fit.weights`, by family. `fit.model_name` is the heaviest, and `fit.runner_up` the fit of the
    next. `fit` takes every argument that the `fit` of any family does, and `time` for a series.

    Examples:
        >>> fit = pre.Auto().fit([0, 7, 2, 15, 1, 4, 0, 9, 3, 22])
        >>> fit.model_name, round(sum(fit.weights.values()))
        ('NegativeBinomial', 1)
    """

    roles: ClassVar[Mapping[str, Role]] = {**Binomial.roles, **Poisson.roles, **Normal.roles}
    follows_time: ClassVar[bool] = True
    is_automatic: ClassVar[bool] = True

    @ignore_float_errors
    def fit(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> Any:
        """Fit the average. With `time` it is `Dynamic`, and with `pool` or `batch` the one family that fits best.

        Returns:
            A fit, whose kind follows the column and the options.
        """
        if columns.get("time") is not None:
            from predecide.models.dynamic.model import Dynamic

            return Dynamic().fit(values, data=data, by=by, **columns)
        if columns.get("entry") is not None:
            from predecide.models.regression.late_entry import fit_with_entry

            families = [family_named(name)() for name in ("Weibull", "LogNormal")]
            return fit_with_entry(families, values, data=data, by=by, **columns)
        columns.pop("entry", None)
        if not columns.get("pool") and columns.get("batch") is None:
            return super().fit(values, data=data, by=by, **columns)
        own = {role: source for role, source in columns.items() if role not in STRUCTURES}
        family = self._family_to_pool(values, data, _cells(data, by, columns.get("batch")), own)
        fit, name = family.fit(values, data=data, by=by, **columns), type(family).__name__
        fit.choice = Choice(f"automatically, because {name} fits best, and groups that are pooled share a family", None)
        return fit

    def _family_to_pool(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Any:
        from predecide.models.regression.roots import RootNormal, has_exact_zeros

        cells = self.observe(values, data, by, columns)
        name = best_family(rows := rows_of(cells.summary, cells.roles, cells.groups))
        return RootNormal() if name == "Normal" and has_exact_zeros(rows) else family_named(name)()

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Distinct]:
        given = [role for role, source in columns.items() if source is not None]
        for unknown in (role for role in given if role not in Auto.roles):
            raise InputError(f"Auto takes no {unknown}=. It takes: {listed(list(Auto.roles)[1:])}.")
        if kind_of_roles(given) and len(own := set(given) - {"counts"}) > 1:
            raise InputError(f"Give only one of {listed(sorted(own))}: they belong to different kinds of column.")
        kind = kind_of_roles(given) or (Kind.OUTCOMES if isinstance(data, File) and data.success is not None else None)
        if kind:
            return (_Events if kind is Kind.EXPOSURES else _Successes)().observe(values, data, by, columns)
        try:
            return _Values().observe(values, data, by, columns)
        except InputError as error:  # the values may be no numbers, but yes and no
            try:
                return _Successes().observe(values, data, by, columns)
            except InputError:
                raise error from None

    def summarise(self, rows: Rows) -> Distinct:
        if kind_of_roles(rows.columns):
            return Counted.from_rows(rows)
        entries = distinct_rows(rows)
        return Values(entries.low, entries.high, entries.count, entries.owner, entries.n)

    def for_data(self, summary: Distinct, roles: frozenset[str], groups: Any = None) -> Model[Any]:
        """The average for this kind of column."""
        from predecide.models.choosing.by_kind import model_for

        return model_for(kind_of(rows_of(summary, roles, groups)), summary, roles)

    def fitted(self, sample: Sample[Distinct]) -> Fit:
        return self.for_data(sample.summary, sample.roles, sample.groups).fitted(sample)

    def _unsized(self, summary: Distinct) -> Model[Any]:
        return self.for_data(summary, frozenset(["exposure"] if isinstance(summary, Counted) else []))

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return self._unsized(summary).problems(summary)

    def population(self, summary: Distinct) -> Population:
        return self._unsized(summary).population(summary)

    def describe(self) -> str:
        return "an average of the families that suit the column"

    def describe_data(self, summary: Distinct) -> str:
        return self._unsized(summary).describe_data(summary)


class _Values(Normal):
    def summarise(self, rows: Rows) -> Any:
        return Auto().summarise(rows)


class _Successes(Binomial):
    def summarise(self, rows: Rows) -> Any:
        super().summarise(rows)  # for its checks
        return Auto().summarise(rows)


class _Events(Poisson):
    def summarise(self, rows: Rows) -> Any:
        super().summarise(rows)
        return Auto().summarise(rows)


def _cells(data: Any, by: Any, batch: Any) -> Any:
    """What splits the rows by both group and batch."""
    if by is None or batch is None:
        return batch if by is None else by
    if data is None:
        return [repr(pair) for pair in zip(by, batch, strict=False)]
    return [name for each in (by, batch) for name in ([each] if isinstance(each, str) else each)]
