"""What the ways of borrowing strength have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Mask, Real, floats
from predecide.distributions.families.continuous import Normal
from predecide.distributions.law import Law

POINT = 1e-12  # of the largest sd: that of a law which stands for a known value


class Borrowed(NamedTuple):
    """Figures for every area, on the last axis. Simulated surveys go on the first."""

    estimate: Array
    se: Array
    shrinkage: Array
    centre: Array  # what each direct estimate is pulled towards
    between_variance: Array
    line: tuple[Array, ...] = ()  # the regions' levels and the slopes, if there is a regression
    parts: tuple[Array, ...] = ()  # of a mixture: the weights, the distances from their mean, and the sds
    stray_chance: Array | None = None  # that an area lies outside the normal scatter, if the method allows for that
    stray_part: tuple[Array, ...] = ()  # if any may: the means and the sds, each as an ordinary area and as a stray


def as_normal(mean: Array, sd: Array) -> Normal:
    return Normal(mean, np.where(sd == 0, POINT * np.nanmax(sd), sd))


def typical_error(se: Array) -> Array:
    """The median among the areas that are not known."""
    return floats(np.median(se[..., np.all(se > 0, axis=tuple(range(se.ndim - 1)))], axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """All that a method knows of the areas apart from their direct estimates, which a simulation redraws."""

    sampled: Mask

    @abstractmethod
    def fit(self, direct: Array, se: Array) -> Borrowed:
        """From the direct estimates of the sampled areas and their standard errors."""

    def plugged_in(self, direct: Array, se: Array) -> Borrowed:
        """The fit at one estimate of the variance between areas, for formulas that take it as known."""
        return self.fit(direct, se)

    def law(self, found: Borrowed) -> Law:
        """Of each area's true value, after one survey."""
        return as_normal(found.estimate, found.se)

    def coefficients(self, found: Borrowed) -> dict[str, float] | None:
        return None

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
