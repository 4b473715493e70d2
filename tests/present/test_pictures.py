"""What the pictures keep, and how they are labelled."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import predecide as pre
from predecide.present.charts import Line, Mark, Plane, Points, Ranked
from predecide.present.plotting import draw
from predecide.present.ranking import shortened


def drawn(chart):
    ax = draw(chart, Figure(figsize=(7, 4)).add_subplot())
    ax.figure.draw_without_rendering()
    return ax


def dots(ax):
    return {x for line in ax.lines if line.get_marker() != "None" for x in line.get_xdata()}


def ticks(ax):
    low, high = ax.get_xlim()
    return [tick.get_text() for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]


@pytest.mark.parametrize("size", [600, 5000])
def test_thinning_keeps_the_extremes_and_rare_verdicts_and_says_so(size):
    values, kinds = np.arange(size) + 1e4, np.full(size, "keep open")
    kinds[[301, 302, 303]], high = ["close", "impasse", "impasse"], values + np.where(np.arange(size) == 207, 9e3, 1)
    ax = drawn(Ranked("", "x", range(size), values, values - 1, high, kinds=kinds))
    assert set(values[[0, 1, 207, 301, 302, 303, -2, -1]]) <= dots(ax)
    assert len(dots(ax)) < 500
    assert f"Thinned to {len(dots(ax))} of {size:,}" in ax.texts[0].get_text().replace("\n", " ")
    assert "close (1): 301" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("low", "high", "marks", "scale"),
    [
        ([1, 2, 3], [5, 9, 30], [], "linear"),
        ([1, 2, 3], [5, 9, 3e5], [], "log"),
        ([1, 2, 3], [5, 9, 3e5], [Mark("none", x=0.0)], "symlog"),
        ([0, 0, 0], [5, 9, 3e5], [], "symlog"),
        ([1, 2, -3e5], [5, 9, 3e5], [], "symlog"),
    ],
)
def test_limits_that_span_powers_of_ten_get_a_log_axis(low, high, marks, scale):
    ax = drawn(Ranked("", "x", "abc", [4, 5, 6], low, high, marks))
    assert ax.get_xscale() == scale
    assert ax.get_xlim()[0] <= min(low + [mark.x for mark in marks]) and ax.get_xlim()[1] >= max(high)
    assert len(ticks(ax)) >= 3


def test_an_interval_without_an_end_runs_to_the_edge():
    ax = drawn(Ranked("", "x", "ab", [4, 5], [3, 4], [6, np.inf]))
    assert np.nanmax(ax.lines[0].get_xdata()) == ax.get_xlim()[1]


@pytest.mark.parametrize(
    "form", ["{}" + "x" * 90, "x" * 90 + "{}", "x" * 45 + "{}" + "y" * 45, "a b " * 12 + "{} c" * 9]
)
def test_long_labels_keep_what_tells_them_apart(form):
    short = shortened([form.replace("{}", each) for each in "PQR"], 32)
    assert all(each in text and len(text) <= 32 for each, text in zip("PQR", short, strict=True))


def test_labels_that_differ_in_two_far_places_stay_distinct():
    labels = [f"{'w' * 40}{first}{'x' * 60}{second}{'y' * 40}" for first in "PQ" for second in "PQ"]
    assert len(set(shortened(labels, 32))) == 4


def test_a_long_curve_keeps_its_spikes():
    y = np.zeros(20_000)
    y[[7001, 13_003]] = 5, -3
    shown = drawn(Plane("", "x", "y", [Line(np.arange(len(y)), y)])).lines[0].get_ydata()
    assert (shown.min(), shown.max(), len(shown) < 2000) == (-3, 5, True)


def test_axes_show_dates_years_and_millions_as_people_write_them():
    months = np.arange("2020-01", "2025-01", dtype="datetime64[M]")
    assert "2023" in ticks(drawn(Plane("", "x", "y", [Line(months, np.arange(60))], x_scale="date")))
    assert "2020" in ticks(drawn(Plane("", "x", "y", [Line([2010, 2030], [0, 1])])))
    assert "2,000,000" in ticks(drawn(Plane("", "x", "y", [Line([0, 4e6], [0, 1])])))


def test_the_names_of_close_points_do_not_overlap():
    ax = drawn(
        Plane("", "x", "y", [Points([0, 5, 5.01, 10], [0, 5, 5.01, 10], names={1: "first", 2: "second", 3: "last"})])
    )
    boxes = [text.get_window_extent() for text in ax.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]
    assert max(box.x1 for box in boxes) <= ax.bbox.x1


@pytest.mark.parametrize("model", [pre.Auto(), pre.LogNormal()], ids=["default", "lognormal"])
def test_a_forecast_from_non_detects_shows_the_data_at_their_own_scale(model):
    fit = model.fit(["<2", "2.0", "<2", "3.1", "2.6", "<1", "3.5", "2.4", "<2", "1.4", "2.2", "<1"])
    ax = drawn(pre.forecast(fit).chart())
    assert dots(ax) == {1, 1.4, 2, 2.2, 2.4, 2.6, 3.1, 3.5}
    assert "5 below this limit" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert ax.get_xlim()[1] < 20


def test_a_value_between_two_gaps_is_drawn_as_a_dot():
    ax = draw(Plane("", "", "", [Line([0, 1, 2, 3], [5, 6, np.nan, 4])]))
    assert [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "."] == [[[3, 4]]]
