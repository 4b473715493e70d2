"""Interim analysis and stopping tables. Section and example numbers are Geisser's (1993).

Exact figures come from enumeration or quadrature over the future data. Those for simulated cases come from 2 to 4
million simulated studies.
"""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import predecide as pre
from examples import binomial
from predecide import losses

UNIFORM = pre.Prior.beta(1, 1)

# Mileages of 19 personnel carriers (Grubbs 1971). 508 was lost; the last two are still running.
MILES = [162, 200, 271, 302, 393, 508, 539, 629, 706, 777, 884, 1008, 1101, 1182, 1463, 1603, 1984, 2355, 2880]

PAIRS = [
    [12.2, 4.5],
    [10.7, 5.4],
    [8.0, 4.2],
    [11.6, 4.7],
    [8.4, 5.6],
    [10.1, 3.8],
    [11.8, 6.7],
    [10.3, 3.5],
    [10.8, 4.1],
    [11.7, 5.0],
    [11.6, 5.8],
    [10.6, 4.5],
    [9.3, 5.2],
    [13.6, 5.9],
    [12.3, 5.5],
    [12.9, 5.8],
]


def chance(fit, **question):
    return pre.interim(fit, **question).probability_of_success


def poisson(events, exposure, prior=None):
    return pre.Poisson(prior).from_summary(events=events, exposure=exposure)


def lifetimes(events, exposure, prior=None):
    return pre.Exponential(prior).from_summary(events=events, exposure=exposure)


def normal(n, mean, sd):
    return pre.Normal().from_summary(n=n, mean=mean, sd=sd)


def known(n, mean, sd, prior=None):
    return pre.Normal(prior, sd=sd).from_summary(n=n, mean=mean, sd=sd)


def carriers():
    return pre.Exponential().fit(MILES, censored=[x in (508, 2355, 2880) for x in MILES])


def assert_simulated(result, expected):
    assert 0 <= result.std_error <= 0.002
    assert result.probability_of_success == approx(expected, abs=4 * result.std_error + 0.001)


def assert_operating(design, truth, success, early, size, tol=1e-9):
    got = design.operating(truth)
    assert got.probability_of_success == approx(success, abs=tol)
    assert got.probability_early_stop == approx(early, abs=tol)
    assert got.expected_n == approx(size, abs=100 * tol)
    assert len(got.stops) == len(design.looks)
    assert sum(got.stops) == approx(1, abs=tol)


# ------------------------------------------------------------------ binomial


def test_poll_example_10_1():
    fit = binomial(38, 75, UNIFORM)
    result = pre.interim(fit, future=5, above=0.5, probability=0.51)
    assert result.critical == 41
    assert result.probability_of_success == approx(0.5118727966829, abs=1e-10)
    assert fit.predict_total(5).probability(at_least=3) == approx(0.5118727966829, abs=1e-10)
    assert result.probability_now == approx(0.5456115373623, abs=1e-10)  # printed 0.5066
    assert chance(fit, future=np.inf, above=0.5, probability=0.51) == approx(0.5456115373623, abs=1e-10)


def test_a_final_probability_equal_to_the_target_succeeds():
    result = pre.interim(binomial(38, 75, UNIFORM), future=5, above=0.5, probability=0.5)
    assert result.critical == 40  # 40 of 80 gives exactly one half
    assert result.probability_of_success == approx(0.8126503126503, abs=1e-10)


def test_lee_and_liu_2008_worked_example():
    result = pre.interim(binomial(16, 23, pre.Prior.beta(0.6, 0.4)), future=17, above=0.6, probability=0.9)
    assert isinstance(result.probability_of_success, float)
    assert result.probability_of_success == approx(0.5655588975248, abs=1e-10)  # published 0.5656
    assert result.probability_now == approx(0.8359808052211, abs=1e-10)
    assert result.critical == 28
    assert result.std_error == 0
    assert json.loads(json.dumps(result.to_dict()))["probability_of_success"] == approx(0.5655588975248)


def test_a_frequentist_final_test_ignores_the_prior_but_the_prediction_uses_it():
    fit = binomial(9, 25, pre.Prior.beta(6, 4))
    result = pre.interim(fit, future=35, above=0.3, alpha=0.025)
    assert result.critical == 26
    assert result.probability_of_success == approx(0.3539102426526, abs=1e-10)
    assert chance(fit, future=35, above=0.3, probability=0.975) == approx(0.6347326374152, abs=1e-10)


