"""Charts, drawn with matplotlib."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import ScaledTranslation

from predecide.core.arrays import Array, Pair, floats, ignore_float_errors
from predecide.core.ranges import Range, ends
from predecide.present import words
from predecide.present.charts import Bars, Chart, Line, Mark, Plane, Points, Ranked, Scale

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # Okabe and Ito's, for colour blindness
GRAY, INK = "#8c8c8c", "#222222"
NEUTRAL_KINDS = {"impasse", "unclear", "other"}  # in gray, so that the colours go to the clear cases
SIZE = (7.2, 4.5)
MOST_LABELS = 40
MOST_POINTS = 1500  # in one layer, so that a report stays small
OTHER_SCRIPTS = re.compile(
    r"Noto Sans( (CJK )?(JP|SC|KR)| Thai| Devanagari| Arabic| Hebrew| Bengali| Tamil)|WenQuanYi \w+ Hei|IPAGothic"
    r"|Droid Sans Fallback|Microsoft YaHei|Yu Gothic|Malgun Gothic|Nirmala UI|Leelawadee UI|Arial Unicode MS"
    r"|PingFang SC|Hiragino Sans|Apple SD Gothic Neo"
)
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "predecide",
    "font.size": 10,
}


@contextmanager
def _styled() -> Iterator[None]:
    """Letters that the main font lacks come from others that are installed. If none has them, a box shows that."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = [*mpl.rcParams["font.family"], *sorted(name for name in installed if OTHER_SCRIPTS.fullmatch(name))]
    with mpl.rc_context(STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@ignore_float_errors
def draw(chart: Chart, ax: Axes | None = None) -> Axes:
    with _styled():
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.figure(figsize=_size(chart), layout="constrained").add_subplot()
        entries = _ranked(ax, chart) if isinstance(chart, Ranked) else _plane(ax, chart)
        ax.set_title(_wrapped(chart.title, 75), loc="left", fontsize=11)
        ax.set_xlabel(_wrapped(chart.x_label, 90))
        _set_scale(ax, ax.xaxis, chart.x_scale)
        ax.spines[["top", "right"]].set_visible(False)
        if entries := [(artist, _wrapped(label, 42)) for artist, label in entries if label and artist is not None]:
            _legend(ax, entries)
    return ax


def _legend(ax: Axes, entries: list[tuple[Any, str]]) -> None:
    """A fixed distance under the axes, which clears their label however short they are."""
    handles, labels = zip(*entries, strict=True)
    inches = 0.45 + 0.17 * ax.get_xlabel().count("\n")
    under = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    columns = len(labels) if sum(len(label) + 8 for label in labels) <= 80 else 2
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    ax.legend(handles, labels, ncols=columns, frameon=False, **place)


def as_image(chart: Chart, kind: str, *, heading: str | None = None) -> bytes:
    """The chart as a "png", "svg" or "pdf" file, the same bytes each time."""
    figure, image = Figure(figsize=_size(chart), layout="constrained"), io.BytesIO()
    draw(chart, figure.add_subplot())
    undated: dict[str, Any] = {
        "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        "pdf": {"CreationDate": None},
    }
    with _styled(), np.errstate(all="ignore"):
        if heading:
            figure.suptitle(_wrapped(heading, 60), fontweight="bold")
        figure.savefig(image, format=kind, dpi=130, metadata=undated.get(kind))
    return image.getvalue()


def _size(chart: Chart) -> tuple[float, float]:
    if isinstance(chart, Ranked) and len(chart.labels) <= MOST_LABELS:
        return SIZE[0], 2.4 + 0.2 * len(chart.labels)
    return SIZE


def _wrapped(text: str, width: int) -> str:
    return _literal(textwrap.fill(words.printable(text), width, max_lines=3))


def _literal(text: str) -> str:
    """Or a label such as "$5 to $6" is typeset."""
    return text.replace("$", r"\$")


def _finite(values: Any) -> Array:
    return np.where(np.isfinite(floats(values)), values, np.nan)


def _span(figure: Any) -> Pair:
    low, high = ends(figure)
    return _finite(low), _finite(high)


def _thinned(size: int) -> Any:
    return np.unique(np.linspace(0, size - 1, min(size, MOST_POINTS)).astype(int))


def _set_scale(ax: Axes, axis: Axis, scale: Scale) -> None:
    set_scale = ax.set_xscale if axis is ax.xaxis else ax.set_yscale
    if scale == "log":
        set_scale("log")
        low, high = axis.get_view_interval()
        if high < 1000 * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(ticker.NullFormatter())
    elif scale == "weibull":
        paper = (lambda p: np.log(-np.log1p(-np.clip(p, 1e-12, 1 - 1e-12))), lambda y: -np.expm1(-np.exp(y)))
        set_scale("function", functions=paper)
        ax.autoscale_view()
        axis.set_major_locator(ticker.FixedLocator([1e-5, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99]))
    elif scale == "whole":
        axis.set_major_locator(ticker.MaxNLocator(integer=True))
    if scale in ("percent", "weibull"):
        axis.set_major_formatter(ticker.FuncFormatter(lambda share, _: f"{100 * share:.10g}%"))
    elif isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
        formatter.set_useOffset(False)


def _plane(ax: Axes, chart: Plane) -> list[tuple[Any, str]]:
    colours, dashes = cycle(COLOURS), _dashes()
    entries = []
    for layer in chart.layers:
        if isinstance(layer, Mark):
            artist = _mark(ax, layer, dashes, whole=chart.x_scale == "whole")
        else:
            colour = GRAY if layer.muted else next(colours)
            if isinstance(layer, Points):
                artist = _points(ax, layer, colour, chart)
            else:
                artist = _line(ax, layer, colour) if isinstance(layer, Line) else _bars(ax, layer, colour)
        entries.append((artist, layer.label))
    ax.set_ylabel(_wrapped(chart.y_label, 45))
    _set_scale(ax, ax.yaxis, chart.y_scale)
    return entries


def _dashes() -> Iterator[str]:
    return cycle(["--", ":", "-."])


def _line(ax: Axes, line: Line, colour: str) -> Any:
    x = _finite(line.x)
    shown = _thinned(len(x))
    low, high = (np.broadcast_to(end, x.shape)[shown] for end in _span(line.y))
    if isinstance(line.y, Range) and not np.allclose(low, high, rtol=1e-6, atol=0, equal_nan=True):
        fill = mpl.colors.to_rgba(colour, 0.25)
        return ax.fill_between(
            x[shown], low, high, facecolor=fill, edgecolor=colour, step="mid" if line.steps else None
        )
    return ax.plot(x[shown], low, color=colour, drawstyle="steps-mid" if line.steps else "default")[0]


def _bars(ax: Axes, bars: Bars, colour: str) -> Any:
    return ax.bar(_finite(bars.x), _finite(bars.y), bars.width, color=colour, alpha=0.4 if bars.muted else 0.7)


def _points(ax: Axes, points: Points, colour: str, chart: Plane) -> Any:
    x, y = np.broadcast_arrays(_finite(points.x), _finite(points.y))
    for place, name in (points.names or {}).items():
        ax.annotate(_wrapped(name, 30), (x[place], y[place]), xytext=(4, 4), textcoords="offset points", fontsize=9)
    shown = np.flatnonzero(~np.isnan(x + y))
    if len(shown) > MOST_POINTS:  # one dot for each occupied cell, so that stray points survive
        cells = _cell(x[shown], chart.x_scale, 60) * 100 + _cell(y[shown], chart.y_scale, 40)
        shown = shown[np.unique(cells, return_index=True)[1]]
    return ax.plot(x[shown], y[shown], "o", color=colour, markersize=4.5 if len(shown) < 200 else 2.5)[0]


def _cell(values: Array, scale: Scale, cells: int) -> Array:
    spaced = np.log(np.maximum(values, 1e-300)) if scale in ("log", "weibull") else values
    return floats(np.round((spaced - spaced.min()) / (np.ptp(spaced) or 1) * cells))


def _mark(ax: Axes, mark: Mark, dashes: Iterator[str], *, whole: bool = False) -> Any:
    if mark.x is not None and mark.y is not None:
        (left, right), (bottom, top) = (map(float, _span(figure)) for figure in (mark.x, mark.y))
        if left == right or bottom == top:
            return ax.plot([left, right], [bottom, top], "o-", color=INK)[0]
        box = ax.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, color=INK, linewidth=1.5))
        ax.autoscale_view()
        return box
    upright = mark.x is not None
    low, high = map(float, _span(mark.x if upright else mark.y))
    if np.isnan(low + high):
        low = high = float(np.fmax(low, high))
    if np.isnan(low):
        return None
    if low == high:
        return (ax.axvline if upright else ax.axhline)(low, color=INK, linewidth=1.1, linestyle=next(dashes))
    if upright and whole:  # the bars at both ends belong to the strip
        low, high = low - 0.5, high + 0.5
    strip = ax.axvspan if upright else ax.axhspan
    colour = COLOURS[4] if any(patch.get_zorder() == 0 for patch in ax.patches) else GRAY
    return strip(low, high, facecolor=mpl.colors.to_rgba(colour, 0.18), edgecolor=colour, linewidth=0.8, zorder=0)


