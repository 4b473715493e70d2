"""What a model knows after the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Pair, arrays_in, shape_of
from predecide.core.errors import InputError, unknown_name
from predecide.distributions.fractions.demands import Demand, is_next_value
from predecide.distributions.law import Law

if TYPE_CHECKING:  # the laws of counts and limits load on first use: a command's first answer needs none of them
    from predecide.distributions.fractions.percentiles import Coverage


class Posterior(ABC):
    """The laws of a model's parameters and future values. Like a law it is arrays only, at one point of the box."""

    @abstractmethod
    def predictive(self) -> Law:
        """The next value."""

    @abstractmethod
    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        """How to get the law of each parameter, by the name that users ask for."""

    @abstractmethod
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        """The long-run fraction of values strictly between the limits, of which one may be None."""

    def total(self, m: Array) -> Law:
        """The total of the next m values."""
        raise InputError(
            "This model has no distribution for a mean or a total of future values. "
            "Normal, Binomial, Poisson and Exponential have one."
        )

    def count(self, m: Array, above: Array | None, below: Array | None) -> Law:
        """How many of the next m values lie strictly between the limits."""
        from predecide.distributions.fractions.shares import successes

        return successes(m, self.fraction(above, below))

    def coverage(self, demand: Demand) -> "Coverage":
        from predecide.distributions.fractions.percentiles import Coverage

        return Coverage(self.predictive(), self.fraction, demand)

    def percentile(self, demand: Demand) -> Law:
        """The least upper limit that meets the demand: a quantile of the population, or a future order statistic."""
        return self.coverage(demand).percentile()

    def interval(self, demand: Demand, level: Array, side: str) -> Pair:
        """The narrowest predictive interval that meets the demand with probability `level`."""
        if is_next_value(demand):
            return self.predictive().interval(level + np.zeros(shape_of(*arrays_in(demand))), side)
        return self.coverage(demand).interval(level, side)

    def parameter(self, name: str) -> Law:
        known = self.parameters()
        if not known:
            raise InputError("This model has no posterior of parameters. Ask predict() about the next value instead.")
        if checks.instance("name", name, str, "the name of a parameter") not in known:
            raise unknown_name("parameter", name, known)
        return known[name]()
