"""Cut-offs: Longford 6.2 and 6.3."""

import json

import numpy as np
import pytest
from compare import close, ends
from pytest import approx
from scipy import optimize, stats
from sklearn.metrics import roc_curve

import predecide as pre
from predecide import losses


def test_equal_spreads_have_a_closed_form():
    result = pre.cutoff(stats.norm(0, 1), stats.norm(2, 1), prevalence=0.1, loss=losses.Constant(under=4))
    value = 1 + np.log(9 / 4) / 2
    assert result.value == approx(value, abs=1e-8)
    assert result.sensitivity == approx(stats.norm.sf(value - 2), abs=1e-8)
    assert result.specificity == approx(stats.norm.cdf(value), abs=1e-8)
    assert result.loss_at([0, 2]) == approx([0.45 + 0.4 * stats.norm.cdf(-2), 0.9 * stats.norm.sf(2) + 0.2], rel=1e-10)
    assert list(result.classify([1.4, 1.41])) == ["negative", "positive"]


MARKERS = {
    "normal": (stats.norm(0, 1), stats.norm(2.5, 1.3)),
    "t": (stats.t(5), stats.t(8, 3, 1.5)),
    "beta": (stats.beta(2, 8), stats.beta(6, 3)),
    "gamma": (stats.gamma(4, scale=0.5), stats.gamma(9, scale=0.8)),
}


@pytest.mark.parametrize(
    "marker, kernel, expected",
    [
        ("normal", losses.Constant, [1.510034041, 0.1705534196]),
        ("normal", losses.Linear, [1.292659023, 0.1035333641]),
        ("normal", losses.Quadratic, [1.180063238, 0.1065610364]),
        ("t", losses.Constant, [1.705349674, 0.1702830105]),
        ("t", losses.Linear, [1.503239118, 0.1617391222]),
        ("t", losses.Quadratic, [1.401857186, 0.3174895286]),
        ("beta", losses.Constant, [0.4469604871, 0.07885581465]),
        ("beta", losses.Linear, [0.4396033679, 0.005582911294]),
        ("beta", losses.Quadratic, [0.4374541506, 0.000676876725]),
        ("gamma", losses.Constant, [4.117790662, 0.07156604932]),
        ("gamma", losses.Linear, [4.044711184, 0.04828486815]),
        ("gamma", losses.Quadratic, [4.071832899, 0.05828362292]),
        ("gamma", losses.Multiplicative, [4.027834465, 0.01431337331]),
    ],
)
def test_families_and_kernels(marker, kernel, expected):
    result = pre.cutoff(*MARKERS[marker], prevalence=0.1, loss=kernel(under=5))
    assert [result.value, result.expected_loss] == approx(expected, rel=1e-6)


def test_relative_and_linex_kernels():
    result = pre.cutoff(*MARKERS["gamma"], prevalence=0.1, loss=losses.Linear(under=5, relative=True))
    assert [result.value, result.expected_loss] == approx([3.908809339, 0.01266461583], rel=1e-6)
    result = pre.cutoff(*MARKERS["normal"], prevalence=0.1, loss=losses.Linex(0.5))
    assert [result.value, result.expected_loss] == approx([1.763046255, 0.004519651617], rel=1e-6)


@pytest.mark.parametrize(
    "mean, under, expected",
    [
        (2, 0.5, [1.181932953, 0.05275959712]),
        (2, 2, [0.8180670472, 0.1055191942]),  # Longford says it rises with `under`
        (10, 2, [4.935362805, 2.730478043e-08]),  # printed limits: 0.611 and 0.169
    ],
)
def test_quadratic_kernel_of_figure_6_1(mean, under, expected):
    result = pre.cutoff(stats.norm(), stats.norm(mean), prevalence=0.5, loss=losses.Quadratic(under=under))
    assert [result.value, result.expected_loss] == approx(expected, rel=1e-6, abs=0)


def test_the_optimum_is_global():
    # The negatives have a second hump, so there is a local minimum on each side of it.
    negative = pre.Mixture([stats.norm(0, 1), stats.norm(6, 0.3)], [0.8, 0.2])
    for under, expected in [(0.2, [6.591051426, 0.06406132076]), (1, [2.153714363, 0.1198680449])]:
        result = pre.cutoff(negative, stats.norm(6, 2), prevalence=0.5, loss=losses.Constant(under=under))
        assert [result.value, result.expected_loss] == approx(expected, rel=1e-6)


