"""What a study sets out to show, how sure its final analysis must be, and when it stops early."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats, unwrapped
from predecide.core.errors import InputError
from predecide.core.ranges import Plausible, ends
from predecide.decisions.stakes import IMPASSE
from predecide.distributions.law import Law
from predecide.numerics.roots import first_whole
from predecide.present import words

STEPS = 2.0**34  # between the ends of a search in a continuous statistic
ROUNDING = 1e-12  # a final probability this far short of the level still reaches it
GIVE_UP, GO_ON, SUCCEED = "give up", "go on", "succeed"

T = TypeVar("T")


@dataclass(frozen=True)
class Standard:
    """The final analysis: the claim needs a posterior probability of `level`, or a one-sided p-value of `doubt`."""

    level: float
    doubt: float  # 1 - level, with its own digits
    tested: bool

    @classmethod
    def of(cls, probability: object, alpha: object) -> "Standard":
        if (probability is None) == (alpha is None):
            raise InputError(
                "Say how the study will be judged, with exactly one of probability (the posterior probability that "
                "the claim must reach, such as 0.95) and alpha (the level of a one-sided test, such as 0.025)."
            )
        if alpha is None:
            level = checks.probability.one("probability", probability)
            return cls(level, 1 - level, tested=False)
        doubt = checks.probability.one("alpha", alpha)
        return cls(1 - doubt, doubt, tested=True)

    @property
    def score(self) -> float:
        """The standard normal quantile at the level."""
        return float(-special.ndtri(self.doubt))

    def allows(self, doubt: Array) -> Mask:
        """Whether this p-value, or this probability that the claim is false, is small enough."""
        return np.asarray(doubt <= self.doubt + min(ROUNDING, 1e-6 * self.doubt))

    def quantile(self, law: Law, *, upper: bool = True) -> Array:
        """The value that leaves `doubt` beyond it."""
        below, above = floats(self.level), floats(self.doubt)
        return law.quantile(below, above) if upper else law.quantile(above, below)

    def in_words(self, sides: int = 1) -> str:
        if self.tested:
            tests = "a one-sided test" if sides == 1 else "two one-sided tests, each"
            return f"by {tests} at the {words.stated_percent(self.doubt)} level"
        return f"with at least {words.stated_percent(self.level)} probability"


@dataclass(frozen=True)
class Claim:
    """That a quantity is strictly above a value, or strictly below it; or, with `upper`, between the two."""

    quantity: str
    value: float
    upward: bool
    standard: Standard
    upper: float | None = None
    of_ratio: bool = False  # whether it is about treated over control, and not treated less control

    @property
    def is_interval(self) -> bool:
        return self.upper is not None

    @property
    def sides(self) -> "list[Claim]":
        """The one-sided claims that it is made of, the lower limit's first."""
        if self.upper is None:
            return [self]
        return [replace(self, upper=None), replace(self, value=self.upper, upward=False, upper=None)]

    @property
    def limits(self) -> tuple[Array | None, Array | None]:
        """What the quantity is to be above, and below."""
        values = {side.upward: floats(side.value) for side in self.sides}
        return values.get(True), values.get(False)

    def in_words(self) -> str:
        if self.upper is None:
            return f"{'above' if self.upward else 'below'} {words.stated(self.value)}"
        return f"between {words.stated(self.value)} and {words.stated(self.upper)}"

    @property
    def sign(self) -> int:
        return 1 if self.upward else -1

    def chances(self, law: Law) -> Pair:
        """The probabilities that the claim is true and that it is false."""
        if self.is_interval:
            return law.inside(*self.limits)
        at = floats(self.value)
        return law.tails(at)[::-1] if self.upward else law.tails_before(at)

    def met(self, law: Law) -> Mask:
        return self.standard.allows(self.chances(law)[1])