def test_binomial_claim_of_a_low_rate():
    result = pre.interim(binomial(3, 120), future=180, below=0.05, probability=0.95)
    assert result.critical == 9
    assert result.probability_of_success == approx(0.6978666845429, abs=1e-10)


def test_settled_studies_give_exactly_zero_or_one():
    prior, claim = pre.Prior.beta(0.6, 0.4), {"above": 0.6, "probability": 0.9}
    assert chance(binomial(28, 30, prior), future=10, **claim) == 1
    assert chance(binomial(17, 30, prior), future=10, **claim) == 0
    assert chance(binomial(28, 40, prior), future=0, **claim) == 1
    assert chance(binomial(27, 40, prior), future=0, **claim) == 0
    hopeless = pre.interim(binomial(2, 2, UNIFORM), future=1, above=0.9, probability=0.99)
    assert hopeless.probability_of_success == 0
    assert hopeless.critical is None


def test_a_tiny_chance_keeps_its_digits():
    got = chance(binomial(5, 200, UNIFORM), future=200, above=0.3, probability=0.95)
    assert got == approx(9.844800664762e-47, rel=1e-8, abs=0)


def test_groups_give_arrays():
    table = pd.DataFrame(
        {
            "site": ["c"] * 15 + ["a"] * 10 + ["b"] * 12,
            "response": [1] * 9 + [0] * 6 + [1] * 4 + [0] * 6 + [1] * 2 + [0] * 10,
        }
    )
    fit = pre.Binomial().fit("response", data=table, by="site")
    got = chance(fit, future=30, above=0.3, probability=0.9)
    assert got == approx([0.5429033573053, 0.0253788751152, 0.9796951001217], abs=1e-10)


# ------------------------------------------------------------------ Poisson and exponential


def test_towing_examples_10_3_and_10_4():
    by_time = pre.interim(poisson(20, 30, pre.Prior.gamma(0, 0)), future=21, below=0.5, probability=0.95)
    assert by_time.critical == 18
    assert by_time.probability_of_success == 0
    by_events = pre.interim(lifetimes(20, 30), future=14, about="rate", below=0.5, probability=0.95)
    assert by_events.probability_of_success == approx(0.00157825400247, rel=1e-8)  # printed 0.0016
    assert by_events.probability_now == approx(0.1247812150325, abs=1e-10)


def test_poisson_in_both_directions():
    low = chance(poisson(12, 30, pre.Prior.gamma(0, 0)), future=21, below=0.5, probability=0.95)
    assert low == approx(0.3361441661047, abs=1e-10)
    for final in ({"probability": 0.95}, {"alpha": 0.05}):
        high = pre.interim(poisson(31, 12.5), future=20.25, above=2, **final)
        assert high.critical == 80
        assert high.probability_of_success == approx(0.5636940047396, abs=1e-10)


def test_exponential_mean_with_a_prior():
    fit, claim = lifetimes(12, 540, pre.Prior(mean=50, n=3)), {"future": 18, "about": "mean", "below": 65}
    assert chance(fit, probability=0.9, **claim) == approx(0.6922166895144, abs=1e-9)
    assert chance(fit, alpha=0.1, **claim) == approx(0.6689917273767, abs=1e-9)


@pytest.mark.parametrize(
    "future, expected",
    [
        (10, 0.4883131969037),  # printed 0.502; all three printed figures come from an inexact formula
        (20, 0.5622149550934),  # printed 0.565
        (30, 0.6029888764094),  # printed 0.609
    ],
)
def test_carriers_with_a_follow_up_limit(future, expected):
    result = pre.interim(carriers(), future=future, at_risk=2, follow_up=3000, about="mean", above=950, probability=0.9)
    assert result.probability_now == approx(0.8405852715694, abs=1e-10)  # printed 0.841
    assert result.probability_of_success == approx(expected, abs=1e-8)


def test_follow_up_short_absent_and_on_many_units():
    claim = {"at_risk": 2, "about": "mean", "above": 950, "probability": 0.9}
    # the book's formula gives 0.5654
    assert chance(carriers(), future=20, follow_up=200, **claim) == approx(0.3412593467808, abs=1e-8)
    assert chance(carriers(), future=10, **claim) == approx(0.4887788930364, abs=1e-9)
    # an alternating sum in double precision has no correct digit here
    assert chance(carriers(), future=200, follow_up=1000, **claim) == approx(0.7204567476914, abs=1e-7)


