"""Numbers and labels in print."""

import json

import pytest

import predecide as pre
from predecide.present import words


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


def test_grouped_results_export_their_keys():
    table = {"action": ["a", "a", None], "site": [1, 1, 2], "x": [1.0, 2.0, 3.0]}
    fit = pre.Normal().fit("x", data=table, by=["action", "site"])
    decision = pre.decide(fit.predict(), 0, pre.losses.Constant())
    saved = json.loads(json.dumps(decision.to_dict(), allow_nan=False))
    assert (saved["groups"], saved["action"]) == ([["a", 1], [None, 2]], ["above", "skipped"])
    assert saved["probability_above"][1] is None
    assert list(decision.to_frame().columns[:3]) == ["by_action", "site", "action"]
