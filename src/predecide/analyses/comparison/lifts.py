"""How much an arm gains on its control, as a share of the control; and those gains shrunk across many tests."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, floats, leading
from predecide.distributions.contrasts.beta_ratio import BetaRatio
from predecide.distributions.contrasts.convolution import Contrast
from predecide.distributions.contrasts.kinds import ratio_of
from predecide.distributions.families.continuous import Beta, Normal
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.numerics.quadrature import Slack, integrate

EDGES = (-40.0, -3.0, -1.5, 0.0, 1.5, 3.0, 40.0)  # in the arcsinh of widths from the centre
FAINTEST_TAIL = 1e-16  # a smaller one rests on the values of B that are lost in rounding next to 0
FAINT = 25.0  # a weight this far below the greatest, in its logarithm, is left out


@dataclass(frozen=True, eq=False)
class SignedLift(Contrast):
    """(A − B) / |B|, for a B of either sign."""

    def combined(self, a: Array, b: Array) -> Array:
        return (a - b) / np.abs(b)

    def partner(self, x: Array, value: Array, of_first: bool) -> Pair:
        if not of_first:
            return value + x * np.abs(value), np.abs(value)
        factor = np.maximum(1 + np.sign(value) * x, 0)
        return value / factor, np.abs(value) / factor**2

    def spread(self, part: Law) -> Array:
        centre, width = part.rough_location_scale()
        return floats(width / np.abs(centre))

    @cached_property
    def first_is_narrower(self) -> Mask:
        """A's value settles B's only if they are sure to have the same sign."""
        (a_below, a_above), (b_below, b_above) = self.first.tails(floats(0)), self.second.tails(floats(0))
        same_sign = np.minimum(a_below + b_below, a_above + b_above) < 1e-12
        return same_sign & (self.spread(self.first) < self.spread(self.second))

    def adaptively(self, order: int, x: Array, upper: Mask, of_first: bool) -> Array:
        """Over B's density, with an edge at the kink at 0. The general method would spend its time on B's quantiles."""
        centre, width = self.second.rough_location_scale()

        def integrand(u: Array) -> Array:
            b = centre + width * np.sinh(u)
            return floats(self.given(order, x, upper, b, False) * np.exp(self.second.logpdf(b)) * width * np.cosh(u))

        return integrate(
            integrand, [*EDGES, np.arcsinh(-centre / width)], x.shape, tolerance=1e-9, slack=Slack(FAINTEST_TAIL)
        )

    def guess(self, z: Array) -> Array:
        """The less sure B is of its sign, the heavier the tails."""
        doubt = np.minimum(self.spread(self.second), 1)
        return super().guess(z * np.exp(doubt * z * z / 3))

    def support(self) -> tuple[Real, Real]:
        return -np.inf, np.inf

    def rough_location_scale(self) -> Pair:
        (a, width_a), (b, width_b) = self.first.rough_location_scale(), self.second.rough_location_scale()
        size = np.hypot(b, width_b)
        return (a - b) / size, np.hypot(width_a, width_b * np.hypot(a, width_b) / size) / size


def lift_quantiles(arm: Law, control: Law, ps: Array) -> Array:
    """Quantiles of the lift, with a row for each of `ps`."""
    wanted = leading(ps, arm.shape)
    if isinstance(arm, Beta) and isinstance(control, Beta):
        return BetaRatio(arm, control).ppf(wanted) - 1
    if np.all(floats(control.support()[0]) >= 0):
        return ratio_of(arm, control).ppf(wanted) - 1
    return SignedLift(arm, control).ppf(wanted)


def shrunk(lifts: Array, errors: Array) -> Law:
    """The true lifts, if each seen lift is normal about its own and they come from N(0, τ²), with τ flat."""

    def log_weights(log_spreads: Array) -> Array:
        variances = np.exp(2 * log_spreads)[:, None] + errors**2
        found = log_spreads - 0.5 * (np.log(variances) + lifts**2 / variances).sum(axis=1)
        return floats(found - found.max())

    grid = np.linspace(np.log(errors.min()) - FAINT - 5, np.log(np.hypot(lifts, errors).max()) + FAINT / 3, 100)
    for _ in range(3):
        matter = np.flatnonzero(log_weights(grid) > -FAINT)
        low, high = grid[max(matter[0] - 1, 0)], grid[min(matter[-1] + 1, len(grid) - 1)]
        grid = np.linspace(low, high, max(40, math.ceil((high - low) / 0.15)))
    weights = np.exp(log_weights(grid))
    kept = 1 / (1 + errors**2 * np.exp(-2 * grid)[:, None])
    return Mixed(tuple(map(Normal, kept * lifts, np.sqrt(kept) * errors)), tuple(weights / weights.sum()))
