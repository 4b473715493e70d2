"""Study sizes. Section and table numbers are Longford's (2013).

Figures come from dense grids, enumeration or integration over the true value. Sizes for tests agree with statsmodels
where it has the method.
"""

import json

import pytest
from pytest import approx

import predecide as pre
from predecide import losses


def longford(over=10, mean=(0, 5), variance=10, family=losses.Quadratic, **changes):
    """The example of section 8.2: q in (0.75, 1.5) is n in (1 / 1.5, 1 / 0.75)."""
    prior = pre.Prior(mean=pre.between(*mean), n=pre.between(1 / 1.5, 1 / 0.75))
    plan = {
        "arms": 2,
        "ratio": 1.5,
        "loss": family(over=over),
        "cost": 0.012,
        "fixed_cost": 1.5,
        "impasse_cost": 12,
        "risk": "worst",
    }
    return pre.sample_size(pre.Normal(prior, sd=variance**0.5), **{**plan, **changes})


# ------------------------------------------------------------------ deciding, section 8.2


@pytest.mark.parametrize(
    "over, n, low, high, impasse, loss, total",
    [
        (10, 10, -0.08946966, 1.02164145, 0.14558954, 2.06234588, 5.60942040),  # linear approximation: -0.08, 1.03
        (10, 40, 0.19693833, 0.47471611, 0.03936951, 0.55739078, 3.72982494),
        (10, 100, 0.18434711, 0.29545822, 0.01600793, 0.22663142, 4.91872655),
        (20, 10, 0.21113988, 1.32225099, 0.14558954, 2.65468538, 6.20175990),  # linear approximation: 0.22, 1.33
        (20, 40, 0.33661962, 0.61439739, 0.03936951, 0.71748254, 3.88991669),
        (20, 100, 0.27128324, 0.38239435, 0.01600793, 0.29172367, 4.98381881),
    ],
)
def test_table_8_1(over, n, low, high, impasse, loss, total):
    plan = longford(over, sizes=[n])
    assert plan.cutoffs == approx((low, high), abs=1e-7)
    assert plan.probability_impasse == approx(impasse, abs=1e-7)
    assert plan.expected_loss == approx(loss, abs=1e-7)
    assert plan.sampling_cost == approx(1.5 + 0.03 * n)
    assert plan.total_cost == approx(total, abs=1e-6)


def test_cheapest_size():
    plan = longford(10)
    assert (plan.n, plan.n_treated, plan.n_total) == (36, 54, 90)  # printed 37
    assert plan.total_cost == approx(3.72081918, abs=1e-6)
    assert plan.value_of_information is None
    json.dumps(plan.to_dict(), allow_nan=False)
    plan = longford(20)
    assert (plan.n, plan.n_treated, plan.n_total) == (39, 59, 98)  # printed 40
    assert longford(10, sizes=range(10, 101, 10)).n == 40
    assert (longford(10, variance=12).n, longford(20, variance=12).n) == (38, 41)


def test_narrow_range_of_prior_means():
    plan = longford(10, mean=(2, 4))
    assert plan.n == 32  # printed 27
    assert plan.cutoffs == approx((0.25645132, 0.45604055), abs=1e-7)
    assert plan.total_cost == approx(3.43710515, abs=1e-6)
    assert longford(20, mean=(2, 4)).n == 35  # printed 30


def test_a_range_of_losses_widens_the_impasse():
    plan = longford(pre.between(10, 20))  # the book treats 10 and 20 one at a time
    assert plan.n == 41
    assert plan.cutoffs == approx((0.19758739, 0.60646885), abs=1e-7)
    assert plan.total_cost == approx(4.12597168, abs=1e-6)


def test_linear_loss_and_dropout():
    linear = longford(family=losses.Linear)
    assert (linear.n, linear.total_cost) == (31, approx(3.75643886, abs=1e-6))
    leaky = longford(dropout=0.2)
    assert (leaky.n, leaky.total_cost) == (41, approx(3.97846617, abs=1e-6))


