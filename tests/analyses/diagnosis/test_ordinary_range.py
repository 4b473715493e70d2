"""Two-sided limits: Longford 6.4."""

import json

import numpy as np
import pytest
from compare import close, ends
from pytest import approx
from scipy import optimize, stats

import predecide as pre
from predecide import losses


def contaminants(under):
    exceptional = pre.Mixture([stats.norm(-3, 2**0.5), stats.norm(4, 3**0.5)], [0.5, 0.5])
    return pre.ordinary_range(stats.norm(), exceptional, prevalence=0.05, loss=losses.Constant(under=under))


@pytest.mark.parametrize(
    "under, expected",
    [
        (1, [-2.8253963, 2.9558104, 0.02182725]),
        (50, [-1.2686614, 1.5738778, 0.38865397]),
        (349, [0.18480263, 0.2167468, 0.94999734]),
    ],
)
def test_ordinary_range(under, expected):
    result = contaminants(under)
    assert not result.empty
    assert [result.low, result.high, result.expected_loss] == approx(expected, abs=5e-6)
    assert result.specificity == approx(stats.norm.cdf(result.high) - stats.norm.cdf(result.low), abs=1e-9)
    assert result.break_even == approx(349.1173048, rel=1e-7)  # printed 349.1


def test_ordinary_range_vanishes():
    result = contaminants(350)
    assert result.empty and result.low is None and result.high is None
    assert result.expected_loss == approx(0.95)
    assert list(result.classify([0.2])) == ["exceptional"]


def test_ordinary_range_gray_zones():
    result = contaminants(pre.between(40, 60))
    assert ends(result.low) == approx([-1.3737918, -1.1802899], abs=1e-6)
    assert ends(result.high) == approx([1.4944728, 1.6681244], abs=1e-6)
    assert list(result.classify([-2, -1.3, 0, 1.6, 2])) == [
        "exceptional",
        "impasse",
        "ordinary",
        "impasse",
        "exceptional",
    ]


def test_a_range_in_which_the_interval_vanishes():
    result = contaminants(pre.between(50, 400))
    assert not result.empty
    assert ends(result.low) == approx([-1.2686614, 0.2008], abs=1e-4)
    assert ends(result.high) == approx([0.2008, 1.5738778], abs=1e-4)
    assert list(result.classify([-2, 0.2, 1])) == ["exceptional", "impasse", "impasse"]


@pytest.mark.parametrize("seed", range(6))
def test_no_limits_on_raw_values_are_cheaper(seed):
    rng = np.random.default_rng(seed)
    ordinary, exceptional = rng.normal(0, 1, 40).round(1), rng.normal(1, 4, 15).round(1)
    grid = np.arange(-15, 15, 0.1) + 0.05
    gain = 0.8 * np.mean(ordinary <= grid[:, None], axis=1) - 0.6 * np.mean(exceptional <= grid[:, None], axis=1)
    result = pre.ordinary_range(ordinary, exceptional, prevalence=0.2, loss=losses.Constant(under=3))
    assert result.expected_loss == close(0.8 - np.triu(gain - gain[:, None]).max())
    assert result.specificity == close(np.mean(result.classify(ordinary) == "ordinary"))


def test_limits_on_raw_values_are_midpoints_or_infinite():
    result = pre.ordinary_range([4, 5, 6], [0, 10], prevalence=0.3)
    assert (result.low, result.high, result.break_even) == (2, 8, np.inf)
    assert pre.ordinary_range([4, 5, 6], [10], prevalence=0.3).low == -np.inf


def test_one_sided_contamination():
    result = pre.ordinary_range(stats.norm(), stats.norm(2), prevalence=0.5)
    assert (result.low, result.high, result.break_even) == (-np.inf, approx(1), np.inf)
    json.dumps(result.to_dict(), allow_nan=False)


def test_counts():
    exceptional = pre.Mixture([stats.poisson(1), stats.poisson(30)], [0.5, 0.5])
    result = pre.ordinary_range(stats.poisson(10), exceptional, prevalence=0.2)
    k = np.arange(60)
    passing = k[0.8 * stats.poisson.pmf(k, 10) > 0.2 * exceptional.pmf(k)]
    assert (result.low, result.high) == approx((passing[0] - 0.5, passing[-1] + 0.5))


def test_the_worst_prevalence_may_lie_inside_its_range():
    result = pre.ordinary_range(stats.norm(), stats.norm(0, 3), prevalence=pre.between(0.1, 0.7))
    half = optimize.brentq(lambda t: stats.norm.sf(t) - (stats.norm.cdf(t / 3) - 0.5), 0, 5)  # both errors are equal
    assert result.expected_loss.high == close(2 * stats.norm.sf(half))


def test_a_range_in_a_class_gives_gray_zones():
    """The ordinary class is N(centre, 1.01), and the limits are where it has a ninth of the other's density."""
    ordinary = pre.Normal(pre.Prior(mean=pre.between(-1, 1), n=99), sd=1).fit([0.0])
    result = pre.ordinary_range(ordinary, stats.norm(0, 5), prevalence=0.1)

    def limit(centre, bracket):
        return optimize.brentq(lambda x: 9 * stats.norm.pdf(x, centre, 1.01**0.5) - stats.norm.pdf(x, 0, 5), *bracket)

    assert ends(result.low) == close([limit(centre, (-9, -1)) for centre in (-0.99, 0.99)], 1e-7)
    assert ends(result.high) == close([limit(centre, (1, 9)) for centre in (-0.99, 0.99)], 1e-7)
    assert result.classify([0, 3, 5]).tolist() == ["ordinary", "impasse", "exceptional"]
    assert "depends on where in your ranges" in str(result)
    assert "<svg" in result.to_html()
