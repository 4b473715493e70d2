"""Groups that resemble each other.

Expected values are posteriors under the default priors, by direct quadrature over the common value, the
sds and each group's effect, unless a test says otherwise. The residual sd has the default prior of `Normal`. "Plugged
in" figures are what an estimate of the spread, taken as known, would give.
"""

import math

import numpy as np
import pandas as pd
import pytest
from run_command import answer
from scipy import stats

import predecide as pre

# Responders to placebo in eight trials in ankylosing spondylitis: Baeten and others (2013), Lancet 382, 1705-1713.
PLACEBO = {
    "study": list("abcdefgh"),
    "responders": [23, 12, 19, 9, 39, 6, 9, 10],
    "patients": [107, 44, 51, 39, 139, 20, 78, 35],
}
# Failures in thousands of hours: Gaver and O'Muircheartaigh (1987), Technometrics 29, 1-15.
PUMPS = {
    "pump": list("abcdefghij"),
    "failures": [5, 1, 5, 14, 3, 19, 1, 1, 4, 22],
    "time": [94.32, 15.72, 62.88, 125.76, 5.24, 31.44, 1.048, 1.048, 2.096, 10.48],
}
# Dye from five samples of six batches: Davies and Goldsmith (1972), Statistical Methods in Research and Production.
DYESTUFF = {
    "batch": np.repeat(list("ABCDEF"), 5),
    "grams": [
        1545, 1440, 1440, 1520, 1580, 1540, 1555, 1490, 1560, 1495, 1595, 1550, 1605, 1510, 1560,
        1445, 1440, 1595, 1465, 1545, 1595, 1630, 1515, 1635, 1625, 1520, 1455, 1450, 1480, 1445,
    ],
}  # fmt: skip
# Two tests of three casks from each of ten batches of paste, from the same book.
PASTES = {
    "batch": np.repeat(list("ABCDEFGHIJ"), 6),
    "cask": np.repeat([f"cask {k}" for k in range(30)], 2),
    "strength": [
        62.8, 62.6, 60.1, 62.3, 62.7, 63.1, 60.0, 61.4, 57.5, 56.9, 61.1, 58.9, 58.7, 57.5, 63.9,
        63.1, 65.4, 63.7, 57.1, 56.4, 56.9, 58.6, 64.7, 64.5, 55.1, 55.1, 54.7, 54.2, 58.8, 57.5,
        63.4, 64.9, 59.3, 58.1, 60.5, 60.0, 62.5, 62.6, 61.0, 58.7, 56.9, 57.7, 59.2, 59.4, 65.2,
        66.0, 64.8, 64.1, 54.8, 54.8, 64.0, 64.0, 57.7, 56.8, 58.3, 59.3, 59.2, 59.2, 58.9, 56.6,
    ],
}  # fmt: skip
# Made up: three operators measure six parts twice each.
GAUGE = {
    "part": np.repeat(list("uvwxyz"), 6),
    "operator": np.tile(np.repeat(["A", "B", "C"], 2), 6),
    "width": [
        24.81, 25.11, 24.27, 24.76, 24.91, 24.93, 25.30, 25.54, 25.62, 25.71, 25.77, 25.90,
        26.18, 25.90, 25.36, 25.67, 25.83, 25.97, 25.65, 25.45, 25.03, 25.35, 25.90, 25.71,
        26.47, 26.57, 26.04, 26.39, 26.89, 26.79, 23.75, 23.73, 23.76, 23.35, 23.72, 23.84,
    ],
}  # fmt: skip
# A distance in the skulls of eleven girls, in mm: Potthoff and Roy (1964), Biometrika 51, 313-326.
GIRLS = {
    "girl": np.repeat(list("abcdefghijk"), 4),
    "age": [8, 10, 12, 14] * 11,
    "distance": [
        21.0, 20.0, 21.5, 23.0, 21.0, 21.5, 24.0, 25.5, 20.5, 24.0, 24.5, 26.0, 23.5, 24.5, 25.0, 26.5,
        21.5, 23.0, 22.5, 23.5, 20.0, 21.0, 21.0, 22.5, 21.5, 22.5, 23.0, 25.0, 23.0, 23.0, 23.5, 24.0,
        20.0, 21.0, 22.0, 21.5, 16.5, 19.0, 19.0, 19.5, 24.5, 25.0, 28.0, 28.0,
    ],
}  # fmt: skip
ENDS = [0.025, 0.5, 0.975]


def close(expected, rel=0.0, abs=0.0):
    return pytest.approx(expected, rel=rel, abs=abs)


def placebo(data=PLACEBO, **options):
    return pre.Binomial().fit("responders", trials="patients", data=data, by="study", pool=True, **options)


