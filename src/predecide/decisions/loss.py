"""What every loss can do, by general methods; and sums and multiples of losses."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from numbers import Real as RealNumber
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Pair, Real, floats, ignore_float_errors, shape_of, unwrapped
from predecide.core.ranged import MONOTONE, ranged, settled
from predecide.core.ranges import Plausible, Range
from predecide.decisions.cheapest import cheapest
from predecide.decisions.prices import differs_by_group, paired, price, price_in_words
from predecide.distributions.breaks import expect_rough
from predecide.distributions.law import Cut, Law
from predecide.numerics.roots import Function


class Loss(ABC):
    """The cost of an error, as a function of the estimate and the truth."""

    __array_ufunc__ = None
    __pandas_priority__ = 5000  # so that series * loss comes here whole

    @abstractmethod
    def cost(self, estimate: Array, truth: Array) -> Array:
        """The loss itself, at one point of the box."""

    @abstractmethod
    def in_words(self, *, over: bool, gap: str) -> str:
        """What an error on one side costs. `gap` completes "per unit", as "below 10" does."""

    @ignore_float_errors
    def __call__(self, estimate: ArrayLike, truth: ArrayLike) -> Any:
        loss = ranged(self).single("Calling a loss")
        guess, actual = checks.numbers("estimate", estimate), checks.numbers("truth", truth)
        if differs_by_group(loss):
            loss = paired(loss, None, shape_of(checks.fitting("estimate", guess, actual.shape), actual))
        return unwrapped(loss.cost(guess, actual))

    def __add__(self, other: object) -> "Loss":
        return Sum((self, other)) if isinstance(other, Loss) else NotImplemented

    def __mul__(self, factor: object) -> "Loss":
        if not isinstance(factor, RealNumber | Range | Collection) or isinstance(factor, str):
            return NotImplemented
        return Scaled(self, price("The factor of a loss", factor))

    __rmul__ = __mul__

    @property
    def needs_positive(self) -> bool:
        """Whether errors are measured as ratios."""
        return False

    @property
    def grows_with_error(self) -> bool:
        """Whether a larger error on the same side is known to cost no less."""
        return True

    def sides(self, cut: Cut) -> Pair:
        """The expected cost of erring high (the truth is at or below the cut), and of erring low."""

        def at_truth(truth: Array) -> Array:
            return self.cost(cut.at, truth)

        return self.average(cut.law, at_truth, at_most=cut.at), self.average(cut.law, at_truth, above=cut.at)

    def average(self, law: Law, cost: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        """The expectation of a function that is made from `cost`, between two limits.

        A loss that is not known to grow with the error may cost something only in a narrow window.
        """
        return (type(law).expect if self.grows_with_error else expect_rough)(law, cost, above, at_most)

    def unit_sides(self, cut: Cut) -> Pair:
        """`sides` at prices of 1, if the loss has a price for each side."""
        return self.sides(cut)

    def priced(self, units: Pair) -> Pair:
        """`sides`, from `unit_sides`."""
        return units

    def cost_of_wrong_side(self, threshold: Real, truth: Array) -> Array:
        """A truth on the threshold counts as below it, so "above" is then an error, if only just."""
        return self.cost(np.where(truth == threshold, np.nextafter(threshold, np.inf), threshold), truth)

    def expected(self, law: Law, estimate: Array) -> Array:
        high, low = self.sides(Cut(law, estimate))
        return high + low

    def best(self, law: Law) -> Array:
        """The estimate of least expected loss; nan if there is none."""
        return cheapest(law, self.cost, partial(self.expected, law), positive=self.needs_positive)

    def tie(self, law: Law) -> Array:
        """The threshold at which the two actions cost the same."""
        return np.clip(law.solve(lambda threshold: -lean(*self.sides(Cut(law, threshold)))), *law.support())


def lean(above: Array, below: Array) -> Array:
    """Half the log of the ratio of two expected losses: positive if "above" is the cheaper, 0 at a tie."""
    return np.where(
        above == below, 0, np.arcsinh((below - above) / (2 * np.sqrt(np.abs(above)) * np.sqrt(np.abs(below))))
    )


@dataclass(frozen=True)
class Scaled(Loss):
    loss: Loss
    factor: Plausible = field(metadata=MONOTONE)

    @property
    def needs_positive(self) -> bool:
        return self.loss.needs_positive

    @property
    def grows_with_error(self) -> bool:
        return self.loss.grows_with_error

    def cost(self, estimate: Array, truth: Array) -> Array:
        return settled(self.factor) * self.loss.cost(estimate, truth)

    def sides(self, cut: Cut) -> Pair:
        high, low = self.loss.sides(cut)
        return settled(self.factor) * high, settled(self.factor) * low

    def best(self, law: Law) -> Array:
        return self.loss.best(law)

    def in_words(self, *, over: bool, gap: str) -> str:
        return f"{price_in_words(self.factor)} times ({self.loss.in_words(over=over, gap=gap)})"


@dataclass(frozen=True)
class Sum(Loss):
    terms: tuple[Loss, ...]

    @property
    def needs_positive(self) -> bool:
        return any(term.needs_positive for term in self.terms)

    @property
    def grows_with_error(self) -> bool:
        return all(term.grows_with_error for term in self.terms)

    def cost(self, estimate: Array, truth: Array) -> Array:
        return floats(sum(term.cost(estimate, truth) for term in self.terms))

    def sides(self, cut: Cut) -> Pair:
        high, low = zip(*(term.sides(cut) for term in self.terms), strict=True)
        return floats(sum(high)), floats(sum(low))

    def in_words(self, *, over: bool, gap: str) -> str:
        return ", plus ".join(term.in_words(over=over, gap=gap) for term in self.terms)
