import math

import numpy as np
import pytest
from scipy import special, stats

import predecide as pre


def close(expected, rel=1e-6):
    return pytest.approx(expected, rel=rel, abs=0)


LIFE = np.array([17.9, 28.9, 33.0, 41.5, 42.1, 45.6, 48.5, 51.8, 54.1, 60.0, 67.8, 68.6, 80.0, 80.0, 80.0])
RUNNING = np.isin(LIFE, [60.0, 80.0])


def test_weibull_integrates_the_shape_out():
    fit = pre.Weibull().fit(LIFE, censored=RUNNING)
    assert fit.predict().sf([10, 50, 150]) == close([0.975828623, 0.5904685452, 0.01987828337])
    assert fit.posterior("shape").mean() == close(2.233035613)
    assert fit.prediction_interval(0.95, m=10, side="lower") == close([3.967156604, math.inf])
    assert fit.predict_count(50, above=30).probability(at_least=40) == close(0.7084397972)


def test_lognormal():
    assert pre.LogNormal().fit(LIFE[~RUNNING]).prediction_interval() == close([17.19150401, 106.043226])
    censored = pre.LogNormal().fit(LIFE, censored=RUNNING)
    assert censored.predict().sf([10, 50, 150]) == close([0.993275744, 0.5590217767, 0.05834108977])


def test_gamma():
    complete = pre.Gamma().fit(LIFE[~RUNNING])
    assert complete.predict().sf([10, 50, 150]) == close([0.9939012582, 0.358780877, 0.001223396841])
    censored = pre.Gamma().fit(LIFE, censored=RUNNING)
    assert censored.predict().sf([10, 50, 150]) == close([0.9862619962, 0.5724377845, 0.02723405084], 1e-5)


@pytest.mark.parametrize("family", ["Weibull", "Gamma"])
def test_known_shape_one_is_exponential(family):
    ahead = getattr(pre, family)(shape=1).fit(LIFE, censored=RUNNING).predict()
    assert ahead.sf(50) == close((1 + 50 / LIFE.sum()) ** -11)
    assert ahead.mean() == close(LIFE.sum() / 10, 1e-5)


@pytest.mark.parametrize("family", ["LogNormal", "Weibull", "Gamma"])
def test_unknown_shape_leaves_no_mean(family):
    assert getattr(pre, family)().fit(LIFE[~RUNNING]).predict().mean() == math.inf


def test_student_t_shrugs_off_a_wild_value():
    fit = pre.StudentT(df=4).fit([9.8, 10.1, 10.4, 9.6, 10.0, 10.3, 9.9, 10.2, 9.7, 14.5])
    assert fit.posterior("location").mean() == close(10.0281817)
    assert fit.predict().sf([9, 11, 15]) == close([0.9511548613, 0.0569831428, 0.0005494200255], 1e-5)


@pytest.mark.parametrize("model", [pre.Weibull(), pre.LogNormal(), pre.StudentT(4)])
def test_a_third_value_is_as_likely_in_each_gap_between_two(model):
    assert model.fit([3, 8]).predict().cdf([3, 8]) == close([1 / 3, 2 / 3])


def test_a_known_gamma_shape_gives_totals():
    total = pre.Gamma(shape=2.5).fit([3, 8, 4]).predict_total(4)
    assert total.cdf(20) == close(stats.betaprime.cdf(20 / 15, 10, 7.5))


def test_a_total_with_no_closed_form_against_simulation():
    logs, rng = np.log([3, 8, 4, 5, 11, 6]), np.random.default_rng(0)
    sd = logs.std(ddof=1) * np.sqrt(5 / rng.chisquare(5, 200_000))
    totals = rng.lognormal(rng.normal(logs.mean(), sd / np.sqrt(6)), sd, (4, len(sd))).sum(axis=0)
    found = pre.LogNormal().fit(np.exp(logs)).predict_total(4).cdf(np.quantile(totals, [0.05, 0.5, 0.95]))
    assert found == pytest.approx([0.05, 0.5, 0.95], abs=0.005)


def test_a_known_weibull_shape_is_exponential_in_a_power():
    fit = pre.Weibull(shape=2).fit([3, 8, 4])
    scale = math.sqrt(89) * math.gamma(2.5) / math.gamma(3)
    assert [fit.posterior("scale").mean(), fit.posterior("mean").mean()] == close([scale, scale * math.gamma(1.5)])
    assert fit.predict().partial_moment(1, below=5) == close(
        stats.burr12(2, 3, scale=math.sqrt(89)).expect(lambda x: 5 - x, ub=5)
    )
    assert pre.Weibull(shape=1).fit([3, 8, 4]).predict().pdf(0) == close(3 / 15)


def test_a_range_of_shapes_gives_a_range():
    chance = pre.Weibull(shape=pre.between(1, 3)).fit([3, 8, 4]).predict().cdf(2)
    assert [chance.low, chance.high] == close([1 - (1 + 8 / 603) ** -3, 1 - (1 + 2 / 15) ** -3])


@pytest.mark.parametrize(
    ("model", "law", "spread"),
    [
        (pre.Weibull(), stats.weibull_min, lambda shape, *_: 1 / shape),
        (pre.Gamma(), stats.gamma, lambda shape, *_: 1 / shape),
        (pre.LogNormal(), stats.lognorm, lambda sd, *_: sd),
    ],
)
@pytest.mark.parametrize("running", [RUNNING, RUNNING & False])
def test_the_likelihood_has_its_maximum_where_scipy_finds_it(model, law, spread, running):
    best = law.fit(stats.CensoredData.right_censored(LIFE, running), floc=0)
    height = law.logpdf(LIFE[~running], *best).sum() + law.logsf(LIFE[running], *best).sum()
    found = model.max_likelihood(model.fit(LIFE, censored=running)._summary)
    assert found.log_likelihood == close(height, 1e-8)
    assert found.spread == close(spread(*best), 1e-3)


def test_many_draws_follow_the_law():
    ahead = pre.Weibull().fit(LIFE, censored=RUNNING).predict()
    assert ahead.cdf(ahead.rvs(500, rng=3)) == close(special.ndtr(np.random.default_rng(3).standard_normal(500)), 1e-5)


@pytest.mark.parametrize(
    ("model", "values"),
    [(pre.LogNormal(), [0, 1, 2]), (pre.Gamma(), [2, 2, 2]), (pre.StudentT(df=1), [5, 5, 5, 5, 6])],
)
def test_data_with_no_proper_posterior(model, values):
    with pytest.raises(pre.InputError):
        model.fit(values)


@pytest.mark.parametrize("gap", [1e-5, 1e-9])
def test_nearly_tied_gamma_values_are_all_but_normal(gap):
    values = 2 + gap * np.arange(8)
    expected = stats.t(7, values.mean(), values.std(ddof=1) * math.sqrt(1 + 1 / 8))
    at, found = 2 + gap * np.array([-3, 2, 9]), pre.Gamma().fit(values).predict()
    assert found.cdf(at) == pytest.approx(expected.cdf(at), rel=1e-4)
    assert found.pdf(at) == pytest.approx(expected.pdf(at), rel=1e-4)


def test_tight_clusters_under_very_heavy_tails_are_refused():
    with pytest.raises(pre.InputError, match="clusters"):
        pre.StudentT(df=0.5).fit([0, 0.01, 0.02, 10, 10.01, 10.02]).predict()
