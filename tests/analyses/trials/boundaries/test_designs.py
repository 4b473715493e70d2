"""Designs against other routes: `interim` at each result, plain sums over every path, and closed forms."""

import itertools

import numpy as np
import pytest
from compare import close
from scipy import integrate, stats

import predecide as pre
from predecide import losses

RATES = pre.Prior.mixture([pre.Prior.beta(12, 28), pre.Prior.beta(1, 1)], [0.7, 0.3])
EVENTS = pre.Prior.mixture([pre.Prior.gamma(30, 20), pre.Prior.gamma(1, 0.7)], [0.7, 0.3])
MEANS = pre.Prior.mixture([pre.Prior(mean=10, n=30), pre.Prior(mean=10, n=1)], [0.8, 0.2])
RULE = {"futility": 0.1, "efficacy": 0.95}


@pytest.mark.parametrize(
    ("models", "claim"),
    [
        ((pre.Binomial(RATES), pre.Binomial(RATES)), {"below": 0, "probability": 0.9}),
        ((pre.Binomial(), pre.Binomial(RATES)), {"above": -0.1, "alpha": 0.05}),
        ((pre.Poisson(), pre.Poisson(EVENTS)), {"above": 0, "probability": 0.9}),
    ],
)
def test_a_table_of_two_arms_is_what_interim_says(models, claim):
    design = pre.boundaries(models, [6, 15], ratio=2, **claim, **RULE)
    sign, totals = 1 if "above" in claim else -1, np.arange(13 if models[0].roles.get("trials") else 45)
    for control in (0, 3, 6):
        gap = pre.difference(models[0].from_summary(totals, 12), models[1].from_summary(control, 6))
        actions = pre.interim(gap, future=18, future_control=9, **claim, **RULE).action
        row = design.control_at[0].index(control)
        fail, succeed = design.futility_at[0][row], design.efficacy_at[0][row]
        assert list(actions == "give up") == [fail is not None and sign * (x - fail) <= 0 for x in totals]
        assert list(actions == "succeed") == [succeed is not None and sign * (x - succeed) >= 0 for x in totals]


def test_normal_arms_under_a_mixture_by_a_double_integral():
    """With one look, success is that the treated mean passes a root, found here by quadrature of the posterior."""
    from scipy.optimize import brentq

    def cut(control):
        weights = [w * stats.norm.pdf(control, 10, 4 * np.sqrt(1 / n + 1 / 15)) for w, n in ((0.8, 30), (0.2, 1))]
        means, sds = zip(
            *(((10 * n + 15 * control) / (n + 15), 4 * np.sqrt(1 / (n + 15) + 1 / 30)) for n in (30, 1)), strict=True
        )
        return brentq(lambda x: np.average(stats.norm.cdf(x, means, sds), weights=weights) - 0.975, -20, 40)

    nodes, weights = np.polynomial.hermite_e.hermegauss(50)
    expected = np.average([stats.norm.sf(cut(12 + z * 4 / 15**0.5), 13, 4 / 30**0.5) for z in nodes], weights=weights)
    design = pre.boundaries((pre.Normal(sd=4), pre.Normal(MEANS, sd=4)), [15], ratio=2, above=0, probability=0.975)
    assert design.operating(13, 12).probability_of_success == close(expected, 1e-5)


def test_a_normal_boundary_under_a_mixture_is_where_interim_crosses():
    models = pre.Normal(sd=4), pre.Normal(MEANS, sd=4)
    design = pre.boundaries(models, [10, 25], above=0, probability=0.95, **RULE)
    controls = design.control_at[0][::4]
    for limits, level in ((design.futility_at, 0.1), (design.efficacy_at, 0.95)):
        arms = models[0].from_summary(10, limits[0][::4]), models[1].from_summary(10, controls)
        assert design.interim(*arms).probability_of_success == close([level] * len(controls), 1e-6)


