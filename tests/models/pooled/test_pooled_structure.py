"""Pooling in every family, against sums over grids written here, and what the checks and updates get from it."""

import pickle

import numpy as np
import polars as pl
import pytest
from pareto import Pareto
from scipy import special, stats

import predecide as pre
from predecide.models.pooled.conditional import SCORES, EffectTable

GROUP = np.repeat(np.arange(5), 6)
RNG = np.random.default_rng(3)
EFFECT = np.array([-0.7, 0.1, 0.9, 0.3, -0.2])[GROUP]
TIMES, NOISE, X = np.exp(EFFECT) * RNG.weibull(2, 30), RNG.normal(0, 0.5, 30), RNG.normal(size=30)
CLAIMS, COUNTS = np.exp(EFFECT) * RNG.pareto(3, 30), RNG.poisson(np.exp(1 + EFFECT + 0.4 * X))
LOGS = np.linspace(-7, 6, 261)


def by_grid(log_likelihood, others, log_prior):
    """The joint weights of (common value, sd, other parameter), and group 0's of (own value, other parameter)."""
    rows = log_likelihood(LOGS[:, None, None], others[:, None])
    each = np.exp(rows.reshape(len(LOGS), len(others), 5, 6).sum(axis=-1))
    sds = np.arange(0.02, 4, 0.04)
    kernel = special.softmax(-(((LOGS - LOGS[40:-40:2, None, None]) / sds[:, None]) ** 2) / 2, axis=-1)
    marginals = np.tensordot(kernel, each, 1)
    weights = marginals.prod(axis=-1) * np.exp(log_prior(sds[:, None], others))
    weights /= weights.sum()
    own = each[..., 0] * np.tensordot(kernel, weights / (marginals[..., 0] + 1e-300), ((0, 1), (0, 1)))
    return sds, weights, own, np.tensordot(kernel, weights, ((0, 1), (0, 1)))


def lomax(log_scale, log_shape):
    return stats.lomax(np.exp(log_shape), scale=np.exp(log_scale))


def weibull(log_scale, log_shape):
    return stats.weibull_min(np.exp(log_shape), scale=np.exp(log_scale))


@pytest.mark.parametrize("name", ["Pareto", "censored Weibull"])
def test_a_family_with_a_shape(name):
    if name == "Pareto":
        law, shapes, values, logs = lomax, np.linspace(-1.5, 5, 40), CLAIMS, np.log(CLAIMS)
        scale = max(logs.std(ddof=1), logs.reshape(5, 6).mean(axis=1).std(ddof=1))
        family, columns = Pareto(), {}
        grid = by_grid(
            lambda *at: law(*at).logpdf(values),
            shapes,
            lambda sd, k: stats.cauchy.logpdf(sd / scale) - (k - np.log(3)) ** 2 / 2,
        )
    else:
        law, shapes, values = weibull, np.linspace(-0.5, 1.7, 30), np.minimum(TIMES, 1.8)
        family, columns = pre.Weibull(), {"censored": TIMES > 1.8}
        grid = by_grid(
            lambda *at: np.where(TIMES > 1.8, law(*at).logsf(values), law(*at).logpdf(values)),
            shapes,
            lambda sd, k: -(sd**2) / 2 + 0 * k,
        )
    (sds, weights, own, new), fit = grid, family.fit(values, by=GROUP, pool=True, **columns)
    laws = law(LOGS[:, None], shapes)
    assert fit.posterior("between_sd").cdf(0.6) == pytest.approx(weights[:, sds < 0.6].sum(), abs=0.005)
    assert fit.predict().cdf(0.4)[0] == pytest.approx(np.sum(own * laws.cdf(0.4)), abs=0.003)
    assert fit.new_group().predict().cdf(1.5) == pytest.approx(np.sum(new * laws.cdf(1.5)), abs=0.003)
    left = np.sum(own * -np.expm1(laws.logsf(0.7) - laws.logsf(0.5)), where=own > 1e-12)
    assert fit[0].predict(age=0.5).cdf(0.2) == pytest.approx(left, abs=0.003)
    assert fit.predict_failures(0.2, [0.5], counts=10).mean()[0] == pytest.approx(10 * left, abs=0.03)
    if name == "censored Weibull":  # the share of all batches' units that fail by a time, given the shared parameters
        z = stats.norm.ppf((np.arange(60) + 0.5) / 60)
        at = np.nonzero(weights > 1e-7)
        shares = law(LOGS[40:-40:2][at[0], None] + sds[at[1], None] * z, shapes[at[2], None]).cdf(0.3).mean(axis=1)
        batches = family.fit(values, batch=GROUP, **columns)
        assert batches.predict_fraction(below=0.3).cdf(0.2) == pytest.approx(weights[at] @ (shares < 0.2), abs=0.007)
        pair = np.convolve(*[np.diff(batches.predict().cdf(np.linspace(0, 2, 201)))] * 2)[:199].sum()
        assert batches.predict_total(2).cdf(2) == pytest.approx(pair, abs=0.04)  # the pair shares its parameters


