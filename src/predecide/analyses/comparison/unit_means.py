"""What is known of each arm's long-run metric, from the moments of its units alone.

The delta method gives the centre and the variance. For revenue it is too sure: a few buyers show too little of the
tail. So the mean is taken as the share of units that are not 0 times their amount, on the log scale, and the doubt
about the amount is widened by Student's t on the number of units that the skewness says really count.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.analyses.comparison.metrics import Metric, UnitMoments
from predecide.core.arrays import Array, Index, Mask, Pair, floats

BORROWED = 30  # the other arms' spread of amounts counts as this many units, where it is the wider
HANDFUL = 5  # units that hold most of a test's total, among ten times as many or more that are not 0
FEWEST_DF = 2.5
DF_PER_UNIT = 2.0
HEAVY = 1.5  # skewed amounts give their variance fewer degrees of freedom: n / (1 + this × cv²), set by simulation
NARROW = 3e-5  # with a smaller relative error, logarithms change nothing and only lose digits
LEVEL = 0.975  # the quantile at which the widened normal law matches Student's t


@dataclass(frozen=True, eq=False)
class UnitMeans:
    """One metric in every arm of every test."""

    metric: Metric
    moments: UnitMoments
    test_of: Index
    is_arm: Mask  # false for the rows with a blank for the arm

    def _in_test(self, values: Array | Mask) -> Array:
        """For each arm, the total over the arms of its test."""
        return floats(np.bincount(self.test_of, np.where(self.is_arm & (self.moments.n > 0), values, 0))[self.test_of])

    def _pooled(self, values: Array, weights: Array) -> Array:
        return self._in_test(np.where(weights > 0, values * weights, 0)) / np.maximum(self._in_test(weights), 1)

    @cached_property
    def _divisor(self) -> Array:
        return self.moments.mean[1] if self.metric.per else np.ones(len(self.test_of))

    @cached_property
    def _adjusted(self) -> Pair:
        """The change that adjusting makes to the mean of the numerator, and that mean's variance."""
        n, _, _, mean, covariance, *_ = self.moments
        gradient = np.zeros(mean.shape)
        gradient[0] = 1
        if self.metric.per:
            gradient[1] = -mean[0] / mean[1]
        with_each = (gradient[:, None] * covariance).sum(axis=0)
        variance = np.maximum((gradient * with_each).sum(axis=0), 0)
        if not self.metric.before:
            return 0 * n, variance / (n - 1)
        spread = np.where(covariance[-1, -1] > 0, covariance[-1, -1], np.inf)
        slope, gap, total = with_each[-1] / spread, mean[-1] - self._pooled(mean[-1], n), self._in_test(n)
        residual = np.maximum(variance - slope * with_each[-1], 0) * (1 + gap**2 / spread) / (n - 2)
        # The common mean of `before` is an estimate too, which matters where the arms' slopes differ.
        apart = slope - self._pooled(slope / self._divisor, n) * self._divisor
        return -slope * gap, residual + apart**2 * covariance[-1, -1] / np.maximum(total - n, 1)

    @property
    def estimate(self) -> Array:
        return floats((self.moments.mean[0] + self._adjusted[0]) / self._divisor)

    def _widened(self, units: Array) -> Array:
        """The factor on a variance that was estimated from this many units, or from fewer if they are skewed."""
        n, variance = self.moments.n, self.moments.covariance[0, 0]
        skewed = np.where(variance > 0, n / (self.moments.third / variance**1.5) ** 2, np.inf)
        df = np.maximum(np.minimum(units - 1, DF_PER_UNIT * skewed), FEWEST_DF)
        return floats((special.stdtrit(df, LEVEL) / special.ndtri(LEVEL)) ** 2)

    @property
    def _is_dominated(self) -> Mask:
        """Whether a few huge values dwarf the rest of the test.

        On logs an arm's error cannot reach down to where it would be without them, so one unit would decide the test.
        """
        n, nonzero, _, (mean, *_), covariance, *_ = self.moments
        effective = self._in_test(n * mean) ** 2 / self._in_test(n * (covariance[0, 0] + mean**2))
        return np.asarray((effective < HANDFUL) & (self._in_test(nonzero) >= 10 * HANDFUL))

    @cached_property
    def is_positive(self) -> Mask:
        """Whether the means of the arm's test are taken as positive, on logs. A rare refund does not stop that."""
        mean, error = self.moments.mean[0], np.sqrt(self.moments.covariance[0, 0] / self.moments.n)
        doubtful = ((mean <= 2 * error) & (self.moments.negative > 0)) | self._is_dominated
        return np.asarray((self._in_test(doubtful) == 0) & (self._in_test(error > NARROW * mean) > 0))

    @cached_property
    def _on_logs(self) -> Pair:
        """The mean and variance of the logarithm."""
        (n, count, _, (mean, *_), covariance, *_), (change, variance) = self.moments, self._adjusted
        has_zeros, seen = self._in_test(n - count) > 0, count > 0
        amount = np.where(seen, mean * n / count, self._in_test(mean * n) / self._in_test(count))
        plain = np.where(seen, covariance[0, 0] / mean**2 / (n - 1), 0)
        own = np.where(count > 1, np.maximum(count * covariance[0, 0] / mean**2 / n - (1 - count / n), 0), 0)
        own = own * count / np.maximum(count - 1, 1)  # the squared coefficient of variation of the amounts
        # Until buyers show how their amounts vary, one more is supposed whose amount is exponential.
        unknown = has_zeros & (self._in_test(np.abs(amount - 1) + own) > 1e-9)
        df = np.maximum(count - 1, 0)
        common = (self._in_test(df * own) + unknown) / np.maximum(self._in_test(df) + unknown, 1)
        spread = np.maximum(own, (df * own + BORROWED * common) / (df + BORROWED))
        share = np.where(has_zeros, (count + 0.5) / (n + 1), 1)  # under Jeffreys' prior
        of_share = (1 - share) / (count + 0.5)
        of_amount = spread / np.maximum(count, 1) * self._widened(count / (1 + HEAVY * np.minimum(spread, 1)))
        whole, left = of_share + of_amount, np.where(seen, variance / mean**2, 0)
        kept = np.where(plain > 0, left / plain, 1)  # of the variance, after `per` and `before`
        nudge = (np.log(share * n / np.where(seen, count, 1)) - of_share / 2) * np.minimum(kept, 1)
        nudge += np.minimum(spread / np.maximum(count, 1), 1) / 2  # most samples miss the tail, and so fall short
        centre = np.where(seen, np.log(mean) + change / mean, np.log(amount / n)) + nudge - np.log(self._divisor)
        return centre, np.maximum(whole * kept, left + whole - plain)

    @cached_property
    def location_scale(self) -> Pair:
        """Of a normal law for the metric; or where it `is_positive`, for its logarithm."""
        signed = self._adjusted[1] * self._widened(self.moments.nonzero) / self._divisor**2
        # An arm of nothing but zeros says no more than that its mean is within one unit's amount of 0.
        unseen = self._pooled(self.moments.covariance[0, 0], self.moments.n) / self.moments.n / self._divisor**2
        centre, variance = np.where(
            self.is_positive, self._on_logs, [self.estimate, np.where(signed > 0, signed, unseen)]
        )
        return centre, np.sqrt(variance)

    def problems(self) -> Mapping[str, Mask]:
        centre, scale = self.location_scale
        return {
            "it has fewer than three units with a value": self.moments.n < 3,
            "its denominator does not add up to more than 0": self._divisor <= 0,
            "its values do not vary": ~(np.isfinite(centre + scale) & (scale > 0)),
        }