@dataclass(frozen=True)
class Stops:
    """Give up when the chance of success is under `futility`, and succeed when it is over `efficacy`."""

    futility: float
    efficacy: float

    @classmethod
    def of(cls, futility: object, efficacy: object) -> "Stops":
        least = 0.0 if futility is None else checks.share.one("futility", futility)
        most = 1.0 if efficacy is None else checks.share.one("efficacy", efficacy)
        if least >= most:
            raise InputError(f"futility must be less than efficacy, but they are {least:g} and {most:g}.")
        return cls(least, most)

    def actions(self, least: Array, most: Array, is_over: Mask) -> Any:
        """For chances of success that lie between these; None where there is none.

        A study that is over cannot go on: if its verdict changes within the ranges of the prior, that is an impasse.
        """
        slim, sure = (np.where(is_over, 0.5, bar * (1 - ROUNDING)) for bar in (self.futility, 1 - self.efficacy))
        actions = np.select([most < slim, 1 - least < sure, is_over], [GIVE_UP, SUCCEED, IMPASSE], GO_ON)
        return unwrapped(np.where(np.isnan(least), np.array(None), actions))

    def in_words(self, subject: str = "Before then it", chance: str = "the chance of that") -> str:
        stops = [f"gives up when {chance} is under {words.stated_percent(self.futility)}"] if self.futility > 0 else []
        stops += [f"succeeds when {chance} is over {words.stated_percent(self.efficacy)}"] if self.efficacy < 1 else []
        return f"{subject} {', and '.join(stops) or 'never stops'}."


def chance_in_words(chance: Plausible) -> str:
    """An exact sum can say that something is impossible."""
    return "0%" if ends(chance)[1] == 0 else words.percent(chance)


def failing_first(low: T, high: T, *, upward: bool) -> tuple[T, T]:
    """Two things that go with low results and with high ones, in the order of giving up and succeeding."""
    return (low, high) if upward else (high, low)


def boundary_labels(*, upward: bool) -> tuple[str, str]:
    """For a chart: the line for giving up, and that for success."""
    failing, passing = failing_first("below", "above", upward=upward)
    return f"{GIVE_UP} here or {failing}", f"{SUCCEED} here or {passing}"


def directions(above: object, below: object) -> dict[str, object]:
    """Those of the two that were given."""
    if above is None and below is None:
        raise InputError(
            "The claim needs a direction: give above (the study should show that the quantity is above that value) "
            "or below."
        )
    return {side: value for side, value in (("above", above), ("below", below)) if value is not None}


def direction(above: object, below: object) -> tuple[str, object]:
    """Which of the two was given, and its value."""
    first, *others = directions(above, below).items()
    if others:
        raise InputError("This claim has one direction: give exactly one of above and below.")
    return first


def narrowed(doubt: Callable[[Array], Array], standard: Standard, first: Array, beyond: Array) -> Pair:
    """The least total that shows an interval, and the first past those that do. They are equal if none does.

    Totals from `first` up to `beyond` show each limit by itself, which is all that two one-sided tests ask. A posterior
    probability must bear both doubts at once, and their sum falls and then rises with the total.
    """
    beyond = np.maximum(first, beyond)
    if standard.tested:
        return first + 0 * beyond, beyond

    def is_in_or_rising(total: Array) -> Mask:
        here = doubt(total)
        return np.asarray(standard.allows(here) | (doubt(total + 1) >= here) | (total + 1 >= beyond))

    low = first_whole(is_in_or_rising, first + 0 * beyond, first, beyond)
    high = first_whole(lambda total: ~standard.allows(doubt(total)) | (total >= beyond), beyond, low, beyond)
    return low, np.where(standard.allows(doubt(low)), high, low)


def narrowed_real(doubt: Callable[[Array], Array], standard: Standard, low: Array, high: Array) -> Pair:
    """The same for a continuous statistic."""
    step = np.maximum(high - low, 0) / STEPS
    first, beyond = narrowed(lambda k: doubt(low + k * step), standard, 0 * step, floats(STEPS * (step > 0)))
    return low + first * step, low + beyond * step
