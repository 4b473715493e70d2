"""Charts, drawn with matplotlib."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, ScaledTranslation, blended_transform_factory

from predecide.core.arrays import Array, Index, Pair, floats, ignore_float_errors
from predecide.core.errors import first_few
from predecide.core.ranges import Range, ends
from predecide.present import ranking, words
from predecide.present.charts import Bars, Chart, Line, Mark, Plane, Points, Ranked, Scale
from predecide.present.scales import set_scale

Entries = list[tuple[Any, str]]  # of a legend

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # Okabe and Ito's, for colour blindness
GRAY, INK = "#8c8c8c", "#222222"
NEUTRAL_KINDS = {"impasse", "unclear", "other"}  # in gray, so that the colours go to the clear cases
MARKERS = "osD^v"  # so that kinds differ on paper without colour too
WIDE, NARROW = 7.2, 3.5  # inches; the second keeps its text legible on a phone
LETTERS = 12  # to the inch, in the usual size of text
LINE = 0.17  # inches
MOST_LABELS = 40
MOST_POINTS = 1500  # in one layer, so that a report stays small
OTHER_SCRIPTS = re.compile(
    r"Noto Sans( (CJK )?(JP|SC|KR)| Thai| Devanagari| Arabic| Hebrew| Bengali| Tamil)|WenQuanYi \w+ Hei|IPAGothic"
    r"|Droid Sans Fallback|Microsoft YaHei|Yu Gothic|Malgun Gothic|Nirmala UI|Leelawadee UI|Arial Unicode MS"
    r"|PingFang SC|Hiragino Sans|Apple SD Gothic Neo"
)
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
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
        if ax is not None:
            _draw(chart, ax, max(NARROW, ax.bbox.width / ax.figure.dpi))
            return ax
        import matplotlib.pyplot as plt

        return _fill(plt.figure(layout="constrained"), chart, WIDE)


@ignore_float_errors
def as_image(chart: Chart, kind: str, *, heading: str | None = None, width: float = WIDE, salt: str = "") -> bytes:
    """The chart as a "png", "svg" or "pdf" file, the same bytes each time. SVGs in one page each need their `salt`."""
    figure, image = Figure(layout="constrained"), io.BytesIO()
    undated: dict[str, Any] = {
        "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        "pdf": {"CreationDate": None},
    }
    with _styled(), mpl.rc_context({"svg.hashsalt": f"predecide{salt}"}):
        _fill(figure, chart, width)
        if heading:
            figure.suptitle(_wrapped(heading, int(8.5 * width)), x=0.01, ha="left", fontweight="bold")
            figure.set_figheight(figure.get_figheight() + 2 * LINE)
        figure.savefig(image, format=kind, dpi=130, metadata=undated.get(kind))
    return image.getvalue()


def _fill(figure: Figure, chart: Chart, width: float) -> Axes:
    """Make the figure as tall as the chart needs. Its words span the figure, as labels may leave the axes narrow."""
    ax = figure.add_subplot()
    figure.set_size_inches(width, _draw(chart, ax, width, alone=True))
    return ax


def _draw(chart: Chart, ax: Axes, width: float, *, alone: bool = False) -> float:
    """Draw with words that fit this width. Gives the height that it all needs, in inches."""
    letters = int(LETTERS * width)
    height, note, room = 1.3 + 0.28 * width, "", letters - 8
    if isinstance(chart, Ranked):
        entries, note, rows_height, room = _ranked(ax, chart, letters)
        height = rows_height or height
    else:
        entries = _plane(ax, chart, letters)
    ax.spines[["top", "right"]].set_visible(False)
    across = blended_transform_factory(ax.figure.transFigure, ax.transAxes) if alone else ax.transAxes

    def lifted(inches: float) -> Any:
        return across + ScaledTranslation(0, inches, ax.figure.dpi_scale_trans)

    note, title = _wrapped(note, int(1.1 * letters), 6), _wrapped(chart.title, int(0.92 * letters), 5)
    ax.set_title(title, loc="left", fontsize=11, x=0.01, y=1).set_transform(lifted(0.12 + LINE * _lines(note)))
    if note:
        ax.text(0.01, 1, note, transform=lifted(0.08), fontsize=9, color="#555555", va="bottom")
    ax.set_xlabel(_wrapped(chart.x_label, room, 5))
    below = 0.3 + LINE * (_lines(ax.get_xlabel()) + (chart.x_scale == "date"))
    legend_lines = _legend(ax, entries, lifted(-below), letters)
    return height + below + 0.3 + LINE * (1.1 * _lines(title) + _lines(note) + 1.25 * legend_lines)


def _legend(ax: Axes, entries: Entries, under: Any, letters: int) -> int:
    """Gives the lines that it takes."""
    entries = [(artist, label) for artist, label in entries if label and artist is not None]
    if not entries:
        return 0
    sizes = [len(label) + 7 for _, label in entries]
    columns = len(entries) if sum(sizes) <= letters else max(1, letters // min(max(sizes), 42))
    labels = [
        _wrapped(label, letters // min(columns, 2) - 6 if sum(sizes) > letters else letters) for _, label in entries
    ]
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    handles = [artist for artist, _ in entries]
    ax.legend(handles, labels, ncols=columns, frameon=False, handlelength=1.6, columnspacing=1.4, **place)
    return max(int(part.sum()) for part in np.array_split(list(map(_lines, labels)), columns))


def _lines(text: str) -> int:
    return len(text.splitlines())


def _wrapped(text: str, width: int, most_lines: int = 3) -> str:
    return _literal(textwrap.fill(words.printable(text), width, max_lines=most_lines, placeholder="…"))


def _literal(text: str) -> str:
    """Or a label such as "$5 to $6" is typeset."""
    return text.replace("$", r"\$")


def _numbers(values: Any) -> Array:
    """Dates become days since 1970, as on a "date" axis."""
    if (given := np.asarray(values)).dtype.kind == "M":
        return floats((given - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
    return floats(values)


def _finite(values: Any) -> Array:
    numbers = _numbers(values)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _span(figure: Any) -> Pair:
    low, high = ends(figure)
    return _finite(low), _finite(high)


def _thinned(y: Array) -> Index:
    """The first and last of a long curve, and the least and greatest of each stretch, so that spikes survive."""
    if len(y) <= MOST_POINTS:
        return np.arange(len(y))
    length = -(-2 * len(y) // MOST_POINTS)
    stretches = np.pad(y, (0, -len(y) % length), "edge").reshape(-1, length)
    starts = length * np.arange(len(stretches))
    kept = np.concatenate([[0, len(y) - 1], starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])
    return np.unique(np.minimum(kept, len(y) - 1))


def _plane(ax: Axes, chart: Plane, letters: int) -> Entries:
    colours, markers, dashes = cycle(COLOURS), cycle(MARKERS), _dashes()
    entries, colour = [], GRAY
    for layer in chart.layers:
        if isinstance(layer, Mark):
            artist = _mark(ax, layer, dashes, whole=chart.x_scale == "whole")
        else:
            if not (isinstance(layer, Line) and layer.same_colour):
                colour = GRAY if layer.muted else next(colours)
            if isinstance(layer, Points):
                artist = _points(ax, layer, colour, "o" if layer.muted else next(markers), chart)
            else:
                artist = _line(ax, layer, colour) if isinstance(layer, Line) else _bars(ax, layer, colour)
        entries.append((artist, layer.label))
    ax.set_ylabel(_wrapped(chart.y_label, 16 + letters // 3))
    set_scale(ax, ax.yaxis, chart.y_scale, 45)
    set_scale(ax, ax.xaxis, chart.x_scale, letters - 9)
    _name_points(ax, [layer for layer in chart.layers if isinstance(layer, Points) and layer.names], letters - 9)
    return entries


def _name_points(ax: Axes, layers: list[Points], letters: int) -> None:
    """Each name goes to a free corner of its point, or is left out if there is none."""
    ax.autoscale_view()
    taken: list[Bbox] = []
    for points in layers:
        x, y = np.broadcast_arrays(_finite(points.x), _finite(points.y))
        for place, name in (points.names or {}).items():
            [text] = ranking.shortened([words.printable(name)], min(30, letters // 2))
            spot = (ax.transScale + ax.transLimits).transform((x[place], y[place]))
            for side, up in product((1, -1), repeat=2):
                reach = np.array([(0.01, 0.01), ((len(text) + 1) / letters, 0.07)])
                box = Bbox(np.sort(spot + reach * (side, up), axis=0))
                if box.x0 >= 0 and box.x1 <= 1 and not box.count_overlaps(taken):
                    corner: dict[str, Any] = {
                        "ha": "left" if side > 0 else "right",
                        "va": "bottom" if up > 0 else "top",
                    }
                    corner |= {"xytext": (3 * side, 2 * up), "textcoords": "offset points"}
                    ax.annotate(_literal(text), (x[place], y[place]), fontsize=9, **corner)
                    taken.append(box)
                    break


def _dashes() -> Iterator[str]:
    return cycle(["--", ":", "-."])


def _line(ax: Axes, line: Line, colour: str) -> Any:
    x = _finite(line.x)
    low, high = (np.broadcast_to(end, x.shape) for end in _span(line.y))
    shown = _thinned(low + high)
    low, high = low[shown], high[shown]
    if isinstance(line.y, Range) and not np.allclose(low, high, rtol=1e-6, atol=0, equal_nan=True):
        fill = mpl.colors.to_rgba(colour, 0.25)
        return ax.fill_between(
            x[shown], low, high, facecolor=fill, edgecolor=colour, step="mid" if line.steps else None
        )
    is_blank = np.pad(np.isnan(low), 1, constant_values=True)
    if (alone := is_blank[:-2] & ~is_blank[1:-1] & is_blank[2:]).any():  # between two gaps, a line would show nothing
        ax.plot(x[shown][alone], low[alone], ".", color=colour)
    return ax.plot(x[shown], low, color=colour, drawstyle="steps-mid" if line.steps else "default")[0]


def _bars(ax: Axes, bars: Bars, colour: str) -> Any:
    return ax.bar(_finite(bars.x), _finite(bars.y), bars.width, color=colour, alpha=0.55 if bars.muted else 0.7)


def _points(ax: Axes, points: Points, colour: str, marker: str, chart: Plane) -> Any:
    x, y = np.broadcast_arrays(_finite(points.x), _finite(points.y))
    shown = np.flatnonzero(~np.isnan(x + y))
    if len(shown) > MOST_POINTS:  # one dot for each occupied cell, so that stray points survive
        cells = _cell(x[shown], chart.x_scale, 60) * 100 + _cell(y[shown], chart.y_scale, 40)
        shown = shown[np.unique(cells, return_index=True)[1]]
    return ax.plot(x[shown], y[shown], marker, color=colour, markersize=4.5 if len(shown) < 200 else 2.5)[0]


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


def _ranked(ax: Axes, chart: Ranked, letters: int) -> tuple[Entries, str, float | None, int]:
    """Gives the legend, a note, the height that labelled rows need, and the letters that fit beside the labels."""
    size = len(chart.labels)
    least, most = (np.broadcast_to(end, size) for end in _span(chart.value))
    middle = np.where(np.isnan(least + most), np.fmax(least, most), (least + most) / 2)
    low = least if chart.low is None else np.broadcast_to(_numbers(ends(chart.low)[0]), size)  # type: ignore[arg-type]
    high = most if chart.high is None else np.broadcast_to(_numbers(ends(chart.high)[1]), size)  # type: ignore[arg-type]
    order = np.argsort(-middle, kind="stable")[: np.count_nonzero(~np.isnan(middle))]
    kinds = np.full(len(order), "") if chart.kinds is None else np.asarray(chart.kinds)[order]
    ranks = ranking.kept_ranks(low[order], high[order], kinds)
    shown, few = order[ranks], len(order) <= MOST_LABELS
    figures = np.array([low[shown], middle[shown], high[shown]])

    def names(places: Index, width: int) -> list[str]:
        return ranking.shortened([words.printable(words.caption(chart.labels[place])) for place in places], width)

    dashes = _dashes()
    marks = [(_mark(ax, mark, dashes), mark.label) for mark in chart.marks]
    ax.update_datalim([(x, 1) for x in figures[np.isfinite(figures)]], updatey=False)
    if chart.x_scale == "percent" and chart.low is None:  # with no interval to judge by, 96% would look far from 99%
        ax.update_datalim([(0, 1)], updatey=False)
    ax.autoscale_view(scaley=False)

    pad = 0.6 if few else len(order) / 50
    ax.set_ylim(len(order) + pad, 1 - pad)
    height, margin = None, 8
    if few:
        width = int(0.4 * letters)
        labels = [_literal(textwrap.fill(name, width)) for name in names(shown, max(2 * width - 4, 40))]
        ax.set_yticks(ranks + 1, labels, linespacing=1)
        ax.grid(axis="y", color="#ececec")
        ax.set_axisbelow(True)
        height = 0.7 + len(labels) * (0.05 + 0.15 * max(map(_lines, labels), default=1))
        margin = 2 + max((len(line) for label in labels for line in label.splitlines()), default=0)
    else:
        ax.set_ylabel("rank, from the highest")
        set_scale(ax, ax.yaxis, "whole", 45)
        ax.set_yticks([1, *(tick for tick in ax.get_yticks() if 1 < tick <= len(order))])
        ax.yaxis.set_major_formatter("{x:,.0f}")
    within = ranking.log_from(figures) if chart.x_scale == "linear" else None
    if within == 0 and ax.dataLim.x0 <= 0:  # a mark is there
        within = float(10 ** np.floor(np.log10(np.nanmin(figures))))
    set_scale(ax, ax.xaxis, chart.x_scale if within is None else "log", letters - margin, linear_within=within or 0)

    edges = ax.set_xlim(ax.get_xlim())
    entries: Entries = []
    styles = zip(cycle(COLOURS), cycle(MARKERS))
    for kind, count in zip(*np.unique(kinds, return_counts=True), strict=True):
        colour, marker = (GRAY, "o") if kind in NEUTRAL_KINDS else next(styles)
        some = kinds[ranks] == kind
        bold = few or count <= min(ranking.RARE, len(order) / 20)
        (start, dot, stop), rows = np.clip(figures[:, some], *edges), ranks[some] + 1.0  # an open end runs to the edge
        strokes = np.column_stack([start, stop, np.full_like(rows, np.nan)]).ravel()
        look: dict[str, Any] = {"color": colour, "zorder": 3 if bold else 2}
        ax.plot(strokes, rows.repeat(3), alpha=0.7 if bold else 0.3, linewidth=1.5 if bold else 0.8, **look)
        ax.plot(dot, rows, marker if bold else "o", markersize=5 if bold else 1.5, **look)
        who = f": {first_few(names(shown[some], 30), str, '; ', 2)}" if count <= 2 else ""
        label = f"{kind} ({count:,}){who}" if kind and not few else str(kind)
        entries.append(
            (Line2D([], [], color=colour, marker=marker if bold else "o", markersize=5, linestyle=""), label)
        )

    notes = [] if few else ['Highest: "{}". Lowest: "{}".'.format(*names(order[[0, -1]], 40))]
    if len(shown) < len(order):
        kept = "the extremes" + (", every rare verdict" if chart.kinds is not None else "")
        notes.append(f"Thinned to {len(shown):,} of {len(order):,}: {kept} and an even share of the rest.")
    if len(order) < size:
        notes.append(f"Not shown: {size - len(order):,} with no value.")
    if within is not None:
        notes.append("The scale is logarithmic" + (", except near 0." if within else "."))
    return entries + marks, " ".join(notes), height, letters - margin
