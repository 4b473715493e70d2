"""The joint posterior of one test's accuracy and the prevalence, and the laws that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from predecide.analyses.arguments import refuse_groups
from predecide.analyses.diagnosis import counts
from predecide.analyses.diagnosis.population import LatentClassPrior, Rates, Split
from predecide.analyses.diagnosis.predictive_value import predictive_value
from predecide.analyses.diagnosis.unverified import Unverified
from predecide.core.arrays import Array, floats
from predecide.core.ranged import Ranged, together
from predecide.distributions.families.atoms import Empirical, Known
from predecide.distributions.families.continuous import Beta
from predecide.distributions.families.discrete import BetaBinomial
from predecide.distributions.fractions.counts import successes
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import FiniteMixture
from predecide.distributions.numerical.averaged_counts import FiniteCountMixture

MOST_CONVOLVED = 2000


def figures_of(rates: Rates) -> dict[str, Array]:
    positive, negative = rates.results()
    return {
        "sensitivity": rates.cases[0],
        "specificity": rates.controls[1],
        "prevalence": rates.status[0],
        "positive_rate": np.minimum(positive, 1),
        "ppv": rates.with_case[0] / positive,
        "npv": rates.with_control[1] / negative,
        "risk_if_negative": rates.with_case[1] / negative,
    }


@dataclass(frozen=True, eq=False)
class OneTest:
    """The posterior laws of one test: exact where they can be, and otherwise from `size` independent draws."""

    inputs: Mapping[str, Ranged[Law]]  # the sensitivity, the specificity and the prevalence, before the sample
    sample: tuple[int, int] | None  # the positives and the screened, whose true status is unknown
    size: int
    seed: int
    _laws: dict[str, Law] = field(default_factory=dict)

    @property
    def box(self) -> Ranged[Sequence[Law]]:
        return together(list(self.inputs.values()))

    @cached_property
    def posterior(self) -> Unverified:
        laws = self.box.single("A distribution from screening" if self.sample is None else "screening with positives=")
        for name, law in zip(self.inputs, laws, strict=True):
            refuse_groups(name, law.shape)
        sensitivity, specificity, prevalence = map(Split.of, laws)
        positives, screened = self.sample or (0, 0)
        prior = LatentClassPrior(prevalence, sensitivity, specificity.flipped())
        return Unverified(prior, floats([positives, screened - positives]))

    @property
    def has_laws(self) -> bool:
        """Ranges and mixtures of priors give only the means."""
        return not self.box.axes and all(isinstance(law, Beta | Known) for law in self.box.middle())

    @property
    def is_known(self) -> bool:
        return all(split.known for split in self.posterior.prior)

    @property
    def _independent(self) -> bool:
        return not self.posterior.totals.any()

    def draws(self, stream: int = 0) -> Rates:
        return self.posterior.draws(np.random.default_rng([self.seed, stream]), self.size)

    @cached_property
    def drawn(self) -> dict[str, Array]:
        return figures_of(self.draws())

    def law(self, name: str) -> tuple[Law, bool]:
        """The posterior of a figure, and whether it is simulated."""
        if name not in self._laws:
            self._laws[name] = self._exact(name) or Empirical.of(self.drawn[name])
        return self._laws[name], isinstance(self._laws[name], Empirical)

    def _exact(self, name: str) -> Law | None:
        status, cases, controls = self.posterior.prior
        inputs = {"prevalence": status, "sensitivity": cases, "specificity": controls.flipped()}
        if name in inputs and (self._independent or inputs[name].known):
            first, second = map(floats, inputs[name].values)
            return Known(first) if inputs[name].known else Beta(first, second)
        if name == "prevalence":
            chances, ill = self.posterior.by_cases
            shapes = status.values[:, None] + self.posterior.prior.counts(ill, self.posterior.totals)[0]
            return FiniteMixture.of(Beta(*shapes), chances)
        if self.is_known:
            return Known(figures_of(self.posterior.means())[name])
        if self._independent and name == "ppv":
            return predictive_value(status, cases, controls)
        if self._independent and name == "npv":
            return predictive_value(status.flipped(), controls.flipped(), cases.flipped())
        return None

    def count(self, trials: int, name: str) -> tuple[Law, bool]:
        """The law of the successes in trials whose chance is that figure, and whether it is simulated."""
        if not trials:
            return Known(floats(0)), False
        if name == "positive_rate" and not self.is_known and self._independent and trials <= MOST_CONVOLVED:
            return counts.positives_among(self.posterior.prior, trials), False
        chance, simulated = self.law(name)
        if simulated:
            return counts.successes_over_draws(trials, self.drawn[name]), True
        if isinstance(chance, FiniteMixture):
            betas, size = chance.components.parts, floats(trials)
            mixed = FiniteCountMixture.of(BetaBinomial(size, betas.a, betas.b), chance.components.weights, most=size)
            return mixed, False
        return successes(floats(trials), chance), False
