"""The future of each series: single periods, totals, and several periods together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn

from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.distributions.fractions.requirements import CoverageRequirement, KOfM, is_next_value
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.dynamic.laws import SeriesLaws
from predecide.models.dynamic.paths import count_between, joint_limits, order_statistic


@dataclass(frozen=True, eq=False)
class SeriesPopulation(SeriesLaws, Population):
    """Single periods and totals have laws of their own. Several periods together are answered from drawn paths."""

    def ahead(self, steps: Array) -> Law:
        return self.law(self.places, steps)

    def predictive(self) -> Law:
        return self.ahead(floats(1))

    def total(self, m: Array) -> Law:
        return self.law(self.places, m, is_total=True)

    def count(self, m: Array, above: Array | None, below: Array | None) -> Law:
        return count_between(self, m, above, below)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        k_of_m = requirement if isinstance(requirement, KOfM) else _refuse_long_run()
        return self.ahead(k_of_m.m) if is_next_value(k_of_m) else order_statistic(self, k_of_m)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        if is_next_value(requirement):
            return super().interval(requirement, level, side)
        return joint_limits(self, requirement if isinstance(requirement, KOfM) else _refuse_long_run(), level, side)

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        _refuse_long_run()

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {}

    def parameter(self, name: str) -> Law:
        _refuse_long_run()


def _refuse_long_run() -> NoReturn:
    raise InputError(
        "A series drifts, so it has no long-run mean, fraction or tolerance interval. Ask about the next m periods: "
        "predict_total, predict_mean, predict_count or prediction_interval (--about next, --next M)."
    )
