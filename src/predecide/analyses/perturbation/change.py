"""A family of rival models, indexed by one number, of which the fit's own model is a member."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from predecide.analyses.arguments import refuse_groups
from predecide.core import checks
from predecide.core.arrays import Array
from predecide.core.errors import InputError
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Law
from predecide.inference.leave_out.cases import Cases
from predecide.models.fit import Fit
from predecide.models.linear.regression_fit import LinearFit

STEP = 1e-3  # of a central difference in the change's own number
NODES_IN_A_SCORE = 20


def predictive_of(fit: Fit, at: Any) -> Distribution:
    """The next value; for a regression, at the one row `at`."""
    refuse_groups("fit", fit.grouping)
    if not isinstance(fit, LinearFit):
        if fit.has_predictors:
            raise InputError(f"perturb needs normal errors with one sd, not a {fit.model_name}. Give family=Normal().")
        return fit.predict()
    if at is None and fit.design.formula.predictors:
        raise InputError('For a regression, perturb needs at=, the row to predict, as in at={"x": 2}.')
    return fit.predict_one(at)


@dataclass(frozen=True, eq=False)
class Change(ABC):
    """A subclass's own fields are the options of `perturb` that it needs."""

    fit: Fit
    standard: Law

    name: ClassVar[str]
    suits: ClassVar[str]  # the fits that it takes
    index: ClassVar[str]  # what its number is
    origin: ClassVar[float]  # the number of the standard model
    rule: ClassVar[checks.Rule]
    reach: ClassVar[int] = 9  # in normal scores, how far out the curvature draws on the predictive

    def __post_init__(self) -> None:
        if not self.is_suited():
            raise InputError(
                f'The change "{self.name}" takes {self.suits}, but this fit is {self.fit.model.describe()}. '
                "For other changes, pass a function that returns the rival fit."
            )

    @cached_property
    def cases(self) -> Cases:
        return Cases.of(self.fit.sample, "perturb")

    @abstractmethod
    def is_suited(self) -> bool: ...

    @abstractmethod
    def law(self, value: float) -> Law:
        """The predictive under that member of the family."""

    def score(self, z: Array) -> Array:
        """The derivative of the log predictive density at the standard model, give or take a constant."""
        return (self.law(self.origin + STEP).logpdf(z) - self.law(self.origin - STEP).logpdf(z)) / (2 * STEP)

    def curvature(self) -> float:
        """The Fisher information of the predictive at the standard model."""

        # A fixed rule in normal scores, since an adaptive one would chase the noise of a difference quotient.
        nodes = np.linspace(-self.reach, self.reach, 2 * self.reach * NODES_IN_A_SCORE + 1)
        scores, weights = self.score(self.standard.at_score(nodes)), special.softmax(-(nodes**2) / 2)
        terms = (np.sqrt(weights) * (scores - weights @ scores)) ** 2
        return float(terms.sum()) if terms[0] + terms[-1] <= 1e-6 * terms.sum() else np.inf
