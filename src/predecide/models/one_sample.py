"""The plainest structure: the rows of a group share all their parameters. Every parametric family is such a model."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from predecide.core.arrays import Array, Index
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.law import Law
from predecide.inference.family import Family
from predecide.inference.population import Population
from predecide.models.model import Model

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True)
class OneSample(Model[Any], Family):
    """Its posterior is found from the family's law alone, unless a subclass has a closed form or a grid."""

    @property
    def family(self) -> Self:
        return self

    def _for_roles(self, roles: Collection[str]) -> Self:
        """The family as it is for rows with these columns. Its totals may depend on whether they have exposures."""
        return self

    def population(self, summary: Any) -> Population:
        return self.by_importance(summary)

    def by_importance(self, summary: Distinct) -> Population:
        """The general posterior under the default prior."""
        from predecide.inference.one_sample import importance_population

        return importance_population(self, summary)

    def max_log_likelihood(self, summary: Any) -> Array:
        """For each group. No prior plays a part."""
        from predecide.inference.one_sample import max_log_likelihood

        return max_log_likelihood(self, summary)

    def general(self, population: Population) -> Population:
        """The population that answers from the same nodes by the general methods, if there are nodes."""
        from predecide.inference.node_population import NodePopulation

        return population if population.nodes is None else NodePopulation(self, population.nodes)

    def row_laws(self, population: Population, groups: Index | None, size: Array) -> Law:
        return super().row_laws(self.general(population) if self.is_counted else population, groups, size)

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.inference.leave_out.reweighted import ReweightedLeftOut

        has_nodes = fit._populations.middle().nodes is not None
        return ReweightedLeftOut(fit, cases) if has_nodes else super().left_out(fit, cases)
