"""The arms of a planned study, and their sizes at each look."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from predecide.analyses.trials.planned import Planned
from predecide.core import checks
from predecide.core.arrays import Array, Pair, Real
from predecide.core.errors import InputError
from predecide.present.report import Basis

MOST_LOOKS = 20_000
NAMES = ("treated", "control")
NO_CONTROL = np.zeros(1)  # the control totals of a study of one arm

Rule: TypeAlias = Callable[[Sequence[Array]], Sequence[Pair]]
"""From rising control totals at each look, the treated totals that stop: `low` or less, and `high` or more.

That is so whichever way the claim points. They are infinite where no result stops. One arm has no control totals.
"""


@dataclass(frozen=True, eq=False)
class Schedule(Basis):
    """The treated arm, or the only one, comes first."""

    plans: tuple[Planned, ...]
    sizes: tuple[Array, ...]
    names: tuple[str, ...] = NAMES

    @classmethod
    def of(cls, model: Any, looks: Any, ratio: object, names: object) -> "Schedule":
        models = tuple(model) if isinstance(model, tuple | list) and len(model) == 2 else (model,)
        plans = tuple(Planned.of(each, "boundaries") for each in models)
        if plans[0].kind is not plans[-1].kind:
            raise InputError(f"Both arms need one family, but they are {plans[0].kind.name} and {plans[1].kind.name}.")
        for plan in plans:
            if plan.is_normal:
                plan.known_sd("boundaries")
            plan.priors.single("boundaries")
        sizes, times = _checked_looks(plans[0], looks), checks.positive.one("ratio", ratio)
        if len(plans) == 1:
            if times != 1:
                raise InputError("ratio is the treated size over the control size, so it needs a pair of models.")
            return cls(plans, (sizes,), checked_names(names, 1))
        treated = times * sizes
        treated = np.where(np.abs(treated - np.round(treated)) < 1e-9, np.round(treated), treated)
        plans[0].model.total_size("ratio × looks, the size of the treated arm,", treated)
        return cls(plans, (treated, sizes), checked_names(names, 2))

    @property
    def plan(self) -> Planned:
        return self.plans[0]

    @property
    def has_two_arms(self) -> bool:
        return len(self.plans) == 2

    @property
    def count(self) -> int:
        return len(self.sizes[0])

    def whole(self, arm: int) -> Any:
        """An arm at the start, with the whole study to come."""
        return self.plans[arm].unopened(self.sizes[arm][-1])

    def at(self, arm: int, look: int | slice, total: Real) -> Any:
        """An arm that has this total at a look, with the rest of the study to come."""
        sizes = self.sizes[arm]
        so_far = self.plans[arm].unopened(sizes[look])
        return replace(so_far, posterior=so_far.after(total), future=sizes[-1] - sizes[look])

    def facts(self) -> dict[str, str]:
        models = [plan.model.describe() for plan in self.plans]
        if len(set(models)) == 1:
            return {"Model": models[0]}
        return {f"Model, {name}": model for name, model in zip(self.names, models, strict=True)}


def listed_rule(low: Array, high: Array) -> Rule:
    """The rule of one arm: two totals for each look."""
    return lambda controls: list(zip(low[:, None], high[:, None], strict=True))


def looked_up(runs: Sequence[Array], limits: Sequence[Pair], controls: Sequence[Array]) -> list[Pair]:
    """The rule of two arms of counts, from its limits at a run of control totals for each look."""
    places = ((wanted - run[0]).astype(np.intp) for run, wanted in zip(runs, controls, strict=True))
    return [(low[each], high[each]) for (low, high), each in zip(limits, places, strict=True)]


def attainable(low: Array, high: Array, most: Real) -> Pair:
    """Limits on a count, with infinities in place of those that no count reaches."""
    return np.where(low < 0, -np.inf, low), np.where(high > most, np.inf, high)


def checked_names(names: object, arms: int) -> tuple[str, ...]:
    if names is None:
        return NAMES if arms == 2 else ()
    found = (names,) if isinstance(names, str) else tuple(names) if isinstance(names, tuple | list) else ()
    if len(set(map(str, found))) != arms or len(found) != arms:
        wanted = (
            'two different names, the treated arm\'s first, such as ("drug", "placebo")' if arms == 2 else "one name"
        )
        raise InputError(f"names must be {wanted}.")
    return tuple(map(str, found))


def _checked_looks(plan: Planned, looks: Any) -> Array:
    if isinstance(looks, Iterable) and not isinstance(looks, range | np.ndarray | str):
        looks = list(looks)
    sizes = None if isinstance(looks, range) and looks[MOST_LOOKS:] else plan.model.total_size("looks", looks)
    if sizes is None or sizes.ndim != 1 or not 0 < len(sizes) <= MOST_LOOKS or np.any(np.diff(sizes) <= 0):
        raise InputError(
            f"looks must list the size of the study so far at each of 1 to {MOST_LOOKS:,} looks, each larger than the "
            "last, such as [20, 40, 60]."
        )
    return sizes
