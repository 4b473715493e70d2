"""Priors estimated from the data. Example numbers are Geisser's."""

import json
import math
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare import close
from reuse_examples import GROUPS
from scipy import optimize, special, stats

import predecide as pre

BULBS = [99.09, 1859.80, 111.90, 1899.82, 185.99]
WARDS = {"ward": list("abcdefgh"), "cases": [2, 9, 4, 15, 1, 7, 12, 3], "size": [40, 52, 61, 48, 35, 70, 55, 44]}

plugged_in = partial(pre.estimate_prior, method="likelihood")


def test_bulbs_table_3_1():
    moments = plugged_in(pre.Exponential(), BULBS, method="moments")
    assert moments.n == close(34.26762038, 1e-8)
    assert moments.fit.predict().median() == close(566.5382776, 1e-8)
    assert moments.fit.predict().mean() == close(831.32, 1e-10)  # printed 831.22
    stated = pre.Exponential(pre.Prior.gamma(2.1, 1.1 * 831.32)).fit(BULBS)
    assert stated.predict().median() == close(520.0402107, 1e-8)  # printed 529.4
    default = pre.Exponential().fit(BULBS).predict()
    assert [default.mean(), default.median()] == close([1039.15, 618.0795824], 1e-8)


@pytest.mark.parametrize("method", ["likelihood", "reuse"])
def test_one_sample_says_nothing_of_the_prior_spread(method):
    result = plugged_in(pre.Exponential(), BULBS, method=method)
    assert result.n == math.inf  # printed 2.10 for reuse, which does not minimise the stated discrepancy
    assert result.fit.predict().median() == close(831.32 * math.log(2))


def test_reuse_prior_around_a_guess():
    result = plugged_in(pre.Exponential(), BULBS, method="reuse", guess=2000)
    worth = 0.77593336
    assert result.n == close(worth + 1, 1e-5)
    assert result.fit.predict().mean() == close((worth * 2000 + sum(BULBS)) / (worth + 5), 1e-5)
    assert pre.reuse.shrink_to_guess(BULBS, 2000).shrinkage == close(worth / (worth + 4))


def test_empirical_bayes_for_rates():
    common = {"data": pd.DataFrame(WARDS), "by": "ward"}
    binomial = plugged_in(pre.Binomial(), "cases", trials="size", **common)
    mean, n = [0.12890123, 19.740506]
    assert [binomial.mean, binomial.n] == close([mean, n], 1e-5)
    assert binomial.fit.posterior("rate").mean()[3] == close((15 + n * mean) / (48 + n), 1e-5)
    moments = plugged_in(pre.Binomial(), "cases", trials="size", method="moments", **common)
    assert [moments.mean, moments.n] == close([0.1308641975, 15.17509261], 1e-8)
    poisson = plugged_in(pre.Poisson(), "cases", exposure="size", **common)
    assert [poisson.mean, poisson.n] == close([0.12887232, 24.661044], 1e-5)


@pytest.mark.parametrize(
    ("method", "n"),
    [("likelihood", 19.987727), ("moments", 9.995908153), ("reuse", 19.987727)],
)
def test_empirical_bayes_for_means(method, n):
    result = plugged_in(pre.Normal(), "x", data=pl.DataFrame(GROUPS), by="group", method=method)
    assert [result.mean, result.n, result.sd] == close([0.36305, n, 0.9667716294], 1e-5)
    assert result.fit.posterior("mean").mean()[0] == close((7.4 + n * 0.36305) / (10 + n), 1e-5)


def maximiser(log_likelihood, start):
    options = {"xatol": 1e-9, "fatol": 1e-12}
    found = optimize.minimize(
        lambda z: -log_likelihood(*np.exp(z)), np.log(start), method="Nelder-Mead", options=options
    )
    return np.exp(found.x)


@pytest.mark.parametrize("shape", [0.6, 5])
def test_censored_times_maximise_the_marginal_likelihood(shape):
    rng = np.random.default_rng(2)
    life = rng.exponential(1 / rng.gamma(shape, 0.01 / shape, (40, 1)), (40, 6))
    times, failures = np.minimum(life, 200), (life < 200).sum(axis=1)

    def log_likelihood(a, mean):
        gammas = special.gammaln(a + failures) - special.gammaln(a)
        return np.sum(gammas + a * np.log(a * mean) - (a + failures) * np.log(a * mean + times.sum(axis=1)))

    by = np.repeat(np.arange(40), 6)
    found = plugged_in(pre.Exponential(), times.ravel(), censored=life.ravel() >= 200, by=by)
    assert [found.n, found.mean] == close(maximiser(log_likelihood, [1, 100]), 1e-5)


@pytest.mark.parametrize(("a", "b", "most"), [(0.2, 0.3, 20), (2, 2000, 10**5), (300, 700, 10**4)])
def test_rates_maximise_the_beta_binomial_likelihood(a, b, most):
    rng = np.random.default_rng(3)
    trials = rng.integers(1, most, 50)
    hits = rng.binomial(trials, rng.beta(a, b, 50))
    found = plugged_in(pre.Binomial(), hits, trials=trials, by=np.arange(50))
    expected = maximiser(lambda a, b: stats.betabinom.logpmf(hits, trials, a, b).sum(), [a, b])
    assert [found.n * found.mean, found.n * (1 - found.mean)] == close(expected, 1e-4)


