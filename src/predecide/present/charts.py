"""The few kinds of picture that results describe. `present.plotting` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from predecide.core.ranges import Figure, Plausible

Scale: TypeAlias = Literal["linear", "log", "percent", "whole", "weibull", "date"]
"""How an axis is spaced and labelled. "percent" and "weibull" (probability paper) take shares from 0 to 1.
"date" takes `datetime64` values, or days since 1970."""


@dataclass(frozen=True, eq=False)
class Line:
    """A curve, or if `y` is a `Range` the band between two. `steps` holds each y around its x."""

    x: ArrayLike
    y: Figure | ArrayLike
    label: str = ""
    steps: bool = False
    muted: bool = False  # in gray, as context for the other layers
    same_colour: bool = False  # as the layer before it, like the bands of a fan


@dataclass(frozen=True, eq=False)
class Points:
    """Dots, binned if there are thousands. A few may carry `names`, by their place."""

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    names: dict[int, str] | None = None
    muted: bool = False


@dataclass(frozen=True, eq=False)
class Bars:
    """Bars centred on x: a histogram, or the masses of counts."""

    x: ArrayLike
    y: ArrayLike
    width: float = 0.8
    label: str = ""
    muted: bool = False


@dataclass(frozen=True, eq=False)
class Mark:
    """A line across the chart at x or at y; a shaded strip for a `Range`; with both, a box or a point."""

    label: str
    x: Plausible | None = None
    y: Plausible | None = None


Layer: TypeAlias = Line | Points | Bars | Mark


@dataclass(frozen=True, eq=False)
class Plane:
    """Layers over two axes. Values that are not finite are left out."""

    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"


@dataclass(frozen=True, eq=False)
class Ranked:
    """A dot for each label, with an interval if there is one, sorted by value. With dozens, ranks replace labels.

    A linear axis becomes logarithmic if it would squash the smaller rows.
    """

    title: str
    x_label: str
    labels: Sequence[Any]
    value: Figure | ArrayLike
    low: Figure | ArrayLike | None = None
    high: Figure | ArrayLike | None = None
    marks: Sequence[Mark] = ()
    kinds: Sequence[str] | None = None  # a word for each label, such as its verdict; it sets the colour
    x_scale: Scale = "linear"


Chart: TypeAlias = Plane | Ranked