# ------------------------------------------------------------------ normal


def test_known_sd_example_10_2_over_several_future_sizes():
    got = chance(known(20, -0.3, 1), future=[5, 30, 1000, np.inf], below=0, probability=0.95)
    assert got == approx([0.3860201032006, 0.6513742971000, 0.8691481333957, 0.9101437525605], abs=1e-10)


def test_known_sd_with_a_sceptical_prior():
    fit = known(40, 1.4, 4, pre.Prior(mean=0, n=10))
    assert chance(fit, future=60, above=0, probability=0.975) == approx(0.8136967862291, abs=1e-10)
    tested = pre.interim(fit, future=60, above=0, alpha=0.025)
    assert tested.probability_of_success == approx(0.8351866881058, abs=1e-10)
    assert tested.critical == approx(1.959963984540054 * 4 / 10, abs=1e-10)


def test_a_range_of_priors_gives_a_range():
    fit = known(40, 1.4, 4, pre.Prior(mean=pre.between(-1, 2), n=10))
    got = chance(fit, future=60, above=0, probability=0.975)
    assert (got.low, got.high) == approx((0.6601557380970, 0.9677731776434), abs=1e-8)


def test_unknown_sd_example_10_6_is_exact():
    fit = normal(8, 9.2, 1.5)
    for final in ({"probability": 0.95}, {"alpha": 0.05}):  # the default prior reproduces the t test
        result = pre.interim(fit, future=12, below=10, **final)
        assert result.probability_of_success == approx(0.6820352255591, abs=1e-7)  # book's formula: 0.6956
        assert result.probability_now == approx(0.9124174002359, abs=1e-10)
        assert result.std_error == 0


def test_unknown_sd_with_very_few_or_very_many_to_come():
    # one huge value inflates the sd and spoils the test, so the winning future means are a bounded interval
    claim = {"above": 0, "probability": 0.975}
    assert chance(normal(4, 1.5, 1), future=1, **claim) == approx(0.7899314959176, abs=1e-7)  # book's: 0.8342
    assert chance(normal(4, 1.5, 1), future=2, **claim) == approx(0.8073768982706, abs=1e-7)  # book's: 0.8918
    assert chance(normal(8, 9.2, 1.5), future=10**6, below=10, probability=0.95) == approx(0.91172311, abs=1e-6)


def test_variance_example_10_5():
    fit = normal(15, 7, 2.4)
    assert chance(fit, future=25, about="variance", above=4, probability=0.95) == approx(0.5553546101507, abs=1e-9)
    assert chance(fit, future=1, about="sd", above=2, probability=0.9) == approx(0.2422178855436, abs=1e-9)
    gauge = normal(30, 0.8056, 0.00928)
    assert chance(gauge, future=45, about="sd", below=0.011, alpha=0.05) == approx(0.5786770386179, abs=1e-9)


def test_multivariate_known_covariance_example_10_8():
    noise = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]] * 5)
    fit = pre.MultivariateNormal().fit(noise + np.array([10.4, 4.9]))
    result = pre.interim(
        fit, future=30, about="distance", target=[10, 5], cov=[[4, 1.2], [1.2, 1]], below=0.6, probability=0.9
    )
    assert result.probability_of_success == approx(0.5360996856330, abs=1e-8)  # the recipe as printed: 0.929
    assert result.probability_now == approx(0.8179333713062, abs=1e-9)


def test_multivariate_unknown_covariance():
    fit = pre.MultivariateNormal().fit(np.array(PAIRS))
    question = {"future": 24, "about": "distance", "target": [10, 5], "below": 0.7, "probability": 0.9}
    result = pre.interim(fit, **question)
    assert result.probability_now == approx(0.44606282664, abs=1e-7)
    assert_simulated(result, 0.1144)
    assert chance(fit, **question) == result.probability_of_success


# ------------------------------------------------------------------ a future observable, section 10.4


def test_next_normal_observation():
    got = chance(known(10, 1.5, 1), future=15, about="next", above=0, probability=0.9)
    assert got == approx(0.7847100523412, abs=1e-10)
    fit, claim = normal(12, 14, 2), {"about": "next", "above": 11, "probability": 0.9}
    assert chance(fit, future=20, **claim) == approx(0.6774571949685, abs=1e-7)  # book's formula: 0.7643
    assert chance(fit, future=np.inf, **claim) == approx(0.6623271660598, abs=1e-8)  # book's limit: 0.7674


