"""A model with a finite mean, for the questions that the pick of `Auto` cannot answer for want of one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask, ignore_float_errors, with_fields
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.thinning import all_rows
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import Averaged, WeightedComponents
from predecide.distributions.transformed import Shifted
from predecide.inference.family import Theta
from predecide.inference.grid.likelihood import Likelihood
from predecide.inference.grid.population import GridPopulation
from predecide.inference.population import Population
from predecide.models.censored import CensoredFit, CensoredModel
from predecide.models.families.gamma import Gamma, KnownShapePopulation
from predecide.models.families.weibull import ShapeModel, Weibull
from predecide.models.fit import Choice, Fit
from predecide.present import words

FINEST = 1000  # the most by which a grid is refined for a total


@ignore_float_errors
def with_a_mean(fit: Fit, *, of_totals: bool) -> Fit:
    """The same rows under Gamma, or Weibull if units are still running, with each group's shape at its estimate.

    A total of Weibull values has no law here, so totals always get Gamma.
    """
    assert isinstance(fit, CensoredFit)
    model = ShapeAtEstimate(Weibull() if np.any(fit.censoring["running"]) and not of_totals else Gamma())
    rows = all_rows(fit.sample)
    assert rows is not None
    found = model.fitted(Sample.of(model.summarise(rows), rows, fit.sample.missing))
    lacking = fit.model_name + " with its shape unknown" * (fit.model_name != "LogNormal")
    reason = (
        f"automatically, because this question needs a mean, and the best fit, {lacking}, has none. Doubt about the "
        "shape is left out, so with few values the answer is somewhat too sure"
    )
    found.choice = Choice(reason, lambda: fit)
    return found


class StandInFit(CensoredFit):
    model: "ShapeAtEstimate"

    @property
    def model_name(self) -> str:
        return type(self.model.shaped).__name__

    @ignore_float_errors
    def facts(self) -> Mapping[str, str]:
        at = (
            "each group's estimate"
            if self.shape
            else f"its estimate, {words.number(self.model.shape_of(self._summary))}"
        )
        return {**super().facts(), "Model": f"{self.model_name} with the shape fixed at {at}"}


@dataclass(frozen=True)
class ShapeAtEstimate(CensoredModel):
    shaped: ShapeModel

    @property
    def links(self) -> Mapping[str, str]:
        return self.shaped.links

    def law(self, theta: Theta, size: Array) -> Law:
        return self.shaped.law(theta, size)

    def shape_of(self, summary: Distinct) -> Array:
        return 1 / self.shaped.max_likelihood(summary).spread

    def _settled(self, summary: Distinct) -> ShapeModel:
        return with_fields(self.shaped, shape=self.shape_of(summary))

    def fitted(self, sample: Sample[Any]) -> Fit:
        return StandInFit(self, sample)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        return self.shaped.problems(summary)

    def likelihood(self, summary: Distinct) -> Likelihood:
        return self._settled(summary).likelihood(summary)

    def population(self, summary: Distinct) -> Population:
        found = self._settled(summary).population(summary)
        if isinstance(self.shaped, Gamma) and not isinstance(found, KnownShapePopulation):
            assert isinstance(found, GridPopulation)
            return CensoredGammaPopulation(found.family)
        return found

    def describe(self) -> str:
        return f"{type(self.shaped).__name__} with the shape fixed at its estimate"


class CensoredGammaPopulation(GridPopulation):
    """Given the rate, a total of m gamma values is gamma with m times the shape."""

    @ignore_float_errors
    def total(self, m: Array) -> Law:
        cloud, log_m = self.slices.mesh(min(math.ceil(math.sqrt(m)), FINEST)), np.log(m)
        spread, location = cloud.parts
        totals = WeightedComponents(cloud.runs, cloud.weights, self.family.law(spread - log_m, location + log_m))
        centre, width = self._scaled_value.rough_location_scale()
        log_total = Averaged(self.family.entries, centre + log_m, width, self.family.shaped(np.inf), totals)
        return self.exp(Shifted(log_total, self.origin), *self.family.orders())
