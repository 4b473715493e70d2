"""The best of any number of actions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias, overload

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, leading, shape_of, unwrapped
from predecide.core.choices import Better
from predecide.core.errors import InputError, listed
from predecide.core.groups import Groups
from predecide.core.ranged import Ranged, fixed, ranged, settled
from predecide.core.ranges import Figure, Plausible, Range, ends
from predecide.decisions.outcomes import OutcomeChoice, choose_by_outcome
from predecide.decisions.prices import paired, price
from predecide.decisions.stakes import (
    IMPASSE,
    TIE,
    checked_actions,
    cost_cells,
    cost_columns,
    finite_basis,
    named,
    tally,
    way_out,
)
from predecide.distributions.breaks import expect_rough
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.families.atoms import Empirical
from predecide.distributions.given import as_distribution
from predecide.distributions.law import Law
from predecide.numerics.box import as_figure, minimax
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

Cost: TypeAlias = Callable[[Array], Any] | Plausible | tuple[Plausible, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Result):
    """The action that costs least.

    Attributes:
        action: The action that beats every other under each plausible prior and cost, else "impasse".
        expected_loss: Of each action, by name.
        value_of_perfect_information: What it would save, on average, to learn the truth before acting.
        regret: The most that each action can cost beyond the best one, anywhere in the ranges.
        safest: The action with the least regret.
    """

    action: Any
    expected_loss: dict[str, Figure]
    value_of_perfect_information: Figure
    regret: dict[str, float | Array]
    safest: Any

    def report(self) -> Report:
        names = list(self.expected_loss)
        if isinstance(self.action, np.ndarray):
            costs = cost_columns(self.expected_loss)
            table = Table({"action": Cells(self.action), **costs, "safest": Cells(self.safest)}, self.basis.grouping)
            return Report([f"Choices ({tally(self.action, names)})."], [table], basis=self.basis)
        answer = [f"Choose: {self.action}. It has the least expected cost."]
        if self.action == IMPASSE:
            answer = [
                "Impasse: no action is cheaper than all the others throughout.",
                way_out(self.safest, self.regret),
            ]
        table = Table({"action": Cells(names), "expected cost": cost_cells(list(self.expected_loss.values()))})
        worth = (
            f"Learning the truth before acting would save {words.number(self.value_of_perfect_information)} on average."
        )
        return Report(answer, [table], [worth], basis=self.basis)

    def chart(self) -> Chart:
        if not isinstance(self.action, np.ndarray):
            low, high = np.array([ends(loss) for loss in self.expected_loss.values()]).T
            return Ranked(
                "The action with the lowest cost is the best",
                "expected cost",
                list(self.regret),
                Range(low, high),
                marks=[Mark("", x=0.0)],
            )
        keys = (self.basis.grouping or Groups.numbered(self.action.size)).labels
        least = np.array([ends(loss)[1] for loss in self.expected_loss.values()]).min(axis=0)
        return Ranked("The best action for each group", "expected cost", keys, least, kinds=self.action.tolist())


@dataclass(frozen=True)
class _Action:
    """A loss: a function of the quantity, a number, or a number for each state."""

    name: str
    cost: Cost

    def at(self, x: Array) -> Array:
        if callable(self.cost):
            return checks.vectorised(f'The loss of "{self.name}"', self.cost, x)
        if isinstance(self.cost, tuple):
            return floats(sum(np.where(x == state, settled(cost), 0) for state, cost in enumerate(self.cost)))
        return settled(self.cost) + np.zeros_like(x)


@overload
def choose(distribution: object, actions: Any) -> Choice: ...
@overload
def choose(distribution: object, *, better: Better) -> OutcomeChoice: ...
@ignore_float_errors
def choose(distribution: object, actions: Any = None, *, better: Better | None = None) -> Choice | OutcomeChoice:
    """Choose the action with the least expected loss, or with the best expected outcome. A gain is a negative loss.

    This is the Bayes action (Geisser, section 3.4; Longford, section 1.7).

    Args:
        distribution: Of the quantity that the losses depend on; or a dict of state to probability; or with
            `better`, `Draws` with a column for the outcome of each action.
        actions: A dict of name to loss, which is a number or a function that takes an array of the quantity. With
            states, each loss is a dict of state to number, or `actions` is a pandas frame with a row for each action.
            Any number may be a range, and with groups a number may be one for each.
        better: In place of `actions`: whether a "higher" or a "lower" outcome is better.

    Returns:
        A `Choice`, or with `better` an `OutcomeChoice`. Both have `action` and `value_of_perfect_information`.

    Raises:
        InputError: If there are fewer than two actions, or an expected loss is infinite.

    Examples:
        >>> rate = pre.Binomial().from_summary(successes=7, trials=100).posterior("rate")
        >>> pre.choose(rate, {"ship": lambda p: 1000 * p, "inspect": lambda p: 40 + 300 * p, "scrap": 75}).action
        'inspect'
        >>> pre.choose(pre.Draws({"safe": 3, "bold": [2, 1, 0, 21]}), better="higher").action
        'bold'
    """
    if (actions is None) == (better is None):
        raise InputError(
            'Give either actions, a dict of name to loss; or better="higher" or "lower", with Draws of the outcomes.'
        )
    if better is not None:
        return choose_by_outcome(distribution, better)
    if hasattr(actions, "iterrows"):
        checked_actions(list(actions.index))
        actions = actions.to_dict("index")
    names = checked_actions(list(checks.instance("actions", actions, Mapping, "a dict of name to loss")))  # type: ignore[type-abstract]
    states = list(distribution) if isinstance(distribution, Mapping) else None
    quantity = _over_states(distribution) if isinstance(distribution, Mapping) else as_distribution(distribution)
    options = tuple(_Action(name, _checked_cost(name, actions[name], states)) for name in names)
    options = paired(options, quantity.subject.basis.grouping, quantity.shape)
    laws = quantity.laws.remembering()
    box: Ranged[tuple[Law, Sequence[_Action]]] = laws.join(ranged(options)).unordered()

    law, middling = box.middle()
    typical, gross = np.split(_expected(law, middling, lambda costs: [*costs, *map(np.abs, costs)]), 2)
    finite_basis(quantity, np.isfinite(np.abs(typical).max(axis=0)), "one of the actions")  # refuse before the search
    # The size of the sums behind a close call. Gains may cancel losses, and leave nothing but their rounding.
    rounding = TIE * np.take_along_axis(gross, np.argsort(typical, axis=0)[:2], axis=0).max(axis=0)

    # The value of information is a difference of expected losses, so far tails that do not move those need no digits.
    is_quick = law.quick is not law and not np.any(np.abs(_expected(law.quick, middling) - typical) > TIE * gross)

    def wastes(stake: tuple[Law, Sequence[_Action]]) -> list[Array]:
        law, options = stake
        return list(_expected(law.quick if is_quick else law, options, _wastes))

    least, most, leads = np.split(minimax(box, lambda stake: _losses(*stake), _goals), 3)
    information = minimax(laws.join(ranged(_flat_ranges_merged(options))).unordered(), wastes, _least_waste)
    costs, leads = list(zip(least, -most, strict=True)), -leads
    basis = finite_basis(quantity, np.isfinite(np.abs(costs).max(axis=(0, 1))), "one of the actions")
    usable, is_range = basis.usable, bool(box.axes)
    return Choice(
        action=named(names, np.where(leads.min(axis=0) < -rounding, leads.argmin(axis=0), len(names)), usable),
        expected_loss={
            name: as_figure(pair, usable, is_range=is_range) for name, pair in zip(names, costs, strict=True)
        },
        value_of_perfect_information=as_figure((information[0], -information[1]), usable, is_range=is_range),
        regret={
            name: unwrapped(np.where(usable, np.maximum(lead, 0), np.nan))
            for name, lead in zip(names, leads, strict=True)
        },
        safest=named(names, leads.argmin(axis=0), usable),
        basis=basis,
    )


def _expected(law: Law, options: Sequence[_Action], of: Callable[[list[Array]], list[Array]] = list) -> Array:
    """The expected losses, or functions `of` them, on a new first axis. One integral finds the law's quantiles once."""

    def rows(x: Array) -> list[Array]:
        return of([option.at(x) for option in options])

    typical = rows(law.rough_location_scale()[0])
    place = leading(np.arange(len(typical)), shape_of(*typical, np.empty(law.shape)))
    return expect_rough(law, lambda x: np.select([place == each for each in place.flat], rows(x)))


