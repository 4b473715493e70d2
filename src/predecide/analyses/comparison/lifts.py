"""How much an arm gains on its control, as a share of the control."""

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats, leading
from predecide.distributions.contrasts.beta_ratio import BetaRatio
from predecide.distributions.contrasts.kinds import difference_of, ratio_of
from predecide.distributions.contrasts.signed import lift_of
from predecide.distributions.families.continuous import Beta, Normal
from predecide.distributions.families.positive import LogNormalLaw
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed

SURE_OF_SIGN = 8.0  # sds from 0


class OnEitherScale(Mixed):
    """A lognormal part and a normal one. The arms of a test have all their weight on the same part."""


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