def test_a_marker_that_does_not_help():
    nobody = pre.cutoff(stats.norm(0, 1), stats.norm(1, 0.5), prevalence=0.05)
    assert nobody.value == np.inf and nobody.expected_loss == approx(0.05)
    # Here the densities do cross, but calling everyone positive costs less than either crossing.
    everybody = pre.cutoff(stats.norm(0, 1), stats.norm(0.5, 3), prevalence=0.7)
    assert everybody.value == -np.inf and everybody.expected_loss == approx(0.3)
    json.dumps(everybody.to_dict(), allow_nan=False)


HEALTHY = [3.1, 3.9, 4.2, 4.4, 4.8, 5.0, 5.3, 5.9, 6.4, 7.2]
ILL = [5.1, 6.1, 6.8, 7.5, 8.3, 9.0, 10.4]


def test_raw_values_and_counts():
    result = pre.cutoff(HEALTHY, ILL, prevalence=0.4, loss=losses.Constant(under=2))
    assert [result.value, result.expected_loss] == approx([6.0, 0.2342857143], rel=1e-9)
    result = pre.cutoff(HEALTHY, ILL, prevalence=0.4, loss=losses.Linear(under=2))
    assert [result.value, result.expected_loss] == approx([6.1, 0.1982857143], rel=1e-8)
    apart = pre.cutoff([1, 2, 3], [7, 8, 9], prevalence=0.2, loss=losses.Quadratic())
    assert [apart.value, apart.expected_loss] == approx([5, 0], abs=1e-8)
    assert pre.cutoff(stats.poisson(2), stats.poisson(8), prevalence=0.5).value == approx(4.5)


def test_fits_use_their_predictive_distributions():
    result = pre.cutoff(pre.Normal().fit(HEALTHY), pre.Normal().fit(ILL), prevalence=0.4, loss=losses.Linear(under=2))
    assert [result.value, result.expected_loss] == approx([5.855163565, 0.3813949619], rel=1e-6)


def test_low_values_can_be_the_positive_ones():
    result = pre.cutoff(
        stats.norm(0, 1), stats.norm(-2.5, 1.3), prevalence=0.1, loss=losses.Linear(under=5), direction="below"
    )
    assert result.value == approx(-1.292659023, rel=1e-6)
    assert list(result.classify([-3, 0])) == ["positive", "negative"]


def test_gray_zone():
    result = pre.cutoff(stats.norm(0, 1), stats.norm(2, 1), prevalence=pre.between(0.2, 0.8))
    assert ends(result.value) == approx([1 - np.log(2), 1 + np.log(2)], abs=1e-7)
    assert list(result.classify([0, 1, 2])) == ["negative", "impasse", "positive"]
    # The worst prevalence is 0.5, inside the range.
    assert ends(result.expected_loss) == approx([0.1120665225, 0.1586552539], rel=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pre.cutoff(HEALTHY, ILL, prevalence=0),
        lambda: pre.cutoff([], ILL, prevalence=0.1),
        lambda: pre.cutoff(HEALTHY, ILL, prevalence=0.1, direction="up"),
        lambda: pre.cutoff(stats.t(2), stats.t(2, 3), prevalence=0.1, loss=losses.Quadratic()),
        lambda: pre.cutoff(*MARKERS["normal"], prevalence=0.1, loss=losses.Multiplicative()),
        lambda: pre.ordinary_range(stats.norm(), stats.norm(0, 5), prevalence=0.1, loss=losses.Linear()),
    ],
)
def test_bad_cutoff_input(call):
    with pytest.raises(pre.InputError):
        call()


# ---- against the definition

KERNELS = {
    "constant": (losses.Constant(under=2), lambda y, t: 1.0 + 0 * y * t),
    "linear": (losses.Linear(under=2), lambda y, t: abs(y - t)),
    "quadratic": (losses.Quadratic(under=2), lambda y, t: (y - t) ** 2),
    "relative": (losses.Quadratic(under=2, relative=True), lambda y, t: (1 - t / y) ** 2),
    "multiplicative": (losses.Multiplicative(under=2), lambda y, t: np.maximum(y / t, t / y) - 1),
    "sum": (losses.Constant(under=2) + 3 * losses.Linear(under=2), lambda y, t: 1 + 3 * abs(y - t)),
    "custom": (
        losses.Custom(lambda guess, y: np.where(guess > y, 1, 2) * np.minimum(abs(guess - y), 1)),
        lambda y, t: np.minimum(abs(y - t), 1),
    ),
}


