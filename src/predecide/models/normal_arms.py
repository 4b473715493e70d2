"""Normal arms that share one variance, and the normal stand-in for another fit's long-run mean."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Moments
from predecide.distributions.fractions.requirements import CoverageRequirement, is_next_value
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.families.normal import Normal
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.fit import Fit


def refuse_population() -> NoReturn:
    raise InputError(
        "A contrast is not a population of values, so it has no counts, fractions or ranks. Ask each of its two fits, "
        "or use predict(), predict_mean(m), predict_total(m) or posterior(name)."
    )


class NoPopulation(Population):
    """Refuses every question about a population of values, even those for which a family has its own shortcut."""

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        refuse_population()

    def percentile(self, requirement: CoverageRequirement) -> Law:
        refuse_population()

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        if not is_next_value(requirement):
            refuse_population()
        return super().interval(requirement, level, side)


@dataclass(frozen=True, eq=False)
class PooledPopulation(NoPopulation, NormalPopulation):
    def total(self, m: Array) -> Law:
        return self.around(m * self.mean, 2 * m + m * m / self.n)


@dataclass(frozen=True)
class PooledNormal(Normal):
    """Two normal arms with one sd. The prior is on the difference of their means and on that sd."""

    def population(self, summary: Moments) -> Population:
        one = super().population(summary)
        assert isinstance(one, NormalPopulation)
        return PooledPopulation(one.mean, one.n, one.scale, one.df)

    def describe_family(self) -> str:
        return f"{super().describe_family()}, one variance for both arms"

    def describe_prior(self) -> str:
        return ("for the difference, " if self.prior else "") + super().describe_prior()


def with_one_variance(groups: Moments) -> Population:
    """The posterior of each group, under the default prior and an sd that they all share."""
    df = floats(groups.residual_df().sum())
    return NormalPopulation(groups.mean, groups.n, np.sqrt(groups.scatter.sum() / df), df)


def as_normal(long_run: Law, n: float) -> Fit:
    """A normal fit of `n` values with a known sd, whose mean is about as well known as this."""
    low, high = long_run.at_score(floats([-1, 1]))
    size = max(round(n), 1)
    return Normal(sd=float((high - low) / 2 * np.sqrt(size))).from_summary(n=size, mean=float(low + high) / 2)
