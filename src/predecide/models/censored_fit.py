"""Fits to censored rows, and what they say of units in service."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged
from predecide.data.rows import Role, is_single, read_rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, as_distinct, censoring_of
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.law import Law
from predecide.distributions.transformed import Divided
from predecide.models.confidence_bound import RateFit
from predecide.models.fit import Fit, said, whole_if_possible
from predecide.present import words
from predecide.present.charts import Chart

if TYPE_CHECKING:  # the grid is loaded only when it is needed, so that a closed form answers sooner
    from predecide.inference.grid.population import GridPopulation


class FitWithCensoring(Fit):
    """The fit of a model that takes some kind of censored row."""

    @property
    def censoring(self) -> dict[str, Any]:
        """How many units are "exact", still "running", "below" a limit, and "within" two limits."""
        return {kind: whole_if_possible(count) for kind, count in censoring_of(self.sample.summary).items()}


class CensoredFit(FitWithCensoring):
    """The fit of a model that takes every kind. It also answers for units that are in service."""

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
        units = self._running_units(counts) if ages is None else units_aged(ages, counts)
        fleet = "each group's running units" if units.n.ndim else words.counted(float(units.n), "unit") + " in service"
        return self._failures(
            f"the number of failures in the next {said(period, 'period')} among {fleet}", units, period
        )

    def _failures(self, name: str, units: Distinct, within: Array) -> Distribution:
        return self._ask_grid(name, methodcaller("failures", units, within))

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


class ExponentialFit(CensoredFit, RateFit):
    """Units have no memory, so one in service is as good as new."""

    def _remaining(self, name: str, age: Array) -> Distribution:
        return self._ask(name, lambda posterior: Divided(posterior.predictive(), np.ones(age.shape)))

    def _failures(self, name: str, units: Distinct, within: Array) -> Distribution:
        return self._ask(name, methodcaller("count", units.n, None, within))


def units_aged(ages: Any, counts: Any) -> Distinct:
    sources = {"ages": [ages] if is_single(ages) else ages, "counts": 1 if counts is None else counts}
    roles = {"ages": Role(checks.non_negative, blank="refuse"), "counts": Role(checks.count, blank="refuse")}
    rows, missing = read_rows(sources, roles)
    units: Distinct = Sample.of(Distinct.of(rows["ages"], rows["ages"], rows["counts"]), rows, floats(missing)).summary
    if units.n == 0:
        raise InputError("ages has no units. Give the age of each unit in service.")
    return units
