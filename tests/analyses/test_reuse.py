"""Predictive sample reuse. Example numbers are Geisser's."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from compare import close
from reuse_examples import GROUPS, SEVEN, TABLE_2_2
from scipy import optimize

import predecide as pre
from predecide import losses

LINE = {
    "x": [1.2, 2.0, 2.9, 3.5, 4.8, 5.1, 6.3, 7.7, 8.2, 9.6],
    "y": [4.1, 3.2, 5.9, 3.8, 6.6, 4.4, 5.2, 7.9, 5.1, 7.4],
    "g": list("abbaabbaab"),
}


def test_shrink_to_guess_example_2_13():
    result = pre.reuse.shrink_to_guess(SEVEN, 0.5)
    assert [result.shrinkage, result.prediction, result.discrepancy] == close(
        [0.138708603, -0.132310927, 0.5233142889], 1e-8
    )
    near = pre.reuse.shrink_to_guess(SEVEN, -0.1)
    assert [near.shrinkage, near.prediction] == close([1, -0.1], 1e-12)
    assert json.loads(json.dumps(result.to_dict()))["shrinkage"] == close(result.shrinkage)


@pytest.mark.parametrize(
    ("options", "shrinkage", "discrepancy"),
    [
        ({}, 0.5198978458, 0.9969653694),
        ({"omit": "one_per_group"}, 0.5262137547, 0.9975117335),
        ({"omit": "block", "block": "row"}, 0.6006053693, 0.9846817052),  # printed: between 0.50 and 0.55
    ],
)
def test_shrink_groups_table_2_2(options, shrinkage, discrepancy):
    result = pre.reuse.shrink_groups("x", data=pd.DataFrame(GROUPS), by="group", **options)
    means = np.array([0.74, 0.4731, 0.4991, -0.26])  # printed 0.670, 0.475, 0.499, -0.260
    assert [result.shrinkage, result.discrepancy] == close([shrinkage, discrepancy], 1e-8)
    assert list(result.groups) == [1, 2, 3, 4]
    assert result.prediction == close((1 - shrinkage) * means + shrinkage * means.mean(), 1e-7)


def test_flatten_example_2_16():
    result = pre.reuse.flatten("y ~ x", pd.DataFrame(LINE))
    assert [result.shrinkage, result.discrepancy] == close([0.1087351302, 1.698237961], 1e-8)
    assert result.predict({"x": 12.0}) == close(7.738498788, 1e-8)


def test_tune_picks_a_candidate():
    def polynomial(degree, y, x, x_out):
        return np.polyval(np.polyfit(x, y, degree), x_out)

    result = pre.reuse.tune(polynomial, LINE["y"], LINE["x"], candidates=[0, 1, 2, 3])
    assert result.setting == 1
    assert result.discrepancies == close([2.73382716, 1.713651902, 1.954271342, 2.92116828], 1e-8)
    assert result.predict(np.array([5.0, 12.0])) == close([5.309501002, 8.028677819], 1e-8)


def test_tune_within_bounds_leaving_out_pairs():
    def blend(weight, y, x, x_out):
        return weight * y.mean() + (1 - weight) * 0.5

    result = pre.reuse.tune(blend, SEVEN, bounds=(0, 1), omit=2)
    assert result.setting == close(0.8380426519, 1e-4)
    assert result.discrepancy == close(0.5343246853, 1e-7)


def test_reuse_intervals_example_2_17():
    ordered = pre.reuse.interval(GROUPS["x"], 0.9)  # 40 * (1 - 0.9) falls just short of 4 in floating point
    assert [ordered.low, ordered.high, ordered.coverage] == close([-1.29, 2.331, 0.9], 1e-12)
    spread = pre.reuse.interval(GROUPS["x"], 0.9, kind="sd")
    assert [spread.low, spread.high, spread.coverage] == close([-1.373650652, 2.099750652, 0.9], 1e-8)


def best_blend(truths, detailed, simple):
    found = optimize.minimize_scalar(
        lambda w: np.mean((truths - (1 - w) * np.array(detailed) - w * np.array(simple)) ** 2),
        bounds=(0, 1),
        options={"xatol": 1e-10},
    )
    return close([found.x, found.fun], 1e-6)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 1e-9)])
def test_unequal_groups_match_refits(offset, unit):
    x, group = GROUPS["x"][3:-4], GROUPS["group"][3:-4]
    others = ~np.eye(len(x), dtype=bool)
    own = [x[kept & (group == label)].mean() for kept, label in zip(others, group, strict=True)]
    found = pre.reuse.shrink_groups([*(offset + unit * x), None], by=[*group, 1])
    assert [found.shrinkage, found.discrepancy / unit**2] == best_blend(x, own, [x[kept].mean() for kept in others])
    assert "1 blank left out" in str(found)


def test_one_per_group_matches_every_choice():
    table = np.array(TABLE_2_2)[[0, 1, 3], :4] + np.array([[1], [0], [0]])
    left = np.array([table[range(3), choice] for choice in itertools.product(range(4), repeat=3)])
    own = (table.sum(axis=1) - left) / 3
    found = pre.reuse.shrink_groups(table.ravel(), by=np.repeat([1, 2, 3], 4), omit="one_per_group")
    assert [found.shrinkage, found.discrepancy] == best_blend(left, own, own.mean(axis=1, keepdims=True))


def test_flatten_with_a_category_matches_refits():
    y = np.array(LINE["y"])
    design = np.column_stack([np.ones(10), LINE["x"], np.array(LINE["g"]) == "b"])
    others = ~np.eye(10, dtype=bool)
    fitted = [row @ np.linalg.lstsq(design[kept], y[kept])[0] for row, kept in zip(design, others, strict=True)]
    found = pre.reuse.flatten("y ~ x + g", LINE)
    assert [found.shrinkage, found.discrepancy] == best_blend(y, fitted, [y[kept].mean() for kept in others])
    assert found.predict(LINE) == close(design @ list(found.coefficients.values()))


def test_tune_drops_blank_rows_and_takes_a_loss():
    def quantile(share, y, x, x_out):
        assert not np.isnan(x).any()
        return np.quantile(y, share)

    y, x = [*SEVEN, None, 99], [*range(8), np.nan]
    found = pre.reuse.tune(quantile, y, x, candidates=[0.1, 0.5, 0.9, 0.9], loss=losses.Linear(under=9))
    errors = [np.quantile(np.delete(SEVEN, i), 0.9) - SEVEN[i] for i in range(7)]
    assert (found.setting, found.discrepancy) == close((0.9, np.mean([max(e, -9 * e) for e in errors])))
    assert "2 blanks left out" in str(found)


def test_tune_samples_when_there_are_too_many_subsets():
    y = np.random.default_rng(1).normal(size=60)
    first, again = (pre.reuse.tune(lambda at, *_: at, y, candidates=[0.0], omit=3) for _ in range(2))
    assert first.discrepancy == again.discrepancy == close(np.mean(y**2), 0.03)
    assert "10,000 random sets" in str(first)


def test_tune_says_when_the_best_is_at_a_bound():
    found = pre.reuse.tune(lambda at, *_: at, SEVEN, bounds=(1, 2))
    assert found.setting == found.predict() == 1
    assert "end of the bounds" in str(found)


def test_ties_are_caught_by_the_order_interval():
    found = pre.reuse.interval([1, 1, 1, 2, 3, 4, 5, 6, 7, 9], 0.8)
    assert (found.low, found.high, found.coverage) == (1, 9, 0.9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pre.reuse.shrink_to_guess([2, 2], 2),
        lambda: pre.reuse.shrink_groups("x", data=GROUPS, by="group"),
        lambda: pre.reuse.flatten("y ~ 1", LINE),
        lambda: pre.reuse.tune(lambda at, *_: at[0], SEVEN, candidates=[(0, "a"), (1, "b")]),
        lambda: pre.reuse.tune(lambda at, *_: at, SEVEN, bounds=(-1, 1)),
        lambda: pre.reuse.interval(SEVEN, 0.8, kind="sd"),
    ],
)
def test_results_export_and_draw(call):
    result = call()
    json.dumps(result.to_dict(), allow_nan=False)
    assert len(result.to_frame()) >= 1
    assert "<svg" in result.to_html()


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda: pre.reuse.shrink_to_guess([1], 0), "at least 2"),
        (lambda: pre.reuse.shrink_to_guess(SEVEN, math.nan), "guess"),
        (lambda: pre.reuse.shrink_groups(SEVEN, by=list("aaabbbc")), '"c" has 1'),
        (lambda: pre.reuse.shrink_groups(SEVEN, by=list("aaabbbb"), omit="one_per_group"), "one size"),
        (lambda: pre.reuse.shrink_groups(SEVEN, by=list("aaaaaaa")), "two or more groups"),
        (lambda: pre.reuse.shrink_groups(SEVEN[:4], by=list("aabb"), omit="block", block=[1, 1, 2, 2]), "exactly one"),
        (lambda: pre.reuse.shrink_groups("x", data=GROUPS, by="group", block="row"), "go together"),
        (lambda: pre.reuse.flatten("y ~ x - 1", LINE), "intercept"),
        (lambda: pre.reuse.flatten("y ~ g", LINE | {"g": list("aaaabbbbbc")}), "Row 10"),
        (lambda: pre.reuse.tune(lambda *_: 0.0, SEVEN), "exactly one"),
        (lambda: pre.reuse.tune(lambda *_: math.nan, SEVEN, candidates=[1]), "predictor"),
        (lambda: pre.reuse.tune(lambda _, y, *x: y, SEVEN, candidates=[1]), "returned 6"),
        (lambda: pre.reuse.tune(lambda *_: 0.0, SEVEN, candidates=[1], omit=7), "omit"),
        (lambda: pre.reuse.tune(lambda *_: 0.0, SEVEN, [1, 2], candidates=[1]), "x must"),
        (lambda: pre.reuse.interval(SEVEN, 0.95), "40 values"),
        (lambda: pre.reuse.interval([3] * 9, 0.5, kind="sd"), "equal"),
    ],
)
def test_bad_input(call, names):
    with pytest.raises(pre.InputError, match=names):
        call()


def test_a_flattened_line_on_logs_predicts_in_the_units_of_the_values():
    x, y = np.arange(1, 8), np.array([100, 300, 200, 500, 200, 700, 350])
    found = pre.reuse.flatten("log(y) ~ x", {"x": x, "y": y})
    on_line = np.polyval(np.polyfit(x, np.log(y), 1), 9)
    assert 0 < found.shrinkage < 1
    assert np.log(found.predict({"x": 9})) == pytest.approx(on_line + found.shrinkage * (np.log(y).mean() - on_line))
