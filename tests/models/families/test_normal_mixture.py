"""Mixtures of normal distributions."""

import numpy as np
import pytest
from compare import close
from scipy import optimize, stats

import predecide as pre

RNG = np.random.default_rng(5)
TWO_HUMPS = np.round(RNG.normal(size=60) + 5 * (RNG.random(60) < 0.4), 1)


def test_normal_mixture():
    values = [4.1, 4.5, 4.7, 4.8, 5.0, 5.0, 5.1, 5.3, 5.4, 5.6, 5.9, 6.3, 7.4, 8.1, 8.6, 9.0, 9.3, 9.9, 10.4, 11.2]
    fit = pre.NormalMixture(2).fit(values)
    assert fit.weights == close([0.5900211, 0.4099789], 1e-5)
    assert fit.means == close([5.124924, 9.161902], 1e-5)
    assert fit.sds == close([0.5714145, 1.243279], 1e-5)
    assert fit.log_likelihood == close(-36.38720969, 1e-8)
    assert fit.predict().sf(7) == close(0.3934626, 1e-5)


@pytest.mark.parametrize("size", [300, 6000])
def test_the_fit_is_where_a_general_optimiser_stops(size):
    rng = np.random.default_rng(size)
    values = np.where(rng.random(size) < 0.7, rng.normal(size=size), rng.normal(4.5, 1.5, size))

    def cost(p):
        return -np.log(
            p[0] * stats.norm.pdf(values, p[1], p[3]) + (1 - p[0]) * stats.norm.pdf(values, p[2], p[4])
        ).sum()

    best = optimize.minimize(cost, [0.7, 0, 4.5, 1, 1.5], method="Nelder-Mead", options={"xatol": 1e-6})
    fit = pre.NormalMixture().fit(values)
    assert [fit.weights[0], *fit.means, *fit.sds] == pytest.approx(best.x, abs=1e-4)
    assert fit.log_likelihood == close(-best.fun, 1e-10)


def test_groups_counts_updates_and_units():
    alone, (values, counts) = pre.NormalMixture().fit(TWO_HUMPS), np.unique(TWO_HUMPS, return_counts=True)
    fit = pre.NormalMixture().fit(values, counts=counts, by=["a"] * len(values))
    fit = fit.update([*(1e6 + 1e-3 * TWO_HUMPS), 1, 2], by=["b"] * 60 + ["c"] * 2)
    assert fit.means[:, 0] == close(alone.means, 1e-7)
    assert fit.sds[:, 1] == close(1e-3 * alone.sds, 1e-6)
    assert list(fit.skipped) == ["c"]
    assert fit["a"].log_likelihood == close(alone.log_likelihood)


def test_future_values_are_independent_and_the_printout_says_so():
    fit = pre.NormalMixture().fit(TWO_HUMPS)
    below = fit.weights @ stats.norm.cdf(2, fit.means, fit.sds)
    assert fit.predict_count(9, below=2).pmf(4) == close(stats.binom.pmf(4, 9, below), 1e-10)
    assert fit.prediction_interval(below**3, m=3, side="upper")[1] == close(2, 1e-7)
    assert "ignored" in str(fit)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: pre.NormalMixture(0),
        lambda: pre.NormalMixture(3).fit(TWO_HUMPS[:8]),
        lambda: pre.NormalMixture().fit([1, 1, 1, 2, 2, 2]),
        lambda: pre.NormalMixture().fit([1, 1.1, 1.2, 0.9, 0.8, 1.05, 50]),
        lambda: pre.NormalMixture().fit(TWO_HUMPS).predict_fraction(above=1),
        lambda: pre.NormalMixture().fit(TWO_HUMPS).tolerance_interval(0.9),
        lambda: pre.NormalMixture().fit(TWO_HUMPS).posterior("mean"),
    ],
)
def test_bad_input(ask):
    with pytest.raises(pre.InputError):
        ask()


def test_select_the_number_of_components():  # Longford 5.3
    """BIC from scikit-learn's GaussianMixture."""
    random = np.random.RandomState(6)
    values = np.r_[random.normal(0, 1, 50), random.normal(7, 1.5, 30)]
    found = pre.select(
        {name: pre.NormalMixture(k).fit(values) for name, k in [("one", 1), ("two", 2)]}, criterion="bic"
    )
    assert (found.best, found.parameters) == ("two", {"one": 2, "two": 5})
    assert found.bic == pytest.approx({"one": 445.3068, "two": 380.0595}, rel=1e-4)
