"""Decisions against a threshold. Section numbers refer to Longford, Statistical Decision Theory."""

import json

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre
from examples import FAULTS, normal, plausible_faults, two_in_125
from predecide import losses


@pytest.mark.parametrize(
    "loss, offset",
    [
        (losses.Constant(over=10), 1.33517773612),
        (losses.Linear(over=10), 0.901461596263),
        (losses.Quadratic(over=10), 0.715812111307),
        (losses.Quadratic(over=20), 0.926433898187),
    ],
)
def test_the_offset_at_which_the_action_switches(loss, offset):  # 2.5; 8.2 prints 0.716 and 0.926
    assert pre.decide(normal(offset + 1e-6), 0, loss).action == "above"
    assert pre.decide(normal(offset - 1e-6), 0, loss).action == "below"
    assert pre.decide(normal(), 0, loss).equilibrium("threshold") == close(-offset)


def test_a_variance_against_a_standard():  # 3.3
    variance = pre.Normal().from_summary(n=10, mean=0, sd=1).posterior("variance")
    flat = pre.decide(variance, 2, losses.Constant(under=10))
    assert flat.action == "above"
    assert flat.equilibrium("threshold") == close(9 / stats.chi2.ppf(1 / 11, 9))
    scaled = pre.decide(variance, 2, losses.Multiplicative(under=10))
    assert scaled.action == "below"
    assert scaled.expected_loss == close({"above": 1.03036077681, "below": 0.550779207183})
    # The book's formula gives the reciprocal.
    assert scaled.equilibrium("threshold") == close(1.76991155762)


@pytest.mark.parametrize(
    "kind, costs",
    [
        (losses.Constant, (0.586586220552, 4.13413779448)),
        (losses.Linear, (0.00488728743765, 0.0472855727892)),
        (losses.Quadratic, (5.43546435546e-05, 0.000988012119635)),
    ],
)
def test_two_failures_in_125_do_not_justify_the_claim(kind, costs):  # 5.1
    decision = pre.decide(two_in_125().posterior("rate"), threshold=0.02, loss=kind(under=10))
    assert decision.action == "above"
    assert (decision.expected_loss["above"], decision.expected_loss["below"]) == close(costs)
    assert decision.probability_above == close(0.413413779448)
    assert decision.break_even == close(10 * costs[0] / costs[1])


def test_poisson_claim_under_the_first_prior():  # 5.2
    rate = pre.Poisson(pre.Prior.gamma(75, 7.5)).fit(FAULTS).posterior("rate")
    decision = pre.decide(rate, 10, losses.Linear(under=35))
    assert decision.action == "below"
    assert decision.expected_loss == close({"above": 1.02852344295, "below": 0.361956867035})
    assert decision.break_even == close(99.454724532)
    assert pre.decide(rate, 10, losses.Linear(under=100)).action == "above"


def test_relative_and_linex_decisions():
    rate = pre.Binomial(pre.Prior.beta(1, 1)).from_summary(successes=5, trials=40).posterior("rate")
    assert pre.decide(rate, 0.1, losses.Quadratic(over=2, under=3, relative=True)).expected_loss == close(
        {"above": 0.140965562812, "below": 0.328551655783}
    )
    assert pre.decide(normal(1, 0.5), 1.2, losses.Linex(-3)).expected_loss == close(
        {"above": 0.519574406962, "below": 0.770884441417}
    )


def test_a_count_equal_to_the_threshold_is_not_above_it():
    total = pre.Binomial().from_summary(successes=7, trials=30).predict_total(20)
    assert pre.decide(total, 5, losses.Constant(over=2, under=3)).expected_loss == close(
        {"above": 1.2678071397, "below": 1.09828929044}
    )
    assert pre.decide(total, 5.5, losses.Quadratic(over=2, under=3)).expected_loss == close(
        {"above": 8.17233523229, "below": 6.59129553866}
    )


def test_expected_losses_keep_their_digits_far_in_the_tails():
    def wrong_way(distribution, threshold):
        return min(pre.decide(distribution, threshold, losses.Quadratic()).expected_loss.values())

    assert wrong_way(normal(), 30) == close(1.0843724874e-200, rel=1e-7)
    assert wrong_way(normal(), -30) == close(1.0843724874e-200, rel=1e-7)
    assert wrong_way(two_in_125().posterior("rate"), 0.6) == close(7.30511030366e-52, rel=1e-7)
    assert wrong_way(two_in_125().posterior("rate"), 1e-9) == close(2.07921219536e-37, rel=1e-7)
    assert wrong_way(pre.Poisson().fit(FAULTS).posterior("rate"), 1) == close(1.86681430715e-101, rel=1e-7)


def test_huge_samples():
    rate = pre.Binomial().from_summary(successes=10**9, trials=4 * 10**9).posterior("rate")
    assert pre.decide(rate, 0.25001, losses.Quadratic()).expected_loss == close(
        {"above": 1.45689432106e-10, "below": 1.18431788291e-12}, rel=1e-7
    )
    # Six standard deviations down, where scipy.special.gammainc is badly wrong.
    rate = pre.Poisson().from_summary(events=10**8, exposure=10**8).posterior("rate")
    assert rate.cdf(0.9994) == close(9.79219684686e-10, rel=1e-6)
    assert pre.decide(rate, 0.9994, losses.Linear()).expected_loss == close(
        {"above": 1.55097028558e-14, "below": 0.000600005000016}, rel=1e-6
    )


def test_mixtures():  # (5.7) and (5.8)
    mixture = pre.Mixture([normal(), stats.norm(4, 2)], [0.7, 0.3])
    assert (mixture.mean(), mixture.var()) == close((1.2, 5.26))
    assert pre.decide(mixture, 2, losses.Quadratic(under=3)).expected_loss == close(
        {"above": 3.58636963131, "below": 6.94089110606}, rel=1e-7
    )
    assert pre.estimate(mixture, losses.Linear(under=4)).value == close(3.14904542989, rel=1e-7)


def test_scipy_distributions_are_accepted():
    skewed = stats.lognorm(0.5, scale=10)
    assert pre.decide(skewed, 15, losses.Linear(under=5)).expected_loss == close(
        {"above": 4.82044447009, "below": 5.75964500377}, rel=1e-7
    )
    assert pre.estimate(skewed, losses.Quadratic()).value == close(10 * np.exp(0.125), rel=1e-7)
    assert pre.decide(stats.poisson(4), 6, losses.Linear()).expected_loss == close(
        {"above": 2.19543458146, "below": 0.195434581463}, rel=1e-7
    )


def test_draws_are_taken_as_they_are():
    draws = pre.Draws([7.0, 1.0, 4.0, 2.0, 11.0])
    decision = pre.decide(draws, 4, losses.Linear(over=3))
    assert decision.action == "below"
    assert decision.expected_loss == close({"above": 3, "below": 2})
    assert decision.probability_above == close(0.4)
    assert pre.estimate(draws, losses.Linear(under=2)).value == 7
    assert pre.estimate(draws, losses.Quadratic(under=2)).value == close(43 / 7)


def test_an_exact_tie_is_an_impasse():
    assert pre.decide(normal(5), 5, losses.Linear()).action == "impasse"


def test_results_print_and_serialise():
    decision = pre.decide(plausible_faults().posterior("rate"), 10, losses.Linear(under=pre.between(20, 50)))
    assert "impasse" in str(decision).lower() and "prior" in str(decision).lower()
    saved = json.loads(json.dumps(decision.to_dict(), allow_nan=False))
    assert saved["action"] == "impasse"
    assert saved["break_even"] == {"low": decision.break_even.low, "high": decision.break_even.high}
