"""A family from outside the package works in every analysis. The witness is a plain grid over SciPy's density."""

from typing import ClassVar

import numpy as np
import pytest
from pareto import Pareto
from pytest import approx
from scipy import optimize, special, stats

import predecide as pre
from predecide import losses

CLAIMS = stats.lomax(2.5, scale=40).rvs(30, random_state=1)
SCALE, SHAPE = np.exp(np.meshgrid(np.linspace(-5, 10, 450), np.linspace(-3, 6, 270)))
AT_NODES = stats.lomax(SHAPE, scale=SCALE)


def weights(values, running=()):
    terms = [*map(AT_NODES.logpdf, values), *map(AT_NODES.logsf, running)]
    return special.softmax(sum(terms) - 0.5 * np.log(SHAPE / 3) ** 2)


def test_predictions():
    fit, posterior = Pareto().fit(CLAIMS), weights(CLAIMS)
    assert fit.predict().sf([5, 60, 400]) == approx(
        [np.sum(posterior * AT_NODES.sf(x)) for x in (5, 60, 400)], rel=2e-3
    )
    assert np.sum(posterior * AT_NODES.cdf(fit.predict().ppf(0.9))) == approx(0.9, abs=3e-4)
    assert fit.predict_count(10, above=60).cdf(0) == approx(np.sum(posterior * AT_NODES.cdf(60) ** 10), rel=3e-3)
    limit = fit.tolerance_interval(0.9, 0.95, side="upper")[1]
    assert posterior[AT_NODES.ppf(0.9) < limit].sum() == approx(0.95, abs=0.003)
    low, high = fit.tolerance_interval(0.8, 0.9)
    assert posterior[AT_NODES.cdf(high) - AT_NODES.cdf(low) > 0.8].sum() == approx(0.9, abs=0.005)
    assert np.sum(posterior * AT_NODES.cdf(fit.predict_order(5, 5).median()) ** 5) == approx(0.5, abs=0.002)
    assert (fit.predict().mean(), fit.predict().ppf(0)) == (np.inf, 0)


def test_a_total_against_simulation():
    rng = np.random.default_rng(0)
    node = rng.choice(SHAPE.size, 200_000, p=weights(CLAIMS).ravel())
    totals = (SCALE.flat[node] * rng.pareto(SHAPE.flat[node], (6, len(node)))).sum(axis=0)
    assert Pareto().fit(CLAIMS).predict_total(6).cdf(np.quantile(totals, [0.1, 0.5, 0.9])) == approx(
        [0.1, 0.5, 0.9], abs=0.006
    )


def test_censored_rows():
    fit = Pareto().fit([*CLAIMS, 90, 90], censored=[0] * 30 + [1, 1])
    assert fit.predict().sf(60) == approx(np.sum(weights(CLAIMS, [90, 90]) * AT_NODES.sf(60)), rel=2e-3)


def test_decide():
    chance = np.sum(weights(CLAIMS) * AT_NODES.sf(60))
    found = pre.decide(Pareto().fit(CLAIMS).predict(), 60, losses.Constant(under=10))
    assert found.expected_loss == approx({"above": 1 - chance, "below": 10 * chance}, rel=2e-3)
    best = pre.estimate(Pareto().fit(CLAIMS).posterior("shape"), losses.Quadratic()).value
    assert best == approx(np.sum(weights(CLAIMS) * SHAPE), rel=0.01)


def test_compare():
    fit = Pareto().fit([*CLAIMS, *3 * CLAIMS], by=["a"] * 30 + ["b"] * 30)
    rng = np.random.default_rng(0)
    node = rng.choice(SHAPE.size, (2, 400_000), p=weights(CLAIMS).ravel())
    a, b = SCALE.flat[node] * rng.pareto(SHAPE.flat[node])
    assert pre.compare(fit, m=1).probability_largest[1] == approx(np.mean(3 * b > a), abs=0.003)


@np.errstate(over="ignore")
def test_select_and_outliers():
    values = np.append(CLAIMS[:12], 1e6)
    others = [weights(np.delete(values, row)) for row in range(13)]
    fit = Pareto().fit(values)
    found = pre.select({"pareto": fit, "exponential": pre.Exponential().fit(values)})
    loo = sum(np.log(np.sum(each * AT_NODES.pdf(x))) for each, x in zip(others, values, strict=True))
    assert (found.best, found.loo["pareto"]) == ("pareto", approx(loo, abs=0.02))
    peak = optimize.minimize(lambda x: -stats.lomax(np.exp(x[1]), scale=np.exp(x[0])).logpdf(values).sum(), [1, 0])
    assert found.log_likelihood["pareto"] == approx(-peak.fun, abs=1e-3)
    odd = pre.outliers(fit)
    assert (odd.most_extreme, odd.p_value) == (12, approx(13 * 2 * np.sum(others[12] * AT_NODES.sf(1e6)), rel=0.05))
    assert pre.influence(fit).most_influential == 12


class FirstKind(pre.CustomFamily):
    """Its support moves with a parameter, so its likelihood has a cliff."""

    parameters: ClassVar = {"least": "log", "shape": "log"}
    support = (0, np.inf)

    def logpdf(self, x, least, shape):
        return np.where(x < least, -np.inf, np.log(shape / x) + shape * np.log(least / x))

    def sf(self, x, least, shape):
        return np.minimum(least / x, 1) ** shape

    def isf(self, p, least, shape):
        return least * p ** (-1 / shape)


def test_a_support_that_moves():
    """The logs are shifted exponential, whose predictive tail is n/(n + 1) × (1 + gap/excess)^(1 − n)."""
    values = 5 * (1 + CLAIMS / 40)
    gaps = np.log(values / values.min())
    expected = 30 / 31 * (1 + np.log(12 / values.min()) / gaps.sum()) ** -29
    assert FirstKind().fit(values).predict().sf(12) == approx(expected, abs=0.002)


def test_an_improper_posterior_is_refused():
    class Flat(Pareto):
        def log_prior(self, scale, shape):
            return 0.0

    with pytest.raises(pre.InputError, match="log_prior"):
        Flat().fit(np.linspace(1, 2, 10))


def test_backtest_and_monitor():
    """The largest claim's rank among the others, and the upper limit, from the plain grid."""
    values = np.sort(CLAIMS)
    assert pre.backtest(Pareto(), values).pit[-1] == approx(
        np.sum(weights(values[:-1]) * AT_NODES.cdf(values[-1])), abs=2e-3
    )
    high = pre.monitor(Pareto().fit(values), [10.0], side="upper", level=0.9).high[0]
    assert np.sum(weights(values) * AT_NODES.cdf(high)) == approx(0.9, abs=2e-3)
