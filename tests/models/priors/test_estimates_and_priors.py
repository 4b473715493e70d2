"""Fits to published estimates, priors from an interval, and mixtures of priors."""

import pickle

import numpy as np
import pytest
from compare import close as closely
from scipy import stats

import predecide as pre


def close(expected, rel=1e-5, abs=0.0):
    return closely(expected, rel, abs)


def test_from_estimate():
    assert pre.Normal().from_estimate(1.8, 0.6).posterior("mean").sf(0) == close(0.99865010, 1e-7)
    on_12_df = pre.Normal().from_estimate(1.8, 0.6, df=12).posterior("mean")
    assert on_12_df.interval(0.95) == close([0.49271230, 3.1072877], 1e-7)
    halfway = pre.interim(pre.Normal().from_estimate(1.2, 1), future=1, above=0, alpha=0.025)
    assert halfway.probability_of_success == close(0.39631086)
    with pytest.raises(pre.InputError, match="se"):
        pre.Normal().from_estimate(1.8, 0)


def test_prior_from_an_interval():
    between = pre.Prior.from_interval
    share = pre.Binomial(between(0.1, 0.3, 0.9)).from_summary(successes=7, trials=20)
    assert share.posterior("rate").mean() == close(0.24382352)
    faults = pre.Poisson(between(2, 8)).from_summary(events=30, exposure=4)
    assert faults.posterior("rate").mean() == close(6.540313)
    life = pre.Exponential(between(500, 2000, 0.9)).from_summary(events=3, exposure=9000)
    assert life.posterior("rate").mean() == close(0.00063318832)
    level = pre.Normal(between(8, 12)).from_estimate(13, 1).posterior("mean")
    assert [level.mean(), level.std()] == close([11.530327, 0.71421927])
    with pytest.raises(pre.InputError):
        pre.Binomial(between(10, 30)).from_summary(successes=7, trials=20)


@pytest.mark.parametrize(("seen", "weight", "above"), [(5, 0.92639662, 0.071140826), (14, 0.0048119848, 0.998792)])
def test_a_mixture_prior_gives_way_to_conflicting_data(seen, weight, above):
    prior = pre.Prior.mixture([pre.Prior.beta(10, 40), pre.Prior.beta(1, 1)], [0.8, 0.2])
    fit = pre.Binomial(prior).from_summary(successes=seen, trials=20)
    assert list(fit.mixture_weights) == close([weight, 1 - weight], 1e-6)
    assert fit.posterior("rate").sf(0.3) == close(above, 1e-6)
    assert not fit.warnings


@pytest.mark.parametrize(
    ("low", "high", "level"), [(1e-7, 1e-5, 0.95), (0.01, 0.99, 0.5), (0.4999, 0.5001, 0.99), (0.9, 0.999, 0.9)]
)
def test_an_interval_leaves_equal_tails(low, high, level):
    prior, tails = pre.Prior.from_interval(low, high, level), [(1 - level) / 2, (1 + level) / 2]
    beta, gamma, times = (model(prior).prior for model in (pre.Binomial, pre.Poisson, pre.Exponential))
    assert stats.beta.cdf([low, high], beta.a, beta.b) == close(tails)
    assert stats.gamma.cdf([low, high], gamma.shape, scale=1 / gamma.rate) == close(tails)
    assert stats.invgamma.cdf([low, high], times.shape, scale=times.rate) == close(tails)


def test_each_estimate_has_its_own_error():
    fit = pre.Normal(pre.Prior.from_interval(-2, 2)).from_estimate([1.0, None, 3.0], [1.0, None, 2.0])
    spread = (2 / stats.norm.ppf(0.975)) ** 2
    assert list(fit.skipped) == [1]
    assert fit.posterior("mean").mean()[[0, 2]] == close([spread / (spread + 1), 3 * spread / (spread + 4)])
    assert fit[2].posterior("mean").var() == close(1 / (1 / spread + 1 / 4))


def test_a_robust_prior_for_an_estimate():
    firm, vague = pre.Prior(mean=0, n=4), pre.Prior(mean=0, n=0.1)
    fit = pre.Normal(pre.Prior.mixture([firm, vague], [0.9, 0.1])).from_estimate([0.5, 9.0], 2)
    evidence = np.array([[0.9], [0.1]]) * stats.norm.pdf([0.5, 9], 0, 2 * np.sqrt([[1.25], [11]]))
    weights = evidence / evidence.sum(axis=0)
    assert fit.mixture_weights == close(weights)
    assert fit[1].posterior("mean").mean() == close(weights[:, 1] @ [9 / 5, 9 / 1.1])
    assert "mixture" in str(fit[0])


def test_a_mixture_serves_counts_intervals_and_update():
    prior = pre.Prior.mixture([pre.Prior.gamma(20, 10), pre.Prior.gamma(1, 1)], [0.5, 0.5])
    fit = pre.Poisson(prior).fit([4]).update([6, 5])
    weights = stats.nbinom.pmf(15, [20, 1], [10 / 13, 1 / 4])
    rate = np.linspace(0, 20, 20_001)[1:]
    density = weights @ stats.gamma.pdf(rate, [[35], [16]], scale=1 / np.array([[13], [4]]))
    all_within = [np.average(stats.poisson.cdf(limit, rate) ** 5, weights=density) for limit in range(20)]
    assert fit.predict_count(5, below=7).pmf(5) == close(all_within[6])
    assert fit.prediction_interval(0.9, m=5, side="upper")[1] == np.searchsorted(all_within, 0.9)
    assert fit.model_name == "Poisson"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pre.Normal(pre.Prior.from_interval(1, 2)).fit([1, 2, 4]), "sd"),
        (lambda: pre.Normal(pre.Prior.from_interval(1, 2)).from_estimate(1, 1, df=4), "sd"),
        (lambda: pre.Prior.from_interval(2, 1), "low"),
        (lambda: pre.Normal(sd=1).from_estimate(1, 1), "se"),
        (lambda: pre.Normal().from_estimate(1, 1, df=0), "df"),
        (lambda: pre.Normal().from_estimate([1, 2], 1, by=["a", "a"]), "more than one"),
        (lambda: pre.Normal().from_estimate(1, 1).update([2]), "merge"),
        (lambda: pre.Prior.mixture([pre.Prior.beta(1, 1)], [0.5, 0.5]), "weight"),
        (lambda: pre.Prior.mixture([pre.Prior.beta(1, pre.between(1, 2))], [1]), "between"),
        (lambda: pre.Binomial(pre.Prior.mixture([pre.Prior.beta(0, 1)], [1])).fit([0, 1]), "proper"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(pre.InputError, match=message):
        call()


def test_a_family_under_a_mixture_is_still_that_family():
    prior = pre.Prior.mixture([pre.Prior.gamma(4, 100), pre.Prior.gamma(1, 10)], [0.5, 0.5])
    model = pre.Exponential(prior)
    fit = pickle.loads(pickle.dumps(model.fit([12, 30, 7]).update([50])))

    assert type(model) is pre.Exponential
    assert model.prior == prior
    assert fit.model_name == "Exponential"
    assert fit.confidence_bound() == pre.Exponential().fit([12, 30, 7, 50]).confidence_bound()
    assert list(pre.Exponential().fit([12, 30]).mixture_weights) == [1]
