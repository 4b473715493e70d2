"""The models behind a contrast of two fits: two independent arms, or two normal arms with one variance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any, NoReturn, Self

import numpy as np

from predecide.core.arrays import Array, Mask, floats, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged
from predecide.data.rows import Rows
from predecide.data.summaries.summary import Moments, Pooling, Summary
from predecide.distributions.contrasts.convolution import beyond_reach
from predecide.distributions.contrasts.kinds import difference_of, ratio_of
from predecide.distributions.contrasts.signed import signed_ratio_of
from predecide.distributions.law import Law
from predecide.distributions.numerical.tabulated import quick_form
from predecide.inference.population import Population
from predecide.models.model import Model
from predecide.models.normal_arms import NoPopulation

UNPLACED = 1e-7  # the most chance that both arms may have of being infinite together


def refuse_new_data() -> NoReturn:
    raise InputError("A contrast has no data of its own. Update its two fits, then contrast them again.")


@dataclass(frozen=True, eq=False)
class Paired(Summary):
    """The summaries of two arms, in which each fit has already blanked the groups that it skips."""

    first: Summary
    second: Summary

    def size(self) -> Array:
        return self.first.size() + self.second.size()

    def blanked(self, usable: Mask) -> Self:
        return self

    def pooled(self, into: Pooling) -> Self:
        refuse_new_data()


@dataclass(frozen=True, eq=False)
class ArmsPopulation(NoPopulation):
    first: Population
    second: Population
    is_ratio: bool

    def contrast(self, question: Callable[[Population], Law], *, of_parameters: bool = False) -> Law:
        laws = question(self.first), question(self.second)
        if any(np.any(a * b > UNPLACED) for a, b in zip(*map(beyond_reach, laws), strict=True)):
            raise InputError(
                "Both quantities may lie beyond any limit, and then their contrast is unknown. Use more data, or give "
                "DistributionFree its bounds with low= and high=."
            )
        if not self.is_ratio:
            return difference_of(*laws)
        is_signed = any(np.any(floats(law.support()[0]) < 0) for law in laws)
        if is_signed and of_parameters and not any(law.discrete for law in laws):
            return signed_ratio_of(*map(quick_form, laws))
        if is_signed or any((law.discrete and np.any(law.cdf(0) > 0)) for law in laws):
            raise InputError(
                "A ratio of future values needs them to be positive, but these can be 0 or less. Use difference. "
                'For ratios, fit LogNormal to positive measurements, or ask for the long-run "mean" or "rate".'
            )
        return ratio_of(*laws)

    def predictive(self) -> Law:
        return self.contrast(methodcaller("predictive"))

    def total(self, m: Array) -> Law:
        return self.contrast(methodcaller("total", m))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        shared = (name for name in self.first.parameters() if name in self.second.parameters())
        return {name: partial(self.contrast, methodcaller("parameter", name), of_parameters=True) for name in shared}


@dataclass(frozen=True)
class TwoArms(Model[Paired]):
    """Two independent arms of one family, each with its own prior."""

    first: Model[Any]
    second: Model[Any]
    is_ratio: bool = False
    prior: None = None  # on the contrast itself

    def __post_init__(self) -> None:
        if self.prior is not None:
            raise InputError(
                'Each arm has its own prior: say which to vary, with arm="first" or arm="second". '
                "Only a difference with pooled=True has a prior of its own."
            )

    def variants(self) -> Ranged[Model[Paired]]:
        # A setting that shifts one arm shifts the contrast too, up for the first and down for the second.
        both = self.first.variants().join(self.second.variants())
        return both.map(lambda arms: with_fields(self, first=arms[0], second=arms[1]))

    def summarise(self, rows: Rows) -> Paired:
        refuse_new_data()

    def problems(self, summary: Paired) -> Mapping[str, Mask]:
        return {}

    def population(self, summary: Paired) -> Population:
        return ArmsPopulation(
            self.first.population(summary.first), self.second.population(summary.second), self.is_ratio
        )

    def describe(self) -> str:
        return " | ".join(dict.fromkeys([self.first.describe(), self.second.describe()]))

    def describe_data(self, summary: Paired) -> str:
        return f"{self.first.describe_data(summary.first)} | {self.second.describe_data(summary.second)}"


@dataclass(frozen=True, eq=False)
class PooledMoments(Moments):
    """Two normal samples as one: the gap between their means, the `n` that it is worth, and their joint scatter."""

    df: Array = field(kw_only=True)

    @classmethod
    def of(cls, first: Moments, second: Moments) -> Self:
        n, scatter = 1 / (1 / first.n + 1 / second.n), first.scatter + second.scatter
        return cls(n, first.mean - second.mean, scatter, df=first.residual_df() + second.residual_df())

    def residual_df(self) -> Array:
        return self.df
