"""Predictives without a prior. Example numbers are Geisser's."""

import math

import mpmath
import numpy as np
import pytest
from compare import close
from reuse_examples import SEVEN
from scipy import stats

import predecide as pre

EIGHT = [4.038, 0.094, 2.744, 0.582, 0.317, 0.031, 0.193, 0.904]


def test_classical_exponential_figure_2_2():
    fit = pre.Exponential().fit(EIGHT)
    expected = {
        "mlpd": 0.09795791173,
        "kl": 0.09795791173,
        "hinkley": 0.1309663061,
        "butler": 0.1309663061,
        "fisher": 0.3620250668,
        "plugin": 0.06749373207,
    }
    assert {method: pre.classical_predictive(fit, method).sf(3) for method in expected} == close(expected, 1e-8)


def test_classical_normal_examples_2_3_2_7_and_2_12():
    fit = pre.Normal().fit(SEVEN)
    found = [pre.classical_predictive(fit, method).sf(1.5) for method in ("mlpd", "kl", "butler", "hinkley")]
    assert found == close([0.01797105907, 0.02672302723, 0.04009922375, 0.06092424755], 1e-8)
    assert pre.classical_predictive(fit, "plugin").std() == close(np.std(SEVEN), 1e-10)
    assert pre.classical_predictive(fit, "kl", m=4).ppf(0.9) == close(fit.predict_total(4).ppf(0.9), 1e-10)


def test_classical_counts_examples_2_5_2_8_and_2_10():
    trials = pre.Binomial().from_summary(successes=3, trials=10)
    events = pre.Poisson().from_summary(events=7, exposure=4)
    for fit, method, m, expected in [
        (trials, "mlpd", 5, [0.2036519166, 0.3089436628, 0.2643624734, 0.1529114026, 0.05844212048, 0.0116884241]),
        (trials, "fisher", 5, [0.08779356299, 0.3251573058, 0.3297617247, 0.1907393557, 0.06150921584, 0.005038834961]),
        (trials, "hinkley", 5, [0.1813186813, 0.3021978022, 0.2747252747, 0.1648351648, 0.0641025641, 0.01282051282]),
        (events, "mlpd", 2, [0.04787811607, 0.1196065415, 0.1693448093, 0.1786702779]),
        (events, "butler", 2, [0.03901844231, 0.1040491795, 0.1560737692, 0.1734152992]),
    ]:
        assert pre.classical_predictive(fit, method, m=m).pmf(np.arange(len(expected))) == close(expected, 1e-8)


def book_weights(fit, method, m, size):
    """The book's powers, in exact arithmetic."""
    y, n = int(fit._summary.events), mpmath.mpf(float(fit._summary.exposure))

    def self_power(x):
        return mpmath.mpf(x) ** x

    def weight(r):
        if fit.model_name == "Binomial":
            joint = self_power(y + r) * self_power(n + m - y - r)
            return joint * (mpmath.binomial(m, r) if method == "mlpd" else 1 / (self_power(r) * self_power(m - r)))
        joint = self_power(y + r) * (m / (n + m)) ** r
        return joint * (mpmath.exp(-r) / mpmath.factorial(r) if method == "mlpd" else 1 / self_power(r))

    with mpmath.workdps(30):
        weights = [weight(r) for r in range(size)]
        total = sum(weights)
        return np.array([float(each / total) for each in weights])