@pytest.mark.parametrize("direction", ["above", "below"])
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("seed", range(4))
def test_no_cutoff_on_raw_values_is_cheaper(seed, name, direction):
    rng, (loss, kernel), sign = np.random.default_rng(seed), KERNELS[name], 1 if direction == "above" else -1
    negative, positive = rng.normal(10, 1, 30).round(1), rng.normal(10 + sign * seed, 1.5, 12).round(1)

    def by_definition(t):
        t = np.reshape(t, (-1, 1))
        alarms = np.mean(kernel(negative, t) * (sign * negative > sign * t), axis=1)
        return 0.7 * alarms + 0.6 * np.mean(kernel(positive, t) * (sign * positive <= sign * t), axis=1)

    result = pre.cutoff(negative, positive, prevalence=0.3, loss=loss, direction=direction)
    grid = np.arange(2000, 20_000) / 1000
    assert result.loss_at(grid[::100]) == approx(by_definition(grid[::100]), rel=1e-9)
    assert result.expected_loss == approx(by_definition(np.clip(result.value, 1e-9, 1e9))[0], rel=1e-9)
    assert result.expected_loss <= by_definition(grid).min() * (1 + 1e-9)
    assert result.sensitivity == approx(np.mean(result.classify(positive) == "positive"))
    assert result.specificity == approx(np.mean(result.classify(negative) == "negative"))


@pytest.mark.parametrize(
    "negative, positive, loss, expected",
    [
        (stats.norm(), stats.norm(100), losses.Constant(under=3), 50 - np.log(3) / 100),
        (stats.norm(), stats.norm(100), losses.Linear(), 50),
        (stats.uniform(0, 1), stats.uniform(2, 1), losses.Constant(under=3), 1.5),
        (stats.uniform(0, 1), stats.uniform(2, 1), losses.Linear(under=3), 1.5),
        (stats.uniform(0, 2), stats.uniform(1, 2), losses.Constant(), 1.5),
        (stats.uniform(0, 2), stats.uniform(1, 2), losses.Constant(under=2), 1),
        (stats.uniform(0, 1), stats.uniform(0, 1), losses.Constant(under=2), -np.inf),
        (stats.norm(), stats.norm(), losses.Constant(), np.inf),
        (stats.poisson(2), stats.poisson(2000), losses.Constant(), np.floor(1998 / np.log(1000)) + 0.5),
        ([1, 2, 3], [2, 5], losses.Constant(over=3, under=2), 1.5 + 2.5),
        ([1, 3], [2, 4], losses.Constant(), 1.5),
        ([1, 2], [1, 2], losses.Constant(), np.inf),
        ([1, 2, 3], stats.norm(6, 1), losses.Constant(), 3),
    ],
)
def test_gaps_flats_and_ties(negative, positive, loss, expected):
    assert pre.cutoff(negative, positive, prevalence=0.5, loss=loss).value == approx(expected, rel=1e-9)


@pytest.mark.parametrize("loss", [losses.Constant(under=5), losses.Linear(under=5), losses.Quadratic(under=5)])
@pytest.mark.parametrize("scale, offset", [(1e-9, 0), (1e9, 0), (1, -1e7)])
def test_units_and_offsets_do_not_matter(loss, scale, offset):
    def value(scale, offset, read):
        classes = (read(np.multiply(values, scale) + offset) for values in (HEALTHY, ILL))
        return (pre.cutoff(*classes, prevalence=0.2, loss=loss).value - offset) / scale

    for read in (np.asarray, pre.Normal().fit):
        assert value(scale, offset, read) == approx(value(1, 0, read), rel=1e-7)


def test_a_relative_loss_needs_only_the_side_that_errs():
    negative, positive = stats.expon(), stats.gamma(6)

    def slope(t):
        return positive.expect(lambda y: 1 / y, ub=t) - negative.expect(lambda y: 1 / y, lb=t)

    result = pre.cutoff(negative, positive, prevalence=0.5, loss=losses.Linear(relative=True))
    assert result.value == approx(optimize.brentq(slope, 1, 5), rel=1e-6)


def test_ranges_in_the_prior_of_a_class():
    positive = pre.Normal(pre.Prior(mean=pre.between(2, 4), n=np.inf), sd=1).fit([3.0])
    result = pre.cutoff(stats.norm(), positive, prevalence=0.5)
    assert ends(result.value) == close([1, 2])
    assert ends(result.expected_loss) == close(stats.norm.sf([2, 1]))


def test_the_printed_rule_has_its_signs_and_splits_the_data_alike():
    below = pre.cutoff(stats.norm(), stats.norm(-2), prevalence=0.5, direction="below")
    assert "positive if marker < -1" in str(below)
    assert pre.cutoff(stats.norm(), [2, 3, 4], prevalence=0.5).rule == "positive if marker >= 2"
    assert (
        pre.cutoff([0, 1.00001], [1.00004, 9], prevalence=0.5)
        .to_dict()["rule"]
        .startswith("positive if marker > 1.0000")
    )
    assert pre.cutoff([1, 2], [1, 2], prevalence=0.9).to_dict()["rule"] == "all positive"


