"""Intervals, ratios, mixtures and other families in `interim`, against enumeration and plain simulation."""

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre

RUNS = 200_000
RATES = (np.arange(4000) + 0.5) / 4000


def chance(fit, **question):
    return pre.interim(fit, **question).probability_of_success


def near(wins):
    return pytest.approx(np.mean(wins), abs=0.006)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(
    ("contrast", "claim"),
    [
        (pre.difference, {"above": -0.3, "below": 0.25}),
        (pre.ratio, {"below": 1.5}),
        (pre.ratio, {"above": 0.5, "below": 2}),
    ],
)
def test_two_binomial_arms_by_every_ending(contrast, claim):
    more, move = np.arange(21), np.add if contrast is pre.difference else np.multiply
    treated, control = (stats.beta(x + 0.5 + more[:, None], 40.5 - x - more[:, None]) for x in (9, 8))
    inside = treated.cdf(move(RATES, claim["below"])) - treated.cdf(move(RATES, claim.get("above", 0)))
    wins = inside @ control.pdf(RATES).T / len(RATES) >= 0.9
    expected = stats.betabinom.pmf(more, 20, 9.5, 11.5) @ wins @ stats.betabinom.pmf(more, 20, 8.5, 12.5)
    fit = contrast(*(pre.Binomial().from_summary(x, 20) for x in (9, 8)))
    assert chance(fit, future=20, probability=0.9, **claim) == close(expected)


def test_the_score_test_of_a_risk_ratio():
    """The likeliest rates under the null come from a grid."""
    more = np.arange(16)
    x, y = (4 + more)[:, None, None], (9 + more)[:, None]
    fitted = RATES[np.argmax(stats.binom.logpmf(x, 35, 0.9 * RATES) + stats.binom.logpmf(y, 35, RATES), axis=-1)]
    error = np.sqrt((0.9 * fitted * (1 - 0.9 * fitted) + 0.81 * fitted * (1 - fitted)) / 35)
    wins = (x[..., 0] - 0.9 * y[:, 0]) / 35 / error <= stats.norm.ppf(0.05)
    expected = stats.betabinom.pmf(more, 15, 4.5, 16.5) @ wins @ stats.betabinom.pmf(more, 15, 9.5, 11.5)
    fit = pre.ratio(*(pre.Binomial().from_summary(x, 20) for x in (4, 9)))
    assert chance(fit, future=15, below=0.9, alpha=0.05) == close(expected)


def test_two_exact_one_sided_tests():
    totals = 32 + np.arange(91)
    wins = (stats.binom.sf(totals - 1, 150, 0.4) <= 0.05) & (stats.binom.cdf(totals, 150, 0.6) <= 0.05)
    outlook = pre.interim(pre.Binomial().from_summary(32, 60), future=90, above=0.4, below=0.6, alpha=0.05)
    assert outlook.probability_of_success == close(stats.betabinom.pmf(totals - 32, 90, 32.5, 28.5) @ wins)
    assert "two one-sided tests" in str(outlook)
    assert "is 0%." in str(pre.interim(pre.Binomial().from_summary(3, 6), future=9, above=0.4, below=0.6, alpha=0.05))


def final_normal(rng, n, mean, sd, more, runs=RUNS):
    """The final mean and squared standard error, from raw values."""
    sigma = sd * np.sqrt((n - 1) / rng.chisquare(n - 1, runs))
    values = rng.normal(rng.normal(mean, sigma / np.sqrt(n)), sigma, (more, runs))
    final = (n * mean + values.sum(axis=0)) / (n + more)
    scatter = (n - 1) * sd**2 + n * (mean - final) ** 2 + ((values - final) ** 2).sum(axis=0)
    return final, scatter / (n + more - 1) / (n + more)


def test_equivalence_of_a_mean_with_an_unknown_sd(rng):
    mean, variance = final_normal(rng, 10, 0.2, 1.5, 12)
    law, fit = stats.t(21, mean, np.sqrt(variance)), pre.Normal().from_summary(10, 0.2, 1.5)
    doubts = law.cdf(-0.7), law.sf(0.7)
    assert chance(fit, future=12, above=-0.7, below=0.7, alpha=0.05) == near(np.maximum(*doubts) <= 0.05)
    assert chance(fit, future=12, above=-0.7, below=0.7, probability=0.95) == near(sum(doubts) <= 0.05)


