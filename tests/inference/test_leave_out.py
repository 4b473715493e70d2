"""The checks against refitting without each row, and against the definitions of their figures."""

import json
import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import predecide as pre
from predecide.analyses.arguments import left_out
from tests.support.compare import close

RNG = np.random.default_rng(3)
TABLE = pd.DataFrame({"x": RNG.normal(size=14), "y": RNG.gamma(4, size=14), "g": list("aabbabababbaab")})
VALUES = TABLE["y"].to_numpy()
RUNNING = np.arange(14) % 4 == 1
BELOW = np.arange(14) % 4 == 2
PRIOR = pre.Prior(mean=3, n=2, data_sd=2, data_df=3)


def log_chance(law, value, *, censored=False, below_limit=False):
    return np.log(law.sf(value) if censored else law.cdf(value) if below_limit else law.pdf(value))


@pytest.mark.parametrize(
    ("model", "marks"),
    [
        (pre.Normal(PRIOR), {}),
        (pre.Normal(pre.Prior(mean=3, n=math.inf)), {}),
        (pre.Normal(sd=2), {}),
        (pre.Exponential(pre.Prior(mean=3, n=math.inf)), {"censored": RUNNING}),
        (pre.Exponential(), {"censored": RUNNING}),
        (pre.Exponential(pre.Prior(mean=3, n=2)), {"below_limit": BELOW}),
        (pre.Normal(PRIOR), {"below_limit": BELOW}),
        (pre.LogNormal(), {"censored": RUNNING, "below_limit": BELOW}),
        (pre.Weibull(), {"censored": RUNNING}),
        (pre.Weibull(shape=2), {}),
        (pre.Gamma(), {}),
        (pre.StudentT(df=4), {}),
    ],
    ids=lambda part: type(part).__name__,
)
def test_scores_of_a_sample(model, marks):
    def score(row, known):
        fit = model.fit(VALUES[known], **{role: flags[known] for role, flags in marks.items()})
        return log_chance(fit.predict(), VALUES[row], **{role: flags[row] for role, flags in marks.items()})

    rows = np.arange(14)
    found = pre.select({"it": model.fit(VALUES, **marks), "rival": pre.LogNormal().fit(VALUES, **marks)})
    opening = next(row for row in rows if np.sum(~sum(marks.values(), rows < 0)[:row]) == 2)
    assert found.loo["it"] == close(sum(score(row, rows != row) for row in rows), 1e-6)
    assert found.prequential["it"] == close(sum(score(row, rows < row) for row in rows[opening:]), 1e-6)


def test_a_wild_value_on_a_grid():
    values = np.append(np.linspace(9, 11, 40), 300)

    def log_marginal(x):
        k, n = np.exp(np.arange(-2, 5, 0.02)), len(x)
        powers = special.logsumexp(np.outer(k, np.log(x)), axis=1)
        return special.gammaln(n) + special.logsumexp((n - 1) * np.log(k) + (k - 1) * np.log(x).sum() - n * powers)

    found = pre.select({"weibull": pre.Weibull().fit(values), "normal": pre.Normal().fit(values)})
    expected = sum(log_marginal(values) - log_marginal(np.delete(values, row)) for row in range(41))
    assert found.loo["weibull"] == close(expected, 1e-7)


def test_regressions_by_group_and_rows_that_are_not_scored():
    model = pre.Regression("y ~ x")
    found = pre.select({"same": model.fit(TABLE), "apart": model.fit(TABLE, by="g")})
    scored = np.flatnonzero(TABLE.groupby("g").cumcount() >= 3)

    def score(row, known, name):
        known = known if name == "same" else known[known["g"] == TABLE["g"][row]]
        return np.log(model.fit(known).predict({"x": TABLE["x"][row]}).pdf(VALUES[row]))

    for name in ("same", "apart"):
        assert found.loo[name] == close(sum(score(row, TABLE.drop(row), name) for row in range(14)))
        assert found.prequential[name] == close(sum(score(row, TABLE[:row], name) for row in scored))
    odd = pre.outliers(model.fit(TABLE, by="g"))
    assert odd.p_value == close([pre.outliers(model.fit(TABLE[TABLE["g"] == key])).p_value for key in "ab"])


