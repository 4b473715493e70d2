"""Interim chances against the whole grid of outcomes, or against studies simulated value by value."""

import json

import numpy as np
import pytest
from compare import close, ends
from scipy import integrate, stats

import predecide as pre
from examples import binomial

UNIFORM = pre.Prior.beta(1, 1)
STUDIES = 200_000


def chance(fit, **question):
    return pre.interim(fit, **question).probability_of_success


def assert_near_simulation(result, wins):
    error = np.hypot(result.std_error, wins.std() / np.sqrt(wins.size))
    assert result.probability_of_success == pytest.approx(wins.mean(), abs=4 * error + 1e-6)


def by_grid(treated, control, sizes, margin, level):
    """Uniform priors make each density a polynomial, so a Gauss rule gives every final probability exactly."""
    (x, n), (y, m), (i, j) = treated, control, (np.arange(size + 1)[:, None] for size in sizes)
    nodes, weights = np.polynomial.legendre.leggauss(300)
    low, high = max(0, -margin), min(1, 1 - margin)
    rates = low + (high - low) * (nodes + 1) / 2
    others = stats.beta(1 + y + j, 1 + m - y + sizes[1] - j)
    ahead = stats.beta.sf(rates + margin, 1 + x + i, 1 + n - x + sizes[0] - i)
    final = ahead @ (others.pdf(rates) * weights * (high - low) / 2).T + others.cdf(low).T
    masses = (
        stats.betabinom.pmf(np.arange(size + 1), size, 1 + a, 1 + b - a)
        for size, (a, b) in zip(sizes, (treated, control), strict=True)
    )
    return next(masses) @ (final >= level - 1e-12) @ next(masses)


@pytest.mark.parametrize(
    ("treated", "control", "sizes", "margin", "level"),
    [
        ((20, 50), (14, 50), (200, 200), 0, 0.975),
        ((0, 3), (0, 40), (250, 7), 0, 0.9),
        ((9, 9), (1, 2), (3, 260), 0, 0.99),
        ((5, 10), (5, 10), (30, 30), 0, 0.5),
        ((2, 10), (6, 10), (40, 50), 0, 0.2),
        ((20, 50), (14, 50), (150, 180), 0.05, 0.9),
        ((1, 2), (1, 2), (90, 100), -0.3, 0.95),
        ((3, 4), (0, 3), (60, 70), 0.4, 0.8),
    ],
)
def test_two_binomial_arms(treated, control, sizes, margin, level):
    arms, expected = (
        (binomial(*treated, UNIFORM), binomial(*control, UNIFORM)),
        by_grid(treated, control, sizes, margin, level),
    )
    found = chance(pre.difference(*arms), future=sizes[0], future_control=sizes[1], above=margin, probability=level)
    assert found == close(expected, 1e-10)


def test_each_group_of_two_arms_gets_its_own_answer_and_a_bad_one_is_skipped():
    fit = pre.difference(binomial([12, 0, 300], [30, 0, 1000]), binomial(25, 100))
    for final in ({"above": 0, "probability": 0.9}, {"above": -0.05, "probability": 0.9}, {"above": 0, "alpha": 0.1}):
        result = pre.interim(fit, future=[[0], [60]], **final)
        alone = [[chance(fit[key], future=size, **final) for key in (0, 2)] for size in (0, 60)]
        assert result.probability_of_success[:, [0, 2]] == close(np.array(alone), 1e-10)
        assert np.isnan(result.probability_of_success[:, 1]).all()
        assert "Skipped" in str(result)


@pytest.mark.parametrize("shape", [(0.5, 0.5), (40, 700), (3000, 2)])
@pytest.mark.parametrize("trials", [7, 900, 30_000])
def test_beta_binomial_tails(shape, trials):
    masses = stats.betabinom.pmf(np.arange(trials + 1), trials, *shape)
    cuts = np.searchsorted(masses.cumsum(), [1e-60, 1e-6, 0.3, 0.8]).clip(0, trials - 1)
    total = binomial(0, 0, pre.Prior.beta(*shape)).predict_total(trials)
    assert total.cdf(cuts) == close(masses.cumsum()[cuts], 1e-8)
    assert total.sf(cuts) == close(masses[::-1].cumsum()[::-1][cuts + 1], 1e-8)


