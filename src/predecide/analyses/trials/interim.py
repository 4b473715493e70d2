"""The chance, given the data so far, that a study will be able to make its claim."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import refuse_unused
from predecide.analyses.comparison.contrasts import Contrast
from predecide.analyses.simulation import seed_from
from predecide.analyses.stated import Stated
from predecide.analyses.trials.claim import Claim, Standard, direction
from predecide.analyses.trials.study import CountStudy, ExponentialStudy, FitStudy, PoissonStudy, Study, kind_of
from predecide.analyses.trials.vector_study import vector_study
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, leading, unwrapped
from predecide.core.errors import InputError, listed
from predecide.core.groups import in_order_of
from predecide.core.ranges import Figure, Range, ends
from predecide.models.fit import Fit
from predecide.numerics.box import as_figure
from predecide.present import words
from predecide.present.charts import Chart, Line, Mark, Plane, Ranked
from predecide.present.export import NOT_EXPORTED
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result

CHART_SHARES = np.array([0, 0.05, 0.125, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3])  # of the planned size


@dataclass(frozen=True, eq=False, repr=False)
class Interim(Result):
    """The outlook of a study that is under way.

    Attributes:
        probability_of_success: The chance that the final analysis will make the claim.
        probability_now: The probability today that the claim is true.
        critical: For one arm of counts, the least (or for "below" the greatest) final total that succeeds. For one
            normal mean with a known sd, the final sample mean that just succeeds. None, or nan in an array, if there
            is no such figure.
        std_error: Of `probability_of_success`: 0 unless it was simulated.
        claim: What the study is to show, in words.
    """

    probability_of_success: Figure
    probability_now: Figure
    critical: Figure | None
    std_error: float | Array
    future: float | Array
    future_control: float | Array | None
    claim: str
    study: Study = field(metadata=NOT_EXPORTED)
    standard: Standard = field(metadata=NOT_EXPORTED)

    @property
    def _shape(self) -> tuple[int, ...]:
        return np.shape(ends(self.probability_of_success)[0])

    @property
    def _has_many_sizes(self) -> bool:
        return any(isinstance(size, np.ndarray) for size in (self.future, self.future_control))

    @property
    def _is_simulated(self) -> bool:
        return bool(np.any(np.greater(self.std_error, 0)))

    def _chance_text(self, chance: Figure) -> str:
        """A simulation cannot vouch for the last digits of a near certainty."""
        return words.percent(chance, places=2) if self._is_simulated else words.percent(chance)

    def report(self) -> Report:
        test = f" ({self.study.analysis()})" * self.standard.tested
        aim = f"Success is showing, {self.standard.in_words()}{test}, that {self.claim}."
        notes = self.study.conditions()
        if self._is_simulated:
            error = words.number(100 * np.nanmax(self.std_error))
            notes.append(f"The chance is simulated, with a standard error of {error} percentage points.")
        # A fit's classical bound has a side and a level of its own, which could be mistaken for the claim's.
        basis = Stated([self.basis], lines={name: fact for name, fact in self.basis.facts().items() if name != "Bound"})
        if self._shape:
            heading = f"The chance that the study succeeds, with {self._ahead()}."
            return Report([heading, aim], [self._table()], notes, basis=basis)
        now = f"On the data so far, that claim has a probability of {words.percent(self.probability_now)}."
        return Report([self._verdict(), aim, *self._needed(), now], notes=notes, basis=basis)

    def _verdict(self) -> str:
        if self.future == 0 and not self.future_control and ends(self.probability_of_success) in ((0, 0), (1, 1)):
            return (
                f"If it stopped now, the study would {'succeed' if ends(self.probability_of_success)[0] else 'fail'}."
            )
        depending = ", depending on the prior" * isinstance(self.probability_of_success, Range)
        chance = "0%" if self._is_hopeless else self._chance_text(self.probability_of_success)
        return f"With {self._ahead()}, the chance that the study succeeds is {chance}{depending}."

    def _ahead(self) -> str:
        one, many = self.study.units()
        if self._has_many_sizes:
            return f"the further {many} shown"
        if math.isinf(self.future):
            return f"no end of further {many}"
        treated = words.counted(self.future, f"more {one}", f"more {many}")
        if self.future_control is None:
            return treated
        if self.future_control == self.future:
            return f"{treated} in each arm"
        return f"{treated} in the treated arm and {words.stated(self.future_control)} in the control"

    @property
    def _has_one_target(self) -> bool:
        """Whether success comes down to one final total or mean."""
        study = self.study
        is_simple = isinstance(study, FitStudy) and not study.has_two_arms and study.claim.quantity != "next"
        return is_simple and not math.isinf(self.future)

    @property
    def _is_hopeless(self) -> bool:
        return self._has_one_target and self.critical is None and isinstance(self.study, CountStudy)

    def _needed(self) -> list[str]:
        study = self.study
        if self._is_hopeless:
            return ["No result of a study of this size could show it."]
        if not self._has_one_target or self.critical is None or not isinstance(study, FitStudy):
            return []
        limit = "at least" if study.claim.upward else "at most"
        if not isinstance(study, CountStudy):
            return [f"That takes a final mean, of all the values, of {limit} {self._critical_text(self.critical)}."]
        noun, summary = "events" if isinstance(study, PoissonStudy) else "successes", study.fit._summary
        size = words.counted(summary.exposure + self.future, *study.units())
        attainable = [end for end in ends(self.critical) if not np.isnan(end)]
        needed = f"That takes {limit} {words.number(Range(attainable[0], attainable[-1]))} {noun} in {size} in all"
        caveat = " under the most favourable prior, and under some no result will do" * (len(attainable) == 1)
        return [f"{needed}{caveat}; the count so far is {words.stated(summary.events)}.", *self._settled(study)]

    def _settled(self, study: CountStudy) -> list[str]:
        """Whether the outcome no longer depends on what is to come."""
        if not isinstance(self.critical, int) or not self.future:
            return []
        least = float(study.fit._summary.events)
        most = math.inf if isinstance(study, PoissonStudy) else least + self.future
        outcomes = {study.claim.sign * (total - self.critical) >= 0 for total in (least, most)}
        return [f"Whatever comes, it will {'succeed' if True in outcomes else 'fail'}."] * (len(outcomes) == 1)

    def _critical_text(self, critical: Figure) -> str:
        assert isinstance(self.study, FitStudy)
        return words.number(critical, float(np.nanmin(self.study.distribution.width())))

    def _table(self) -> Table:
        sizes = {"future": self.future, "future control": self.future_control}
        columns = {
            name: Cells(np.broadcast_to(size, self._shape))
            for name, size in sizes.items()
            if size is not None and self._has_many_sizes
        }
        columns["chance of success"] = Cells(self.probability_of_success, self._chance_text)
        columns["probability now"] = Cells(self.probability_now, words.percent)
        if self.critical is not None and isinstance(self.study, FitStudy):
            kind, limit = "total" if isinstance(self.study, CountStudy) else "mean", self.study.claim.upward
            heading = f"{'least' if limit else 'greatest'} final {kind} that succeeds"
            columns[heading] = Cells(self.critical, self._critical_text)
        return Table(columns, self.basis.grouping)

    @ignore_float_errors
    def chart(self) -> Chart:
        title, chance = f"Showing that {self.claim}", "chance that the study succeeds"
        if groups := self.basis.grouping:
            low, high = (floats(end).reshape(-1, len(groups))[-1] for end in ends(self.probability_of_success))
            value = Range(low, high) if self.study.is_ranged else low
            return Ranked(title, chance, groups.keys, value, x_scale="percent")
        sizes, chances, marks = self._curve()
        now = Mark(f"probability of the claim today: {words.percent(self.probability_now)}", y=self.probability_now)
        x_label = f"further {self.study.units()[1]}" + " in the treated arm" * (self.future_control is not None)
        return Plane(title, x_label, chance, [Line(sizes, chances), *marks, now], y_scale="percent")

    def _curve(self) -> tuple[Array, Figure, list[Mark]]:
        """The chance against the size still to come: at the sizes asked about, or else around the planned one."""
        if self._shape:
            sizes = np.broadcast_to(self.future, self._shape).ravel()
            low, high = (np.ravel(end)[sizes.argsort()] for end in ends(self.probability_of_success))
            return np.sort(sizes), Range(low, high) if self.study.is_ranged else low, []
        planned = [floats(size) for size in (self.future, self.future_control) if size is not None]
        marks = [Mark(f"planned: {words.percent(self.probability_of_success)}", x=self.future)]
        if not 0 < self.future < math.inf:
            planned, marks = [floats(getattr(self.basis, "n", 1) or 1)] * len(planned), []
        whole = self.study.size_rule() is checks.count
        sizes_by_arm = tuple((np.round if whole else floats)(leading(CHART_SHARES, ()) * size) for size in planned)
        return (
            sizes_by_arm[0],
            as_figure(self.study.outlook(sizes_by_arm)[0], True, is_range=self.study.is_ranged),
            marks,
        )


@ignore_float_errors
def interim(
    fit: Any,
    *,
    future: ArrayLike,
    future_control: ArrayLike | None = None,
    quantity: str | None = None,
    above: Any = None,
    below: Any = None,
    probability: float | None = None,
    alpha: float | None = None,
    at_risk: ArrayLike = 0,
    follow_up: float | None = None,
    target: Any = None,
    cov: ArrayLike | None = None,
    rng: object = None,
) -> Interim:
    """Find the chance that a study will be able to make its claim, once the rest of the data are in.

    Args:
        fit: A `Binomial`, `Poisson`, `Exponential`, `Normal` or `MultivariateNormal` fit to the data so far, or
            `difference(treated, control)`.
        future: The observations to come (for `Poisson`, the exposure): a number, an array or `inf`.
        future_control: Those of the control arm, if they are not as many.
        quantity: What the claim is about: a parameter; "next", one more observation after the study; or "distance".
            By default the mean of `Normal` and the rate of `Binomial` and `Poisson`.
        above: The claim is that the quantity is above this. For a multivariate "mean", a mark for each measurement.
        below: Or that it is below this.
        probability: The posterior probability that the claim must reach.
        alpha: Or the level of a one-sided test, which sees the data alone. The prior still shapes the prediction.
        at_risk: For `Exponential`, how many of the censored units are still running.
        follow_up: For `Exponential`, the longest that each unit will be watched from now.
        target: The point from which "distance", the Mahalanobis distance of the mean, is measured.
        cov: The covariance of the measurements, if it is known.
        rng: A seed or a generator, for the few cases that are simulated.

    Examples:
        >>> fit = pre.Binomial(pre.Prior.beta(0.6, 0.4)).from_summary(successes=16, trials=23)
        >>> outlook = pre.interim(fit, future=17, above=0.6, probability=0.9)
        >>> round(outlook.probability_of_success, 4), outlook.critical
        (0.5656, 28)
    """
    claimed, standard = direction(above, below), Standard.of(probability, alpha)
    seed = seed_from(rng)
    running = checks.count("at_risk", in_order_of(getattr(fit, "grouping", None), "at_risk", at_risk))
    lifetime_options = {"at_risk": running if running.any() else None, "follow_up": follow_up}
    if quantity is not None:
        checks.instance("quantity", quantity, str, 'a name, such as "mean"')
    study: Study
    if getattr(fit, "model_name", None) == "MultivariateNormal" and hasattr(fit, "sample_cov"):
        refuse_unused(lifetime_options, "except for one arm of Exponential")
        study = vector_study(fit, quantity, claimed, standard, target=target, cov=cov, seed=seed)
    else:
        kind = kind_of(fit)
        refuse_unused({"target": target, "cov": cov}, "except for MultivariateNormal")
        if kind is not ExponentialStudy or isinstance(fit, Contrast):
            refuse_unused(lifetime_options, "except for one arm of Exponential")
        claim = _claim(kind, fit, quantity, claimed, standard)
        is_lifetimes = kind is ExponentialStudy
        study = _lifetime_study(fit, claim, seed, running, follow_up) if is_lifetimes else kind(fit, claim, seed)
    sizes = _sizes(study, future, future_control)
    chance, error, critical = study.outlook(sizes)
    return Interim(
        probability_of_success=as_figure(chance, fit.usable, is_range=study.is_ranged),
        probability_now=study.now(),
        critical=_critical(study, critical, sizes),
        std_error=unwrapped(np.where(fit.usable, error[1] + 0 * chance[1], np.nan)),
        future=unwrapped(sizes[0]),
        future_control=unwrapped(sizes[1]) if len(sizes) > 1 else None,
        claim=study.aim,
        study=study,
        standard=standard,
        basis=fit,
    )


def _claim(
    kind: type[FitStudy], fit: Fit, quantity: str | None, claimed: tuple[str, object], standard: Standard
) -> Claim:
    side, value = claimed
    offered, name = kind.claimable(fit, side, tested=standard.tested), quantity or kind.default_quantity
    if name is None:
        choices = listed(map(repr, offered))
        raise InputError(f"Exponential needs a quantity, one of {choices}: a high rate is a low mean.")
    checks.one_of(f"For this {fit.model_name} fit, quantity", name, offered)
    if name == "next" and standard.tested:
        raise InputError('No test (alpha) is offered for quantity="next". Judge the claim by probability=.')
    return Claim(name, offered[name].one(side, value), side == "above", standard)


def _lifetime_study(fit: Fit, claim: Claim, seed: int, at_risk: Array, follow_up: float | None) -> ExponentialStudy:
    checks.fitting("at_risk", at_risk, fit.shape)
    if fit.sample.batches and np.any(at_risk > fit._summary.n - fit._summary.events):
        raise InputError("at_risk is more than the number of censored units in the fit. Count new units in future.")
    if follow_up is not None and claim.standard.tested:
        raise InputError("With follow_up no exact test (alpha) exists. Judge the claim by probability=.")
    limit = None if follow_up is None else checks.positive.one("follow_up", follow_up)
    return ExponentialStudy(fit, claim, seed, at_risk, limit)


def _sizes(study: Study, future: ArrayLike, future_control: ArrayLike | None) -> tuple[Array, ...]:
    finite, shape = study.size_rule(), study.fit.shape if isinstance(study, FitStudy) else ()
    groups = study.fit.grouping if isinstance(study, FitStudy) else None
    if isinstance(study, ExponentialStudy):
        shape = np.broadcast_shapes(shape, study.at_risk.shape)
    rule = checks.Rule(f"{finite.demand}, or else inf", lambda x: finite.holds(x) | (x == np.inf))
    treated = checks.fitting("future", rule("future", in_order_of(groups, "future", future)), shape)
    if not treated.size:
        raise InputError("future is empty. Give the number of observations still to come.")
    if not (isinstance(study, FitStudy) and study.has_two_arms):
        refuse_unused({"future_control": future_control}, "without two arms: pre.difference(treated, control)")
        return (treated,)
    control = (
        treated
        if future_control is None
        else rule("future_control", in_order_of(groups, "future_control", future_control))
    )
    checks.fitting("future_control", control, np.broadcast_shapes(shape, treated.shape))
    if np.any(np.isinf(treated) != np.isinf(control)):
        raise InputError(
            "future and future_control must both be inf, or neither. For one vast arm, give a large number."
        )
    return treated, control


def _critical(study: Study, found: Pair, sizes: tuple[Array, ...]) -> Figure | None:
    if not isinstance(study, FitStudy):
        return None
    low, high = (study.critical(end, sizes) for end in found)
    if low is None or high is None or (not low.ndim and np.isnan(low) and np.isnan(high)):
        return None
    varies = study.is_ranged and not (study.claim.standard.tested and np.array_equal(low, high, equal_nan=True))
    figure = as_figure((low, high), study.fit.usable, is_range=varies)
    return int(figure) if isinstance(study, CountStudy) and isinstance(figure, float) else figure
