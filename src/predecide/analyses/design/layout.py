"""How recruits are shared between arms, and how many of them give data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from predecide.analyses.trials.planned import Planned
from predecide.core import checks
from predecide.core.arrays import Array, Real, floats
from predecide.core.errors import InputError
from predecide.present import words

SLACK = 1e-9  # so that 1.1 × 50 is 55
ARMS = checks.Rule("1, or 2 for a treated arm and a control", lambda x: (x == 1) | (x == 2))
DROPOUT = checks.Rule("between 0 and 1, and not 1", lambda x: (x >= 0) & (x < 1), is_share=True)


def rounded_up(size: Real) -> Array:
    return floats(np.ceil(size - SLACK))


@dataclass(frozen=True)
class Layout:
    two_arms: bool
    ratio: float  # treated ÷ control
    dropout: float
    treated_dropout: float | None = None  # if it is not the control's

    @classmethod
    def of(cls, arms: object, ratio: object, dropout: object) -> "Layout":
        layout = cls(ARMS.one("arms", arms) == 2, checks.positive.one("ratio", ratio), DROPOUT.one("dropout", dropout))
        if layout.ratio != 1 and not layout.two_arms:
            raise InputError("ratio is the treated size over the control size, so it needs arms=2.")
        return layout

    @classmethod
    def of_each_arm(cls, arms: object, ratio: object, dropout: Any) -> "Layout":
        """As `of`, but `dropout` may be a pair: (treated, control)."""
        if not isinstance(dropout, tuple | list):
            return cls.of(arms, ratio, dropout)
        if len(dropout) != 2 or not (layout := cls.of(arms, ratio, dropout[1])).two_arms:
            raise InputError("A dropout for each arm is a pair, (treated, control), and needs arms=2.")
        return replace(layout, treated_dropout=DROPOUT.one("dropout", dropout[0]))

    @property
    def recruits(self) -> float:
        """In all, for each one in the control arm or the only group."""
        return 1 + self.ratio * self.two_arms

    def completers(self, n: Array, *, whole: bool = False) -> Array:
        kept = n * (1 - self.dropout)
        return np.floor(kept + SLACK) if whole else kept

    def arm_sizes(self, n: Array, *, whole: bool = False) -> tuple[Array, ...]:
        """Those who give data in the treated arm, if there is one, and in the control."""
        treated = self if self.treated_dropout is None else replace(self, dropout=self.treated_dropout)
        sizes = treated.completers(n * self.ratio, whole=whole), self.completers(n, whole=whole)
        return sizes if self.two_arms else sizes[1:]

    def information(self, n: Array) -> Array:
        """How many values of one arm would estimate as well."""
        sizes = self.arm_sizes(n)
        return 1 / (1 / sizes[0] + 1 / sizes[1]) if self.two_arms else sizes[0]

    def figures(self, n: Real, n_treated: Real) -> dict[str, Any]:
        """The sizes that both kinds of plan report."""
        if not n + n_treated <= checks.LARGEST_WHOLE:
            raise InputError("The study would need more than 2^53 units. Check the units of its effect and its costs.")
        treated = int(n_treated) if self.two_arms else None
        return {"n": int(n), "n_treated": treated, "n_total": int(n) + (treated or 0)}

    def advice(self, units: tuple[str, str], n: int, n_treated: int | None) -> str:
        size = words.counted(n, *units)
        if n_treated is not None:
            arms = "each arm" if n == n_treated else f"the control arm and {n_treated:,} in the treated"
            size = f"{size} in {arms}, {n + n_treated:,} in all"
        if not (self.dropout or self.treated_dropout):
            return f"Plan for {size}."
        lost = words.stated_percent(self.dropout)
        if self.treated_dropout is not None:
            lost += f" of the control arm and {words.stated_percent(self.treated_dropout)} of the treated"
        return f"Plan for {size}, which allows for losing {lost}."

    def subject(self, plan: Planned) -> str:
        return (
            f"the difference in {plan.kind.quantity}s (treated less control)"
            if self.two_arms
            else f"the {plan.kind.quantity}"
        )

    def size_label(self, units: tuple[str, str]) -> str:
        return units[1] + (" in the control arm" if self.two_arms else "")