def test_chance_of_each_verdict_figure_8_3():
    verdicts = longford(sizes=[40]).operating([0, 0.5])
    assert verdicts.below == approx([0.61985331, 0.31935574], abs=1e-7)
    assert verdicts.impasse == approx([0.14910696, 0.16502183], abs=1e-7)  # the book says over 0.5 near 0
    assert verdicts.above == approx([0.23103973, 0.51562243], abs=1e-7)


def test_extremes_inside_the_box():
    prior = pre.Prior(mean=pre.between(0.3, 0.6), n=pre.between(0.5, 50))
    plan = pre.sample_size(pre.Normal(prior, sd=1), arms=2, loss=losses.Constant(over=20), cost=0.01, sizes=[4])
    assert plan.cutoffs == approx((-8.984530, 1.459804), abs=1e-5)  # the corners reach only 1.244
    assert plan.probability_impasse == approx(0.946122, abs=1e-5)
    # the average loss is largest at a prior mean of 0.339; the corners reach only 0.05451
    assert longford(sizes=[40], risk="average").expected_loss == approx(0.05494185, abs=1e-6)


def test_value_of_information_with_one_prior():
    model = pre.Normal(pre.Prior(mean=1, n=4), sd=10)
    plan = pre.sample_size(model, arms=1, loss=losses.Linear(over=1000, under=1000), cost=2)
    assert (plan.n, plan.n_treated, plan.n_total) == (41, None, 41)
    assert plan.expected_loss == approx(88.8356845036, rel=1e-7)
    assert plan.value_of_information == approx(1445.6374948128, rel=1e-7)
    assert plan.total_cost == approx(170.8356845036, rel=1e-7)
    assert plan.probability_impasse == 0
    assert plan.cutoffs == approx((-4 / 41, -4 / 41), abs=1e-9)


def test_two_arms_with_a_threshold_and_lopsided_loss():
    model = pre.Normal(pre.Prior(mean=0.2, n=2), sd=3)
    plan = pre.sample_size(model, arms=2, threshold=0.5, loss=losses.Quadratic(over=5000, under=1000), cost=1)
    assert (plan.n, plan.n_total) == (39, 78)
    assert plan.expected_loss == approx(56.8339830214, rel=1e-7)
    assert plan.value_of_information == approx(1728.7045131891, rel=1e-7)


def test_an_online_experiment_of_200_000_per_arm():
    model = pre.Normal(pre.Prior(mean=0, n=400), sd=1)
    plan = pre.sample_size(model, arms=2, loss=losses.Linear(over=1e8, under=1e8), cost=0.01)
    assert plan.n == approx(199_136, rel=1e-3)
    assert plan.total_cost == approx(7977.41981176, rel=1e-7)


def test_binomial_cost_has_many_local_minima():
    plan = pre.sample_size(
        pre.Binomial(pre.Prior.beta(2, 6)), arms=1, threshold=0.2, loss=losses.Linear(over=2000, under=1000), cost=0.2
    )
    assert plan.n == 31  # the first local minima are at 4, 13 and 18
    assert plan.cutoffs == (6, 7)
    assert plan.expected_loss == approx(8.177476747662, rel=1e-8)
    assert plan.value_of_information == approx(59.594683252338, rel=1e-8)


def test_binomial_impasse():
    prior = pre.Prior(mean=pre.between(0.2, 0.4), n=pre.between(5, 20))
    plan = pre.sample_size(
        pre.Binomial(prior), arms=1, threshold=0.3, loss=losses.Constant(over=3), cost=0.01, sizes=[40]
    )
    assert plan.cutoffs == (12, 17)
    assert plan.probability_impasse == approx(0.2927813, abs=1e-5)  # at a prior mean of about 0.368
    verdicts = plan.operating(0.35)
    assert (verdicts.below, verdicts.above) == approx((0.3143137404092, 0.2022395538053), abs=1e-10)
    assert verdicts.impasse == approx(0.4834467057855, abs=1e-10)