@pytest.mark.parametrize(
    ("model", "law", "rate"),
    [(pre.Binomial(), stats.binom, 0.05), (pre.Poisson(), lambda n, rate: stats.poisson(n * rate), 0.05)],
)
def test_two_large_arms_by_a_direct_sum(model, law, rate):
    design = pre.boundaries((model, model), [2000, 5000], above=0, alpha=0.025, futility=0.2, control_rates=rate)
    first, final = np.arange(300), np.arange(600)
    fails, wins = (
        np.interp(totals, design.control_at[look], [-1 if x is None else x for x in limits[look]])
        for look, (totals, limits) in enumerate(((first, design.futility_at), (final, design.efficacy_at)))
    )
    going = np.outer(law(2000, 0.06).pmf(first), law(2000, rate).pmf(first)) * (first[:, None] > fails)
    steps = [law(3000, truth).pmf(final[:, None] - first) for truth in (0.06, rate)]
    expected = np.sum(steps[0] @ going @ steps[1].T * (final[:, None] >= wins))
    assert design.operating(0.06, rate).probability_of_success == close(expected, 1e-9)


def test_truths_far_apart_and_at_the_ends():
    design = pre.boundaries((pre.Binomial(), pre.Binomial()), [100, 300], above=0, alpha=0.025, futility=0.1)
    treated, control = np.array([1, 0, 0, 0.02, 0.5, 0.98]), np.array([0, 1, 0, 0.005, 0.4, 0.93])
    together = design.operating(treated, control).probability_of_success
    assert together[:3] == pytest.approx([1, 0, 0], abs=1e-14)
    assert together[3:] == close(
        [design.operating(*pair).probability_of_success for pair in zip(treated[3:], control[3:], strict=True)], 1e-9
    )


def test_the_assurance_of_a_z_test():
    design = pre.boundaries((pre.Normal(sd=3), pre.Normal(sd=5)), [40], ratio=2, above=0, alpha=0.025)
    error = np.sqrt(9 / 80 + 25 / 40)
    expected = stats.norm.sf(stats.norm.isf(0.025) * error, 2, np.sqrt(error**2 + 4**2 + 0.5**2))
    assert design.assurance(stats.norm(12, 4), stats.norm(10, 0.5)) == close(expected, 1e-6)
    assert design.with_assurance(stats.norm(12, 4), pre.Prior(mean=10, n=100)).to_dict()["assurance"] == close(
        expected, 1e-6
    )


def test_the_threshold_for_two_normal_arms_is_that_of_the_z_test():
    design = pre.boundaries((pre.Normal(sd=3), pre.Normal(sd=3)), [40], below=1, type_i_error=0.01)
    assert design.probability == pytest.approx(0.99, abs=1e-7)


def test_least_loss_for_a_normal_mean_by_quadrature():
    """In the posterior mean, a martingale, with the linear loss in closed form."""
    design = pre.boundaries(
        pre.Normal(pre.Prior(mean=0.2, n=2), sd=2), [5, 20], above=0, loss=losses.Linear(over=300, under=100), cost=0.2
    )

    def stop(mean, n):
        z, sd = mean * np.sqrt(n) / 2, 2 / np.sqrt(n)
        return sd * np.minimum(
            300 * (stats.norm.pdf(z) - z * stats.norm.sf(z)), 100 * (stats.norm.pdf(z) + z * stats.norm.cdf(z))
        )

    means = np.linspace(-9, 9, 9001)

    def go_on(mean):
        return 3 + np.trapezoid(
            stats.norm.pdf(means, np.asarray(mean)[..., None], 2 * np.sqrt(1 / 7 - 1 / 22)) * stop(means, 22), means
        )

    edges = (0.4 + 5 * np.array([design.futility_at[0], design.efficacy_at[0]])) / 7
    assert go_on(edges) == close(stop(edges, 7), 1e-5)
    some = means[::15]
    values = np.minimum(stop(some, 7), go_on(some)) * stats.norm.pdf(some, 0.2, 2 * np.sqrt(1 / 2 - 1 / 7))
    assert design.expected_loss == close(1 + np.trapezoid(values, some), 2e-4)


