"""What errors cost.

`over` is the cost of erring on the high side: an estimate that is too high, or acting as if the quantity were above a
threshold when it is not. `under` is the cost of erring on the low side. Losses can be added and multiplied by numbers.
For `decide` and `estimate`, a cost may differ by group: a list in the order of the groups, or a dict or series by key.

Examples:
    >>> loss = 2 * losses.Linear(under=3) + losses.Quadratic(over=4)
    >>> float(loss(estimate=9, truth=10))
    7.0
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.core.ranged import MONOTONE, settled
from predecide.core.ranges import Plausible, ends
from predecide.decisions.loss import Loss, lean
from predecide.decisions.loss import Scaled as Scaled
from predecide.decisions.loss import Sum as Sum
from predecide.decisions.prices import price, price_in_words
from predecide.distributions.law import Cut, Law
from predecide.numerics.roots import newton
from predecide.numerics.special import exp_remainder
from predecide.present import words

__all__ = ["Constant", "Custom", "Linear", "Linex", "Loss", "Multiplicative", "Quadratic"]


@dataclass(frozen=True, kw_only=True)
class TwoSided(Loss):
    """A loss with one shape, and a price for each side."""

    over: Plausible | Any = field(default=1.0, metadata=MONOTONE)
    under: Plausible | Any = field(default=1.0, metadata=MONOTONE)

    def __post_init__(self) -> None:
        for name in ("over", "under"):
            object.__setattr__(self, name, price(name, getattr(self, name)))

    @abstractmethod
    def unit_cost(self, estimate: Array, truth: Array) -> Array:
        """The loss at prices of 1."""

    @abstractmethod
    def unit_sides(self, cut: Cut) -> Pair: ...

    @abstractmethod
    def unit_in_words(self, gap: str) -> str: ...

    def cost(self, estimate: Array, truth: Array) -> Array:
        return np.where(estimate > truth, settled(self.over), settled(self.under)) * self.unit_cost(estimate, truth)

    def sides(self, cut: Cut) -> Pair:
        return self.priced(self.unit_sides(cut))

    def priced(self, units: Pair) -> Pair:
        return settled(self.over) * units[0], settled(self.under) * units[1]

    def in_words(self, *, over: bool, gap: str) -> str:
        return f"{price_in_words(self.over if over else self.under)} {self.unit_in_words(gap)}".rstrip()

    def balancing_quantile(self, law: Law) -> Array:
        """Where over·P(X ≤ t) reaches under·P(X > t)."""
        over, under = settled(self.over), settled(self.under)
        return law.quantile(under / (over + under), over / (over + under))


@dataclass(frozen=True, kw_only=True)
class Constant(TwoSided):
    """A flat cost for a wrong action, however large the error. It serves `decide`, but gives no estimate.

    It is the piecewise constant loss (Longford, section 2.4).
    """

    def unit_cost(self, estimate: Array, truth: Array) -> Array:
        return floats(estimate != truth)

    def unit_sides(self, cut: Cut) -> Pair:
        return cut.tails

    def unit_in_words(self, gap: str) -> str:
        return ""

    def best(self, law: Law) -> Array:
        raise InputError(
            "Constant loss has no best estimate: it charges the same for any error, so an ever more extreme guess "
            "on the cheaper side always wins. Use Linear or Quadratic, or decide against a threshold."
        )

    def tie(self, law: Law) -> Array:
        return self.balancing_quantile(law)


@dataclass(frozen=True, kw_only=True)
class Power(TwoSided):
    """A cost that grows with a power of the error."""

    relative: bool = False

    order: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("relative", self.relative, (True, False))

    @property
    def needs_positive(self) -> bool:
        return self.relative

    def unit_cost(self, estimate: Array, truth: Array) -> Array:
        return floats(np.abs((estimate - truth) / (truth if self.relative else 1)) ** self.order)

    def expected(self, law: Law, estimate: Array) -> Array:
        if self.relative or law.has_moment(self.order).any():
            return super().expected(law, estimate)
        # One side is infinite, so the other needs no integral.
        return floats(
            np.inf + 0 * (estimate + law.rough_location_scale()[0] + settled(self.over) + settled(self.under))
        )

    def unit_sides(self, cut: Cut) -> Pair:
        if not self.relative:
            return cut.moments(self.order)
        factor, tilted = cut.law.tilted(self.order)
        high, low = Cut(tilted, cut.at).moments(self.order)
        return np.where(np.isinf(factor), np.inf, factor * high), factor * low

    def unit_in_words(self, gap: str) -> str:
        unit = f"per squared unit {gap}" if self.order == 2 else f"per unit {gap}"
        return f"{unit}, in units of the true value" if self.relative else unit

    def weighted(self, law: Law) -> Law:
        """A relative loss is the plain one on the tilted law."""
        return law.tilted(self.order)[1] if self.relative else law


@dataclass(frozen=True, kw_only=True)
class Linear(Power):
    """A cost for each unit of error. With `relative`, the error is a share of the true value.

    Its best estimate is the quantile under / (over + under). It is the piecewise linear loss (Longford, section 2.4).
    """

    order: ClassVar[int] = 1

    def best(self, law: Law) -> Array:
        return self.balancing_quantile(self.weighted(law))


@dataclass(frozen=True, kw_only=True)
class Quadratic(Power):
    """A cost for each squared unit of error. With `relative`, the error is a share of the true value.

    With equal prices its best estimate is the mean. It is the piecewise quadratic loss (Longford, section 2.1).
    """

    order: ClassVar[int] = 2

    def best(self, law: Law) -> Array:
        law, over, under = self.weighted(law), settled(self.over), settled(self.under)

        def gradient(estimate: Array) -> Pair:
            cut = Cut(law, estimate)
            short, excess = cut.moments(1)
            return over * short - under * excess, over * cut.tails[0] + under * cut.tails[1]

        mean = np.where(law.has_moment(2), law.mean(), np.nan) + 0 * over * under
        if np.all(over == under):
            return mean
        # The gradient bends one way only, so Newton's method cannot fail. The start is near a normal law's answer.
        width = law.rough_location_scale()[1]
        start = mean + width * 2.4 * np.arcsinh(np.log(under / over) / 6)
        last_step = 1e-9 if law.discrete else 1e-6  # on a smooth gradient it leaves an error of its square
        return newton(gradient, start, -np.inf, np.inf, within=last_step * width)


@dataclass(frozen=True, kw_only=True)
class Multiplicative(TwoSided):
    """A cost for the factor by which a positive quantity is missed: the larger over the smaller, less 1.

    It is the multiplicative loss of Longford, section 3.3.2.
    """

    @property
    def needs_positive(self) -> bool:
        return True

    def unit_cost(self, estimate: Array, truth: Array) -> Array:
        return floats(np.abs(estimate - truth) / np.minimum(estimate, truth))

    def unit_sides(self, cut: Cut) -> Pair:
        return Linear(relative=True).unit_sides(cut)[0], cut.moments(1)[1] / cut.at

    def unit_in_words(self, gap: str) -> str:
        return "times (the larger / the smaller - 1)"

    def best(self, law: Law) -> Array:
        factor, tilted = law.tilted(1)

        def gradient(estimate: Array) -> Array:
            cut = Cut(law, estimate)
            rising = settled(self.over) * estimate**2 * factor * tilted.cdf(estimate)
            return -lean(rising, settled(self.under) * (cut.moments(1)[1] + estimate * cut.tails[1]))

        return np.clip(law.solve(gradient), *law.support())


@dataclass(frozen=True)
class Linex(Loss):
    """exp(a·d) − a·d − 1, where d is the estimate less the truth. A positive `a` makes erring high the dearer.

    It is the LINEX loss (Longford, section 2.4.1).
    """

    a: Plausible

    def __post_init__(self) -> None:
        object.__setattr__(self, "a", checks.finite.plausible("a", self.a))
        low, high = ends(self.a)
        if low <= 0 <= high:
            raise InputError("Linex needs an a that is not 0, since then nothing would cost anything.")

    def cost(self, estimate: Array, truth: Array) -> Array:
        return exp_remainder(settled(self.a) * (estimate - truth))

    def in_words(self, *, over: bool, gap: str) -> str:
        return (
            f"exp(a d) - a d - 1, where a is {words.stated(self.a)} and d is {'' if over else 'minus '}the units {gap}"
        )

    def sides(self, cut: Cut) -> Pair:
        a, (high, low) = settled(self.a), super().sides(cut)
        # On the side where the loss is exponential, an integral can overflow, or miss that there is no end to it.
        cumulant = cut.law.cumulant(-a)
        total = np.where(np.isinf(cumulant), np.inf, self._expected_from(cumulant, cut.at - cut.law.mean()))
        steep, gentle = np.where(a > 0, high, low), np.where(a > 0, low, high)
        steep = np.where(np.isinf(total), total, np.where(total > 2 * gentle, total - gentle, steep))
        return np.where(a > 0, steep, high), np.where(a > 0, low, steep)

    def expected(self, law: Law, estimate: Array) -> Array:
        return self._expected_from(law.cumulant(-settled(self.a)), estimate - law.mean())

    def _expected_from(self, cumulant: Array, bias: Array) -> Array:
        return exp_remainder(settled(self.a) * bias + cumulant) + cumulant

    def best(self, law: Law) -> Array:
        a = settled(self.a)
        return law.mean() - law.cumulant(-a) / a


@dataclass(frozen=True)
class Custom(Loss):
    """Any loss, as `function(estimate, truth)`. It is given arrays, and may have kinks and jumps."""

    function: Callable[[Array, Array], ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError("Custom needs a function of (estimate, truth).")

    @property
    def grows_with_error(self) -> bool:
        return False

    def cost(self, estimate: Array, truth: Array) -> Array:
        return checks.vectorised("The function of Custom(estimate, truth)", self.function, estimate, truth)

    def expected(self, law: Law, estimate: Array) -> Array:
        """A sum needs no cut at the kink, and without one all estimates share the same masses."""
        return law.expect(lambda truth: self.cost(estimate, truth)) if law.whole else super().expected(law, estimate)

    def in_words(self, *, over: bool, gap: str) -> str:
        return "what your function says"
