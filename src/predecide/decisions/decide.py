"""Two actions, one right if a quantity is above a threshold and the other if it is not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors, unwrapped
from predecide.core.choices import Solvable
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.core.ranged import ranged
from predecide.core.ranges import Figure, Range, ends
from predecide.decisions.equilibrium import equilibrium
from predecide.decisions.loss import Loss, lean
from predecide.decisions.losses import TwoSided
from predecide.decisions.pictures import CostRatio, equilibrium_curves, losses_by_cost_ratio
from predecide.decisions.prices import by_group
from predecide.decisions.sliders import decision_panel
from predecide.decisions.stakes import (
    IMPASSE,
    TIE,
    checked_actions,
    cost_cells,
    cost_columns,
    finite_basis,
    loss_for,
    named,
    price_columns,
    stakes,
    tally,
    way_out,
)
from predecide.distributions.distribution import Distribution
from predecide.distributions.given import as_distribution
from predecide.distributions.law import Cut, Law
from predecide.numerics.box import as_figure, extremes
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result
from predecide.present.sliders import Panel

SIDES = ("above", "below")


@dataclass(frozen=True, eq=False, repr=False)
class Decision(Result):
    """The action that costs least.

    Attributes:
        action: The action that wins under every plausible prior and cost, else "impasse". With groups, an array of
            them, with "skipped" for a group that has no answer.
        expected_loss: Of each action, by name.
        probability_above: The chance that the quantity is above the threshold.
        break_even: The ratio under / over at which the actions tie; a higher one chooses "above". For a loss without
            those two prices, the ratio of the expected losses.
        regret: The most that each action can cost beyond the better one, anywhere in the ranges.
        safest: The action with the least regret.
    """

    action: Any
    threshold: float | Array
    probability_above: Figure
    expected_loss: dict[str, Figure]
    break_even: Figure
    regret: dict[str, float | Array]
    safest: Any
    distribution: Distribution = field(metadata=NOT_EXPORTED)
    loss: Loss = field(metadata=NOT_EXPORTED)

    @ignore_float_errors
    def equilibrium(self, solve_for: Solvable = "mean", **at: ArrayLike) -> Figure:
        """The value of one setting of the prior, or of the threshold, at which the actions tie.

        If ranges remain, the result is a `Range`: the gray zone. If no value gives a tie, it is -inf or inf, on the
        side where the tie would lie. These are the equilibria of Longford, sections 4.2 and 5.1.

        Args:
            solve_for: "mean", "a", "b", "shape", "rate" or "threshold".
            **at: Other settings of the prior, as numbers or arrays. The rest come from the fit's own prior.

        Returns:
            The value, as a `Figure`.

        Examples:
            >>> rate = pre.Binomial().from_summary(successes=2, trials=125).posterior("rate")
            >>> decision = pre.decide(rate, 0.02, losses.Constant(under=pre.between(5, 20)))
            >>> f"{decision.equilibrium('b', a=0):.1f}"
            '36.6 to 114.2'
        """
        return equilibrium(self.distribution, np.asarray(self.threshold), self.loss, self.basis.usable, solve_for, at)

    def report(self) -> Report:
        names = list(self.expected_loss)
        costs = [self._when_wrong(name, over=over) for name, over in zip(names, (True, False), strict=True)]
        if isinstance(self.action, np.ndarray):
            return Report([f"Decisions ({tally(self.action, names)})."], [self._group_table()], costs, basis=self.basis)
        table = Table({"action": Cells(names), "expected cost": cost_cells(list(self.expected_loss.values()))})
        advice = [way_out(self.safest, self.regret)] if self.action == IMPASSE and max(self.regret.values()) else []
        chance = f"chance above {words.stated(self.threshold)}: {words.percent(self.probability_above)}"
        subject = words.sentence(self.distribution.subject.name)
        facts = {"Belief": f"{subject} is about {self.distribution.summary()}; {chance}"}
        return Report([self._verdict(), *self._turning_point(), *advice], [table], costs, facts, self.basis)

    def chart(self) -> Chart:
        return self.charts()[0]

    def charts(self) -> list[Chart]:
        if isinstance(self.action, np.ndarray):
            groups = self.basis.grouping or Groups.numbered(self.action.size)
            x_label = f"chance that {self._state(above=True)}"
            kinds = self.action.ravel().tolist()
            return [
                Ranked(
                    "The verdict for each group",
                    x_label,
                    groups.labels,
                    self.probability_above,
                    kinds=kinds,
                    x_scale="percent",
                )
            ]
        found = [
            equilibrium_curves(self.distribution, self.equilibrium, list(self.regret)),
            losses_by_cost_ratio(
                self.distribution, np.asarray(self.threshold), self.loss, list(self.regret), self.break_even
            )
            if isinstance(self.loss, TwoSided) and min(ends(loss)[1] for loss in self.expected_loss.values()) > 0
            else None,
            self.distribution.chart(Mark(f"threshold: {self._limit()}", x=self.threshold)),
        ]
        return [chart for chart in found if chart]

    def panel(self) -> Panel | None:
        if isinstance(self.action, np.ndarray):
            return None
        return decision_panel(self.distribution, float(self.threshold), self.loss, list(self.expected_loss))

    def _verdict(self) -> str:
        priors, costs = bool(self.distribution.laws.axes), bool(ranged(self.loss).axes)
        varying = " and ".join(name for name, varies in (("prior", priors), ("cost", costs)) if varies)
        if self.action == IMPASSE:
            if not varying or not max(self.regret.values()):
                return "Impasse: the two actions have the same expected cost."
            return f"Impasse: the better action depends on the {varying}, within the ranges that you gave."
        is_unnamed = tuple(self.expected_loss) == SIDES
        meaning = f" (act as if {self._state(above=self.action == 'above')})" if is_unnamed else ""
        scope = f" for every {varying} in your ranges" if varying else ""
        return f"Decision: {self.action}{meaning}. It has the lower expected cost{scope}."

    def _turning_point(self) -> list[str]:
        low, high = ends(self.break_even)
        if not (isinstance(self.loss, TwoSided) and high > 0 and low < np.inf):
            return []
        dear, cheap, stated, break_even = CostRatio.of(self.loss, list(self.expected_loss), self.break_even)
        depending = " (depending on the prior)" if isinstance(self.break_even, Range) else ""
        return [
            f'"{cheap}" is better when a wrong "{dear}" costs more than {words.number(break_even)} times as '
            f'much as a wrong "{cheap}"{depending}; you said {words.number(stated)}.'
        ]

    def _limit(self) -> str:
        return "its threshold" if np.ndim(self.threshold) else words.stated(self.threshold)

    def _state(self, *, above: bool) -> str:
        return f"{self.distribution.subject.name} is {'above' if above else 'at most'} {self._limit()}"

    def _when_wrong(self, name: str, *, over: bool) -> str:
        cost = self.loss.in_words(over=over, gap=f"{'below' if over else 'above'} {self._limit()}")
        return f'"{name}" is wrong if {self._state(above=not over)}; that costs {cost}.'

    def _group_table(self) -> Table:
        columns = {"action": Cells(self.action), "chance above": Cells(self.probability_above, words.percent)}
        if np.ndim(self.threshold):
            columns = {"threshold": Cells(self.threshold, words.stated)} | columns
        columns |= price_columns(self.loss, [f'cost of a wrong "{name}"' for name in self.expected_loss])
        columns |= cost_columns(self.expected_loss)
        if np.any(self.action == IMPASSE):
            columns["safest"] = Cells(self.safest)
        return Table(columns, self.basis.grouping)


@ignore_float_errors
def decide(
    distribution: object,
    threshold: ArrayLike | Mapping[Any, float],
    loss: Loss,
    *,
    names: Mapping[str, str] | None = None,
) -> Decision:
    """Choose between acting as if a quantity were above a threshold and as if it were not.

    A value equal to the threshold counts as below. The size of an error is the distance from the threshold. The action
    of least posterior expected loss is chosen (Longford, sections 1.7 and 2.5).

    Args:
        distribution: From a fit, from SciPy, or `Draws`.
        threshold: One number, or one for each group: a list in their order, or a dict or series by key.
        loss: `over` prices a wrong "above" and `under` a wrong "below". They too may differ by group.
        names: Your words for the actions, as in `{"above": "stop", "below": "continue"}`.

    Returns:
        A `Decision`: the action of least posterior expected loss, and what each action is expected to cost.

    Raises:
        InputError: If thresholds or costs do not pair off with the groups, or the expected loss is infinite.

    Examples:
        >>> rate = pre.Poisson().from_summary(events=87, exposure=10).posterior("rate")
        >>> pre.decide(rate, 10, losses.Linear(under=pre.between(20, 50))).action
        'impasse'
    """
    distribution, actions = as_distribution(distribution), _action_names(names)
    loss, threshold = (
        loss_for(distribution, loss),
        by_group(distribution.subject.basis.grouping, "threshold", threshold),
    )
    at = distribution.checked("threshold", threshold, checks.positive if loss.needs_positive else checks.finite)
    box = stakes(distribution, loss)

    def figures(stake: tuple[Law, Loss]) -> list[Array]:
        cut, settled_loss = Cut(stake[0], at), stake[1]
        units = settled_loss.unit_sides(cut)
        above, below = settled_loss.priced(units)
        ratio = np.where(units[0] == units[1], 1, units[0] / units[1])
        return [above, below, lean(above, below), above - below, cut.tails[1], ratio]

    if box.axes:  # refuse an infinite loss before the search
        finite_basis(distribution, np.isfinite(sum(figures(box.middle())[:2])), type(loss).__name__)
    above, below, leaning, excess, chance, ratio = extremes(box, figures)
    basis = finite_basis(distribution, np.isfinite(above[1] + below[1]), type(loss).__name__)
    usable, any_range, prior_range = basis.usable, bool(box.axes), bool(distribution.laws.axes)
    regrets = [np.where(usable, np.maximum(most, 0), np.nan) for most in (excess[1], -excess[0])]
    return Decision(
        action=named(actions, np.where(leaning[0] > TIE / 2, 0, np.where(leaning[1] < -TIE / 2, 1, 2)), usable),
        threshold=unwrapped(at.copy()),
        probability_above=as_figure(chance, usable, is_range=prior_range),
        expected_loss={
            name: as_figure(pair, usable, is_range=any_range)
            for name, pair in zip(actions, (above, below), strict=True)
        },
        break_even=as_figure(ratio, usable, is_range=prior_range if isinstance(loss, TwoSided) else any_range),
        regret=dict(zip(actions, map(unwrapped, regrets), strict=True)),
        safest=named(actions, regrets[1] < regrets[0], usable),
        distribution=distribution,
        loss=loss,
        basis=basis,
    )


def _action_names(names: Mapping[str, str] | None) -> list[str]:
    if names is None:
        return list(SIDES)
    if not isinstance(names, Mapping) or set(names) != set(SIDES):
        raise InputError('names must name both actions, as in {"above": "stop", "below": "continue"}.')
    return checked_actions([names[side] for side in SIDES])