def pumps():
    return pre.Poisson().fit("failures", exposure="time", data=PUMPS, by="pump", pool=True)


def rate_after(prior, successes, trials):
    return pre.Binomial(prior).from_summary(successes=successes, trials=trials).posterior("rate")


# Past control arms


def test_each_study_borrows_from_the_rest():
    """lme4 estimates the spread at 0.280."""
    fit = placebo()
    means = [0.2271, 0.2609, 0.3139, 0.2413, 0.2707, 0.2674, 0.1736, 0.2658]
    assert fit.posterior("rate").mean() == close(means, abs=0.002)
    assert fit["g"].posterior("rate").ppf(ENDS) == close([0.0924, 0.1716, 0.2609], abs=0.003)
    assert fit["c"].posterior("rate").ppf(ENDS) == close([0.2186, 0.3080, 0.4415], abs=0.004)
    assert fit.posterior("between_sd").ppf(ENDS) == close([0.0441, 0.3533, 0.8773], rel=0.03, abs=0.01)


def test_a_study_not_yet_seen():
    """Plugged in, the interval is about 0.16 to 0.36."""
    new = placebo().new_group()
    assert new.posterior("rate").ppf(ENDS) == close([0.1090, 0.2473, 0.4680], abs=0.005)
    assert [new.posterior("rate").mean(), new.posterior("rate").std()] == close([0.2566, 0.0870], abs=0.002)
    assert new.predict_total(20).probability(at_least=10) == close(0.0563, abs=0.003)


def test_a_narrower_prior_on_the_spread():
    fit = placebo(between_sd=0.1)
    assert fit.posterior("between_sd").ppf([0.5, 0.975]) == close([0.0957, 0.2600], rel=0.04)
    assert fit.new_group().posterior("rate").interval(0.95) == close((0.1885, 0.3169), abs=0.003)


def test_history_as_a_prior():
    """A new study's exact distribution, updated on a grid. Fitted mixtures of two to four betas pass."""
    prior = placebo().as_prior()
    assert isinstance(prior, pre.Prior)
    assert prior.effective_n == close(24.2, rel=0.12)
    assert rate_after(prior, 0, 0).interval(0.95) == close((0.1090, 0.4680), abs=0.015)
    assert rate_after(prior, 1, 6).mean() == close(0.2394, abs=0.006)
    assert rate_after(prior, 15, 30).mean() == close(0.4012, abs=0.015)


def test_a_robust_prior_gives_way_to_the_data():
    """Four vague parts, worth one or two patients, give 0.760 to 0.786 after 24 of 30, and sizes of 4.3 to 9.1."""
    prior = placebo().as_prior(robust=0.2)
    assert rate_after(prior, 24, 30).mean() == close(0.773, abs=0.025)
    assert rate_after(prior, 8, 30).mean() == close(0.258, abs=0.005)
    assert 3.5 < prior.effective_n < 11


def test_estimate_prior_averages_over_the_spread_by_default():
    options = {"trials": "patients", "data": PLACEBO, "by": "study"}
    found = pre.estimate_prior(pre.Binomial(), "responders", **options)
    assert rate_after(found.prior, 0, 0).interval(0.95) == close((0.1090, 0.4680), abs=0.015)
    assert found.fit["g"].posterior("rate").interval(0.95) == close((0.0924, 0.2609), abs=0.003)
    assert pre.estimate_prior(pre.Binomial(), "responders", method="likelihood", **options).n == close(67.0, abs=0.1)


def test_groups_that_look_identical_are_not_certain_to_be():
    """Plugged in, the spread is 0 and a new group's rate is known."""
    fit = pre.Binomial().from_summary(successes=[10] * 4, trials=[50] * 4, by=list("wxyz"), pool=True)
    assert fit.posterior("between_sd").ppf([0.5, 0.975]) == close([0.1841, 0.9396], rel=0.04)
    assert fit["w"].posterior("rate").interval(0.95) == close((0.1293, 0.2826), abs=0.003)
    assert fit.new_group().posterior("rate").probability(above=0.3) == close(0.0614, abs=0.005)
    assert fit.as_prior().effective_n == close(32.0, rel=0.2)


def test_comparison_allows_for_what_the_groups_share():
    """400,000 joint draws. Taken as independent, the same groups give study g 0.661."""
    found = pre.compare(placebo(), m=math.inf)
    smallest = [0.082, 0.035, 0.007, 0.074, 0.011, 0.046, 0.709, 0.035]
    largest = [0.016, 0.099, 0.454, 0.053, 0.100, 0.149, 0.004, 0.124]
    assert found.probability_smallest == close(smallest, abs=0.012)
    assert found.probability_largest == close(largest, abs=0.012)


