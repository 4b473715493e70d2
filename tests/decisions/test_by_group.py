"""Costs and thresholds that differ by group. Expected values are from Student's t, by SciPy."""

import math

import pandas as pd
import pytest
from compare import close
from run_command import answer, refusal
from scipy import stats

import predecide as pre
from predecide import losses

SHOPS = pd.DataFrame(
    {
        "shop": ["quay"] * 4 + ["hill"] * 4 + ["mall"] * 4,
        "sold": [31.0, 35.5, 28.0, 33.5, 12.0, 15.5, 11.0, 13.5, 52.0, 60.5, 47.0, 56.5],
        "margin": [9] * 4 + [1] * 4 + [3] * 4,
        "target": [30] * 4 + [14] * 4 + [58] * 4,
    }
)
BY_SHOP = SHOPS.groupby("shop")["sold"]  # in the order of the groups: hill, mall, quay
NEXT_SALE = stats.t(3, BY_SHOP.mean(), BY_SHOP.std() * math.sqrt(1.25))
MEAN_SALE = stats.t(3, BY_SHOP.mean(), BY_SHOP.std() / 2)


@pytest.mark.parametrize("form", [lambda d: [1, 3, 9], dict, pd.Series], ids=["list", "dict", "series"])
def test_a_cost_for_each_group(form):
    """Student's t, by SciPy: the quantile under / (over + under), and the chance of each error times its cost."""
    fit, under = pre.Normal().fit("sold", data=SHOPS, by="shop"), form({"quay": 9, "hill": 1, "mall": 3})
    assert pre.estimate(fit.predict(), losses.Linear(under=under)).value == close(NEXT_SALE.ppf([0.5, 0.75, 0.9]))
    decision = pre.decide(fit.posterior("mean"), {"quay": 34, "hill": 14, "mall": 58}, losses.Constant(under=under))
    assert decision.expected_loss["below"] == close(MEAN_SALE.sf([14, 58, 34]) * [1, 3, 9])
    assert list(decision.action) == ["below", "below", "above"]


def test_costs_and_thresholds_from_columns(tmp_path):
    """Student's t, by SciPy."""
    SHOPS.to_csv(path := tmp_path / "shops.csv", index=False)
    stock = answer("estimate {} sold --model normal --by shop --about next --too-high 1 --too-low margin", path)
    assert stock["value"] == close(NEXT_SALE.ppf([0.5, 0.75, 0.9]))
    costs = "--cost-if-wrong above=2 --cost-if-wrong below=margin"
    found = answer(f"decide {{}} sold --model normal --by shop --about mean --threshold target {costs}", path)
    assert found["expected_loss"]["below"] == close(MEAN_SALE.sf([14, 58, 30]) * [1, 3, 9])
    assert found["action"] == ["below", "below", "above"]


def shops():
    return pre.Normal().fit("sold", data=SHOPS, by="shop")


def test_costs_by_group_in_multiples_ranges_and_choices():
    margins, ahead = SHOPS.groupby("shop")["margin"].first(), shops().predict()
    scaled = pre.estimate(ahead, margins * losses.Quadratic())
    assert scaled.expected_loss == close(NEXT_SALE.var() * [1, 3, 9])
    mixed = pre.estimate(ahead, losses.Linear(over=pre.between(1, 3), under=margins))
    assert [mixed.value.low, mixed.value.high] == [
        close(NEXT_SALE.ppf(p)) for p in ([1 / 4, 1 / 2, 3 / 4], [0.5, 0.75, 0.9])
    ]
    assert list(pre.choose(ahead, {"own": lambda x: x, "hire": [20, 50, 40]}).action) == ["own", "hire", "own"]
    assert "1 to 9 (by group)" in str(mixed)


@pytest.mark.parametrize(
    ("under", "message"),
    [
        ([1, 2], "2 values. Give one for each of the 3 groups"),
        ([2], "1 value. Give one for each of the 3 groups"),
        ({"hill": 1, "mall": 2}, "no value for 'quay'"),
        ({"hill": 1, "mall": 2, "quay": 3, "dock": 4}, "'dock', but there is no such group"),
        (pd.Series({"a": 1, "b": 2, "c": 3}), "no such group"),
        ([1, -2, 3], "positive"),
        ([1, pre.between(1, 2), 3], "no ranges"),
    ],
)
def test_costs_that_do_not_pair_off_are_refused(under, message):
    with pytest.raises(pre.InputError, match=message):
        pre.estimate(shops().predict(), losses.Linear(under=under))


def test_costs_by_group_are_refused_where_they_have_no_meaning():
    with pytest.raises(pre.InputError, match="no groups"):
        pre.estimate(shops()["hill"].predict(), losses.Linear(under=[1, 2]))
    with pytest.raises(pre.InputError, match="only in decide"):
        pre.allocate(shops(), target=30, loss=losses.Linear(under=[1, 2, 3]))


def test_a_column_must_be_constant_within_a_group(tmp_path):
    SHOPS.assign(margin=range(1, 13)).to_csv(path := tmp_path / "shops.csv", index=False)
    line = "estimate {} sold --model normal --by shop --about next --too-low "
    assert 'both 5 and 8 for "hill"' in refusal(line + "margin", path)
    assert 'Did you mean "margin"' in refusal(line + "margn", path)


def test_a_cost_for_each_new_row(tmp_path):
    SHOPS.to_csv(path := tmp_path / "shops.csv", index=False)
    (new := tmp_path / "new.csv").write_text("target,price\n20,1\n40,9\n")
    found = answer("estimate {} --formula 'sold ~ target' --new {} --about next --too-low price", path, new)
    ahead = pre.Regression("sold ~ target").fit(SHOPS).predict({"target": [20, 40]})
    assert found["value"] == close(ahead.ppf([0.5, 0.9]))


def test_two_costs_that_differ_never_print_alike():
    text = str(pre.choose(stats.norm(), {"a": -270_100.2, "b": -270_100.4, "c": 5}))
    assert "-270,100.2" in text
    assert "-270,100.4" in text
