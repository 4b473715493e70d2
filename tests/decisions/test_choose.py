"""Any number of actions. Section numbers refer to Longford, Statistical Decision Theory."""

import numpy as np
import pandas as pd
import pytest
from compare import close, ends
from scipy import stats

import predecide as pre
from examples import normal, plausible_faults


@pytest.mark.parametrize("wrap", [dict, lambda table: pd.DataFrame(table).T])
def test_a_table_of_losses(wrap):  # Table 1.1; the third row follows the statement, as in 1.7
    table = {"act A": {"A": 0, "B": 1}, "act B": {"A": 10, "B": 0}, "follow": {"A": 1.0, "B": 0.25}}
    choice = pre.choose({"B": 0.7, "A": 0.3}, wrap(table))
    assert choice.action == "follow"
    assert choice.expected_loss == close({"act A": 0.7, "act B": 3, "follow": 0.475})
    assert choice.value_of_perfect_information == close(0.475)


def test_three_actions_and_the_value_of_information():
    rate = pre.Binomial().from_summary(successes=7, trials=100).posterior("rate")
    choice = pre.choose(rate, {"ship": lambda p: 1000 * p, "inspect": lambda p: 40 + 300 * p, "scrap": 75})
    assert choice.action == "inspect"
    assert choice.expected_loss == close({"ship": 74.2574257426, "inspect": 62.2772277228, "scrap": 75.0}, rel=1e-6)
    assert choice.value_of_perfect_information == close(2.61642204905, rel=1e-5)


def test_choices_under_ranges():
    def table(high):
        return {"stay": {"dry": 0, "wet": pre.between(8, high)}, "go": {"dry": 3, "wet": 3}}

    assert pre.choose({"dry": 0.8, "wet": 0.2}, table(14)).action == "stay"
    choice = pre.choose({"dry": 0.8, "wet": 0.2}, table(20))
    assert choice.action == "impasse"
    assert ends(choice.expected_loss["stay"]) == close((1.6, 4))
    # The two ranges of loss overlap, yet one action is cheaper under every single prior.
    rate = plausible_faults().posterior("rate")
    assert pre.choose(rate, {"keep": lambda x: x, "tune": lambda x: 0.9 * x + 1}).action == "keep"


def test_a_loss_with_a_jump():
    choice = pre.choose(normal(), {"risk it": lambda x: np.where(x > 3.99, 1e5, 0), "insure": 3})
    assert choice.expected_loss["risk it"] == close(1e5 * stats.norm.sf(3.99), 1e-7)
    assert choice.value_of_perfect_information == close(3 * stats.norm.cdf(3.99), 1e-7)


def test_a_rare_but_ruinous_count():
    choice = pre.choose(stats.poisson(2), {"risk it": lambda k: 1e15 * (k > 20), "insure": 10})
    assert choice.expected_loss["risk it"] == close(1e15 * stats.poisson.sf(20, 2))


def test_a_function_of_single_numbers_is_explained():
    with pytest.raises(pre.InputError, match="arrays"):
        pre.choose(normal(), {"a": lambda x: max(x, 0), "b": 1})


@pytest.mark.parametrize(("low", "high"), [(0.9, 1.1), (-2.31, -2.3), (0.4, 0.403), (5, 5.1)])
@pytest.mark.parametrize("law", [stats.norm(), stats.t(3), stats.norm([0, 0.3], [1, 2])])
def test_a_narrow_window_is_not_missed(law, low, high):
    choice = pre.choose(law, {"window": lambda x: x + 100.0 * ((x > low) & (x < high)), "flat": 1})
    assert choice.expected_loss["window"] == close(law.mean() + 100 * (law.sf(low) - law.sf(high)), 1e-8, 1e-11)


def test_a_narrow_tent_is_not_missed():
    tent = pre.choose(stats.uniform(), {"tent": lambda x: np.interp(x, [0.61, 0.612, 0.616], [0, 1, 0]), "flat": 1})
    assert tent.expected_loss["tent"] == close(0.003)


def test_a_custom_loss_may_have_a_narrow_window():
    loss = pre.losses.Custom(lambda estimate, truth: 1.0 * ((truth - estimate > 3) & (truth - estimate < 3.1)))
    time = pre.Exponential().from_summary(events=10, exposure=50).predict()
    assert pre.decide(time, 5, loss).expected_loss["below"] == close(np.diff(stats.lomax(10, 0, 50).cdf([8, 8.1]))[0])


def test_gains_that_cancel_losses_leave_an_impasse():
    assert pre.choose({"u": 0.4, "v": 0.6}, {"a": {"u": 3, "v": -2}, "b": {"u": 0, "v": 0}}).action == "impasse"


def test_a_quantity_far_from_zero_costs_only_its_rounding():
    found = pre.choose(stats.norm(1e9, 1), {"miss": lambda x: np.abs(x - 1e9), "flat": 1})
    assert found.expected_loss["miss"] == close(np.sqrt(2 / np.pi), 1e-6)


@pytest.mark.parametrize("share", [0.5, 0.7, 0.85, 0.9])
def test_a_window_on_a_law_that_works_in_logarithms(share):
    life = pre.Weibull().fit([1.3, 2.0, 2.9, 3.5, 4.4, 5.1, 6.6, 7.0, 9.8]).predict()
    low, high = life.ppf([0.2, share])
    found = pre.choose(life, {"window": lambda x: 1.0 * ((x > low) & (x <= high)), "flat": 1})
    assert found.expected_loss["window"] == close(share - 0.2, 1e-7)


@pytest.mark.parametrize("scrap", [(60, 100), (40, 45), (95, 99)], ids=["overlapping", "cheaper", "dearer"])
def test_the_value_of_information_with_two_ranges_of_flat_costs(scrap):
    """With a normal cost of shipping, it is the unit normal loss integral at the cheaper flat cost."""
    actions = {"ship": lambda x: x, "inspect": pre.between(50, 90), "scrap": pre.between(*scrap)}
    cheaper = np.minimum.outer(np.linspace(50, 90, 81), np.linspace(*scrap, 81))
    z = np.abs(cheaper - 70) / 20
    values = 20 * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    assert ends(pre.choose(stats.norm(70, 20), actions).value_of_perfect_information) == close(
        (values.min(), values.max()), 1e-7
    )


def test_flat_costs_alone_leave_nothing_to_learn():
    choice = pre.choose(stats.norm(70, 20), {"inspect": pre.between(50, 90), "scrap": pre.between(60, 100)})
    assert (choice.action, ends(choice.value_of_perfect_information)) == ("impasse", (0, 0))
