"""Which settings are allowed: limits, choices and a budget."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed, unknown_name
from predecide.core.spans import OPEN, Ends, checked_ends

MOST_COMBINATIONS = 10_000
ROUNDING = 1e-12  # of the amounts in a budget


@dataclass(frozen=True, eq=False)
class Region:
    """The points between `low` and `high` with price·point ≤ `budget`."""

    low: Array
    high: Array
    price: Array
    budget: float

    def spend(self, points: Array) -> Array:
        return floats(np.where(self.price > 0, points, 0) @ self.price)

    def holds(self, points: Array) -> Any:
        affordable = self.spend(points) <= self.budget + ROUNDING * self.spend(np.abs(points))
        return np.all((points >= self.low) & (points <= self.high), axis=-1) & affordable

    def rescaled(self, centre: Array, unit: Array) -> "Region":
        low, high = (self.low - centre) / unit, (self.high - centre) / unit
        return Region(low, high, self.price * unit, self.budget - float(self.price @ centre))


@dataclass(frozen=True, eq=False)
class Freedom:
    """The settings in formula order. Those with `choices` are tried in turn, and the rest are `free` to vary."""

    names: Sequence[str]
    given: Mapping[str, Any]
    limits: Mapping[str, Ends]
    choices: Mapping[str, Sequence[Any]]
    cost: Mapping[str, float]
    budget: float

    @property
    def free(self) -> list[str]:
        return [name for name in self.names if name not in self.choices]

    def options(self) -> list[tuple[dict[str, Any], Region]]:
        """Each affordable combination of the choices, with what it leaves for the free settings."""
        low, high = floats([self.limits.get(name, OPEN) for name in self.free]).reshape(-1, 2).T
        price, found = floats([self.cost.get(name, 0) for name in self.free]), []
        for values in itertools.product(*self.choices.values()):
            chosen = dict(zip(self.choices, values, strict=True))
            region = Region(low, high, price, self.budget - self.spend(chosen))
            if region.spend(low) <= region.budget + ROUNDING * abs(self.budget):
                found.append((chosen, region))
        if not found:
            raise InputError("No setting is within both the limits and the budget. Raise the budget or widen a limit.")
        return found

    def spend(self, setting: Mapping[str, Any]) -> float:
        return float(sum(price * setting[name] for name, price in self.cost.items() if name in setting))

    def binding(self, setting: Mapping[str, Any]) -> tuple[str, ...]:
        """The settings at one of their limits, then "budget" if it is used up."""
        held = [name for name in self.names if setting[name] in self.limits.get(name, ())]
        turnover = sum(abs(price * setting[name]) for name, price in self.cost.items())
        return (*held, "budget") if self.budget - self.spend(setting) <= 1e-10 * turnover else tuple(held)


def checked_freedom(
    predictors: Sequence[str], levels: Mapping[str, Sequence[Any]], budget: Any, **arguments: Any
) -> Freedom:
    """`levels` has the categories of each column that has some; `arguments` are given, limits, choices and cost."""
    given, limits, choices, cost = (
        _by_name(kind, arguments[kind], predictors) for kind in ("given", "limits", "choices", "cost")
    )
    for name in (name for name in [*limits, *choices, *cost] if name in given):
        raise InputError(f'"{name}" is given, so it is not ours to set. Take it out of limits, choices and cost.')
    for name in (name for name in [*limits, *cost] if name in levels):
        raise InputError(f'"{name}" has categories, so it takes no limits or cost. Narrow it down with choices.')
    for name in (name for name, value in given.items() if np.ndim(value)):
        raise InputError(f'given needs one value for "{name}".')
    if not (names := [name for name in predictors if name not in given]):
        raise InputError("There is nothing left to set. Leave at least one predictor out of given.")
    if bool(cost) != (budget is not None):
        raise InputError("cost and budget go together: the sum of price times setting is kept within the budget.")

    ends = {name: checked_ends(f'The limits of "{name}"', pair) for name, pair in limits.items()}
    pinned = {name: [low] for name, (low, high) in ends.items() if low == high}
    options = {name: levels[name] for name in names if name in levels} | pinned
    options |= {name: _allowed(name, each, name in levels, ends.get(name, OPEN)) for name, each in choices.items()}
    if (size := math.prod(map(len, options.values()))) > MOST_COMBINATIONS:
        raise InputError(
            f"The choices of {listed(options)} make {size:,} combinations, and the limit is {MOST_COMBINATIONS:,}. "
            "Narrow them down, or fix some with given."
        )
    prices = {name: checks.non_negative.one(f'The cost of "{name}"', price) for name, price in cost.items()}
    return Freedom(
        names, given, ends, options, prices, math.inf if budget is None else checks.finite.one("budget", budget)
    )


def _by_name(kind: str, values: Any, predictors: Sequence[str]) -> dict[str, Any]:
    if values is None:
        return {}
    for name in checks.instance(kind, values, Mapping, "a dict with the names of predictors as its keys"):  # type: ignore[type-abstract]
        if name not in predictors:
            raise unknown_name("predictor", name, predictors)
    return dict(values)


def _allowed(name: str, values: Any, has_categories: bool, ends: Ends) -> list[Any]:
    values = checks.few(f'The choices of "{name}"', values, MOST_COMBINATIONS, "values")
    listing = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not has_categories:
        listing = [each for each in listing if ends[0] <= checks.finite.one(f'A choice of "{name}"', each) <= ends[1]]
    if not listing:
        raise InputError(f'"{name}" has no choice within its limits. Give at least one.')
    return listing