@pytest.mark.parametrize("known", [None, 0.8])
def test_unequal_normal_groups_maximise_the_likelihood(known):
    x, group = 5 + GROUPS["x"][4:-2], GROUPS["group"][4:-2]

    def log_likelihood(mean, n, sd=known):
        covariance = sd**2 * (np.eye(len(x)) + (group == group[:, None]) / n)
        return stats.multivariate_normal.logpdf(x - mean, cov=covariance)

    expected = maximiser(log_likelihood, [5, 10] if known else [5, 10, 1])
    found = plugged_in(pre.Normal(sd=known), 1e-6 * x if known is None else x, by=group)
    unit = 1e-6 if known is None else 1
    assert [found.mean / unit, found.n, found.sd / unit] == close([*expected, known][:3], 1e-5)


def test_reuse_of_counts_minimises_the_left_out_error():
    counts, group = np.array([3, 5, 4, 9, 7, 8, 12, 1, 2, 6, 4]), np.array([0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3])
    total, size = np.bincount(group, counts)[group], np.bincount(group)[group]
    expected = maximiser(lambda mean, n: -np.sum((counts - (n * mean + total - counts) / (n + size - 1)) ** 2), [5, 1])
    found = plugged_in(pre.Poisson(), counts, by=group, method="reuse")
    assert [found.mean, found.n] == close(expected, 1e-5)


def test_trials_count_as_zeros_and_ones():
    outcomes = np.concatenate([np.arange(n) < y for y, n in zip(WARDS["cases"], WARDS["size"], strict=True)])
    singly = plugged_in(pre.Normal(), outcomes, by=np.repeat(WARDS["ward"], WARDS["size"]), method="reuse")
    found = plugged_in(pre.Binomial(), "cases", trials="size", data=WARDS, by="ward", method="reuse")
    assert [found.mean, found.n] == close([singly.mean, singly.n])


@pytest.mark.parametrize("method", ["likelihood", "moments"])
@pytest.mark.parametrize(("model", "role"), [(pre.Binomial(), "trials"), (pre.Poisson(), "exposure")])
def test_groups_that_are_alike_give_a_certain_prior_and_a_warning(model, role, method):
    found = plugged_in(model, [10, 11, 9, None], by=list("abcd"), method=method, **{role: 100})
    assert (found.mean, found.n) == close((0.1, math.inf))
    assert "no spread" in str(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["prediction"] == close([0.1] * 4)
    assert "<svg" in found.to_html()


@pytest.mark.parametrize(
    ("model", "values", "options", "names"),
    [
        (pre.Exponential(), BULBS, {"method": "best"}, "method"),
        (pre.Exponential(), BULBS, {"guess": 5}, "guess"),
        (pre.Exponential(), BULBS, {"method": "moments", "censored": [0, 1, 0, 0, 0]}, "censored"),
        (pre.Exponential(pre.Prior(mean=1, n=1)), BULBS, {}, "has a prior"),
        (pre.Normal, BULBS, {}, "model must"),
        (pre.Normal(), BULBS, {"method": "moments"}, "by="),
        (pre.Normal(), BULBS, {"by": range(5)}, "two or more values"),
        (pre.Normal(), [], {}, "no data"),
        (pre.Poisson(), [0, 0], {"by": [1, 2]}, "no events"),
        (pre.Poisson(), [1, 4], {"exposure": [1, 2], "method": "reuse"}, "exposure"),
        (pre.Binomial(), [0, 9, 0, 9], {"trials": 9, "by": range(4)}, "worth nothing"),
        (pre.Binomial(), [0, 9, 0, 9], {"trials": 9, "by": range(4), "method": "moments"}, "worth nothing"),
        (pre.Binomial(), [0, 9, 0, 9], {"trials": 9, "by": range(4), "method": "reuse"}, "worth nothing"),
    ],
)
def test_bad_input(model, values, options, names):
    with pytest.raises(pre.InputError, match=names):
        plugged_in(model, values, **options)


def test_groups_of_one_size_are_drawn_against_their_own_means():
    found = plugged_in(pre.Binomial(), [2, 9, 4, 15], trials=[40] * 4, by=list("abcd"))
    assert found.chart().layers[1].x.tolist() == [2 / 40, 9 / 40, 4 / 40, 15 / 40]


def test_the_moment_estimate_from_one_sample_grows_steadily_as_its_excess_scatter_vanishes():
    sizes = [pre.estimate_prior(pre.Exponential(), [1, 2, 3, 4, last], method="moments").n for last in (20, 14.7, 14)]
    assert sizes == close([2 / (1 - 5 * 6**2 / 250), 2 / (1 - 5 * 4.94**2 / 124.072), np.inf])
