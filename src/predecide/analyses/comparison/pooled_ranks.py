"""Groups of a pooled fit share parameters, so they are ranked on joint draws."""

import math
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError
from predecide.distributions.draws import Draws
from predecide.inference.family import Family, Theta

MOST_CELLS = 2**23  # groups times draws, unless that leaves too few
FEWEST_DRAWS, MOST_DRAWS = 1000, 2**17
MOST_GROUPS = 30_000
MOST_TERMS = 30  # of a total with no closed form; a longer one is stretched to its own variance
RANK_TAIL = 0.025


def joint_draws(fit: Any, m: float, about: str | None) -> Draws | None:
    """Of what is compared, from a fixed seed; None if the fit's groups are independent."""
    if not hasattr(fit, "_joint_parameters") or not fit.shape:
        return None
    if fit.shape[0] > MOST_GROUPS:
        raise InputError(f"Up to {MOST_GROUPS:,} pooled groups can be ranked. For more, ask fit.posterior() of each.")
    rng, family = np.random.default_rng(0), fit._hierarchy.family
    theta = fit._joint_parameters(int(np.clip(MOST_CELLS // fit.shape[0], FEWEST_DRAWS, MOST_DRAWS)), rng)
    if theta is None:
        return None
    is_future = about is None and m < math.inf
    values = _totals(family, theta, floats(m), rng) if is_future else _parameter(family, theta, about)
    return Draws(dict(enumerate(np.clip(values, -1e300, 1e300))))


def _parameter(family: Family, theta: Theta, about: str | None) -> Array:
    """Or a figure that rises with it."""
    first, *shared = family.links
    if about in (*shared, "variance"):
        raise InputError(f"Pooled groups share one {about}, so it cannot rank them. Fit without pool=True.")
    if about and about in family.derived():
        return family.derived()[about][1](theta)
    if about == first or (about is None and family.is_counted):
        return theta[0]
    law = family.law(theta, floats(1))
    if about == "sd":
        return law.var()
    return mean if np.isfinite(mean := law.mean()).all() else law.ppf(0.5)


def _totals(family: Family, theta: Theta, m: Array, rng: np.random.Generator) -> Array:
    if (total := family.total(theta, m)) is not None:
        return total.draws(rng, theta[0].shape)
    law, terms = family.law(theta, floats(1)), min(int(m), MOST_TERMS)
    sums = floats(sum(law.draws(rng, theta[0].shape) for _ in range(terms)))
    if m == terms or not np.isfinite(mean := law.mean()).all():
        return sums
    return floats(m * mean + np.sqrt(m / terms) * (sums - terms * mean))


def rank_intervals(draws: Draws) -> tuple[Index, Index]:
    """The ends of each group's central 95% interval for its rank, 1 being the smallest. Ties are broken at random."""
    values = draws.values
    if np.all(values[0] == np.round(values[0])):
        values = values + np.random.default_rng(0).random(values.shape) / 2
    ranks = np.empty(values.shape, dtype=np.int32)
    np.put_along_axis(ranks, np.argsort(values, axis=1), np.arange(1, values.shape[1] + 1), axis=1)
    low, high = np.quantile(ranks, [RANK_TAIL, 1 - RANK_TAIL], axis=0, method="inverted_cdf").astype(np.intp)
    return low, high
