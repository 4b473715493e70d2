"""Laws of every loss: it means what its formula says, in any units, and a verdict holds all through its ranges."""

from itertools import cycle, product

import numpy as np
import pytest
from compare import close, ends
from scipy import stats

import predecide as pre
from predecide import losses

# Each loss for data in some unit, and the power of that unit in its cost.
LOSSES = {
    "constant": (lambda unit, under=3: losses.Constant(under=under), 0),
    "linear": (lambda unit, under=3: losses.Linear(under=under), 1),
    "relative linear": (lambda unit, under=3: losses.Linear(under=under, relative=True), 0),
    "quadratic": (lambda unit, under=3: losses.Quadratic(under=under), 2),
    "relative quadratic": (lambda unit, under=3: losses.Quadratic(under=under, relative=True), 0),
    "multiplicative": (lambda unit, under=3: losses.Multiplicative(under=under), 0),
    "linex": (lambda unit: losses.Linex(0.4 / unit), 0),
    "custom": (lambda unit: losses.Custom(lambda estimate, truth: np.abs(estimate - truth) ** 1.5), 1.5),
    "sum": (lambda unit: unit * losses.Linear(over=2) + losses.Quadratic(), 2),
}
# Each positive quantity in some unit, and the same from SciPy in the standard one.
BELIEFS = {
    "rate": (
        lambda unit: pre.Poisson().from_summary(events=12, exposure=4 / unit).posterior("rate"),
        stats.gamma(12.5, scale=1 / 4),
    ),
    "mean time": (
        lambda unit: pre.Exponential().from_summary(events=9, exposure=30 * unit).posterior("mean"),
        stats.invgamma(9, scale=30),
    ),
    "total time": (
        lambda unit: pre.Exponential().from_summary(events=20, exposure=12 * unit).predict_total(5),
        stats.betaprime(5, 20, scale=12),
    ),
    "foreign": (lambda unit: stats.lognorm(0.4, scale=3 * unit), stats.lognorm(0.4, scale=3)),
}
THRESHOLD = 3.5
NODES, WEIGHTS = np.polynomial.legendre.leggauss(200)


def by_definition(loss, reference, at):
    """The expected costs of erring high and low, by Gauss-Legendre on the log scale."""
    for low, high in np.log([[at / 1e4, at], [at, at * 1e3]]):
        x = np.exp(low + (high - low) * (NODES + 1) / 2)
        yield (high - low) / 2 * WEIGHTS @ (loss(at, x) * reference.pdf(x) * x)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("belief", BELIEFS)
@pytest.mark.parametrize("name", LOSSES)
def test_expected_losses_equal_their_definition_in_any_units(name, belief, unit):
    (loss, power), (distribution, reference) = LOSSES[name], BELIEFS[belief]
    found = pre.decide(distribution(unit), THRESHOLD * unit, loss(unit)).expected_loss
    expected = np.array(list(by_definition(loss(1), reference, THRESHOLD))) * unit**power
    assert [found["above"], found["below"]] == close(expected, 1e-7)


@pytest.mark.parametrize(("belief", "unit"), list(zip(BELIEFS, [1e-12, 1e12, 1e-12, 1e12], strict=True)))
@pytest.mark.parametrize("name", [name for name in LOSSES if name != "constant"])
def test_no_estimate_costs_less_than_the_best(name, belief, unit):
    (loss, power), (distribution, reference) = LOSSES[name], BELIEFS[belief]
    found = pre.estimate(distribution(unit), loss(unit))
    less, best, more = (sum(by_definition(loss(1), reference, found.value / unit * step)) for step in (0.999, 1, 1.001))
    assert found.expected_loss == close(best * unit**power, 1e-7)
    assert best < min(less, more)