def test_a_range_of_prior_sizes_finds_the_highest_tooth():
    n = np.geomspace(1, 60, 4000)[:, None]
    a, b, more = 0.2 * n + 14, 0.8 * n + 16, np.arange(41)
    wins = stats.beta.sf(0.3, a + more, b + 40 - more) >= 0.9
    dense = (stats.betabinom.pmf(more, 40, a, b) * wins).sum(axis=1)
    fit = binomial(14, 30, pre.Prior(mean=0.2, n=pre.between(1, 60)))
    assert ends(chance(fit, future=40, above=0.3, probability=0.9)) == pytest.approx(
        (dense.min(), dense.max()), abs=2e-4
    )


def test_a_settled_study_says_so():
    for successes, outcome in ((30, "succeed"), (1, "fail")):
        assert f"it will {outcome}" in str(pre.interim(binomial(successes, 32), future=5, above=0.3, probability=0.9))
    assert "Whatever" not in str(pre.interim(binomial(12, 32), future=5, above=0.3, probability=0.9))


def test_an_estimate_counts_as_one_study():
    question = {"above": 0, "alpha": 0.025}
    final_scores = stats.norm(1.2 * np.sqrt([2, 1.5]), np.sqrt([1, 0.5]))
    found = chance(pre.Normal().from_estimate(1.2, 1), future=[1, 0.5], **question)
    assert found == close(final_scores.sf(stats.norm.isf(0.025)))
    vague = pre.Normal(pre.Prior(mean=0, n=1e-9)).from_estimate(1.2, 1, df=10**6)
    result = pre.interim(vague, future=1, **question)
    assert result.probability_of_success == pytest.approx(found[0], abs=4 * result.std_error)


def test_a_certain_prior_gives_conditional_power():
    result = pre.interim(binomial(9, 25, pre.Prior(mean=0.45, n=np.inf)), future=35, above=0.3, alpha=0.025)
    assert result.probability_of_success == close(stats.binom.sf(16, 35, 0.45))
    fit = pre.Normal(pre.Prior(mean=1, n=np.inf), sd=4).from_summary(n=40, mean=1.4)
    assert chance(fit, future=60, above=0, alpha=0.025) == close(
        stats.norm.sf(stats.norm.isf(0.025) * 40, 56 + 60, 4 * np.sqrt(60))
    )


@pytest.mark.parametrize(
    "question",
    [
        {"about": "mean", "above": 0.5, "probability": 0.3},
        {"about": "mean", "above": 0, "alpha": 0.05},
        {"about": "next", "below": 4, "probability": 0.9},
        {"about": "sd", "below": 2.5, "probability": 0.8},
        {"about": "sd", "below": 2.5, "alpha": 0.2},
    ],
)
def test_a_normal_prior_on_mean_and_sd(question):
    rng, values = np.random.default_rng(1), np.array([2.1, -0.4, 1.3, 3.9, 0.2])

    def posterior(x):
        n, mean = x.shape[-1], x.mean(axis=-1)
        return n * mean / (n + 3), n + 3, n * x.var(axis=-1) + 4 * 2**2 + 3 * n / (n + 3) * mean**2, n + 4

    mean, n, scatter, df = posterior(values)
    sd = np.sqrt(scatter / rng.chisquare(df, (STUDIES, 1)))
    later = mean + sd * (rng.normal(size=(STUDIES, 1)) / np.sqrt(n) + rng.normal(size=(STUDIES, 6)))
    everything = np.hstack([np.tile(values, (STUDIES, 1)), later])
    mean, n, scatter, df = posterior(everything)
    if "alpha" in question:
        mean, n, scatter, df = everything.mean(axis=1), 11, 11 * everything.var(axis=1), 10
    final = {
        "mean": lambda: stats.t.sf(question["above"], df, mean, np.sqrt(scatter / df / n)),
        "next": lambda: stats.t.cdf(4, df, mean, np.sqrt(scatter / df * (1 + 1 / n))),
        "sd": lambda: stats.chi2.sf(scatter / 2.5**2, df),
    }[question["about"]]()
    fit = pre.Normal(pre.Prior(mean=0, n=3, data_sd=2, data_df=4)).fit(values)
    wins = final >= question.get("probability", 1 - question.get("alpha", 0))
    assert_near_simulation(pre.interim(fit, future=6, **question), wins)


