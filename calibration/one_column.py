"""The probabilities and intervals of a model of one column. Each run is a group of one fit."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import predecide as pre
from calibration.scoring import Figure, Row, chance_of_less, frequency, uniformity
from calibration.worlds import FEW, TRIALS, Rng, World
from predecide.core.arrays import Array

LEVEL, CONTENT, NEXT = 0.9, 0.8, 3
LEAST_RUNS = 4


def rows(worlds: Iterable[World], rng: Rng, effort: float) -> Iterator[Row]:
    for world in worlds:
        runs = round(world.runs * effort)
        figures = _probabilities(world, rng, runs)
        figures |= (_limits_of_successes if _has_trials(world) else _limits)(world, rng, runs)
        yield Row(f"{world.name}; n = {world.n}", runs, figures, world.slack)


def share_inside(population: Any, low: Array, high: Array) -> Array:
    """Of a frozen SciPy distribution, with both limits included."""
    return population.cdf(high) - population.cdf(np.ceil(low) - 1 if hasattr(population, "pmf") else low)


def _has_trials(world: World) -> bool:
    return "trials" in world.model.roles


def _probabilities(world: World, rng: Rng, runs: int) -> dict[str, Figure]:
    fit, (population, parameters) = world.simulate(rng, runs)
    future = population.rvs((NEXT, runs), random_state=rng)

    def chances(distribution: pre.Distribution, truth: object) -> Array:
        return chance_of_less(distribution, truth, rng)[fit.usable]

    ahead = fit.predict_total(TRIALS) if _has_trials(world) else fit.predict()
    found = {"next value": uniformity(chances(ahead, future[0]))}
    if parameters:
        found["parameters"] = uniformity(*(chances(fit.posterior(name), true) for name, true in parameters.items()))
    if world.runs > FEW and not _has_trials(world):
        limit = np.nan_to_num(ahead.median())  # a default prior is exact only for a limit that moves with the data
        found["count"] = uniformity(chances(fit.predict_count(NEXT, above=limit), np.sum(future > limit, axis=0)))
    return found


def _limits_of_successes(world: World, rng: Rng, runs: int) -> dict[str, Figure]:
    """One trial has no interval to speak of, so this is for the successes in the next row."""
    fit, (population, _) = world.simulate(rng, max(runs // 5, LEAST_RUNS))
    inside = share_inside(population, *fit.predict_total(TRIALS).interval(LEVEL))[fit.usable]
    return {"prediction": frequency(inside, LEVEL, may_be="higher")}


def _limits(world: World, rng: Rng, runs: int) -> dict[str, Figure]:
    """Limits cost far more than probabilities, so they get a share of the runs."""
    is_slow, is_count = world.runs <= FEW, world.model.value_noun == "count"
    # Limits that must be whole numbers, or values in the data, cannot meet a level exactly.
    may_be = "higher" if is_count or isinstance(world.model, pre.DistributionFree) else None

    def content(share: float, method: str, *arguments: float, **options: object) -> Array:
        fit, (population, _) = world.simulate(rng, max(round(runs * share), LEAST_RUNS))
        return share_inside(population, *getattr(fit, method)(*arguments, **options))[fit.usable]

    outcomes = {"prediction": content(0.03 if is_slow else 0.2, "prediction_interval", LEVEL, m=NEXT) ** NEXT}
    if not isinstance(world.model, pre.NormalMixture):
        side = "upper" if is_slow else "both"
        outcomes["tolerance"] = content(0.2, "tolerance_interval", CONTENT, LEVEL, side=side) >= CONTENT
    return {name: frequency(each, LEVEL, may_be=may_be) for name, each in outcomes.items()}