@pytest.mark.parametrize("shift, digits", [(0, 9), (0.2, 9), (1.5, 9), (1.5, 1), (20, 2)])
def test_many_raw_values_against_a_roc_curve(shift, digits):
    rng = np.random.default_rng(5)
    is_case = rng.random(20_000) < 0.5
    marker = (rng.normal(size=len(is_case)) + shift * is_case).round(digits)
    alarms, found, _ = roc_curve(is_case, marker)
    result = pre.cutoff(marker[~is_case], marker[is_case], prevalence=0.5)
    assert result.expected_loss == approx(np.min(alarms + 1 - found) / 2, rel=1e-12)
    called = marker > result.value
    assert result.value == approx((marker[called].min() + marker[~called].max()) / 2)


@pytest.mark.parametrize("direction", ["above", "below"])
@pytest.mark.parametrize("a", [-1.5, 1e-6, 0.7, 40])
def test_linex_on_raw_values_equals_a_direct_sum(a, direction):
    rng, way = np.random.default_rng(3), 1 if direction == "above" else -1
    well, ill = way * rng.normal(0, 1, 300).round(1), way * rng.normal(2, 1, 200)

    def direct(t):
        x = np.concatenate([a * np.maximum(way * (well - t), 0), -a * np.maximum(way * (t - ill), 0)])
        costs = np.where(np.abs(x) < 1e-4, x**2 / 2 + x**3 / 6, np.expm1(x) - x)
        return 0.8 * costs[:300].mean() + 0.2 * costs[300:].mean()

    found = pre.cutoff(well, ill, prevalence=0.2, loss=losses.Linex(a), direction=direction)
    cuts = way * np.array([-5, 0, 0.3, 1.234, 7])
    assert found.loss_at(cuts) == close([direct(t) for t in cuts], 1e-9)
    assert direct(found.value) < min(direct(found.value - 1e-4), direct(found.value + 1e-4))


def test_a_range_of_priors_and_prevalences_under_a_linear_loss():
    def best(mean, prevalence):
        well, ill = stats.norm(mean / 2, np.sqrt(1 + 1 / 4)), stats.norm(3, 1)
        return optimize.brentq(lambda t: (1 - prevalence) * well.sf(t) - 2 * prevalence * ill.cdf(t), -5, 9, xtol=1e-13)

    fit = pre.Normal(pre.Prior(mean=pre.between(-1, 1), n=2), sd=1).fit([-1, 1])
    found = pre.cutoff(fit, stats.norm(3, 1), prevalence=pre.between(0.1, 0.4), loss=losses.Linear(under=2))
    assert (found.value.low, found.value.high) == close((best(-1, 0.4), best(1, 0.1)), 1e-8)


def test_a_class_with_a_pole_at_its_end():
    others, cases = stats.beta(2, 0.7), stats.norm(0.6, 0.1)
    at = pre.cutoff(others, cases, direction="above", prevalence=0.3, loss=losses.Quadratic()).value
    assert 0.3 * cases.expect(lambda x: at - x, ub=at) == close(0.7 * others.expect(lambda x: x - at, lb=at), 1e-6)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_optimum_is_global_under_the_default_model(seed):
    """Its density has steps, so the loss has many shallow dips."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 20, 20_001)
    usual, odd = (pre.Auto().fit(rng.normal(10, sd, 50)).predict() for sd in (1, 5))
    gain = 0.8 * usual.cdf(grid) - 0.2 * odd.cdf(grid)
    assert pre.cutoff(usual, odd, prevalence=0.2, direction="above").expected_loss <= 0.8 - gain.max() + 1e-12
    between = np.max(gain - np.minimum.accumulate(gain))
    assert pre.ordinary_range(usual, odd, prevalence=0.2).expected_loss <= 0.8 - between + 1e-12


def test_held_out_figures_are_not_optimistic():
    rng = np.random.default_rng(0)
    found = [pre.cutoff(rng.normal(0, 1, 10), rng.normal(1, 1, 10), prevalence=0.5) for _ in range(100)]
    found = [each for each in found if each.direction == "above" and each.held_out]
    true = np.mean([stats.norm.sf(each.value) + stats.norm.cdf(each.value - 1) for each in found]) / 2
    assert np.mean([each.expected_loss for each in found]) < true - 0.06
    assert np.mean([each.held_out.expected_loss for each in found]) == pytest.approx(true, abs=0.05)
    assert "held out in turn" in str(found[0])
    assert pre.cutoff(stats.norm(), stats.norm(1), prevalence=0.5).held_out is None