def test_poisson_exposure():
    plan = pre.sample_size(
        pre.Poisson(pre.Prior(mean=8.5, n=2)), arms=1, threshold=10, loss=losses.Linear(over=10, under=40), cost=0.1
    )
    assert plan.n == 10
    assert plan.cutoffs == (97, 98)
    assert plan.expected_loss == approx(1.158789882967, rel=1e-8)
    assert plan.value_of_information == approx(11.401184789645, rel=1e-8)


# ------------------------------------------------------------------ testing, section 8.1


def test_z_test_formula_8_1():
    study = {"arms": 2, "effect": 1, "ratio": 1.5}
    plan = pre.sample_size_for_test(pre.Normal(sd=10**0.5), **study)
    assert (plan.n, plan.n_treated, plan.n_total) == (104, 155, 259)  # 103.04 and 154.56, rounded up
    assert plan.power == approx(0.8023176005781, abs=1e-9)
    plan = pre.sample_size_for_test(pre.Normal(sd=10**0.5), dropout=0.2, **study)
    assert (plan.n, plan.n_treated) == (130, 194)
    assert plan.power == approx(0.8023176005781, abs=1e-9)


def test_t_tests():
    plan = pre.sample_size_for_test(pre.Normal(), arms=2, effect=-0.5, sd=1, sides=2)
    assert (plan.n, plan.n_treated) == (64, 64)
    assert plan.power == approx(0.8014586233679, abs=1e-8)
    plan = pre.sample_size_for_test(pre.Normal(), arms=1, effect=1, sd=2, sides=2)
    assert (plan.n, plan.n_treated, plan.n_total) == (34, None, 34)


def test_proportions_and_rates():
    plan = pre.sample_size_for_test(pre.Binomial(), arms=2, baseline=0.5, effect=0.25, power=0.9, sides=2)
    assert (plan.n, plan.n_treated) == (77, 77)
    assert plan.power == approx(0.9011042725378, abs=1e-9)
    plan = pre.sample_size_for_test(pre.Binomial(), arms=1, baseline=0.2, effect=0.2)
    assert plan.n == 35  # exact single-stage design, 12 or more of 35
    assert plan.power == approx(0.8048254965694, abs=1e-10)
    plan = pre.sample_size_for_test(pre.Poisson(), arms=2, baseline=1, effect=-0.3, power=0.9, sides=2)
    assert (plan.n, plan.n_treated) == (199, 199)  # 198.47


# ------------------------------------------------------------------ bad input


@pytest.mark.parametrize(
    "changes, named",
    [
        ({"cost": 0}, "cost"),
        ({"dropout": 1}, "dropout"),
        ({"ratio": -1}, "ratio"),
        ({"arms": 3}, "arms"),
        ({"risk": "typical"}, "risk"),
    ],
)
def test_sample_size_rejects(changes, named):
    with pytest.raises(pre.InputError, match=named):
        longford(**changes)


def test_sample_size_needs_a_stated_prior_and_sd():
    plan = {"arms": 1, "loss": losses.Linear(), "cost": 0.01}
    with pytest.raises(pre.InputError, match="prior"):
        pre.sample_size(pre.Normal(sd=1), **plan)
    with pytest.raises(pre.InputError, match="sd"):
        pre.sample_size(pre.Normal(pre.Prior(mean=0, n=1)), **plan)


@pytest.mark.parametrize(
    "family, study, named",
    [
        ("Normal", {"effect": 0, "sd": 1}, "effect"),
        ("Normal", {"effect": 1}, "sd"),
        ("Normal", {"effect": 1, "sd": 1, "power": 0.03}, "power"),
        ("Binomial", {"effect": 0.1}, "baseline"),
        ("Binomial", {"effect": 0.3, "baseline": 0.8}, "effect|baseline"),
    ],
)
def test_sample_size_for_test_rejects(family, study, named):
    with pytest.raises(pre.InputError, match=named):
        pre.sample_size_for_test(getattr(pre, family)(), arms=2, **study)
