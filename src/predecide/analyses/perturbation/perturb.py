"""`perturb`, and its result."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from predecide.analyses.arguments import checked_fit, not_least_squares, refuse_groups, refuse_unused
from predecide.analyses.perturbation import closed_forms, covariate, measures, tails
from predecide.analyses.perturbation.change import Rivals, Standard
from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors
from predecide.core.choices import NamedChange
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.core.ranged import fixed
from predecide.core.ranges import Range
from predecide.decisions.loss import Loss
from predecide.decisions.losses import Constant
from predecide.decisions.stakes import one_loss
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.given import as_distribution
from predecide.inference.leave_out.cases import Cases
from predecide.models.fit import Fit
from predecide.models.linear.regression_fit import LinearFit
from predecide.models.priors.prior import Prior
from predecide.present import words
from predecide.present.charts import Bars, Chart, Layer, Line, Mark, Plane
from predecide.present.export import NOT_EXPORTED, as_columns
from predecide.present.report import Cells, Report, Table
from predecide.present.result import Result


class Change(NamedTuple):
    """A named family of rivals: what its number is, the standard model's number, and what others are allowed."""

    rivals: Callable[..., Rivals]
    index_name: str
    origin: float
    rule: checks.Rule
    option: str | None = None  # the argument of `perturb` that it takes


