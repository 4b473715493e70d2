"""Closed forms and grids only override the general methods, so the two must agree. Every check takes every model."""

import numpy as np
import pytest
from model_cases import MODELS, rows_of
from pytest import approx

import predecide as pre
from predecide.core.arrays import floats, ignore_float_errors
from predecide.data.censoring import distinct_rows
from predecide.data.summaries.counted import Counted
from predecide.distributions.fractions.requirements import Content
from predecide.inference.leave_out.base import LeftOut

UNDER_DEFAULT_PRIORS = [name for name in MODELS if "prior" not in name and MODELS[name].model().family]


@pytest.mark.parametrize("name", UNDER_DEFAULT_PRIORS)
@ignore_float_errors
def test_each_override_agrees_with_the_mixture_over_nodes(name):
    fit = MODELS[name].fit(MODELS[name].columns())
    [rows], model = fit.sample.batches, fit.model
    entries = Counted.from_rows(rows) if model.is_counted else distinct_rows(rows)
    general, own = model.by_importance(entries.pooled(rows.pooling)), fit._populations.middle()
    points = own.predictive().ppf(floats([0.1, 0.5, 0.9]))
    assert general.predictive().cdf(points) == approx(own.predictive().cdf(points), abs=0.002)
    totals = own.total(floats(7)).ppf(floats([0.1, 0.5, 0.9]))
    assert general.total(floats(7)).cdf(totals) == approx(own.total(floats(7)).cdf(totals), abs=0.008)
    asked = floats(12), points[1] - 0.5 * model.is_counted, None
    assert general.count(*asked).cdf(5) == approx(own.count(*asked).cdf(5), abs=0.004)
    for parameter in model.links:
        assert general.parameter(parameter).cdf(own.parameter(parameter).ppf(0.3)) == approx(0.3, abs=0.01)
    if not model.is_counted:
        limit = own.interval(Content(floats(0.9)), floats(0.9), "upper")[1]
        assert general.percentile(Content(floats(0.9))).cdf(limit) == approx(0.9, abs=0.004)


@pytest.mark.parametrize("name", MODELS)
@ignore_float_errors
def test_leaving_a_row_out_is_fitting_the_others(name):
    case = MODELS[name]
    columns = case.columns(12)
    fit = case.fit(columns)
    source = fit._left_out("this test")
    # NegativeBinomial's prior is scaled by its data, which reweighting cannot follow.
    slack = 0.01 if name == "negative binomial" else 2e-5
    assert np.ravel(source.tails) == approx(np.ravel(LeftOut(fit, source.cases).tails), abs=slack, nan_ok=True)
    if not (fit.model.is_counted or "upper" in columns):
        others = case.fit(rows_of(columns, slice(1, None))).predict()
        is_exact = not columns.get("censored", [False])[0]
        assert source.tails[1][0] == approx(others.probability(at_least=columns["values"][0]), abs=slack)
        assert not is_exact or source.log_density[0] == approx(others.logpdf(columns["values"][0]), abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_every_check_takes_every_model(name):
    case = MODELS[name]
    fit = case.fit(case.columns())
    assert 0.001 < pre.outliers(fit).p_value <= 1
    assert np.all(pre.influence(fit).divergence >= 0)
    assert 0 < pre.criticize(fit).p_value <= 1
    if not name.startswith("distribution-free"):
        assert pre.select({"one": fit, "same": fit}).weight == approx({"one": 0.5, "same": 0.5})


def test_a_subclass_keeps_its_checks_and_warnings():
    class Mine(pre.Poisson):
        pass

    counts = [0, 7, 2, 15, 1, 4, 0, 9, 3, 22]
    assert pre.outliers(Mine().fit(counts)).p_value == pre.outliers(pre.Poisson().fit(counts)).p_value
    assert list(Mine().fit(counts).warnings) == ["dispersion"]


def test_a_wrong_family_is_noticed_and_the_right_one_is_not():
    rng = np.random.default_rng(0)
    right, wrong = rng.weibull(2, 300), np.append(rng.normal(3, 0.3, 150), rng.normal(8, 0.3, 150))
    fits = [pre.Weibull().fit(rng.permutation(values)) for values in (right, wrong)]
    assert [list(fit.warnings) for fit in fits] == [[], ["misfit"]]
    assert [pre.criticize(fit).p_value < 0.01 for fit in fits] == [False, True]
