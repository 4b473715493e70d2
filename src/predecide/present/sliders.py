"""A choice between two actions, worked out for every position of some sliders so that a page can follow them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core.arrays import Array
from predecide.present import words


@dataclass(frozen=True, eq=False)
class Slider:
    """If `unused` is given, it names a first stop that comes before the `values`."""

    label: str
    values: Array
    start: int
    unused: str | None = None

    @property
    def stops(self) -> list[str]:
        return [*([self.unused] if self.unused else []), *map(words.stated, self.values.tolist())]


@dataclass(frozen=True, eq=False)
class Panel:
    """Each action's expected cost is its price times its cost at a price of 1, so the page multiplies them itself.

    Attributes:
        prices: A slider for the price of each action, if it is wrong.
        settings: The other sliders. Where the last is at its `unused` stop, the one before it has no effect.
        unit_costs: For each action, with an axis for each of the `settings`.
        chance: Of the `event`, with an axis for each of the `settings`.
        stated: The least and greatest ratio of the second price to the first that the user gave.
        price_name: What the prices are, as in 'the cost of' a wrong action.
    """

    actions: Sequence[str]
    prices: Sequence[Slider]
    settings: Sequence[Slider]
    unit_costs: Array
    event: str
    chance: Array
    stated: tuple[float, float]
    price_name: str

    @property
    def sliders(self) -> list[Slider]:
        return [*self.prices, *self.settings]

    def packed(self) -> dict[str, Any]:
        """What the page's script needs, as strict JSON."""
        return {
            "actions": list(map(words.printable, self.actions)),
            "stops": [slider.stops for slider in self.sliders],
            "optional": bool(self.settings[-1].unused),
            "unitCosts": [
                [float(f"{cost:.10g}") if np.isfinite(cost) else None for cost in costs.ravel().tolist()]
                for costs in self.unit_costs
            ],
            "chances": list(map(words.percent, self.chance.ravel().tolist())),
            "stated": self.stated,
            "priceName": self.price_name,
        }
