"""What is known of a regression's coefficients and spread."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.law import Law
from predecide.distributions.transformed import Root
from predecide.inference.population import Population
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.linear.bounded import Bounded
from predecide.models.linear.least_squares import LeastSquares
from predecide.numerics.triangular import column_lengths


def _needs_rows() -> NoReturn:
    raise InputError('A regression predicts at given values of its predictors. Ask fit.at({"x": ...}) instead.')


@dataclass(frozen=True, eq=False)
class RegressionPopulation(Population):
    solution: LeastSquares
    names: list[str]

    def coefficient(self, place: int) -> Law:
        solution = self.solution
        spread = column_lengths(solution.whitened(np.eye(solution.width)[place])[..., None])[..., 0]
        return StudentT(solution.df, solution.coefficients[..., place, 0], solution.scale * spread)

    def variance(self) -> Law:
        return NormalPopulation(floats(0), self.solution.n, self.solution.scale, self.solution.df).variance()

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        spread: dict[str, Callable[[], Law]] = {"sd": lambda: Root(self.variance()), "variance": self.variance}
        known: dict[str, Callable[[], Law]] = {
            name: partial(self.coefficient, place) for place, name in enumerate(self.names)
        }
        return known | {f"residual_{name}" if name in known else name: spread[name] for name in ("sd", "variance")}

    def predictive(self) -> NoReturn:
        _needs_rows()

    def total(self, m: Array) -> NoReturn:
        _needs_rows()

    def fraction(self, above: Array | None, below: Array | None) -> NoReturn:
        _needs_rows()


@dataclass(frozen=True, eq=False)
class BoundedPopulation(RegressionPopulation):
    bounded: Bounded

    def coefficient(self, place: int) -> Law:
        return self.bounded.coefficient(place)

    def variance(self) -> Law:
        return self.bounded.variance()
