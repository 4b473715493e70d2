"""The default model, and what it becomes for each kind of column. One group taken from a fit keeps its kind."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.censoring import CENSORING_ROLES, LIFETIME_ROLES, distinct_rows, not_positive
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct, exact_moments
from predecide.data.summaries.summary import Events, LogMoments, Moments
from predecide.data.zeros import FailedBefore
from predecide.inference.population import Population
from predecide.models.censored import CensoredModel
from predecide.models.censored_rows import describe_censored, taking_zeros, unplaced, unspread
from predecide.models.choosing.auto_fit import Averaging, LivesFit, OutcomesFit, RatesFit, ValuesFit
from predecide.models.choosing.blend import REACH, is_signed, is_sparse
from predecide.models.choosing.kinds import LARGE, Kind, kind_of, rows_of
from predecide.models.choosing.reading import ROLES, distinct_of, read_column
from predecide.models.choosing.values import values_population
from predecide.models.families.binomial import Binomial
from predecide.models.families.normal import Normal, out_of_range
from predecide.models.fit import Fit
from predecide.models.model import Model
from predecide.models.registry import family_named
from predecide.numerics.special import softplus
from predecide.present import words

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


FEWEST = 3  # values
NO_FAILURES = (
    "no failures were seen; for a bound, give these rows alone to predecide life, or to Exponential(Prior.gamma(1, 0))"
)
SURELY_ENOUGH = 10
LIVES_AT_ONCE = 2048  # groups, whose coarse grids take about 50 kB each
SENSIBLE = 100.0  # times a group's largest value, which its limits must stay under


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

    roles: ClassVar[Mapping[str, Role]] = ROLES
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

            marks = {role: each for role, each in columns.items() if role in CENSORING_ROLES and each is not False}
            ages = self.observe(values, data, by, marks)
            zeros = FailedBefore.of(rows_of(ages.summary, (), ages.groups))
            families = [taking_zeros(family_named(name)(), zeros) for name in ("Weibull", "LogNormal")]
            return fit_with_entry(families, values, data=data, by=by, **columns)
        columns.pop("entry", None)
        if not columns.get("pool") and columns.get("batch") is None:
            return super().fit(values, data=data, by=by, **columns)
        from predecide.models.pooled.automatic import fit_automatic

        return fit_automatic(self, values, data, by, columns)

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Distinct]:
        return read_column(values, data, by, columns)

    def summarise(self, rows: Rows) -> Distinct:
        return distinct_of(rows)

    def fitted(self, sample: Sample[Distinct]) -> Fit:
        return _model_for(sample.summary, sample.roles, sample.groups).fitted(sample)

    def _unsized(self, summary: Distinct) -> Model[Any]:
        return _model_for(summary, frozenset(["exposure"] if isinstance(summary, Counted) else []), None)

    def _for_any_kind(self) -> "Auto":
        return Auto()

    def _for_lifetimes(self) -> "Lifetimes":
        return Lifetimes()

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return self._unsized(summary).problems(summary)

    def population(self, summary: Distinct) -> Population:
        return self._unsized(summary).population(summary)

    def describe(self) -> str:
        return "an average of the families that suit the column"

    def describe_data(self, summary: Distinct) -> str:
        return self._unsized(summary).describe_data(summary)


@dataclass(frozen=True)
class Measurements(Auto, Averaging):
    only: str | None = None  # the one family to heed
    signed: bool = False  # whether values below 0 are possible, whatever the rows
    is_wary: bool = False  # whether to favour heavy tails, as the test for outliers does

    of_lifetimes: ClassVar[bool] = False

    def fitted(self, sample: Sample[Distinct]) -> Fit:
        return ValuesFit(self, sample)

    def population(self, summary: Distinct) -> Population:
        return values_population(
            summary,
            self.correlation,
            is_whole=self.is_counted,
            only=self.only,
            signed=self.signed,
            is_wary=self.is_wary,
        )

    def weights(self, population: Any) -> Mapping[str, Array]:
        return dict(zip(population.names, population.weights, strict=True))

    def alone(self, name: str) -> Model[Any]:
        return replace(self, only=name)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        moments, by_ranks = exact_moments(summary, Moments), is_sparse(summary)
        found = {"there are no values": summary.n == 0, **out_of_range(moments.mean, moments.scatter)}
        needed = _rows_needed(summary)
        for rows in range(FEWEST, SURELY_ENOUGH + 1):
            values = "values as spread out as these" if rows > FEWEST else "values"
            reason = f"a sensible limit needs at least {rows} {values}"
            found[f"{reason}; give more, or name a family"] = (needed == rows) & (summary.n < rows) & ~by_ranks
        is_level = summary.lengths.reshape(summary.n.shape) == 1
        return found | {
            "all values are equal, so the spread is unknown; give more, or a known sd": is_level & ~by_ranks
        }

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.choosing.left_out import ValuesLeftOut

        return ValuesLeftOut(fit, cases)

    def describe(self) -> str:
        return f"{self.only or 'An average of families'}, blended with the sample's own distribution"

    def describe_data(self, summary: Distinct) -> str:
        return Normal().describe_data(exact_moments(summary, Moments) if summary.kinds["exact"].all() else summary)


def _rows_needed(summary: Distinct) -> Array:
    """The fewest rows, as spread as each group's, whose lognormal limit at 99% is sensible once drawn in."""
    positive = summary.where(summary.kinds["exact"] & (summary.low > 0) & (summary.spread(summary.n) < SURELY_ENOUGH))
    logs, top = exact_moments(positive, LogMoments), positive.largest(positive.low)
    sd, needed = np.sqrt(logs.scatter / (logs.n - 1)), np.full(summary.n.shape, FEWEST)
    for n in range(FEWEST, SURELY_ENOUGH):
        beyond = special.stdtrit(n - 1, 0.99) * np.sqrt(1 + 1 / n) * sd
        limit = 1 + REACH * softplus(logs.mean + beyond - np.log(top * REACH / 2))
        needed = np.where((limit >= SENSIBLE) & (logs.n >= FEWEST) & ~is_signed(summary), n + 1, needed)
    return floats(needed)


