"""Groups and batches. Each run is a study of its own, fitted with `by=`.

Counts and lifetimes draw the sd between groups from its prior. That of measurements depends on the data, so their
worlds fix it, and chances are right only roughly.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special, stats

import predecide as pre
from calibration.scoring import Row, chance_of_less, frequency, uniformity
from calibration.worlds import Rng

RUNS = 2_000
GROUPS, SIZE, TRIALS, AREAS = 6, 4, 15, 30
FAMILIES: dict[str, tuple[Any, Callable[[Rng, np.ndarray], np.ndarray], dict[str, int]]] = {
    "Binomial": (pre.Binomial(), lambda rng, u: rng.binomial(TRIALS, special.expit(u - 1)), {"trials": TRIALS}),
    "Poisson": (pre.Poisson(), lambda rng, u: rng.poisson(np.exp(u + 1)), {}),
    "Exponential": (pre.Exponential(), lambda rng, u: rng.exponential(np.exp(u)), {}),
    "Weibull": (pre.Weibull(), lambda rng, u: np.exp(u) * rng.weibull(2, u.shape), {}),
}


def rows(rng: Rng, effort: float) -> Iterator[Row]:
    runs = round(RUNS * effort)
    yield from (_batches(rng, 2 * runs, share) for share in (0, 0.5, 0.95))
    yield from (_groups(rng, runs // 2, name) for name in FAMILIES)
    yield _gauge(rng, runs // 4)
    yield from (_areas(rng, runs // 8, are_proportions=each) for each in (False, True))


def _table(values: np.ndarray, **labels: np.ndarray) -> dict[str, np.ndarray]:
    """From runs × rows."""
    columns = {name: np.tile(each, len(values)) for name, each in labels.items()}
    return {"y": values.ravel(), "run": np.repeat(np.arange(len(values)), values.shape[1]), **columns}


def _batches(rng: Rng, runs: int, share: float) -> Row:
    lot = np.repeat(np.arange(5), 5)
    values = share**0.5 * rng.normal(size=(runs, 5))[:, lot] + (1 - share) ** 0.5 * rng.normal(size=(runs, 25))
    fit = pre.Normal().fit("y", data=_table(values, lot=lot), by="run", batch="lot")
    holds = fit.tolerance_interval(0.99, 0.95, side="lower")[0] <= stats.norm.ppf(0.01)
    figures = {
        "new group": uniformity(fit.predict().cdf(rng.normal(size=runs))),
        "tolerance": frequency(holds, 0.95, may_be="higher"),
    }
    return Row(f"Normal, 5 batches of 5, {share:.0%} of the variance between them", runs, figures, 0.03)


def _groups(rng: Rng, runs: int, name: str) -> Row:
    (family, draw, columns), group = FAMILIES[name], np.repeat(np.arange(GROUPS), SIZE)
    sd = np.abs(rng.normal(size=runs))
    effects = sd[:, None] * rng.normal(size=(runs, GROUPS + 1))
    table = _table(draw(rng, effects[:, group]), g=group)
    fit = pre.Regression("y ~ (1 | g)", family=family).fit(table, by="run", **columns)
    seen, new = (
        chance_of_less(fit.at({"g": place}).predict_total(columns.get("trials", 1)), draw(rng, effects[:, place]), rng)
        for place in (0, GROUPS)
    )
    spread = fit.posterior("between_sd").cdf(sd)
    figures = {"seen group": uniformity(seen), "new group": uniformity(new), "sd between": uniformity(spread)}
    return Row(f"{name}, {GROUPS} groups of {SIZE}", runs, figures, 0.01)


def _gauge(rng: Rng, runs: int) -> Row:
    part, operator = np.repeat(np.arange(8), 6), np.tile(np.repeat(np.arange(3), 2), 8)
    parts, operators = rng.normal(size=(runs, 9)), rng.normal(0, 0.4, (runs, 4))
    table = _table(rng.normal(parts[:, part] + operators[:, operator], 0.3), part=part, operator=operator)
    fit = pre.Regression("y ~ (1 | part) + (1 | operator)").fit(table, by="run")
    seen, new = (
        fit.predict({"part": i, "operator": j}).cdf(rng.normal(parts[:, i] + operators[:, j], 0.3))
        for i, j in ((0, 0), (8, 3))
    )
    return Row(
        "Normal, 8 parts by 3 operators", runs, {"seen group": uniformity(seen), "new group": uniformity(new)}, 0.03
    )


def _areas(rng: Rng, runs: int, *, are_proportions: bool) -> Row:
    def run() -> list[float]:
        x, n = rng.normal(size=AREAS), rng.integers(5, 80, AREAS)
        truth = 0.5 * x + np.abs(rng.normal()) * rng.normal(size=AREAS) - 2
        if are_proportions:
            truth = special.expit(truth)
            direct, errors = rng.binomial(n, truth) / n, {"n": n}
        else:
            direct, errors = rng.normal(truth, 3 / np.sqrt(n)), {"se": 3 / np.sqrt(n)}
        direct[-1] = np.nan
        return list(pre.small_areas(direct, covariates={"x": x}, **errors).posterior().cdf(truth)[[0, -1]])

    seen, new = np.transpose([run() for _ in range(runs)])
    name = f"{AREAS} small areas, {'proportions' if are_proportions else 'estimates'}, one covariate"
    return Row(name, runs, {"seen group": uniformity(seen), "new group": uniformity(new)}, 0.03)
