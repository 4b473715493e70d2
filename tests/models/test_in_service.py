import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import predecide as pre


def close(expected, rel=1e-6):
    return pytest.approx(expected, rel=rel, abs=0)


FLEET = {
    "hours": [410, 620, 700, 790, 880, 950, 200, 500, 800],
    "failed": [1, 1, 1, 1, 1, 1, 0, 0, 0],
    "units": [1, 1, 1, 1, 1, 1, 30, 20, 10],
}


def fleet():
    return pre.Weibull().fit("hours", failed="failed", counts="units", data=pd.DataFrame(FLEET))


def test_an_old_unit_is_not_a_new_one():
    fit = fleet()
    assert fit.predict().cdf(200) == close(0.00061277404)
    assert fit.predict(age=800).cdf(200) == close(0.58454154)


def test_failures_among_the_units_still_running():
    coming = fleet().predict_failures(200)
    assert coming.mean() == close(8.4072333)
    assert coming.cdf([0, 5, 12, 60]) == close([0.0027286148, 0.20415321, 0.89360787, 1])
    for other in (
        fleet().predict_failures(200, [100, 100, 900, 900, 900]),
        fleet().predict_failures(200, [100, 900], counts=[2, 3]),
    ):
        assert [other.mean(), other.cdf(0), other.cdf(2)] == close([2.178193, 0.073503577, 0.50817269])


def test_exponential_units_have_no_memory():
    fit = pre.Exponential().fit([100, 200, 300, 400, 500], failed=[1, 1, 1, 1, 0], counts=[1, 1, 1, 1, 20])
    assert fit.predict(age=5000).sf(1000) == close((11 / 12) ** 4)
    assert fit.predict_failures(100).pmf([0, 2]) == close([0.51262211, 0.12075564])
    assert fit.posterior_quantile(0.1).ppf([0.05, 0.5]) == close([149.47343, 315.61724])
    with pytest.raises(pre.InputError, match="ages"):
        pre.Exponential().fit([100, 200, 300]).predict_failures(100)


def test_b10_life(real_data):
    fit = pre.Weibull().fit("Survival", censored="Censoring", data=real_data / "tire_survival.csv")
    assert (fit.censoring["exact"], fit.censoring["running"]) == (11, 23)
    assert fit.posterior_quantile(0.1).ppf([0.05, 0.5]) == close([0.82584236, 0.93809257])
    assert fit.tolerance_interval(0.9, 0.95, side="lower")[0] == close(0.82584236)
    assert pre.Normal().from_summary(n=10, mean=0, sd=1).posterior_quantile(0.9).ppf(0.95) == close(2.3546401)


def test_no_failures_in_a_thousand():
    fit = pre.Binomial().from_summary(successes=0, trials=1000)
    assert fit.posterior("rate").ppf(0.95) == close(0.0019184067, 1e-7)
    assert fit.confidence_bound() == close(0.0029912495, 1e-7)
    assert fit.confidence_bound(side="lower") == 0
    assert "299" in str(fit)
    flat = pre.Binomial(pre.Prior.beta(1, 1)).from_summary(successes=0, trials=1000)
    assert flat.posterior("rate").interval(0.95) == close([2.5292196e-5, 0.0036784123], 1e-7)
    with pytest.raises(pre.InputError, match=r"Prior\.gamma"):
        pre.Exponential().from_summary(events=0, exposure=1000)
    timed = pre.Exponential(pre.Prior.gamma(1, 0)).from_summary(events=0, exposure=1000)
    assert [timed.posterior("rate").ppf(0.95), timed.confidence_bound()] == close([0.0029957323] * 2, 1e-7)


def test_classical_bounds_ignore_the_prior():
    parts = pre.Binomial(pre.Prior(mean=0.5, n=100)).from_summary(successes=2, trials=50)
    assert [parts.confidence_bound(), parts.confidence_bound(side="lower")] == close([0.12061416, 0.0071537195], 1e-7)
    faults = pre.Poisson().from_summary(events=3, exposure=5000)
    assert faults.confidence_bound(0.9) == close(0.0013361566, 1e-7)
    assert faults.confidence_bound(0.9, side="lower") == close(0.00022041307, 1e-7)
    runs = pre.Binomial().from_summary(successes=[0, 0], trials=[58, 59])
    assert runs.confidence_bound() == close([0.050339338, 0.049507610], 1e-7)