@pytest.mark.parametrize("method", ["mlpd", "fisher"])
@pytest.mark.parametrize(
    ("fit", "m", "size"),
    [
        (pre.Binomial().from_summary(0, 4), 7, 8),
        (pre.Binomial().from_summary(6, 6), 1, 2),
        (pre.Binomial().from_summary(30, 100), 1500, 1501),
        (pre.Binomial().from_summary(3 * 10**8, 10**9), 20, 21),
        (pre.Poisson().from_summary(0, 2), 3, 1400),
        (pre.Poisson().from_summary(40, 2), 25, 2500),
    ],
)
def test_counts_match_exact_sums(fit, m, size, method):
    masses, found = book_weights(fit, method, m, size), pre.classical_predictive(fit, method, m)
    points = np.arange(0, min(size, 1200), 1 + size // 25)
    assert found.pmf(points) == close(masses[points], 1e-7)
    assert found.sf(points) == close([masses[k + 1 :].sum() for k in points], 1e-7)
    assert found.median() == np.searchsorted(np.cumsum(masses), 0.5)
    assert found.mean() == close(masses @ np.arange(size), 1e-7)


def test_a_vast_future_follows_the_likelihood_of_the_rate():
    found = pre.classical_predictive(pre.Binomial().from_summary(3, 10), "fisher", 10**9)
    assert found.cdf(2e8) == close(stats.beta.cdf(0.2, 4, 8), 1e-6)


def test_plug_in_counts():
    assert pre.classical_predictive(pre.Binomial().from_summary(3, 10), "plugin", 5).sf(2) == close(0.16308)
    assert pre.classical_predictive(pre.Poisson().fit([2, 4]), "plugin", 0.5).pmf(0) == close(math.exp(-1.5))
    nothing = pre.classical_predictive(pre.Poisson().fit([0, 0]), "plugin")
    assert [nothing.pmf(0), nothing.ppf(0.99)] == close([1, 0])


def test_the_prior_is_ignored_and_a_known_sd_is_used():
    fit = pre.Normal(pre.Prior(mean=50, n=9), sd=2).fit(SEVEN)
    assert pre.classical_predictive(fit, "fisher", 3).var() == close(4 * (3 + 9 / 7))
    plugin = pre.classical_predictive(fit, "plugin", 3)
    assert [plugin.mean(), plugin.var()] == close([3 * np.mean(SEVEN), 12])
    assert "no prior" in str(plugin)
    ranged = pre.classical_predictive(pre.Normal(sd=pre.between(1, 2)).fit(SEVEN), "plugin").std()
    assert [ranged.low, ranged.high] == close([1, 2])


def test_a_group_too_small_for_the_method_is_skipped():
    found = pre.classical_predictive(pre.Normal().fit([*SEVEN, 1, 2, 4], by=["a"] * 7 + ["b"] * 3), "hinkley")
    assert found.sf(1.5)[0] == close(0.06092424755)
    assert np.isnan(found.sf(1.5)[1])
    assert "b: it needs at least 4 values" in str(found)
    counts = pre.classical_predictive(pre.Poisson().from_summary([7, 0], [4, 0]), "mlpd", 2)
    assert counts.pmf(0)[0] == close(0.04787811607)
    assert np.isnan(counts.median()[1])


@pytest.mark.parametrize(
    ("fit", "method", "m", "names"),
    [
        (pre.Normal().fit(SEVEN), "fisher", 1, "no method"),
        (pre.Normal().fit(SEVEN[:3]), "hinkley", 1, "4 values"),
        (pre.Exponential().fit([2.0]), "butler", 1, "2 failures"),
        (pre.Poisson().fit([2]), "kl", 1, "no method"),
        (pre.Poisson().fit([2]), "best", 1, "method"),
        (pre.Binomial().fit([1, 0]), "mlpd", 1.5, "m must"),
        (pre.Regression("y ~ x").fit({"y": SEVEN, "x": range(7)}).at({"x": 1}), "kl", 1, "fit.predict"),
        (SEVEN, "kl", 1, "fit must"),
    ],
)
def test_bad_input(fit, method, m, names):
    with pytest.raises(pre.InputError, match=names):
        pre.classical_predictive(fit, method, m)


def test_a_model_that_does_not_suit_the_data_is_still_flagged():
    fit = pre.Poisson().fit([0, 7, 2, 15, 1, 4, 0, 9, 3, 22])
    assert "NegativeBinomial" in str(pre.classical_predictive(fit, "butler"))


def test_the_refusal_of_an_average_does_not_call_it_normal():
    with pytest.raises(pre.InputError, match="an average of families"):
        pre.classical_predictive(pre.Auto().fit([9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6]), "kl")
