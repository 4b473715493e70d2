"""Units, offsets, the order of rows and `update` must not change what a model of several columns says."""

import numpy as np
import pytest
from compare import close
from model_cases import rows_of

import predecide as pre

PS, ROWS, NEW_X = [0.01, 0.4, 0.9], 16, 11.0
_rng = np.random.default_rng(3)
X = np.round(_rng.uniform(0, 8, ROWS), 2)
RESPONSES = {name: np.round(64 * _rng.normal(0.4 * X + step)) / 64 for step, name in enumerate("abc")}


def _bounded(slope):
    return pre.Regression("c ~ x", bounds={"x": (0, 0.4 * slope)})


# Each model, given the unit of a slope, and the distribution of "c" at a new row whose "a" is known.
MODELS = {
    "regression": (lambda _: pre.Regression("c ~ x + a"), lambda fit, new: fit.predict(new)),
    "bounded": (_bounded, lambda fit, new: fit.predict(new)),
    "multivariate normal": (lambda _: pre.MultivariateNormal(), lambda fit, new: fit.predict().given(new)["c"]),
    "multivariate regression": (
        lambda _: pre.MultivariateRegression("a + b + c ~ x"),
        lambda fit, new: fit.predict(new).given({"a": new["a"]})["c"],
    ),
    "growth curve": (
        lambda _: pre.GrowthCurve("a + b + c ~ x", times=[1, 2, 3]),
        lambda fit, new: fit.predict(new).given({"a": new["a"], "b": new["a"]})["c"],
    ),
}


def quantiles(name, *, x_unit=1.0, unit=1.0, x_offset=0.0, offset=0.0, batches=(slice(None),)):
    model, ask = MODELS[name]
    table = {"x": X * x_unit + x_offset} | {key: values * unit + offset for key, values in RESPONSES.items()}
    fit = model(unit / x_unit).fit(rows_of(table, batches[0]))
    for batch in batches[1:]:
        fit = fit.update(rows_of(table, batch))
    return (ask(fit, {"x": NEW_X * x_unit + x_offset, "a": 4 * unit + offset}).quantiles(PS) - offset) / unit


@pytest.mark.parametrize(("x_unit", "unit"), [(1e-12, 1e12), (1e12, 1e-12)])
@pytest.mark.parametrize("name", MODELS)
def test_a_change_of_units_only_rescales(name, x_unit, unit):
    assert quantiles(name, x_unit=x_unit, unit=unit) == close(quantiles(name), 1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_an_offset_only_shifts(name):
    assert quantiles(name, x_offset=1e9, offset=1e9) == close(quantiles(name), 1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_shuffled_rows_fed_in_batches_give_the_same(name):
    batches = np.split(np.random.default_rng(1).permutation(ROWS), [9, 10])
    assert quantiles(name, batches=batches) == close(quantiles(name), 1e-7)


@pytest.mark.parametrize("df", [None, 5])
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_an_estimate_follows_its_units(df, unit, offset):
    def posterior(unit, offset):
        fit = pre.Normal(pre.Prior(mean=offset, n=0.5)).from_estimate(2 * unit + offset, 0.75 * unit, df)
        return (fit.posterior("mean").quantiles(PS) - offset) / unit

    assert posterior(unit, offset) == close(posterior(1, 0), 1e-5 if offset else 1e-9)
