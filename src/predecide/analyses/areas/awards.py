"""Money for the areas above a threshold, and how to cut it to a budget (Longford, section 7.3.1)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predecide.analyses.areas.basis import AreaBasis
from predecide.core import checks
from predecide.core.arrays import Array, floats, unwrapped
from predecide.core.choices import AwardCut
from predecide.core.errors import InputError
from predecide.distributions.law import Cut, Law
from predecide.numerics.roots import newton
from predecide.present import words
from predecide.present.charts import Chart, Line, Plane, Points
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

CUTS: dict[AwardCut, str] = {
    "equal": "every award is cut by the same amount, but not below 0",
    "proportional": "every award is cut by the same share",
    "threshold": "the threshold is raised until the awards fit",
}


@dataclass(frozen=True, eq=False, repr=False)
class Awards(Result):
    """What each area needs and gets, in the order of the rows.

    Attributes:
        need: The unit cost, times the population, times the expected excess over the threshold.
        award: The need, cut by the rule `cut` if the needs exceed the `budget`.
    """

    need: Array
    award: Array
    threshold: float | Array
    budget: float | None
    cut: AwardCut
    basis: AreaBasis = field(kw_only=True, metadata=NOT_EXPORTED)

    def columns(self) -> dict[str, Any]:
        return as_columns({"need": self.need, "award": self.award}, self.basis.grouping)

    def in_words(self) -> str:
        total = float(self.need.sum())
        needs = f"The expected needs come to {words.number(total, abs(total - (self.budget or 0)))}"
        if self.budget is None:
            return f"{needs}."
        if total <= self.budget:
            return f"{needs}, which the budget of {words.stated(self.budget)} covers."
        return f"{needs} and the budget is {words.stated(self.budget)}, so {CUTS[self.cut]}."

    def cells(self) -> dict[str, Cells]:
        """With the same decimals in every row, as sums of money have."""
        decimals = int(np.clip(3 - np.floor(np.log10(self.award.max() or 1)), 0, 15))
        return {name: Cells(getattr(self, name), lambda x: f"{x:,.{decimals}f}") for name in ("need", "award")}

    def report(self) -> Report:
        answer = [*self.basis.banner(), self.in_words()]
        return Report(answer, [Table(self.cells(), self.basis.grouping)], basis=self.basis)

    def chart(self) -> Chart:
        span = [0, self.need.max()]
        names = {int(place): words.label(self.basis.grouping.keys[place]) for place in np.argsort(-self.need)[:3]}
        layers = Line(span, span, "need met in full", muted=True), Points(self.need, self.award, "areas", names)
        return Plane("How much of each area's need is met", "need", "award", layers)


def awards(basis: AreaBasis, threshold: Array, unit_cost: Array, budget: object, cut: AwardCut) -> Awards:
    checks.word("cut", cut, AwardCut)
    limit = None if budget is None else checks.positive.one("budget", budget)
    law, prices = basis.law, unit_cost * basis.survey.population
    if np.isnan(prices).any():
        area = words.label(basis.grouping.where(np.isnan(prices))[0])
        raise InputError(f'Awards need a positive population for every area, but "{area}" has none.')
    need = award = prices * Cut(law, threshold).moments(1)[1]
    if not np.isfinite(need.sum()):
        raise InputError("The needs are too large to add up. Check the units of unit_cost and population.")
    if limit is not None and need.sum() > limit:
        if cut == "equal":
            award = _cut_equally(need, limit)
        elif cut == "threshold":
            award = _at_higher_threshold(law, prices, threshold, limit)
        award = award * (limit / award.sum())  # the whole of the proportional cut; for the others, only rounding
    return Awards(need, award, unwrapped(threshold), limit, cut, basis=basis)


def _cut_equally(need: Array, budget: float) -> Array:
    """This leaves the least expected sum of squared shortfalls. Measured from the top, a small budget keeps digits."""
    behind = need.max() - need
    largest_award = np.min((budget + np.cumsum(np.sort(behind))) / np.arange(1, len(need) + 1))
    return floats(np.maximum(largest_award - behind, 0))


def _at_higher_threshold(law: Law, prices: Array, threshold: Array, budget: float) -> Array:
    centre, width = law.rough_location_scale()

    def spare(rise: Array) -> tuple[Array, Array]:
        cut = Cut(law, threshold + rise)
        total = prices @ cut.moments(1)[1]
        return floats(np.log(budget / total)), floats(prices @ cut.tails[1] / total)

    highest = np.max(centre + 36 * width - threshold)  # every tail underflows just beyond
    rise = newton(spare, floats(0), 0, highest, within=1e-10 * width.min())
    return prices * Cut(law, threshold + rise).moments(1)[1]