def test_counts_with_a_covariate():
    slopes, x = np.linspace(-0.4, 1.2, 41), (X - X.mean()) / X.std()
    sds, weights, own, _ = by_grid(
        lambda level, slope: stats.poisson.logpmf(COUNTS, np.exp(level + slope * x)),
        slopes,
        lambda sd, slope: -(sd**2) / 2 - (slope / 2.5) ** 2 / 2,
    )
    fit = pre.Regression("y ~ x + (1 | g)", family=pre.Poisson()).fit({"y": COUNTS, "x": x, "g": GROUP})
    assert fit.coefficients["x"] == pytest.approx(weights.sum(axis=(0, 1)) @ slopes, abs=0.002)
    assert fit.posterior("sd[g]").cdf(0.6) == pytest.approx(weights[:, sds < 0.6].sum(), abs=0.005)
    expected = np.sum(own * stats.poisson.cdf(2, np.exp(LOGS[:, None] + slopes)))
    assert fit.predict({"x": 1, "g": 0}).cdf(2) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(("groups", "sd"), [(300, 0), (300, 0.5), (2500, 0.6)])
def test_many_groups(groups, sd):
    """They take a polynomial for the likelihood, and fewer nodes."""
    rng = np.random.default_rng(0)
    trials = rng.integers(20, 60, groups)
    successes = rng.binomial(trials, special.expit(rng.normal(-1.5, sd, groups)))
    fit = pre.Binomial().from_summary(successes, trials, pool=True)
    spread = fit.posterior("between_sd")
    edges = np.linspace(spread.ppf(1e-6) * (sd > 0), spread.ppf(1 - 1e-6), 25)
    sds, z = (edges[1:] + edges[:-1]) / 2, np.linspace(-5, 5, 41)
    middle = special.logit(fit.new_group().posterior("rate").median())
    rates = special.expit(middle + np.linspace(-3.5, 3.5, 21)[:, None, None] / groups**0.5 + sds[:, None] * z)
    (y, n), copies = np.unique([successes, trials], axis=1, return_counts=True)
    each = stats.norm.pdf(z) * np.exp(np.multiply.outer(y, np.log(rates)) + np.multiply.outer(n - y, np.log1p(-rates)))
    weights = special.softmax(np.tensordot(copies, np.log(each.sum(axis=-1)), 1) - sds**2 / 2)
    assert spread.cdf(edges[1:]) == pytest.approx(np.cumsum(weights.sum(axis=0)), abs=0.007)
    own = weights[..., None] * special.softmax(np.log(each[np.argmax((y == successes[0]) & (n == trials[0]))]), axis=-1)
    mean, rate = np.sum(own * rates), fit.posterior("rate")
    assert rate.mean()[0] == pytest.approx(mean, rel=0.002)
    assert rate.std()[0] == pytest.approx(np.sqrt(np.sum(own * (rates - mean) ** 2)), rel=0.02)


def test_a_density_that_ends_in_a_cliff():
    table = EffectTable(lambda x: np.where(x < 1, 5 * x, -np.inf), np.zeros((1, 1)), np.ones((1, 1)))
    assert table.log_integral().item() == pytest.approx(5 - np.log(5), abs=1e-3)
    assert table.quantiles().ravel()[4:] == pytest.approx(1 + special.log_ndtr(SCORES[4:]) / 5, abs=2e-3)


def test_no_events_at_all():
    """The default prior keeps the common rate from running off to 0."""
    for fit in (
        pre.Binomial().from_summary([0, 0, 0], [20, 30, 50], pool=True),
        pre.Poisson().from_summary([0, 0, 0], [20, 30, 50], pool=True),
    ):
        alone = stats.gamma(0.5, scale=0.01).ppf(0.95)
        assert alone / 2 < fit.new_group().posterior("rate").ppf(0.95) < 2 * alone