@pytest.mark.parametrize(("units", "limit"), [(1, 30), (12, 5), (12, 900), (2500, 0.4)], ids=str)
def test_follow_up(units, limit):
    rng, studies = np.random.default_rng(2), min(STUDIES, 10**7 // units)
    times = rng.exponential(size=(studies, units)) / rng.gamma(3, 1 / 60, (studies, 1))
    failures, time = 3 + (times < limit).sum(axis=1), 60 + np.minimum(times, limit).sum(axis=1)
    fit = pre.Exponential().from_summary(events=3, exposure=60)
    result = pre.interim(fit, future=units, follow_up=limit, about="rate", above=0.03, probability=0.8)
    assert_near_simulation(result, stats.gamma.sf(0.03 * time, failures) >= 0.8)
    assert (result.std_error > 0) == (units > 2000)


@pytest.mark.parametrize("sizes", [(0, 9), (9, 0), (0, 0), (1, 300)])
def test_two_exponential_arms_when_one_is_finished(sizes):
    rng = np.random.default_rng(3)
    (d, t), (e, u) = (
        (events + size, time + rng.gamma(size, 1 / rng.gamma(events, 1 / time, STUDIES)))
        for (events, time), size in zip([(6, 500), (9, 300)], sizes, strict=True)
    )
    fit = pre.difference(*(pre.Exponential().from_summary(*arm) for arm in [(6, 500), (9, 300)]))
    result = pre.interim(fit, future=sizes[0], future_control=sizes[1], about="mean", above=0, probability=0.95)
    assert_near_simulation(result, stats.beta.cdf(t / (t + u), d, e) >= 0.95)


def later_units(values, future, rng, studies):
    """All the units of simulated studies, drawn from the posterior of the mean and covariance."""
    n, size = values.shape
    roots = np.linalg.cholesky(stats.invwishart.rvs(n - 1, np.cov(values.T) * (n - 1), studies, random_state=rng))
    noise = rng.normal(size=(studies, 1, size)) / np.sqrt(n) + rng.normal(size=(studies, future, size))
    units = np.concatenate(
        [np.broadcast_to(values, (studies, n, size)), values.mean(axis=0) + noise @ roots.mT], axis=1
    )
    centred = units - units.mean(axis=1, keepdims=True)
    return units.mean(axis=1), centred.mT @ centred


@pytest.mark.parametrize("future", [1, 3, 25])
def test_distance_in_four_dimensions(future):
    from scipy.optimize import brentq

    rng = np.random.default_rng(4)
    values, n, j = rng.normal(size=(9, 4)) @ rng.normal(size=(4, 4)), 9 + future, np.arange(3000)
    means, scatters = later_units(values, future, rng, 60_000)
    q = n * np.einsum("si,si->s", means, np.linalg.solve(scatters, means[..., None])[..., 0])
    turn = brentq(lambda q: stats.nbinom.pmf(j, (n - 1) / 2, 1 / (1 + q)) @ stats.chi2.cdf(n, 4 + 2 * j) - 0.4, 0.01, 9)
    fit = pre.MultivariateNormal().fit(values)
    result = pre.interim(fit, future=future, about="distance", target=[0] * 4, above=1, probability=0.6)
    assert 0.005 < result.probability_of_success < 0.995
    assert_near_simulation(result, q >= turn)


@pytest.mark.parametrize("future", [2, 12])
def test_every_mean_passes_its_mark(future):
    rng = np.random.default_rng(5)
    values = rng.normal(size=(10, 3)) @ [[1, 0.5, 0], [0, 1, -0.6], [0, 0, 1]]
    values += [0.5, 0.7, 9] - values.mean(axis=0)
    fit = pre.MultivariateNormal().fit(dict(zip("abc", values.T, strict=True)))
    result = pre.interim(fit, future=future, about="mean", above={"a": 0, "b": 0}, probability=0.8)

    def both_positive(means, scatters, n):
        """By integrating the second t variable, given the first."""
        df, sds = n - 3, np.sqrt(np.diagonal(scatters, axis1=1, axis2=2))
        (a, b, _), rho = (means / sds * np.sqrt(n * df)).T, scatters[:, 0, 1] / sds[:, 0] / sds[:, 1]

        def given(x):
            x = a - x
            return stats.t.pdf(x, df) * stats.t.cdf(
                (b - rho * x) / np.sqrt((1 - rho**2) * (df + x**2) / (df + 1)), df + 1
            )

        return integrate.quad_vec(given, 0, np.inf, epsabs=1e-5, norm="max")[0]

    assert result.probability_now == pytest.approx(
        both_positive(values.mean(axis=0)[None], 9 * np.cov(values.T)[None], 10)[0], abs=2e-5
    )
    assert result.std_error <= 0.002
    assert_near_simulation(result, both_positive(*later_units(values, future, rng, 8000), 10 + future) >= 0.8)


def test_one_mark_with_a_known_covariance_is_the_univariate_case():
    fit = pre.MultivariateNormal().from_summary(20, [-0.3, 5], np.eye(2))
    result = pre.interim(fit, future=30, about="mean", below=[0, np.inf], cov=[[1, 0.5], [0.5, 2]], probability=0.95)
    assert result.probability_of_success == pytest.approx(0.6513743, abs=4 * result.std_error)


def test_units_and_offsets_do_not_matter():
    def at(offset, unit):
        fit = pre.Normal().from_summary(n=8, mean=offset + 9.25 * unit, sd=1.5 * unit)
        return chance(fit, future=12, below=offset + 10 * unit, probability=0.95)

    assert [at(2.0**30, 1), at(0, 1e-100), at(0, 1e100)] == close([at(0, 1)] * 3, 1e-9)


@pytest.mark.parametrize(
    ("fit", "question", "named"),
    [
        (lambda: pre.Weibull().fit([3, 5, 9, 4]), {"above": 1, "about": "rate"}, "'shape'"),
        (lambda: pre.LogNormal().fit([3, 5, 9, 4]), {"above": 1, "probability": None, "alpha": 0.1}, "probability="),
        (lambda: pre.Gamma().fit([3, 5, 9, 4]), {"above": 1, "about": "next", "future": 10**6}, "2,000"),
        (lambda: pre.DistributionFree().fit([3, 5, 9, 4]), {"above": 1}, "parametric"),
        (lambda: pre.Binomial(), {"above": 0.5}, "must be a fit"),
        (lambda: pre.ratio(binomial(3, 9), binomial(4, 9)), {"above": 0}, "positive"),
        (lambda: pre.difference(binomial(3, 9), binomial(4, 9)), {"above": 0, "names": ["a"]}, "two different names"),
        (lambda: pre.Normal(sd=1).fit([3]), {"above": 1, "about": "sd"}, "'mean', 'next'"),
        (lambda: pre.Exponential().fit([3, 4]), {"above": 1, "about": "mean", "at_risk": 1}, "at_risk"),
        (lambda: pre.difference(binomial(3, 9), binomial(4, 9)), {"above": 0, "about": "next"}, "about"),
        (lambda: pre.difference(binomial(3, 9), binomial(4, 9)), {"above": 0, "future": 10**9}, "future"),
        (lambda: binomial(3, 9), {"above": 0.5, "target": [1]}, "target"),
        (lambda: pre.MultivariateNormal().from_summary(9, [0, 0], np.eye(2)), {"above": 1}, "about"),
        (
            lambda: pre.MultivariateNormal().from_summary(9, [0, 0], np.eye(2)),
            {"above": 1, "about": "distance", "target": [0, 0], "cov": [[1, 2], [2, 1]]},
            "cov",
        ),
    ],
)
def test_refusals_name_what_is_offered(fit, question, named):
    with pytest.raises(pre.InputError, match=named):
        pre.interim(fit(), **{"future": 5, "probability": 0.9} | question)


@pytest.mark.parametrize("future", [0, 12, np.inf, [0, 12, np.inf]], ids=str)
@pytest.mark.parametrize(
    ("fit", "question"),
    [
        (lambda: binomial(3, 9, pre.Prior(mean=pre.between(0.1, 0.6), n=4)), {"above": 0.3}),
        (lambda: pre.Poisson().from_summary([3, 0, 9], [2, 0, 5]), {"below": 2}),
        (lambda: pre.Normal(sd=2).fit([3, 5]), {"above": 3}),
        (lambda: pre.Exponential().from_summary(4, 90), {"about": "next", "above": 2, "follow_up": 9}),
        (lambda: pre.difference(binomial(3, 9), binomial(4, 9)), {"below": 0}),
    ],
)
def test_every_shape_of_answer_prints_exports_and_has_a_chart(fit, question, future):
    result = pre.interim(fit(), future=future, probability=0.9, **question)
    assert result.claim in str(result)
    assert "nan" not in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["claim"] == result.claim
    assert result.claim in result.chart().title
    assert len(result.to_frame()) >= np.size(future)
