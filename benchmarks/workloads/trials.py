"""Stopping tables with their operating characteristics, and the outlook of two-arm trials."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import predecide as pre
from benchmarks.harness import Inputs, Race
from benchmarks.yardsticks import LOGISTIC


def stopping_table() -> Any:
    design = pre.boundaries(pre.Binomial(), range(1, 101), above=0.2, probability=0.95, futility=0.05, efficacy=0.95)
    return design.operating(np.linspace(0.1, 0.5, 9)).probability_of_success


def two_arms(treated: int, control: int, seen: int, future: int) -> Any:
    arms = (pre.Binomial().from_summary(successes=successes, trials=seen) for successes in (treated, control))
    return pre.interim(pre.difference(*arms), future=future, above=0, probability=0.975).probability_of_success


def error_rates() -> Any:
    arms = pre.Binomial(), pre.Binomial()
    design = pre.boundaries(arms, [50, 100, 150, 200], above=0, probability=0.975, futility=0.1, efficacy=0.99)
    return design.operating(np.linspace(0.3, 0.49, 20), 0.3).probability_of_success


def races(_: Inputs) -> Iterator[Race]:
    yield Race("100-look stopping table", 10, stopping_table, recorded={"ph2bayes, table only": 0.12})
    simulated = {"rpact, 10,000 runs each": 3.6}
    yield Race("two-arm design, 20 truths", 50, error_rates, recorded=simulated, yardstick=LOGISTIC)
    yield Race("two-arm interim, 200 more each", 100, partial(two_arms, 20, 14, 50, 200), recorded={"RBesT": 3.7})
    large = partial(two_arms, 1050, 1000, 20_000, 100_000)
    yield Race("two-arm interim, 10⁵ more each", 1, large, recorded={"budget": 1.0}, yardstick=LOGISTIC)
