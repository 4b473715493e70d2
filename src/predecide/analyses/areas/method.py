"""What the two ways of borrowing strength have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from predecide.core.arrays import Array, Mask, Real


@dataclass(frozen=True, eq=False)
class Borrowed:
    """Figures for every area, on the last axis. Simulated surveys go on the first."""

    estimate: Array
    se: Array
    shrinkage: Array
    centre: Array  # what each direct estimate is pulled towards
    between_variance: Array
    coefficients: dict[str, Array] | None = None


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """All that a method knows of the areas apart from their direct estimates, which a simulation redraws."""

    sampled: Mask

    @abstractmethod
    def fit(self, direct: Array, se: Array) -> Borrowed:
        """From the direct estimates of the sampled areas and their standard errors."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Roughly how many numbers a fit holds at once for each area."""

    @property
    @abstractmethod
    def target(self) -> str:
        """The centre, in words."""

    @abstractmethod
    def describe(self) -> str: ...

    def warnings(self) -> Mapping[str, str]:
        return {}

    def everywhere(self, of_sampled: Array, otherwise: Real) -> Array:
        """A figure of the sampled areas, widened to all."""
        widened = np.empty((*of_sampled.shape[:-1], len(self.sampled)))
        widened[...] = otherwise
        widened[..., self.sampled] = of_sampled
        return widened