def test_several_responses():
    table, model = TABLE.assign(z=np.sin(np.arange(14))), pre.MultivariateRegression("y + z ~ x")
    found = pre.select({"line": model.fit(table), "flat": pre.MultivariateNormal().fit(["y", "z"], data=table)})

    def score(row, known):
        law = model.fit(known).predict({"x": table["x"][row]})
        return stats.multivariate_t(law.loc, law.shape, law.df).logpdf(table.loc[row, ["y", "z"]].astype(float))

    assert found.loo["line"] == close(sum(score(row, table.drop(row)) for row in range(14)))
    assert found.prequential["line"] == close(sum(score(row, table[:row]) for row in range(4, 14)))
    points = table[["y", "z"]].to_numpy()
    assert found.log_likelihood["flat"] == close(
        stats.multivariate_normal(*stats.multivariate_normal.fit(points)).logpdf(points).sum()
    )


@pytest.mark.parametrize(
    "models",
    [
        (pre.Normal(PRIOR), pre.Exponential()),
        (pre.Weibull(), pre.LogNormal()),
        (pre.Poisson(), pre.Poisson(pre.Prior(mean=3, n=2))),
    ],
)
def test_counts_stand_for_copies(models):
    values, counts = np.array([3, 1, 4, 9, 12, 5]), np.array([3, 2, 0, 1, 1, 4])
    short = {place: model.fit(values, counts=counts) for place, model in enumerate(models)}
    long = {place: model.fit(np.repeat(values, counts)) for place, model in enumerate(models)}
    pd.testing.assert_frame_equal(pre.select(short).to_frame(), pre.select(long).to_frame(), rtol=1e-7)
    assert pre.outliers(short[1]).p_value == close(pre.outliers(long[1]).p_value)
    assert list(pre.outliers(short[1]).rows) == [0, 1, 3, 4, 5]
    pull, expected = pre.influence(short[1]), pre.influence(long[1])
    assert np.repeat(pull.divergence, counts[counts > 0]) == close(expected.divergence)
    assert pull.curvature == (expected.curvature and close(expected.curvature))


def test_positions_run_on_through_updates_and_groups():
    fit = pre.Normal().fit([1, None, 2, 7, 3], by=list("aaabb")).update([2.5, 40, 8, 1.5, 5], by=list("aabac"))
    found = pre.outliers(fit)
    np.testing.assert_array_equal(found.most_extreme, [6, 4, np.nan])
    assert list(found.skipped) == [9] and list(found.basis.skipped) == ["c"]
    assert pre.outliers(fit["a"]).most_extreme == pre.influence(fit["a"]).most_influential == 6
    assert found.p_value[0] == close(pre.outliers(pre.Normal().fit([1, 2, 2.5, 40, 1.5])).p_value)


@pytest.mark.parametrize("wild", [{"y": 1e13}, {"x": 1e9}])
def test_a_wild_row_of_a_regression(wild):
    table, model = TABLE.copy(), pre.Regression("y ~ x", family=pre.Normal())
    table.loc[5, list(wild)] = list(wild.values())
    law = model.fit(table.drop(5)).predict({"x": table["x"][5]})
    assert pre.outliers(model.fit(table)).p_each[5] == close(2 * min(law.cdf(table["y"][5]), law.sf(table["y"][5])))


def test_two_tails_that_both_underflow():
    values = np.append(stats.norm.ppf(np.linspace(0.001, 0.999, 20_000)), [50, -50.02])
    found = pre.outliers(pre.Normal().fit(values))
    df = len(values) - 2
    tails = [
        mpmath.quad(lambda u, t=t: ((df + (t + u) ** 2) / (df + 2000)) ** (-(df + 1) / 2), [0, 0.05, 0.2, 2])
        for t in map(mpmath.mpf, np.abs(found.statistic[-2:]))
    ]
    assert (found.most_extreme, found.p_value) == (20_001, 0)
    assert found.p_conditional == close(float(tails[1] / tails[0]), 1e-6)


