"""A second opinion: some of the prior's weight goes to another prior, and the data then reweigh the two."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from predecide.analyses.perturbation.change import Change
from predecide.core import checks
from predecide.core.arrays import floats
from predecide.core.errors import InputError
from predecide.distributions.families import continuous
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.inference.evidence import is_conjugate, is_proper, log_evidence
from predecide.models.priors.prior import Prior


@dataclass(frozen=True, eq=False)
class RivalPrior(Change):
    other: Prior

    name: ClassVar[str] = "prior"
    suits: ClassVar[str] = "a Normal, Binomial, Poisson or Exponential fit that has a conjugate posterior"
    index: ClassVar[str] = "weight on the other prior"
    origin: ClassVar[float] = 0
    rule: ClassVar[checks.Rule] = checks.share

    def is_suited(self) -> bool:
        return hasattr(self.fit.model, "prior") and is_conjugate(self.fit.model, self.fit._summary)

    @cached_property
    def _rival(self) -> tuple[Law, float]:
        """The predictive under the other prior, and the log of the factor by which the data favour that prior."""
        own: Any = self.fit.model
        other = replace(own, prior=checks.instance("other", self.other, Prior, "a Prior")).variants().single("perturb")
        for whose, model in (("The fit's prior", own), ("other", other)):
            if not is_proper(model, self.fit._summary):
                raise InputError(
                    f"{whose} is improper, so the data cannot weigh one prior against the other. "
                    "State each with a mean and an n, and for an unknown sd with data_sd and data_df too."
                )
        factor = log_evidence(other, self.fit._summary) - log_evidence(own, self.fit._summary)
        return self.fit._population_under(other).predictive(), float(factor)

    def law(self, value: float) -> Law:
        rival, log_factor = self._rival
        log_odds = special.logit(value) + log_factor
        weights = floats(special.expit(-log_odds)), floats(special.expit(log_odds))
        if value == 1 or weights[0] == 0:
            return rival
        return Mixed((self.standard, rival), weights) if weights[1] > 0 else self.standard

    def curvature(self) -> float:
        rival, log_factor = self._rival
        return float(np.exp(2 * log_factor + np.log(_chi_square(rival, self.standard))))


def _chi_square(law: Law, other: Law) -> float:
    """∫law²/other − 1. Between normals it can draw on values too far out for quadrature."""
    if isinstance(law, continuous.Normal) and isinstance(other, continuous.Normal):
        ratio, gap = (law.scale / other.scale) ** 2, (law.loc - other.loc) / other.scale
        return float(np.expm1(gap**2 / (2 - ratio) - np.log1p(-((1 - ratio) ** 2)) / 2)) if ratio < 2 else np.inf
    found = float(law.expect(lambda z: np.expm1(np.nan_to_num(law.logpdf(z) - other.logpdf(z)))))
    return np.inf if np.isnan(found) else max(found, 0)