DF = checks.Rule("positive", lambda x: x > 0)
KURTOSIS = checks.Rule("above -1 and at most 1", lambda x: (x > -1) & (x <= 1))
WILD = checks.Rule("at least 0 and below 1", lambda x: (x >= 0) & (x < 1))
SHAPE = checks.Rule("a shape from 0.1 to 1,000", lambda x: (x >= 0.1) & (x <= 1000))
CHANGES = {
    "student": Change(tails.student, "degrees of freedom", np.inf, DF),
    "power": Change(tails.power_exponential, "kurtosis index", 0, KURTOSIS),
    "contamination": Change(tails.contamination, "share of wild values", 0, WILD, "scale"),
    "weight": Change(closed_forms.row_weight, "precision of the row", 1, checks.positive, "row"),
    "covariate": Change(covariate.recording_error, "sd of the recording error", 0, checks.non_negative, "column"),
    "weibull": Change(closed_forms.weibull_shape, "Weibull shape", 1, SHAPE),
    "gamma": Change(closed_forms.gamma_shape, "gamma shape", 1, SHAPE),
    "origin": Change(closed_forms.guaranteed_life, "guaranteed life", 0, checks.non_negative),
    "prior": Change(closed_forms.rival_prior, "weight on the other prior", 0, checks.share, "other"),
}
MOST_VALUES = 1000
MOST_CURVES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Perturbation(Result):
    """How the next value, and what one would do about it, changes under rival models. Arrays follow `values`.

    Attributes:
        kl: The Kullback-Leibler divergence, averaged under the rival.
        hellinger: The Hellinger distance, from 0 to 1.
        total_variation: The most by which the probability of any event changes.
        coverage: The rival's probability of the standard shortest interval.
        overlap: The length common to the two shortest intervals, over that of the longer.
        curvature: The Fisher information at the standard model, so that `kl` is about half of it times the square of
            the change. For "student" the change is in 1/df, and for "covariate" in the error's variance.
        estimates: With a loss alone, the best estimate under each rival.
        probability_above: With a threshold, the chance of a value above it.
        actions: With a threshold, the best action under each rival.
        stable: Whether each of those is the standard action.
        extra_loss: What the standard choice is expected to cost beyond the best one, if the rival is right.
        standard_choice: The standard estimate or action.
        standard: The fit's own predictive.
        predictive: The rival predictives.
    """

    values: Any
    kl: Array
    hellinger: Array
    total_variation: Array
    coverage: Array
    overlap: Array
    curvature: float | None
    level: float
    threshold: float | None
    standard: Distribution = field(metadata=NOT_EXPORTED)
    predictive: list[Distribution] = field(metadata=NOT_EXPORTED)
    index: str = field(metadata=NOT_EXPORTED)
    estimates: Array | None = None
    probability_above: Array | None = None
    actions: Any = None
    stable: bool | None = None
    extra_loss: Array | None = None
    standard_choice: float | str | None = None

    def _labels(self) -> list[str]:
        return list(map(words.as_given, self.values))

    def columns(self) -> dict[str, Any]:
        values = self.values if isinstance(self.values, np.ndarray) else self._labels()
        return as_columns(self.figures() | {"values": values}, None)

    def report(self) -> Report:
        labels, name, worst = self._labels(), self.standard.subject.name, int(np.argmax(self.total_variation))
        interval = f"{words.stated_percent(self.level)} interval"
        answer = [
            *self._verdict(),
            f"No probability about {name} moves by more than {words.number(100 * self.total_variation[worst])} "
            f"percentage points, reached at {self.index} = {labels[worst]}.",
        ]
        columns = {
            self.index: Cells(labels),
            "largest shift in a chance": Cells(self.total_variation, _share),
            f"standard {interval} holds": Cells(self.coverage, words.percent),
        }
        if self.actions is not None:
            columns["chance above"] = Cells(self.probability_above, words.percent)
            columns["action"] = Cells(self.actions, str)
        if self.estimates is not None:
            columns["estimate"] = Cells(self.estimates, context=[self.standard.width()])
        notes = []
        if self.extra_loss is not None:
            columns["extra cost"] = Cells(self.extra_loss)
            notes.append("The extra cost is that of keeping the standard choice if the rival model is right.")
        shortest = words.number(Range(*np.array(self.standard.hdi(self.level))), float(self.standard.width()))
        facts = {"Standard": f"The shortest {interval} for {name} is {shortest}"}
        return Report(answer, [Table(columns)], notes, facts, self.basis)

    def _verdict(self) -> list[str]:
        choice, width = self.standard_choice, float(self.standard.width())
        if self.threshold is not None:
            action = f'The action "{choice}", against {words.stated(self.threshold)},'
            rivals = words.counted(len(self.values), "rival model")
            changed = f"changes under {np.sum(self.actions != choice)} of {rivals}"
            return [f"{action} {'holds under every rival model tried' if self.stable else changed}."]
        if self.estimates is None or not isinstance(choice, float):
            return []
        span = words.number(Range(self.estimates.min(), self.estimates.max()), width)
        return [f"The best estimate is {words.number(choice, width)}; under the rival models it is {span}."]

    def chart(self) -> Chart:
        name, whole = self.standard.subject.name, self.standard.laws.middle().whole
        layers: list[Layer] = [dataclasses.replace(self.standard.curve("standard"), muted=True)]
        for place in np.sort(np.argsort(-self.total_variation)[:MOST_CURVES]):
            curve = self.predictive[place].curve(f"{self.index} = {self._labels()[place]}")
            layers.append(Line(curve.x, curve.y, curve.label, steps=True) if isinstance(curve, Bars) else curve)
        if self.threshold is not None:
            layers.append(Mark("threshold", x=self.threshold))
        height = "probability" if whole else "probability density"
        return Plane(f"{words.sentence(name)} under rival models", name, height, layers, "whole" if whole else "linear")


def _share(share: float) -> str:
    return words.percent(share) if share else "0"


