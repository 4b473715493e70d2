"""How far one law lies from another. Both must be continuous, or both discrete.

Each integrand is never negative, so close laws cost no digits. It is taken against the sum of the two laws, so their
widths, tails and supports may differ as they like.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats
from predecide.distributions.law import FARTHEST, Law
from predecide.numerics.special import exp_remainder

NEGLIGIBLE = 1e-30


def kullback_leibler(law: Law, other: Law) -> Array:
    """E log(law/other) under `law`. It is inf if `law` has mass where `other` has none."""

    def share(log_ratio: Array) -> Array:
        found = exp_remainder(-np.maximum(log_ratio, -50)) * special.expit(np.maximum(log_ratio, -50))
        return np.where(log_ratio == np.inf, np.inf, found)

    strays = np.zeros((), dtype=bool)
    for mine, theirs, outward in zip(law.support(), other.support(), (-1, 1), strict=True):
        strays = strays | (outward * floats(mine) > outward * floats(theirs))
    # An infinite integrand would stall the quadrature, so the supports settle that case.
    return np.where(strays, np.inf, _over_both(law, other, lambda ratio: share(np.where(strays, 0, ratio))))


def hellinger(law: Law, other: Law) -> Array:
    """√(1 − ∫√(law·other)), from 0 for equal laws to 1 for laws that share no values."""

    def share(log_ratio: Array) -> Array:
        return floats(np.expm1(-np.abs(log_ratio) / 2) ** 2 * special.expit(np.abs(log_ratio)) / 2)

    return floats(np.sqrt(np.minimum(_over_both(law, other, share), 1)))


def _over_both(law: Law, other: Law, share: Callable[[Array], Array]) -> Array:
    """The integral of a function of log(law/other) against law + other."""
    positive = not law.discrete and all(np.all(each.support()[0] == 0) for each in (law, other))
    typical = other.rough_location_scale()[0]

    def integrand(x: Array) -> Array:
        if positive:  # the quantiles of a log-t reach values at which other densities give out
            x = np.clip(x, typical / FARTHEST, typical * FARTHEST)
        mine, theirs = law.logpdf(x), other.logpdf(x)
        log_ratio = np.where(mine == theirs, 0, mine - theirs)
        if not law.discrete and (vanishes := log_ratio == np.inf).any():
            # So far out, a density of 0 is only underflow.
            log_ratio = np.where(vanishes & (np.minimum(*law.tails(x)) < NEGLIGIBLE), 0, log_ratio)
        return share(log_ratio)

    if law.discrete:
        return law.expect(integrand) + other.expect(integrand)
    # A cut at the centre of a narrow law keeps the quadrature over a wide one from stepping past it.
    cuts = (law, other.rough_location_scale()[0]), (other, law.rough_location_scale()[0])
    return floats(sum(each.expect(integrand, at_most=cut) + each.expect(integrand, above=cut) for each, cut in cuts))
