"""The base of the models that take every kind of censored row, and the fit that they share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats, ignore_float_errors, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged
from predecide.data.censoring import CENSORING_ROLES, distinct_rows
from predecide.data.rows import WRITTEN_ABOVE, Role, Rows, is_single, read_rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, as_distinct, censoring_of
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit, said, whole_if_possible
from predecide.models.model import REPEATS
from predecide.models.one_sample import OneSample
from predecide.present import words
from predecide.present.charts import Chart

if TYPE_CHECKING:  # the grid is loaded only when it is needed, so that a closed form answers sooner
    from predecide.inference.grid.likelihood import Likelihood
    from predecide.inference.grid.population import GridPopulation

MOST_LIMITS = 100  # different detection limits that get a message of their own


def censored_roles(rule: checks.Rule) -> dict[str, Role]:
    return {"values": Role(rule, takes_limits=True), **CENSORING_ROLES, "counts": REPEATS}


class MaxLikelihood(NamedTuple):
    """The maximum of each group's likelihood. The spread is σ, or one over the shape."""

    log_likelihood: Array
    spread: Array


@dataclass(frozen=True)
class GridModel(OneSample):
    """A family whose posterior is laid on a grid, unless a subclass has a closed form for the data at hand."""

    @abstractmethod
    def likelihood(self, summary: Any) -> "Likelihood":
        """Times the prior."""

    @ignore_float_errors
    def gridded(self, summary: Any) -> "GridPopulation":
        from predecide.inference.grid.population import GridPopulation

        return GridPopulation(self.likelihood(summary), self)

    def population(self, summary: Any) -> Population:
        return self.gridded(summary)

    def max_log_likelihood(self, summary: Any) -> Array:
        return with_fields(self, prior=None).max_likelihood(summary).log_likelihood

    @ignore_float_errors
    def max_likelihood(self, summary: Any) -> MaxLikelihood:
        """From `fit._summary`, for a model with no prior and no range. It lays no grid."""
        family = self.likelihood(summary)
        spread, _, height = family.peak()
        exact = family.rows.where(family.rows.kinds["exact"])
        return MaxLikelihood(
            family.shaped(height) - family.on_logs * exact.total(exact.low), family.shaped(np.exp(spread))
        )


@dataclass(frozen=True)
class CensoredModel(GridModel):
    """`fit` also takes `censored`, `failed`, `below_limit` and `upper`, and non-detects written as "<0.5"."""

    roles: ClassVar[Mapping[str, Role]] = censored_roles(checks.positive)
    of_lifetimes: ClassVar[bool] = False  # whether an exact value is always spoken of as a failure

    def fit(self, values: Any, *, entry: Any = None, **arguments: Any) -> "CensoredFit":
        """As `Model.fit`. `entry` is the age at which each unit came under observation (left truncation).

        Returns:
            A `CensoredFit`.
        """
        if entry is None:
            return cast("CensoredFit", super().fit(values, **arguments))
        from predecide.models.regression.late_entry import fit_with_entry

        return cast("CensoredFit", fit_with_entry([self], values, entry=entry, **arguments))

    def fitted(self, sample: Sample[Any]) -> Fit:
        if isinstance(rows := sample.summary, Distinct) and np.isinf(rows.high - rows.low).all():
            from predecide.models.regression.late_entry import inspected_once

            if fit := inspected_once(self, sample):
                return fit
        return CensoredFit(self, sample)

    def summarise(self, rows: Rows) -> Any:
        entries = distinct_rows(rows, floor=0)
        is_zero = (entries.low == 0) & (entries.high < np.inf)  # a running unit may be new
        rows.refuse(is_zero, "values", "0 is not allowed", "It must be positive, unless upper= bounds it.")
        return entries

    def describe_sample(self, sample: Sample[Any]) -> str:
        if self.of_lifetimes or WRITTEN_ABOVE not in sample.roles:
            return self.describe_data(sample.summary)
        names = {
            "exact": "detected",
            "below": "below a limit",
            "within": "between two limits",
            "running": "above a limit",
        }
        counts = {kind: count.sum() for kind, count in censoring_of(sample.summary).items()}
        return ", ".join(f"{words.stated(counts[kind])} {name}" for kind, name in names.items() if counts[kind])

    def describe_data(self, summary: Any) -> str:
        return describe_censored(summary, of_lifetimes=self.of_lifetimes)


