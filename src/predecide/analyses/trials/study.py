"""A study under way: a claim, and the data so far."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.trials.claim import Claim
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.ranges import Figure
from predecide.distributions.distribution import Distribution
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.present import words


def arms_in(fit: Fit) -> tuple[Fit, ...]:
    return fit.arms if isinstance(fit, Contrast) else (fit,)


@dataclass(frozen=True, eq=False)
class Study(ABC):
    """A claim, and the data so far. Sizes are tuples with an entry for each arm."""

    unit: ClassVar[tuple[str, str]] = ("value", "values")
    vouched_places: ClassVar[int] = 2  # of a percentage near 0 or 100, if it is simulated
    chart_shares: ClassVar[tuple[float, ...]] = (
        0,
        0.05,
        0.125,
        0.25,
        0.5,
        0.75,
        1,
        1.25,
        1.5,
        2,
        2.5,
        3,
    )  # of the plan

    @property
    @abstractmethod
    def aim(self) -> str:
        """The claim, in words."""

    @property
    @abstractmethod
    def is_ranged(self) -> bool: ...

    @abstractmethod
    def now(self) -> Figure:
        """The claim's probability today."""

    @abstractmethod
    def outlook(self, sizes: tuple[Array, ...]) -> list[Pair]:
        """The least and the greatest of each figure of an `Outlook`, over the plausible priors."""

    def analysis(self) -> str:
        """The name of the final test, or a word on the prior."""
        return ""

    def units(self) -> tuple[str, str]:
        return self.unit

    def size_rule(self) -> checks.Rule:
        return checks.count

    def conditions(self) -> list[str]:
        """What else the answer assumes."""
        return []


@dataclass(frozen=True, eq=False)
class FitStudy(Study):
    """A study of one quantity, in one arm or as the difference or ratio of two."""

    fit: Fit
    claim: Claim
    seed: int
    names: tuple[str, ...] = ()
    at_risk: tuple[Array, ...] = ()  # for each arm, units with no memory that are still running
    follow_up: float | None = None

    total_noun: ClassVar[str] = "events"

    @classmethod
    @abstractmethod
    def default_quantity(cls, fit: Fit) -> str | None: ...

    @classmethod
    @abstractmethod
    def claimable(cls, fit: Fit, side: str, *, tested: bool) -> Mapping[str, checks.Rule]:
        """The quantities on offer, and the values that a claim about each may name."""

    @property
    def has_boundary(self) -> bool:
        """Whether `boundaries` has a rule for such arms."""
        return False

    @property
    def has_two_arms(self) -> bool:
        return isinstance(self.fit, Contrast)

    @property
    def is_ranged(self) -> bool:
        return bool(self.fit._populations.axes)

    @cached_property
    def distribution(self) -> Distribution:
        return self.fit.predict() if self.claim.quantity == "next" else self.fit.posterior(self.claim.quantity)

    @property
    def aim(self) -> str:
        name, claim = self.distribution.subject.name, self.claim
        if isinstance(self.fit, Contrast) and (claim.quantity == "mean" or not self.fit.pooled):
            contrast, word = ("ratio of", " over ") if claim.of_ratio else ("difference in", " less ")
            name = f"the {contrast} {claim.quantity.replace('_', ' ')}s ({word.join(self.names)})"
        elif claim.quantity == "next":
            name = f"one more {self.fit.model.value_noun}, after the study,"
        return f"{name} is {claim.in_words()}"

    def now(self) -> Figure:
        return self.distribution.figures(lambda law: self.claim.chances(law)[:1])[0]

    def going_on(self, sizes: tuple[Array, ...]) -> tuple[Array, ...]:
        """The units to come in each arm, with those that are still running."""
        return tuple(map(np.add, sizes, self.at_risk)) if self.at_risk else sizes

    def conditions(self) -> list[str]:
        said = []
        if any(map(np.any, self.at_risk)):
            total = floats(sum(self.at_risk))
            running = "units" if total.ndim else words.counted(total, "unit")
            said.append(f"The study also goes on with the {running} still running.")
        if self.follow_up is not None:
            said.append(f"Each unit is watched until it fails, or for {words.stated(self.follow_up)} more.")
        return said

    def limit(self, posterior: Population) -> Array:
        """With endless data the truth is found out, so the study succeeds if the truth bears the claim out."""
        claim = self.claim
        if claim.quantity != "next":
            return claim.chances(posterior.parameter(claim.quantity))[0]
        return posterior.fraction(*claim.limits).tails_before(floats(claim.standard.level))[1]

    def critical(self, found: Array, sizes: tuple[Array, ...]) -> Array | None:
        """The final result that just succeeds, with nan where none does. None if no one figure settles the study."""
        return None
