"""What a setting should achieve: the least expected loss about a target, or the best chance of a window."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.core.ranged import settled
from predecide.core.spans import OPEN, checked_ends
from predecide.decisions.loss import Loss, Scaled, Sum
from predecide.decisions.losses import Constant, Custom, Linex, Multiplicative, Power, Quadratic
from predecide.decisions.stakes import one_loss
from predecide.distributions.families.continuous import StudentT
from predecide.distributions.law import Law
from predecide.distributions.numerical.boxed_t import log_t_above, log_t_between
from predecide.distributions.numerical.by_density import ByDensity
from predecide.numerics.special import mass_between

LEAST_CHANCE = 1e-300
LEVEL = 1e-9  # expected losses that agree to this, relatively, have levelled off


@dataclass(frozen=True, eq=False)
class TargetAim:
    value: float
    loss: Loss

    @property
    def centre(self) -> float:
        return self.value

    @property
    def plain_loss(self) -> Loss:
        """The loss without any factor, which cannot move the best setting."""
        loss = self.loss
        while isinstance(loss, Scaled):
            loss = loss.loss
        return loss

    @property
    def is_squared_error(self) -> bool:
        loss = self.plain_loss
        return isinstance(loss, Quadratic) and bool(loss.over == loss.under)

    @cached_property
    def _mirror(self) -> Loss:
        return _mirrored(self.loss, self.value)

    def as_window(self) -> "Window | None":
        """The one-sided window to which a `Constant` loss amounts for a measurement, or None for any other loss."""
        if not isinstance(loss := self.plain_loss, Constant):
            return None
        if loss.over == loss.under:
            raise InputError(
                "No setting is best: Constant loss with equal prices costs the same for any miss, whatever the limits. "
                "Use Linear or Quadratic, or a window."
            )
        return Window(-np.inf, self.value) if settled(loss.over) > settled(loss.under) else Window(self.value, np.inf)

    def figure(self, law: Law) -> Array:
        """The expected loss."""
        if self.is_squared_error:
            price = self._mirror.cost(floats(1), floats(0))
            return np.where(law.has_moment(2), price * (law.var() + (law.mean() - self.value) ** 2), np.inf)
        found = self._mirror.expected(law, np.full(law.shape, self.value))
        return np.where(np.isnan(found), np.inf, found)

    badness = figure


def _mirrored(loss: Loss, target: float) -> Loss:
    """The same costs as a loss of (target, outcome). Losses average over their second argument, so the sides swap."""
    if isinstance(loss, Sum):
        return Sum(tuple(_mirrored(term, target) for term in loss.terms))
    if isinstance(loss, Scaled):
        return Scaled(_mirrored(loss.loss, target), loss.factor)
    if isinstance(loss, Linex):
        return Linex(-float(settled(loss.a)))
    if isinstance(loss, Multiplicative):
        raise InputError("The outcome can be 0 or less, where Multiplicative loss is infinite. Use relative=True.")
    if not isinstance(loss, Power):
        return Custom(lambda aim, outcome: loss.cost(outcome, aim))
    if loss.relative and target == 0:
        raise InputError("A relative loss divides by the target, which is 0. Leave relative=True out.")
    swapped = replace(loss, over=loss.under, under=loss.over, relative=False)
    return Scaled(swapped, abs(target) ** -loss.order) if loss.relative else swapped


@dataclass(frozen=True, eq=False)
class Window:
    low: float
    high: float

    @property
    def is_one_sided(self) -> bool:
        return bool(np.isinf(self.high - self.low))

    @property
    def centre(self) -> float:
        """The middle of the window, or its only end."""
        return float(np.mean([end for end in (self.low, self.high) if np.isfinite(end)]))

    def _chances(self, law: Law) -> tuple[Array, Array]:
        if isinstance(law, ByDensity) and not self.is_one_sided:  # one short integral, where each tail is a long one
            hit = law.expect(np.ones_like, floats(self.low), floats(self.high))
            if np.all(hit < 0.99):
                return hit, 1 - hit
        start = law.tails_before(floats(self.low)) if self.low > -np.inf else (floats(0), floats(1))
        stop = law.tails(floats(self.high)) if self.high < np.inf else (floats(1), floats(0))
        return mass_between(start, stop), start[0] + stop[1]

    def figure(self, law: Law) -> Array:
        """The chance of an outcome inside."""
        return self._chances(law)[0]

    def badness(self, law: Law) -> Array:
        """The log odds of a miss, which are not flat where the chance is next to 0 or 1."""
        if self.low == self.high:
            return -law.logpdf(floats(self.low))
        if isinstance(law, StudentT):
            low, high = (self.low - law.loc) / law.scale, (self.high - law.loc) / law.scale
            miss = np.logaddexp(log_t_above(law.df, -low), log_t_above(law.df, high))
            return floats(miss - log_t_between(law.df, low, high, (self.high - self.low) / law.scale))
        hit, miss = self._chances(law)
        return floats(np.log(np.maximum(miss, LEAST_CHANCE)) - np.log(np.maximum(hit, LEAST_CHANCE)))


Aim: TypeAlias = TargetAim | Window


def checked_aim(target: Any, loss: Any, window: Any) -> Aim:
    if (target is None) == (window is None):
        raise InputError("Give one of a target to come close to and a window to land in.")
    if window is None:
        return TargetAim(
            checks.finite.one("target", target), one_loss("control", Quadratic() if loss is None else loss)
        )
    if loss is not None:
        raise InputError("A loss goes with a target. With a window, the setting with the best chance is chosen.")
    if (ends := checked_ends("window", window)) == OPEN:
        raise InputError("The window needs a low end, a high end or both.")
    return Window(*ends)


def levels_off(here: Array, further: Array) -> bool:
    return bool(np.all(further <= here + LEVEL * np.abs(here)) and np.isfinite(here).all())


def no_best_setting(names: str) -> InputError:
    return InputError(f"No setting is best: going ever further always does as well or better. Give limits for {names}.")


def infinite_loss() -> InputError:
    return InputError(
        "The expected loss is infinite at every setting: the outcome's tail is too heavy for that loss. "
        "Use more data, a loss that grows more slowly, or a window."
    )
