"""A model before its study has any data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from predecide.analyses.trials.arms.counts import Counts
from predecide.analyses.trials.arms.sums import Sums
from predecide.analyses.trials.families import BINOMIAL, KINDS, NORMAL, POISSON, Kind, is_conjugate, kind_of_model
from predecide.core import checks
from predecide.core.arrays import Real, floats
from predecide.core.errors import InputError
from predecide.core.ranged import Ranged
from predecide.models.model import Model
from predecide.numerics.box import corners
from predecide.present.report import Basis


@dataclass(frozen=True, eq=False)
class Planned(Basis):
    """What a design rests on: an unfitted `Binomial`, `Poisson` or `Normal`, under one prior or a mixture."""

    model: Model[Any]

    @classmethod
    def of(cls, model: Any, asker: str) -> "Planned":
        if kind_of_model(model) not in (BINOMIAL, POISSON, NORMAL):
            raise InputError(
                f"{asker} takes a model that is not fitted yet: pre.Binomial(...), pre.Poisson(...) or "
                f"pre.Normal(...). It was given {type(model).__name__}."
            )
        return cls(model)

    def under(self, prior: Any) -> "Planned":
        """The same family with another prior."""
        first: Any = self.model.alternatives[0]
        return Planned(replace(first, prior=prior))

    @cached_property
    def kind(self) -> Kind:
        return KINDS[self.model.alternatives[0].conjugate or ""]

    @property
    def is_normal(self) -> bool:
        return self.kind is NORMAL

    @property
    def is_binomial(self) -> bool:
        return self.kind is BINOMIAL

    @property
    def stated_priors(self) -> list[Any]:
        """The parts of the prior as the user gave them; none for the default."""
        return [prior for part in self.model.alternatives if (prior := getattr(part, "prior", None)) is not None]

    @property
    def nothing(self) -> Any:
        """The summary of no data."""
        return self.kind.summary(floats(0), floats(0), floats(0))

    def unopened(self, size: Real, prior: Any = None) -> Any:
        """An arm that has seen nothing yet, with this much to come. By default it has the middle of the priors."""
        arm = self.priors.middle() if prior is None else prior, self.nothing, floats(size)
        return Sums(*arm) if self.is_normal else Counts(*arm, self.is_binomial)

    def known_sd(self, asker: str) -> float:
        sd = getattr(self.model.alternatives[0], "sd", None)
        if sd is None:
            raise InputError(
                f"{asker} needs the sd of single values: write Normal(prior, sd=...), with your best guess."
            )
        return checks.positive.one("sd", sd)

    @cached_property
    def priors(self) -> Ranged[Any]:
        """The posterior of no data."""
        if len(self.model.alternatives) > 1:
            self.require_proper_prior("Each part of a mixture")
        priors = self.model.variants().map(lambda model: model.population(self.nothing))
        if not is_conjugate(priors.middle()):
            raise InputError("A design takes Prior(mean=, n=), Prior.beta, Prior.gamma, or a mixture of them.")
        return priors

    @property
    def is_informed(self) -> bool:
        """Whether the user gave a prior that is a distribution."""
        return bool(self.stated_priors) and not self._is_improper

    @property
    def _is_improper(self) -> bool:
        variants = (part.variants() for part in self.model.alternatives)
        problems = (each.at(corners(each.axes, ())).problems(self.nothing) for each in variants)
        return any(np.any(found) for each in problems for found in each.values())

    def require_proper_prior(self, why: str, *, default_serves: bool = False, certain_serves: bool = False) -> None:
        priors = self.stated_priors
        if not priors and default_serves:
            return
        if not priors or (all(prior.is_certain for prior in priors) and not certain_serves) or self._is_improper:
            raise InputError(
                f"{why} needs a proper prior that leaves something to learn: Prior(mean=, n=), with a finite n above 0."
            )

    def facts(self) -> dict[str, str]:
        return {"Model": self.model.describe()}
