"""The arguments of prediction and tolerance intervals, checked and turned into demands."""

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Shape, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups, in_order_of
from predecide.distributions.fractions.requirements import KOfM


def checked_plan(groups: Groups | None, m: object, k: object, occasions: object = 1, *, k_name: str = "k") -> KOfM:
    """At least `k`, by default all, of the next `m`."""
    found: list[Array] = []
    shape: Shape = (len(groups),) if groups else ()
    for name, value in (("m", m), (k_name, m if k is None else k), ("occasions", occasions)):
        found.append(checks.fitting(name, checks.positive_count(name, in_order_of(groups, name, value)), shape))
        shape = np.broadcast_shapes(shape, found[-1].shape)
    k_of_m = KOfM(found[0], found[1], found[2])
    if np.any(impossible := k_of_m.k > k_of_m.m):
        size, needed = (floats(np.broadcast_to(each, impossible.shape))[impossible][0] for each in (k_of_m.m, k_of_m.k))
        raise InputError(f"{k_name} must be at most m, but it is {needed:.0f} and there are only {size:.0f} values.")
    return k_of_m


def rank_in_words(k_of_m: KOfM) -> str:
    if np.all(k_of_m.k == k_of_m.m):
        return "the greatest"
    if np.all(k_of_m.k == 1):
        return "the least"
    return "the value of that rank" if k_of_m.k.ndim else f"the value ranked {k_of_m.k:,.0f} from the bottom"