def _losses(law: Law, options: Sequence[_Action]) -> list[Array]:
    """The expected losses. A flat cost is its own, so its range does not multiply the integrals."""
    varying = [option for option in options if callable(option.cost) or isinstance(option.cost, tuple)]
    found = dict(zip((option.name for option in varying), _expected(law, varying) if varying else (), strict=True))
    centre = law.rough_location_scale()[0]
    return [found[option.name] if option.name in found else option.at(centre) for option in options]


def _wastes(costs: list[Array]) -> list[Array]:
    """What each action costs beyond the best one for the truth."""
    least = reduce(np.minimum, costs)
    return [cost - least for cost in costs]


def _flat_ranges_merged(options: Sequence[_Action]) -> tuple[_Action, ...]:
    """Of flat costs only the least bears on the value of information. One range for it spares a search their kinks."""
    flat = np.array([ends(option.cost) for option in options if isinstance(option.cost, Range)])
    others = tuple(option for option in options if not isinstance(option.cost, Range))
    return (*others, _Action("", Range(*flat.min(axis=0)))) if flat.size else others


def _least_waste(wastes: Array) -> list[Array]:
    """Both ends of it. It is the value of perfect information."""
    return [wastes.min(axis=0, keepdims=True), -wastes]


def _goals(costs: Array) -> list[Array]:
    """Both ends of each expected loss, and its greatest lead over the best rival's.

    Ranges of loss may overlap though one action always wins.
    """
    leads = np.stack([cost - np.delete(costs, place, axis=0).min(axis=0) for place, cost in enumerate(costs)])
    return [*costs[:, None], *-costs[:, None], *-leads[:, None]]


def _over_states(probabilities: Mapping[Any, Any]) -> Distribution:
    masses = checks.weights("The probabilities of the states", list(probabilities.values()))
    return Distribution(fixed(Empirical(floats(np.arange(len(masses))), masses)), Subject("the state"))


def _checked_cost(name: str, cost: Any, states: Sequence[Any] | None) -> Cost:
    what = f'The loss of "{name}"'
    if states is None or not (isinstance(cost, Mapping) or callable(cost)):
        return cost if callable(cost) else price(what, cost, checks.finite)  # type: ignore[no-any-return]
    if callable(cost) or set(cost) != set(states):
        raise InputError(
            f"{what} must be a dict with a number for each of these states, and no other: {listed(states)}."
        )
    return tuple(checks.finite.plausible(f'{what} in state "{state}"', cost[state]) for state in states)