def test_equivalence_of_two_means_with_sds_of_their_own(rng):
    (first, v), (second, w) = final_normal(rng, 10, 0.2, 1.5, 12, 20_000), final_normal(rng, 8, 0, 1, 12, 20_000)
    control = second + np.sqrt(w) * stats.t.ppf((np.arange(60)[:, None] + 0.5) / 60, 19)
    law = stats.t(21, first, np.sqrt(v))
    wins = np.mean(law.cdf(control + 0.8) - law.cdf(control - 0.8), axis=0) >= 0.9
    fit = pre.difference(pre.Normal().from_summary(10, 0.2, 1.5), pre.Normal().from_summary(8, 0, 1))
    assert chance(fit, future=12, above=-0.8, below=0.8, probability=0.9) == pytest.approx(wins.mean(), abs=0.012)


def test_a_normal_mean_under_a_mixture(rng):
    means, sizes, shares = np.array([[0.0], [1.0]]), np.array([[20.0], [1.0]]), np.array([[0.6], [0.4]])

    def posterior(n, mean):
        weights = shares * stats.norm.pdf(mean, means, 2 * np.sqrt(1 / n + 1 / sizes))
        return weights / weights.sum(axis=0), (sizes * means + n * mean) / (sizes + n), 2 / np.sqrt(sizes + n)

    weights, centres, sds = posterior(8, 1.2)
    part = rng.choice(2, RUNS, p=weights[:, 0])
    final = (8 * 1.2 + rng.normal(30 * rng.normal(centres[part, 0], sds[part, 0]), 2 * np.sqrt(30))) / 38
    weights, centres, sds = posterior(38, final)
    prior = pre.Prior.mixture([pre.Prior(mean=0, n=20), pre.Prior(mean=1, n=1)], [0.6, 0.4])
    fit = pre.Normal(prior, sd=2).from_summary(8, 1.2)
    assert chance(fit, future=30, above=0, probability=0.9) == near(
        (weights * stats.norm.sf(0, centres, sds)).sum(axis=0) >= 0.9
    )
    assert chance(fit, future=30, above=0, alpha=0.05) == near(final * np.sqrt(38) / 2 >= stats.norm.isf(0.05))


def test_an_interval_for_a_mean_life(rng):
    fit, rates = pre.Exponential().from_summary(12, 600), rng.gamma(12, 1 / 600, RUNS)
    lives = rng.exponential(1 / rates, (20, RUNS))
    for limit in (None, 90):
        seen = np.minimum(lives, limit or np.inf)
        law = stats.gamma(12 + (seen == lives).sum(axis=0), scale=1 / (600 + seen.sum(axis=0)))
        found = chance(fit, future=20, about="mean", above=35, below=75, probability=0.9, follow_up=limit)
        assert found == near(law.cdf(1 / 35) - law.cdf(1 / 75) >= 0.9)


def test_a_hazard_ratio_with_units_at_risk_in_each_arm(rng):
    first, second = (
        time + rng.gamma(more, 1 / rng.gamma(seen, 1 / time, RUNS))
        for seen, time, more in ((10, 700, 29), (14, 600, 24))
    )
    law = stats.betaprime(39, 38, scale=second / first)
    fit = pre.ratio(pre.Exponential().from_summary(10, 700), pre.Exponential().from_summary(14, 600))
    options = {"future": 20, "at_risk": (9, 4), "probability": 0.9}
    assert chance(fit, about="rate", below=0.8, **options) == near(law.cdf(0.8) >= 0.9)
    assert chance(fit, about="mean", above=1.25, **options) == near(law.cdf(0.8) >= 0.9)
    assert chance(fit, about="rate", above=0.4, below=1, **options) == near(law.cdf(1) - law.cdf(0.4) >= 0.9)


def test_each_measurement_has_its_own_side():
    """It is the same as a claim of "above" about minus the second."""
    fits = [
        pre.MultivariateNormal().from_summary(16, [10.9, 4.6 * s], [[2.4, 0.9 * s], [0.9 * s, 0.8]], columns=["a", "b"])
        for s in (1, -1)
    ]
    options = {"future": 0, "about": "mean", "probability": 0.9}
    mixed, plain = (
        pre.interim(fits[0], above={"a": 10}, below={"b": 5}, **options),
        pre.interim(fits[1], above=[10, -5], **options),
    )
    assert mixed.probability_now == close(plain.probability_now)
    assert "a above 10" in mixed.claim
    assert "b below 5" in mixed.claim


