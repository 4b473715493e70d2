"""Differences and ratios next to the ends of their supports, at poles, and with parts that are read from tables."""

import mpmath
import numpy as np
import pytest
from compare import close
from scipy import integrate, special, stats

import predecide as pre
from examples import binomial
from predecide import losses


def rates(first, second):
    return pre.difference(binomial(*first), binomial(*second)).posterior("rate")


@pytest.mark.parametrize("x", [1 - 1e-6, 1 - 1e-12, 1 - 2.0**-53])
def test_a_sure_success_less_a_sure_failure_next_to_the_end(x):
    room = mpmath.mpf(1 - x)

    def both_small(share):
        b = room * share**2
        below = mpmath.betainc(0.5, 10.5, 0, room - b, regularized=True)
        return 2 * mpmath.sqrt(room) * (1 - b) ** 9.5 / mpmath.beta(0.5, 10.5) * below

    with mpmath.workdps(30):
        expected = float(mpmath.quad(both_small, [0, 1]))
    assert rates((10, 10), (0, 10)).sf(x) == close(expected)
    assert rates((0, 10), (10, 10)).cdf(-x) == close(expected)


@pytest.mark.parametrize(("room", "digits"), [(2.0**-30, 1e-6), (2.0**-40, 1e-3)])
def test_density_and_excess_next_to_the_end_are_as_good_as_doubles_allow(room, digits):
    gap, height = rates((10, 10), (0, 10)), np.pi / special.beta(0.5, 10.5) ** 2
    assert gap.pdf(1 - room) == close(height, digits)
    assert gap.partial_moment(1, above=1 - room) == close(height * room**2 / 2, digits)


def test_rates_that_are_both_next_to_one_keep_their_digits():
    # Each shortfall is all but a gamma variable, and the share of one in their sum is beta.
    assert rates((1e12, 1e12), (1e11, 1e11)).sf(0) == close(stats.beta(0.5, 0.5).cdf(10 / 11), 1e-8)


@pytest.mark.parametrize("x", [1e-9, 0.3, 40.0])
def test_density_of_a_difference_of_two_poles_is_a_bessel_function(x):
    none = pre.Poisson().from_summary(events=0, exposure=2)
    assert pre.difference(none, none).posterior("rate").pdf([x, -x]) == close([2 * special.k0(2 * x) / np.pi] * 2)


def test_a_location_far_beyond_the_spread_costs_only_its_rounding():
    first, second = (pre.Normal().from_summary(n=2, mean=1e9, sd=sd) for sd in (2**-10, 2**-8))
    exact, x = stats.cauchy(0, 5 * 2**-10.5), np.array([1e-3, 1, 1e6])
    gap = pre.difference(first, second).posterior("mean")
    assert gap.sf(x) == close(exact.sf(x), 1e-4)
    assert gap.pdf(x) == close(exact.pdf(x), 1e-4)


def test_any_loss_on_a_difference_with_a_kink():
    known = pre.Exponential(pre.Prior(mean=2, n=np.inf)).fit([1.0])
    gap = pre.difference(known, known).predict()  # Laplace, with scale 2
    best = pre.estimate(gap, losses.Custom(lambda estimate, truth: np.abs(estimate - truth) ** 1.5))
    assert best.expected_loss == close(2**1.5 * special.gamma(2.5), 1e-8)
    assert gap.hdi(0.9) == close(stats.laplace(0, 2).interval(0.9), 1e-7)


def test_tabulated_parts_agree_with_an_integral_of_the_parts_themselves():
    fits = [pre.Weibull().fit(times) for times in ([3.1, 4.7, 5.2, 7.9, 9.4, 12.0], [2.2, 2.9, 4.1, 4.4, 6.0])]
    first, second = (fit.posterior("shape") for fit in fits)
    scores = np.linspace(-7, 7, 141)
    values, weights = second.ppf(special.ndtr(scores)), stats.norm.pdf(scores)
    for x in (-3.0, 0.0, 2.5):
        expected = integrate.trapezoid(weights * first.sf(values + x), scores)
        assert pre.difference(*fits).posterior("shape").sf(x) == close(expected, 1e-7)


@pytest.mark.parametrize("df", [2, 4, 20])
def test_many_tails_of_an_even_t_match_scipy(df):
    mean, x = (
        pre.Normal().from_summary(n=df + 1, mean=0, sd=(df + 1) ** 0.5).posterior("mean"),
        np.logspace(-3, 12, 200),
    )
    assert mean.sf(x) == close(stats.t.sf(x, df), 1e-12)


def test_the_shortest_interval_of_a_ratio_is_found_beside_its_pole():
    fits = [pre.Gamma().fit(values) for values in ([3.1, 4.7, 6.2], [2.9, 4.4, 7.5])]
    times, left_out = pre.ratio(*fits).posterior("mean"), np.linspace(0, 0.02, 9)
    assert np.diff(times.hdi()) <= np.min(times.ppf(left_out + 0.95) - times.ppf(left_out)) * (1 + 1e-7)


@pytest.mark.parametrize("x", [3.0, 1e10, 1e30, 1e100])
def test_the_far_tails_of_a_ratio_whose_divisor_may_be_zero_are_cauchy(x):
    centred = pre.Normal(sd=1).fit([0.0])
    times = pre.ratio(centred, centred).posterior("mean")
    assert [times.cdf(-x), times.sf(x)] == close([np.arctan(1 / x) / np.pi] * 2, 1e-8)


@pytest.mark.parametrize("far", [1.0, 20.0, 60.0])
def test_a_loss_that_lies_far_out_in_a_difference_keeps_its_digits(far):
    known = pre.Exponential(pre.Prior(mean=2, n=np.inf)).fit([1.0])
    gap = pre.difference(known, known).predict()  # Laplace, with scale 2
    choice = pre.choose(gap, {"risk": lambda x: np.maximum(x - far, 0), "insure": 1})
    assert choice.expected_loss["risk"] == close(np.exp(-far / 2), 1e-6)
