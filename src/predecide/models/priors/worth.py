"""How much data a prior is worth."""

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.core.ranged import ranged, settled
from predecide.distributions.families.continuous import Gamma
from predecide.distributions.mixed import Mixed
from predecide.models.priors.prior import BetaPrior, GammaPrior, MixturePrior, Prior


@ignore_float_errors
def effective_n(prior: Prior) -> float:
    if isinstance(prior, MixturePrior) and prior.worth is not None:
        return prior.worth
    ranged(prior).single("effective_n")
    parts, weights = (
        (prior.parts, floats(prior.weights)) if isinstance(prior, MixturePrior) else ((prior,), floats([1]))
    )

    def each(name: str) -> Array:
        return floats([settled(part[name]) for part in parts])

    def variance(means: Array, variances: Array) -> float:
        return float(weights @ (variances + (means - weights @ means) ** 2))

    if all(isinstance(part, BetaPrior) for part in parts):
        sizes = each("a") + each("b")
        means = each("a") / sizes
        mean = float(weights @ means)
        return (
            float(sizes[0])
            if len(parts) == 1
            else mean * (1 - mean) / variance(means, means * (1 - means) / (sizes + 1)) - 1
        )
    if all(isinstance(part, GammaPrior) for part in parts):
        shapes, rates = each("shape"), each("rate")
        if len(parts) == 1:
            return float(rates[0])
        spread = variance(special.digamma(shapes) - np.log(rates), special.zeta(2, shapes))
        return float(1 / (Mixed(tuple(map(Gamma, shapes, rates)), tuple(weights)).ppf(0.5) * spread))
    if len(parts) == 1 and prior.n is not None:
        return float(each("n")[0])
    if all(part.n is not None and part.data_sd is not None for part in parts):
        return float(weights @ each("data_sd") ** 2 / variance(each("mean"), each("data_sd") ** 2 / each("n")))
    raise InputError("What this prior is worth depends on the model. State it with Prior.beta or Prior.gamma.")