def test_another_family_is_refitted(rng):
    """The median of `LogNormal` is the mean of the logs, for which the answer is exact."""
    values = np.exp(rng.normal(1, 0.6, 15))
    found = pre.interim(pre.LogNormal().fit(values), future=25, about="median", above=2.2, probability=0.95)
    exact = chance(pre.Normal().fit(np.log(values)), future=25, above=np.log(2.2), probability=0.95)
    assert 0 < found.std_error < 0.012
    assert found.probability_of_success == pytest.approx(exact, abs=0.02)
    assert "standard error" in str(found)


def test_lifetimes_under_a_mixture_of_equal_parts():
    prior, options = pre.Prior.gamma(2, 90), {"future": 15, "at_risk": 3, "about": "mean", "above": 40}
    mixed, plain = (
        pre.Exponential(each).from_summary(9, 520) for each in (pre.Prior.mixture([prior] * 2, [0.3, 0.7]), prior)
    )
    assert chance(mixed, alpha=0.05, **options) == close(chance(plain, alpha=0.05, **options))
    assert chance(mixed, probability=0.9, **options) == pytest.approx(
        chance(plain, probability=0.9, **options), abs=0.02
    )


def test_the_headline_of_groups_holds_the_answer():
    fit = pre.Binomial().from_summary([2, 15, 9], [20, 20, 20], by=["a", "b", "c"])
    outlook = pre.interim(fit, future=10, above=0.5, alpha=0.05, futility=0.05)
    assert "runs from 0% for a to" in outlook.report().answer[0]
    assert list(outlook.action) == ["give up", "go on", "give up"]


@pytest.mark.parametrize(("sd", "side"), [(0.3, "above"), (1.2, "above"), (1.2, "below")])
def test_two_arms_of_another_family(rng, sd, side):
    logs = rng.normal(1.2, 0.6, 15), rng.normal(1, sd, 15)
    options = {"future": 25, "probability": 0.8}
    gap = logs[0].mean() - logs[1].mean() + (-0.2 if side == "above" else 0.2)
    fit = pre.ratio(*(pre.LogNormal().fit(np.exp(each)) for each in logs))
    expected = chance(pre.difference(*map(pre.Normal().fit, logs)), **{side: gap}, **options)
    assert chance(fit, about="median", **{side: np.exp(gap)}, **options) == pytest.approx(expected, abs=0.03)


def test_the_score_test_of_poisson_arms_with_a_margin():
    """The likeliest rates under the null come from a grid."""
    more, rates = np.arange(60), 4 * RATES
    x, y = (12 + more)[:, None, None], (14 + more)[:, None]
    fitted = rates[np.argmax(x * np.log(rates + 0.3) + y * np.log(rates) - 2 * 35 * rates, axis=-1)]
    wins = ((x[..., 0] - y[:, 0]) / 35 - 0.3) / np.sqrt((2 * fitted + 0.3) / 35) <= stats.norm.ppf(0.05)
    expected = stats.nbinom.pmf(more, 12.5, 20 / 35) @ wins @ stats.nbinom.pmf(more, 14.5, 20 / 35)
    fit = pre.difference(*(pre.Poisson().from_summary(x, 20) for x in (12, 14)))
    assert chance(fit, future=15, below=0.3, alpha=0.05) == close(expected, 1e-7)


def test_a_finished_study_whose_verdict_depends_on_the_prior():
    assert stats.beta.sf(0.22, 1 + 14, 8 + 26) < 0.95 < stats.beta.sf(0.22, 8 + 14, 8 + 26)
    model, claim = pre.Binomial(pre.Prior.beta(pre.between(1, 8), 8)), {"above": 0.22, "probability": 0.95}
    over = pre.interim(model.from_summary(14, 40), future=0, futility=0.1, **claim)
    assert over.action == "impasse"
    assert str(over).startswith("The study is over, and the verdict depends on the prior")
    assert "succeed or fail, depending on the prior" in str(pre.interim(model.from_summary(14, 40), future=0, **claim))
    several = pre.interim(model.from_summary([14, 25, 3], [40] * 3), future=0, futility=0.1, **claim)
    assert list(several.action) == ["impasse", "succeed", "give up"]
    assert "For 1 the study is over" in str(several)
    assert pre.interim(model.from_summary(14, 40), future=10, futility=0.1, **claim).action == "go on"
