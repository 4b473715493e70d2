"""The lognormal and Weibull laws with known parameters, whose partial moments have closed forms."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, floats
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.on_logs import LogExponential
from predecide.distributions.law import Cut
from predecide.distributions.transformed import Exp
from predecide.numerics.special import gamma_tails


class _SizeBiased(Exp):
    @abstractmethod
    def biased_tails(self, power: int, log_x: Array) -> Pair:
        """The tails of the law whose density is this one's times x^power, rescaled."""

    def partial_moments(self, order: int, cut: Cut) -> Pair:
        at, log_at = cut.at, self.inverse(cut.at)
        below, above = cut.tails
        first = [self._power_mean(1) * tail for tail in self.biased_tails(1, log_at)]
        if order == 1:
            return np.maximum(at * below - first[0], 0), np.maximum(first[1] - at * above, 0)
        second = [self._power_mean(2) * tail for tail in self.biased_tails(2, log_at)]
        under, over = (np.maximum(second[side] - 2 * at * first[side] + at**2 * cut.tails[side], 0) for side in (0, 1))
        return under, over


@dataclass(frozen=True, eq=False)
class LogNormalLaw(_SizeBiased):
    base: Normal

    @classmethod
    def of(cls, log_median: Array, log_sd: Array) -> "LogNormalLaw":
        return cls(Normal(log_median, log_sd), floats(-np.inf), floats(np.inf))

    def biased_tails(self, power: int, log_x: Array) -> Pair:
        score = (log_x - self.base.loc) / self.base.scale - power * self.base.scale
        return special.ndtr(score), special.ndtr(-score)


@dataclass(frozen=True, eq=False)
class WeibullLaw(_SizeBiased):
    base: LogExponential

    @classmethod
    def of(cls, log_scale: Array, shape: Array) -> "WeibullLaw":
        return cls(LogExponential(floats(1), log_scale, 1 / shape), -shape, floats(np.inf))

    def biased_tails(self, power: int, log_x: Array) -> Pair:
        return gamma_tails(1 + power * self.base.scale, np.exp((log_x - self.base.loc) / self.base.scale))
