"""Whatever the data, a call gives a sound answer or an InputError. A raw NumPy warning fails any test."""

from contextlib import suppress

import numpy as np
import pytest
from model_cases import MODELS

import predecide as pre
from predecide import losses

MEASUREMENTS = {
    "one": [2.0],
    "two": [2.0, 3.0],
    "three": [1.0, 2.0, 7.0],
    "equal": [2.0] * 8,
    "all but one equal": [2.0] * 7 + [3.0],
    "nearly equal": 2 + 1e-3 * np.arange(8),
    "a zero": np.arange(8.0),
    "a wild value": [1, 2, 3, 4, 5, 6, 1e12],
    "many magnitudes": 10.0 ** np.arange(-30, 31, 10),
    "huge": 1e200 * np.arange(1, 9),
    "tiny": 1e-140 * np.arange(1, 9),
}
COUNTS = {
    "one": [2],
    "two": [0, 3],
    "zeros": [0] * 8,
    "equal": [5] * 8,
    "one event": [0] * 7 + [1],
    "all or nothing": [0, 10**7] * 4,
    "huge": 10**7 + np.arange(8) * 10**4,
}


@np.errstate(all="ignore")
def samples(case):
    found = {}
    for label, values in (MEASUREMENTS if case.scales else COUNTS).items():
        values = np.asarray(values, dtype=float)
        columns = case.columns(len(values)) | {"values": values}
        if "upper" in columns:
            columns["upper"] = values * (1 + np.arange(len(values)) % 2)
        if "trials" in columns:
            columns["trials"] = np.full(len(values), max(values.max(), 5))
        with suppress(pre.InputError):  # a value that the family cannot have is an error in any group
            case.model().observe(values, None, None, {role: columns[role] for role in columns.keys() - {"values"}})
            found[label] = columns
    return found


def assert_chances(figure, usable):
    assert np.all(((figure >= 0) & (figure <= 1)) == usable), figure


def assert_rising(figures, usable):
    figures = np.asarray(figures)
    assert np.all((figures[:-1] <= figures[1:]) == usable), figures


def assert_sound(distribution, usable):
    quantiles = distribution.quantiles([0, 1e-6, 0.5, 0.99, 1])
    assert_rising(quantiles, usable)
    at = np.nan_to_num(quantiles[2:4])
    assert_chances(distribution.cdf(at), usable)
    assert np.all((distribution.pdf(at) >= 0) == usable)


def assert_all_sound(case, fit):
    usable = fit.usable
    assert_sound(fit.predict(), usable)
    for name in case.parameters:
        assert_sound(fit.posterior(name), usable)
    limit = np.clip(np.nan_to_num(fit.predict().median()), -1e300, 1e300)
    assert_chances(pre.decide(fit.predict(), limit, losses.Constant()).probability_above, usable)
    with suppress(pre.InputError):
        assert_chances(fit.predict_count(4, above=limit).cdf(2), usable)
    with suppress(pre.InputError):
        assert_chances(fit.predict_fraction(above=limit).cdf(0.3), usable)
    assert "nan" not in str(fit)


@pytest.mark.parametrize("name", MODELS)
def test_awkward_groups_are_answered_or_skipped(name):
    parts = samples(MODELS[name])
    columns = {role: np.concatenate([part[role] for part in parts.values()]) for role in parts["one"]}
    labels = np.repeat(list(parts), [len(part["values"]) for part in parts.values()])
    assert_all_sound(MODELS[name], MODELS[name].fit(columns, by=labels))


@pytest.mark.parametrize("name", MODELS)
def test_the_smallest_samples_are_answered_or_refused(name):
    for label in ("one", "two", "equal"):
        try:
            fit = MODELS[name].fit(samples(MODELS[name])[label])
        except pre.InputError:
            continue
        assert_all_sound(MODELS[name], fit)


def test_values_too_small_to_square_are_not_taken_as_equal():
    with suppress(pre.InputError):
        fit = pre.Normal().fit(1e-200 * np.arange(1, 9), below_limit=np.arange(8) % 4 == 3)
        low, high = fit.predict().interval()
        assert high - low > 1e-200
