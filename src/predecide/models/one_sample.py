"""The base of the families that users fit: one sample, unless the arguments ask for another structure."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from predecide.core import checks
from predecide.core.arrays import Array, Index, arrays_in, ignore_float_errors
from predecide.core.ranged import Ranged
from predecide.data.sample import Sample
from predecide.data.summaries.counted import Counted
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.law import Law
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.models.model import Model, Parametric, refuse_unpooled
from predecide.models.priors.prior import MixturePrior, Prior

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases
    from predecide.models.priors.mixture import UnderMixture

GROUPS_AT_ONCE = 256


@dataclass(frozen=True)
class OneSample(Parametric):
    """Its posterior is found from the family's law alone, unless a subclass has a closed form or a grid."""

    @property
    def _mixture(self) -> "UnderMixture | None":
        """Under a mixture of priors a family is no longer conjugate, so this model answers for it."""
        if not isinstance(prior := getattr(self, "prior", None), MixturePrior):
            return None
        from predecide.models.priors.mixture import UnderMixture

        return UnderMixture(self, tuple(_under(self, part) for part in prior.parts), prior.weights)

    @property
    def alternatives(self) -> tuple[Model[Any], ...]:
        return mixture.parts if (mixture := self._mixture) else (self,)

    def variants(self) -> Ranged[Model[Any]]:
        return mixture.variants() if (mixture := self._mixture) else super().variants()

    def for_summary(self, summary: Any) -> Model[Any]:
        return mixture.for_summary(summary) if (mixture := self._mixture) else self

    def describe(self) -> str:
        return mixture.describe() if (mixture := self._mixture) else super().describe()

    @ignore_float_errors
    def fit(
        self,
        values: Any,
        *,
        data: Any = None,
        by: Any = None,
        pool: bool = False,
        batch: Any = None,
        between_sd: float | None = None,
        **columns: Any,
    ) -> Fit:
        """Fit the model to data. Blank values are left out and counted.

        Args:
            values: A list, an array or a series; or with `data`, a column's name.
            data: A data frame, a dict of columns, or the path of a file. A lazy frame is summarised by its engine.
            by: The column, or list of columns, that splits the rows into groups. Without `data`, the labels.
            pool: Let the groups of `by` borrow from each other, as effects that are normal about a common value.
            batch: The column, or the labels, of batches. The answers are then about values from new batches.
            between_sd: With `pool` or `batch`, the scale of the prior on the sd between groups.
            **columns: What else the model takes, such as `trials`, `exposure` or `censored`, and `counts` for rows
                that stand for several. Each is given as `values` is, or as one number for every row.

        Returns:
            A `Fit`, with groups if `by` is given.
        """
        if not checks.one_of("pool", pool, (True, False)) and batch is None:
            return super().fit(values, data=data, by=by, between_sd=between_sd, **columns)
        from predecide.models.pooled.pooling import fit_pooled

        return fit_pooled(
            self, values, data=data, by=by, pool=pool, batch=batch, between_sd=between_sd, columns=columns
        )

    @ignore_float_errors
    def _fit_summaries(self, sample: Sample[Any], pool: bool, between_sd: float | None) -> Fit:
        if checks.one_of("pool", pool, (True, False)):
            from predecide.models.pooled.pooling import pooled_from_sample

            return pooled_from_sample(self, sample, between_sd=between_sd)
        refuse_unpooled(between_sd)
        return self.fitted(sample)

    def population(self, summary: Any) -> Population:
        return self.by_importance(summary)

    def groups_at_once(self, summary: Any) -> int | None:
        """A summary that keeps the rows calls for a grid or nodes. A block cannot take its share of the settings."""
        is_plain = not self.variants().axes and all(each.size == 1 for each in arrays_in(self))
        return GROUPS_AT_ONCE if is_plain and isinstance(summary, Distinct | Counted) else None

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
        from predecide.inference.leave_out.reweighted import ReweightedLeftOut, has_nodes

        return ReweightedLeftOut(fit, cases) if has_nodes(fit._populations.middle()) else super().left_out(fit, cases)


def _under(model: Any, prior: Prior) -> OneSample:
    found: OneSample = replace(model, prior=prior)
    return found