@dataclass(frozen=True)
class Counts(Measurements):
    total_size: ClassVar[checks.Rule] = checks.positive
    value_noun: ClassVar[str] = "count"
    is_counted: ClassVar[bool] = True

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        may_be_measured = (summary.n < FEWEST) & (summary.largest(summary.low) >= LARGE)
        return {
            "there are no values": summary.n == 0,
            f"large whole numbers need not be counts; give at least {FEWEST}, or name Poisson": may_be_measured,
        }

    def describe_data(self, summary: Distinct) -> str:
        return f"{words.counted(summary.count @ summary.low, 'event')} in {words.counted(summary.n.sum(), 'row')}"


@dataclass(frozen=True)
class Exposures(Auto, Averaging):
    total_size: ClassVar[checks.Rule] = checks.positive
    value_noun: ClassVar[str] = "count"
    is_counted: ClassVar[bool] = True
    families: ClassVar[tuple[str, str]] = ("Poisson", "NegativeBinomial")
    of_trials: ClassVar[bool] = False

    def fitted(self, sample: Sample[Distinct]) -> Fit:
        return RatesFit(self, sample)

    def summarise(self, rows: Rows) -> Distinct:
        return Counted.from_rows(rows)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return {"there are no values": summary.n == 0}

    def population(self, summary: Any) -> Population:
        from predecide.models.choosing.rates import averaged_rates

        return averaged_rates(summary, (1 - self.correlation) / (1 + self.correlation), of_trials=self.of_trials)

    def weights(self, population: Any) -> Mapping[str, Array]:
        return {self.families[0]: population.weights[0], self.families[1]: sum(population.weights[1:])}

    def exposure_in(self, summary: Distinct) -> Array:
        return summary.total(summary.high)

    @property
    def _wider(self) -> Any:
        return family_named(self.families[1])()._for_roles(["exposure"])

    def describe(self) -> str:
        return f"An average of {' and '.join(self.families)}; default priors, worth next to no data"

    def describe_data(self, summary: Distinct) -> str:
        return str(self._wider.describe_data(summary))

    def describe_next(self, m: str) -> str:
        return str(self._wider.describe_next(m))

    def describe_span(self, m: str) -> str:
        return str(self._wider.describe_span(m))


@dataclass(frozen=True)
class Trials(Exposures):
    total_size: ClassVar[checks.Rule] = checks.positive_count
    value_noun: ClassVar[str] = Binomial.value_noun
    families: ClassVar[tuple[str, str]] = ("Binomial", "BetaBinomial")
    of_trials: ClassVar[bool] = True