def describe_censored(summary: Any, *, of_lifetimes: bool) -> str:
    counts = {kind: count.sum() for kind, count in censoring_of(summary).items()}
    lifetimes, inspected = of_lifetimes or counts["running"] > 0, of_lifetimes and counts["within"] > 0
    names = {
        "exact": "failed" if lifetimes else "detected" if counts["below"] else "exact",
        "below": "failed before the first inspection" if counts["running"] or inspected else "below a limit",
        "within": "failed between inspections" if lifetimes else "between two limits",
        "running": "still running",
    }
    always = ["exact"] * (not inspected) + ["running"] * bool(lifetimes)
    shown = [kind for kind in names if counts[kind] or kind in always]
    if shown == ["exact"]:
        return words.counted(counts["exact"], "value")
    return ", ".join(f"{words.stated(counts[kind])} {names[kind]}" for kind in shown)


def undetected(summary: Distinct) -> dict[str, Mask]:
    """The problem of groups in which every value is below a limit."""
    none = (summary.censoring()["below"] == summary.n) & (summary.n > 0)
    largest = np.where(none, summary.largest(summary.high), np.nan)
    limits = np.unique(largest[none])[:MOST_LIMITS]
    named = {f"nothing was detected; the largest limit is {words.stated(limit)}": largest == limit for limit in limits}
    return named | {"nothing was detected": none}


def unplaced(summary: Distinct, no_failures: str) -> dict[str, Mask]:
    """The problems of groups whose rows all allow the values to be as low, or as high, as one likes."""
    return {
        "there are no values": summary.n == 0,
        **undetected(summary),
        no_failures: summary.censoring()["running"] == summary.n,
    }


def unspread(summary: Distinct, remedy: str) -> dict[str, Mask]:
    """The problems of groups whose rows do not bound the spread, under a default prior."""
    bounded = summary.where(summary.kinds["exact"] | summary.kinds["within"])
    return {
        f"the spread needs two different values that are exact or between two limits; {remedy}": (
            bounded.lengths.reshape(summary.n.shape) < 2
        ),
        f"one value could explain every row, so the spread is unknown; {remedy}": (
            summary.largest(summary.low) <= summary.smallest(summary.high)
        ),
    }


class FitWithCensoring(Fit):
    """The fit of a model that takes some kind of censored row."""

    @property
    def censoring(self) -> dict[str, Any]:
        """How many units are "exact", still "running", "below" a limit, and "within" two limits."""
        return {kind: whole_if_possible(count) for kind, count in censoring_of(self.sample.summary).items()}


