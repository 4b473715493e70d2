"""Contrasts, rankings and allocations where a plain grid or a simulation would fail."""

import itertools
import math

import numpy as np
import pytest
from compare import close, ends
from scipy import integrate, optimize, special, stats

import predecide as pre
from examples import binomial
from predecide import losses


def normal(n, mean, sd):
    return pre.Normal().from_summary(n=n, mean=mean, sd=sd)


def chance_larger(first, second):
    return integrate.quad(lambda p: first.sf(second.ppf(p)), 0, 1, epsabs=1e-11, limit=200)[0]


@pytest.mark.parametrize("sd", [1e-3, 1, 1e3])
def test_two_samples_of_two_differ_by_a_cauchy(sd):
    gap, exact = pre.difference(normal(2, 1, 1), normal(2, 0, sd)).posterior("mean"), stats.cauchy(1, (1 + sd) / 2**0.5)
    x = np.array([-1e9, -30, 1, 2, 1e7])
    assert gap.cdf(x) == close(exact.cdf(x))
    assert gap.sf(x) == close(exact.sf(x))
    assert gap.pdf(x) == close(exact.pdf(x))
    assert gap.ppf([1e-6, 0.3]) == close(exact.ppf([1e-6, 0.3]))
    assert math.isnan(gap.mean()) and gap.var() == math.inf


def test_ratio_of_next_lifetimes_is_hypergeometric():
    a, b = (pre.Exponential().from_summary(events=d, exposure=time) for d, time in ((3, 50), (7, 20)))
    t = np.array([0.01, 1, 6, 400])
    assert pre.ratio(a, b).predict().sf(t) == close(0.7 * special.hyp2f1(3, 1, 11, 1 - t * 20 / 50))


def test_a_difference_of_counts_matches_the_convolution():
    lead = pre.difference(binomial(18, 40), binomial(0, 12)).predict_total(30)
    k = np.arange(31)
    masses = np.convolve(stats.betabinom.pmf(k, 30, 18.5, 22.5), stats.betabinom.pmf(k, 30, 0.5, 12.5)[::-1])
    values = np.arange(-30, 31)
    assert lead.pmf(values) == close(masses)
    assert lead.cdf(values) == close(np.cumsum(masses))
    assert lead.partial_moment(2, above=7.5) == close(masses @ np.maximum(values - 7.5, 0) ** 2)


def test_each_arms_prior_moves_the_contrast_its_own_way():
    prior = pre.Prior(mean=pre.between(0.2, 0.6), n=10)
    mean = pre.difference(binomial(18, 40, prior), binomial(11, 40, prior)).posterior("rate").mean()
    assert ends(mean) == close(((20 - 17) / 50, (24 - 13) / 50))


def test_the_prior_of_one_arm_at_which_actions_tie():
    decision = pre.decide(
        pre.difference(binomial(18, 40), binomial(11, 42)).posterior("rate"), 0, losses.Constant(over=9)
    )

    def excess(mean):
        return chance_larger(stats.beta(18.5, 22.5), stats.beta(11 + 20 * mean, 51 - 20 * mean)) - 0.9

    assert decision.equilibrium("mean", n=20, arm="second") == close(optimize.brentq(excess, 0.1, 0.9), rel=1e-7)
    with pytest.raises(pre.InputError, match="arm="):
        decision.equilibrium("mean", n=20)


def test_a_single_fit_meets_each_group_and_a_bad_group_is_skipped():
    gap = pre.difference(normal([1, 5], [1, 3], 1), normal(4, 1, 2))
    assert list(gap.skipped) == [0] and math.isnan(gap.predict().median()[0])
    assert gap[1].posterior("mean").median() == close(2)


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.predict_count(3, above=0),
        lambda fit: fit.predict_order(3, 1),
        lambda fit: fit.tolerance_interval(0.9),
        lambda fit: fit.prediction_interval(m=3),
        lambda fit: fit.update([1.0]),
    ],
)
def test_a_contrast_is_not_a_population(call, pooled):
    with pytest.raises(pre.InputError, match="contrast"):
        call(pre.difference(normal(5, 1, 1), normal(6, 2, 1), pooled=pooled))


@pytest.mark.parametrize("rows", [[(500_000, 10**6), (12, 25)], [(0, 10**9), (0, 10**8)], [(9, 9), (30, 30)]])
def test_narrow_beside_wide_and_poles(rows):
    first, second = (stats.beta(x + 0.5, n - x + 0.5) for x, n in rows)
    result, expected = pre.compare(binomial(*zip(*rows, strict=True)), math.inf), 1 - chance_larger(second, first)
    assert [result.probability_largest[0], result.probability_smallest[1]] == close([expected] * 2, rel=1e-7)


def test_lognormal_groups_rank_as_their_logs_do():
    values, groups = np.random.default_rng(3).normal(size=12), np.repeat(list("abc"), 4)
    logs, raw = pre.Normal().fit(values, by=groups), pre.LogNormal().fit(np.exp(values), by=groups)
    assert pre.compare(raw, m=1).probability_largest == close(pre.compare(logs, m=1).probability_largest)
    assert pre.compare(raw, about="median").orderings() == close(pre.compare(logs, math.inf).orderings())
    assert pre.compare(raw, about="median").probability_largest == close(pre.compare(logs).probability_largest)


