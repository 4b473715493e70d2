"""The chance, given the data so far, that a study will be able to make its claim."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predecide.analyses.arguments import refuse_unused
from predecide.analyses.comparison.contrasts import Contrast, difference, ratio
from predecide.analyses.simulation import seed_from
from predecide.analyses.trials.claim import Claim, Standard, Stops, directions
from predecide.analyses.trials.families import BINOMIAL, EXPONENTIAL, NORMAL, POISSON, Kind, in_one_family, kind_of
from predecide.analyses.trials.interim.counts import CountStudy
from predecide.analyses.trials.interim.distance import DistanceStudy
from predecide.analyses.trials.interim.lifetimes import ExponentialStudy
from predecide.analyses.trials.interim.marks import MarksStudy
from predecide.analyses.trials.interim.normal import NormalStudy
from predecide.analyses.trials.interim.refitting import RefittedStudy, can_refit
from predecide.analyses.trials.interim.result import Interim
from predecide.analyses.trials.interim.study import ConjugateStudy, Study, arms_in
from predecide.analyses.trials.rules.schedule import checked_names
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats, ignore_float_errors, shape_of, unwrapped
from predecide.core.errors import InputError, listed
from predecide.core.groups import in_order_of
from predecide.core.ranges import Figure, ends
from predecide.models.fit import Fit
from predecide.models.registry import family_named
from predecide.numerics.box import as_figure

EXACT: dict[Kind, type[ConjugateStudy]] = {
    BINOMIAL: CountStudy,
    POISSON: CountStudy,
    EXPONENTIAL: ExponentialStudy,
    NORMAL: NormalStudy,
}


@ignore_float_errors
def interim(
    fit: Any,
    *,
    future: ArrayLike,
    future_control: ArrayLike | None = None,
    about: str | None = None,
    above: Any = None,
    below: Any = None,
    probability: float | None = None,
    alpha: float | None = None,
    futility: float | None = None,
    efficacy: float | None = None,
    names: Sequence[str] | None = None,
    at_risk: Any = 0,
    follow_up: float | None = None,
    target: Any = None,
    cov: ArrayLike | None = None,
    rng: object = None,
) -> Interim:
    """Find the chance that a study will be able to make its claim, once the rest of the data are in.

    This is the predictive probability of success (Geisser, chapter 10). The conjugate families have exact methods.
    Any other is simulated and refitted, and the result gives the standard error.

    Args:
        fit: A fit to the data so far, or `difference(treated, control)` or `ratio(treated, control)`.
        future: The observations to come (for `Poisson`, the exposure): a number, an array or `inf`.
        future_control: Those of the control arm, if they are not as many.
        about: What the claim is about: a parameter; "next", one more observation after the study; or "distance".
            By default the mean of `Normal` and the rate of `Binomial` and `Poisson`.
        above: The claim is that the quantity is above this. For a multivariate "mean", a mark for each measurement.
        below: Or that it is below this. With both, the claim is the interval between them; for a multivariate
            "mean", each side names its own measurements.
        probability: The posterior probability that the claim must reach.
        alpha: Or the level of a one-sided test, which sees the data alone. The prior still shapes the prediction.
        futility: With a stopping rule, the chance of success under which it gives up.
        efficacy: And that over which it declares success.
        names: What to call the arms, the treated first.
        at_risk: For `Exponential`, how many of the censored units are still running; for two arms, a pair.
        follow_up: For `Exponential`, the longest that each unit will be watched from now.
        target: The point from which "distance", the Mahalanobis distance of the mean, is measured.
        cov: The covariance of the measurements, if it is known.
        rng: A seed or a generator, for the cases that are simulated.

    Returns:
        An `Interim`. Its report has a row for each arm, and shows the study's place against its boundary.

    Raises:
        InputError: If the fit has no such quantity or test, or the study is too large to sum or simulate.

    Examples:
        >>> fit = pre.Binomial(pre.Prior.beta(0.6, 0.4)).from_summary(successes=16, trials=23)
        >>> outlook = pre.interim(fit, future=17, above=0.6, probability=0.9)
        >>> round(outlook.probability_of_success, 4), outlook.critical
        (0.5656, 28)
    """
    limits, standard, seed = directions(above, below), Standard.of(probability, alpha), seed_from(rng)
    stops = None if futility is None and efficacy is None else Stops.of(futility, efficacy)
    if about is not None:
        checks.instance("about", about, str, 'a name, such as "mean"')
    study: Study
    if hasattr(fit, "sample_cov"):
        running = at_risk if checks.count("at_risk", at_risk).any() else None
        refuse_unused({"at_risk": running, "follow_up": follow_up, "names": names}, "for MultivariateNormal")
        study = _vector_class(about, standard).of(fit, limits, standard, target, cov, seed)
    else:
        checks.instance("fit", fit, Fit, "a fit, such as pre.Binomial().fit(values), or pre.difference of two")
        refuse_unused({"target": target, "cov": cov}, "except for MultivariateNormal")
        fit = _with_one_family(fit, about)
        method = _study_class(fit, kind_of(*arms_in(fit)), tested=standard.tested, is_limited=follow_up is not None)
        labels = getattr(fit, "labels", None)
        names = checked_names(labels if names is None and labels != ("first", "second") else names, len(arms_in(fit)))
        study = method(fit, _claim(method, fit, about, limits, standard), seed, names)
        study = _with_lifetimes(study, at_risk, follow_up)
    sizes = _sizes(study, future, future_control)
    chance, error, critical = study.outlook(sizes)
    success = as_figure(chance, fit.usable, is_range=study.is_ranged)
    (least, most), is_over = ends(success), floats(sum(study.going_on(sizes))) == 0
    return Interim(
        probability_of_success=success,
        action=stops.actions(floats(least), floats(most), is_over) if stops else None,
        stops=stops,
        probability_now=study.now(),
        critical=_critical(study, critical),
        std_error=unwrapped(np.where(fit.usable, error[1] + 0 * chance[1], np.nan)),
        future=unwrapped(sizes[0]),
        future_control=unwrapped(sizes[1]) if len(sizes) > 1 else None,
        claim=study.aim,
        study=study,
        basis=fit,
    )


def _vector_class(quantity: str | None, standard: Standard) -> type[DistanceStudy | MarksStudy]:
    if standard.tested:
        raise InputError("No test (alpha) is offered for MultivariateNormal. Judge the claim by probability=.")
    if quantity not in ("distance", "mean"):
        raise InputError(
            'For MultivariateNormal, about must be "distance" (of the mean from target=) or "mean" (every '
            f"measurement's mean passes its own mark), but it is {quantity!r}."
        )
    return DistanceStudy if quantity == "distance" else MarksStudy


def _with_one_family(fit: Fit, quantity: str | None) -> Fit:
    arms = in_one_family(arms_in(fit), quantity)
    if not isinstance(fit, Contrast):
        return arms[0]
    if arms[0] is fit.arms[0]:
        return fit
    contrast = (ratio if fit.is_ratio else difference)(*arms)
    contrast.labels = fit.labels
    return contrast


def _study_class(fit: Fit, kind: Kind | None, *, tested: bool, is_limited: bool) -> type[Study]:
    """That of a conjugate family if it has a method, and else the general one."""
    if kind and EXACT[kind].serves(fit, tested=tested) and not (is_limited and isinstance(fit, Contrast)):
        return EXACT[kind]
    if not can_refit(fit):
        raise InputError(
            "interim takes the fit of one parametric family, such as Binomial, Normal or Weibull, to one sample or "
            "to separate groups; pre.difference or pre.ratio of two; or a fit of MultivariateNormal."
        )
    if tested:
        advice = "Or name a family that has a test, if one is near enough: Normal, Binomial, Poisson or Exponential."
        for name in (each.name for each in EXACT if _is_wider(fit, each.name)):
            advice = (
                f"{name} (--model {name.lower()}) has a test, but its answer is too sure if the rows vary more than "
                "it expects."
            )
        raise InputError(f"No test (alpha) is offered for this {fit.model_name} fit. Use probability=. {advice}")
    return RefittedStudy


def _is_wider(fit: Any, plain: str) -> bool:
    """Whether the fit's family is the overdispersed form of the registry's family of this name."""
    wider = family_named(plain).wider
    return wider is not None and isinstance(arms_in(fit)[0].model, family_named(wider))


def _usual_quantity(fit: Fit, offered: Collection[str]) -> str:
    """A claim about a constant hazard must say whether it means the rate or the mean, which run opposite ways."""
    arms = arms_in(fit)
    if kind_of(*arms) is not EXPONENTIAL:
        for name in ("rate", "mean") if arms[0].model.is_counted else ("mean",):
            if name in offered:
                return name
    raise InputError(f"{fit.model_name} needs about=, one of {listed(map(repr, offered))}.")


def _claim(
    method: type[Study], fit: Fit, quantity: str | None, limits: Mapping[str, object], standard: Standard
) -> Claim:
    offered = {side: method.claimable(fit, side) for side in limits}
    choices = next(iter(offered.values()))
    name = checks.one_of(f"For this {fit.model_name} fit, about", quantity or _usual_quantity(fit, choices), choices)
    if name == "next" and standard.tested:
        raise InputError('No test (alpha) is offered for about="next". Judge the claim by probability=.')
    value, *upper = (offered[side][name].one(side, value) for side, value in limits.items())
    if upper and not value < upper[0]:
        raise InputError(f"For an interval, above must be less than below, but they are {value:g} and {upper[0]:g}.")
    of_ratio = isinstance(fit, Contrast) and fit.is_ratio
    return Claim(name, value, "above" in limits, standard, upper[0] if upper else None, of_ratio)


def _with_lifetimes(study: Study, at_risk: Any, follow_up: float | None) -> Study:
    fit, arms = study.fit, study.arms
    is_pair = len(arms) == 2 and isinstance(at_risk, tuple | list)
    if is_pair and len(at_risk) != 2:
        raise InputError("With two arms, at_risk is a pair: (treated, control).")
    running = tuple(
        checks.fitting("at_risk", checks.count("at_risk", in_order_of(fit.grouping, "at_risk", each)), fit.shape)
        for each in (at_risk if is_pair else [at_risk] * len(arms))
    )
    if any(map(np.any, running)) and kind_of(*arms) is not EXPONENTIAL:
        refuse_unused({"at_risk": at_risk}, "except for Exponential, whose units have no memory")
    for arm, count in zip(arms, running, strict=True):
        if count.any() and arm.sample.batches and np.any(count > arm._summary.n - arm._summary.events):
            raise InputError("at_risk is more than the number of censored units in the fit. Count new units in future.")
    if follow_up is None:
        return replace(study, at_risk=running)
    if kind_of(*arms) is not EXPONENTIAL and not (
        isinstance(study, RefittedStudy) and "censored" in arms[0].model.roles
    ):
        refuse_unused({"follow_up": follow_up}, "except for lifetimes, such as Exponential or Weibull")
    if study.claim.standard.tested:
        raise InputError("With follow_up no exact test (alpha) exists. Judge the claim by probability=.")
    return replace(study, at_risk=running, follow_up=checks.positive.one("follow_up", follow_up))


def _sizes(study: Study, future: ArrayLike, future_control: ArrayLike | None) -> tuple[Array, ...]:
    finite, groups = study.size_rule(), study.fit.grouping
    rule = checks.Rule(f"{finite.demand}, or else inf", lambda x: finite.holds(x) | (x == np.inf))
    shape = shape_of(np.asarray(study.fit.usable), *study.at_risk)
    treated = control = checks.fitting("future", rule("future", in_order_of(groups, "future", future)), shape)
    if not treated.size:
        raise InputError("future is empty. Give the number of observations still to come.")
    if not study.has_two_arms:
        refuse_unused({"future_control": future_control}, "without two arms: pre.difference(treated, control)")
        return (treated,)
    if future_control is not None:
        control = rule("future_control", in_order_of(groups, "future_control", future_control))
    checks.fitting("future_control", control, np.broadcast_shapes(shape, treated.shape))
    if np.any(np.isinf(treated) != np.isinf(control)):
        raise InputError(
            "future and future_control must both be inf, or neither. For one vast arm, give a large number."
        )
    return treated, control


def _critical(study: Study, found: Pair) -> Figure | None:
    low, high = (np.where(np.isfinite(end), end, np.nan) for end in found)
    if not study.settled_by or (not low.ndim and np.isnan(low) and np.isnan(high)):
        return None
    varies = study.is_ranged and not (study.claim.standard.tested and np.array_equal(low, high, equal_nan=True))
    figure = as_figure((low, high), study.fit.usable, is_range=varies)
    return int(figure) if study.settled_by == "total" and isinstance(figure, float) else figure