def test_next_lifetime_and_next_count():
    fit, claim = lifetimes(10, 400), {"about": "next", "probability": 0.9}
    assert chance(fit, future=15, below=100, **claim) == approx(0.5459905837385, abs=1e-9)
    assert chance(fit, future=15, above=4, **claim) == approx(0.5993687977982, abs=1e-9)
    assert chance(fit, future=np.inf, below=100, **claim) == approx(0.5597171421664, abs=1e-9)
    assert chance(poisson(14, 10), future=20, below=4, **claim) == approx(0.8248439170613, abs=1e-9)  # 3 or fewer


# ------------------------------------------------------------------ two arms


def test_sleep_example_10_7():
    sd, claim = 1.8**0.5, {"above": 1, "probability": 0.9}
    as_known = pre.difference(known(30, 7.8, sd), known(30, 6.4, sd))
    result = pre.interim(as_known, future=20, **claim)
    assert result.probability_now == approx(0.8758934605050, abs=1e-10)  # printed 0.876
    assert result.probability_of_success == approx(0.6010894999621, abs=1e-10)  # printed 0.60
    assert chance(as_known, future=30, **claim) == approx(0.6373714596418, abs=1e-10)  # printed 0.64

    estimated = pre.difference(normal(30, 7.8, sd), normal(30, 6.4, sd), pooled=True)
    result = pre.interim(estimated, future=20, **claim)
    assert result.probability_now == approx(0.8735257697597, abs=1e-10)
    assert result.probability_of_success == approx(0.5978492027896, abs=1e-7)
    assert chance(estimated, future=30, **claim) == approx(0.6340767577192, abs=1e-7)


def test_unequal_normal_arms():
    claim = {"future": 60, "future_control": 28, "above": 0, "probability": 0.975}
    plain = pre.difference(known(40, 12.1, 6), known(22, 10, 4))
    assert chance(plain, **claim) == approx(0.6904244746169, abs=1e-10)
    sceptical = pre.difference(known(40, 12.1, 5), known(22, 10, 5), pooled=True, prior=pre.Prior(mean=0, n=8))
    assert chance(sceptical, **claim) == approx(0.4009133501942, abs=1e-10)
    pooled = pre.difference(normal(9, 5.1, 2.2), normal(6, 3.4, 1.7), pooled=True)
    assert chance(pooled, future=15, future_control=6, above=0, alpha=0.025) == approx(0.6151711622149, abs=1e-7)


def test_normal_arms_with_their_own_variances():
    fit = pre.difference(normal(12, 5.1, 3.2), normal(9, 3.4, 1.1))
    sizes = {"future": 20, "future_control": 10, "above": 0}
    assert_simulated(pre.interim(fit, probability=0.975, **sizes), 0.6834)  # Behrens-Fisher
    assert_simulated(pre.interim(fit, alpha=0.025, rng=7, **sizes), 0.6904)  # Welch


def test_two_binomial_arms():
    fit = pre.difference(binomial(14, 30, UNIFORM), binomial(8, 28, UNIFORM))
    result = pre.interim(fit, future=25, future_control=20, above=0, probability=0.95)
    assert result.probability_of_success == approx(0.5839470491187, abs=1e-9)
    assert result.probability_now == approx(0.9181889092244, abs=1e-8)
    assert chance(fit, future=25, future_control=20, above=0, alpha=0.025) == approx(0.4512069068898, abs=1e-9)
    assert chance(fit, future=25, future_control=0, above=0, probability=0.95) == approx(0.4051299368495, abs=1e-9)


def test_two_binomial_arms_with_a_margin_or_no_events():
    fit = pre.difference(binomial(33, 40), binomial(32, 40))
    assert chance(fit, future=30, above=-0.1, probability=0.95) == approx(0.6164843968276, abs=1e-9)
    assert chance(fit, future=30, above=-0.1, alpha=0.025) == approx(0.4636227863521, abs=1e-9)
    harms = pre.difference(binomial(0, 25), binomial(4, 25))
    assert chance(harms, future=25, below=0, probability=0.975) == approx(0.9135920362854, abs=1e-9)


