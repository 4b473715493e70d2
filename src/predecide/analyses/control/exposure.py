"""The exposure that brings a count of events to its aim (Geisser 7.2)."""

import math
from typing import Any

import numpy as np

from predecide.analyses.control.aims import Aim, TargetAim, Window, levels_off, no_best_setting
from predecide.analyses.control.freedom import Freedom, Region
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.core.ranged import settled
from predecide.decisions.losses import Linex
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.discrete import NegativeBinomial, Poisson
from predecide.distributions.law import Law
from predecide.inference.family import Family
from predecide.inference.population import Population
from predecide.numerics.roots import minimum_between
from predecide.numerics.special import log_rising

EXPOSURE = "exposure"
MOST_SUMMED = 10**6
SCAN = np.linspace(-4, 4, 17)
MOST_WIDENINGS = 40
FARTHEST = 1e6  # times the exposure whose mean is on target


def counts_events(model: Any, posterior: Population) -> bool:
    """Whether this is one sample of events in some exposure. Unlike successes in trials, they have no limit."""
    is_one_sample = isinstance(model, Family) or getattr(model, "is_automatic", False)
    return is_one_sample and model.is_counted and bool(np.isinf(posterior.total(floats(1)).support()[1]))


def with_exposure(fit: Any) -> Any:
    """Plain counts under `Auto` are of whole rows. To scale them, each is taken to be of one unit of exposure."""
    from predecide.models.choosing.auto import Auto

    is_plain = getattr(fit.model, "is_automatic", False) and not fit.sample.roles & {"trials", EXPOSURE}
    if is_plain and fit.model.is_counted:
        return Auto().fit(fit._summary.low, counts=fit._summary.count, exposure=1)
    return fit


def count_at(posterior: Population, exposure: float) -> Law:
    return posterior.total(floats(exposure)) if exposure > 0 else Known(floats(0))


def best_exposure(posterior: Population, aim: Aim, freedom: Freedom) -> float:
    if isinstance(aim, TargetAim) and aim.value < 0:
        raise InputError(f"A count cannot be negative, but the target is {aim.value:g}.")
    if isinstance(aim, Window) and max(np.ceil(aim.low), 0) > np.floor(aim.high):
        raise InputError(f"No count lies between {aim.low:g} and {aim.high:g}. Widen the window.")
    if freedom.limits.get(EXPOSURE, (0, 0))[1] < 0 or min(freedom.choices.get(EXPOSURE, [0])) < 0 or freedom.budget < 0:
        raise InputError("An exposure cannot be negative. Correct its limits, its choices or the budget.")
    trials = [
        chosen[EXPOSURE] if chosen else _best_within(posterior, aim, region) for chosen, region in freedom.options()
    ]
    return float(min(trials, key=lambda exposure: float(aim.badness(count_at(posterior, exposure)))))


def _best_within(posterior: Population, aim: Aim, region: Region) -> float:
    low, high, price = max(float(region.low[0]), 0), float(region.high[0]), float(region.price[0])
    if price > 0:
        high = max(low, min(high, region.budget / price))
    unit = posterior.total(floats(1))
    if not (mean := float(unit.mean())) > 0:
        return low
    # A Poisson count whose rate is known or gamma has closed forms, at any exposure. Overdispersed counts have none.
    shape = math.inf if isinstance(unit, Poisson) else float(unit.size) if isinstance(unit, NegativeBinomial) else None
    expected = None if shape is None else _best_mean(aim, shape)
    if expected is None:
        return _searched(posterior, aim, (aim.centre + 0.5) / mean, low, high)
    # Each of these aims has one turning point, so limits only clip.
    if math.isinf(best := min(max(expected / mean, low), high)):
        raise no_best_setting("the exposure")
    return best


def _best_mean(aim: Aim, shape: float) -> float | None:
    """The best expected count, where it has a closed form. `shape` is that of the rate, and infinite if it is known."""
    if isinstance(aim, Window):
        return _mean_for_window(np.ceil(aim.low), np.floor(aim.high), shape)
    if aim.is_squared_error:
        return (aim.value - 0.5) / (1 + 1 / shape)
    if not isinstance(loss := aim.plain_loss, Linex):
        return None
    a = settled(loss.a)
    growth = np.expm1(a)
    lead = a * aim.value + np.log(a / growth)
    return float((lead if math.isinf(shape) else -shape * np.expm1(-lead / (shape + 1))) / growth)


def _mean_for_window(first: float, last: float, shape: float) -> float:
    """The chance is a difference of two incomplete beta functions, whose derivatives are equal here."""
    if first <= 0 or math.isinf(last):
        return 0 if first <= 0 else math.inf
    size = last - first + 1
    if math.isinf(shape):
        return float(np.exp(log_rising(first, size) / size))
    if size <= MOST_SUMMED:
        return float(shape / np.expm1(np.mean(np.log1p(shape / np.arange(first, last + 1)))))
    return float(shape / np.expm1((log_rising(last + 1, shape) - log_rising(first, shape)) / size))


def _searched(posterior: Population, aim: Aim, guess: float, low: float, high: float) -> float:
    """Scan in the log of the exposure, moving on while the best node is an outer one, and then refine."""

    def badness(exposure: Array) -> Array:
        return aim.badness(posterior.total(exposure))

    if high == 0:
        return 0
    best = min(max(guess, low), high)
    law = count_at(posterior, best)
    step, ceiling = min(float(np.sqrt(law.var()) / law.mean()), 0.5), FARTHEST * best
    for _ in range(MOST_WIDENINGS):
        nodes = np.unique(np.clip(best * np.exp(step * SCAN), low, high))
        place = int(np.argmin(badness(nodes)))
        best, step = float(nodes[place]), min(2 * step, 0.5)
        if 0 < place < len(nodes) - 1 or best in (low, high) or best < guess / FARTHEST**2:
            break
        if best > ceiling:
            raise no_best_setting("the exposure")
    before, after = nodes[max(place - 1, 0)], nodes[min(place + 1, len(nodes) - 1)]
    # Next to a limit, the least value may lie between it and the first node.
    middle = np.clip(best, before + 1e-7 * (after - before), after - 1e-7 * (after - before))
    refined = float(minimum_between(badness, floats(before), floats(middle), floats(after), tolerance=1e-10 * best))
    found = min((low, best, refined), key=lambda exposure: float(aim.badness(count_at(posterior, exposure))))
    # An expected loss that only levels off has no least value either.
    if math.isinf(high) and found > 0 and levels_off(badness(floats(found)), badness(floats(2 * found))):
        raise no_best_setting("the exposure")
    return found