def test_a_large_fleet_against_direct_convolution():
    times = np.array([0.41, 0.62, 0.7, 0.79, 0.88, 0.95])
    shape, log_rate = np.exp(np.linspace(-3, 3, 150))[:, None], np.linspace(-5, 8, 900)
    rate, total = np.exp(log_rate), (times**shape).sum(axis=1, keepdims=True)
    weights = special.softmax(5 * np.log(shape) + shape * np.log(times).sum() + 6 * log_rate - rate * total)
    young, old = (-np.expm1(-rate * ((age + 0.1) ** shape - age**shape)) for age in (0.3, 0.6))
    expected = sum(
        np.sum(weights * stats.binom.pmf(k, 10, young) * stats.binom.pmf(150 - k, 800, old)) for k in range(11)
    )
    coming = pre.Weibull().fit(times).predict_failures(0.1, [0.3, 0.6], counts=[10, 800])
    assert coming.pmf(150) == close(expected)


@pytest.mark.parametrize("model", [pre.Normal(), pre.LogNormal(), pre.Weibull(), pre.Gamma()])
def test_new_units_fail_as_predict_count_says(model):
    fit = model.fit([410, 420, 430, 455, 480, 495, 440, 460, 470, 425, 450, 465])
    assert fit.predict_failures(450, [0], counts=[2000]).cdf([500, 1000]) == close(
        fit.predict_count(2000, below=450).cdf([500, 1000]), 1e-5
    )


def test_thousands_of_different_ages():
    ages = np.random.default_rng(4).uniform(0, 5, 2000)
    exposure = (ages + 0.1) ** 2 - ages**2
    coming = pre.Weibull(shape=2).fit([3, 8, 4]).predict_failures(0.1, ages)
    assert [coming.mean(), coming.pmf(0)] == close(
        [np.sum(1 - (1 + exposure / 89) ** -3), (1 + exposure.sum() / 89) ** -3]
    )


@pytest.mark.parametrize("model", [pre.Weibull(), pre.Exponential()])
def test_each_group_has_its_own_fleet(model):
    fit = model.fit([1, 2, 3, 3, 1, 2, 5], failed=[1, 1, 0, 0, 1, 1, 0], by=list("aaaabbc"))
    assert list(fit.skipped) == ["c"]
    np.testing.assert_allclose(fit.predict_failures(1).cdf(0), [fit["a"].predict_failures(1).cdf(0), 1, np.nan])


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.predict(age=-1),
        lambda fit: fit.predict_failures(0),
        lambda fit: fit.predict_failures(1, [-1]),
        lambda fit: fit.predict_failures(1, []),
        lambda fit: fit.predict_failures(1, counts=[2]),
        lambda fit: fit.predict_failures(1, [1, 2], counts=[2]),
        lambda fit: fit.predict_failures(500, [100, 900], counts=[1e12, 1e12]),
    ],
)
def test_bad_questions(ask):
    with pytest.raises(pre.InputError):
        ask(fleet())


def test_intervals_have_no_classical_bound():
    with pytest.raises(pre.InputError, match="classical"):
        pre.Exponential().fit([1, 2], upper=[2, 3]).confidence_bound()


def test_units_in_service_under_a_mixture_of_priors():
    prior = pre.Prior.mixture([pre.Prior(mean=3, n=2), pre.Prior(mean=30, n=2)], [0.5, 0.5])
    fit = pre.Exponential(prior).fit([4, 5, 6, 9], censored=[0, 0, 1, 1])
    times = np.array([6.0, 60]) + 24
    weights = np.array([6.0, 60]) ** 2 / times**4
    survival = weights @ (times / (times + 2)) ** 4 / weights.sum()
    assert fit.predict(age=7).sf(2) == close(survival)
    assert fit.predict_failures(2).mean() == close(2 * (1 - survival))
    assert "<svg" in fit.to_html()


def test_small_and_large_fleets_in_one_fit_fail_as_they_do_alone():
    rng, plant = np.random.default_rng(3), np.repeat([0, 1, 2], [20, 400, 12])
    life, watched = 1000 * rng.weibull(2, len(plant)), rng.uniform(300, 1200, len(plant))
    hours, failed = np.minimum(life, watched), life < watched
    together = pre.Weibull().fit(hours, failed=failed, by=plant).predict_failures(200).sf(3)
    alone = [
        pre.Weibull().fit(hours[plant == g], failed=failed[plant == g]).predict_failures(200).sf(3) for g in range(3)
    ]
    np.testing.assert_allclose(together, alone, rtol=1e-6)