# Rates, and published estimates


def test_rates_with_very_unequal_exposure():
    fit = pumps()
    medians = [0.06063, 0.09442, 0.08732, 0.1138, 0.4707, 0.5812, 0.5073, 0.5073, 1.338, 1.955]
    assert fit.posterior("rate").median() == close(medians, rel=0.02)
    assert fit["g"].posterior("rate").interval(0.95) == close((0.06248, 2.477), rel=0.04)
    assert fit.posterior("between_sd").ppf(ENDS) == close([0.8423, 1.314, 2.111], rel=0.02)
    assert fit.new_group().posterior("rate").ppf(ENDS) == close([0.01597, 0.3068, 5.822], rel=0.04)
    assert fit["a"].predict_total(20).pmf(0) == close(0.3117, abs=0.005)


def test_intervals_for_ranks():
    """400,000 joint draws. Two ends are within 0.005 of moving by one, and may."""
    found = pre.compare(pumps(), m=math.inf)
    low, high = list(found.rank_low), list(found.rank_high)
    assert low.pop(3) in (1, 2)
    assert high.pop(1) in (4, 5, 6)
    assert (low, high) == ([1, 1, 1, 4, 5, 2, 2, 6, 8], [4, 5, 5, 9, 9, 10, 10, 10, 10])
    assert found.probability_largest[-2:] == close([0.233, 0.674], abs=0.012)


def test_eight_schools():
    """Rubin (1981), Journal of Educational Statistics 6, 377-401. Plugged in, the spread is 0 and every school is 7.7.

    The prior's scale is the sd of the estimates, 10.4. The tolerances also hold scales from 9.7 to 16.6.
    """
    effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    fit = pre.Normal().from_estimate(effects, errors, by=list("ABCDEFGH"), pool=True)
    assert fit.posterior("mean").mean() == close([10.16, 7.85, 6.69, 7.67, 5.84, 6.62, 9.83, 8.20], abs=0.55)
    assert fit["A"].posterior("mean").std() == close(7.09, abs=0.55)
    assert fit.posterior("between_sd").ppf([0.5, 0.975]) == close([3.88, 14.88], rel=0.17)
    assert fit.new_group().posterior("mean").interval(0.95) == close((-7.80, 23.93), abs=2)


# Batches


def test_limits_for_values_from_new_batches():
    """lme4 gives sds of 42.0 and 49.5. Thirty independent values would put the limit at 1,334."""
    fit = pre.Normal().fit("grams", data=DYESTUFF, batch="batch")
    assert fit.tolerance_interval(0.99, 0.95, side="lower")[0] == close(1274.5, abs=4)
    assert fit.prediction_interval(0.95) == close((1372.9, 1682.1), abs=2)
    assert fit.predict().probability(below=1400) == close(0.0484, abs=0.002)
    assert fit.posterior("mean").interval(0.95) == close((1480.1, 1574.9), abs=1)
    assert fit.posterior("between_sd").ppf(ENDS) == close([13.58, 43.68, 104.05], rel=0.02, abs=1)


def test_the_next_value_from_a_batch_that_was_seen():
    fit = pre.Normal().fit("grams", data=DYESTUFF, by="batch", pool=True)
    assert fit["E"].posterior("mean").ppf(ENDS) == close([1530.1, 1581.9, 1627.5], abs=1.5)
    assert fit["F"].prediction_interval(0.95) == close((1373.5, 1600.4), abs=2)
    assert fit.new_group().prediction_interval(0.95) == close((1372.9, 1682.1), abs=2)


@pytest.mark.parametrize(("share", "typical"), [(0, -3.564), (0.5, -4.032), (0.95, -4.740)])
def test_tolerance_limits_hold_from_five_batches(share, typical):
    """On these 400 studies exact limits hold in 99.3%, 98.3% and 93.5%; ignoring batches, in 94%, 86% and 66%."""
    rng = np.random.default_rng(1)
    lot = np.repeat(np.arange(5), 5)
    values = share**0.5 * rng.normal(size=(400, 5))[:, lot] + (1 - share) ** 0.5 * rng.normal(size=(400, 25))
    table = {"study": np.repeat(np.arange(400), 25), "lot": np.tile(lot, 400), "value": values.ravel()}
    fit = pre.Normal().fit("value", data=table, by="study", batch="lot")
    limits = fit.tolerance_interval(0.99, 0.95, side="lower")[0]
    assert np.mean(limits <= stats.norm.ppf(0.01)) >= 0.92
    assert np.median(limits) == close(typical, rel=0.03)


