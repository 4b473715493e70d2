"""Which group the next unit should go to, or come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from predecide.analyses.comparison.candidates import Candidates, highest, in_rows
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, with_fields
from predecide.core.errors import InputError
from predecide.core.ranged import fixed, ranged, settled
from predecide.core.ranges import Figure, Range
from predecide.decisions import losses
from predecide.decisions.stakes import IMPASSE, checked_loss, stakes
from predecide.distributions.contrasts.lineup import Lineup
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.law import Cut, Law
from predecide.models.fit import Fit, range_in_words
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table, entry
from predecide.present.result import Result

NEXT_VALUE = methodcaller("predictive")


@dataclass(frozen=True, eq=False, repr=False)
class Allocation(Result):
    """The group whose next value suits best.

    Attributes:
        choice: Its key; "impasse" if that changes within the ranges of a prior or a loss.
        safest: The group that is never far behind the best, anywhere in the ranges.
        groups: The sorted keys of the groups that were considered.
        expected_loss: With a target, the expected cost of each group's miss; else None.
        probability: With a range, each group's chance of a value in it; else None.
    """

    choice: Any
    safest: Any
    groups: list[Any] = field(metadata=NOT_EXPORTED)
    expected_loss: Figure
    probability: Figure
    goal: str = field(metadata=NOT_EXPORTED)
    loss: losses.Loss | None = field(metadata=NOT_EXPORTED)

    @property
    def skipped(self) -> Mapping[Any, str]:
        """Why each group that was left out has no answer, by key."""
        return self.basis.skipped

    def columns(self) -> dict[str, Any]:
        chosen = [key == self.choice for key in self.groups]
        figures = {"expected_loss": self.expected_loss, "probability": self.probability, "chosen": chosen}
        return as_columns(figures, self.basis.grouping)

    def _scores(self) -> tuple[str, Cells]:
        if self.probability is None:
            return f"expected cost of missing {self.goal}", Cells(self.expected_loss)
        return f"chance of a value {self.goal}", Cells(self.probability, words.percent)

    def report(self) -> Report:
        (heading, cells), safest = self._scores(), words.label(self.safest)
        if isinstance(cells.values, Range) and self.choice == IMPASSE:
            answer = [
                "Impasse: the best group for the next value changes within the ranges that you gave.",
                f'If you must choose now: "{safest}". It is the one that is never far behind the best.',
            ]
        else:
            score = cells.style(entry(cells.values, self.groups.index(self.safest)))
            extreme = "least" if self.probability is None else "greatest"
            answer = [f'Choose "{safest}". Its next value has the {extreme} {heading}: {score}.']
        costs = [
            f"A value {side} the target costs {self.loss.in_words(over=side == 'above', gap=f'{side} {self.goal}')}."
            for side in ("above", "below")
            if self.loss is not None
        ]
        return Report(answer, [Table({heading: cells}, self.basis.grouping)], costs, basis=self.basis)

    def chart(self) -> Chart:
        heading, cells = self._scores()
        title = "Which group suits the next value best"
        return Ranked(title, heading, self.groups, cells.values, x_scale="linear" if self.loss else "percent")


@ignore_float_errors
def allocate(
    fit: Fit | Mapping[Any, Fit],
    *,
    target: float | None = None,
    loss: losses.Loss | None = None,
    above: float | None = None,
    below: float | None = None,
    pooled: bool = False,
) -> Allocation:
    """Pick the group whose next value comes closest to a target, or is most likely to fall in a range.

    Each group is judged by its posterior predictive distribution (Geisser, section 5.2).

    Args:
        fit: A fit with `by=` groups, or a dict of name: fit. The first group wins a tie.
        target: The value that is wanted.
        loss: What a miss costs; `over` prices a value above the target. By default `losses.Quadratic()`.
        above: In place of a target, a limit that the value should be strictly above.
        below: Likewise; it may be given with `above`.
        pooled: Whether Normal groups share one unknown variance.

    Returns:
        An `Allocation`, with the `choice` and each group's expected loss or probability.

    Examples:
        >>> makers = {
        ...     "A": pre.Normal().from_summary(n=10, mean=997.4, sd=1.2),
        ...     "B": pre.Normal().from_summary(n=15, mean=1001.5, sd=3.0),
        ... }
        >>> pre.allocate(makers, target=1000).choice, pre.allocate(makers, above=998, below=1002).choice
        ('A', 'B')
    """
    if (target is None) == (above is None and below is None):
        raise InputError("Give either target=, or a range with above=, below= or both; but not both kinds.")
    candidates = Candidates.of(fit, pooled=pooled)
    if target is not None:
        return _closest(candidates, target, losses.Quadratic() if loss is None else checked_loss(loss))
    if loss is not None:
        raise InputError("loss prices a miss of target=. With a range it has no effect, so leave it out.")
    return _most_likely(candidates, above, below)


def _most_likely(candidates: Candidates, above: float | None, below: float | None) -> Allocation:
    low, high = (
        None if limit is None else floats(checks.number.one(name, limit))
        for name, limit in (("above", above), ("below", below))
    )
    if low is not None and high is not None and low >= high:
        raise InputError("No value is both above and below those limits: above must be less than below.")
    chances = methodcaller("each", lambda law: law.inside(low, high)[0])
    found = highest(candidates.lineups(NEXT_VALUE), chances, candidates.keys)
    groups, goal = list(candidates.keys.keys), range_in_words(low, high)
    return Allocation(found.winner, found.safest, groups, None, found.scores, goal, None, basis=candidates)


def _closest(candidates: Candidates, target: float, loss: losses.Loss) -> Allocation:
    aim = floats((checks.positive if loss.needs_positive else checks.finite).one("target", target))
    prices = in_rows(ranged(loss))

    def savings(stake: tuple[Lineup, losses.Loss]) -> Array:
        """The negative of each group's expected cost, so that the highest wins."""
        lineup, priced = stake
        return -lineup.each(partial(_expected_miss, priced, aim))

    box = candidates.lineups(NEXT_VALUE).join(prices)
    unbounded = np.asarray(~np.isfinite(savings(box.middle())).all(axis=1))
    candidates = candidates.without(
        unbounded, f"the expected loss is infinite under {type(loss).__name__}; it needs more data or a gentler loss"
    )
    found = highest(candidates.lineups(NEXT_VALUE).join(prices), savings, candidates.keys)
    costs = Range(-found.scores.high, -found.scores.low) if isinstance(found.scores, Range) else -found.scores
    groups = list(candidates.keys.keys)
    return Allocation(found.winner, found.safest, groups, costs, None, words.stated(aim), loss, basis=candidates)


def _expected_miss(loss: losses.Loss, target: Array, law: Law) -> Array:
    """The expected loss when the value is the estimate and the target is the truth: the reverse of the usual roles."""
    match loss:
        case losses.Sum(terms):
            return floats(sum(_expected_miss(term, target, law) for term in terms))
        case losses.Scaled(inner, factor):
            return settled(factor) * _expected_miss(inner, target, law)
        case losses.Linex(a):
            return with_fields(loss, a=-settled(a)).expected(law, target)
        case losses.Constant():
            return settled(loss.over) * law.sf(target) + settled(loss.under) * law.tails_before(target)[0]
        case losses.Power():
            short, excess = Cut(law, target).moments(loss.order)
            unit = target**loss.order if loss.relative else 1
            return floats((settled(loss.over) * excess + settled(loss.under) * short) / unit)
        case losses.Multiplicative():
            stakes(Distribution(fixed(law), Subject("the next value")), loss)  # refuses a value that can be 0 or less
            return with_fields(loss, over=loss.under, under=loss.over).expected(law, target)
    return loss.average(law, lambda value: loss.cost(value, target))