def _ranked(ax: Axes, chart: Ranked) -> list[tuple[Any, str]]:
    least, most = (np.broadcast_to(end, len(chart.labels)) for end in _span(chart.value))
    middle = np.where(np.isnan(least + most), np.fmax(least, most), (least + most) / 2)
    low = least if chart.low is None else np.broadcast_to(_span(chart.low)[0], middle.shape)
    high = most if chart.high is None else np.broadcast_to(_span(chart.high)[1], middle.shape)
    order = np.argsort(middle, kind="stable")[: np.count_nonzero(~np.isnan(middle))]
    few = len(order) <= MOST_LABELS
    ranks = np.arange(len(order)) if few else _thinned(len(order))[:: 1 + min(len(order), MOST_POINTS) // 400]
    shown, rows = order[ranks], len(order) - ranks
    kinds = np.full(len(shown), "") if chart.kinds is None else np.asarray(chart.kinds)[shown]

    entries: list[tuple[Any, str]] = []
    colours = cycle(COLOURS)
    for kind in np.unique(kinds):
        colour = GRAY if kind in NEUTRAL_KINDS else next(colours)
        some, at = shown[kinds == kind], rows[kinds == kind]
        ax.hlines(at, low[some], high[some], color=colour, alpha=0.7 if few else 0.3, linewidth=1.5 if few else 0.8)
        entries.append((ax.plot(middle[some], at, "o", color=colour, markersize=5 if few else 1.5)[0], str(kind)))
    if few:
        ax.set_yticks(rows, [_literal(words.printable(words.label(chart.labels[i]))[:32]) for i in shown])
        ax.grid(axis="y", color="#ececec")
        ax.set_axisbelow(True)
    else:
        ax.set_ylabel("rank, from the highest")
    ax.set_ylim(len(order) + 0.6, 0.4)
    dashes = _dashes()
    entries += [(_mark(ax, mark, dashes), mark.label) for mark in chart.marks]
    if chart.x_scale == "percent" and chart.low is None:  # with no interval to judge by, 96% would look far from 99%
        ax.update_datalim([(0, 1)], updatey=False)
        ax.autoscale_view(scaley=False)
    return entries
