"""What a study sets out to show, and how sure its final analysis must be."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.distributions.law import Law
from predecide.present import words

ROUNDING = 1e-12  # a final probability this far short of the level still reaches it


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

    def in_words(self) -> str:
        if self.tested:
            return f"by a one-sided test at the {words.stated_percent(self.doubt)} level"
        return f"with at least {words.stated_percent(self.level)} probability"


@dataclass(frozen=True)
class Claim:
    """That a quantity is strictly above a value, or strictly below it."""

    quantity: str
    value: float
    upward: bool
    standard: Standard

    @property
    def sign(self) -> int:
        return 1 if self.upward else -1

    def mirrored(self) -> "Claim":
        """The same claim about minus the quantity."""
        return replace(self, value=-self.value, upward=not self.upward)

    def chances(self, law: Law) -> Pair:
        """The probabilities that the claim is true and that it is false."""
        at = floats(self.value)
        return law.tails(at)[::-1] if self.upward else law.tails_before(at)

    def met(self, law: Law) -> Mask:
        return self.standard.allows(self.chances(law)[1])


def direction(above: object, below: object) -> tuple[str, object]:
    """Which of the two was given, and its value."""
    if (above is None) == (below is None):
        raise InputError(
            "The claim needs a direction: give exactly one of above (the study should show that the quantity is "
            "above that value) and below."
        )
    return ("above", above) if below is None else ("below", below)
