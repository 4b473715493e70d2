"""The error rates of tests and stopping rules, and the cost of decisions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

import predecide as pre
from calibration.scoring import Row, average, frequency
from calibration.worlds import (
    APPROXIMATE,
    EXACT_BY_DEFAULT,
    FROM_THE_PRIOR,
    HIGH_PRIOR,
    HIGH_RATE,
    MANY,
    Rng,
    complete,
    of_trials,
)
from predecide import losses

ALARM, OUTLIER_ROWS = 0.05, 10
OUTLIER_MODELS = (pre.Normal, pre.LogNormal, pre.Exponential, pre.Binomial, pre.Poisson)
LOOKS = np.array([10, 25, 40, 60])


def outlier_tests(rng: Rng, effort: float) -> Iterator[Row]:
    """Clean data should raise an alarm at most as often as the test's level."""
    runs = round(MANY * effort)
    for basis, worlds in (("from the prior", FROM_THE_PRIOR), ("default prior", EXACT_BY_DEFAULT + APPROXIMATE)):
        for world in worlds:
            if isinstance(world.model, OUTLIER_MODELS) and world.record in (complete, of_trials):
                found = pre.outliers(replace(world, n=OUTLIER_ROWS).simulate(rng, runs)[0])
                alarms = frequency(found.p_value < ALARM, ALARM, may_be="lower")
                yield Row(f"{world.name} ({basis})", runs, {"false alarms": alarms})


def stopping_rules(rng: Rng, effort: float) -> Iterator[Row]:
    """Studies that follow the printed table should end as `operating` says."""
    steps, runs = np.diff(LOOKS, prepend=0)[:, None], round(MANY * effort)
    shape, rule = (len(LOOKS), runs), {"futility": 0.1, "efficacy": 0.95}
    designs: dict[str, tuple[Any, dict[str, Any], Callable[[float], np.ndarray]]] = {
        "Binomial": (
            pre.Binomial(),
            {"above": 0.3, "alpha": 0.05} | rule,
            lambda rate: rng.binomial(steps, rate, shape).cumsum(0),
        ),
        "Binomial, least loss": (
            pre.Binomial(),
            {"above": 0.3, "loss": losses.Constant(over=500, under=100), "cost": 0.2},
            lambda rate: rng.binomial(steps, rate, shape).cumsum(0),
        ),
        "Poisson": (
            pre.Poisson(),
            {"below": 0.5, "probability": 0.9} | rule,
            lambda rate: rng.poisson(steps * rate, shape).cumsum(0),
        ),
        "Normal": (
            pre.Normal(sd=2),
            {"above": 1.0, "alpha": 0.025} | rule,
            lambda mean: rng.normal(steps * mean, 2 * np.sqrt(steps), shape).cumsum(0) / LOOKS[:, None],
        ),
    }
    for name, (model, options, results) in designs.items():
        design, sign = pre.boundaries(model, LOOKS, **options), 1 if "above" in options else -1
        for truth in options.get("above", options.get("below")) * np.array([1, 1 + 0.4 * sign]):
            stated, (succeeded, size) = design.operating(truth), _followed(design, sign, results(truth))
            figures = {
                "success": frequency(succeeded, stated.probability_of_success).beside(
                    f"{stated.probability_of_success:.1%}"
                ),
                "size": average(size, stated.expected_n, style=".1f").beside(f"{stated.expected_n:.1f}"),
            }
            yield Row(f"{name}; truth {truth:g}", runs, figures)


def _followed(design: pre.Boundaries, sign: int, results: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each study succeeded, and its size when it stopped."""
    futility, efficacy = (np.array(limits, dtype=float)[:, None] for limits in (design.futility_at, design.efficacy_at))
    wins, fails = sign * results >= sign * efficacy, sign * results <= sign * futility
    stop = np.argmax(wins | fails, axis=0)
    return wins[stop, np.arange(len(stop))], LOOKS[stop]


def decisions(rng: Rng, effort: float) -> Iterator[Row]:
    """Is a Poisson rate above 5? `decide` should lose what it expects to, and no more than any rival."""
    runs, threshold, exposure = round(MANY * effort), 5.0, 3
    rate = HIGH_RATE.rvs(runs, random_state=rng)
    events = rng.poisson(rate * exposure)
    belief = pre.Poisson(HIGH_PRIOR).from_summary(events=events, exposure=exposure).posterior("rate")
    rivals = {
        "plug-in": events / exposure > threshold,
        "5% test": stats.poisson.sf(events - 1, threshold * exposure) < 0.05,
        "likelier side": belief.sf(threshold) > 0.5,
    }
    gap = rate - threshold
    costs = {
        "Constant(under=5)": (losses.Constant(under=5), np.where(gap > 0, 5, 1)),
        "Linear(under=10)": (losses.Linear(under=10), np.where(gap > 0, 10 * gap, -gap)),
        "Linear(over=3, relative=True)": (
            losses.Linear(over=3, relative=True),
            np.where(gap > 0, gap, -3 * gap) / rate,
        ),
        "Quadratic(over=4)": (losses.Quadratic(over=4), np.where(gap > 0, 1, 4) * gap**2),
        "Multiplicative(under=2)": (
            losses.Multiplicative(under=2),
            np.where(gap > 0, 2 * gap / threshold, -gap / rate),
        ),
        "Linex(0.5)": (losses.Linex(0.5), np.expm1(-gap / 2) + gap / 2),
    }
    for name, (loss, if_wrong) in costs.items():
        decision = pre.decide(belief, threshold, loss)
        paid = if_wrong * ((decision.action == "above") != (gap > 0))
        expected = np.minimum(*decision.expected_loss.values()).mean()
        figures = {"decide": average(paid, expected, style=".4f").beside(f"{expected:.4f}")}
        for rival, says_above in rivals.items():
            extra = if_wrong * (says_above != (gap > 0)) - paid
            figures[rival] = average(extra, 0, may_be="higher", style="+.4f")
        yield Row(name, runs, figures)