@ignore_float_errors
def perturb(
    fit: Fit,
    change: NamedChange | Callable[[Any], Any],
    values: Iterable[Any],
    *,
    level: float = 0.95,
    loss: Loss | None = None,
    threshold: float | None = None,
    row: int | None = None,
    at: Any = None,
    other: Prior | None = None,
    scale: float | None = None,
    column: str | None = None,
) -> Perturbation:
    """Find how far the next value, and a decision about it, move if the model or the prior is somewhat wrong.

    This is perturbation analysis of the predictive distribution (Geisser, sections 6.1 to 6.4).

    Args:
        fit: The standard model, fitted to rows and without groups.
        change: For `Normal()`, "student", "power", "contamination" or "weight"; for a regression, "weight" or
            "covariate"; for `Exponential()`, "weibull", "gamma" or "origin"; for a proper prior, "prior". Or a function
            from a value to a fit or a distribution.
        values: How far to go: degrees of freedom, a share of wild values, a shape and so on.
        level: The probability of the shortest intervals that are compared.
        loss: Alone, it adds the best estimates. With `threshold`, it prices the two actions.
        threshold: Adds the best action; by default both errors cost 1.
        row: For "weight", the position of the row, counted from 0 with the blanks.
        at: For a regression, the one row to predict.
        other: For "prior", the rival prior.
        scale: For "contamination", the sd of a wild value over that of the others; by default 3.
        column: For "covariate", the predictor that was recorded with error.

    Returns:
        A `Perturbation`, with the divergences and any decision at each of `values`.

    Examples:
        >>> fit = pre.Exponential().fit([734, 121, 404, 646, 1072, 148, 312, 773])
        >>> pre.perturb(fit, "weibull", [0.8, 1.5], threshold=1000).stable
        True
    """
    level = checks.probability.one("level", level)
    loss = None if loss is None else one_loss("perturb", loss)
    threshold = None if threshold is None else checks.finite.one("threshold", threshold)
    standard = _predictive_of(checked_fit(fit), at)
    law, cases = standard.laws.single("perturb"), Cases.of(fit.sample, "perturb")
    if not isinstance(fit, LinearFit):
        refuse_unused({"at": at}, "unless the fit is a regression")
    values = checks.few("values", values, MOST_VALUES, "values to try, such as [2, 4]")

    options = {"row": row, "other": other, "scale": scale, "column": column}
    if callable(change):
        refuse_unused(options, "when the change is a function")
        rivals = [_supplied(change(value), standard, at) for value in tracked(values, "Fitting the rivals")]
        tried, curvature, index = _as_given(values), None, "value"
    else:
        kind = CHANGES[checks.word("change", change, NamedChange)]
        index, family = kind.index_name, _rivals(kind, Standard(fit, cases, law, at, change), options)
        tried, curvature = np.array([kind.rule.one(f"The {index}", value) for value in values]), family.curvature
        rivals = [_member(kind, family, value, standard) for value in tracked(tried.tolist(), "Fitting the rivals")]

    figures: dict[str, Any] = measures.distances(standard, rivals, level)
    if threshold is not None:
        figures |= measures.decisions(standard, rivals, threshold, loss or Constant())
    elif loss is not None:
        figures |= measures.estimates(standard, rivals, loss)
    figures |= {"curvature": curvature, "level": level, "threshold": threshold}
    return Perturbation(tried, **figures, standard=standard, predictive=rivals, index=index, basis=fit)


def _predictive_of(fit: Fit, at: Any) -> Distribution:
    """The next value; for a regression, at the one row `at`."""
    refuse_groups("fit", fit.grouping)
    if not isinstance(fit, LinearFit):
        if fit.has_predictors:
            raise not_least_squares("perturb", fit)
        return fit.predict()
    if at is None and fit.design.formula.predictors:
        raise InputError('For a regression, perturb needs at=, the row to predict, as in at={"x": 2}.')
    return fit.predict_one(at)


def _rivals(kind: Change, standard: Standard, options: dict[str, Any]) -> Rivals:
    own = options.pop(kind.option) if kind.option else None
    refuse_unused(options, f'when the change is "{standard.change}"')
    if own is None and kind.option not in (None, "scale"):
        raise InputError(f'The change "{standard.change}" needs {kind.option}=. See help(perturb).')
    return kind.rivals(standard) if own is None else kind.rivals(standard, own)


def _member(kind: Change, family: Rivals, value: float, standard: Distribution) -> Distribution:
    if value == kind.origin:
        return standard
    name = f"{standard.subject.name} with {kind.index_name} = {words.stated(value)}"
    return Distribution(fixed(family.law(value)), Subject(name, standard.subject.basis))


def _supplied(rival: Any, standard: Distribution, at: Any) -> Distribution:
    found = _predictive_of(rival, at) if isinstance(rival, Fit) else as_distribution(rival, "What change returns")
    if found.laws.single("perturb").shape:
        raise InputError("change must return one distribution for each value, with no groups.")
    if found.laws.middle().discrete != standard.laws.middle().discrete:
        raise InputError("change must return counts for a fit of counts, and a density for a fit of measurements.")
    return found


def _as_given(values: list[Any]) -> Any:
    return np.array(values, dtype=float) if all(isinstance(value, Real) for value in values) else values
