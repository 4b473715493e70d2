"""Numbers and labels in print."""

import json

import numpy as np
import pytest

import predecide as pre
from predecide.core.groups import Groups
from predecide.present import words
from predecide.present.report import Cells, span_over


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((1.2962,), "1.30"),
        ((0.9996,), "1.00"),
        ((863151.86,), "863,000"),
        ((33.0,), "33"),
        ((-5.252e-7,), "-5.25e-07"),
        ((1e9 + 0.123, 0.5), "1,000,000,000.12"),
        ((pre.between(0.931, 2.3275),), "0.931 to 2.33"),
        ((178111.3144850338, 1e-12), "178,000"),
        ((178111.3144850338, 0.01, 0.02), "178,000"),
        ((1e9 + 1.123, 0.5, 1e9), "1,000,000,001.12"),
    ],
)
def test_numbers(arguments, text):
    assert words.number(*arguments) == text


@pytest.mark.parametrize(
    ("p", "text"), [(0.0946, "9.5%"), (0.99996, "99.9960%"), (1e-9, "under 0.0001%"), (1 - 1e-17, "over 99.9999%")]
)
def test_a_probability_is_never_rounded_to_certainty(p, text):
    assert words.percent(p) == text


def test_a_label_cannot_drive_the_terminal():
    fit = pre.Poisson().fit([1, 2], by=["\x1b[2Jred", "two\nlines"])
    assert "\x1b" not in str(fit)
    assert r"two\nlines" in str(fit)


def test_many_groups_show_their_first_and_last():
    text = str(pre.Poisson().from_summary(events=list(range(1000)), exposure=1))
    assert "984 more rows" in text
    assert len(text.splitlines()) < 30


@pytest.mark.parametrize(
    "analysis",
    [pre.outliers, pre.compare, lambda fit: pre.capability(fit, upper=6)],
    ids=["outliers", "compare", "capability"],
)
def test_a_long_table_leads_with_the_group_that_matters(analysis):
    values = np.random.default_rng(0).normal(size=(300, 12))
    values[150] += 3
    values[150, 0] += 15
    found = analysis(pre.Normal().fit(values.ravel(), by=np.repeat([f"site {g:03}" for g in range(300)], 12)))
    rows = [line.strip() for line in str(found).splitlines() if line.startswith("  ")]
    assert rows[1].startswith("site 150")
    assert rows[-1] == "... 284 more rows ..."
    cells = found._repr_html_().split("<tbody>")[1].split("</tbody>")[0].split("<tr>")
    assert "site 150" in cells[1]
    assert "more rows" in cells[-1]


def test_grouped_results_export_their_keys():
    table = {"action": ["a", "a", None], "site": [1, 1, 2], "x": [1.0, 2.0, 3.0]}
    fit = pre.Normal().fit("x", data=table, by=["action", "site"])
    decision = pre.decide(fit.predict(), 0, pre.losses.Constant())
    saved = json.loads(json.dumps(decision.to_dict(), allow_nan=False))
    assert (saved["groups"], saved["action"]) == ([["a", 1], [None, 2]], ["above", "skipped"])
    assert saved["probability_above"][1] is None
    assert list(decision.to_frame().columns[:3]) == ["by_action", "site", "action"]


@pytest.mark.parametrize(
    ("value", "said", "count"),
    [
        (1234.56789, "1,234.56789", "1,234.56789 trials"),
        (0.1 + 0.2, "0.3", "0.3 trials"),
        (66.96932097881234, "66.9693", "67.0 trials"),
        (1e8 / 3, "33,333,333", "33,300,000 trials"),
    ],
)
def test_a_typed_number_is_said_back_and_a_computed_one_is_rounded(value, said, count):
    assert (words.stated(value), words.counted(value, "trial")) == (said, count)


def test_costs_that_differ_look_different():
    costs = Cells([-270_050.25, -270_150.1, 12.3456])
    assert [costs.text(row) for row in range(3)] == ["-270,050", "-270,150", "12.3"]
    assert Cells([0.1 + 0.2, 0.3]).text(0) == "0.300"


def test_a_frame_says_why_a_group_was_skipped():
    fit = pre.Normal().fit("x", data={"x": [1.0, 2, 4, 3], "low": list("aaab"), "day": [1] * 4}, by=["low", "day"])
    assert pre.forecast(fit).to_frame()["why_skipped"].tolist() == ["", fit.skipped["b", 1]]


def test_a_group_that_takes_no_part_still_has_a_row():
    fit = pre.Normal().fit([1.0, 2, 4, 3, 5, 9, 7], by=list("aaabbbc"))
    result = pre.compare(fit)
    frame = result.to_frame()
    assert (frame.iloc[:, 0].tolist(), frame["why_skipped"].tolist()) == (["a", "b", "c"], ["", "", fit.skipped["c"]])
    assert fit.skipped["c"] in result.to_html()


def test_the_reason_for_a_whole_test_is_in_the_row_of_each_arm():
    arms = {"test": list("ppqq"), "arm": ["old", "new", "blue", "red"], "won": [5, 9, 4, 6], "of": [50] * 4}
    fit = pre.Binomial().fit("won", trials="of", data=arms, by=["test", "arm"])
    result = pre.experiments(fit, control="old", better="higher")
    assert result.to_frame()["why_skipped"].tolist() == ["", "", result.skipped["q"], result.skipped["q"]]
    assert result.to_html().count(">skipped: ") == 2


def test_a_span_names_the_groups_at_its_ends():
    wells = Groups(("well",), list("ABC"))
    assert span_over(wells, np.array([5.6, np.nan, 2.1])) == "runs from 2.10 (well C) to 5.60 (well A)"
    assert span_over(wells, np.array([2.0, 2, 2])) == "is 2 for all"


def test_a_computed_number_as_a_key_is_shown_short_and_exported_whole():
    result = pre.forecast(pre.Poisson().fit([1, 2], by=[1 / 3, 2020.5]))
    assert "0.333333 " in str(result) and "2020.5 " in str(result)
    assert result.to_dict()["groups"] == [1 / 3, 2020.5]
