"""How much an arm gains on its control as a share of the control, and what more data would be worth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, Real, floats, leading
from predecide.distributions.contrasts.beta_ratio import BetaRatio
from predecide.distributions.contrasts.kinds import difference_of, ratio_of
from predecide.distributions.contrasts.signed import lift_of
from predecide.distributions.families.continuous import Beta, Normal
from predecide.distributions.families.positive import LogNormalLaw
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.transformed import Transformed

SURE_OF_SIGN = 8.0  # sds from 0
SCORES = np.linspace(-6, 6, 25)
LAST_LOG = 700.0


class OnEitherScale(Mixed):
    """A lognormal part and a normal one. The arms of a test have all their weight on the same part."""


@dataclass(frozen=True, eq=False)
class Logged(Transformed):
    """The logarithm of a positive quantity. It has a mean where the quantity itself may not."""

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def inverse(self, y: Array) -> Array:
        return np.exp(y)

    def slope(self, x: Array) -> Array:
        return 1 / x

    def support(self) -> tuple[Real, Real]:
        return -LAST_LOG, LAST_LOG

    @cached_property
    def _quantiles(self) -> Array:
        return floats(np.clip(np.log(self.base.at_score(leading(SCORES, self.base.shape))), -LAST_LOG, LAST_LOG))

    def rough_location_scale(self) -> Pair:
        centre, width = self.base.rough_location_scale()
        return np.log(centre), np.minimum(width / centre, 1)

    def mean(self) -> Array:
        return floats(np.tensordot(special.softmax(-(SCORES**2) / 2), self._quantiles, 1))


def lift_quantiles(arm: Law, control: Law, ps: Array) -> Array:
    """Quantiles of the lift, with a row for each of `ps`."""
    wanted = leading(ps, arm.shape)
    if isinstance(arm, OnEitherScale) and isinstance(control, OnEitherScale):
        found = np.empty((len(ps), *arm.shape))
        for weight, first, second in zip(arm.weights, arm.parts, control.parts, strict=True):
            if np.any(own := weight > 0):
                found[:, own] = lift_quantiles(first.entries(own), second.entries(own), ps)
        return found
    if isinstance(arm, Normal) and isinstance(control, Normal):
        found = _by_fieller(arm, control, special.ndtri(wanted))
        if np.any(unsure := np.abs(control.loc) < SURE_OF_SIGN * control.scale):
            found[:, unsure] = lift_of(arm.entries(unsure), control.entries(unsure)).ppf(wanted)
        return found
    if isinstance(arm, Beta) and isinstance(control, Beta):
        return BetaRatio(arm, control).ppf(wanted) - 1
    if isinstance(arm, LogNormalLaw) and isinstance(control, LogNormalLaw):
        return floats(np.expm1(difference_of(arm.base, control.base).ppf(wanted)))
    if all(np.all(floats(law.support()[0]) >= 0) for law in (arm, control)):
        return ratio_of(arm, control).ppf(wanted) - 1
    return lift_of(arm, control).ppf(wanted)


def _by_fieller(arm: Normal, control: Normal, z: Array) -> Array:
    """The lift at the normal score z, if the control is sure of its sign: the root of a quadratic."""
    size, sign = np.abs(control.loc), np.sign(control.loc)
    lift, own, other = (arm.loc - control.loc) / size, (arm.scale / size) ** 2, (control.scale / size) ** 2
    shrunk_by = 1 - z * z * other
    spread = np.sqrt(own * shrunk_by + other * (1 + sign * lift) ** 2)
    return floats((lift + sign * z * z * other + z * spread) / shrunk_by)


def share_saved_by_doubling(chance: Array) -> Array:
    """The share of the value of perfect information that as much data again would bring, if the gap is normal.

    The later posterior mean has half the present variance, so this is a ratio of two normal loss integrals.
    """
    lead = np.minimum(np.abs(special.ndtri(chance)), 20)

    def unit_loss(z: Array) -> Array:
        return floats(np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z))

    return floats(unit_loss(lead * np.sqrt(2)) / np.sqrt(2) / unit_loss(lead))
