"""Stopping tables against their definition, and their characteristics against other routes."""

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre
from predecide import losses


def test_a_look_after_each_of_100_patients():
    design = pre.boundaries(pre.Binomial(), range(1, 101), above=0.2, probability=0.95, futility=0.05, efficacy=0.95)
    at = design.operating(0.3)
    assert (at.probability_of_success, at.expected_n) == close((0.6999477, 33.663834), 1e-7)


@pytest.mark.parametrize("side", ["above", "below"])
@pytest.mark.parametrize(("futility", "efficacy"), [(0.1, 0.9), (0, 0.999), (1e-30, 1), (0.6, 0.7)])
@pytest.mark.parametrize("family", ["Binomial", "Poisson"])
def test_a_table_is_what_interim_says_at_each_total(family, futility, efficacy, side):
    model, claim = getattr(pre, family)(pre.Prior(mean=0.4, n=3)), {side: 0.35, "probability": 0.9}
    design = pre.boundaries(model, [3, 20, 38, 40], futility=futility, efficacy=efficacy, **claim)
    sign = 1 if side == "above" else -1
    for look, fail, succeed in zip(design.looks[:-1], design.futility_at, design.efficacy_at, strict=False):
        totals = np.arange(look + 1 if family == "Binomial" else 60)
        chances = pre.interim(model.from_summary(totals, look), future=40 - look, **claim).probability_of_success
        assert list(chances < futility) == [fail is not None and sign * (x - fail) <= 0 for x in totals]
        assert list(chances > efficacy) == [succeed is not None and sign * (x - succeed) >= 0 for x in totals]


def test_a_normal_table_with_a_prior_is_where_interim_crosses():
    model, claim = pre.Normal(pre.Prior(mean=1, n=7), sd=3), {"below": 0.5, "probability": 0.9}
    design = pre.boundaries(model, [10, 25, 60], futility=0.2, efficacy=0.97, **claim)
    for limits, level in ((design.futility_at, 0.2), (design.efficacy_at, 0.97)):
        outlook = pre.interim(model.from_summary(n=[10, 25], mean=limits[:2]), future=[50, 35], **claim)
        assert outlook.probability_of_success == close([level] * 2)
        assert outlook.critical == close([limits[2]] * 2)


@pytest.mark.parametrize("looks", [[50], [1, 2, 3, 400, 401], range(1, 41)], ids=str)
def test_without_early_stops_the_normal_rule_is_the_z_test(looks):
    truths = np.array([-1, 0, 0.3])
    found = pre.boundaries(pre.Normal(sd=2), looks, above=0, alpha=0.025).operating(truths)
    expected = stats.norm.sf(stats.norm.isf(0.025) - truths * np.sqrt(looks[-1]) / 2)
    assert found.probability_of_success == pytest.approx(expected, abs=1e-10)
    assert found.expected_n == close([looks[-1]] * 3)


@pytest.mark.parametrize(
    ("model", "law"), [(pre.Binomial(), stats.binom), (pre.Poisson(), lambda n, p: stats.poisson(n * p))]
)
def test_two_large_stages_by_a_direct_sum(model, law):
    design = pre.boundaries(model, [40_000, 100_000], above=0.05, alpha=0.025, futility=0.1)
    going = np.arange(design.futility_at[0] + 1, 4000)
    expected = law(40_000, 0.0515).pmf(going) @ law(60_000, 0.0515).sf(design.efficacy_at[1] - 1 - going)
    assert design.operating([0, 0.0515, 1]).probability_of_success == pytest.approx([0, expected, 1], abs=1e-11)


