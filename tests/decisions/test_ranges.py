"""Plausible ranges, impasses and equilibria. Section numbers refer to Longford, Statistical Decision Theory."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare import close, ends
from scipy import optimize, stats

import predecide as pre
from examples import FAULTS, LINES, normal, plausible_faults, two_in_125
from predecide import losses


def test_poisson_impasse_is_resolved_by_ten_more_hours():  # 5.2
    loss = losses.Linear(under=pre.between(20, 50))
    decision = pre.decide(plausible_faults().posterior("rate"), 10, loss)
    assert decision.action == "impasse"
    assert ends(decision.break_even) == close((14.8820146379, 863151.860735), rel=1e-6)
    assert ends(decision.expected_loss["below"]) == close((5.25207532027e-05, 2.16106961291), rel=1e-6)
    later = plausible_faults().update([46], exposure=[10])
    assert pre.decide(later.posterior("rate"), 10, loss).action == "below"


def test_a_range_of_costs_alone():
    rate = pre.Poisson(pre.Prior.gamma(75, 7.5)).fit(FAULTS).posterior("rate")  # breaks even at 99.45
    for low, high, action in [(20, 99, "below"), (99, 100, "impasse"), (100, 500, "above")]:
        decision = pre.decide(rate, 10, losses.Linear(under=pre.between(low, high)))
        assert decision.action == action
        assert decision.probability_above == close(0.0409801848142)


def test_the_extreme_can_lie_inside_the_range():
    def decide(n):
        fit = pre.Normal(pre.Prior(mean=0.1, n=n), sd=1).fit(np.full(10, 0.6))
        return pre.decide(fit.posterior("mean"), 0, losses.Constant(over=19))

    assert [decide(n).action for n in (1, 40, 200)] == ["above", "below", "above"]
    decision = decide(pre.between(1, 200))
    assert decision.action == "impasse"
    assert ends(decision.probability_above) == close(tuple(stats.norm.cdf([2**0.5, 6.1 / 11**0.5])), rel=1e-6)


def test_the_extreme_can_lie_inside_for_a_binomial_too():
    def decide(n):
        fit = pre.Binomial(pre.Prior(mean=0.017, n=n)).from_summary(successes=0, trials=100)
        return pre.decide(fit.posterior("rate"), 0.02, losses.Constant(under=12))

    assert [decide(n).action for n in (20, 6000)] == ["below", "below"]
    decision = decide(pre.between(20, 6000))
    assert decision.action == "impasse"
    assert ends(decision.probability_above) == close((0.0157712225108, 0.119883045424), rel=1e-6)


def test_distributions_under_a_range_of_priors_give_ranges():
    fit = plausible_faults()
    rate = fit.posterior("rate")
    assert isinstance(rate.mean(), pre.Range)
    assert ends(rate.mean()) == close((232 / 30, 282 / 30), rel=1e-6)
    low, high = rate.interval(0.9)
    assert ends(low) == close((6.91758653275, 8.49860991269), rel=1e-6)
    assert ends(high) == close((8.58697225088, 10.3392837755), rel=1e-6)
    assert ends(fit.predict().probability(at_least=12)) == close((0.0971159868362, 0.240153905299), rel=1e-6)
    with pytest.raises(pre.InputError):
        rate.rvs(10)


def test_an_estimate_under_ranges():
    fit = pre.Normal(sd=pre.between(1, 2)).fit([4.0, 6.0, 5.0, 5.0])
    best = pre.estimate(fit.posterior("mean"), losses.Linear(under=pre.between(3, 9)))
    assert ends(best.value) == close((5.3372448751, 6.28155156554), rel=1e-6)
    assert ends(best.expected_loss) == close((0.635553145368, 1.75498331932), rel=1e-6)


def test_each_group_gets_its_own_verdict():
    table = pl.DataFrame({"plant": ["x", "y", "z"], "faults": [140, 172, 230], "hours": [20, 20, 20]})
    prior = pre.Prior(mean=pre.between(6, 11), n=pre.between(6, 10))
    fit = pre.Poisson(prior).fit("faults", data=table, exposure="hours", by="plant")
    decision = pre.decide(fit.posterior("rate"), 10, losses.Linear(under=pre.between(20, 50)))
    assert list(decision.action) == ["below", "impasse", "above"]
    assert decision.break_even.low == close([7102.71375771, 14.8820146379, 0.00180905296985], rel=1e-6)
    assert len(decision.to_frame()) == 3


def test_binomial_equilibrium_priors():  # Figures 5.1 and 5.2; printed 36 and 114
    rate = two_in_125().posterior("rate")
    gray = pre.decide(rate, 0.02, losses.Constant(under=pre.between(5, 20))).equilibrium("b", a=0)
    assert ends(gray) == close((36.6379291609, 114.235649346), rel=1e-6)
    curve = pre.decide(rate, 0.02, losses.Constant(under=10)).equilibrium("b", a=[0, 1, 5])
    assert curve == close([74.9483590713, 146.241501871, 404.596517477], rel=1e-7)
    assert pre.decide(rate, 0.02, losses.Linear(under=10)).equilibrium("b", a=2) == close(174.043503746, rel=1e-7)
    assert pre.decide(rate, 0.02, losses.Quadratic(under=50)).equilibrium("b", a=2) == close(232.264655967, rel=1e-7)


def test_poisson_gray_zone():  # Figure 5.3
    decision = pre.decide(plausible_faults().posterior("rate"), 10, losses.Linear(under=pre.between(20, 50)))
    zone = decision.equilibrium("mean", n=[6, 8, 10])
    assert zone.low == close([10.7383946691, 10.4407435012, 10.2653319538], rel=1e-6)
    assert zone.high == close([11.5907157547, 11.1048247346, 10.8157704773], rel=1e-6)
    assert ends(decision.equilibrium()) == close((10.2653319538, 11.5907157547), rel=1e-6)


def test_no_prior_of_that_size_can_produce_a_tie():
    loss = losses.Constant(under=10)
    assert pre.decide(two_in_125().posterior("rate"), 0.02, loss).equilibrium("mean", n=10) == -np.inf
    assert pre.decide(two_in_125().posterior("rate"), 0.5, loss).equilibrium("mean", n=10) == np.inf


def test_named_actions_and_the_way_out_of_an_impasse():
    rate = pre.Poisson().from_summary(events=87, exposure=10).posterior("rate")
    loss = losses.Linear(under=pre.between(20, 50))
    decision = pre.decide(rate, 10, loss, names={"above": "stop", "below": "continue"})
    assert (decision.action, decision.safest) == ("impasse", "stop")
    assert decision.break_even == close(27.8439599498)
    assert decision.regret == close({"stop": 0.365257210768, "continue": 1.03170508802}, rel=1e-6)
    assert "stop" in str(decision) and "continue" in str(decision)
    with pytest.raises(TypeError):
        float(decision.expected_loss["continue"])


def test_quantiles_for_every_group():
    fit = pre.Normal().fit("size", data=pd.DataFrame(LINES), by="line")
    grid = fit.predict().quantiles([0.05, 0.5, 0.95])
    assert grid.shape == (3, 3)
    assert grid[:, 0] == close([-2.81703712, 2.33333333, 7.48370379], rel=1e-7)
    assert grid[2] == close([7.48370379, 13.74341784, 7.73067146], rel=1e-7)


def test_a_linear_estimate_needs_no_mean():
    cauchy = pre.Normal().fit([1.0, 3.0]).posterior("mean")
    best = pre.estimate(cauchy, losses.Linear(under=3))
    assert (best.value, best.expected_loss) == (close(3), np.inf)


@pytest.mark.parametrize("seed", range(6))
def test_ranges_agree_with_a_dense_grid(seed):
    rng = np.random.default_rng(seed)
    n, mean, sd = 5, rng.normal(), rng.uniform(0.5, 2)
    centres, sizes = np.sort(rng.normal(0, 4, 2)), np.sort(10 ** rng.uniform(-1, 2, 2))
    fit = pre.Normal(pre.Prior(mean=pre.between(*centres), n=pre.between(*sizes))).from_summary(n, mean, sd)

    centre, size = np.linspace(*centres, 1500)[:, None], np.geomspace(*sizes, 1500)
    scatter = (n - 1) * sd**2 + n * size / (n + size) * (mean - centre) ** 2
    lead = (n * mean + size * centre) / np.sqrt(scatter * (n + size) / n)
    assert ends(fit.posterior("mean").sf(0)) == close(stats.t.cdf([lead.min(), lead.max()], n), 1e-6)


@pytest.mark.parametrize("mean", [0.4, -0.4])
def test_equilibrium_with_an_unknown_sd_takes_the_rising_side(mean):
    def chance_above(centre):
        scatter = 9 + 10 * 2 / 12 * (mean - centre) ** 2
        return stats.t.cdf((10 * mean + 2 * centre) / math.sqrt(scatter * 12 / 10), 10)

    posterior = pre.Normal().from_summary(n=10, mean=mean, sd=1).posterior("mean")
    found = pre.decide(posterior, 0, losses.Constant(over=2)).equilibrium("mean", n=2)
    assert found == close(optimize.brentq(lambda centre: chance_above(centre) - 2 / 3, -2.5, 8))


def test_a_longer_prior_life_means_a_lower_rate():
    rate = pre.Exponential().from_summary(events=4, exposure=100).posterior("rate")
    found = pre.decide(rate, 0.03, losses.Constant()).equilibrium("mean", n=3)
    assert stats.gamma.median(7, scale=1 / (100 + 3 * found)) == close(0.03)


def test_equilibrium_for_each_group_and_each_prior_size():
    rate = pre.Poisson().from_summary(events=[90, 120], exposure=10).posterior("rate")
    found = pre.decide(rate, 10, losses.Linear()).equilibrium("mean", n=[[5], [20]])
    assert found == close(np.array([[12, 6], [10.5, 9]]))  # the posterior mean is then 10


def test_a_ranged_cost_leaves_the_belief_a_number():
    decision = pre.decide(normal(), 1, losses.Linear(under=pre.between(2, 3)))
    assert decision.probability_above == close(stats.norm.sf(1))
    assert isinstance(decision.expected_loss["below"], pre.Range)
    with pytest.raises(TypeError):
        _ = decision.expected_loss["below"] < 1