@pytest.mark.parametrize("n", [1003, 30_000])
def test_tails_in_a_large_sample(n):
    found = pre.outliers(pre.Normal().fit(np.random.default_rng(0).standard_t(4, n)))
    assert found.p_each == close(2 * stats.t(n - 2).sf(np.abs(found.statistic)), 1e-11)


def test_unconditional_test_with_an_unknown_sd():
    rng, draws = np.random.default_rng(0), 400_000
    sd = 2 * np.sqrt(3 / rng.chisquare(3, draws))
    farthest = sd * np.abs(rng.normal(size=(14, draws)) + rng.normal(size=draws) / 2**0.5).max(axis=0)
    expected = np.mean(farthest >= np.abs(VALUES - 3).max())
    assert pre.outliers(pre.Normal(PRIOR).fit(VALUES)).p_unconditional == close(expected, abs=0.003)


def by_definition(without, full, measure):
    """By Gauss-Legendre between the quantiles of both laws."""
    tails = stats.norm.sf(np.arange(0, 7.6, 0.1))
    edges = np.unique([end(tails) for law in (without, full) for end in (law.ppf, law.isf)])
    nodes, weights = np.polynomial.legendre.leggauss(24)
    half = np.diff(edges)[:, None] / 2
    p, q = (law.pdf(edges[:-1, None] + half * (1 + nodes)) for law in (without, full))
    terms = special.kl_div(p, q) if measure == "kl" else (p**0.5 - q**0.5) ** 2 / 2
    return np.sum(half * terms * weights) ** (1 if measure == "kl" else 0.5)


@pytest.mark.parametrize("measure", ["kl", "hellinger"])
@pytest.mark.parametrize("model", [pre.Normal(PRIOR), pre.Normal(sd=2), pre.Exponential()], ids=str)
def test_influence_on_the_next_value(model, measure):
    sets, fit = [[3], [0, 5, 9], list(range(10))], model.fit(VALUES)
    expected = [by_definition(model.fit(np.delete(VALUES, each)).predict(), fit.predict(), measure) for each in sets]
    assert pre.influence(fit, sets=sets, measure=measure).divergence == close(expected, 1e-6)


@pytest.mark.parametrize("measure", ["kl", "hellinger"])
@pytest.mark.parametrize("far", [0.5, 30, 1e4])
def test_influence_on_one_prediction(far, measure):
    table, model, at = TABLE.copy(), pre.Regression("y ~ x"), {"x": far}
    table.loc[5, "x"] = far
    sets, fit = [[5], [2], [5, 7]], model.fit(table)
    expected = [by_definition(model.fit(table.drop(each)).predict(at), fit.predict(at), measure) for each in sets]
    assert pre.influence(fit, at=at, sets=sets, measure=measure).divergence == close(expected, 1e-6)


def test_lognormal_rows_are_checked_on_logs():
    fit, logs = pre.LogNormal().fit(VALUES), pre.Normal().fit(np.log(VALUES))
    assert pre.influence(fit).divergence == close(pre.influence(logs).divergence)
    assert pre.outliers(fit).log_cpo == close(pre.outliers(logs).log_cpo - np.log(VALUES))


def test_hellinger_on_two_predictions():
    model, at = pre.Regression("y ~ x"), {"x": [-4.0, 2.0]}
    laws = [model.fit(table).predict_joint(at) for table in (TABLE, TABLE.drop(1))]
    steps = np.linspace(-6, 6, 401)
    points = laws[0].loc + 3 * np.stack(np.meshgrid(np.sinh(steps), np.sinh(steps)), axis=-1)
    root = np.sqrt(np.prod([stats.multivariate_t(law.loc, law.shape, law.df).pdf(points) for law in laws], axis=0))
    overlap = np.cosh(steps) @ root @ np.cosh(steps) * (3 * 0.03) ** 2
    assert pre.influence(model.fit(TABLE), at=at, measure="hellinger").divergence[1] == close(
        (1 - overlap) ** 0.5, 1e-7
    )


