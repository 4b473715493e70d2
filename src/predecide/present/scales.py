"""How an axis is spaced and numbered."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from predecide.present.charts import Scale

WEIBULL_TICKS = [1e-5, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.9, 0.99]


def set_scale(ax: Axes, axis: Axis, scale: Scale, letters: int, *, linear_within: float = 0) -> None:
    """The ticks may take up about this many `letters`. A log axis reaches 0 if it is linear near there."""
    space = ax.set_xscale if axis is ax.xaxis else ax.set_yscale
    if scale == "date":
        calendar: Any = dates
        days = calendar.AutoDateLocator(minticks=3, maxticks=max(7, letters // 8))
        axis.set_major_locator(days)
        axis.set_major_formatter(calendar.ConciseDateFormatter(days))
        return
    locators: list[ticker.Locator] = [
        ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=scale == "whole") for bins in range(9, 1, -1)
    ]
    if scale == "weibull":
        paper = (lambda p: np.log(-np.log1p(-np.clip(p, 1e-12, 1 - 1e-12))), lambda y: -np.expm1(-np.exp(y)))
        space("function", functions=paper)
        ax.autoscale_view()
        locators = [ticker.FixedLocator(WEIBULL_TICKS)]
    elif scale == "log":
        space("symlog" if linear_within else "log", **({"linthresh": linear_within} if linear_within else {}))
        ax.autoscale_view()
        locators = _log_locators(*axis.get_view_interval(), linear_within) or locators
        axis.set_minor_formatter(ticker.NullFormatter())
    largest = float(np.abs(axis.get_view_interval()).max())
    style = _percent if scale in ("percent", "weibull") else partial(_plain, largest=largest, log=scale == "log")
    axis.set_major_locator(_first_that_fits(locators, axis, style, letters))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: style(value)))


def _log_locators(low: float, high: float, linear_within: float) -> list[ticker.Locator]:
    """From the most ticks to the fewest. There are none for a range so short that even steps serve."""
    if not linear_within and high < 5 * low:
        return []
    first, last = np.floor(np.log10([linear_within or low, max(high, -low, linear_within)])).astype(int)
    powers = 10.0 ** np.arange(first, last + 1)
    if linear_within:
        sparse = [powers[stride - 1 :: stride] for stride in range(1, len(powers) + 1)]
        return [ticker.FixedLocator([*-some[::-1], 0, *some]) for some in sparse]
    within = [ticker.LogLocator(subs=subs, numticks=99) for subs in ((1, 2, 5), (1, 3)) if high < 1e4 * low]
    strides = range(1, len(powers) // 2 + 1) if high > 100 * low else ()
    return [*within, *(ticker.FixedLocator(powers[::stride].tolist()) for stride in strides)]


def _first_that_fits(
    locators: Sequence[ticker.Locator], axis: Axis, style: Callable[[float], str], letters: int
) -> ticker.Locator:
    low, high = sorted(axis.get_view_interval())
    for locator in locators:
        texts = [style(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
        each = 2 + max(map(len, texts), default=0) if axis.axis_name == "x" else 5  # type: ignore[attr-defined]
        if len(texts) * each <= letters:
            break
    return locator


def _percent(share: float) -> str:
    return f"{round(100 * share, 12) + 0:,.10g}%".replace("-", "−")


def _plain(value: float, *, largest: float, log: bool) -> str:
    """Years have no comma, so neither has any axis that stays under 10,000."""
    value = 0 if abs(value) < 1e-14 * largest and not log else value
    if value and not 1e-5 <= abs(value) < 1e10:
        return np.format_float_scientific(value, 12, trim="-", exp_digits=1).replace("+", "").replace("-", "−")
    return f"{value:{',' if largest >= 10_000 else ''}.14g}".replace("-", "−")
