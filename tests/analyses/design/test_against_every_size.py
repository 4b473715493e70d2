"""Study sizes against pricing every size by summing over every result."""

import json

import numpy as np
import pytest
from compare import close
from scipy import stats

import predecide as pre
from predecide import losses


def by_enumeration(model, n, threshold, loss):
    """The Bayes risk and the worst loss, from `decide` at each total."""
    before = model.from_summary(0, 0).predict_total(n)
    totals = np.arange(before.isf(1e-15) + 1 if isinstance(model, pre.Poisson) else n + 1)
    decision = pre.decide(model.from_summary(totals, n).posterior("rate"), threshold, loss)
    least = np.minimum(*decision.expected_loss.values())
    return before.pmf(totals) @ least, least.max()


@pytest.mark.parametrize(
    ("model", "threshold", "loss"),
    [
        (pre.Binomial(pre.Prior.beta(0.5, 0.5)), 0.03, losses.Constant(over=10, under=3)),
        (pre.Binomial(pre.Prior.beta(0.1, 0.2)), 0.9, losses.Quadratic(over=90, under=4000)),
        (pre.Binomial(pre.Prior.beta(30, 10)), 0.6, losses.Linear(over=900, under=100)),
        (pre.Binomial(pre.Prior.beta(3, 4)), 0.5, losses.Multiplicative(over=20, under=30)),
        (pre.Poisson(pre.Prior.gamma(0.3, 0.5)), 0.2, losses.Linear(over=100, under=10)),
        (pre.Poisson(pre.Prior.gamma(9, 2)), 4, losses.Linear(over=9) + losses.Constant(under=2)),
    ],
)
def test_counts(model, threshold, loss):
    sizes = np.arange(1, 61)
    expected = np.array([by_enumeration(model, n, threshold, loss) for n in sizes])
    for risk, column in zip(("average", "worst"), expected.T, strict=True):
        study = {"arms": 1, "threshold": threshold, "loss": loss, "cost": column[0] / 60, "risk": risk}
        assert pre.sample_size(model, sizes=sizes, **study).to_frame()["expected_loss"].to_numpy() == close(
            column, 1e-7
        )
        assert pre.sample_size(model, **study).n == sizes[np.argmin(column + study["cost"] * sizes)]


def test_the_search_with_an_impasse_finds_the_best_tooth():
    model = pre.Binomial(pre.Prior(mean=pre.between(0.2, 0.3), n=6))
    study = {"arms": 1, "threshold": 0.3, "loss": losses.Constant(over=3), "cost": 0.01, "impasse_cost": 2}
    assert pre.sample_size(model, **study).n == pre.sample_size(model, sizes=range(1, 100), **study).n


def test_dropout_rounds_binomial_trials_down():
    model, loss = pre.Binomial(pre.Prior.beta(2, 6)), losses.Linear(over=2)
    plans = [
        pre.sample_size(model, arms=1, threshold=0.2, loss=loss, cost=1, dropout=0.3, sizes=[n]) for n in (1, 10, 11)
    ]
    assert plans[0].value_of_information == 0
    assert [plan.expected_loss for plan in plans[1:]] == close([by_enumeration(model, 7, 0.2, loss)[0]] * 2)
    assert "not worth its cost" in str(plans[1])


def test_a_custom_loss_gives_what_its_closed_form_does():
    model, study = pre.Normal(pre.Prior(mean=5.2, n=2), sd=3), {"arms": 2, "threshold": 5, "cost": 1, "sizes": [9, 40]}
    custom = losses.Custom(lambda at, truth: np.where(at > truth, 500, 100) * np.abs(at - truth))
    found, expected = (
        pre.sample_size(model, loss=loss, **study) for loss in (custom, losses.Linear(over=500, under=100))
    )
    assert (found.total_cost, *found.cutoffs) == close((expected.total_cost, *expected.cutoffs), 1e-7)


@pytest.mark.parametrize(("n", "offset"), [(1, 0), (50, 2.0**40), (10**9, 0)])
def test_value_of_information_in_closed_form(n, offset):
    model = pre.Normal(pre.Prior(mean=offset + 0.25, n=30), sd=2)
    plan = pre.sample_size(model, arms=1, threshold=offset, loss=losses.Linear(), cost=1, sizes=[n])
    tau = 2 * np.sqrt(1 / 30 - 1 / (30 + n))
    assert plan.value_of_information == close(tau * stats.norm.pdf(0.25 / tau) - 0.25 * stats.norm.sf(0.25 / tau), 1e-6)


