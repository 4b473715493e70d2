"""What every engine must do. A test module takes these over, with a fixture `lazy` that loads a pandas frame."""

import numpy as np
import pandas as pd
import pytest

import predecide as pre
from predecide.data import limits
from predecide.data.formulas import subsample

ROWS = 3_000


def made_table():
    """With a mean of 10⁹, blanks, blank keys, integers whose products overflow, and a name that needs quoting."""
    rng = np.random.default_rng(5)
    x, trials = rng.normal(3, 1, ROWS), rng.integers(1, 30, ROWS)
    line = rng.choice(np.array(["a", "b", "", None], dtype=object), ROWS)
    table = pd.DataFrame(
        {
            "line": line,
            "shift": rng.choice([0.0, 1.5, np.nan], ROWS),
            "lot": rng.integers(3, size=ROWS),
            "far": 1e9 + rng.normal(size=ROWS),
            "whole": 4 * 10**9 + rng.integers(100, size=ROWS),
            "time (h)": rng.lognormal(2, 1, ROWS),
            "running": rng.random(ROWS) < 0.3,
            "trials": trials,
            "hits": rng.binomial(trials, 0.2),
            "repeats": rng.integers(4, size=ROWS),
            "answer": rng.choice(["yes", "no"], ROWS),
            "level": rng.choice(["<0.5", "0.7", "1.2", "3"], ROWS),
            "x": x,
            "y": 2 + x * np.where(line == "a", 1, 3) + rng.normal(size=ROWS),
            "tight": 5 + 2 * x + 1e-5 * rng.normal(size=ROWS),
            "same": 0.1,
        }
    )
    for name in ("far", "time (h)", "x"):
        table.loc[rng.random(ROWS) < 0.05, name] = np.nan
    return table


TABLE = made_table()
FITS = {
    "normal near 1e9": (pre.Normal(), "far", {"by": "line"}),
    "normal, two keys, repeats": (pre.Normal(), "whole", {"by": ["shift", "lot"], "counts": "repeats"}),
    "lognormal": (pre.LogNormal(), "time (h)", {}),
    "binomial": (pre.Binomial(), "hits", {"by": "line", "trials": "trials"}),
    "binomial flags": (pre.Binomial(), "running", {}),
    "binomial words": (pre.Binomial(), "answer", {"by": "shift"}),
    "poisson": (pre.Poisson(), "hits", {"by": "lot", "exposure": "time (h)"}),
    "exponential": (pre.Exponential(), "time (h)", {"by": "line", "censored": "running"}),
    "weibull": (pre.Weibull(), "time (h)", {"censored": "running", "counts": "repeats"}),
    "non-detects": (pre.LogNormal(), "level", {"by": "lot"}),
}


def assert_same_sample(found, expected, rtol=1e-9):
    assert (found.groups, found.sample.roles) == (expected.groups, expected.sample.roles)
    np.testing.assert_array_equal(found.missing, expected.missing)
    for name, values in vars(expected.sample.summary).items():
        if isinstance(values, np.ndarray):
            np.testing.assert_allclose(getattr(found.sample.summary, name), values, rtol=rtol, err_msg=name)


@pytest.mark.parametrize("case", FITS)
def test_a_fit_is_that_of_the_same_rows_in_memory(lazy, case):
    model, column, options = FITS[case]
    found = model.fit(column, data=lazy(TABLE), **options)
    assert_same_sample(found, model.fit(column, data=TABLE, **options))
    assert not found.sample.batches


def test_no_rows_leave_the_engine_and_update_merges(lazy, monkeypatch):
    monkeypatch.setattr(limits, "MOST_DISTINCT", 0)
    monkeypatch.setattr(limits, "MOST_OF_ENGINE", 0)
    fit = pre.Normal().fit("far", data=TABLE[:1000], by="lot").update("far", data=lazy(TABLE[1000:]))
    by_pandas = (TABLE["far"] - 1e9).groupby(TABLE["lot"])
    assert fit.n.tolist() == by_pandas.count().tolist()
    assert fit.sample.summary.scatter / (fit.n - 1) == pytest.approx(by_pandas.var().tolist(), rel=1e-7)
    times = TABLE.dropna(subset="time (h)")
    rate = pre.Exponential().fit("time (h)", data=lazy(TABLE), censored="running").posterior("rate").mean()
    assert rate == pytest.approx((~times["running"]).sum() / times["time (h)"].sum(), rel=1e-12)


def test_equal_values_have_no_spread(lazy):
    with pytest.raises(pre.InputError, match="all values are equal"):
        pre.Normal().fit("same", data=lazy(TABLE))


