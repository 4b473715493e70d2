"""What can be asked of the values in a range: that they make up enough of the population, or of the next few.

Either holds when their long-run fraction τ reaches a bar. For a share of the population the bar is that share. At least
k of m fall in the range when τ passes the k-th smallest of m uniform values, so then the bar is random.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.distributions.families.continuous import Beta
from predecide.numerics.ladder import normal_rule
from predecide.numerics.special import beta_tails, log_beta_kernel, normal_score


@dataclass(frozen=True, eq=False, kw_only=True)
class CoverageRequirement(ABC):
    slack: float = 0.0  # an error in its chances that the asker can bear; in a small one, relatively more

    @abstractmethod
    def given(self, hit: Array, miss: Array) -> Pair:
        """The chances that the requirement fails and that it is met, if τ is `hit` and 1 − τ is `miss`."""

    @abstractmethod
    def logit_location_scale(self) -> Pair:
        """A rough centre and width of the bar's logit."""

    @abstractmethod
    def logit_rule(self, order: int) -> Pair:
        """Nodes and weights for the bar's logit, down the columns. The requirement's arrays are rows."""

    def score_location_scale(self) -> Pair:
        """A rough centre and width of the bar's normal score."""
        centre, width = self.logit_location_scale()
        score = normal_score(special.expit(centre), special.expit(-centre))
        return score, width / np.hypot(1.6, score)


@dataclass(frozen=True, eq=False)
class Content(CoverageRequirement):
    """The requirement of a tolerance interval: to hold at least this share of the population."""

    share: Array

    def given(self, hit: Array, miss: Array) -> Pair:
        met = np.heaviside(hit - self.share, 1)
        return 1 - met, met

    def logit_location_scale(self) -> Pair:
        return special.logit(self.share), floats(0)

    def logit_rule(self, order: int) -> Pair:
        return special.logit(self.share)[None], floats([[1]])


@dataclass(frozen=True, eq=False)
class KOfM(CoverageRequirement):
    """At least `k` of `m` values, on each of several occasions. The bar is the largest of as many beta variables."""

    m: Array
    k: Array
    occasions: Array

    @property
    def once(self) -> bool:
        return bool(np.all(self.occasions == 1))

    @property
    def fatal(self) -> Array:
        """The number of values outside the range at which an occasion fails."""
        return self.m - self.k + 1

    def given(self, hit: Array, miss: Array) -> Pair:
        met, failed = beta_tails(self.k, self.fatal, hit, miss)
        if self.once:
            return failed, met
        every_time = self.occasions * np.where(met < 0.5, np.log(met), np.log1p(-failed))
        return -np.expm1(every_time), np.exp(every_time)

    def one_side(self, hit: Array, miss: Array, met: Mask) -> Array:
        """The second of `given` where `met` holds, else the first. It is quicker, but loses digits past m = 10⁶."""
        if self.once:
            shapes = np.where(met, self.k, self.fatal), np.where(met, self.fatal, self.k)
            return floats(special.betainc(*shapes, np.where(met, hit, miss)))
        failed, passed = self.given(hit, miss)
        return np.where(met, passed, failed)

    def logit_density(self, w: Array) -> Array:
        hit, miss = special.expit(w), special.expit(-w)
        density = np.exp(log_beta_kernel(self.k, self.fatal, hit, miss))
        return density if self.once else self.occasions * density * self._others_met(hit, miss)

    def _others_met(self, hit: Array, miss: Array) -> Array:
        return np.where(self.occasions == 1, 1, KOfM(self.m, self.k, self.occasions - 1).given(hit, miss)[1])

    def logit_location_scale(self) -> Pair:
        width = np.sqrt(1 / self.k + 1 / self.fatal)
        if self.once:
            return np.log(self.k / self.fatal), width
        return self.logit_at_score(floats(0)), width

    def logit_rule(self, order: int) -> Pair:
        nodes, weights = normal_rule(order)
        return self.logit_at_score(nodes), weights

    def logit_at_score(self, z: Array) -> Array:
        """The logit of the bar's quantile that matches the standard normal value z."""
        log_below = special.log_ndtr(z) / self.occasions
        below, above = np.exp(log_below), -np.expm1(log_below)
        hit, miss = Beta(self.k, self.fatal).quantile(below, above), Beta(self.fatal, self.k).quantile(above, below)
        return floats(np.log(hit / miss))


def is_next_value(requirement: CoverageRequirement) -> bool:
    """Whether the requirement is only that the next value falls in the range."""
    return isinstance(requirement, KOfM) and requirement.once and bool(np.all(requirement.m == 1))
