"""A regression at given values of its predictors, where it is a normal population like any other."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from predecide.core.arrays import Array, Mask
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, fixed
from predecide.data.sample import Sample
from predecide.data.summaries.summary import Summary
from predecide.distributions.distribution import Distribution
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.fit import Fit
from predecide.models.model import Model

if TYPE_CHECKING:
    from predecide.models.linear.regression_fit import RegressionFit


def _refuse_data() -> NoReturn:
    raise InputError("This is a regression at given rows. Update the regression itself, then call at(new) again.")


@dataclass(frozen=True, eq=False)
class Line(Summary):
    """At each row: the fitted mean, how many values it is worth, and the residual sd with its degrees of freedom."""

    mean: Array
    n: Array
    scale: Array
    df: Array
    groups: Array  # the place of the regression's group

    def size(self) -> Array:
        return self.n

    def pooled(self, into: Any) -> NoReturn:
        _refuse_data()


@dataclass(frozen=True, eq=False)
class AtRows(Model[Line]):
    regression: "RegressionFit"
    response: str

    def variants(self) -> Ranged[Model[Line]]:
        return fixed(self)

    def observe(self, *_: Any, **__: Any) -> NoReturn:
        _refuse_data()

    def summarise(self, rows: Any) -> NoReturn:
        _refuse_data()

    def problems(self, summary: Line) -> Mapping[str, Mask]:
        places = summary.groups.astype(int)
        return {reason: found.take(places) for reason, found in self.regression.problems.items() if found.any()}

    def population(self, summary: Line) -> NormalPopulation:
        return NormalPopulation(summary.mean, summary.n, summary.scale, summary.df)

    def describe(self) -> str:
        return self.regression.facts()["Model"]

    def describe_data(self, summary: Line) -> str:
        return self.regression.facts()["Data"]

    def describe_next(self, m: str) -> str:
        return f"the next {m} values of {self.response}"

    def fitted(self, sample: Sample[Line]) -> "FitAtRows":
        return FitAtRows(self, sample)


class FitAtRows(Fit):
    """What `at` gives: a normal fit for each new row. Its `n` is the number of values that the line is worth there."""

    model: AtRows

    @property
    def model_name(self) -> str:
        return self.model.regression.model_name

    def predict(self) -> Distribution:
        return self._ask(f"the next value of {self.model.response}", methodcaller("predictive"))

    def facts(self) -> Mapping[str, str]:
        return self.model.regression.facts()

    @property
    def warnings(self) -> Mapping[str, str]:
        regression = self.model.regression
        if regression.grouping or not regression.sample.batches:
            return {}
        beyond = np.count_nonzero(1 / self._summary.n > regression.rows.leverages.max() * (1 + 1e-6))
        which = f"{beyond:,} of the new rows {'lies' if beyond == 1 else 'lie'}" if self.grouping else "This point lies"
        text = f"{which} farther out than any row fitted, where the model may not hold."
        return {"extrapolation": text} if beyond else {}
