"""Models that take more than one column of values. Those without `by=` are fitted once for each run."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

import predecide as pre
from calibration.one_column import CONTENT, LEVEL, NEXT, share_inside
from calibration.scoring import Figure, Row, chance_of_less, frequency, uniformity
from calibration.worlds import MANY, Rng

ONE_BY_ONE = 1_000
X = np.array([0.0, 1, 2, 3, 5, 8, 9, 11])
NEW_X, TIMES = 14.0, np.array([1.0, 2, 4])
NOISE = stats.multivariate_normal(cov=[[1, 0.6, 0.3], [0.6, 2, 1], [0.3, 1, 3]])
POPULATIONS = {
    "Normal values": stats.norm(10, 2),
    "Lognormal values": stats.lognorm(0.8),
    "Poisson counts": stats.poisson(4),
    "Negative binomial counts": stats.nbinom(2, 1 / 3),
}
Chances = tuple[float, ...]


def rows(rng: Rng, effort: float) -> Iterator[Row]:
    yield from (check(rng, round(MANY * effort)) for check in (_estimate, _regression, _difference))
    runs = round(ONE_BY_ONE * effort)
    for name, (run, slack) in SINGLE_FITS.items():
        ahead, *parameters = np.transpose([run(rng) for _ in range(runs)])
        yield _row(name, ahead, *parameters, slack=slack)


def automatic(rng: Rng, effort: float) -> Iterator[Row]:
    """Each run is a group, which `Auto` judges by its own rows."""
    runs = round(4 * ONE_BY_ONE * effort)
    for name, population in POPULATIONS.items():
        future, *seen = population.rvs((21, runs), random_state=rng)
        fit = pre.Auto().fit(np.ravel(seen), by=np.arange(20 * runs) % runs)
        ahead, mean = chance_of_less(fit.predict(), future, rng), fit.posterior("mean").cdf(population.mean())
        yield _row(f"{name}; n = 20", ahead, mean, slack=0.06, **_limits([fit], population))


def _limits(fits: Sequence[pre.Fit], population: Any) -> dict[str, Figure]:
    def shares(limits: Callable[[pre.Fit], Any]) -> np.ndarray:
        return np.hstack([share_inside(population, *limits(fit)) for fit in fits])

    may_be = "higher" if hasattr(population, "pmf") else None
    holds_next = shares(lambda fit: fit.prediction_interval(LEVEL, m=NEXT)) ** NEXT
    holds_enough = shares(lambda fit: fit.tolerance_interval(CONTENT, LEVEL)) >= CONTENT
    return {
        "prediction": frequency(holds_next, LEVEL, may_be=may_be),
        "tolerance": frequency(holds_enough, LEVEL, may_be=may_be),
    }


def _row(name: str, ahead: np.ndarray, *parameters: np.ndarray, slack: float = 0.0, **limits: Figure) -> Row:
    figures = {"next value": uniformity(ahead)} | ({"parameters": uniformity(*parameters)} if parameters else {})
    return Row(name, len(ahead), figures | limits, slack)


def _estimate(rng: Rng, runs: int) -> Row:
    first, repeat = rng.normal(3, 2, (2, runs))
    fit = pre.Normal().from_estimate(first, 2 * np.sqrt(rng.chisquare(4, runs) / 4), 4)
    return _row("An estimate, with a standard error on 4 df", fit.predict().cdf(repeat), fit.posterior("mean").cdf(3))


def _regression(rng: Rng, runs: int) -> Row:
    x = np.tile(X, runs)
    table = {"run": np.repeat(np.arange(runs), len(X)), "x": x, "y": rng.normal(1 + 0.5 * x, 2)}
    fit = pre.Regression("y ~ x").fit(table, by="run")
    ahead = fit.predict({"x": NEW_X}).cdf(rng.normal(1 + 0.5 * NEW_X, 2, runs))
    limits = _limits([fit.at({"x": NEW_X})], stats.norm(1 + 0.5 * NEW_X, 2))
    return _row("Regression; n = 8", ahead, fit.posterior("x").cdf(0.5), fit.posterior("sd").cdf(2), **limits)


def _difference(rng: Rng, runs: int) -> Row:
    first, second = (pre.Normal().fit(rng.normal(mean, 2, 3 * runs), by=np.arange(3 * runs) % runs) for mean in (5, 4))
    gap = pre.difference(first, second, pooled=True)
    ahead = gap.predict().cdf(rng.normal(1, 2 * np.sqrt(2), runs))
    return _row("Pooled difference of two Normal fits; n = 3 each", ahead, gap.posterior("mean").cdf(1))


def _bounded(rng: Rng) -> Chances:
    """The slope comes from its flat prior. So does the sd, over a range whose ends do not matter."""
    slope, sd = rng.uniform(), np.exp(rng.uniform(-3, 5))
    fit = pre.Regression("y ~ x", bounds={"x": (0, 1)}).fit({"x": X, "y": rng.normal(slope * X, sd)})
    return fit.predict({"x": NEW_X}).cdf(rng.normal(slope * NEW_X, sd)), fit.posterior("x").cdf(slope)


def _multivariate_normal(rng: Rng) -> Chances:
    *seen, future = NOISE.rvs(7, random_state=rng)
    fit = pre.MultivariateNormal().fit(np.array(seen))
    return fit.predict().tail_probability(future), fit.posterior("mean").tail_probability(np.zeros(3))


def _curves(rng: Rng, x: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A table of units whose means are straight lines in time, and one more unit at `NEW_X`."""
    values = np.append(x, NEW_X)[:, None] * (1 + 0.5 * TIMES) + NOISE.rvs(len(x) + 1, random_state=rng)
    return {"x": x} | dict(zip("abc", values[:-1].T, strict=True)), values[-1]


def _multivariate_regression(rng: Rng) -> Chances:
    table, future = _curves(rng, X)
    return (pre.MultivariateRegression("a + b + c ~ x").fit(table).predict({"x": NEW_X}).tail_probability(future),)


def _growth_curve(rng: Rng) -> Chances:
    table, future = _curves(rng, np.tile(X, 2))
    return (pre.GrowthCurve("a + b + c ~ x", times=TIMES).fit(table).predict({"x": NEW_X})["c"].cdf(future[2]),)


SINGLE_FITS: dict[str, tuple[Callable[[Rng], Chances], float]] = {
    "Regression with a bounded slope; n = 8": (_bounded, 0),
    "MultivariateNormal, regions; n = 6": (_multivariate_normal, 0),
    "MultivariateRegression, regions; n = 8": (_multivariate_regression, 0),
    "GrowthCurve, last point; n = 16": (_growth_curve, 0.03),
}
