"""Joint draws, choices among their columns, and the value of learning their inputs."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import predecide as pre
from predecide import losses


def close(expected, rel=1e-6, abs=1e-9):
    return pytest.approx(expected, rel=rel, abs=abs)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_draws_keep_quantities_apart_and_joint(frame):
    """By counting. "b" beats "a" in four draws of five, though their values all but coincide as sets."""
    draws = pre.Draws(frame({"a": [1.0, 2.0, 3.0, 4.0, 5.0], "b": [1.5, 2.5, 3.5, 4.5, 4.0]}))
    assert list(draws.mean()) == close([3, 3.2])
    assert draws["b"].probability(above=3) == close(0.6)
    assert list(pre.compare(draws).probability_largest) == close([0.2, 0.8])
    gap, times = pre.difference(draws["b"], draws["a"]), pre.ratio(draws["b"], draws["a"])
    assert [gap.probability(above=0), gap.median(), times.probability(above=1.2)] == close([0.8, 0.5, 0.4])


def test_weighted_draws_and_a_bare_cube():
    """By counting: the draws 1, 2, 2, 2, 10, 10, 10, 10 and 20, 20."""
    draws = pre.Draws([10.0, 1.0, 20.0, 2.0], weights=[2, 0.5, 1, 1.5])
    assert [draws.mean(), draws.probability(above=5), draws.ppf(0.35)] == close([8.7, 0.6, 2])
    assert pre.estimate(draws, losses.Linear(under=9)).value == close(20)
    with pytest.raises(pre.InputError):
        pre.Draws(np.arange(24.0).reshape(2, 4, 3))


def test_an_xarray_pools_chains_and_draws():
    """By NumPy. The dimensions are told by name, whatever their order."""
    xarray = pytest.importorskip("xarray")
    values = np.random.RandomState(1).normal(size=(4, 3, 50)) + np.array([0, 1, 2])[:, None]
    draws = pre.Draws(xarray.DataArray(values, dims=["chain", "school", "draw"], coords={"school": ["a", "b", "c"]}))
    assert list(draws.probability(above=1)) == close((values > 1).mean(axis=(0, 2)))
    assert pre.difference(draws["c"], draws["a"]).probability(above=1) == close(
        np.mean(values[:, 2] - values[:, 0] > 1)
    )


def test_choose_takes_the_best_mean_not_the_likeliest_winner():
    """By counting: the best of each draw averages 7.5, and the worst 1.5."""
    draws = pre.Draws({"safe": [3.0, 3.0, 3.0, 3.0], "bold": [2.0, 1.0, 0.0, 21.0]})
    higher, lower = pre.choose(draws, better="higher"), pre.choose(draws, better="lower")
    assert (higher.action, lower.action) == ("bold", "safe")
    assert higher.probability_best == close({"safe": 0.75, "bold": 0.25})
    assert [higher.value_of_perfect_information, lower.value_of_perfect_information] == close([7.5 - 6, 3 - 1.5])


def test_the_value_of_learning_each_input():
    """By quadrature of E max(0, E[gain | input]). The gain is curved in "dose": a straight line would value it at 0."""
    price, dose, idle, noise = stats.norm.ppf(stats.qmc.Halton(4, scramble=False).random(8001)[1:]).T
    gain = 0.5 + 3 * price + 1.5 * (1 - dose**2) + noise
    outcomes = pre.Draws({"keep": 100 + 2 * idle, "switch": 100 + 2 * idle + gain})
    found = pre.value_of_information(outcomes, better="higher", given={"price": price, "dose": dose, "idle": idle})
    assert found.perfect == close(np.maximum(gain, 0).mean() - gain.mean())
    assert found.partial == close({"price": 0.9634, "dose": 0.5854, "idle": 0}, abs=0.04)


def test_each_quantity_answers_as_its_repeated_draws_do():
    """Whole weights are repeats, so NumPy can count."""
    random = np.random.default_rng(2)
    values, weights = random.gamma(2, 1, (40, 3)).round(1) + 0.1, random.integers(0, 4, 40)
    draws, every = pre.Draws(pd.DataFrame(values), weights=weights), np.repeat(values, weights, axis=0)
    assert draws.quantiles([0.1, 0.5, 0.93]) == close(np.quantile(every, [0.1, 0.5, 0.93], 0, method="inverted_cdf"))
    assert [draws.std(), draws.pdf(values[0])] == [close(every.std(0)), close((every == values[0]).mean(0))]
    assert np.subtract(*draws.hdi(0.6)) == close([np.subtract(*pre.Draws(each).hdi(0.6)) for each in every.T])
    assert pre.estimate(draws, losses.Linex(1)).value == close(-np.log(np.exp(-every).mean(0)))
    assert pre.decide(draws, 2, losses.Linear()).expected_loss["below"] == close(np.maximum(every - 2, 0).mean(0))
    rising = np.mean([np.prod([(a < b) + (a == b) / 2 for a, b in [(x, y), (y, z)]]) for x, y, z in every])
    assert pre.compare(draws).probability_order([0, 1, 2]) == close(rising)
    assert (2 * draws - draws[0]).mean() == close((2 * every - every[:, :1]).mean(0))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pre.Draws(np.zeros((4000, 8))), "may hold several quantities"),
        (lambda: pre.Draws({"theta": np.zeros((4000, 8))}), "may hold several quantities"),
        (lambda: pre.Draws({"a": [1, 2], "b": [1, 2, 3]}), "same number of draws"),
        (lambda: pre.Draws([1, 2], weights=[1, 2, 3]), "each of the 2 draws"),
        (lambda: pre.Draws({"a": [1, 2]})["b"], 'no group "b"'),
        (lambda: pre.difference(pre.Draws([1, 2]), pre.Draws([1, 2, 3])), "same number"),
        (lambda: pre.ratio(pre.Draws([1, 2]), pre.Draws([0, 2])), "never 0"),
        (lambda: pre.choose(pre.Draws([1, 2]), better="higher"), "two or more"),
        (lambda: pre.choose(pre.Draws({"a": [1, 2], "b": 0})), "better="),
        (
            lambda: pre.value_of_information(pre.Draws({"a": [1, 2], "b": 0}), better="lower", given={"x": [1]}),
            "1 rows",
        ),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(pre.InputError, match=message):
        ask()


def test_inputs_that_matter_only_together_or_by_category():
    """E max(0, xy) is 1 / pi for standard normals, and half of the draws gain 1 from knowing the site."""
    x, y, u = stats.qmc.Halton(3, scramble=False).random(3001)[1:].T
    x, y, site = stats.norm.ppf(x), stats.norm.ppf(y), np.where(u < 0.5, "east", "west")
    both = pre.value_of_information(
        pre.Draws({"a": 0, "b": x * y}), better="lower", given={"x": x, "y": y}, sets={"both": ["x", "y"]}
    )
    assert both.partial == close({"x": 0, "y": 0, "both": 1 / math.pi}, abs=0.01)
    outcomes = pre.Draws({"a": 0, "b": np.where(site == "east", 1, -1) + x, "c": -9})
    found = pre.value_of_information(outcomes, better="higher", given=pl.DataFrame({"site": site}))
    assert found.partial["site"] == close(0.5, abs=0.01)
    assert 'most worth learning is "site"' in str(found)
    assert list(found.to_frame()["input"]) == ["(everything)", "site"]


def test_weights_carry_into_the_value_of_information():
    """Draws of N(0, 2²) weighted to N(0, 1), for which E max(0, x) is 1 / sqrt(2 pi)."""
    x, noise = stats.norm.ppf(stats.qmc.Halton(2, scramble=False).random(3001)[1:]).T * [[2], [1]]
    outcomes = pre.Draws({"a": 0, "b": x + noise}, weights=stats.norm.pdf(x) / stats.norm.pdf(x, 0, 2))
    found = pre.value_of_information(outcomes, better="higher", given={"x": x})
    assert [found.partial["x"], found.perfect] == close([0.39894, 0.56419], abs=0.01)