def test_hundreds_of_equal_groups_share_alike():
    assert pre.compare(normal([3] * 400, 1e9, 1), m=1).probability_largest == close([1 / 400] * 400)
    assert pre.compare(binomial([2] * 400, 9), m=20).probability_smallest == close([1 / 400] * 400)


def test_tied_counts_match_an_enumeration():
    laws, expected = [stats.betabinom(3, x + 0.5, 6.5 - x) for x in (1, 2, 5)], np.zeros(3)
    for counts in itertools.product(range(4), repeat=3):
        lowest = np.equal(counts, min(counts))
        expected += lowest / lowest.sum() * math.prod(law.pmf(k) for law, k in zip(laws, counts, strict=True))
    assert pre.compare(binomial([1, 2, 5], 6), m=3).probability_smallest == close(expected)


def test_known_rates_rank_for_certain():
    fits = {rate: pre.Poisson(pre.Prior(mean=rate, n=math.inf)).fit([1]) for rate in (1, 2, 3)}
    assert pre.compare(fits, math.inf).probability_largest == close([0, 0, 1], abs=1e-12)


def test_a_range_of_priors_can_leave_the_ranking_open():
    fit = binomial([3, 40], [5, 100], pre.Prior(mean=pre.between(0.1, 0.6), n=20))
    result = pre.compare(fit, math.inf)
    expected = [chance_larger(stats.beta(3 + a, 22 - a), stats.beta(40 + a, 80 - a)) for a in (2, 12)]
    assert [end[0] for end in ends(result.probability_largest)] == close(expected, rel=1e-7)
    assert result.largest == "impasse"


@pytest.mark.parametrize(
    "loss",
    [
        losses.Constant(over=2),
        losses.Quadratic(over=2, relative=True),
        losses.Multiplicative(under=3),
        losses.Linex(-0.3),
        2 * losses.Linear(under=2) + losses.Custom(lambda value, target: np.maximum(value - target, 0)),
    ],
)
def test_allocation_prices_the_value_as_the_estimate(loss):
    values = {"a": [1.6, 2.1, 2.5, 1.9], "b": [2.4, 2.9, 2.2, 3.3]}
    result = pre.allocate({key: pre.Gamma(shape=9).fit(each) for key, each in values.items()}, target=2, loss=loss)

    def expected(each):
        law = stats.betaprime(9, 36, scale=sum(each))
        return sum(integrate.quad(lambda z: loss(z, 2) * law.pdf(z), *part)[0] for part in ((0, 2), (2, np.inf)))

    assert result.expected_loss == close([expected(each) for each in values.values()], rel=1e-6)


def test_allocation_skips_a_group_without_a_variance_and_names_an_impasse():
    fit = normal([3, 10, 15], [1000, 997.4, 1001.5], [1, 1.2, 3])
    assert list(pre.allocate(fit, target=1000).skipped) == [0]
    result = pre.allocate({"A": fit[1], "B": fit[2]}, target=1000, loss=losses.Linear(under=pre.between(0.5, 9)))
    assert (result.choice, result.safest) == ("impasse", "B")


def test_mass_beyond_every_double_is_counted_or_refused():
    wide, narrow = np.array([-9.0, 11]), np.array([0.2, 0.5, 0.9, 1.4])
    found = pre.ratio(pre.LogNormal().fit(np.exp(wide)), pre.LogNormal().fit(np.exp(narrow))).predict().sf(2)
    logs = (stats.t(len(x) - 1, x.mean(), x.std(ddof=1) * (1 + 1 / len(x)) ** 0.5) for x in (wide - np.log(2), narrow))
    assert found == close(chance_larger(*logs), rel=1e-7)
    with pytest.raises(pre.InputError, match="low= and high="):
        pre.difference(pre.DistributionFree().fit(wide), pre.DistributionFree().fit(narrow)).predict()


def test_any_loss_works_on_a_contrast():
    gap = pre.difference(normal(9, 1, 1), normal(6, 0, 2)).posterior("mean")
    custom = pre.decide(gap, 0.5, losses.Custom(lambda estimate, truth: np.abs(estimate - truth)))
    assert custom.expected_loss == close(pre.decide(gap, 0.5, losses.Linear()).expected_loss)


def test_an_order_with_a_skipped_group_says_why():
    fit = pre.Normal().fit([1, 2, 3, 5, 4], by=list("aabbc"))
    with pytest.raises(pre.InputError, match='"c" was left out'):
        pre.compare(fit).probability_order(["a", "c"])


def test_a_comparison_of_medians_gives_the_fits_own_reason_for_a_skipped_group():
    values = np.random.default_rng(1).lognormal(np.repeat([0, 0.2, 0.5], 25), 0.5)
    fit = pre.NormalMixture().fit(values, by=np.repeat(list("abc"), 25))
    assert "shrinks onto one value" in fit.skipped["a"]
    assert pre.compare(fit).skipped == fit.skipped


def test_many_groups_with_tabulated_laws_rank_as_their_draws_do():
    rng = np.random.default_rng(7)
    values = rng.lognormal(rng.normal(0, 0.3, (80, 1)), 0.5, (80, 10))
    fit = pre.Auto().fit(values.ravel(), by=np.repeat(range(80), 10))
    draws = fit.predict().ppf(rng.random((100_000, 80)))
    found = pre.compare(fit, m=1)
    for chances, winners in (
        (found.probability_largest, draws.argmax(1)),
        (found.probability_smallest, draws.argmin(1)),
    ):
        np.testing.assert_allclose(chances, np.bincount(winners, minlength=80) / len(draws), atol=0.003)