def test_a_lognormal_is_a_normal_of_the_logs():
    logs, values = (model.fit(y, batch=GROUP) for model, y in [(pre.Normal(), np.log(TIMES)), (pre.LogNormal(), TIMES)])
    assert np.log(values.prediction_interval()) == pytest.approx(logs.prediction_interval(), abs=0.02)
    by_formula = pre.Regression("log(y) ~ (1 | g)").fit({"y": TIMES, "g": GROUP})
    assert by_formula.predict().interval() == pytest.approx(values.prediction_interval(), rel=0.02)


def test_a_meta_analysis_is_the_model_of_small_areas():
    effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    fit, areas = pre.Normal().from_estimate(effects, errors, pool=True), pre.small_areas(effects, se=errors)
    assert fit.posterior("mean").cdf(10) == pytest.approx(areas.posterior().cdf(10), abs=0.002)
    assert "8 estimates" in str(fit.new_group())


@pytest.mark.parametrize(
    ("fit", "name", "nothing"),
    [
        (lambda: pre.Poisson().fit(COUNTS, by=GROUP, pool=True), "rate", lambda p: pre.Poisson(p).from_summary(0, 0)),
        (
            lambda: pre.Exponential().fit(TIMES, by=GROUP, pool=True),
            "mean",
            lambda p: pre.Exponential(p).from_summary(0, 0),
        ),
        (lambda: pre.Normal().fit(EFFECT + NOISE, batch=GROUP), "mean", lambda p: pre.Normal(p).from_summary(0, 0, 0)),
        (
            lambda: pre.Normal(sd=0.5).fit(EFFECT + NOISE, by=GROUP, pool=True),
            "mean",
            lambda p: pre.Normal(p, sd=0.5).from_summary(0, 0),
        ),
        (
            lambda: pre.Normal().from_estimate(X[:6], 0.5, pool=True),
            "mean",
            lambda p: pre.Normal(p).from_estimate(0, 1e4),
        ),
    ],
)
def test_a_prior_matches_the_quantiles_of_a_new_group(fit, name, nothing):
    pooled, levels = fit(), [0.01, 0.1, 0.5, 0.9, 0.99]
    prior = pooled.as_prior()
    assert nothing(prior).posterior(name).cdf(pooled.new_group().posterior(name).ppf(levels)) == pytest.approx(
        levels, abs=0.005
    )
    assert 0 < pooled.as_prior(robust=0.3).effective_n < 30


def test_what_a_prior_is_worth():
    assert [each.effective_n for each in (pre.Prior.beta(2, 8), pre.Prior.gamma(3, 7), pre.Prior(mean=1, n=4))] == [
        10,
        7,
        4,
    ]
    draws = np.random.default_rng(0).gamma([2, 30], [1 / 4, 1 / 20], (200_000, 2))
    mixture = pre.Prior.mixture([pre.Prior.gamma(2, 4), pre.Prior.gamma(30, 20)], [0.5, 0.5])
    assert mixture.effective_n == pytest.approx(1 / np.median(draws) / np.log(draws).var(), rel=0.02)


def test_rows_and_batches_are_left_out_as_a_refit_leaves_them():
    values, rest = EFFECT + NOISE, np.arange(30) != 7
    pooled = pre.backtest(pre.Normal(), values, by=GROUP, pool=True).pit[7]
    assert pooled == pytest.approx(
        pre.Normal().fit(values[rest], by=GROUP[rest], pool=True)[1].predict().cdf(values[7]), abs=0.003
    )
    refit = pre.Normal().fit(values[GROUP != 2], batch=GROUP[GROUP != 2]).predict()
    assert pre.Normal().fit(values, batch=GROUP)._left_out("test").tails[0][12:18] == pytest.approx(
        refit.cdf(values[12:18]), abs=0.003
    )
    table, model = {"y": values, "x": X, "g": GROUP}, pre.Regression("y ~ x + (1 | g)")
    without = model.fit({name: each[rest] for name, each in table.items()})
    expected = without.predict({"x": X[7], "g": 1}).cdf(values[7])
    assert model.fit(table)._left_out("test").tails[0][7] == pytest.approx(expected, abs=0.003)


