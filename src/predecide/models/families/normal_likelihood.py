"""The normal likelihood of censored values, or of their logarithms."""

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Real, floats
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law
from predecide.inference.grid.likelihood import Likelihood, Marginals, Parameters
from predecide.numerics.density_grid import LogDensity
from predecide.numerics.special import LOG_ROOT_TWO_PI, log_normal_cdf

AS_GOOD_AS_CERTAIN = 1e16  # observations


class NormalLikelihood(Likelihood):
    """The exact rows and the prior come together, as the mean, size, sum of squares and df that they lead to."""

    on_logs = False
    in_one_sum = ("exact",)

    def __init__(self, summary: Distinct, sd: Array | None, updated: tuple[Array, Array, Array, Array]) -> None:
        super().__init__(summary, None if sd is None else np.log(sd), *updated)
        mean, n, self.squares, self.df = map(self.each, updated)
        self.n = np.minimum(n, AS_GOOD_AS_CERTAIN)
        self.origin = np.where(n > 0, mean, self.origin)
        self.bounded = np.maximum(self.df + 1 + self.counts["within"], 1e-9)
        self.scatter = np.where((self.squares > 0) & (self.df > 0), np.sqrt(self.squares / self.df), self.scatter)

    def law(self, spread: Array, location: Array) -> Law:
        return Normal(location, np.exp(spread))

    def log_tail(self, spread: Array, gap: Array, upper: Mask) -> Array:
        return log_normal_cdf(gap * (np.where(upper, -1, 1) / np.exp(spread)))

    def summed(self, which: Index, spread: Array) -> LogDensity:
        sd, constant = np.exp(spread), self.counts["exact"][which] * LOG_ROOT_TWO_PI
        top = -(self.df[which] + 1) * spread - self.squares[which] / sd / sd / 2 - constant
        bend = self.n[which] / 2
        return lambda chosen, mean: floats(top[chosen, None] - bend[chosen, None] * (mean / sd[chosen, None]) ** 2)

    def orders(self) -> tuple[Real, Real]:
        return 0, self.bounded - 1 if self.known_outer is None else np.inf

    def sd_law(self, posterior: Marginals, power: float = 1) -> Law:
        return posterior.exp(posterior.log_spread("sd", power), -np.inf, (self.bounded - 1) / power)

    def parameters(self, posterior: Marginals) -> Parameters:
        return {
            "mean": lambda: posterior.location(highest_order=self.orders()[1]),
            "sd": lambda: self.sd_law(posterior),
            "variance": lambda: self.sd_law(posterior, 2),
        }


class LogNormalLikelihood(NormalLikelihood):
    on_logs = True

    def orders(self) -> tuple[Real, Real]:
        return 0, 0

    def parameters(self, posterior: Marginals) -> Parameters:
        return {
            "log_mean": lambda: posterior.location(highest_order=self.bounded - 1),
            "log_sd": lambda: self.sd_law(posterior),
            "median": lambda: posterior.exp(posterior.location(), 0, 0),
            "mean": lambda: posterior.exp(posterior.location(offset=lambda spread: np.exp(2 * spread) / 2), 0, 0),
        }
