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
    plan = KOfM(found[0], found[1], found[2])
    if np.any(impossible := plan.k > plan.m):
        size, needed = (floats(np.broadcast_to(each, impossible.shape))[impossible][0] for each in (plan.m, plan.k))
        raise InputError(f"{k_name} must be at most m, but it is {needed:.0f} and there are only {size:.0f} values.")
    return plan


def rank_in_words(plan: KOfM) -> str:
    if np.all(plan.k == plan.m):
        return "the greatest"
    if np.all(plan.k == 1):
        return "the least"
    return "the value of that rank" if plan.k.ndim else f"the value ranked {plan.k:,.0f} from the bottom"