@pytest.mark.parametrize(
    ("formula", "by"),
    [
        ("y ~ x * line + C(lot) + running", None),
        ("log(`time (h)`) ~ sqrt(trials) + I(x**2 / 2) + x:hits + log1p(hits) - 1", "shift"),
        ("tight ~ x + whole", None),
    ],
)
def test_a_regression_is_that_of_the_same_rows_in_memory(lazy, formula, by):
    model = pre.Regression(formula, family=pre.Normal())
    found, expected = (model.fit(data, by=by) for data in (lazy(TABLE), TABLE))
    assert (found.groups, found.design.names) == (expected.groups, expected.design.names)
    np.testing.assert_array_equal([found.n, found.missing], [expected.n, expected.missing])
    np.testing.assert_allclose(found.solution.scale, expected.solution.scale, rtol=1e-9)
    for name, value in expected.coefficients.items():
        assert np.all(np.abs(found.coefficients[name] - value) < 1e-6 * expected.posterior(name).std()), name
    assert not found.sample.batches


def test_a_multivariate_normal_has_the_covariance_of_numpy(lazy):
    names = ["far", "x", "y"]
    fit = pre.MultivariateNormal().fit(names, data=lazy(TABLE))
    complete = TABLE[names].dropna() - [1e9, 0, 0]
    assert (fit.n, fit.missing) == (len(complete), ROWS - len(complete))
    np.testing.assert_allclose(fit.sample_cov, np.cov(complete.T), rtol=1e-9)


BAD = pd.DataFrame({"t": [1.0, -2.5, 3.0, 4.0], "k": [1, 2, 9, 0], "n": [5.0, 5, 5, 5], "f": [0, 1, 1, np.nan]})


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda data: pre.LogNormal().fit("t", data=data), 'Column "t": -2.5 is not allowed. It must be positive'),
        (lambda data: pre.Weibull().fit("t", data=data), 'Column "t": -2.5 is not allowed'),
        (lambda data: pre.Binomial().fit("k", data=data, trials="n"), '"k": 9 successes are more than the 5 trials'),
        (lambda data: pre.Exponential().fit("k", data=data, censored="f"), 'Column "f": it is blank beside a value'),
        (lambda data: pre.Regression("k ~ log(t)").fit(data), r'"t": log\(t\) is not a finite number.* t=-2.5'),
        (lambda data: pre.Normal().fit("T", data=data), 'no column "T". Did you mean "t"'),
    ],
    ids=["rule", "rule for rows", "two columns", "blank flag", "term", "name"],
)
def test_bad_values_are_named(lazy, fit, message):
    with pytest.raises(pre.InputError, match=message):
        fit(lazy(BAD))


def test_too_many_rows_are_refused(lazy, monkeypatch):
    monkeypatch.setattr(limits, "MOST_DISTINCT", 100)
    monkeypatch.setattr(limits, "MOST_OF_ENGINE", 100)
    with pytest.raises(pre.InputError, match="every different row, and there are more than 100"):
        pre.Weibull().fit("time (h)", data=lazy(TABLE))
    with pytest.raises(pre.InputError, match="Fit fewer groups at a time"):
        pre.Regression("running ~ x").fit(lazy(TABLE))
    with pytest.raises(pre.InputError, match="Round the predictors"):
        pre.Regression("running ~ x + (1 | lot)").fit(lazy(TABLE))


def test_an_experiment_is_that_of_the_same_rows_in_memory(lazy):
    metrics = {
        "ratio": pre.Metric("hits", better="higher", per="trials"),
        "adjusted, with blanks": pre.Metric("time (h)", better="lower", before="x"),
        "flag": pre.Metric("running", better="lower"),
        "near 1e9": pre.Metric("far", better="higher"),
    }
    found, expected = (
        pre.experiments(data, arm="line", control="a", metrics=metrics, by="lot") for data in (lazy(TABLE), TABLE)
    )
    assert (found.groups, found.skipped) == (expected.groups, expected.skipped)
    for figure in ("lift_low", "lift_high", "probability_best"):
        np.testing.assert_allclose(getattr(found, figure), getattr(expected, figure), rtol=1e-3)
    with pytest.raises(pre.InputError, match="finite"):
        pre.experiments(lazy(TABLE.assign(hits=np.inf)), arm="line", control="a", metrics=metrics)


def _regression(formula, family, **columns):
    return lambda data: list(pre.Regression(formula, family=family).fit(data, **columns).coefficients.values())


def _next(model, column, **options):
    return lambda data: model.fit(column, data=data, **options).predict().interval(0.9)


def _rate(model, column, **options):
    return lambda data: model.fit(column, data=data, **options).posterior("rate").interval(0.9)


