"""Units, the order of rows and the way that data are handed over must not change what a model says."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from compare import close
from model_cases import LOCATION, MODELS, PURE, ROWS, rows_of

import predecide as pre
from predecide import losses

PS = [0.001, 0.3, 0.9]


def questions(case, unit, offset):
    """For each question: how to ask it, and how its answer follows the units."""
    low, high = (np.array([2.5, 5.5] if case.scales or "exposure" in case.columns() else [0.5, 5]) * unit) + offset
    asked = {
        "next value": (lambda fit: fit.predict().quantiles(PS), LOCATION),
        "tail": (lambda fit: fit.predict().sf(low), PURE),
        "mean of three": (lambda fit: fit.predict_mean(3).quantiles(PS), LOCATION),
        "count": (lambda fit: fit.predict_count(5, above=low).cdf(2), PURE),
        "fraction": (lambda fit: fit.predict_fraction(above=low, below=high).cdf(0.45), PURE),
        "tolerance limit": (lambda fit: fit.tolerance_interval(0.5, 0.7, side="upper")[1], LOCATION),
        "decision": (lambda fit: pre.decide(fit.predict(), low, losses.Linear(under=3)).break_even, PURE),
    }
    for name, kind in case.parameters.items():
        asked[name] = (lambda fit, name=name: fit.posterior(name).quantiles(PS), kind)
    return asked


def answers(case, fit, unit=1.0, offset=0.0):
    """All that the model answers, taken back to the standard units."""
    found = {}
    for name, (ask, (power, shifts)) in questions(case, unit, offset).items():
        try:
            found[name] = (np.asarray(ask(fit)) - offset * shifts) / unit**power
        except pre.InputError:
            assert name not in {"next value", "tail", *case.parameters}
    return found


@cache
def standard_answers(name):
    return answers(MODELS[name], MODELS[name].fit(MODELS[name].columns()))


def assert_same(found, expected, rel, abs=0.0):
    assert found.keys() == expected.keys()
    for name in expected:
        assert found[name] == close(expected[name], rel, abs), name


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("name", [name for name, case in MODELS.items() if case.scales])
def test_a_change_of_units_only_rescales(name, unit):
    case = MODELS[name]
    assert_same(answers(case, case.fit(case.columns(), unit), unit), standard_answers(name), case.accuracy)


@pytest.mark.parametrize("name", [name for name, case in MODELS.items() if case.shifts])
def test_an_offset_only_shifts(name):
    case = MODELS[name]
    found = answers(case, case.fit(case.columns(), offset=1e9), offset=1e9)
    assert_same(found, standard_answers(name), 1e-5, 1e-6)  # doubles near 1e9 are 1e-7 apart


@pytest.mark.parametrize("name", MODELS)
def test_shuffled_rows_fed_in_two_batches_give_the_same(name):
    case = MODELS[name]
    first, second = np.split(np.random.default_rng(1).permutation(ROWS), [15])
    fit = case.fit(rows_of(case.columns(), first)).update(**rows_of(case.columns(), second))
    assert_same(answers(case, fit), standard_answers(name), case.accuracy)


@pytest.mark.parametrize("name", MODELS)
def test_counts_stand_for_repeated_rows(name):
    case, counts = MODELS[name], np.arange(ROWS) % 3
    repeated = case.fit(rows_of(case.columns(), np.repeat(np.arange(ROWS), counts)))
    assert_same(answers(case, case.fit(case.columns(), counts=counts)), answers(case, repeated), case.accuracy)


@pytest.mark.parametrize("name", MODELS)
def test_a_group_is_unmoved_by_its_neighbours(name):
    """One neighbour is small, one is large, and one has only a blank."""
    case, sizes = MODELS[name], {"b": ROWS, "a": 7, "d": 150, "c": 1}
    parts = [case.columns(size, seed) for seed, size in enumerate(sizes.values())]
    columns = {role: np.concatenate([part[role] for part in parts]) for role in parts[0]}
    columns["values"] = np.append(columns["values"][:-1], np.nan)
    fit = case.fit(columns, by=np.repeat(list(sizes), list(sizes.values())))

    together = answers(case, fit)

    assert_same({key: found[..., 1] for key, found in together.items()}, standard_answers(name), case.accuracy)
    assert together["next value"][:, 0] == close(case.fit(parts[1]).predict().quantiles(PS), case.accuracy)
    assert together["next value"][:, 3] == close(fit["d"].predict().quantiles(PS), case.accuracy)
    assert np.isnan(together["next value"][:, 2]).all() == ("c" in fit.skipped)


@pytest.mark.parametrize("name", ["normal", "weibull", "lognormal, non-detects", "normal mixture"])
def test_auto_picks_the_same_family_in_any_units_and_order(name):
    auto, columns = replace(MODELS[name], build=pre.Auto), MODELS[name].columns(200)
    shuffled = rows_of(columns, np.random.default_rng(1).permutation(200))
    picks = {auto.fit(shuffled, unit).model_name for unit in (1e-12, 1e12)}
    assert picks == {auto.fit(columns).model_name}
