"""Rivals to the exponential. Each keeps the prior 1/rate, so each has a closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.analyses.perturbation.change import Change
from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data.censoring import ends_of
from predecide.data.summaries.summary import Events
from predecide.distributions.families.continuous import BetaPrime
from predecide.distributions.families.on_logs import LogLomax
from predecide.distributions.law import Law
from predecide.distributions.transformed import Exp, Shifted
from predecide.models.families.exponential import Exponential

SHAPE = checks.Rule("a shape from 0.1 to 1,000", lambda x: (x >= 0.1) & (x <= 1000))


@dataclass(frozen=True, eq=False)
class OtherLifetimes(Change):
    suits: ClassVar[str] = "an Exponential() fit with no prior, whose times are exact or still running"

    def is_suited(self) -> bool:
        return self.fit.model == Exponential() and isinstance(self.fit._summary, Events)

    @cached_property
    def times(self) -> Array:
        return floats(self.cases.joined(lambda rows: ends_of(rows, floor=0)[0]))


@dataclass(frozen=True, eq=False)
class WeibullShape(OtherLifetimes):
    name: ClassVar[str] = "weibull"
    index: ClassVar[str] = "Weibull shape"
    origin: ClassVar[float] = 1
    rule: ClassVar[checks.Rule] = SHAPE

    def law(self, value: float) -> Law:
        failures, log_total = (
            self.fit._summary.events,
            special.logsumexp(value * np.log(self.times), b=self.cases.copies),
        )
        logs = LogLomax(floats(1), failures, floats(log_total / value), floats(1 / value))
        return Exp(logs, floats(-value), failures * value)


@dataclass(frozen=True, eq=False)
class GammaShape(OtherLifetimes):
    name: ClassVar[str] = "gamma"
    suits: ClassVar[str] = "an Exponential() fit with no prior and no censoring"
    index: ClassVar[str] = "gamma shape"
    origin: ClassVar[float] = 1
    rule: ClassVar[checks.Rule] = SHAPE

    def is_suited(self) -> bool:
        return super().is_suited() and bool(self.fit._summary.n == self.fit._summary.events)

    def law(self, value: float) -> Law:
        return BetaPrime(floats(value), self.fit._summary.n * value, self.fit._summary.exposure)


@dataclass(frozen=True, eq=False)
class GuaranteedLife(OtherLifetimes):
    name: ClassVar[str] = "origin"
    index: ClassVar[str] = "guaranteed life"
    origin: ClassVar[float] = 0
    rule: ClassVar[checks.Rule] = checks.non_negative

    def law(self, value: float) -> Law:
        first = self.cases.joined(lambda rows: ends_of(rows, floor=0)[1]).min()
        total = floats(self.cases.copies @ np.maximum(self.times - value, 0))
        if value > first or total == 0:
            raise InputError(
                f"A guaranteed life of {value:g} is too long: the first failure came at {first:g}, and some unit must "
                "have outlived the guarantee."
            )
        return Shifted(BetaPrime(floats(1), self.fit._summary.events, total), floats(value))

    def curvature(self) -> float:
        """The support moves, so the divergence is of first order."""
        return np.inf