def test_slight_influence_keeps_its_digits():
    values = stats.norm.ppf((np.arange(20_001) + 0.5) / 20_001)
    fit = pre.Normal().fit(values)
    expected = by_definition(pre.Normal().fit(np.delete(values, 5000)).predict(), fit.predict(), "kl")
    assert pre.influence(fit).divergence[5000] == close(expected, 1e-4)


@pytest.mark.parametrize("model", [pre.Auto(), pre.Poisson(), pre.NegativeBinomial()], ids=str)
def test_influence_does_not_depend_on_the_unit_of_exposure(model):
    counts, km = [3, 7, 2, 21, 4, 9], np.array([1, 2, 1, 3, 2, 3])
    in_km, in_metres = (pre.influence(model.fit(counts, exposure=km * unit)) for unit in (1, 1000))
    assert in_metres.divergence == close(in_km.divergence, 1e-3)
    assert "2,000 units of exposure" in str(in_metres)


def test_influence_of_counts():
    counts, km, k = np.array([3, 7, 2, 21]), np.array([1, 2, 1, 3]), np.arange(200)

    def law(events, exposure):
        return stats.nbinom(events + 0.5, exposure / (exposure + km.mean())).pmf(k)

    expected = [stats.entropy(law(33 - each, 7 - size), law(33, 7)) for each, size in zip(counts, km, strict=True)]
    assert pre.influence(pre.Poisson().fit(counts, exposure=km)).divergence == close(expected)
    whole = stats.betabinom(25, 33.5, 67.5).pmf(k[:26])
    expected = [stats.entropy(stats.betabinom(25, 33.5 - each, 42.5 + each).pmf(k[:26]), whole) for each in counts]
    assert pre.influence(pre.Binomial().fit(counts, trials=25)).divergence == close(expected)


def test_rows_that_the_rest_cannot_do_without():
    line = pre.Regression("y ~ x").fit({"x": [1, 2, 3, 4, 5], "y": [2, 4, 9, 8, 10]})
    assert pre.outliers(line).statistic[2] == pre.influence(line).divergence[2] == np.inf
    assert list(pre.influence(line, sets=[[2, 0], [0, 1, 3], [0, 1, 2, 3, 4]]).divergence) == [np.inf] * 3
    assert pre.influence(line, measure="hellinger").divergence[2] == 1
    assert pre.influence(pre.Exponential().fit([3, 5, 9], censored=[1, 0, 1])).divergence[1] == np.inf


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (0.3, 0.8), (0.5, 3), (4, 0.5), (1, 2), (5, 9), (1, 1)])
def test_box_check_for_every_shape_of_beta(a, b):
    masses = stats.betabinom(12, a, b).pmf(np.arange(13))
    fit = pre.Binomial(pre.Prior.beta(a, b)).from_summary(successes=np.arange(13), trials=12)
    assert pre.criticize(fit).p_value == close([masses[masses <= each * (1 + 1e-7)].sum() for each in masses])


@pytest.mark.parametrize("shape", [0.4, 1, 30])
def test_box_check_for_poisson_totals(shape):
    masses, totals = stats.nbinom(shape, 0.4).pmf(np.arange(2000)), [0, 1, 7, 44, 300]
    fit = pre.Poisson(pre.Prior.gamma(shape, 2)).from_summary(events=totals, exposure=3)
    assert pre.criticize(fit).p_value == close([masses[masses <= masses[k] * (1 + 1e-7)].sum() for k in totals])


@pytest.mark.parametrize("by", [None, "g"])
def test_every_result_prints_exports_and_plots(by):
    fit, rival = (model.fit("y", data=TABLE, by=by) for model in (pre.Normal(PRIOR), pre.Gamma()))
    ranged = pre.Poisson(pre.Prior(mean=pre.between(1, 9), n=3)).fit([4, 0, 7] + [3] * 11, by=by and TABLE["g"])
    results = [pre.select({"a": fit, "b": rival}, criterion=name) for name in ("loo", "aic", "discrepancy")]
    results += [pre.criticize(fit), pre.criticize(ranged), pre.outliers(fit)]
    results += [] if by else [pre.influence(fit), pre.influence(fit, sets=[[0, 1], [2]], measure="hellinger")]
    for result in results:
        assert str(result) and len(result.to_frame()) and result.plot().get_xlabel()
        json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("check", [pre.outliers, pre.influence, pre.criticize])
