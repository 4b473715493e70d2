"""A model before its study has any data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import floats
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged
from predecide.data.summaries.summary import Events, Moments, Summary
from predecide.models.families.binomial import Binomial, BinomialPopulation
from predecide.models.families.normal import Normal
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.families.poisson import Poisson, PoissonPopulation
from predecide.models.model import Model
from predecide.models.priors.mixture import UnderMixture
from predecide.numerics.box import corners
from predecide.present.report import Basis


@dataclass(frozen=True, eq=False)
class Planned(Basis):
    """What a design rests on: an unfitted `Binomial`, `Poisson` or `Normal`."""

    model: Model[Any]

    @classmethod
    def of(cls, model: Any, asker: str) -> "Planned":
        if isinstance(model, UnderMixture):
            raise InputError(f"{asker} takes no mixture of priors. Give one: Prior(mean=, n=), beta or gamma.")
        if type(model) not in (Binomial, Poisson, Normal):
            raise InputError(
                f"{asker} takes a model that is not fitted yet: pre.Binomial(...), pre.Poisson(...) or "
                f"pre.Normal(...). It was given {type(model).__name__}."
            )
        return cls(model)

    @property
    def is_normal(self) -> bool:
        return isinstance(self.model, Normal)

    @property
    def is_binomial(self) -> bool:
        return isinstance(self.model, Binomial)

    @property
    def quantity(self) -> str:
        return "mean" if self.is_normal else "rate"

    @property
    def total_noun(self) -> str:
        return "successes" if self.is_binomial else "events"

    @property
    def units(self) -> tuple[str, str]:
        if self.is_normal or self.is_binomial:
            return ("value", "values") if self.is_normal else ("trial", "trials")
        return "unit of exposure", "units of exposure"

    @property
    def inner_value(self) -> checks.Rule:
        """What a threshold must be."""
        return checks.finite if self.is_normal else checks.probability if self.is_binomial else checks.positive

    @property
    def true_value(self) -> checks.Rule:
        return checks.finite if self.is_normal else checks.share if self.is_binomial else checks.non_negative

    @property
    def nothing(self) -> Summary:
        return (Moments if self.is_normal else Events)(floats(0), floats(0), floats(0))

    def known_sd(self, asker: str) -> float:
        sd = getattr(self.model, "sd", None)
        if sd is None:
            raise InputError(
                f"{asker} needs the sd of single values: write Normal(prior, sd=...), with your best guess."
            )
        return checks.positive.one("sd", sd)

    @cached_property
    def priors(self) -> Ranged[Any]:
        """The posterior of no data."""
        priors = self.model.variants().map(lambda model: model.population(self.nothing))
        if type(priors.middle()) not in (BinomialPopulation, PoissonPopulation, NormalPopulation):
            raise InputError("A design takes a prior of one piece: Prior(mean=, n=), Prior.beta or Prior.gamma.")
        return priors

    def require_proper_prior(self, why: str, *, default_serves: bool = False) -> None:
        prior, variants = getattr(self.model, "prior", None), self.model.variants()
        if prior is None and default_serves:
            return
        problems = variants.at(corners(variants.axes, ())).problems(self.nothing)
        if prior is None or prior.is_certain or any(np.any(found) for found in problems.values()):
            raise InputError(
                f"{why} needs a proper prior that leaves something to learn: Prior(mean=, n=), with a finite n above 0."
            )

    def facts(self) -> dict[str, str]:
        return {"Model": self.model.describe()}
