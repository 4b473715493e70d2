"""A model with a finite mean, for the questions that the pick of `Auto` cannot answer for want of one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask, quietly, with_fields
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.data.summaries.thinning import all_rows
from predecide.distributions.costly.averaged import Averaged, Cloud
from predecide.distributions.law import Law
from predecide.distributions.transformed import Shifted
from predecide.models.censored import CensoredFit, CensoredModel
from predecide.models.families.gamma import Gamma, KnownShapePosterior
from predecide.models.families.weibull import ShapeModel, Weibull
from predecide.models.fit import Choice, Fit
from predecide.models.gridded.likelihood import Likelihood
from predecide.models.gridded.posterior import GridPosterior
from predecide.models.posterior import Posterior
from predecide.present import words

FINEST = 1000  # the most by which a grid is refined for a total


@quietly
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
        return type(self.model.family).__name__

    @quietly
    def facts(self) -> Mapping[str, str]:
        at = "each group's estimate" if self.shape else f"its estimate, {words.number(self.model.shape_of(self.seen))}"
        return {**super().facts(), "Model": f"{self.model_name} with the shape fixed at {at}"}


@dataclass(frozen=True)
class ShapeAtEstimate(CensoredModel):
    family: ShapeModel

    def shape_of(self, seen: Distinct) -> Array:
        return 1 / self.family.likeliest(seen).spread

    def _settled(self, seen: Distinct) -> ShapeModel:
        return with_fields(self.family, shape=self.shape_of(seen))

    def fitted(self, sample: Sample[Any]) -> Fit:
        return StandInFit(self, sample)

    def problems(self, seen: Distinct) -> Mapping[str, Mask]:
        return self.family.problems(seen)

    def likelihood(self, seen: Distinct) -> Likelihood:
        return self._settled(seen).likelihood(seen)

    def posterior(self, seen: Distinct) -> Posterior:
        found = self._settled(seen).posterior(seen)
        if isinstance(self.family, Gamma) and not isinstance(found, KnownShapePosterior):
            assert isinstance(found, GridPosterior)
            return CensoredGammaPosterior(found.family)
        return found

    def describe(self) -> str:
        return f"{type(self.family).__name__} with the shape fixed at its estimate"


class CensoredGammaPosterior(GridPosterior):
    """Given the rate, a total of m gamma values is gamma with m times the shape."""

    @quietly
    def total(self, m: Array) -> Law:
        cloud, log_m = self.slices.mesh(min(math.ceil(math.sqrt(m)), FINEST)), np.log(m)
        spread, location = cloud.parts
        totals = Cloud(cloud.runs, cloud.weights, self.family.law(spread - log_m, location + log_m))
        centre, width = self._scaled_value.outline()
        log_total = Averaged(self.family.entries, centre + log_m, width, self.family.shaped(np.inf), totals)
        return self.exp(Shifted(log_total, self.origin), *self.family.orders())
