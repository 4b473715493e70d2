"""Measurements with a wild value now and then."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Real, floats, leading
from predecide.core.errors import InputError
from predecide.data.censoring import distinct_rows
from predecide.data.rows import Role, Rows
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families import continuous
from predecide.distributions.law import Law
from predecide.inference.family import Theta
from predecide.inference.grid.likelihood import Likelihood, Marginals, Parameters
from predecide.inference.grid.population import GridPopulation
from predecide.models.censored import GridModel
from predecide.models.model import REPEATS
from predecide.present import words

MOST_HALVING_ERROR = 0.005  # a chance is then good to about a fiftieth of this
LEAST_SLACK = 0.2  # the power at which the posterior of a small scale must vanish, for a grid to reach its end


class StudentLikelihood(Likelihood):
    on_logs = False
    bend = 2.0  # with few values a slice's tails fall only as a power

    def __init__(self, summary: Distinct, df: float) -> None:
        super().__init__(summary, None)
        self.df, self.slack = floats(df), self.each(_slack(summary, df))
        self.deciles = _quantiles(summary, np.arange(1, 10) / 10)
        middle_spread = self.each(self.deciles[6] - self.deciles[2])
        # At small scales the mass gathers in a spike at the commonest value, and nodes are densest at the origin.
        commonest = summary.largest(
            np.where(summary.count == summary.spread(summary.largest(summary.count)), summary.low, -np.inf)
        )
        self.origin = np.where(self.slack < 3, self.each(commonest), self.each(self.deciles[4]))
        self.scatter = np.where(middle_spread > 0, middle_spread, self.scatter)

    def law(self, spread: Array, location: Array) -> Law:
        return continuous.StudentT(self.df, location, np.exp(spread))

    def log_tail(self, spread: Array, gap: Array, upper: Mask) -> Array:
        return np.log(self.law(spread, floats(0)).cdf(np.where(upper, -gap, gap)))

    def detail(self) -> Array:
        return floats(4 * np.diff(self.deciles, axis=0).min(axis=0))

    def orders(self) -> tuple[Real, Real]:
        return 0, np.minimum(self.bounded - 1, self.df)

    def parameters(self, posterior: Marginals) -> Parameters:
        return {
            "location": lambda: posterior.location(highest_order=self.bounded - 1),
            "scale": lambda: posterior.exp(posterior.log_spread("scale"), -self.slack, self.bounded - 1),
        }


def _quantiles(summary: Distinct, shares: Array) -> Array:
    n = np.nan_to_num(summary.n)
    before = (np.cumsum(n) - n.reshape(-1)).reshape(n.shape)
    rows = np.searchsorted(np.cumsum(summary.count), before + leading(shares, n.shape) * n)
    return summary.low[np.minimum(rows, len(summary.low) - 1)]


def _slack(summary: Distinct, df: float) -> Array:
    """The power of the scale at which its posterior vanishes near 0, where the commonest value decides."""
    tied = np.maximum(summary.largest(summary.count), 0)
    return floats(df * (summary.n - tied) + 1 - tied)


@dataclass(frozen=True)
class StudentT(GridModel):
    """Measurements with heavy tails, in which a wild value has little pull. `posterior` takes "location" and "scale".

    The prior is 1/scale.

    Args:
        df: The degrees of freedom, taken as known. The fewer, the heavier the tails.

    Examples:
        >>> fit = pre.StudentT(df=4).fit([9.8, 10.1, 10.4, 9.6, 10.0, 10.3, 9.9, 10.2, 9.7, 14.5])
        >>> round(fit.posterior("location").mean(), 2)
        10.03
    """

    df: float = 4

    roles: ClassVar[Mapping[str, Role]] = {"values": Role(checks.finite), "counts": REPEATS}

    def __post_init__(self) -> None:
        object.__setattr__(self, "df", checks.positive.one("df", self.df))

    @property
    def links(self) -> Mapping[str, str]:
        return {"location": "identity", "scale": "log"}

    def law(self, theta: Theta, size: Array) -> Law:
        return continuous.StudentT(floats(self.df), theta[0], np.exp(theta[1]))

    def summarise(self, rows: Rows) -> Distinct:
        return distinct_rows(rows)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return {
            "there are no values": summary.n == 0,
            "one value says nothing about the spread; give two or more": summary.n == 1,
            "so many values are equal that the scale could be 0; give more digits, more values or a larger df": (
                _slack(summary, self.df) < LEAST_SLACK
            ),
        }

    def likelihood(self, summary: Distinct) -> Likelihood:
        return StudentLikelihood(summary, self.df)

    def population(self, summary: Distinct) -> GridPopulation:
        found = self.gridded(summary)
        if self.df < 1 and np.any(found.slices.grid.halving_error > MOST_HALVING_ERROR):
            raise InputError(
                f"With df={self.df:g}, these values form separate tight clusters, and the location could be at any of "
                "them. Use a df of 1 or more, or NormalMixture."
            )
        return found

    def describe_family(self) -> str:
        return f"StudentT with {words.stated(self.df)} degrees of freedom"

    def describe_data(self, summary: Distinct) -> str:
        return words.counted(summary.n.sum(), "value")