def test_least_loss_for_two_arms_costs_what_it_says():
    loss, prior = losses.Quadratic(over=900, under=2000), pre.Prior.beta(2, 2)
    design = pre.boundaries((pre.Binomial(prior), pre.Binomial(prior)), [3, 8], above=0, loss=loss, cost=0.05)
    nodes, weights = np.polynomial.legendre.leggauss(30)
    greater, share = np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2)
    lesser, total = greater * share, 0
    mass = np.outer(weights, weights) / 4 * greater * stats.beta.pdf(greater, 2, 2) * stats.beta.pdf(lesser, 2, 2)
    for treated, control in itertools.permutations((greater, lesser)):
        at = design.operating(treated, control)
        wrong = np.where(treated > control, 1 - at.probability_of_success, at.probability_of_success)
        total += np.sum(mass * (wrong * loss(0, treated - control) + 0.05 * at.expected_n))
    assert design.expected_loss == close(total, 1e-7)


def test_least_loss_under_a_mixture_costs_what_it_says():
    loss = losses.Linear(over=300, under=100)
    design = pre.boundaries(pre.Poisson(EVENTS), [4, 12], above=1.4, loss=loss, cost=0.2)

    def cost(rates):
        at = design.operating(rates)
        wrong = np.where(rates > 1.4, 1 - at.probability_of_success, at.probability_of_success)
        density = 0.7 * stats.gamma.pdf(rates, 30, scale=1 / 20) + 0.3 * stats.gamma.pdf(rates, 1, scale=1 / 0.7)
        return density * (wrong * loss(1.4, rates) + 0.2 * at.expected_n)

    pieces = itertools.pairwise([0, 1.4, 4, 40])
    assert design.expected_loss == close(sum(integrate.fixed_quad(cost, *ends, n=60)[0] for ends in pieces), 1e-7)


def test_the_committee_sees_each_arm_and_the_boundary():
    design = pre.boundaries(
        (pre.Binomial(), pre.Binomial(RATES)),
        [10, 20],
        ratio=2,
        above=0,
        probability=0.95,
        names=("drug", "placebo"),
        **RULE,
    )
    look = design.interim(pre.Binomial().from_summary(3, 20), pre.Binomial().from_summary(4, 10))
    assert (look.action, look.future, look.future_control) == ("give up", 20, 10)
    assert f"Against 4 for placebo, the rule gives up at {design.futility_at[0][4]} or less" in str(look)
    assert look.report().tables[0].excerpt(9, 9)[1][1][:4] == ["placebo", "10", "4", "10"]
    assert [(layer.x, layer.y) for layer in look.chart().layers if layer.label == "the study so far"] == [
        ([0.4], [0.15])
    ]
    assert len(design.to_frame()) == 11 + 21


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model": (pre.Binomial(), pre.Poisson())}, "one family"),
        ({"ratio": 1.5}, "ratio × looks"),
        ({"model": pre.Binomial(), "above": 0.2, "ratio": 2}, "pair of models"),
        ({"above": 0.1, "control_rates": pre.between(0.5, 0.95)}, "treated rate at the margin"),
        ({"type_i_error": 0.025}, "leave out probability"),
        ({"looks": [10**6, 2 * 10**6]}, "limits are"),
        ({"probability": None, "looks": [500], "loss": losses.Linear(), "cost": 1}, "10,000"),
    ],
)
def test_refusals(changes, named):
    options = {"model": (pre.Binomial(), pre.Binomial()), "looks": [5, 10], "above": 0, "probability": 0.9}
    with pytest.raises(pre.InputError, match=named):
        pre.boundaries(**options | changes)