class CensoredFit(FitWithCensoring):
    """The fit of a model that takes every kind. It also answers for units that are in service."""

    model: CensoredModel

    if TYPE_CHECKING:

        def __getitem__(self, key: Any) -> "CensoredFit": ...

    @property
    def _as_lifetimes(self) -> "CensoredFit":
        """The fit to use once it is known that the values are lifetimes."""
        return self

    @cached_property
    @ignore_float_errors
    def _gridded(self) -> Ranged["GridPopulation"]:
        if isinstance(self._summary, Distinct):
            return cast("Ranged[GridPopulation]", self._populations)
        return self.model.variants().map(methodcaller("gridded", self._summary))

    @ignore_float_errors
    def _ask_grid(self, name: str, question: Callable[["GridPopulation"], Law]) -> Distribution:
        return Distribution(self._gridded.unordered().map(question), Subject(name, self))

    def predict(self, *, age: ArrayLike = 0) -> Distribution:
        """The distribution of the next observation; with `age`, of the life left in a unit that has run so long.

        The unit's survival so far is taken to be among the data already.

        Returns:
            A `Distribution`.

        Examples:
            >>> fit = pre.Weibull().fit([410, 620, 700, 790, 880, 950])
            >>> [round(fit.predict(age=age).cdf(200), 2) for age in (0, 800)]
            [0.01, 0.74]
        """
        ages = self._checked("age", age, checks.non_negative)
        if ages.ndim == 0 and ages == 0:
            return super().predict()
        return self._remaining(f"the life left at age {said(ages, 'as given')}", ages)

    def _remaining(self, name: str, age: Array) -> Distribution:
        return self._ask_grid(name, methodcaller("remaining", age))

    @ignore_float_errors
    def predict_failures(
        self, within: ArrayLike, ages: ArrayLike | None = None, *, counts: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of how many units in service fail in the next `within`. They are not replaced.

        Args:
            within: The length of the period: one number, or one for each group.
            ages: How long each unit has run. By default, each group's own units that are still running.
            counts: How many units have each of those ages.

        Returns:
            A `Distribution` of a count.

        Examples:
            >>> fit = pre.Weibull().fit([410, 620, 700, 790, 880, 950])
            >>> fit.predict_failures(200, [100, 600], counts=[50, 20]).interval(0.9)
            (5.0, 19.0)
        """
        period = self._checked("within", within, checks.positive)
        if period.shape not in ((), self.shape):
            raise InputError("within must be one number, or one for each group. Ask about other periods one by one.")
        units = self._running_units(counts) if ages is None else _units_aged(ages, counts)
        fleet = "each group's running units" if units.n.ndim else words.counted(float(units.n), "unit") + " in service"
        return self._failures(
            f"the number of failures in the next {said(period, 'period')} among {fleet}", units, period
        )

    def _failures(self, name: str, units: Distinct, within: Array) -> Distribution:
        from predecide.inference.grid.failures import failures

        return self._ask_grid(name, partial(failures, ages=units, within=within))

    def _running_units(self, counts: ArrayLike | None) -> Distinct:
        if counts is not None:
            raise InputError("counts needs ages: it says how many units have each of them.")
        rows, n = as_distinct(self.sample.summary), floats(self.censoring["running"])
        if not n.any():
            raise InputError("No unit in these data is still running. Give ages, one for each unit in service.")
        running = rows.where(rows.kinds["running"])
        return Distinct(running.low, running.low, running.count, running.owner, n)

    def predict_count(
        self, m: ArrayLike, *, above: ArrayLike | None = None, below: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of how many of the next `m` observations fall strictly above, below or between limits.

        For lifetimes these are new units. For units that have run for a while, use `predict_failures`.

        Returns:
            A `Distribution` of a count from 0 to `m`.
        """
        count = super().predict_count(m, above=above, below=below)
        if not (self.model.of_lifetimes or np.any(self.censoring["running"])):
            return count
        return Distribution(count.laws, replace(count.subject, name=f"{count.subject.name} (of new units)"))

    @ignore_float_errors
    def chart(self) -> Chart:
        """For lifetimes and censored values, the data and the fit on probability paper. Otherwise the next value."""
        from predecide.models.probability_plot import probability_plot

        on_paper = self.model.of_lifetimes or isinstance(self._summary, Distinct)
        if on_paper and not self.shape and self.sample.batches:
            return probability_plot(self)
        return super().chart()


def _units_aged(ages: Any, counts: Any) -> Distinct:
    sources = {"ages": [ages] if is_single(ages) else ages, "counts": 1 if counts is None else counts}
    roles = {"ages": Role(checks.non_negative, blank="refuse"), "counts": Role(checks.count, blank="refuse")}
    rows, missing = read_rows(sources, roles)
    units: Distinct = Sample.of(Distinct.of(rows["ages"], rows["ages"], rows["counts"]), rows, floats(missing)).summary
    if units.n == 0:
        raise InputError("ages has no units. Give the age of each unit in service.")
    return units
