"""A table that says, at each look at a study, whether to stop."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import checked_fit, refuse_groups
from predecide.analyses.comparison.contrasts import difference
from predecide.analyses.trials.boundaries.operating import Operating, chances_by_truth
from predecide.analyses.trials.claim import Standard, Stops, boundary_labels, chance_in_words, failing_first
from predecide.analyses.trials.families import in_one_family, kind_of
from predecide.analyses.trials.interim.interim import interim
from predecide.analyses.trials.interim.result import Interim
from predecide.analyses.trials.rules.exits import exits_at, exits_over
from predecide.analyses.trials.rules.null import Null, round_values
from predecide.analyses.trials.rules.schedule import Rule, Schedule
from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.distributions.distribution import Distribution
from predecide.distributions.given import as_distribution
from predecide.models.priors.prior import IntervalPrior, MixturePrior, Prior
from predecide.present import words
from predecide.present.charts import Chart, Layer, Line, Mark, Plane, Points, Scale
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

OUTSIDE = 1e-6  # the chance that a distribution of true values may give to impossible ones
SPREADS = np.array([-1.0, 0.0, 1.0, 2.0, 3.0, 4.0])  # true values to print, in standard errors from the claimed one
GAINS = (2.0, 3.0)  # the same for two arms, at each control value
PRINTED = 8  # the most control results at each look
BETWEEN_LOOKS = "This is not one of the planned looks. The design's error rates hold only if it stops at those."


@dataclass(frozen=True, eq=False, repr=False)
class Boundaries(Result):
    """When to stop a study. For a claim of "above", give up at `futility_at` or less and succeed at `efficacy_at` or
    more; for "below" both are reversed.

    Attributes:
        looks: The size of the control arm, or of the only one, at each look. The last is the final analysis.
        treated_looks: Those of the treated arm; None for one arm.
        probability: The posterior probability that the claim must reach at the end, if that is the rule.
        expected_loss: With `loss`, the expected cost of the whole plan, sampling included.
        claim: What the study is to show, in words.
    """

    looks: tuple[Any, ...]
    treated_looks: tuple[Any, ...] | None
    probability: float | None
    expected_loss: float | None
    claim: str
    _rule: Rule = field(metadata=NOT_EXPORTED)
    _null: Null = field(metadata=NOT_EXPORTED)
    _reasons: list[str] = field(metadata=NOT_EXPORTED)  # how the table was drawn up
    _terms: tuple[Standard, Stops] | None = field(metadata=NOT_EXPORTED)  # of a predictive rule
    _assurance: float | None = field(default=None, metadata=NOT_EXPORTED)
    basis: Schedule = field(kw_only=True, metadata=NOT_EXPORTED)

    @classmethod
    def of(
        cls,
        null: Null,
        rule: Rule,
        reasons: list[str],
        *,
        terms: tuple[Standard, Stops] | None = None,
        risk: float | None = None,
    ) -> "Boundaries":
        schedule, quantity = null.schedule, null.schedule.plan.kind.quantity
        sizes = [tuple(int(size) if size.is_integer() else size for size in each.tolist()) for each in schedule.sizes]
        subject = f"difference in {quantity}s ({' less '.join(schedule.names)})" if schedule.has_two_arms else quantity
        claim = f"the {subject} is {'above' if null.upward else 'below'} {words.stated(null.value)}"
        level = terms[0].level if terms and not terms[0].tested else None
        treated = sizes[0] if schedule.has_two_arms else None
        return cls(sizes[-1], treated, level, risk, claim, rule, null, reasons, terms, basis=schedule)

    @property
    def futility_at(self) -> tuple[Any, ...]:
        """For each look a total, or for `Normal` a running mean; None where no result stops.

        With two arms each is a tuple of the treated arm's, one for each result in `control_at`.
        """
        return self._listed(0)

    @property
    def efficacy_at(self) -> tuple[Any, ...]:
        """As `futility_at`."""
        return self._listed(1)

    @property
    def control_at(self) -> tuple[tuple[Any, ...], ...] | None:
        """For each look, results of the control arm: its plausible totals, or some round means. None for one arm."""
        if not self.basis.has_two_arms:
            return None
        return tuple(tuple(map(self._kind, results)) for results in self._controls)

    @property
    def _kind(self) -> type:
        return float if self.basis.plan.is_normal else int

    @cached_property
    def _controls(self) -> list[Array]:
        if not (self.basis.plan.is_normal and self.basis.has_two_arms):
            return self._null.control_totals
        shown, reach = self._null.shown, 2 * self._null.standard_error
        fine, coarse = (round_values(shown[0] - reach, shown[-1] + reach, most) for most in (20, PRINTED))
        return [np.union1d(fine, coarse)] * self.basis.count

    @cached_property
    @ignore_float_errors
    def _limits(self) -> list[Pair]:
        """At each look, those for giving up and for success, as totals or running means."""
        if self.basis.plan.is_normal:
            sums = self._rule([means * size for means, size in zip(self._controls, self.basis.sizes[-1], strict=True)])
            limits = [(low / size, high / size) for (low, high), size in zip(sums, self.basis.sizes[0], strict=True)]
        else:
            limits = list(self._rule(self._controls))
        return [failing_first(*pair, upward=self._null.upward) for pair in limits]

    def _listed(self, side: int) -> tuple[Any, ...]:
        rows = [tuple(self._kind(x) if np.isfinite(x) else None for x in pair[side].tolist()) for pair in self._limits]
        return tuple(rows if self.basis.has_two_arms else (row[0] for row in rows))

    def _for_each_arm(self, treated: Any, control: Any, name: str = "truth") -> dict[str, Any]:
        if (control is None) == self.basis.has_two_arms:
            wanted = (
                "two arms, so give both: (treated, control)" if control is None else "one arm, so leave out control"
            )
            raise InputError(f"This design has {wanted}.")
        return {name: treated} if control is None else {name: treated, "control": control}

    @ignore_float_errors
    def operating(self, truth: ArrayLike, control: ArrayLike | None = None) -> Operating:
        """The chances of success and of an early stop, and the average size: exact sums, or for `Normal` quadrature.

        Args:
            truth: The true rate or mean of the treated arm, or of the only one: a number or an array.
            control: That of the control arm. The two broadcast.

        Returns:
            An `Operating`, with the figures at each true value.
        """
        schedule, plan = self.basis, self.basis.plan
        given = [plan.kind.true_value(name, value) for name, value in self._for_each_arm(truth, control).items()]
        truths = np.broadcast_arrays(given[0], *(checks.fitting("control", each, given[0].shape) for each in given[1:]))
        if not truths[0].size:
            raise InputError(f"truth is empty. Give one or more values of the {plan.kind.quantity}.")
        exits = exits_at(schedule, self._rule, [each.ravel() for each in truths])
        exits = exits.transpose(0, 2, 1).reshape(2, *truths[0].shape, -1)
        stops = exits.sum(axis=0)
        success, early = (np.minimum(part.sum(axis=-1), 1) for part in (exits[int(self._null.upward)], stops[..., :-1]))
        return Operating(
            truth=unwrapped(truths[0]),
            control=unwrapped(truths[1]) if schedule.has_two_arms else None,
            probability_of_success=unwrapped(success),
            probability_early_stop=unwrapped(early),
            expected_n=unwrapped(stops @ sum(schedule.sizes)),
            stops=stops,
            quantity=plan.kind.quantity,
            claimed=self._null.value,
            names=schedule.names,
            can_stop=bool(early.any()),
            basis=schedule,
        )

    @ignore_float_errors
    def assurance(self, truth: Any, control: Any = None) -> float:
        """The chance of success when the true values are drawn from independent distributions.

        They say what is expected, and play no part in the analysis.

        Args:
            truth: For the treated arm, or the only one: a `Prior`, or a distribution such as a fit's posterior.
            control: The same for the control arm.

        Returns:
            The probability.
        """
        laws, plan, allowed = [], self.basis.plan, self.basis.plan.kind.true_value
        for (name, given), own in zip(self._for_each_arm(truth, control).items(), self.basis.plans, strict=True):
            if isinstance(given, Prior | MixturePrior | IntervalPrior):
                believed = own.under(given)
                believed.require_proper_prior("assurance", certain_serves=True)
                given = Distribution(believed.priors.map(methodcaller("parameter", plan.kind.quantity)))
            law = as_distribution(given, name).laws.single("assurance")
            refuse_groups(name, law.shape)
            if not allowed.holds(law.ppf(floats([OUTSIDE, 1 - OUTSIDE]))).all():
                raise InputError(
                    f"{name} must be a distribution of the true {plan.kind.quantity}, so {allowed.demand}, "
                    f'but it reaches outside. Use a fit\'s posterior("{plan.kind.quantity}").'
                )
            laws.append(law)
        return min(float(exits_over(self.basis, self._rule, laws)[int(self._null.upward)].sum()), 1.0)

    def with_assurance(self, truth: Any, control: Any = None) -> "Boundaries":
        """The same design, whose printout and report also give `assurance(truth, control)`.

        Returns:
            A new `Boundaries`.
        """
        return replace(self, _assurance=self.assurance(truth, control))

    def interim(self, fit: Any, control: Any = None) -> Interim:
        """Where the study stands, under this design's priors, final sizes and rule.

        Args:
            fit: A fit to the data so far of the treated arm, or of the only one. Its own prior plays no part.
            control: The same for the control arm.

        Returns:
            An `Interim`, whose `action` is the rule's.
        """
        if self._terms is None:
            raise InputError("A rule of least loss has no final threshold. Read its table at the total so far.")
        (standard, stops), schedule, arms, futures = self._terms, self.basis, [], []
        for (name, given), plan, sizes in zip(
            self._for_each_arm(fit, control, "fit").items(), schedule.plans, schedule.sizes, strict=True
        ):
            [own] = in_one_family([checked_fit(given, name)], None)
            if kind_of(own) is not plan.kind:
                raise InputError(f"This design needs {plan.kind.name} fits, one for each arm, to uncensored data.")
            arms.append(plan.model.fitted(own.sample))
            futures.append(sizes[-1] - arms[-1].n)
            if np.any(futures[-1] < 0):
                raise InputError(
                    f"An arm is already past its planned size of {words.stated(sizes[-1])}. Use pre.interim."
                )
        options: dict[str, Any] = {"above" if self._null.upward else "below": self._null.value}
        options |= {"alpha": standard.doubt} if standard.tested else {"probability": standard.level}
        options |= {"futility": stops.futility or None, "efficacy": stops.efficacy if stops.efficacy < 1 else None}
        options |= dict(zip(("future", "future_control"), futures, strict=False))
        found = interim(difference(*arms) if control is not None else arms[0], names=schedule.names or None, **options)
        is_at_look = all(np.isin(arm.n, sizes).all() for arm, sizes in zip(arms, schedule.sizes, strict=True))
        return found if is_at_look or found.stops is None else replace(found, cautions=[BETWEEN_LOOKS])

    @cached_property
    @ignore_float_errors
    def _errors(self) -> Array:
        return self._null.errors(self._rule)

    @property
    def type_i_error(self) -> float:
        """The chance of making the claim when the truth is exactly the claimed value.

        With two arms it is the largest over `control_rates`, or else over the control values that are printed.
        """
        return float(self._errors.max())

    def figures(self) -> dict[str, Any]:
        limits = {"control_at": self.control_at, "futility_at": self.futility_at, "efficacy_at": self.efficacy_at}
        assured = {} if self._assurance is None else {"assurance": self._assurance}
        return super().figures() | limits | {"type_i_error": self.type_i_error} | assured

    def columns(self) -> dict[str, Any]:
        rows = [len(results) for results in self._controls]
        found = {"look": np.repeat(floats(self.looks), rows)}
        if self.basis.has_two_arms:
            found["treated_look"] = np.repeat(self.basis.sizes[0], rows)
            found["control_at"] = np.concatenate(self._controls)
        sides = [np.concatenate(side) for side in zip(*self._limits, strict=True)]
        return found | {
            name: np.where(np.isfinite(side), side, np.nan)
            for name, side in zip(("futility_at", "efficacy_at"), sides, strict=True)
        }

    def _beyond(self, start: Array | float, spreads: Array | float) -> Array:
        """Round values this many standard errors past the claim's edge."""
        truths = start + (1 if self._null.upward else -1) * spreads * float(f"{self._null.standard_error:.1g}")
        return np.where(spreads == 0, start, np.round(truths, 6 - int(np.log10(self._null.standard_error))))

    def _around(self, spreads: Array) -> Operating:
        control = self._null.typical if self.basis.has_two_arms else None
        truths = self._beyond(self._null.value + (control or 0), spreads)
        return self.operating(np.sort(truths[self.basis.plan.kind.true_value.holds(truths)]), control)

    def _headline(self) -> str:
        """The size, and what it takes to make the claim."""
        schedule, kind = self.basis, self.basis.plan.kind
        size = words.counted(sum(sizes[-1] for sizes in schedule.sizes), *kind.units)
        if schedule.has_two_arms:
            each = zip(schedule.sizes, schedule.names, strict=True)
            size += f" ({', '.join(f'{words.stated(sizes[-1])} {name}' for sizes, name in each)})"
        if not any(np.isfinite(passing).any() for _, passing in self._limits):
            return f"No result of this study could make the claim that {self.claim}. It needs more than {size}."
        can_stop = any(np.isfinite(pair).any() for pair in self._limits[:-1])
        if not schedule.has_two_arms and (last := self.efficacy_at[-1]) is not None:
            limit = self._limit(last, "at least" if self._null.upward else "at most")
            result = "mean" if schedule.plan.is_normal else f"count of {kind.result}"
            condition = f"if the final {result} is {limit}"
        else:
            condition = f"if the last look shows it {self._terms[0].in_words()}" if self._terms else "as the table says"
        if not can_stop:
            return f"Run {size}, and claim that {self.claim} {condition}."
        return f"Run up to {size}, and claim that {self.claim} {condition}. Stop sooner where the table says."

    def report(self) -> Report:
        answer = [self._headline(), self._error_in_words()]
        if self._assurance is not None:
            assured = chance_in_words(self._assurance)
            answer.append(f"Assurance: the chance of success, over the truths expected, is {assured}.")
        rates = self._around(SPREADS).table() if self._null.is_flat else self._by_control()
        table, notes = self._table(), self._reasons
        if len(table) < sum(map(len, self._controls)):
            notes = [*notes, "The first table is an excerpt. The data frame, or the CSV, has the rows in between."]
        return Report(answer, [table, rates], notes, basis=self.basis)

    def _error_in_words(self) -> str:
        null, quantity = self._null, self.basis.plan.kind.quantity
        error = chance_in_words(self.type_i_error)
        subject = "difference" if self.basis.has_two_arms else quantity
        opening = (
            f"Type I error: if the {subject} is really {words.stated(null.value)}, the chance of making the claim is"
        )
        if null.is_flat:
            return f"{opening} {error}."
        low, high, control = *map(words.stated, null.shown[[0, -1]]), f"the true {self.basis.names[1]} {quantity}"
        if low == high:
            return f"{opening} {error}, when {control} is {low}."
        if np.ptp(self._errors) < 1e-6:
            return f"{opening} {error}, when {control} is anywhere from {low} to {high}."
        worst = words.number(null.searched[self._errors.argmax()], null.standard_error)
        return f"{opening} {error} at worst. That is at {worst}, with {control} anywhere from {low} to {high}."

    def _table(self) -> Table:
        schedule, plan, columns = self.basis, self.basis.plan, self.columns()
        result, heads = f"{plan.kind.result} so far", {plan.kind.units[1]: "look"}
        if schedule.has_two_arms:
            treated, control = schedule.names
            result = f"{treated} {plan.kind.result}"
            heads = {
                f"{treated} size": "treated_look",
                f"{control} size": "look",
                f"{control} {plan.kind.result}": "control_at",
            }
            rows = np.concatenate([self._printed(look) for look in range(schedule.count)])
            columns = {name: values[rows] for name, values in columns.items()}
        failing, passing = failing_first("at most", "at least", upward=self._null.upward)
        return Table(
            {heading: Cells(columns[name], words.stated) for heading, name in heads.items()}
            | {
                f"give up if {result}": Cells(columns["futility_at"], self._limit, [failing]),
                f"succeed if {result}": Cells(columns["efficacy_at"], self._limit, [passing]),
            }
        )

    def _printed(self, look: int) -> Mask:
        """Which of a look's control results are printed: round ones, across the control values shown."""
        results, scale = self._controls[look], 1 if self.basis.plan.is_normal else self.basis.sizes[1][look]
        low, high = scale * (self._null.shown[[0, -1]] + self._null.standard_error * np.array([-2, 2]))
        wanted = round_values(low, high, PRINTED)
        return np.isin(np.arange(len(results)), np.abs(results[:, None] - wanted).argmin(axis=0))

    def _limit(self, limit: float, side: str) -> str:
        return "-" if np.isnan(limit) else f"{side} {words.number(limit, self._null.standard_error / 10)}"

    def _by_control(self) -> Table:
        controls, plan = self._null.shown, self.basis.plan
        at_null = self.operating(*self._null.truths(controls))
        columns = {
            f"true {self.basis.names[1]} {plan.kind.quantity}": Cells(controls, words.stated),
            "type I error": Cells(at_null.probability_of_success, chance_in_words),
            **at_null.stopping_columns(),
        }
        for gap in self._beyond(self._null.value, floats(GAINS)):
            power, truths = np.full(len(controls), np.nan), np.round(controls + gap, 12)
            if np.any(possible := plan.kind.true_value.holds(truths)):
                power[possible] = self.operating(truths[possible], controls[possible]).probability_of_success
                columns[f"power at {gap:+,.12g}"] = Cells(power, chance_in_words)
        return Table(columns)

    def chart(self) -> Chart:
        schedule, plan = self.basis, self.basis.plan
        labels = boundary_labels(upward=self._null.upward)
        error = f"type I error {'' if self._null.is_flat else 'up to '}{words.percent(self.type_i_error)}"
        scale: Scale = "linear" if plan.is_normal else "whole"
        layers: list[Layer] = []
        if not schedule.has_two_arms:
            for label, limits in zip(labels, (self.futility_at, self.efficacy_at), strict=True):
                is_sparse = len(self.looks) < 10 or limits.count(None) > len(limits) - 2
                layers.append((Points if is_sparse else Line)(self.looks, floats(limits), label))
            title = f"When to stop a study of whether {self.claim} ({error})"
            return Plane(title, f"{plan.kind.units[1]} so far", f"{plan.kind.result} so far", layers, y_scale=scale)
        # The first look, the middle one and the last are as many as can be told apart.
        for look in sorted({0, (schedule.count - 1) // 2, schedule.count - 1}):
            sides = list(zip(labels, self._limits[look], strict=True))
            for label, side in sides[look == schedule.count - 1 :]:
                if np.isfinite(side).any():
                    layers.append(Line(self._controls[look], side, f"look {look + 1}: {label}"))
        y_label, x_label = (f"{name} {plan.kind.result} so far" for name in schedule.names)
        return Plane(f"When to stop ({error})", x_label, y_label, layers, scale, scale)

    def charts(self) -> list[Chart]:
        found, null = [self.chart(), self._around(np.linspace(-3, 6, 37)).chart()], self._null
        if not null.is_flat and len(null.searched) > 1:
            x_label = f"true {self.basis.names[1]} {self.basis.plan.kind.quantity}"
            mark = Mark(f"largest: {words.percent(self.type_i_error)}", y=self.type_i_error)
            found.append(chances_by_truth("The type I error", x_label, null.searched, {"": self._errors}, mark))
        return found
