"""Figures worked out for every position of some sliders, so that a page only has to look them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Slider:
    label: str
    stops: Sequence[str]
    start: int


@dataclass(frozen=True, eq=False)
class Readout:
    """Text with an axis for each slider, of length 1 if that slider has no effect on it."""

    label: str
    texts: NDArray[np.str_]

    def packed(self) -> dict[str, Any]:
        """A verdict has few values but depends on every slider, so it is stored as one digit for each position."""
        distinct, picks = np.unique(self.texts, return_inverse=True)
        few = len(distinct) <= 10
        return {
            "shape": self.texts.shape,
            "texts": (distinct if few else self.texts.ravel()).tolist(),
            "picks": "".join(map(str, picks.ravel())) if few else None,
        }


@dataclass(frozen=True, eq=False)
class Panel:
    """The first readout is the headline."""

    sliders: Sequence[Slider]
    readouts: Sequence[Readout]
