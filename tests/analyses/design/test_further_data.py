"""Whether more data are worth their cost."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import predecide as pre
from predecide import losses


def close(expected, rel=1e-6, abs=1e-9):
    return pytest.approx(expected, rel=rel, abs=abs)


def test_further_data_after_a_fit():
    """The loss now, less the normal linear-loss value of n more (Raiffa and Schlaifer, 1961), at every n."""
    fit = pre.Normal(sd=10).from_summary(n=9, mean=2)
    plan = pre.sample_size(fit, arms=1, loss=losses.Linear(over=500, under=500), cost=2)
    assert (plan.n, plan.total_cost) == (28, close(126.3355, 1e-5))
    none = pre.sample_size(fit, arms=1, loss=losses.Linear(over=500, under=500), cost=2, fixed_cost=400)
    assert (none.n, none.sampling_cost, none.total_cost) == (0, 0, close(281.1212, 1e-5))


def test_further_data_with_an_unknown_sd_or_two_arms_of_counts():
    """The later posterior mean is Student's t; for the two arms, a sum over both beta-binomial totals."""
    options = {"loss": losses.Linear(over=1000, under=1000), "cost": 0.01, "sizes": [40]}
    one = pre.sample_size(pre.Normal().from_summary(n=8, mean=1, sd=4), arms=1, **options)
    assert one.value_of_information == close(221.1139, 2e-3)
    gap = pre.difference(pre.Binomial().from_summary(14, 40), pre.Binomial().from_summary(11, 42))
    two = pre.sample_size(gap, arms=2, **options)
    assert [two.value_of_information, two.expected_loss] == close([3.637413, 7.051482], 2e-3)


def test_a_dropout_for_each_arm_and_a_range_for_the_sd():
    """With the prior centred on the threshold, the risk is a difference of two sds over the root of 2 pi."""
    model = pre.Normal(pre.Prior(mean=0, n=2), sd=pre.between(2, 3))
    plan = pre.sample_size(model, arms=2, loss=losses.Linear(), cost=1e-4, dropout=(0.5, 0.2), sizes=[50])
    worth = 1 / (1 / 25 + 1 / 40)
    risk = 3 * (math.sqrt(1 / 2) - math.sqrt(1 / 2 - 1 / (2 + worth))) / math.sqrt(2 * math.pi)
    assert plan.expected_loss == close(risk, 1e-4)


@pytest.mark.parametrize("n", [3, 60, 1500])
@pytest.mark.parametrize("shapes", [(0.5, 0.5), (3, 20)])
def test_two_binomial_arms_against_every_pair_of_totals(n, shapes):
    """Under equal linear costs, data save half the expected size of the gap between the two posterior means."""
    (a, b), totals = shapes, np.arange(n + 1)
    chances, means, prior = stats.betabinom.pmf(totals, n, a, b), (a + totals) / (a + b + n), stats.beta(a, b)
    now = integrate.quad(lambda x: prior.cdf(x) * prior.sf(x), 0, 1)[0]
    risk = now - chances @ np.abs(means[:, None] - means) @ chances / 2
    plan = pre.sample_size(pre.Binomial(pre.Prior.beta(a, b)), arms=2, loss=losses.Linear(), cost=1e-9, sizes=[n])
    assert plan.expected_loss == close(risk, 0.01 if n < 100 else 0.05)


def test_two_poisson_arms_with_a_dropout_for_each():
    """By listing both negative binomial totals."""
    gap, totals = pre.difference(pre.Poisson().from_summary(3, 10), pre.Poisson().from_summary(6, 12)), np.arange(150)
    first, second = stats.nbinom.pmf(totals, 3.5, 10 / 20), stats.nbinom.pmf(totals, 6.5, 12 / 28)
    saved = first @ np.maximum((3.5 + totals[:, None]) / 20 - (6.5 + totals) / 28, 0) @ second
    plan = pre.sample_size(gap, arms=2, loss=losses.Linear(), cost=1e-6, dropout=(0.5, 0.2), sizes=[20])
    assert plan.value_of_information == close(saved, 2e-3)


def test_an_unknown_sd_under_unequal_costs():
    """By simulating studies that end in a one-sided t test at the level 1/21."""
    random, size = np.random.default_rng(0), 400_000
    variance = 112 / random.chisquare(7, size)
    truth = random.normal(1, np.sqrt(variance / 8))
    mean = random.normal(truth, np.sqrt(variance / 30))
    squares = 112 + variance * random.chisquare(29, size) + (mean - 1) ** 2 / (1 / 8 + 1 / 30)
    above = (8 + 30 * mean) / 38 / np.sqrt(squares / 37 / 38) > stats.t.ppf(20 / 21, 37)
    plan = pre.sample_size(
        pre.Normal().from_summary(8, 1, 4), arms=1, loss=losses.Constant(over=20), cost=1e-6, sizes=[30]
    )
    assert plan.expected_loss == close(np.where(above, 20 * (truth < 0), truth > 0).mean(), 0.02)


def test_a_mixture_on_a_normal_mean():
    """By quadrature over the sample mean of the posterior mean's positive part."""
    parts = [(0.7, -0.5, 20), (0.3, 1.0, 2)]
    prior = pre.Prior.mixture([pre.Prior(mean=mean, n=n) for _, mean, n in parts], [0.7, 0.3])

    def weighted_mean(x):
        return sum(
            w * stats.norm.pdf(x, m, 2 * math.sqrt(1 / n + 1 / 15)) * (n * m + 15 * x) / (n + 15) for w, m, n in parts
        )

    plan = pre.sample_size(pre.Normal(prior, sd=2), arms=2, loss=losses.Linear(), cost=1e-6, sizes=[30])
    assert plan.value_of_information == close(integrate.quad(lambda x: max(weighted_mean(x), 0), -12, 12)[0], 2e-3)


def test_ranges_in_the_costs_are_taken_at_their_worst():
    fit, loss = pre.Normal(sd=10).from_summary(n=9, mean=2), losses.Linear(over=500, under=500)
    plan = pre.sample_size(fit, arms=1, loss=loss, cost=pre.between(1, 2), fixed_cost=pre.between(0, 10))
    assert (plan.n, plan.total_cost) == (28, close(136.3355, 1e-5))
    assert "Collect no more" in str(pre.sample_size(fit, arms=1, loss=loss, cost=2, fixed_cost=400))


def test_an_impasse_between_two_arms():
    """With known sds the later mean gap is normal, and the verdicts differ between two of its values."""
    gap = pre.difference(*(pre.Normal(sd=2).from_summary(n=8, mean=mean) for mean in (10.5, 10)))
    plan = pre.sample_size(gap, arms=2, loss=losses.Constant(over=pre.between(1, 9)), cost=1e-4, sizes=[24])
    later = stats.norm(0.5, math.sqrt(0.75))
    assert plan.probability_impasse == close(later.cdf(0.5 * stats.norm.ppf(0.9)) - later.cdf(0), 5e-3)


def test_the_arms_must_suit_the_fit():
    fit = pre.Poisson().from_summary(3, 10)
    for source, arms, message in [
        (fit, 2, "arms=1"),
        (pre.difference(fit, fit), 1, "arms=2"),
        (pre.ratio(fit, fit), 2, "ratio"),
    ]:
        with pytest.raises(pre.InputError, match=message):
            pre.sample_size(source, arms=arms, loss=losses.Linear(), cost=1)
