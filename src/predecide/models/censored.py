"""The base of the families whose posterior is laid on a grid, and of those that take every kind of censored row."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, ignore_float_errors, with_fields
from predecide.data.censoring import distinct_rows
from predecide.data.rows import WRITTEN_ABOVE, Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct, censoring_of
from predecide.inference.population import Population
from predecide.models.censored_fit import CensoredFit
from predecide.models.censored_rows import censored_roles, describe_censored
from predecide.models.fit import Fit
from predecide.models.one_sample import OneSample
from predecide.present import words

if TYPE_CHECKING:  # the grid is loaded only when it is needed, so that a closed form answers sooner
    from predecide.inference.grid.likelihood import Likelihood
    from predecide.inference.grid.population import GridPopulation


class MaxLikelihood(NamedTuple):
    """The maximum of each group's likelihood. The spread is σ, or one over the shape."""

    log_likelihood: Array
    spread: Array


@dataclass(frozen=True)
class GridModel(OneSample):
    """A family whose posterior is laid on a grid, unless a subclass has a closed form for the data at hand."""

    @abstractmethod
    def likelihood(self, summary: Any) -> "Likelihood":
        """Times the prior."""

    @ignore_float_errors
    def gridded(self, summary: Any) -> "GridPopulation":
        from predecide.inference.grid.population import GridPopulation

        return GridPopulation(self.likelihood(summary), self)

    def population(self, summary: Any) -> Population:
        return self.gridded(summary)

    def max_log_likelihood(self, summary: Any) -> Array:
        return with_fields(self, prior=None).max_likelihood(summary).log_likelihood

    @ignore_float_errors
    def max_likelihood(self, summary: Any) -> MaxLikelihood:
        """From `fit._summary`, for a model with no prior and no range. It lays no grid."""
        family = self.likelihood(summary)
        spread, _, height = family.peak()
        exact = family.rows.where(family.rows.kinds["exact"])
        return MaxLikelihood(
            family.shaped(height) - family.on_logs * exact.total(exact.low), family.shaped(np.exp(spread))
        )


@dataclass(frozen=True)
class CensoredModel(GridModel):
    """`fit` also takes `censored`, `failed`, `below_limit` and `upper`, and non-detects written as "<0.5"."""

    roles: ClassVar[Mapping[str, Role]] = censored_roles(checks.positive)

    def fit(self, values: Any, *, entry: Any = None, **arguments: Any) -> CensoredFit:
        """As `Model.fit`. `entry` is the age at which each unit came under observation (left truncation).

        Returns:
            A `CensoredFit`.
        """
        if entry is None:
            return cast(CensoredFit, super().fit(values, **arguments))
        from predecide.models.regression.late_entry import fit_with_entry

        return cast(CensoredFit, fit_with_entry([self], values, entry=entry, **arguments))

    def fitted(self, sample: Sample[Any]) -> Fit:
        if isinstance(rows := sample.summary, Distinct) and np.isinf(rows.high - rows.low).all():
            from predecide.models.regression.late_entry import inspected_once

            if fit := inspected_once(self, sample):
                return fit
        return CensoredFit(self, sample)

    def summarise(self, rows: Rows) -> Any:
        entries = distinct_rows(rows, floor=0)
        is_zero = (entries.low == 0) & (entries.high < np.inf)  # a running unit may be new
        rows.refuse(is_zero, "values", "0 is not allowed", "It must be positive, unless upper= bounds it.")
        return entries

    def describe_sample(self, sample: Sample[Any]) -> str:
        if self.of_lifetimes or WRITTEN_ABOVE not in sample.roles:
            return self.describe_data(sample.summary)
        names = {
            "exact": "detected",
            "below": "below a limit",
            "within": "between two limits",
            "running": "above a limit",
        }
        counts = {kind: count.sum() for kind, count in censoring_of(sample.summary).items()}
        return ", ".join(f"{words.stated(counts[kind])} {name}" for kind, name in names.items() if counts[kind])

    def describe_data(self, summary: Any) -> str:
        return describe_censored(summary, of_lifetimes=self.of_lifetimes)
