"""The joint posterior of one test's accuracy and the prevalence, and the laws that follow from it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from predecide.analyses.diagnosis import counts
from predecide.analyses.diagnosis.population import Rates, Split
from predecide.analyses.diagnosis.predictive_value import predictive_value
from predecide.analyses.diagnosis.unverified import Unverified
from predecide.core.arrays import Array, floats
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

    posterior: Unverified
    size: int
    seed: int
    _laws: dict[str, Law] = field(default_factory=dict)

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
            return _law_of(inputs[name])
        if name == "prevalence":
            chances, ill = self.posterior.by_cases
            shapes = status.values[:, None] + self.posterior.prior.counts(ill, self.posterior.totals)[0]
            return FiniteMixture.of(Beta(*shapes), chances)
        if all(split.known for split in inputs.values()):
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
        uncertain = not all(split.known for split in self.posterior.prior)
        if name == "positive_rate" and uncertain and self._independent and trials <= MOST_CONVOLVED:
            return counts.positives_among(self.posterior.prior, trials), False
        chance, simulated = self.law(name)
        if simulated:
            return counts.successes_over_draws(trials, self.drawn[name]), True
        if isinstance(chance, FiniteMixture):
            betas, size = chance.components.parts, floats(trials)
            return FiniteCountMixture.of(
                BetaBinomial(size, betas.a, betas.b), chance.components.weights, most=size
            ), False
        return successes(floats(trials), chance), False


def _law_of(chance: Split) -> Law:
    first, second = map(floats, chance.values)
    return Known(first) if chance.known else Beta(first, second)