def test_row_order_and_units_change_nothing():
    table = pd.DataFrame(DYESTUFF)
    other = table.sample(frac=1, random_state=0).assign(grams=lambda rows: 1e6 + rows["grams"] / 1000)
    fits = [pre.Normal().fit("grams", data=rows, batch="batch") for rows in (table, other)]
    first, second = (np.array(fit.tolerance_interval(0.9, 0.95)) for fit in fits)
    assert (second - 1e6) * 1000 == close(first, abs=0.1)

    patients = [(study, k < x) for study, x, n in zip(*PLACEBO.values(), strict=True) for k in range(n)]
    rows = pd.DataFrame(patients, columns=["study", "responded"]).sample(frac=1, random_state=0)
    by_patient = pre.Binomial().fit("responded", data=rows, by="study", pool=True)
    assert by_patient.posterior("rate").mean() == close(placebo().posterior("rate").mean(), abs=1e-6)


# Formulas


def test_nested_terms():
    """1,600,000 Metropolis draws on the sums of squares. lme4 gives sds of 1.29, 2.90 and 0.823."""
    fit = pre.Regression("strength ~ (1 | batch) + (1 | cask)").fit(PASTES)
    assert fit.posterior("sd[batch]").ppf([0.05, 0.5, 0.95]) == close([0.144, 1.229, 2.842], rel=0.03, abs=0.04)
    assert fit.posterior("sd[cask]").ppf([0.05, 0.5, 0.95]) == close([2.333, 2.982, 3.876], rel=0.02)
    assert fit.posterior("sd").ppf([0.05, 0.5, 0.95]) == close([0.682, 0.833, 1.051], rel=0.03)
    assert fit.predict({"batch": "K", "cask": "cask 99"}).interval(0.95) == close((52.90, 67.21), abs=0.12)


def test_crossed_terms_in_a_gauge_study():
    """1,600,000 Metropolis draws on the sums of squares. lme4 gives sds of 0.972, 0.194, 0.106 and 0.176."""
    fit = pre.Regression("width ~ (1 | part) + (1 | operator) + (1 | part:operator)").fit(GAUGE)
    assert fit.posterior("sd[part]").ppf([0.05, 0.5, 0.95]) == close([0.648, 1.020, 1.883], rel=0.03)
    assert fit.posterior("sd[operator]").ppf([0.05, 0.5, 0.95]) == close([0.103, 0.299, 1.075], rel=0.05, abs=0.01)
    assert fit.posterior("sd[part:operator]").ppf([0.5, 0.95]) == close([0.1115, 0.241], rel=0.05)
    assert fit.posterior("sd").median() == close(0.181, rel=0.04)


def test_a_covariate_for_a_group_seen_and_a_new_one():
    """lme4 gives a slope of 0.4795 and sds of 2.07 and 0.780; plugged in, a new girl's interval is 19.1 to 28.1."""
    fit = pre.Regression("distance ~ age + (1 | girl)").fit(GIRLS)
    assert fit.coefficients["age"] == close(0.4795, abs=0.002)
    assert fit.posterior("age").interval(0.95) == close((0.3723, 0.5868), abs=0.003)
    assert fit.posterior("between_sd").ppf(ENDS) == close([1.423, 2.142, 3.605], rel=0.02)
    seen = fit.at({"age": 13, "girl": "j"})
    assert seen.posterior("mean").ppf(ENDS) == close([18.80, 19.61, 20.45], abs=0.04)
    assert seen.prediction_interval(0.95) == close((17.83, 21.42), abs=0.05)
    for new in ({"age": 13, "girl": "z"}, {"age": 13}):
        assert fit.at(new).prediction_interval(0.95) == close((18.55, 28.67), abs=0.07)


# The command line


def test_pool_on_the_command_line(tmp_path):
    path = tmp_path / "placebo.csv"
    pd.DataFrame(PLACEBO).to_csv(path, index=False)
    found = answer(
        "decide {} responders --model binomial --trials patients --by study --pool --about rate --threshold 0.3"
        " --cost-if-wrong above=1 --cost-if-wrong below=1",
        path,
    )
    assert found["probability_above"] == close([0.019, 0.193, 0.550, 0.107, 0.186, 0.255, 0.001, 0.231], abs=0.008)
    assert found["action"] == ["below", "below", "above"] + ["below"] * 5


def test_batch_on_the_command_line(tmp_path):
    path = tmp_path / "dye.csv"
    pd.DataFrame(DYESTUFF).to_csv(path, index=False)
    found = answer("predict {} grams --model normal --batch batch --content 0.99 --side lower", path)
    assert found["low"] == close(1274.5, abs=4)
