"""Numbers and users' text, as people read them."""

import math
import re
from collections.abc import Callable

from predecide.core.ranges import Plausible, ends

FIGURES = 3
_CONTROL_CODES = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _spanned(figure: Plausible, style: Callable[[float], str]) -> str:
    low, high = (style(float(end)) for end in ends(figure))
    return low if low == high else f"{low} to {high}"


def number(figure: Plausible, spread: float = math.inf) -> str:
    """A computed figure to three digits, or to more if that is needed to show differences the size of `spread`."""

    def style(x: float) -> str:
        if not math.isfinite(x):
            return "-" if math.isnan(x) else "infinite" if x > 0 else "-infinite"
        x = 0 if abs(x) < 1e-12 * spread < math.inf else x  # rounding noise about a true 0
        if x == int(x) and abs(x) < 1e15:
            return f"{int(x):,}"
        magnitude = int(f"{x:.{FIGURES - 1}e}".partition("e")[2])
        finest = magnitude - FIGURES + 1
        if 0 < spread < math.inf:
            finest = max(min(finest, math.floor(math.log10(spread)) - 1), magnitude - 15)
        if -5 < magnitude < 15:
            return f"{round(x, -finest):,.{max(0, -finest)}f}"
        return f"{x:.{magnitude - finest}e}"

    return _spanned(figure, style)


def stated(figure: Plausible) -> str:
    """A number that the user gave, said back without rounding."""
    return _spanned(figure, lambda x: f"{x + 0:,.12g}")  # adding 0 turns −0 into 0


def stated_percent(share: float) -> str:
    return f"{100 * share:.12g}%"


def percent(figure: Plausible, places: int = 4) -> str:
    """A computed probability. One that is 0 or 1 to this many decimal places of a percent is never shown as certain."""
    least = 10.0 ** -(places + 2)

    def style(p: float) -> str:
        if math.isnan(p):
            return "-"
        if not least <= p <= 1 - least:
            return f"under {100 * least:.{places}f}%" if p < 0.5 else f"over {100 - 100 * least:.{places}f}%"
        return f"{100 * p:.{max(1, 1 - math.floor(math.log10(100 * min(p, 1 - p))))}f}%"

    return _spanned(figure, style)


def counted(amount: Plausible, noun: str, plural: str = "") -> str:
    text = stated(amount)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def label(key: object) -> str:
    """A group's key."""
    if isinstance(key, tuple):
        return ", ".join(map(label, key))
    return "(blank)" if key is None else str(key)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Text with its control codes spelled out, so that a label cannot drive the terminal."""
    return _CONTROL_CODES.sub(lambda found: ascii(found[0])[1:-1], text)