STRUCTURES = {
    "auto, measurements": _next(pre.Auto(), "y", by="lot"),
    "auto, counts": _next(pre.Auto(), "hits", by="line"),
    "auto, words": _rate(pre.Auto(), "answer", by="lot"),
    "auto, non-detects": _next(pre.Auto(), "level"),
    "auto, trials": _rate(pre.Auto(), "hits", trials="trials", by="lot"),
    "auto, lifetimes": _next(pre.Auto(), "time (h)", censored="running"),
    "pooled normal": _next(pre.Normal(), "y", by="trials", pool=True),
    "pooled binomial": _rate(pre.Binomial(), "running", by="trials", pool=True),
    "pooled weibull": _next(pre.Weibull(), "trials", by="lot", censored="running", pool=True),
    "pooled auto": _next(pre.Auto(), "y", by="lot", pool=True),
    "batches": _next(pre.Normal(), "y", batch="trials"),
    "series": _next(pre.Dynamic(), "hits", time="trials", by="lot", combine="sum"),
    "logistic": _regression("running ~ trials + shift", pre.Binomial()),
    "default for outcomes": _regression("answer ~ trials + line", None),
    "default for trials": _regression("repeats ~ lot", None, trials=4),
    "poisson": _regression("hits ~ lot", pre.Poisson(), exposure="trials", counts="repeats"),
    "negative binomial": _regression("hits ~ log(trials)", pre.NegativeBinomial()),
    "weibull": _regression("trials ~ C(lot)", pre.Weibull(), censored="running"),
    "gamma": _regression("trials ~ lot", pre.Gamma(), by="answer"),
    "non-detects": _regression("level ~ lot", pre.LogNormal()),
    "polynomial": _regression("y ~ poly(x, 3) + lot", pre.Normal()),
    "polynomial on merged rows": _regression("trials ~ poly(repeats, 2)", pre.LogNormal()),
    "random intercept": _regression("y ~ x + shift + (1 | trials)", None),
    "two random intercepts": _regression("log(`time (h)`) ~ x + (1 | trials) + (1 | lot)", None),
    "logistic random intercept": _regression("running ~ lot + (1 | trials)", None),
    "default with repeats": _regression("trials ~ lot", None, counts="repeats"),
}


@pytest.mark.parametrize("case", STRUCTURES)
def test_every_structure_answers_for_more_rows_than_may_be_collected(lazy, monkeypatch, case):
    monkeypatch.setattr(limits, "MOST_OF_ENGINE", ROWS // 2)
    monkeypatch.setattr(limits, "PART", ROWS // 4)
    np.testing.assert_allclose(STRUCTURES[case](lazy(TABLE)), STRUCTURES[case](TABLE), rtol=1e-4, atol=1e-4)


@pytest.fixture
def few_rows_held(monkeypatch):
    for name, value in {"MOST_OF_ENGINE": 100, "MOST_DISTINCT": 25_000, "PART": 15_000}.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(subsample, "SAMPLED", 3_000)


def test_a_regression_on_more_different_rows_than_may_be_held_is_that_of_all(lazy, few_rows_held):
    rng, size = np.random.default_rng(7), 40_000
    table = pd.DataFrame({"x": rng.normal(size=size), "hours": rng.uniform(1, 2, size)})
    table["site"] = np.where(np.arange(size) < size - 300, "old", "new")  # rare, and only in the last part
    table["faults"] = rng.poisson(table["hours"] * np.exp(0.3 * table["x"] + (table["site"] == "old")))
    fit = pre.Regression("faults ~ x + site").fit(lazy(table), exposure="hours")

    terms, beta = np.column_stack([np.ones(size), table["x"], table["site"] == "old"]), np.array([0, 0.3, 1])
    for _ in range(6):  # maximum likelihood by Fisher scoring
        mean = table["hours"].to_numpy() * np.exp(terms @ beta)
        covariance = np.linalg.inv(terms.T * mean @ terms)
        beta += covariance @ terms.T @ (table["faults"] - mean)
    sds = np.sqrt(np.diag(covariance))
    assert (list(fit.coefficients.values()) - beta) / sds == pytest.approx(0, abs=0.05)
    np.testing.assert_allclose([fit.posterior(name).std() for name in fit.coefficients], sds, rtol=0.03)
    assert fit.facts()["Data"].startswith(f"40,000 rows, with {table['faults'].sum():,} events")
    assert len(fit.sample.summary.owner) < size / 3


def test_close_values_merge_if_there_are_too_many_different_ones(lazy, monkeypatch):
    rng, lot = np.random.default_rng(6), np.arange(60_000) % 2
    values = np.where(lot == 0, rng.normal(1e9, 1, len(lot)), rng.lognormal(0, 1, len(lot)))
    table = pd.DataFrame({"lot": lot, "x": np.where(rng.random(len(lot)) < 0.01, np.nan, values)})
    monkeypatch.setattr(limits, "MOST_DISTINCT", 30_000)
    fit = pre.Auto().fit("x", data=lazy(table), by="lot")
    by_pandas = table.groupby("lot")["x"]
    assert (fit.n.tolist(), fit.missing.sum()) == (by_pandas.count().tolist(), table["x"].isna().sum())
    for share in (0.05, 0.5, 0.95):
        np.testing.assert_allclose(fit.predict().ppf(share), by_pandas.quantile(share), rtol=0, atol=0.01)
    with pytest.raises(pre.InputError, match="finite"):
        pre.Auto().fit("x", data=lazy(table.fillna(np.inf)), by="lot")