def test_fits_that_no_check_takes(check):
    table = TABLE.assign(z=np.sin(np.arange(14)))
    for fit in (
        list(VALUES),
        pre.Normal(),
        pre.Normal(sd=pre.between(1, 2)).fit(VALUES),
        pre.Regression("y ~ x").fit(TABLE).at({"x": 1}),
        pre.GrowthCurve("x + y + z ~ 1", times=[1, 2, 3]).fit(table),
    ):
        with pytest.raises(pre.InputError):
            check(fit)


@pytest.mark.parametrize("sets", [[], [[]], [1, 2], [[1, 1]], [[-1]], [[0.5]], [["a"]], [[True, False]], 3, [[[1]]]])
def test_bad_sets(sets):
    with pytest.raises(pre.InputError):
        pre.influence(pre.Normal().fit(VALUES), sets=sets)


def test_binomial_fits_with_the_default_prior_are_selected_among():
    outcomes, arms = [0, 1, 0, 0, 1, 1, 0, 1], list("aaaabbbb")
    found = pre.select({"same": pre.Binomial().fit(outcomes), "apart": pre.Binomial().fit(outcomes, by=arms)})
    assert found.loo["same"] == close(8 * math.log(3.5 / 8))
    assert found.loo["apart"] == close(6 * math.log(2.5 / 4) + 2 * math.log(0.5 / 4))
    assert "same" in str(found)


def test_criticize_weights_the_parts_of_a_mixture():
    prior = pre.Prior.mixture([pre.Prior.beta(6, 14), pre.Prior.beta(1, 1)], [0.8, 0.2])
    successes, parts = np.array([25, 8]), [stats.betabinom(30, 6, 14), stats.betabinom(30, 1, 1)]
    found = pre.criticize(pre.Binomial(prior).from_summary(successes=successes, trials=30))
    above = np.dot([0.8, 0.2], [part.sf(successes - 1) for part in parts])
    below = np.dot([0.8, 0.2], [part.cdf(successes) for part in parts])
    assert (found.p_above, found.p_below) == (close(above), close(below))
    assert found.p_value == close(2 * np.minimum(above, below))


def test_criticize_under_a_mixture_notices_a_wide_spread():
    prior = pre.Prior.mixture([pre.Prior(mean=0, n=4), pre.Prior(mean=0, n=0.1)], [0.5, 0.5])
    found = pre.criticize(pre.Normal(prior, sd=1).from_summary(n=10, mean=0, sd=2))
    assert found.p_spread == close(stats.chi2.sf(36, 9))
    assert "conflict" in str(found)


def test_an_estimate_has_no_spread_to_criticize():
    found = pre.criticize(pre.Normal(pre.Prior.from_interval(5, 15)).from_estimate(16, 2))
    assert found.p_above == close(stats.norm.sf(6 / math.hypot(2, 5 / stats.norm.isf(0.025))))
    assert found.p_spread is None and "spread" not in str(found)


def test_leave_one_out_on_a_long_sample_equals_refits():
    lives = np.random.default_rng(5).weibull(1.5, 1500)
    running = np.arange(1500) % 3 == 0
    with np.errstate(all="ignore"):
        found = left_out(pre.Weibull().fit(lives, censored=running), "select").log_density
    for row in (0, 1, 700, 1200, int(lives.argmax())):
        rest = pre.Weibull().fit(np.delete(lives, row), censored=np.delete(running, row)).predict()
        expected = np.log(rest.sf(lives[row])) if running[row] else rest.logpdf(lives[row])
        assert found[row] == pytest.approx(expected, abs=1e-7)