def test_the_optimal_rule_costs_what_it_says():
    loss = losses.Quadratic(over=900, under=2000)
    design = pre.boundaries(pre.Binomial(pre.Prior.beta(2, 2)), [4, 9, 20], below=0.5, loss=loss, cost=0.02)
    nodes, weights = np.polynomial.legendre.leggauss(30)
    rates, weights = np.append(nodes + 1, nodes + 3) / 4, np.tile(weights, 2) / 4
    at = design.operating(rates)
    wrong = np.where(rates > 0.5, at.probability_of_success, 1 - at.probability_of_success)
    assert design.expected_loss == close(
        weights * 6 * rates * (1 - rates) @ (wrong * loss(0.5, rates) + 0.02 * at.expected_n)
    )


def test_an_improper_prior_serves_the_predictive_rule():
    design = pre.boundaries(
        pre.Binomial(pre.Prior.beta(0, 0)), [1, 30], above=0.3, probability=0.9, futility=0.01, efficacy=0.99
    )
    assert (design.futility_at[0], design.efficacy_at[0]) == (0, 1)


def test_the_printout_gives_the_type_i_error_and_says_when_nothing_can_succeed():
    design = pre.boundaries(pre.Binomial(), [2, 3], above=0.8, alpha=0.01, futility=0.05)
    assert design.efficacy_at == (None, None)
    assert str(design).startswith("No result")
    assert "Type I error" in str(design)
    assert design.to_dict()["type_i_error"] == 0
    assert list(design.to_frame()["look"]) == [2, 3]
    assert len(design.operating([0.5, 0.9]).to_frame()) == len(design.charts()) == 2


@pytest.mark.parametrize(
    ("model", "changes", "named"),
    [
        (pre.Normal(), {}, "sd"),
        (pre.Exponential(), {}, "Binomial"),
        (pre.Binomial(pre.Prior(mean=pre.between(0.1, 0.2), n=3)), {}, "between"),
        (pre.Binomial(), {"looks": [2.5, 9]}, "looks"),
        (pre.Binomial(), {"looks": range(1, 10**12)}, "looks"),
        (pre.Binomial(), {"above": 3}, "above"),
        (pre.Binomial(), {"efficacy": 95}, "efficacy"),
        (pre.Poisson(), {"probability": None, "loss": losses.Linear(), "cost": 1}, "proper"),
        (pre.Binomial(pre.Prior.beta(0, 1)), {"probability": None, "loss": losses.Linear(), "cost": 1}, "proper"),
    ],
)
def test_refusals(model, changes, named):
    with pytest.raises(pre.InputError, match=named):
        pre.boundaries(model, **{"looks": [5, 10], "above": 0.3, "probability": 0.9} | changes)


def test_the_headline_says_what_it_takes_to_make_the_claim():
    # At a rate of 0.3, 14 or more successes in 30 have a chance of 4.0%, and 13 or more of 8.4%.
    assert str(pre.boundaries(pre.Binomial(), [30], above=0.3, alpha=0.05)).startswith(
        "Run 30 trials, and claim that the rate is above 0.3 if the final count of successes is at least 14.\n"
    )
    # 1.645 × 2 / √40
    assert str(pre.boundaries(pre.Normal(sd=2), [20, 40], below=0, alpha=0.05, futility=0.1)).startswith(
        "Run up to 40 values, and claim that the mean is below 0 if the final mean is at most -0.520. Stop sooner"
    )


@pytest.mark.parametrize("rule", [{"futility": 0.1}, {"efficacy": 0.99}])
def test_a_finished_study_is_not_told_to_go_on(rule):
    design = pre.boundaries(pre.Binomial(), [15, 30], above=0.3, alpha=0.05, **rule)
    assert list(design.interim(pre.Binomial().from_summary([13, 14], 30)).action) == ["give up", "succeed"]


def test_a_look_that_was_not_planned_says_so():
    design = pre.boundaries(pre.Binomial(), [15, 30], above=0.3, alpha=0.05, efficacy=0.99)
    assert "not one of the planned looks" in str(design.interim(pre.Binomial().from_summary(9, 10)))
    assert "planned looks" not in str(design.interim(pre.Binomial().from_summary(9, 15)))
