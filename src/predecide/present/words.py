"""Numbers and users' text, as people read them."""

import math
import re
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.ranges import Plausible, ends

FIGURES = 3
_CONTROL_CODES = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _spanned(figure: Plausible, style: Callable[[float], str]) -> str:
    low, high = (style(float(end)) for end in ends(figure))
    return low if low == high else f"{low} to {high}"


def _digits(x: float, step: float) -> tuple[int, int]:
    """The powers of ten of the first and the last digit to show, so that a difference of `step` is seen."""
    magnitude = int(f"{x:.{FIGURES - 1}e}".partition("e")[2])
    finest = magnitude - FIGURES + 1
    if 1e-14 * abs(x) < step < math.inf:  # a smaller one is rounding noise, or belongs to far smaller figures
        finest = min(finest, math.floor(math.log10(step)) - 1)
    return magnitude, finest


def rounded(x: float, spread: float) -> float:
    """The value that `number` shows for a finite figure."""
    x = 0 if abs(x) < 1e-12 * spread < math.inf else float(x)  # rounding noise about a true 0
    return x if x == int(x) and abs(x) < 1e15 else round(x, -_digits(x, spread)[1])


def number(figure: Plausible, spread: float = math.inf, centre: Plausible | None = None) -> str:
    """A computed figure to three digits, or to more if that is needed to show differences the size of `spread`.

    A figure far out in a long tail needs only the digits that set it apart from the `centre` of its distribution.
    """

    def style(x: float) -> str:
        if not math.isfinite(x):
            return "-" if math.isnan(x) else "infinite" if x > 0 else "-infinite"
        if rounded(x, spread) == 0 or (x == int(x) and abs(x) < 1e15):
            return f"{int(rounded(x, spread)):,}"
        step = spread if centre is None else max(spread, abs(x - float(ends(centre)[0])) / 10)
        magnitude, finest = _digits(x, step)
        if -5 < magnitude < 15:
            return f"{round(x, -finest):,.{max(0, -finest)}f}"
        return f"{x:.{magnitude - finest}e}"

    return _spanned(figure, style)


def gap(figures: Iterable[Any]) -> Array:
    """The `spread` at which `number` tells these figures apart, for each group. It is infinite if three digits do."""
    spans, found = list(map(ends, figures)), floats(math.inf)
    sizes = (np.where(np.isfinite(end), np.abs(end), 0) for span in spans for end in span)
    noise = 1e-9 * reduce(np.maximum, sizes, floats(0))
    for first, second in combinations(spans, 2):
        for one, other in zip(first, second, strict=True):
            size, distance = np.maximum(np.abs(one), np.abs(other)), np.abs(np.subtract(one, other))
            last_digit = 10 ** (np.floor(np.log10(np.where(size > 0, size, 1))) - FIGURES + 1)
            found = np.where((distance > noise) & (distance < last_digit), np.fmin(found, 10 * distance), found)
    return found


def _is_typed(x: float) -> bool:
    """Whether a person could have written it, or it is a sum of such numbers. A computed one has all 16 digits."""
    return not math.isfinite(x) or float(f"{x:.13g}") == x or math.isclose(float(f"{x:.9g}"), x, rel_tol=1e-13)


def stated(figure: Plausible) -> str:
    """A number that the user gave, said back without rounding. One that their program computed gets six digits."""

    def style(x: float) -> str:
        digits = 13 if _is_typed(x) else max(6, len(f"{abs(x):.0f}"))
        return f"{x + 0:,.{min(digits, 13)}g}"  # adding 0 turns −0 into 0

    return _spanned(figure, style)


def stated_percent(share: float) -> str:
    return f"{100 * share:.12g}%" if _is_typed(share) else f"{number(100 * share, 100 * abs(1 - share))}%"


def percent(figure: Plausible, places: int = 4, *, as_bound: bool = False) -> str:
    """A computed probability. One that is 0 or 1 to this many decimal places of a percent is never shown as certain.

    `as_bound` says that "at most" comes before it, so that such a figure is rounded up instead.
    """
    least = 10.0 ** -(places + 2)

    def style(p: float) -> str:
        if math.isnan(p):
            return "-"
        if as_bound and not least <= p <= 1 - least:
            return f"{100 * least:.{places}f}%" if p < 0.5 else "100%"
        if not least <= p <= 1 - least:
            return f"under {100 * least:.{places}f}%" if p < 0.5 else f"over {100 - 100 * least:.{places}f}%"
        return f"{100 * p:.{max(1, 1 - math.floor(math.log10(100 * min(p, 1 - p))))}f}%"

    return _spanned(figure, style)


def share(figure: Plausible) -> str:
    """A share that was counted, and so can be exactly none or all."""
    return _spanned(figure, lambda p: f"{p:.0%}" if p in (0, 1) else percent(p))


def counted(amount: Plausible, noun: str, plural: str = "") -> str:
    text = stated(amount) if all(_is_typed(float(end)) for end in ends(amount)) else number(amount)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def label(key: object) -> str:
    """A group's key."""
    if isinstance(key, tuple):
        return ", ".join(map(label, key))
    return "(blank)" if key is None else str(key)


def as_given(value: object) -> str:
    """A setting that the user gave, be it a number or a label."""
    return stated(value) if isinstance(value, float) else label(value)


def caption(key: object) -> str:
    """A group's key in a table or a picture, where a computed number needs only six digits."""
    if isinstance(key, tuple):
        return ", ".join(map(caption, key))
    return stated(key) if isinstance(key, float) and not _is_typed(key) else label(key)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Text with its control codes spelled out, so that a label cannot drive the terminal."""
    return _CONTROL_CODES.sub(lambda found: ascii(found[0])[1:-1], text)
