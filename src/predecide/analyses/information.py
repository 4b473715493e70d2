"""What it would be worth to learn each uncertain input before choosing."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.choices import Better
from predecide.core.errors import InputError, unknown_name
from predecide.data.columns import Column
from predecide.data.tables import column_names, columns_of
from predecide.decisions.outcomes import OutcomeChoice, choose_by_outcome, gains_of
from predecide.distributions.draws import Draws, several
from predecide.present import words
from predecide.present.charts import Chart, Mark, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

KNOTS = (2, 4, 7, 12, 20)  # of each input's spline; two make it a straight line
FEWEST_DRAWS = 50
DRAWS_PER_TERM = 10
PENALTY = 1.4  # on each term, which curbs the overfitting of generalized cross-validation
MOST_TERMS, MOST_CELLS = 150, 3 * 10**7
MOST_CATEGORIES = 50


@dataclass(frozen=True, eq=False, repr=False)
class InformationValue(Result):
    """What learning before acting is expected to gain, in the units of the outcomes.

    Attributes:
        action: The best action on what is known now.
        perfect: The expected value of perfect information (EVPI): of learning everything.
        partial: The value of learning only one input, or one set of them (EVPPI), by name.
    """

    action: Any
    perfect: float
    partial: dict[str, float]
    choice: OutcomeChoice = field(metadata=NOT_EXPORTED)

    def _values(self) -> dict[str, float]:
        return {"(everything)": self.perfect} | dict(sorted(self.partial.items(), key=lambda item: -item[1]))

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name not in ("groups", "skipped")}

    def columns(self) -> dict[str, Any]:
        return {"input": list(self._values()), "value": list(self._values().values())}

    def report(self) -> Report:
        answer = [f"Learning everything before acting is worth {words.number(self.perfect)}.", self.choice.verdict()]
        if not self.partial:
            return Report(answer, basis=self.basis)
        if max(self.partial.values()) > 0:
            top = max(self.partial, key=self.partial.__getitem__)
            answer[0] += f' The input most worth learning is "{top}", at {words.number(self.partial[top])}.'
        values = floats(list(self._values().values()))
        columns = {"input": Cells(list(self._values())), "worth": Cells(values)}
        columns["share"] = Cells(values / (self.perfect or 1), "{:.0%}".format)
        notes = ["No study of an input can be worth more than its value here. The values do not add up."]
        return Report(answer, [Table(columns)], notes, basis=self.basis)

    def chart(self) -> Chart:
        values = self._values()
        title = "What it is worth to learn each input before acting"
        return Ranked(title, "expected gain", list(values), list(values.values()), marks=[Mark("", x=0.0)])


@ignore_float_errors
def value_of_information(
    outcomes: Draws, *, better: Better, given: Any = None, sets: Mapping[str, Sequence[str]] | None = None
) -> InformationValue:
    """Find what it is worth to learn everything, or single inputs, before choosing among actions.

    The value of an input comes from a regression of the outcomes on it. The regression is a natural cubic spline,
    with products of splines for a set, and generalized cross-validation picks how far it may bend.

    Args:
        outcomes: `Draws` with a column for each action.
        better: Whether a "higher" or a "lower" outcome is better.
        given: A table, a dict or `Draws` with the inputs of the same draws, row by row. Text is taken as categories.
        sets: Columns of `given` that would be learnt together, by a name for each set.

    Returns:
        An `InformationValue`, with `perfect` and `partial`.

    Raises:
        InputError: If `given` has blanks or another number of rows, or there are fewer than 50 draws for it.

    Examples:
        >>> price = np.linspace(-1, 2, 301)
        >>> outcomes = pre.Draws({"wait": 0, "build": price})
        >>> found = pre.value_of_information(outcomes, better="higher", given={"price": price})
        >>> round(found.perfect, 3), round(found.partial["price"], 3)
        (0.168, 0.168)
    """
    choice = choose_by_outcome(several("outcomes", outcomes), better)
    inputs, perfect = _inputs(given, len(outcomes.weights)), choice.value_of_perfect_information
    gains = gains_of(outcomes, better)
    best = int(np.argmin(list(choice.expected_loss.values())))
    kept = outcomes.weights > 0
    leads, weights = np.delete(gains - gains[:, [best]], best, axis=1)[kept], outcomes.weights[kept]
    if inputs and 1 / np.sum(weights**2) < FEWEST_DRAWS - 1e-6:
        raise InputError(f"Valuing an input takes a regression, which needs draws worth {FEWEST_DRAWS} or more.")
    partial = {}
    for name, columns in _sets(inputs, sets).items():
        expected = _smoothed(leads, [inputs[column][kept] for column in columns], weights)
        partial[name] = min(float(weights @ np.maximum(expected.max(axis=1), 0)), perfect)
    return InformationValue(choice.action, perfect, partial, choice, basis=choice.basis)


def _inputs(given: Any, size: int) -> dict[str, Array]:
    """Each input as numbers, or for categories as a column of indicators for each."""
    if given is None:
        return {}
    if isinstance(given, Draws):
        if given.groups is None:
            raise InputError('given must name its inputs, as in {"price": draws}.')
        given = dict(zip(map(words.label, given.groups), given.values.T, strict=True))
    return {name: _input(column, size) for name, column in columns_of(given, column_names(given)).items()}


def _input(column: Column, size: int) -> Array:
    title = column.origin.title
    if len(column) != size:
        raise InputError(f"{title} of given has {len(column):,} rows. It needs one for each of the {size:,} draws.")
    if column.is_numeric():
        if (broken := ~np.isfinite(values := column.numbers())).any():
            raise column.origin.fault(broken, "it is blank or infinite", "Every draw needs its inputs.")
        return values
    codes, keys = column.labels()
    if len(keys) > MOST_CATEGORIES:
        raise InputError(f"{title} of given has {len(keys):,} categories, and the limit is {MOST_CATEGORIES}.")
    return floats(codes[:, None] == np.arange(1, len(keys)))


def _sets(inputs: Mapping[str, Array], sets: Any) -> dict[str, list[str]]:
    found = {name: [name] for name in inputs}
    if sets is None:
        return found
    if not inputs or not isinstance(sets, Mapping):
        raise InputError('sets needs given=, and must be a dict of its columns, such as {"market": ["price", "size"]}.')
    for name, columns in sets.items():
        if name in found or not isinstance(columns, list | tuple) or not columns:
            raise InputError(f"The set {name!r} must be a list of columns, under a name that no column has.")
        for column in (column for column in columns if column not in inputs):
            raise unknown_name("input", column, inputs)
        found[name] = list(dict.fromkeys(columns))
    return found


def _smoothed(leads: Array, inputs: Sequence[Array], weights: Array) -> Array:
    """The expected lead of each action given the inputs, under the design that cross-validates best."""
    size, root = 1 / np.sum(weights**2), np.sqrt(weights)[:, None]
    best = np.broadcast_to(weights @ leads, leads.shape)
    least = weights @ (leads - best) ** 2 / (1 - 1 / size) ** 2
    for design in _designs(inputs, min(size / DRAWS_PER_TERM, MOST_TERMS, MOST_CELLS / len(weights))):
        terms = _independent(root * design)
        fitted = terms @ (terms.T @ (root * leads)) / root
        score = weights @ (leads - fitted) ** 2 / (1 - PENALTY * terms.shape[1] / size) ** 2
        best, least = np.where(score < least, fitted, best), np.minimum(score, least)
    return floats(best)


def _independent(design: Array) -> Array:
    """Orthonormal columns with the same span: splines of tied or related inputs repeat each other."""
    columns, sizes, _ = np.linalg.svd(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300), full_matrices=False)
    return floats(columns[:, sizes > 1e-9 * sizes[0]])


def _designs(inputs: Sequence[Array], most: float) -> Iterator[Array]:
    """Ever more flexible designs: additive splines, then with products of pairs, then with products of all."""
    ones, lines = np.ones((len(inputs[0]), 1)), [_spline(each, 2) for each in inputs]
    for knots in KNOTS:
        splines = [_spline(each, knots) for each in inputs]
        additive = [[each] for each in splines]
        options = [additive]
        if len(inputs) > 1:
            options += [additive + list(map(list, itertools.combinations(each, 2))) for each in (lines, splines)]
        if len(inputs) > 2:
            options.append([[np.hstack([ones, each]) for each in splines]])
        for place, blocks in enumerate(options):
            terms = sum(np.prod([float(factor.shape[1]) for factor in block]) for block in blocks)
            if terms < most or (knots == 2 and place == 0 and terms < len(ones) / 2):
                yield np.hstack([ones, *(reduce(_products, block) for block in blocks)])


def _products(first: Array, second: Array) -> Array:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _spline(values: Array, count: int) -> Array:
    """A natural cubic spline with knots at quantiles. It is straight in the tails, where the draws are few."""
    if values.ndim == 2:
        return values
    x = (values - values.mean()) / (values.std() or 1)
    knots = np.unique(x)
    if len(knots) > count:
        knots = np.unique(np.quantile(x, np.linspace(0.005, 0.995, count)))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([x, slopes[:, :-1] - slopes[:, -1:]])
