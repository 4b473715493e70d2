"""Small areas with the variance between them averaged over, bounds, totals and ranges of costs."""

import numpy as np
import pytest
from scipy import integrate, stats

import predecide as pre
from predecide import losses

RATES, ERRORS = [0.31, 0.12, 0.22, 0.27, 0.09, 0.18, 0.35, 0.16], [0.03, 0.02, 0.05, 0.04, 0.02, 0.03, 0.06, 0.04]


def close(expected, rel=0.0, abs=0.0):
    return pytest.approx(expected, rel=rel, abs=abs)


def test_an_area_without_sampling_error_is_known():
    """The Fay-Herriot figures come from a direct search of the restricted likelihood."""
    direct, errors = [0.21, 0.34, 0.15, 0.28, 0.10], [0.03, 0.05, 0, 0.04, 0.03]
    areas = pre.small_areas(direct, se=errors)
    assert areas.estimate == close([0.2094, 0.3056, 0.15, 0.2660, 0.1127], abs=0.004)
    assert [areas.estimate[2], areas.se[2]] == close([0.15, 0], abs=1e-7)
    by_reml = pre.small_areas(direct, se=errors, method="fay-herriot")
    assert by_reml.estimate == close([0.20992, 0.30726, 0.15, 0.26754, 0.11174], abs=2e-5)


def test_areas_that_look_alike_do_not_collapse():
    """The highest area ends 0.69 above the lowest, or 0.92 if the prior's scale counts the sampling errors too."""
    direct = [21, 19, 23, 20, 18, 22]
    areas = pre.small_areas(direct, se=[3] * 6)
    assert areas.between_variance > 0.3
    assert list(np.argsort(areas.estimate)) == list(np.argsort(direct))
    assert 0.6 < np.ptp(areas.estimate) < 1.0
    assert pre.small_areas(direct, se=[3] * 6, method="fay-herriot").between_variance == close(0, abs=1e-8)


def test_proportions_stay_between_0_and_1():
    """A straight line gives -0.016 for the first area and -0.046 for the last, which has no sample."""
    direct, sizes = [0, 0.02, 0, 0.10, 0.12, 0.22, 0.31, 0.35, None], [40, 50, 25, 60, 50, 45, 55, 40, None]
    areas = pre.small_areas(direct, n=sizes, covariates={"claimants": [2, 4, 3, 8, 9, 14, 18, 20, 0.5]})
    assert np.all(areas.estimate >= 0)
    assert np.all(areas.posterior().interval(0.95)[0] >= 0)
    assert areas.estimate[:8] == close(direct[:8], abs=0.07)
    assert areas.estimate[8] < 0.05


def test_estimates_add_up_to_a_total():
    direct, errors = np.array([0.21, 0.34, 0.15, 0.28, 0.10, 0.25]), [0.03, 0.07, 0.02, 0.06, 0.03, 0.05]
    people = np.array([5000, 9000, 12000, 7000, 3000, 4000])
    free = pre.small_areas(direct, se=errors, population=people).estimate
    for total, expected in [(9400, 9400), ("direct", people @ direct)]:
        tied = pre.small_areas(direct, se=errors, population=people, total=total).estimate
        assert people @ tied == close(expected, rel=1e-8)
        assert tied == close(free, abs=0.05)


def test_against_dense_algebra_on_a_fine_grid():
    """With 40 regions, whose levels are absorbed, and an area without a sample."""
    rng = np.random.default_rng(0)
    region, x, se = np.arange(121) % 40, rng.normal(size=121), rng.uniform(0.5, 1.5, 120)
    y = (x + rng.normal(size=40)[region] + rng.normal(0, 0.6, 121))[:120] + se * rng.normal(size=120)
    terms = np.column_stack([np.ones(121), x, region[:, None] == np.arange(1, 40)])
    sds, logs, figures = np.linspace(0.005, 2.005, 201), [], []
    for sd in sds:
        w = 1 / (sd**2 + se**2)
        inverse = np.linalg.inv(terms[:120].T * w @ terms[:120])
        line = terms @ (slopes := inverse @ (terms[:120].T * w @ y))
        misfit = w @ (y - line[:120]) ** 2
        prior = stats.cauchy(scale=np.sqrt(y.var(ddof=1) + np.mean(se**2))).logpdf(sd)
        logs.append(prior + (np.log(w).sum() + np.linalg.slogdet(inverse)[1] - misfit) / 2)
        pull = np.append(se**2 * w, 1)
        mean = line + (1 - pull) * (np.append(y, 0) - line)
        variance = sd**2 * pull + pull**2 * np.sum(terms @ inverse * terms, axis=1)
        figures.append([*mean, *(variance + mean**2), *stats.norm.cdf(0.5, mean, np.sqrt(variance)), *slopes])
    mean, square, below, slopes = np.split(np.average(figures, 0, np.exp(logs - np.max(logs))), [121, 242, 363])
    areas = pre.small_areas([*y, None], se=[*se, None], covariates={"x": x}, categorical={"r": region})
    assert areas.estimate == close(mean, abs=0.003)
    assert areas.se == close(np.sqrt(square - mean**2), rel=0.005)
    assert areas.posterior().cdf(0.5) == close(below, abs=0.002)
    assert [areas.coefficients[name] for name in ("Intercept", "x", "r[39]")] == close(slopes[[0, 1, -1]], abs=0.003)


