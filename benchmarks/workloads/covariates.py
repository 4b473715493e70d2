"""Regressions on yes or no and on lifetimes, with intervals."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import special

import predecide as pre
from benchmarks.harness import Inputs, Race
from benchmarks.yardsticks import LOGISTIC, logistic_intervals

GROUP = 50  # rows


def _terms(rng: np.random.Generator, rows: int, width: int) -> tuple[str, dict[str, Any], Any, Any]:
    matrix = rng.normal(size=(width, rows))
    table = {f"x{place}": column for place, column in enumerate(matrix)}
    return f"y ~ {' + '.join(table)}", table, sm.add_constant(matrix.T), rng.normal(size=width) / width**0.5 @ matrix


def _outcomes(rng: np.random.Generator, rows: int, width: int) -> tuple[str, dict[str, Any], Any]:
    formula, table, matrix, line = _terms(rng, rows, width)
    return formula, table | {"y": rng.binomial(1, special.expit(line - 0.5)).astype(float)}, matrix


def chances(formula: str, table: Any) -> Any:
    return pre.Regression(formula, family=pre.Binomial()).fit(table).at(table).posterior("rate").interval()


def b10(formula: str, table: Any) -> Any:
    fit = pre.Regression(formula, family=pre.Weibull()).fit(table, failed="failed")
    return fit.at({name: column[:10] for name, column in table.items()}).posterior_quantile(0.1).interval()


def posterior(formula: str, table: Any) -> Any:
    return list(pre.Regression(formula, family=pre.Binomial()).fit(table).coefficients.values())


def in_groups(formula: str, table: Any) -> Any:
    fit = pre.Regression(formula, family=pre.Binomial()).fit(table | {"g": np.arange(len(table["y"])) // GROUP}, by="g")
    return np.median(fit.at({"x0": 0}).posterior("rate").median())


def one_by_one(y: Any, matrix: Any) -> Any:
    groups = zip(y.reshape(-1, GROUP), matrix.reshape(-1, GROUP, 2), strict=True)
    return np.median([special.expit(sm.Logit(*each).fit(disp=0).params[0]) for each in groups])


def races(inputs: Inputs) -> Iterator[Race]:
    formula, table, matrix = _outcomes(inputs.rng(1), rows := inputs.size(10**5), 20)
    peers = {"statsmodels": partial(logistic_intervals, table["y"], matrix)}
    name = f"Logistic regression on {rows:,} × 20, with an interval at each row"
    yield Race(name, 2, partial(chances, formula, table), peers, atol=0.003)
    if inputs.scale == 1:
        yield Race(name, 1, partial(chances, formula, table), recorded={"glum": 0.06}, yardstick=LOGISTIC)

    formula, table, _, line = _terms(rng := np.random.default_rng(2), 10**5, 10)
    lives = np.exp(line / 2) * rng.weibull(1.5, len(line))
    table |= {"y": np.minimum(lives, end := np.quantile(lives, 0.4)), "failed": lives < end}
    name = "Weibull regression on 100,000 × 10, 60% censored, with bounds on B10"
    yield Race(name, 4, partial(b10, formula, table), recorded={"R survreg": 0.25}, yardstick=LOGISTIC)

    formula, table, _ = _outcomes(np.random.default_rng(3), 200, 5)
    name = "The full posterior of a 200 × 5 logistic regression"
    sampled = {"PyMC with nutpie, compiled": 0.24}
    yield Race(name, 15, partial(posterior, formula, table), recorded=sampled, yardstick=LOGISTIC)

    formula, table, matrix = _outcomes(inputs.rng(4), GROUP * (groups := inputs.size(1000)), 1)
    peers = {"statsmodels, maximum likelihood": partial(one_by_one, table["y"], matrix)}
    yield Race(
        f"{groups:,} logistic regressions of {GROUP} rows", None, partial(in_groups, formula, table), peers, atol=0.01
    )
