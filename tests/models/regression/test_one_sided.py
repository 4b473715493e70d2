"""Regressions in which several categories only bound their own coefficients."""

import numpy as np
import pytest
from scipy import special, stats

import predecide as pre
from predecide.inference.family import Observed
from predecide.models.regression.solving import NodeSolver

WELLS, SAMPLES, LIMIT = 14, 3, 0.3


@pytest.fixture(scope="module")
def wells():
    """Synthetic. Nothing is ever detected in the odd wells."""
    well = np.repeat(np.arange(WELLS), SAMPLES)
    values = np.exp(np.where(well % 2, -9, well / 4) + np.random.default_rng(3).normal(0, 0.4, len(well)))
    text = [f"<{LIMIT}" if each < LIMIT else f"{each:.6f}" for each in values]
    return {"well": [f"w{each:02}" for each in well], "ppm": text}, np.log(np.maximum(values, LIMIT))


def by_metropolis(logs):
    """Draws of each well's log median and of the log sd, under the priors that the manual states."""
    rng, table = np.random.default_rng(0), logs.reshape(WELLS, SAMPLES)
    scale = 2.5 * max(logs.std(ddof=1), 1) / np.std(np.arange(len(logs)) < SAMPLES, ddof=1)

    def log_density(state):
        means, log_sd = state[:WELLS], state[WELLS]
        exact = -np.sum((table[::2, :, None] - means[::2, None]) ** 2, axis=(0, 1)) / 2 / np.exp(2 * log_sd)
        below = SAMPLES * special.log_ndtr((np.log(LIMIT) - means[1::2]) / np.exp(log_sd)).sum(axis=0)
        prior = -4 * np.log1p(((means[1:] - means[0]) / scale) ** 2 / 7).sum(axis=0)
        return exact - table[::2].size * log_sd + below + prior

    state = np.tile(np.append(table.mean(axis=1), -1)[:, None], 300)
    height, draws = log_density(state), []
    for _ in range(400):
        for place in range(WELLS + 1):
            trial = state.copy()
            trial[place] += rng.normal(0, 40 if place % 2 else 0.4, 300)
            is_taken = np.log(rng.random(300)) < (reached := log_density(trial)) - height
            state, height = np.where(is_taken, trial, state), np.where(is_taken, reached, height)
        draws.append(state)
    return np.hstack(draws[30:])


def test_wells_with_nothing_detected_agree_with_a_markov_chain(wells):
    table, logs = wells
    fit, draws = pre.Regression("ppm ~ well", family=pre.LogNormal()).fit(table), by_metropolis(logs)
    for well, limit in (("w01", 1e-4), ("w03", 1e-20), ("w04", 4.0)):
        expected = stats.norm.sf(np.log(limit), draws[int(well[1:])], np.exp(draws[-1])).mean()
        assert fit.predict({"well": well}).probability(above=limit) == pytest.approx(expected, abs=0.015)
    assert fit.posterior("log_sd").median() == pytest.approx(np.exp(np.median(draws[-1])), rel=0.01)
    assert "nothing detected" in fit.warnings["no events"]


def test_such_a_group_is_answered_beside_others(wells):
    table, logs = wells
    both = {"well": table["well"] * 2, "ppm": [*table["ppm"], *map(str, np.exp(logs + np.arange(len(logs)) % 3))]}
    model = pre.Regression("ppm ~ well", family=pre.LogNormal())
    fit = model.fit(both | {"site": np.repeat(["a", "b"], len(logs))}, by="site")
    alone = model.fit(table).predict({"well": "w01"}).probability(above=1e-4)
    assert fit.predict({"well": "w01"}).probability(above=1e-4) == pytest.approx([alone, 1], abs=0.005)


def test_the_default_reads_non_detects_in_a_column_of_text():
    table = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "ppm": ["<0.5", "0.6", "<0.5", "1.1", "1.2", "2.9", "2.2", "4.8"]}
    assert pre.Regression("ppm ~ x").fit(table).censoring["below"] == 2


def test_rare_events_in_many_rows_with_a_category_that_has_none():
    rng, size = np.random.default_rng(0), 60_000
    site = np.where(np.arange(size) < 40, "new", "old")
    failed = (rng.random(size) < 0.001) & (site == "old")
    fit = pre.Regression("failed ~ site").fit({"site": site, "failed": failed})
    # Under a flat prior on its log odds, the old site's rate has a beta law.
    expected = stats.beta(failed.sum(), size - 40 - failed.sum()).interval(0.9)
    assert fit.at({"site": "old"}).posterior("rate").interval(0.9) == pytest.approx(expected, rel=0.02)
    assert fit.at({"site": "new"}).posterior("rate").ppf(0.95) < 3 / 40


def test_a_family_that_cannot_be_worked_out_leaves_the_average_to_the_others(monkeypatch):
    posterior = NodeSolver.posterior

    def failing(solver, wanted):
        found, has_failed = posterior(solver, wanted)
        return found, wanted if solver.part.moved > 1 else has_failed

    monkeypatch.setattr(NodeSolver, "posterior", failing)
    x = np.linspace(-1, 1, 200)
    y = x + np.exp(1.5 * x) * np.random.default_rng(0).normal(size=200)
    fit = pre.Regression("y ~ x").fit({"x": x, "y": y})
    assert fit.coefficients["x"] == pytest.approx(np.polyfit(x, y, 1)[0])
    assert "over 99" in fit.warnings["left out"]


def test_the_sum_of_negative_binomial_terms_is_that_of_scipy():
    events, size = np.array([0.0, 3, 1, 7]), np.array([1, 2, 0.5, 1])
    rate, dispersion = np.linspace(0.5, 3, 9)[:, None], np.geomspace(1e-4, 5, 9)[:, None]
    kernel = pre.NegativeBinomial().kernel(Observed(events, events, size).at((None, None)), None)
    found = kernel.total([np.log(rate + 0 * size)[None], np.log(dispersion)[None]], np.full((1, 1, 4), 2.0))[0]
    expected = 2 * stats.nbinom.logpmf(events, 1 / dispersion, 1 / (1 + dispersion * rate * size)).sum(axis=1)
    assert found - found[0] == pytest.approx(expected - expected[0], abs=1e-8)
