"""How much an arm gains on its control, as a share of the control; and those gains shrunk across many tests."""

import math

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

FAINT = 25.0  # a weight this far below the greatest, in its logarithm, is left out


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
