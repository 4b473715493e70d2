"""The results of further questions about a screening test."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from predecide.analyses.simulation import share_error
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Real, floats
from predecide.core.ranges import ends
from predecide.decisions.estimate import Estimate
from predecide.decisions.losses import Custom
from predecide.distributions.distribution import Distribution
from predecide.distributions.law import Cut
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Basis, Report
from predecide.present.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Chances(Result):
    """The chances that a claim holds of the long-run PPV, of the NPV, and of both.

    Attributes:
        standard_error: The largest of the three, from simulation; 0 if they are exact.
    """

    ppv: float
    npv: float
    both: float
    standard_error: float
    claims: tuple[str, str] = field(metadata=NOT_EXPORTED)

    @classmethod
    def of(cls, ppv: Mask, npv: Mask, claims: tuple[str, str], basis: Basis) -> "Chances":
        """The shares of the draws in which each claim held."""
        shares = [float(held.mean()) for held in (ppv, npv, ppv & npv)]
        error = share_error(floats(shares), ppv.size).max()
        return cls(shares[0], shares[1], shares[2], float(error), claims, basis=basis)

    def _by_claim(self) -> dict[str, float]:
        return {self.claims[0]: self.ppv, self.claims[1]: self.npv, "both hold": self.both}

    def report(self) -> Report:
        answer = [f"The chance that {claim} is {words.percent(chance)}." for claim, chance in self._by_claim().items()]
        error = f"standard error at most {words.number(self.standard_error)}"
        return Report(answer, facts={"Simulated": error} if self.standard_error else {}, basis=self.basis)

    def chart(self) -> Chart:
        chances = self._by_claim()
        return Ranked("How likely each claim is", "chance", list(chances), list(chances.values()), x_scale="percent")


@dataclass(frozen=True, eq=False, repr=False)
class Stock(Estimate):
    """How many treatments to have ready. The expected loss is net of the benefit, so it may be negative."""

    prices: Mapping[str, float] = field(metadata=NOT_EXPORTED)

    def report(self) -> Report:
        cost, benefit, waste, shortage = map(words.stated, self.prices.values())
        gain = " (a net gain)" if ends(self.expected_loss)[1] < 0 else ""
        answer = [
            f"Have {words.counted(self.value, 'treatment')} ready.",
            f"That has the least expected cost: {words.number(self.expected_loss)}{gain}.",
        ]
        prices = (
            f"Each treatment costs {cost}. One that is used brings {benefit}, one left over costs {waste} more, "
            f"and a case left without one costs {shortage}."
        )
        need = f"{words.sentence(self.distribution.subject.name)} is about {self.distribution.summary()}"
        return Report(answer, notes=[prices], facts={"Need": need}, basis=self.basis)


def stock(need: Distribution, **given: float) -> Stock:
    """Apart from a term that no stock changes, the loss is linear on each side, so the best stock is a quantile."""
    prices = {name: checks.non_negative.one(name, price) for name, price in given.items()}
    cost, benefit, waste, shortage = prices.values()
    over, under, law = cost + waste, benefit + shortage - cost, need.laws.middle()
    value = law.quantile(floats(under / (over + under)), floats(over / (over + under))) if under > 0 else floats(0)

    def loss(held: Real, spare: Array, short: Array) -> Array:
        return cost * held - benefit * (held - spare) + waste * spare + shortage * short

    return Stock(
        value=float(value),
        expected_loss=float(loss(value, *Cut(law, value).moments(1))),
        distribution=need,
        loss=Custom(lambda held, needed: loss(held, np.maximum(held - needed, 0), np.maximum(needed - held, 0))),
        prices=prices,
        basis=need.subject.basis,
    )
