"""The ratio of two beta variables, whose quantiles are wanted by the thousand as the lifts of A/B tests.

Its logarithm has a characteristic function in closed form, so its cdf is a short Fourier sum (Gil-Pelaez). That is some
thirty times faster than averaging one beta's tails over the other, and does not mind a pole at 0.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, floats, leading, picked, shape_of
from predecide.distributions.contrasts.kinds import Ratio
from predecide.distributions.families.continuous import Beta
from predecide.numerics.roots import newton

TERMS = (16, 48, 160, 640)  # tried in turn; few successes need many terms, and few failures need too many
LAST_TERM = 1e-11
SMALLEST_TAIL = 1e-4  # the sum's error is absolute
MOST_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class BetaRatio(Ratio):
    first: Beta
    second: Beta

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        shape = np.broadcast_shapes(self.shape, shape_of(tail, upper))
        found = np.full(shape, np.nan)
        for terms in TERMS:
            last = np.abs(self._characteristic(floats(terms * self._step())))
            now = np.isnan(found) & (last < LAST_TERM) & (tail >= SMALLEST_TAIL)
            if 0 < now.sum() * terms <= MOST_VALUES:
                found[now] = self.entries(now)._by_series(picked(np.where(upper, 1 - tail, tail), now), terms)
        if np.any(rest := np.isnan(found) & ~np.isnan(self.rough_location_scale()[0])):
            sides = np.broadcast_to(upper, shape)[rest]
            found[rest] = Ratio.inner_quantile(self.entries(rest), picked(tail, rest), sides)
        return found

    def _log_moments(self) -> Pair:
        """The mean and sd of the logarithm."""
        (mean_a, variance_a), (mean_b, variance_b) = (
            (special.digamma(part.a) - special.digamma(part.a + part.b), _trigamma(part.a) - _trigamma(part.a + part.b))
            for part in (self.first, self.second)
        )
        return mean_a - mean_b, np.sqrt(variance_a + variance_b)

    def _step(self) -> Array:
        """A period long enough for the tails of the logarithm, which fall like exp(−a·distance), not to wrap round."""
        return floats(2 * np.pi / (12 * self._log_moments()[1] + 36 / np.minimum(self.first.a, self.second.a)))

    def _characteristic(self, t: Array) -> NDArray[np.complex128]:
        (a, b), (c, d) = (self.first.a, self.first.b), (self.second.a, self.second.b)
        return np.asarray(np.exp(_log_turn(a, t) - _log_turn(a + b, t) + _log_turn(c, -t) - _log_turn(c + d, -t)))

    def _by_series(self, below: Array, terms: int) -> Array:
        (mean, sd), step = self._log_moments(), self._step()
        halves = leading(np.arange(terms) + 0.5, below.shape)
        factors = self._characteristic(halves * step) / np.pi

        def gap_and_density(y: Array) -> Pair:
            waves = factors * np.exp(-1j * halves * step * y)
            return 0.5 - (waves.imag / halves).sum(axis=0) - below, step * waves.real.sum(axis=0)

        start = mean + sd * special.ndtri(below)
        return np.exp(newton(gap_and_density, start, mean - 10 * sd, mean + 10 * sd, within=1e-7 * sd))


def _trigamma(x: Array) -> Array:
    """The trigamma function to a few percent, which is enough for a width."""
    return floats(1 / x**2 + 1 / (x + 0.5))


def _log_turn(a: Array, t: Array) -> NDArray[np.complex128]:
    """log Γ(a + it) − log Γ(a). For a large `a` the two would cancel, so Stirling's series gives their difference."""
    a, t = np.broadcast_arrays(a, t)
    z, slope = a + 1j * t, t / a
    found = np.array(
        (z - 0.5) * (np.log1p(slope * slope) / 2 + 1j * np.arctan(slope))
        + 1j * t * (np.log(a) - 1)
        + (1 / z - 1 / a) / 12
    )
    small = a < 2000
    found[small] = special.loggamma(np.asarray(z)[small]) - special.gammaln(a[small])
    return found
