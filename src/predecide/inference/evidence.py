"""What a conjugate prior expected of the data, before it saw them (Geisser 4.1 and 4.5).

A model here is at one point of its box. Where the prior is improper the answer is nan.
"""

from typing import Any

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, any_of, floats, map_arrays, with_fields
from predecide.data.summaries.summary import Events, Moments
from predecide.inference.conjugate import ConjugatePopulation


def _nothing(summary: Any) -> Any:
    if isinstance(summary, Moments):  # an estimate's summary also has its standard error, which must stay
        return with_fields(summary, n=floats(0), mean=floats(0), scatter=floats(0))
    return map_arrays(summary, lambda _: floats(0))


def is_conjugate(model: Any, summary: Any) -> bool:
    """Whether the model has one prior, which these data update in closed form."""
    return isinstance(summary, Moments | Events) and isinstance(model.population(summary), ConjugatePopulation)


def before_data(model: Any, summary: Any) -> Any:
    """The prior, in the form of a `ConjugatePopulation`."""
    return model.population(_nothing(summary))


def is_proper(model: Any, summary: Any) -> Mask:
    """Whether the prior is a distribution, so that it predicts data."""
    return ~any_of(model.improper(_nothing(summary)).values())


def log_evidence(model: Any, summary: Any) -> Array:
    """The log marginal likelihood: the density of the values, or for counts the probability of their total.

    How a total splits among rows does not depend on the prior, so either serves to weigh priors against each other.
    """
    return np.where(is_proper(model, summary), before_data(model, summary).log_predictive(summary), np.nan)


def total_tails(model: Any, summary: Any) -> Pair:
    """The prior's chances of a total at least, and at most, the one seen."""
    proper = is_proper(model, summary)
    tails = before_data(model, summary).total_tails(summary)
    above, below = (np.where(proper, np.where(summary.n == 0, 1, tail), np.nan) for tail in tails)
    return above, below
