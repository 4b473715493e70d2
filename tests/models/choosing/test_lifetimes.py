"""The average over families of lifetimes, against sums over plain fine grids. The data are synthetic."""

import numpy as np
import pytest
from scipy import special

import predecide as pre
from predecide.models.choosing import lifetimes

SAMPLES = {  # the failures, and the ages of the units that are still running
    "light censoring": ([212, 390, 455, 610, 702, 745, 880, 1010, 1230, 1490], [560, 800, 950, 1300]),
    "heavy censoring": ([41, 88, 130, 171], [60] * 15 + [120] * 20 + [240] * 20),
    "two failures": ([300, 520], [600] * 12),
    "two close failures, long ago": ([100, 104], [60] * 20 + [240] * 30),
}


def summed(failed, running):
    """Each family's nodes: their masses, the log shapes or precisions, and the chance of failing by a time."""
    logs, (ages, counts) = np.log(failed), np.unique(running, return_counts=True)
    middles = (np.arange(120) + 0.5) / 120
    log_slope = np.log(12 / np.ptp(logs)) - (14 if len(failed) < 4 else 7) * middles[::2, None, None]
    level, root = (21 * middles - 16)[:, None], middles[1::3]  # the standard score of the last failure; share^¼
    cell = np.ptp(log_slope) / 59 * 21 / 120

    def score(time, level):
        return level + np.exp(log_slope) * (np.log(time) - logs.max())

    def weibull(share, prior):
        def chance(time):
            return -share * np.expm1(-np.exp(np.minimum(score(time, level), 50)))

        scores = np.minimum([score(time, level) for time in failed], 50)
        return prior * share ** len(failed) * np.exp(np.sum(scores - np.exp(scores), axis=0)), chance

    scores = np.array([score(time, level / 2 + 3) for time in failed])
    normal = np.exp(-np.sum(scores**2 + np.log(2 * np.pi), axis=0) / 2) / 2
    families = {
        "Weibull": weibull(1, 1),
        "LogNormal": (normal, lambda time: special.ndtr(score(time, level / 2 + 3))),
        "LimitedFailure": weibull(root**4, 2 * root / len(root)),
    }
    for name, (density, chance) in families.items():
        alive = np.prod([(1 - chance(age)) ** count for age, count in zip(ages, counts, strict=True)], axis=0)
        families[name] = density * alive * np.exp((len(failed) - 1) * log_slope) * cell, chance
    return families


@pytest.mark.parametrize("few_groups", [200, 0], ids=["fine", "coarse"])
@pytest.mark.parametrize("name", SAMPLES)
def test_the_average_is_that_of_plain_grids(monkeypatch, name, few_groups):
    monkeypatch.setattr(lifetimes, "FEW_GROUPS", few_groups)
    failed, running = SAMPLES[name]
    fit = pre.Auto().fit(failed + running, failed=[1] * len(failed) + [0] * len(running))
    families = summed(failed, running)
    total = sum(mass.sum() for mass, _ in families.values())

    def mean_of(figure):
        return sum(np.sum(mass * figure(chance)) for mass, chance in families.values()) / total

    assert fit.weights == pytest.approx({key: mass.sum() / total for key, (mass, _) in families.items()}, abs=0.002)
    for time in (failed[0] / 2, 1.5 * failed[-1]):
        assert fit.predict().cdf(time) == pytest.approx(mean_of(lambda chance, t=time: chance(t)), abs=0.001)
    bound = pre.life(fit).b_life_low
    assert mean_of(lambda chance: chance(bound) > 0.1) == pytest.approx(0.05, abs=0.004)

    def none_fails(chance):
        return np.prod([np.nan_to_num((1 - chance(age + 50)) / (1 - chance(age))) for age in (20, 80, 80)], axis=0)

    with np.errstate(invalid="ignore"):
        expected = mean_of(none_fails)
    assert fit.predict_failures(50, [20, 80], counts=[1, 2]).cdf(0) == pytest.approx(expected, abs=0.001)


def test_a_group_among_hundreds_has_the_answers_that_it_has_alone():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(lifetimes.FEW_GROUPS + 20), 14)
    life, watched = rng.weibull(2, len(site)), rng.uniform(0.5, 2, len(site))
    fit = pre.Auto().fit(np.minimum(life, watched), failed=life < watched, by=site)
    found, policy = pre.life(fit, at=0.5, within=0.2), pre.replacement(fit, planned=1, failure=10)
    for group in (0, 100, 219):
        alone = fit[group]
        assert alone.posterior_quantile(0.1).cdf(found.b_life_low[group]) == pytest.approx(0.05, abs=0.003)
        assert alone.predict_fraction(below=0.5).cdf(found.share_high[group]) == pytest.approx(0.95, abs=0.003)
        assert alone.predict().cdf(found.median[group]) == pytest.approx(0.5, abs=0.001)
        assert alone.predict_failures(0.2).mean() == pytest.approx(found.failures[group], rel=0.003)
        assert pre.replacement(alone, planned=1, failure=10).age == pytest.approx(policy.age[group], rel=0.003)


@pytest.mark.parametrize("failures", [2, 3])
def test_far_quantiles_of_a_few_failures_do_not_depend_on_the_other_groups(monkeypatch, failures):
    life = np.sort(np.random.default_rng(1).weibull(1.5, (6, 30)), axis=1)
    watched, site = 1.1 * life[:, [failures - 1]], np.repeat(np.arange(6), 30)

    def quantiles():
        fit = pre.Auto().fit(np.minimum(life, watched).ravel(), failed=(life < watched).ravel(), by=site)
        chances = np.array([[0.01], [0.05], [0.5], [0.9]])
        return fit.predict().ppf(chances), fit.posterior_quantile(0.1).ppf(chances)

    among_few = quantiles()
    monkeypatch.setattr(lifetimes, "FEW_GROUPS", 0)
    np.testing.assert_allclose(quantiles(), among_few, rtol=0.01)


def test_the_mean_life_is_surely_positive():
    assert pre.Weibull().fit(np.random.default_rng(2).weibull(2, 20)).posterior("mean").probability(above=0) == 1


def test_a_loss_that_needs_the_mean_life_is_told_that_there_is_none():
    failed, running = SAMPLES["light censoring"]
    rows = {"values": failed + running, "failed": [1] * len(failed) + [0] * len(running)}
    with pytest.raises(pre.InputError, match=r"no finite mean.*Weibull\(shape=2\)"):
        pre.estimate(pre.Auto().fit(**rows).predict(), pre.losses.Linex(0.01))
    assert np.isfinite(pre.estimate(pre.Weibull(shape=2).fit(**rows).predict(), pre.losses.Linex(0.01)).expected_loss)


@pytest.mark.parametrize("level", [0.9, 0.93, 0.95, 0.96, 0.97, 0.98])
def test_a_limit_is_infinite_if_no_finite_one_reaches_the_level(level):
    """Some units may never fail, so the chance of holding 90% of them jumps as the upper limit becomes infinite."""
    hours = [546, 1157, 1840, 1124, 574, 591, 957, 465, 752, 1226, 1319, 63]
    fit = pre.Auto().fit(hours, failed=[0, 1, 1, 1, 0, 0, 1, 1, 0, 1, 0, 1])
    low, high = fit.tolerance_interval(0.9, level)
    inside = fit.predict_fraction(above=low, below=high if high < np.inf else None)
    assert inside.sf(0.9) > level - 1e-4