def test_ab_test_with_100_000_more_users_per_arm():
    better = pre.difference(binomial(1050, 20_000), binomial(1000, 20_000))
    assert chance(better, future=100_000, above=0, probability=0.95) == approx(0.69370012911, abs=1e-6)
    no_worse = pre.difference(binomial(1010, 20_000), binomial(1000, 20_000))
    assert chance(no_worse, future=100_000, above=-0.002, probability=0.975) == approx(0.64694088738, abs=1e-6)


def test_two_poisson_arms():
    fit, sizes = pre.difference(poisson(18, 40), poisson(29, 42)), {"future": 60, "future_control": 55}
    assert chance(fit, below=0, probability=0.975, **sizes) == approx(0.5926214061548, abs=1e-9)
    assert chance(fit, below=0, alpha=0.025, **sizes) == approx(0.5608458211003, abs=1e-9)
    assert chance(fit, below=0.1, probability=0.975, **sizes) == approx(0.8462427367932, abs=1e-8)


def test_two_exponential_arms():
    fit, sizes = pre.difference(lifetimes(14, 910), lifetimes(22, 840)), {"future": 26, "future_control": 30}
    assert chance(fit, about="rate", below=0, probability=0.975, **sizes) == approx(0.68190831023, abs=1e-7)
    assert chance(fit, about="mean", above=0, alpha=0.025, **sizes) == approx(0.68190831023, abs=1e-7)


# ------------------------------------------------------------------ boundaries


def test_lee_and_liu_2008_design():
    design = pre.boundaries(
        pre.Binomial(pre.Prior.beta(0.2, 0.8)), range(10, 37), above=0.2, probability=0.9, futility=0.001
    )
    # published: 0/10, 1/17, 2/21, 3/24, 4/27, 5/29, 6/31, 7/33, 8/34, 9/35, 10/36
    assert design.futility_at == (0,) * 7 + (1,) * 4 + (2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 10)
    assert design.efficacy_at == (None,) * 26 + (11,)
    assert design.expected_loss is None
    assert_operating(design, 0.2, 0.0877792621403, 0.8571164673241, 27.6676680937579)  # 0.088, 0.86, 27.67
    assert_operating(design, 0.4, 0.9061814993931, 0.0619708014259, 35.6541121114832)  # type II error 0.094
    json.dumps(design.to_dict(), allow_nan=False)


def test_stopping_for_futility_or_efficacy():
    design = pre.boundaries(
        pre.Binomial(UNIFORM), [15, 30, 45, 60], above=0.3, probability=0.95, futility=0.05, efficacy=0.95
    )
    assert design.looks == (15, 30, 45, 60)
    assert design.futility_at == (3, 8, 14, 23)
    assert design.efficacy_at == (9, 15, 21, 24)
    curve = design.operating([0, 0.3, 0.5, 1])
    assert curve.probability_of_success == approx([0, 0.0733052644680, 0.9421417106893, 1], abs=1e-9)
    assert curve.expected_n == approx([15, 36.7342219985234, 33.9534954411818, 15], abs=1e-7)


def test_boundaries_for_a_low_rate_run_the_other_way():
    design = pre.boundaries(pre.Binomial(), [20, 40, 80], below=0.25, alpha=0.05, futility=0.1, efficacy=0.99)
    assert design.futility_at == (6, 9, 14)  # this many or more
    assert design.efficacy_at == (0, 2, 13)  # this many or fewer
    assert_operating(design, 0.25, 0.0402644936170, 0.7222487700472, 43.3900780470759)


def test_poisson_boundaries():
    design = pre.boundaries(pre.Poisson(), [10, 20, 40], below=1, probability=0.95, futility=0.05, efficacy=0.99)
    assert design.futility_at == (12, 20, 30)
    assert design.efficacy_at == (2, 8, 29)
    assert_operating(design, 1, 0.0439684725210, 0.5692865556910, 25.5543363920563)
    assert_operating(design, 0.6, 0.8586450057120, 0.2108952233177, 34.9614878540845)


def test_normal_boundaries():
    design = pre.boundaries(pre.Normal(sd=2), [25, 50, 100], above=0, alpha=0.025, futility=0.1, efficacy=0.99)
    assert design.futility_at == approx((-0.0519496879005, 0.1356824837991, 0.3919927969080), abs=1e-9)
    assert design.efficacy_at == approx((1.1978633396917, 0.8572623717162, 0.3919927969080), abs=1e-9)
    assert_operating(design, 0, 0.0235345802787, 0.7246580308585, 52.5244301423587, tol=1e-7)
    assert_operating(design, 0.6, 0.8164557760398, 0.2815186704054, 82.9474200680505, tol=1e-7)