def test_updates_lazy_frames_and_pickles_change_nothing():
    table = pl.DataFrame({"y": EFFECT + NOISE, "g": GROUP})
    for options in ({"by": "g", "pool": True}, {"batch": "g"}):
        whole = pre.Normal().fit("y", data=table, **options)
        updated = pre.Normal().fit("y", data=table[:14], **options).update("y", data=table[14:])
        for fit in (updated, pre.Normal().fit("y", data=table.lazy(), **options), pickle.loads(pickle.dumps(whole))):
            assert fit.predict().cdf(0.3) == pytest.approx(whole.predict().cdf(0.3), abs=1e-6)


def test_each_group_of_batches_is_fitted_alone():
    line, values = np.repeat(["a", "b", "c"], [30, 30, 3]), np.hstack([EFFECT + NOISE, 1e6 + 50 * NOISE, X[:3]])
    fit = pre.Normal().fit(values, by=line, batch=[*GROUP, *GROUP, 0, 0, 0])
    alone = pre.Normal().fit(values[30:60], batch=GROUP)
    assert fit.predict().cdf(1e6 + 20)[1] == pytest.approx(alone.predict().cdf(1e6 + 20), abs=0.002)
    assert fit["b"].posterior("between_sd").median() == pytest.approx(alone.posterior("between_sd").median(), rel=0.01)
    assert list(fit.skipped) == ["c"]
    assert np.isnan(fit.posterior("between_sd").median()[2])


def test_groups_with_no_data_get_a_new_group_s_answer():
    fit = pre.Poisson().fit([3, 9, 4, None], by=list("abcd"), pool=True)
    assert fit["d"].predict().cdf(5) == pytest.approx(fit.new_group().predict().cdf(5), abs=1e-9)


def test_a_slash_nests_and_many_new_rows_keep_their_groups():
    table = {"y": EFFECT + NOISE, "x": X, "g": GROUP, "h": np.arange(30) % 2}
    short, long = (pre.Regression(f"y ~ {terms} + x").fit(table) for terms in ("(1 | g/h)", "(1|g) + (1|g:h)"))
    found = short.predict({"x": 1, "g": [2, 2, 9], "h": [0, 5, 0]}).cdf(1)
    each = [long.predict({"x": 1} | new).cdf(1) for new in ({"g": 2, "h": 0}, {"g": 2}, {})]
    assert found == pytest.approx(each, abs=1e-9)
    assert "sd[g:h]" in str(short)


def regression(formula, **options):
    return pre.Regression(formula, **options).fit({"y": COUNTS, "x": X, "twice": 2 * X, "g": GROUP, "h": GROUP % 2})


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda: pre.Normal().fit(X, pool=True), "Give by="),
        (lambda: pre.Normal().fit(X, by=GROUP, batch=GROUP, pool=True), "not both"),
        (lambda: pre.Normal().fit(X, batch=np.arange(30)), "two different values"),
        (lambda: pre.Weibull().fit(TIMES, by=np.arange(30), pool=True), "two different values"),
        (lambda: pre.Normal().fit(X, batch=np.zeros(30)), "one group"),
        (lambda: pre.Normal().fit(X, batch=GROUP[1:]), "equally long"),
        (lambda: pre.Normal().fit(X[:4], batch=["a", None, "a", "b"]), "no label"),
        (lambda: pre.Normal().fit([None, None], batch=["a", "b"]), "no values"),
        (lambda: pre.Normal().fit(X, batch=GROUP, between_sd=0), "between_sd"),
        (lambda: pre.Exponential().fit(TIMES, censored=np.ones(30), batch=GROUP), "no failures"),
        (lambda: pre.Poisson(pre.Prior.gamma(1, 1)).fit(COUNTS, batch=GROUP), "must have none"),
        (lambda: pre.DistributionFree().fit(X, batch=GROUP), "another family"),
        (lambda: pre.Normal().from_estimate(X, 1, 5, pool=True), "Leave df out"),
        (lambda: pre.LogNormal().fit(TIMES, batch=GROUP).as_prior(), "new_group"),
        (lambda: pre.Normal().fit(X, batch=GROUP).as_prior(robust=1), "robust"),
        (lambda: regression("y ~ (x | g)"), "Slopes cannot vary"),
        (lambda: regression("y ~ x + twice + (1 | g)"), "collinear"),
        (lambda: regression("y ~ x + twice + (1 | g)", family=pre.Poisson()), "collinear"),
        (lambda: regression("y ~ (1 | g) + (1 | h)", family=pre.Poisson()), "Keep one"),
        (lambda: regression("y ~ (1 | g) + (1 | h)").posterior("between_sd"), r"sd\[h\]"),
        (lambda: regression("y ~ x + (1 | g)").predict(), '"x"'),
    ],
)
def test_bad_input(call, names):
    with pytest.raises(pre.InputError, match=names):
        call()