def test_a_firm_prior_makes_the_smallest_study_the_best():
    model, study = pre.Normal(pre.Prior(mean=0.1, n=300), sd=1), {"arms": 1, "loss": losses.Linear(over=1e6, under=1e6)}
    for cost in (0.3, 0.55, 0.7):
        every = pre.sample_size(model, cost=cost, sizes=range(1, 2000), **study)
        assert pre.sample_size(model, cost=cost, **study).n == every.n


@pytest.mark.parametrize(
    ("family", "baseline", "effect"),
    [("Binomial", 0.3, -0.04), ("Binomial", 0.001, 0.9), ("Poisson", 0.5, 0.08), ("Poisson", 2, -1.5)],
)
def test_an_exact_test_gets_the_first_size_with_the_power(family, baseline, effect):
    n = np.arange(1, 3000)
    null, true = (
        stats.binom(n, rate) if family == "Binomial" else stats.poisson(n * rate)
        for rate in (baseline, baseline + effect)
    )
    powers = true.sf(null.isf(0.025)) if effect > 0 else true.cdf(null.ppf(0.025) - 1)
    plan = pre.sample_size_for_test(
        getattr(pre, family)(), arms=1, baseline=baseline, effect=effect, sides=2, power=0.9
    )
    assert (plan.n, plan.power) == (n[powers >= 0.9][0], close(powers[powers >= 0.9][0]))


def test_t_tests_at_both_extremes():
    assert pre.sample_size_for_test(pre.Normal(), arms=2, effect=50, sd=1, ratio=0.1).n_treated == 2
    z, t = (
        pre.sample_size_for_test(model, arms=1, effect=1e-4, **sd)
        for model, sd in [(pre.Normal(sd=1), {}), (pre.Normal(), {"sd": 1})]
    )
    assert t.n - z.n in (1, 2)  # about half the squared critical value more


def test_plans_print_export_and_have_charts():
    prior = pre.Prior(mean=pre.between(1, 3), n=2)
    plans = [
        pre.sample_size(pre.Poisson(prior), arms=1, threshold=2, loss=losses.Linear(over=50), cost=1, sizes=[3, 9]),
        pre.sample_size(pre.Normal(prior, sd=4), arms=2, loss=losses.Constant(over=90), cost=1, risk="worst"),
        pre.sample_size_for_test(pre.Normal(), arms=1, effect=-1, sd=2, dropout=0.1),
        pre.sample_size_for_test(pre.Binomial(), arms=1, effect=0.2, baseline=0.2),
    ]
    for plan in plans:
        assert str(plan).startswith(f"Plan for {plan.n} ")
        assert json.loads(json.dumps(plan.to_dict(), allow_nan=False))["n_total"] == plan.n_total
        assert plan.n in list(plan.to_frame()["n"])
        assert all(chart.layers for chart in plan.charts())


@pytest.mark.parametrize(
    ("model", "changes", "named"),
    [
        (pre.Binomial(pre.Prior.beta(1, 1)), {"arms": 2, "risk": "worst"}, "average"),
        (pre.Binomial(pre.Prior.beta(1, 1)), {"threshold": 0}, "threshold"),
        (pre.Poisson(pre.Prior.gamma(1, 0)), {}, "prior"),
        (pre.Binomial(), {}, "prior"),
        (pre.Normal(pre.Prior(mean=0, n=pre.between(0, 1)), sd=1), {}, "prior"),
        (pre.Normal(pre.Prior(mean=0, n=1), sd=1), {"ratio": 2}, "ratio"),
        (pre.Normal(pre.Prior(mean=0, n=1), sd=1), {"sizes": [0]}, "sizes"),
        (pre.Normal(pre.Prior(mean=0, n=1), sd=1), {"loss": losses.Linear(relative=True)}, "positive"),
    ],
)
def test_refusals(model, changes, named):
    with pytest.raises(pre.InputError, match=named):
        pre.sample_size(model, **{"arms": 1, "threshold": 0.5, "loss": losses.Linear(), "cost": 1} | changes)