@dataclass(frozen=True)
class Outcomes(Binomial):
    """Yes or no has only one family."""

    def describe_family(self) -> str:
        return Binomial.__name__

    def fitted(self, sample: Sample[Any]) -> Fit:
        if isinstance(rows := sample.summary, Distinct):
            sample = replace(sample, summary=Events(rows.total(rows.low), rows.n, rows.n))
        return OutcomesFit(self, sample)


@dataclass(frozen=True)
class Lifetimes(Auto, Averaging):
    limited_odds: float = 1  # the prior weight of the limited population, where each of the others has 1

    of_lifetimes: ClassVar[bool] = True
    value_noun: ClassVar[str] = "time"

    def observe(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> Sample[Distinct]:
        """With Weibull's checks, unless all that they object to is a failure at 0."""
        try:
            return family_named("Weibull")().observe(values, data, by, columns)  # type: ignore[no-any-return]
        except InputError:
            sample = super().observe(values, data, by, columns)
            if not (sample.roles & LIFETIME_ROLES and FailedBefore.of(rows_of(sample.summary, (), sample.groups))):
                raise
        return sample

    def fitted(self, sample: Sample[Distinct]) -> Fit:
        if zeros := FailedBefore.of(given := rows_of(sample.summary, (), sample.groups)):
            summary = distinct_rows(zeros(given), floor=0).pooled(given.pooling)
            sample = replace(sample, summary=summary, batches=tuple(map(zeros, sample.rows_by_batch)))
        rows = sample.summary
        if np.isinf(rows.high - rows.low).all():
            from predecide.models.regression.late_entry import inspected_once

            if fit := inspected_once(family_named("Weibull")(), sample):
                return fit
        low = np.where((rows.low == 0) & (rows.high < np.inf), -np.inf, rows.low)  # failed before the first inspection
        summary = Distinct(low, rows.high, rows.count, rows.owner, rows.n)
        return LivesFit(taking_zeros(self, zeros), replace(sample, summary=summary))

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return (
            {"a lifetime must be above 0": summary.total(not_positive(summary.low, summary.high)) > 0}
            | unplaced(summary, NO_FAILURES)
            | unspread(summary, "give more data, or name Weibull with a known shape")
        )

    def population(self, summary: Distinct) -> Population:
        from predecide.models.choosing.lifetimes import averaged_lives

        return averaged_lives(summary, limited_odds=self.limited_odds)

    def groups_at_once(self, summary: Distinct) -> int:
        return LIVES_AT_ONCE

    def alone(self, name: str) -> Model[Any]:
        return replace(self, limited_odds=np.inf)

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.choosing.left_out import LivesLeftOut

        return LivesLeftOut(fit, cases)

    def weights(self, population: Any) -> Mapping[str, Array]:
        weights = (*population.weights, 0 * population.weights[0])
        return dict(
            zip(("Weibull", "LogNormal", "LimitedFailure")[: 2 + bool(self.limited_odds)], weights, strict=False)
        )

    def describe(self) -> str:
        if not self.limited_odds:
            return "An average of Weibull and LogNormal; default priors"
        return (
            "An average of Weibull, LogNormal, and a Weibull population of which only a part can fail; default priors"
        )

    def describe_sample(self, sample: Sample[Any]) -> str:
        return CensoredModel.describe_sample(self, sample)  # type: ignore[arg-type]

    def describe_data(self, summary: Distinct) -> str:
        return describe_censored(summary, of_lifetimes=self.of_lifetimes)


@dataclass(frozen=True)
class OffScale(Lifetimes):
    """Measurements, of which some passed the top of a scale. None is infinite."""

    limited_odds: float = 0

    of_lifetimes: ClassVar[bool] = False
    value_noun: ClassVar[str] = "value"


def _model_for(summary: Distinct, roles: frozenset[str], groups: Groups | None) -> Model[Any]:
    kind = kind_of(rows := rows_of(summary, roles, groups))
    if kind is not Kind.LIFETIMES:
        models = {Kind.OUTCOMES: Outcomes, Kind.TRIALS: Trials, Kind.EXPOSURES: Exposures, Kind.COUNTS: Counts}
        return models.get(kind, Measurements)()  # type: ignore[no-any-return]
    is_marked = bool(roles & LIFETIME_ROLES)
    if np.any(not_positive(summary.low, summary.high)) and not (is_marked and FailedBefore.of(rows)):
        return Normal()
    return Lifetimes() if is_marked else OffScale()
