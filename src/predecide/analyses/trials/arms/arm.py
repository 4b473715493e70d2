"""An arm whose total says all that its data can, under one conjugate prior or a mixture of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import special

from predecide.analyses.trials.families import shares_of
from predecide.core.arrays import Array, Real, floats
from predecide.distributions.law import Law
from predecide.inference.averaging import MixedPopulation


@dataclass(frozen=True, eq=False)
class Arm(ABC):
    """An arm as it stands, and the trials, exposure or values still to come."""

    posterior: Any
    summary: Any
    future: Array

    @abstractmethod
    def updated(self, more: Real) -> Any:
        """`after`, under one prior."""

    @abstractmethod
    def log_evidence(self, more: Real, first: Self) -> Array:
        """How well one part of a mixture predicted this total, up to a term that it shares with the `first` part."""

    @property
    def parts(self) -> list[Self]:
        """The arm under each part of its prior."""
        if not isinstance(self.posterior, MixedPopulation):
            return [self]
        return [replace(self, posterior=part) for part in self.posterior.parts]

    def ahead(self) -> Law:
        """The total still to come."""
        law: Law = self.posterior.total(self.future)
        return law

    def _scores(self, more: Real) -> list[Array]:
        parts = self.parts
        each = zip(shares_of(self.posterior), parts, strict=True)
        return [np.log(share) + part.log_evidence(more, parts[0]) for share, part in each]

    def log_marginal(self, more: Real) -> Array:
        """`log_evidence`, under the whole prior."""
        return floats(reduce(np.logaddexp, self._scores(more)))

    def weights(self, more: Real) -> tuple[Array, ...]:
        """The final probability of each part. `more` need not be whole."""
        if not isinstance(self.posterior, MixedPopulation):
            return (floats(1),)
        return tuple(floats(special.softmax(np.array(np.broadcast_arrays(*self._scores(more))), axis=0)))

    def after(self, more: Real) -> Any:
        """The final posterior, if the total still to come is `more`."""
        if not isinstance(self.posterior, MixedPopulation):
            return self.updated(more)
        return MixedPopulation(tuple(part.updated(more) for part in self.parts), self.weights(more))
