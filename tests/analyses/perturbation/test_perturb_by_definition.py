"""Each change against its definition, worked out without our formulas."""

import json

import numpy as np
import pandas as pd
import pytest
from compare import close
from published import CEMENT
from scipy import special, stats

import predecide as pre
from predecide import losses
from predecide.analyses.perturbation.tails import _log_sum_of_powers

VALUES = np.array([9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 12.6])
RNG = np.random.default_rng(1)
RUNS = pd.DataFrame({"x": RNG.normal(size=15), "z": RNG.normal(size=15)}).eval("y = x - z") + RNG.normal(size=(15, 3))
AT = {"x": 2.0, "z": -1.0}


def test_a_power_family_matches_a_sum_over_both_parameters():
    centre, log_scale = (axis.ravel() for axis in np.meshgrid(np.linspace(2, 19, 500), np.linspace(-1.5, 4, 200)))
    family = stats.gennorm(4, centre, np.exp(log_scale))
    weights = special.softmax(family.logpdf(VALUES[:, None]).sum(axis=0))
    (rival,) = pre.perturb(pre.Normal().fit(VALUES), "power", [-0.5]).predictive
    assert rival.sf(12) == close(weights @ family.sf(12), rel=1e-5)
    below = np.linspace(-10, 10, 2001)
    shortfall = np.trapezoid(2 * (10 - below) * rival.cdf(below), below)
    assert rival.partial_moment(2, below=10) == close(shortfall, rel=1e-4)


@pytest.mark.parametrize(("change", "step"), [("power", 0.005), ("contamination", 5e-5)])
def test_curvature_gives_the_divergence_of_a_small_change(change, step):
    result = pre.perturb(pre.Normal().fit(VALUES[:5] + 1e6), change, [step])
    assert result.kl[0] == close(result.curvature * step**2 / 2, rel=0.02)


def test_a_weight_is_weighted_least_squares():
    table = pd.concat([pd.DataFrame({"x": [np.nan]}), RUNS])  # a blank row still counts in `row`
    root = np.sqrt(np.where(np.arange(15) == 3, 0.2, 1))
    matrix, new = np.column_stack([np.ones(15), RUNS.x, RUNS.z]) * root[:, None], np.array([1, 2, -1])
    slopes, (scatter,), *_ = np.linalg.lstsq(matrix, RUNS.y * root)
    law = stats.t(12, new @ slopes, np.sqrt(scatter / 12 * (1 + new @ np.linalg.solve(matrix.T @ matrix, new))))
    result = pre.perturb(pre.Regression("y ~ x + z").fit(table), "weight", [0.2], row=4, at=pd.DataFrame([AT]))
    assert result.predictive[0].interval() == close(law.interval(0.95))


def test_allowing_for_error_in_a_covariate_recovers_the_true_line():
    rng = np.random.default_rng(2)
    z, own, error, noise = rng.normal(size=(4, 200_000))
    table = {"x": z + own + 0.6 * error, "z": z, "y": 2 * (z + own) - z + noise}
    result = pre.perturb(pre.Regression("y ~ x + z").fit(table), "covariate", [0.6, 0.01], column="x", at=AT)
    assert result.standard.mean() < 3.5
    assert [result.predictive[0].mean(), result.predictive[0].std()] == close([5, 1], rel=0.02)
    assert result.kl[1] == close(result.curvature * 0.01**4 / 2, rel=1e-3)


def recorded(seed, n, slope=2):
    """y = 1 + slope·x with an error of sd 0.5, and x recorded as w with an error of sd 0.5."""
    x, slip, noise = np.random.RandomState(seed).normal(size=(3, n))
    return {"w": x + 0.5 * slip, "y": 1 + slope * x + 0.5 * noise}


def simulated_outcomes(table, error, at, size):
    """The response's mean and sd at the true value `at`, in posterior draws that keep both variances positive."""
    w, y, rng = table["w"], table["y"], np.random.default_rng(0)
    n, line, squares = len(w), stats.linregress(w, y), np.var(w) * len(w)
    spread = squares / rng.chisquare(n - 1, size)
    noise = np.sum((y - line.intercept - line.slope * w) ** 2) / rng.chisquare(n - 2, size)
    centre, slope = rng.normal(w.mean(), np.sqrt(spread / n)), rng.normal(line.slope, np.sqrt(noise / squares))
    level = rng.normal(y.mean(), np.sqrt(noise / n)) + slope * (centre - w.mean())
    true_slope = slope * spread / (spread - error**2)
    true_noise = noise + slope**2 * spread - true_slope**2 * (spread - error**2)
    kept = (spread > error**2) & (true_noise > 0)
    return (level + true_slope * (at - centre))[kept], np.sqrt(true_noise[kept])


@pytest.mark.parametrize(("n", "slope", "error", "at"), [(60, 2, 0.55, 1.5), (6, 2, 0.5, 0), (25, 0.2, 1.0, 6)])
def test_error_in_a_covariate_matches_draws_from_the_restricted_posterior(n, slope, error, at):
    table = recorded(1, n, slope)
    (rival,) = pre.perturb(
        pre.Regression("y ~ w").fit(table), "covariate", [error], column="w", at={"w": at}
    ).predictive
    means, sds = simulated_outcomes(table, error, at, 400_000)
    chances = [stats.norm.cdf(x, means, sds).mean() for x in rival.ppf([0.025, 0.5, 0.975])]
    assert chances == close([0.025, 0.5, 0.975], abs=0.002)


