"""The law of a value from a new batch, given the shared parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Real, floats
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.inference.family import LINKS, Family, Theta

FARTHEST = 5.0  # normal score of a batch's effect
FEWEST_STEPS, MOST_STEPS = 15, 121
SCRAMBLER = 1021 + np.sqrt(3)


@dataclass(frozen=True, eq=False)
class OverBatches(Family):
    """A family mixed over a normal effect on its first parameter, on an even grid. The effect's sd comes last."""

    base: Family
    steps: int
    in_one_batch: bool
    is_scrambled: bool = False  # whether its laws serve only to turn uniform values into values, for totals

    LAST: ClassVar[str] = "between_sd"

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_counted", self.base.is_counted)

    @classmethod
    def fine_enough(cls, base: Family, likely: Theta, *, in_one_batch: bool) -> "OverBatches":
        """With steps no wider than the spread within a batch, at nearly all of these parameters."""
        law, link = base.law(likely[:-1], floats(1)), LINKS[base.first_link]
        if base.is_counted:
            within = 1 / np.sqrt(1 + law.mean())
        else:
            within = (link.apply(law.ppf(0.84)) - link.apply(law.ppf(0.16))) / 2
        wanted = np.nanquantile(2 * FARTHEST * np.exp(likely[-1]) / within, 0.95)
        return cls(base, int(np.clip(np.nan_to_num(wanted), FEWEST_STEPS, MOST_STEPS)), in_one_batch)

    @property
    def links(self) -> Mapping[str, str]:
        return {**self.base.links, self.LAST: "log"}

    def _mixed(self, theta: Theta, size: Array, *, is_total: bool = False) -> Mixed:
        z, (first, *rest, log_sd) = np.linspace(-FARTHEST, FARTHEST, self.steps), theta
        part = self.base.total if is_total else self.base.law
        laws = tuple(part([first + np.exp(log_sd) * each, *rest], size) for each in z)
        return Mixed(laws, tuple(map(floats, special.softmax(-z * z / 2))))  # type: ignore[arg-type]

    def law(self, theta: Theta, size: Array) -> Law:
        law = self._mixed(theta, size)
        return _Scrambled(law.parts, law.weights, self.base, tuple(theta)) if self.is_scrambled else law

    def total(self, theta: Theta, m: Array) -> Law | None:
        """Of m counts. A sum of lognormal rates is taken as the lognormal with its mean and variance (Fenton)."""
        if not self.is_counted:
            return None
        if self.first_link == "logit":
            failure, success = self.law(theta, floats(1)).tails(floats(0))
            return Binomial(m, success, failure)
        variance = np.exp(2 * theta[-1])
        narrower = np.log1p(np.expm1(np.minimum(variance, 100)) / np.maximum(m, 1))
        return self._mixed([theta[0] + (variance - narrower) / 2, *theta[1:-1], np.log(narrower) / 2], m, is_total=True)

    def moment_order(self) -> float:
        return self.base.moment_order()


@dataclass(frozen=True, eq=False)
class _Scrambled(Mixed):
    base: Family
    theta: tuple[Array, ...]

    def ppf(self, p: Real) -> Array:
        """No quantile, but a value with this law if p is uniform: p picks the batch, and its later digits the value."""
        first, *rest, log_sd = self.theta
        law = self.base.law([first + np.exp(log_sd) * special.ndtri(p), *rest], floats(1))
        return law.ppf(np.clip(p * SCRAMBLER % 1, 1e-6, 1 - 1e-6))
