"""The standard model, and a family of rivals to it that is indexed by one number."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array
from predecide.core.errors import InputError
from predecide.distributions.law import Law
from predecide.inference.leave_out.cases import Cases
from predecide.numerics.roots import Function

STEP = 1e-3  # of a central difference in the change's own number
NODES_IN_A_SCORE = 20


class Standard(NamedTuple):
    """A fit with its rows and its predictive `law`, for a regression `at` one row. `change` is what was asked for."""

    fit: Any
    cases: Cases
    law: Any
    at: Any
    change: str

    def require(self, is_suited: object, suits: str) -> None:
        if not is_suited:
            raise InputError(
                f'The change "{self.change}" takes {suits}, but this fit is {self.fit.model.describe()}. '
                "For other changes, pass a function that returns the rival fit."
            )

    def information(self, score: Function, reach: int = 9) -> float:
        """The variance of a score, out to `reach` normal scores of the predictive."""
        # A fixed rule, since an adaptive one would chase the noise of a difference quotient.
        nodes = np.linspace(-reach, reach, 2 * reach * NODES_IN_A_SCORE + 1)
        scores, weights = score(self.law.at_score(nodes)), special.softmax(-(nodes**2) / 2)
        terms = (np.sqrt(weights) * (scores - weights @ scores)) ** 2
        return float(terms.sum()) if terms[0] + terms[-1] <= 1e-6 * terms.sum() else np.inf


class Rivals(NamedTuple):
    """The predictive at each number, and its Fisher information at the standard model's."""

    law: Callable[[float], Law]
    curvature: float


def by_differences(standard: Standard, law: Callable[[float], Law], origin: float) -> Rivals:
    """For rivals that lie on both sides of the standard model, whose number is `origin`."""

    def score(z: Array) -> Array:
        return (law(origin + STEP).logpdf(z) - law(origin - STEP).logpdf(z)) / (2 * STEP)

    return Rivals(law, standard.information(score))