def test_intervals_under_error_in_a_covariate_hold_what_they_claim():
    """No data set from the model is refused. Exact posteriors under three vague priors hold 95.2% to 97.1% of these."""
    held = []
    for seed in range(30):
        fit = pre.Regression("y ~ w", family=pre.Normal()).fit(recorded(seed, 60))
        low, high = pre.perturb(fit, "covariate", [0.5], column="w", at={"w": 1.5}).predictive[0].interval(0.95)
        held.append(stats.norm(4, 0.5).cdf(high) - stats.norm(4, 0.5).cdf(low))
    assert 0.92 < np.mean(held) < 0.99


def test_a_slight_error_in_a_covariate_of_few_rows_has_the_stated_curvature():
    result = pre.perturb(pre.Regression("y ~ x + z").fit(RUNS), "covariate", [0, 0.05], column="x", at=AT)
    assert result.kl == close([0, result.curvature * 0.05**4 / 2], rel=0.02)


def test_a_rival_prior_for_counts():
    fit, counts = pre.Poisson(pre.Prior.gamma(6, 2)).fit([4, 8, 6]), np.arange(200)
    result = pre.perturb(fit, "prior", [0.3], other=pre.Prior.gamma(45, 5), threshold=5)
    odds = 0.3 * stats.nbinom(45, 5 / 8).pmf(18) / (0.7 * stats.nbinom(6, 2 / 5).pmf(18))
    standard = stats.nbinom(24, 5 / 6).pmf(counts)
    rival = (standard + odds * stats.nbinom(63, 8 / 9).pmf(counts)) / (1 + odds)
    assert result.total_variation[0] == close(np.abs(rival - standard).sum() / 2)
    assert result.probability_above[0] == close(rival[6:].sum())
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert len(result.to_frame()) == 1
    assert "<svg" in result.to_html()


def test_a_function_may_return_fits_of_other_families():
    result = pre.perturb(pre.Exponential().fit(VALUES), lambda model: model.fit(VALUES), [pre.LogNormal()])
    logs = np.log(VALUES)
    on_logs, standard = stats.t(7, logs.mean(), logs.std(ddof=1) * np.sqrt(9 / 8)), stats.lomax(8, scale=VALUES.sum())
    expected = on_logs.expect(lambda u: on_logs.logpdf(u) - u - standard.logpdf(np.exp(u)), lb=-3, ub=8)
    assert result.kl[0] == close(expected, rel=1e-6)


def test_the_tails_of_a_log_t_do_not_overflow_the_divergence():
    times = np.array(CEMENT)
    in_hours, in_years = (
        pre.perturb(pre.Exponential().fit(each), pre.LogNormal().fit, [each]).kl[0] for each in (times, times / 8760)
    )
    assert in_hours == close(in_years, rel=1e-6)
    assert in_hours < 2


def test_the_extra_loss_is_finite_where_the_mean_is_not():
    fit = pre.Normal(sd=1).fit([0.0])
    result = pre.perturb(fit, stats.cauchy, [1], loss=losses.Linear())
    assert result.extra_loss[0] == close(0.5 - np.log(2) / np.pi)
    assert result.kl[0] == np.inf


@pytest.mark.parametrize(
    ("fit", "change", "options", "message"),
    [
        (pre.Normal().from_summary(n=9, mean=0, sd=1), "student", {}, "rows"),
        (pre.Normal().fit(VALUES, by=[0, 1] * 4), "student", {}, "without groups"),
        (pre.Normal(sd=1).fit(VALUES), "power", {}, "known sd"),
        (pre.Normal().fit(VALUES), "student", {"row": 2}, "no effect"),
        (pre.Normal().fit(VALUES), "weight", {"row": 8}, "not among"),
        (pre.Normal().fit(VALUES), "prior", {"other": pre.Prior(mean=1, n=1)}, "improper"),
        (pre.Normal().fit(VALUES), stats.poisson, {}, "a density"),
        (pre.Regression("y ~ x").fit(RUNS), "weight", {"row": 1}, "at="),
        (pre.Regression("y ~ x").fit(RUNS), "weight", {"row": 1, "at": RUNS}, "one row"),
        (pre.Regression("y ~ x", bounds={"x": (0, 1)}).fit(RUNS), "weight", {"row": 1, "at": AT}, "without bounds"),
        (pre.Regression("y ~ x * z").fit(RUNS), "covariate", {"column": "x", "at": AT}, "once"),
        (pre.Regression("y ~ x").fit(RUNS / 9), "covariate", {"column": "x", "at": AT}, "more scatter"),
    ],
)
def test_refusals_name_the_cause(fit, change, options, message):
    with pytest.raises(pre.InputError, match=message):
        pre.perturb(fit, change, [0.5], **options)


@pytest.mark.parametrize("power", [1, 1.3, 2.002, 7, 400])
def test_sums_of_powers_over_many_values_equal_direct_sums(power):
    values, centres = np.sort(np.random.default_rng(0).standard_t(5, 3000)), np.sinh(np.linspace(-5, 4, 400)) / 50
    direct = special.logsumexp(power * np.log(np.abs(values - centres[:, None])), axis=1)
    assert _log_sum_of_powers(values, np.ones(3000), centres, power) == pytest.approx(direct, rel=1e-13)