@pytest.mark.parametrize(
    ("copies", "most_coefficients", "slack"),
    [(1, 30, 0.01), (420, 30, 0.01), (250, 0, 0.06)],
    ids=["integrated", "integrated in blocks", "by expectation propagation"],
)
def test_rare_events_agree_with_the_binomial_model(copies, most_coefficients, slack, monkeypatch):
    monkeypatch.setattr("predecide.analyses.areas.hierarchical.MOST_COEFFICIENTS", most_coefficients)
    cases, n = np.array([0, 1, 0, 0, 3, 0, 2, 7, 0, 1]), np.array([12, 30, 8, 45, 40, 20, 15, 50, 5, 60])
    cases, n = np.tile(cases, copies), np.tile(n, copies)
    areas = pre.small_areas(cases / n, n=n)
    exact = pre.Binomial().from_summary(cases, n, pool=True).posterior("rate")
    assert areas.estimate == close(exact.mean(), rel=slack)
    assert areas.posterior().ppf(0.95) == close(exact.ppf(0.95), rel=slack)


@pytest.mark.parametrize("method", ["hierarchical", "fay-herriot", "composite"])
def test_known_areas_do_not_move_for_a_total(method):
    areas = pre.small_areas(RATES, se=[0, *ERRORS[1:]], population=100, total=190, method=method)
    assert [areas.estimate[0], areas.estimate.sum()] == close([0.31, 1.9], abs=1e-6)
    assert areas.posterior().mean() == close(areas.estimate, abs=1e-9)
    assert areas.decide(0.3, losses.Linear(), rule="policy").action[0] == "above"
    assert np.isfinite(list(areas.assess(0.2, losses.Linear(), replications=5).expected_loss.values())).all()


def test_equal_known_areas_do_not_collapse_the_rest():
    areas = pre.small_areas([0] * 6 + RATES, se=[0] * 6 + ERRORS)
    assert areas.estimate[6:] == close(RATES, abs=0.05)


def test_proportions_meet_a_total_within_their_bounds():
    areas = pre.small_areas([0, 0.02, 0.5, 0.97, 1], n=40, population=[9, 1, 5, 2, 3], total=4)
    assert areas.estimate @ [9, 1, 5, 2, 3] == close(4, rel=1e-8)
    assert np.all((areas.estimate > 0) & (areas.estimate < 1))
    for total, names in [(21, "between 0 and the population"), ("all", "direct")]:
        with pytest.raises(pre.InputError, match=names):
            pre.small_areas([0, 0.02, 0.5, 0.97, 1], n=40, population=[9, 1, 5, 2, 3], total=total)


def test_a_normal_proportion_is_cut_off_at_0():
    areas = pre.small_areas([0, 0.02, 0, 0.1, 0.3, 0.2], n=20, method="fay-herriot")
    normal = stats.norm(areas.estimate[0], areas.se[0])
    assert areas.posterior().interval()[0][0] == 0
    found = areas.decide(0.05, losses.Quadratic()).expected_loss
    expected = [
        integrate.quad(lambda x: normal.pdf(x) * (max(x, 0) - 0.05) ** 2, *ends)[0] for ends in [(-1, 0.05), (0.05, 1)]
    ]
    assert [found["above"][0], found["below"][0]] == close(expected, rel=1e-5)


def test_a_range_of_costs_in_the_policy_estimate():
    """Longford's formula (7.2) with a REML fit, on a fine grid of costs."""
    areas = pre.small_areas(RATES, se=ERRORS)
    found = areas.policy_estimate(0.25, losses.Linear(under=pre.between(5, 20)))
    assert list(found.low) == close([0.3252, 0.1327, 0.25141, 0.28976, 0.10269, 0.20158, 0.33877, 0.19352], abs=1e-4)
    assert list(found.high) == close([0.33802, 0.14197, 0.26845, 0.30328, 0.11163, 0.21728, 0.34537, 0.21495], abs=1e-4)


def test_costs_by_district_and_ranges_in_an_assessment():
    areas = pre.small_areas([*RATES, None], se=[*ERRORS, None])
    by_district, (cheap, dear) = losses.Linear(under=[5] * 4 + [20] * 5), (losses.Linear(under=x) for x in (5, 20))
    expected = [*areas.policy_estimate(0.25, cheap)[:4], *areas.policy_estimate(0.25, dear)[4:8]]
    assert areas.policy_estimate(0.25, by_district)[:8] == close(expected, rel=1e-9)
    low, mixed, high, both = (
        areas.assess(0.25, loss, replications=40)
        for loss in (cheap, by_district, dear, losses.Linear(under=pre.between(5, 20)))
    )
    assert low.expected_loss["direct"] < mixed.expected_loss["direct"] < high.expected_loss["direct"]
    found = both.expected_loss["direct"]
    assert [found.low, found.high] == close([low.expected_loss["direct"], high.expected_loss["direct"]], rel=1e-9)
    assert "posterior" in str(both)
    assert both.columns()["expected_loss_low"][0] == found.low


def test_the_posteriors_of_proportions_add_up_to_a_published_total():
    people = np.arange(1, 7)
    areas = pre.small_areas([0.1, 0, 0.3, 0.2, 0.1, 0.5], n=[10] * 6, population=people, total=8)
    assert areas.posterior().mean() @ people == pytest.approx(8, rel=1e-3)


def test_many_areas_with_about_one_case_each_do_not_collapse():
    """The first normal estimates put the variance near 0, and intervals from those cover a third of the true values."""
    rng = np.random.default_rng(1)
    n = rng.integers(10, 300, 2500)
    truth = stats.logistic.cdf(-5 + 0.25 * rng.normal(size=2500))
    low, high = pre.small_areas(rng.binomial(n, truth) / n, n=n).posterior().interval(0.95)
    assert np.mean((low < truth) & (truth < high)) > 0.85


def test_large_samples_of_all_or_none():
    assert pre.small_areas([0, 1, 1], n=[11_234, 2_344_695, 10_123]).estimate == close([0, 1, 1], abs=0.002)
