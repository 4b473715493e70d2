"""What is believed before the study that `sample_size` prices: a prior, or the posterior of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from predecide.analyses.arguments import refuse_groups
from predecide.analyses.comparison.arms import long_run
from predecide.analyses.comparison.by_ranks import with_long_run
from predecide.analyses.comparison.contrast_models import Paired, PooledMoments
from predecide.analyses.trials.families import BINOMIAL, NORMAL, POISSON, kind_of, parts_of
from predecide.analyses.trials.planned import Planned
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged, together
from predecide.models.fit import Fit
from predecide.models.normal_arms import as_normal


@dataclass(frozen=True, eq=False)
class Beliefs(Planned):
    """`priors` gives a population; or if the arms are `separate`, that of the treated arm and that of the control."""

    box: Ranged[Any]
    separate: bool
    description: str
    fit: Fit | None = None
    is_approximate: bool = False

    @property
    def priors(self) -> Ranged[Any]:
        return self.box

    @property
    def parts(self) -> list[Any]:
        """Each part of each arm's prior, in the middle of the ranges."""
        middle = self.box.middle()
        return [part for arm in (middle if self.separate else [middle]) for part in parts_of(arm)]

    @property
    def units(self) -> tuple[str, str]:
        one, many = ("repeat of the study", "repeats of the study") if self.model.is_estimate else self.kind.units
        return (f"more {one}", f"more {many}") if self.fit is not None else (one, many)

    @property
    def warnings(self) -> Mapping[str, str]:
        return {} if self.fit is None else self.fit.warnings

    def facts(self) -> dict[str, str]:
        return dict({} if self.fit is None else self.fit.facts()) | {"Model": self.description}


def beliefs_of(source: Any, *, two_arms: bool) -> Beliefs:
    if isinstance(source, Fit):
        return _of_fit(source, two_arms)
    is_pair = isinstance(source, tuple | list)
    if is_pair and (len(source) != 2 or not two_arms):
        raise InputError("A model for each arm is a pair, (treated, control), and needs arms=2.")
    plans = [Planned.of(model, "sample_size, unless given a fit,") for model in (source if is_pair else [source])]
    for plan in plans:
        _require_prior(plan)
    if len({plan.kind for plan in plans}) > 1:
        raise InputError("The two arms must have models of one family.")
    description = " | ".join(dict.fromkeys(plan.model.describe() for plan in plans))
    if is_pair:
        return Beliefs(plans[0].model, together([plan.priors for plan in plans]), True, description)
    if two_arms and not plans[0].is_normal:
        return Beliefs(source, plans[0].priors.map(lambda prior: (prior, prior)), True, f"{description}, in each arm")
    return Beliefs(source, plans[0].priors, False, description)


def _require_prior(plan: Planned) -> None:
    lacks_sd = plan.is_normal and getattr(plan.model.alternatives[0], "sd", None) is None
    if lacks_sd and any(getattr(prior, "data_sd", None) is None for prior in plan.stated_priors):
        raise InputError(
            "sample_size needs to know about the sd of single values: write Normal(prior, sd=...) with a guess or a "
            "range, or give the prior data_sd and data_df."
        )
    plan.require_proper_prior("sample_size")


def _of_fit(fit: Fit, two_arms: bool) -> Beliefs:
    refuse_groups("The fit", fit.grouping)
    arms: Sequence[Fit] = getattr(fit, "arms", [fit])
    is_joint = len(arms) == 2 and not isinstance(fit._summary, Paired | PooledMoments)
    if getattr(fit, "is_ratio", False) or fit.has_predictors or is_joint:
        raise InputError(
            "sample_size takes a fit to one sample, or the difference of two; not a ratio or a regression."
        )
    if two_arms != (len(arms) == 2):
        raise InputError("A fit is one arm, and needs arms=1. A difference of two fits needs arms=2.")
    description = fit.facts()["Model"]
    if getattr(fit, "pooled", False):
        return Beliefs(fit.model, fit._populations, False, description, fit)
    if is_approximate := kind_of(*arms) not in (BINOMIAL, POISSON, NORMAL):
        names, arms = zip(*map(_as_normal, arms), strict=True)
        description += f"; its long-run {names[0]} is priced as a normal mean, with sizes counted as the fit counts n"
    box = together([arm._populations for arm in arms]) if two_arms else arms[0]._populations
    found = Beliefs(arms[0].model, box, two_arms, description, fit, is_approximate)
    if any(part.parameter(found.kind.quantity).discrete for part in found.parts):
        raise InputError("The prior is certain, so more data would teach nothing. Give it a finite n.")
    return found


def _as_normal(fit: Fit) -> tuple[str, Fit]:
    posterior = with_long_run(fit)._populations.single(f"For {fit.model_name}, sample_size")
    name, question = long_run(posterior)
    return name, as_normal(question(posterior), float(fit.n))