def test_optimal_stopping_by_backward_induction():
    design = pre.boundaries(
        pre.Binomial(pre.Prior.beta(2, 3)),
        [5, 10, 15, 20, 25, 30],
        above=0.4,
        loss=losses.Linear(over=300, under=100),
        cost=0.05,
    )
    assert design.futility_at == (0, 2, 4, 7, 9, 13)
    assert design.efficacy_at == (5, 7, 9, 11, 13, 14)
    assert design.expected_loss == approx(1.8649228075107, abs=1e-8)
    assert_operating(design, 0.4, 0.2972612818679, 0.7218398521255, 19.6634803260046)


# ------------------------------------------------------------------ bad input


@pytest.mark.parametrize(
    "question, named",
    [
        ({"future": 10, "probability": 0.9}, "above|below"),
        ({"future": 10, "above": 0.8, "below": 0.2, "probability": 0.9}, "above|below"),
        ({"future": 10, "above": 0.5}, "probability|alpha"),
        ({"future": 10, "above": 0.5, "probability": 0.9, "alpha": 0.05}, "probability|alpha"),
        ({"future": 10, "above": 0.5, "probability": 95}, "probability"),
        ({"future": 10, "above": 60, "probability": 0.9}, "above"),
        ({"future": -1, "above": 0.5, "probability": 0.9}, "future"),
        ({"future": 2.5, "above": 0.5, "probability": 0.9}, "future"),
        ({"future": 10, "future_control": 10, "above": 0.5, "probability": 0.9}, "future_control"),
        ({"future": 10, "follow_up": 5, "above": 0.5, "probability": 0.9}, "follow_up"),
        ({"future": 10, "about": "variance", "above": 0.5, "probability": 0.9}, "about"),
    ],
)
def test_interim_rejects(question, named):
    with pytest.raises(pre.InputError, match=named):
        pre.interim(binomial(6, 10), **question)


def test_exponential_questions_that_are_unclear():
    with pytest.raises(pre.InputError, match="about"):  # "rate" and "mean" point opposite ways
        pre.interim(carriers(), future=10, above=950, probability=0.9)
    with pytest.raises(pre.InputError, match="follow_up"):
        pre.interim(carriers(), future=10, follow_up=0, about="mean", above=950, probability=0.9)


@pytest.mark.parametrize(
    "looks, rule, named",
    [
        ([20, 10], {"probability": 0.9, "futility": 0.05}, "looks"),
        ([], {"probability": 0.9, "futility": 0.05}, "looks"),
        ([10, 20], {"probability": 0.9, "futility": 0.9, "efficacy": 0.1}, "futility|efficacy"),
        ([10, 20], {"loss": losses.Linear()}, "cost"),
        ([10, 20], {"loss": losses.Linear(), "cost": 0.01, "futility": 0.05}, "futility|loss"),
    ],
)
def test_boundaries_rejects(looks, rule, named):
    with pytest.raises(pre.InputError, match=named):
        pre.boundaries(pre.Binomial(), looks, above=0.3, **rule)


def test_a_fits_classical_bound_stays_out_of_the_outlook():
    fit = pre.Binomial().from_summary(successes=3, trials=20)
    assert "Bound" in str(fit)
    assert "Bound" not in str(pre.interim(fit, future=20, above=0.1, probability=0.9))


def test_a_skipped_group_does_not_make_an_exact_answer_simulated():
    fit = pre.Binomial().from_summary(successes=[3, 0], trials=[20, 0])
    assert "simulated" not in str(pre.interim(fit, future=30, above=0.3, probability=0.9))


def test_a_simulation_with_no_failures_claims_no_more_than_it_can():
    arms = (pre.Normal().from_summary(n=30, mean=mean, sd=1) for mean in (1, 0))
    found = pre.interim(pre.difference(*arms), future=5, above=0, alpha=0.05)
    assert found.std_error > 0
    assert "is over 99.99%." in str(found)


def test_a_hopeless_study_has_no_chance():
    fit = pre.Poisson().from_summary(events=0, exposure=2.5)
    assert "succeeds is 0%." in str(pre.interim(fit, future=0.5, below=0.1, probability=0.95))