@pytest.mark.parametrize("name", ["rare counts", "single outcomes"])
def test_thousands_of_groups_that_each_say_little(name):
    """The common value follows the sd along a narrow ridge, and small errors in each group's integral add up."""
    sds, z, shifts = np.arange(0.01, 4, 0.02)[:, None], np.linspace(-6, 6, 49), np.linspace(-1, 1, 81)
    if name == "rare counts":
        copies, fit = [2968, 31, 1], pre.Poisson().from_summary(np.repeat([0, 1, 2], [2968, 31, 1]), 1, pool=True)
        levels = np.log(0.011) - sds**2 / 2 + shifts
        chances, prior = [stats.poisson.pmf(k, np.exp(levels[..., None] + sds[..., None] * z)) for k in range(3)], 0
    else:
        copies, fit = [18000, 2000], pre.Binomial().from_summary(np.repeat([0, 1], [18000, 2000]), 1, pool=True)
        levels = (special.logit(0.1) + shifts / 4) * np.sqrt(1 + 0.34 * sds**2)
        chances = [special.expit(sign * (levels[..., None] + sds[..., None] * z)) for sign in (-1, 1)]
        prior = np.log(1 + 0.34 * sds**2) / 2 - levels**2 / 200
    logs = sum(count * np.log(each @ special.softmax(-z * z / 2)) for count, each in zip(copies, chances, strict=True))
    expected = np.cumsum(special.softmax(logs + prior - sds**2 / 2).sum(axis=1))
    assert fit.posterior("between_sd").cdf(sds[:, 0] + 0.01) == pytest.approx(expected, abs=0.005)


def test_two_suppliers_with_batches_differ():
    first, second = (pre.Normal().fit(shift + EFFECT + NOISE, batch=GROUP) for shift in (3, 0))
    gap = pre.difference(first, second).posterior("mean")
    assert [gap.median(), gap.std()] == pytest.approx([3, 2**0.5 * first.posterior("mean").std()], rel=0.01)
    pooled = pre.Normal().fit(EFFECT + NOISE, by=GROUP, pool=True)
    with pytest.raises(pre.InputError, match="share parameters"):
        pre.difference(pooled[0], pooled[1])


def test_new_rows_are_judged_by_their_groups():
    fit = pre.Normal().fit(EFFECT + NOISE, by=GROUP, pool=True)
    found = pre.monitor(fit, [9, 1, 0], by=[0, 2, 77]).columns()
    assert found["high"][:2] == pytest.approx(fit.prediction_interval(0.99)[1][[0, 2]], abs=1e-6)


@pytest.mark.parametrize("model", [pre.Normal(), pre.LogNormal()], ids=["normal", "lognormal"])
def test_many_groups_of_batches_each_get_the_answer_that_they_would_alone(model):
    rng, size = np.random.default_rng(0), 1_100 * 12
    group, batch = np.divmod(np.arange(size) // 3, 4)
    values = np.exp(0.3 * rng.normal(size=size // 3).repeat(3) + 0.2 * rng.normal(size=size))
    limits = np.transpose(model.fit(values, by=group, batch=batch).predict().interval(0.9))
    for place in (0, 500, 1_099):
        alone = model.fit(values[group == place], batch=batch[group == place]).predict()
        assert alone.cdf(limits[place]) == pytest.approx([0.05, 0.95], abs=0.003)


@pytest.mark.parametrize("on_logs", [False, True])
def test_the_default_sees_whether_the_sd_grows_with_the_mean_of_a_batch(on_logs):
    rng, batch = np.random.default_rng(0), np.repeat(np.arange(12), 3)
    effects, noise = rng.normal(size=12)[batch], 0.2 * rng.normal(size=36)
    fit = pre.Auto().fit(np.exp(effects + noise) if on_logs else 4 + effects + noise, batch=batch)
    assert fit.model_name == ("LogNormal" if on_logs else "Normal")
    assert fit.prediction_interval(0.95)[0] > 0
