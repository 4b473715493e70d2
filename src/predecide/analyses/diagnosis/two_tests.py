"""Which of two tests to give, or both, in which order, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.diagnosis import rules
from predecide.analyses.diagnosis.inputs import (
    FLAT,
    checked_draws,
    checked_sample,
    constant_loss,
    one_prevalence,
    prevalence_prior,
)
from predecide.analyses.diagnosis.one_test import figures_of
from predecide.analyses.diagnosis.population import LatentClassPrior, Rates, Split, both_means
from predecide.analyses.diagnosis.rules import Prices
from predecide.analyses.diagnosis.separate_samples import after_partial_results, after_separate_samples
from predecide.analyses.stated import Stated
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors, with_fields
from predecide.core.choices import Vary
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, fixed, ranged, together
from predecide.core.ranges import Figure, Plausible, Range, ends
from predecide.decisions.losses import Constant
from predecide.decisions.stakes import IMPASSE, checked_actions
from predecide.numerics.box import corners, figures_over
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

ACCURACIES = ("sensitivity", "specificity", "ppv", "npv", "risk_if_negative")
SAMPLE_KINDS = "positives and screened, screened_with_both, or screened_in_sequence"
IN_SEQUENCE = np.array([0, 1, 2, 2])  # what is seen of each joint result if the second test follows a positive first


class Setting(NamedTuple):
    """All that the loss of a rule depends on."""

    rates: Ranged[Rates]
    loss: Constant
    costs: Prices
    names: tuple[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class TwoTests(Result):
    """The rule that costs least. The tables are by rule.

    Attributes:
        action: The rule that is best or tied under every plausible prevalence and cost, else "impasse".
        prevalence: Its posterior mean.
        expected_loss: For one person, from errors and from testing.
        test_cost: From testing alone.
        sensitivity: Of each of the eight rules that test, as are the next four. They are as for `Screening`.
            A predictive value is nan, and the text says so, if the tables rule out the call that it follows.
        regret: The most that each rule can cost beyond the best one, anywhere in the ranges.
        safest: The rule with the least regret.
        standard_error: Of the prevalence, if a sample for each test made simulation necessary; else 0.
    """

    action: str
    prevalence: Figure
    expected_loss: dict[str, Figure]
    test_cost: dict[str, Figure]
    sensitivity: dict[str, Figure]
    specificity: dict[str, Figure]
    ppv: dict[str, Figure]
    npv: dict[str, Figure]
    risk_if_negative: dict[str, Figure]
    regret: dict[str, float]
    safest: str
    standard_error: float
    setting: Setting = field(metadata=NOT_EXPORTED)

    @ignore_float_errors
    def regions(self, vary: Vary = "prevalence") -> list[tuple[str, float, float]]:
        """The best rule as "prevalence", "over" or "under" varies, as (rule, low, high) in rising order.

        Only the thing that varies may be a range.

        Returns:
            A list of (rule, low, high).
        """
        checks.word("vary", vary, Vary)
        asker = f"Apart from {vary}, regions"
        boxed, loss, costs, _ = self.setting
        costs = ranged(costs).single(asker)
        if vary == "prevalence":
            rates = boxed.middle()
            at_ends = Rates.independent(floats([[0, 1], [1, 0]]), rates.cases, rates.controls)
            start, other = _stacked(rules.expected_losses(at_ends, ranged(loss).single(asker), costs)).T
        else:
            rates, free = boxed.single(asker), ranged(with_fields(loss, **{vary: 0.0})).single(asker)
            unit = with_fields(loss, **{"over": 0.0, "under": 0.0, vary: 1.0})
            start = floats(rules.expected_losses(rates, free, costs))
            other = floats(rules.expected_losses(rates, unit, Prices((0, 0), None, None)))
        names = list(self.expected_loss)
        stretches = rules.envelope(start, other, bounded=vary == "prevalence")
        return [(names[rule], low, high) for rule, low, high in stretches]

    def columns(self) -> dict[str, Any]:
        """A row for each rule."""
        names, tables = list(self.expected_loss), ("expected_loss", "test_cost", *ACCURACIES, "regret")
        rows = [as_columns({table: getattr(self, table).get(name) for table in tables}, None) for name in names]
        figures = {key: floats([row.get(key, [np.nan])[0] for row in rows]) for key in rows[0]}
        return {"rule": np.array(names), "best": np.array(names) == self.action, **figures}

    def report(self) -> Report:
        names, loss = list(self.expected_loss), self.setting.loss
        chosen = self.safest if self.action == IMPASSE else self.action
        meaning = rules.MEANINGS[names.index(chosen)].format(*self.setting.names)
        answer = [
            f'Best rule: "{chosen}". {meaning}.',
            f"Its expected cost, of errors and testing, is {words.number(self.expected_loss[chosen])} a person.",
        ]
        if self.action == IMPASSE:
            answer = [
                "Impasse: the best rule depends on the prevalence or a cost, within the ranges that you gave.",
                f'If you must choose now: "{chosen}". {meaning}.',
                f"It costs at most {words.number(self.regret[chosen])} a person more than the best rule.",
            ]
        columns = {
            "rule": Cells(names),
            "expected cost": Cells(list(self.expected_loss.values())),
            "of testing": Cells(list(self.test_cost.values())),
        }
        for heading, shares in {
            "sensitivity": self.sensitivity,
            "specificity": self.specificity,
            "PPV": self.ppv,
        }.items():
            columns[heading] = Cells([shares.get(name, np.nan) for name in names], words.share)
        notes = [
            f"A false positive costs {words.stated(loss.over)} and a false negative {words.stated(loss.under)}. "
            f"The prevalence is {words.percent(self.prevalence)}."
        ]
        if any(np.isnan(ends(value)[0]) for value in [*self.ppv.values(), *self.npv.values()]):
            notes.append("With these tables some rules always make the same call, so they lack a predictive value.")
        return Report(answer, [Table(columns)], notes, basis=self.basis)

    def chart(self) -> Chart:
        names = list(self.expected_loss)
        low, high = np.array([ends(cost) for cost in self.expected_loss.values()]).T
        kinds = ["best" if name == self.action else "safest" if name == self.safest else "other" for name in names]
        return Ranked(
            "What each rule costs",
            "expected cost a person, of errors and testing",
            names,
            Range(low, high) if np.any(low < high) else low,
            kinds=kinds,
            x_scale="log" if 0 < 30 * low.min() < high.max() else "linear",
        )


@ignore_float_errors
def two_tests(
    cases: ArrayLike,
    controls: ArrayLike,
    *,
    prevalence: object = None,
    loss: Constant = FLAT,
    cost: Sequence[Plausible] = (0, 0),
    cost_together: Plausible | None = None,
    cost_in_sequence: Sequence[Plausible] | None = None,
    prior: ArrayLike = 0.5,
    names: Sequence[str] = ("A", "B"),
    positives: Sequence[int] | None = None,
    screened: Sequence[int] | None = None,
    screened_with_both: ArrayLike | None = None,
    screened_in_sequence: ArrayLike | None = None,
    draws: int = 200_000,
    rng: object = None,
) -> TwoTests:
    """Find the cheapest way to use two tests, which need not be independent.

    Each table is 2 by 2: the rows are A positive and negative, the columns B positive and negative. Each rule's
    expected loss, with the cost of testing, is taken over the posterior (Geisser, sections 8.5 and 8.6).

    Args:
        cases: The results of people known to be cases: counts, or known chances that sum to 1.
        controls: The same for people known not to be.
        prevalence: As for `screening`. With an unverified sample it is the prior, by default Beta(½, ½).
        loss: `over` prices a false positive and `under` a false negative, beyond the right call.
        cost: The price of each test alone.
        cost_together: Of both at once; by default the sum.
        cost_in_sequence: The full price of A then B, and of B then A; by default the sum.
        prior: What is added to each count: one number, or a table for cases and one for controls.
        names: Of the two tests.
        positives: With `screened`, for each test, the positives in an unverified sample that had only that test.
        screened: The sizes of those two samples. If neither is 0, the answer is simulated.
        screened_with_both: Or the table of an unverified sample that had both tests. The answer is exact.
        screened_in_sequence: Or three counts from one in which B followed only a positive A: positive on both,
            positive on A and negative on B, and negative on A. The answer is exact.
        draws: The size of each batch of the simulation.
        rng: A seed or a generator for it.

    Returns:
        A `TwoTests`, with the best rule as its `action` and the figures of every rule.

    Examples:
        >>> loss = losses.Constant(over=300, under=400)
        >>> pre.two_tests([[80, 10], [6, 4]], [[1, 4], [9, 86]], prevalence=0.1, loss=loss, cost=(1, 4)).action
        'A then B if positive'
    """
    loss = constant_loss("two_tests", loss)
    at_once = None if cost_together is None else checks.non_negative.plausible("cost_together", cost_together)
    in_turn = None if cost_in_sequence is None else _prices("cost_in_sequence", cost_in_sequence)
    costs = Prices(_prices("cost", cost), at_once, in_turn)
    first, second = (checks.instance("Each of names", name, str, "text") for name in _pair("names", names))
    labels = checked_actions([rule.format(first, second) for rule in rules.CALLS])
    added = _added(prior)
    tables = _split("cases", cases, added[0]), _split("controls", controls, added[1])
    lines = {"Cases": _said(cases, tables[0]), "Controls": _said(controls, tables[1])}
    separate, joint = _samples(positives, screened, screened_with_both, screened_in_sequence)
    if prevalence is None and not separate and joint is None:
        raise InputError(f"Give the prevalence, or an unverified sample: {SAMPLE_KINDS}.")
    rate, error = one_prevalence(prevalence_prior(prevalence)), 0.0
    lines["Prevalence"] = rate.source
    size, generator = checked_draws(draws), checks.generator(rng)
    if not separate and joint is None:
        rates = rate.laws.map(lambda law: Rates.independent(both_means(law), tables[0].means(), tables[1].means()))
    else:
        beliefs = LatentClassPrior(Split.of(rate.laws.single("two_tests with an unverified sample")), *tables)
        if joint is None:
            means, error, effective = after_separate_samples(beliefs, separate, size, generator)
            lines |= _separate_in_words((first, second), separate, error, effective)
        else:
            had_both = len(joint) == len(IN_SEQUENCE)
            means = after_partial_results(beliefs, np.arange(4) if had_both else IN_SEQUENCE, joint)
            tests = "both tests" if had_both else f"{first} then {second} if positive"
            lines["Sample"] = f"{joint.sum():,.0f} screened with {tests}, true status unknown"
        rates = fixed(means)
    setting = Setting(rates, loss, costs, (first, second))
    return TwoTests(
        **_figures(setting, labels), standard_error=error, setting=setting, basis=Stated([rate.basis], lines=lines)
    )


def _stacked(figures: Sequence[Array]) -> Array:
    return floats(np.broadcast_arrays(*figures))


def _figures(setting: Setting, labels: Sequence[str]) -> dict[str, Any]:
    rates, loss, costs = setting.rates, ranged(setting.loss), ranged(setting.costs)
    box = together([rates, loss, costs])
    totals = figures_over(box, lambda stake: rules.expected_losses(*stake))
    # Differences between rules are linear in each range, so the corners decide.
    at_corners = _stacked(rules.expected_losses(*box.at(corners(box.axes, ())))).reshape(len(labels), -1)
    always = rules.cheapest(at_corners).all(axis=1)
    regret = np.where(always, 0, (at_corners - at_corners.min(axis=0)).max(axis=1))
    testing = figures_over(rates.join(costs), lambda stake: stake[1].per_person(stake[0]))

    def accuracy(name: str) -> dict[str, Figure]:
        def of_each(rates: Rates) -> list[Array]:
            return [figures_of(rules.as_one_test(rates, calls))[name] for calls in rules.CALLS.values()]

        found = figures_over(fixed(rates.middle()) if name in ACCURACIES[:2] else rates, of_each)
        return dict(zip(labels[: rules.RULES_THAT_TEST], found, strict=False))

    return {
        "action": labels[int(always.argmax())] if always.any() else IMPASSE,
        "prevalence": figures_over(rates, lambda each: [each.status[0]])[0],
        "expected_loss": dict(zip(labels, totals, strict=True)),
        "test_cost": dict(zip(labels, testing, strict=True)),
        **{name: accuracy(name) for name in ACCURACIES},
        "regret": dict(zip(labels, regret.tolist(), strict=True)),
        "safest": labels[int(rules.cheapest(regret).argmax())],
    }


def _samples(positives: Any, screened: Any, both: Any, in_sequence: Any) -> tuple[list[tuple[int, int]], Array | None]:
    """Unverified samples: one for each test, or joint totals of four results, or of three if in sequence."""
    if (positives is None) != (screened is None):
        raise InputError("Unverified samples need both positives and screened, each with an entry for each test.")
    if sum(kind is not None for kind in (screened, both, in_sequence)) > 1:
        raise InputError(f"Give one kind of sample, not both or all three: {SAMPLE_KINDS}.")
    if in_sequence is not None:
        if (totals := checks.count("screened_in_sequence", in_sequence)).shape != (3,):
            raise InputError(
                "screened_in_sequence must be three counts: positive on both tests, positive on the first and "
                "negative on the second, and negative on the first."
            )
        return [], totals
    if screened is None:
        return [], None if both is None else _table("screened_with_both", both, checks.count)
    return list(map(checked_sample, _pair("positives", positives), _pair("screened", screened))), None


def _separate_in_words(names: Sequence[str], samples: Sequence[Any], error: float, effective: float) -> dict[str, str]:
    each = [f"{name}: {found:,} positive of {size:,}" for name, (found, size) in zip(names, samples, strict=True)]
    lines = {"Samples": f"{'; '.join(each)}; true status unknown"}
    if effective:
        lines["Simulated"] = f"worth {effective:,.0f} draws; the prevalence has a standard error of {error:.2g}"
    return lines


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, list | tuple | np.ndarray) or np.asarray(value, dtype=object).shape != (2,):
        raise InputError(f"{name} must be a pair, with an entry for each test.")
    return value[0], value[1]


def _prices(name: str, value: object) -> tuple[Plausible, Plausible]:
    first, second = (checks.non_negative.plausible(name, price) for price in _pair(name, value))
    return first, second


def _table(name: str, value: object, rule: checks.Rule) -> Array:
    table = rule(name, value)
    if table.shape != (2, 2):
        raise InputError(f"{name} must be a 2 by 2 table, but its shape is {table.shape}.")
    return table.ravel()


def _added(prior: object) -> Array:
    added = checks.non_negative("prior", prior)
    if added.shape not in ((), (2, 2, 2)):
        raise InputError("prior must be one number, or a pair of 2 by 2 tables: for cases, then for controls.")
    return np.broadcast_to(added, (2, 2, 2)).reshape(2, 4)


def _split(name: str, value: object, added: Array) -> Split:
    table = _table(name, value, checks.non_negative)
    if not checks.count.holds(table).all():
        return Split(checks.weights(f"Unless it holds whole counts, {name}", table), known=True)
    if not (table + added).any():
        raise InputError(f"{name} has no counts, and prior adds none.")
    return Split(table + added, known=False)


def _said(table: ArrayLike, split: Split) -> str:
    if split.known:
        return "chances taken as known"
    size = floats(table).sum()
    return f"{size:,.0f} tested with both; prior worth {words.stated(round(split.values.sum() - size, 6))} more"