# A quantity under a prior's mean and n, the range of that mean, and a threshold.
RANGED = {
    "binomial rate": (
        lambda prior: pre.Binomial(prior).from_summary(successes=6, trials=20).posterior("rate"),
        (0.1, 0.6),
        0.35,
    ),
    "poisson rate": (lambda prior: pre.Poisson(prior).from_summary(events=12, exposure=4).posterior("rate"), (2, 5), 4),
    "mean time": (
        lambda prior: pre.Exponential(prior).from_summary(events=9, exposure=30).posterior("mean"),
        (1, 6),
        3,
    ),
    "normal mean": (lambda prior: pre.Normal(prior).from_summary(n=8, mean=3, sd=1).posterior("mean"), (-9, 5), 4),
    "normal sd": (lambda prior: pre.Normal(prior).from_summary(n=8, mean=3, sd=1).posterior("sd"), (1, 6), 1.5),
    "next count": (lambda prior: pre.Poisson(prior).from_summary(events=12, exposure=4).predict_total(3), (2, 3.5), 6),
    "share in a band": (
        lambda prior: pre.Normal(prior, sd=1).fit([3.0, 4.0]).predict_fraction(above=3, below=4),
        (1, 5),
        0.2,
    ),
}
SIZES, PRICES = (0.5, 40), (2, 3)


@pytest.mark.parametrize(("quantity", "name"), list(zip(RANGED, cycle(["constant", "linear", "quadratic"]))))
def test_a_verdict_over_ranges_agrees_with_a_grid(quantity, name):
    (belief, means, threshold), loss = RANGED[quantity], LOSSES[name][0]
    prior = pre.Prior(mean=pre.between(*means), n=pre.between(*SIZES))
    whole = pre.decide(belief(prior), threshold, loss(1, pre.between(*PRICES)))

    points = product(np.linspace(*means, 11), np.geomspace(*SIZES, 5))
    beliefs = [belief(pre.Prior(mean=mean, n=n)) for mean, n in points]
    grid = [pre.decide(each, threshold, loss(1, price)) for each, price in product(beliefs, PRICES)]

    actions = {each.action for each in grid}
    assert whole.action == (actions.pop() if len(actions) == 1 else "impasse")
    for action in ("above", "below"):
        costs, (low, high) = [each.expected_loss[action] for each in grid], ends(whole.expected_loss[action])
        assert low <= min(costs) * (1 + 1e-6) and max(costs) <= high * (1 + 1e-6)
        assert (low, high) == close((min(costs), max(costs)), abs=0.1 * high)
        assert whole.regret[action] >= max(each.regret[action] for each in grid) * (1 - 1e-6)


LIVES = [3.0, 5.0, 6.0, 9.0, 14.0]
# A fit with one setting, and the range of that setting.
SETTINGS = {
    "known sd": (lambda sd: pre.Normal(pre.Prior(mean=0, n=2), sd=sd).fit(LIVES), (0.5, 30)),
    "prior mean": (lambda mean: pre.Normal(pre.Prior(mean=mean, n=2)).fit(LIVES), (-30, 30)),
    "prior size": (lambda n: pre.Normal(pre.Prior(mean=20, n=n)).fit(LIVES), (0.1, 100)),
    "prior df": (lambda df: pre.Normal(pre.Prior(data_sd=9, data_df=df)).fit(LIVES), (0.1, 100)),
    "gamma prior": (lambda shape: pre.Exponential(pre.Prior.gamma(shape, 10)).fit(LIVES), (0.1, 20)),
    "gamma shape": (lambda shape: pre.Gamma(shape=shape).fit(LIVES), (0.5, 9)),
    "exposure": (lambda n: pre.Poisson(pre.Prior(mean=12, n=n)).fit(LIVES), (0.1, 100)),
}
FIGURES = {
    "quantile": lambda fit: fit.predict().ppf(0.8),
    "tail": lambda fit: fit.predict().sf(13),
    "band": lambda fit: fit.predict().probability(above=8, below=11),
    "sd": lambda fit: fit.predict().std(),
    "excess": lambda fit: fit.predict().partial_moment(1, above=12),
    "estimate": lambda fit: pre.estimate(fit.predict(), losses.Linear(under=4)).expected_loss,
}


@pytest.mark.parametrize("figure", FIGURES)
@pytest.mark.parametrize("setting", SETTINGS)
def test_a_range_holds_the_figure_at_every_setting_and_no_more(setting, figure):
    (fit, span), ask = SETTINGS[setting], FIGURES[figure]
    grid = [ask(fit(value)) for value in (np.geomspace if span[0] > 0 else np.linspace)(*span, 25)]
    low, high = ends(ask(fit(pre.between(*span))))
    assert low - 1e-6 * abs(low) <= min(grid) and max(grid) <= high + 1e-6 * abs(high)
    assert (low, high) == close((min(grid), max(grid)), abs=0.05 * (high - low))
