"""A table that says, at each look at a study, whether to stop."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import checked_fit, refuse_groups
from predecide.analyses.comparison.contrasts import difference
from predecide.analyses.trials.claim import Standard
from predecide.analyses.trials.design import Null, round_values
from predecide.analyses.trials.exits import exits_at, exits_over
from predecide.analyses.trials.families import in_one_family, kind_of
from predecide.analyses.trials.interim import interim
from predecide.analyses.trials.operating import Operating
from predecide.analyses.trials.printout import PRINTED, Printout
from predecide.analyses.trials.prospects import Interim
from predecide.analyses.trials.schedule import Rule, Schedule
from predecide.analyses.trials.stopping import Stops
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, unwrapped
from predecide.core.errors import InputError
from predecide.distributions.distribution import Distribution
from predecide.distributions.given import as_distribution
from predecide.models.priors.prior import IntervalPrior, MixturePrior, Prior
from predecide.present import words
from predecide.present.charts import Chart
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Report
from predecide.present.result import Result

OUTSIDE = 1e-6  # the chance that a distribution of true values may give to impossible ones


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
        schedule, quantity = null.schedule, null.schedule.plan.quantity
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
        return self._listed(not self._null.upward)

    @property
    def efficacy_at(self) -> tuple[Any, ...]:
        """As `futility_at`."""
        return self._listed(self._null.upward)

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
        """At each look, as totals or running means."""
        if not self.basis.plan.is_normal:
            return list(self._rule(self._controls))
        sums = self._rule([means * size for means, size in zip(self._controls, self.basis.sizes[-1], strict=True)])
        return [(low / size, high / size) for (low, high), size in zip(sums, self.basis.sizes[0], strict=True)]

    def _listed(self, side: bool) -> tuple[Any, ...]:
        rows = [tuple(self._kind(x) if np.isfinite(x) else None for x in pair[side].tolist()) for pair in self._limits]
        return tuple(rows if self.basis.has_two_arms else (row[0] for row in rows))

    def _for_each_arm(self, truth: Any, control: Any) -> dict[str, Any]:
        if (control is None) == self.basis.has_two_arms:
            wanted = (
                "two arms, so give both: (treated, control)" if control is None else "one arm, so leave out control"
            )
            raise InputError(f"This design has {wanted}.")
        return {"truth": truth} if control is None else {"truth": truth, "control": control}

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
        given = [plan.true_value(name, value) for name, value in self._for_each_arm(truth, control).items()]
        truths = np.broadcast_arrays(given[0], *(checks.fitting("control", each, given[0].shape) for each in given[1:]))
        if not truths[0].size:
            raise InputError(f"truth is empty. Give one or more values of the {plan.quantity}.")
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
            quantity=plan.quantity,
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
        laws, plan = [], self.basis.plan
        for (name, given), own in zip(self._for_each_arm(truth, control).items(), self.basis.plans, strict=True):
            if isinstance(given, Prior | MixturePrior | IntervalPrior):
                believed = own.under(given)
                believed.require_proper_prior("assurance", certain_serves=True)
                given = Distribution(believed.priors.map(methodcaller("parameter", plan.quantity)))
            law = as_distribution(given, name).laws.single("assurance")
            refuse_groups(name, law.shape)
            if not plan.true_value.holds(law.ppf(floats([OUTSIDE, 1 - OUTSIDE]))).all():
                raise InputError(
                    f"{name} must be a distribution of the true {plan.quantity}, so {plan.true_value.demand}, "
                    f'but it reaches outside. Use a fit\'s posterior("{plan.quantity}").'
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
            self._for_each_arm(fit, control).items(), schedule.plans, schedule.sizes, strict=True
        ):
            [own] = in_one_family([checked_fit(given, name.replace("truth", "fit"))], None)
            if kind_of(own._populations.middle(), own._summary) is not plan.kind:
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
        return interim(difference(*arms) if control is not None else arms[0], names=schedule.names or None, **options)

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
            found |= {
                "treated_look": np.repeat(self.basis.sizes[0], rows),
                "control_at": np.concatenate(self._controls),
            }
        sides = [np.concatenate(side) for side in zip(*self._limits, strict=True)][:: 1 if self._null.upward else -1]
        return found | {
            name: np.where(np.isfinite(side), side, np.nan)
            for name, side in zip(("futility_at", "efficacy_at"), sides, strict=True)
        }

    def report(self) -> Report:
        return Printout(self).report()

    def chart(self) -> Chart:
        return Printout(self).chart()

    def charts(self) -> list[Chart]:
        return Printout(self).charts()
