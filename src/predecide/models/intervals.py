"""The arguments of prediction and tolerance intervals, checked and turned into demands."""

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Shape, floats
from predecide.core.errors import InputError
from predecide.distributions.demands import Plan

SIDES = ("both", "upper", "lower")


def checked_together(shape: Shape, **arguments: tuple[object, checks.Rule]) -> list[Array]:
    """Arguments that must pair off with the groups and with each other."""
    found = []
    for name, (value, rule) in arguments.items():
        found.append(checks.fitting(name, rule(name, value), shape))
        shape = np.broadcast_shapes(shape, found[-1].shape)
    return found


def checked_plan(shape: Shape, m: object, k: object, occasions: object = 1, *, k_name: str = "k") -> Plan:
    """At least `k`, by default all, of the next `m`."""
    given = {"m": m, k_name: m if k is None else k, "occasions": occasions}
    plan = Plan(*checked_together(shape, **{name: (value, checks.positive_count) for name, value in given.items()}))
    if np.any(impossible := plan.k > plan.m):
        size, needed = (floats(np.broadcast_to(each, impossible.shape))[impossible][0] for each in (plan.m, plan.k))
        raise InputError(f"{k_name} must be at most m, but it is {needed:.0f} and there are only {size:.0f} values.")
    return plan


def rank_in_words(plan: Plan) -> str:
    if np.all(plan.k == plan.m):
        return "the greatest"
    if np.all(plan.k == 1):
        return "the least"
    return "the value of that rank" if plan.k.ndim else f"the value ranked {plan.k:,.0f} from the bottom"
