"""Measurements from several normal populations that cannot be told apart one by one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, unwrapped
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.censoring import distinct_rows
from predecide.data.rows import Role, Rows
from predecide.data.sample import Sample
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.families.atoms import Known
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.fractions.percentiles import Coverage
from predecide.distributions.fractions.requirements import Content, CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.inference.population import Population
from predecide.models.families.mixture_em import Components, fit_components
from predecide.models.fit import Fit
from predecide.models.model import REPEATS, Model
from predecide.present import words
from predecide.present.report import Cells, Report, Table

VALUES_EACH = 3  # a component has a weight, a mean and an sd
MOST_COMPONENTS = 20


def _refuse_population() -> NoReturn:
    raise InputError(
        "NormalMixture takes its estimates as exact, so it cannot say how uncertain a fraction or a quantile of the "
        "population is. DistributionFree can, whatever the shape."
    )


@dataclass(frozen=True, eq=False)
class PlugInMixture(Population):
    parts: Components

    def predictive(self) -> Law:
        return Mixed(tuple(map(Normal, self.parts.means, self.parts.sds)), tuple(self.parts.weights))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        _refuse_population()

    def count(self, m: Array, above: Array | None, below: Array | None) -> Law:
        return Binomial(m, *self.predictive().inside(above, below))

    def coverage(self, requirement: CoverageRequirement) -> Coverage:
        if isinstance(requirement, Content):
            _refuse_population()
        law = self.predictive()
        return Coverage(law, lambda above, below: Known(law.inside(above, below)[0]), requirement)


@dataclass(frozen=True)
class NormalMixture(Model[Distinct]):
    """A mixture of normal distributions, by maximum likelihood. Its predictions ignore the error of those estimates.

    The fit has `weights`, `means` and `sds`, by rising mean, and `log_likelihood`.

    Examples:
        >>> fit = pre.NormalMixture(2).fit([4.6, 4.9, 5.0, 5.1, 5.4, 5.0, 8.0, 9.0, 9.0, 10.0])
        >>> fit.weights.round(2), fit.means.round(2)
        (array([0.6, 0.4]), array([5., 9.]))
    """

    components: int = 2

    roles: ClassVar[Mapping[str, Role]] = {"values": Role(checks.finite), "counts": REPEATS}

    def __post_init__(self) -> None:
        if checks.positive_count.one("components", self.components) > MOST_COMPONENTS:
            raise InputError(f"components must be at most {MOST_COMPONENTS}. For any shape, use DistributionFree.")

    def summarise(self, rows: Rows) -> Distinct:
        return distinct_rows(rows)

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        named, least = words.counted(self.components, "component"), VALUES_EACH * int(self.components)
        return {
            f"at least {least} values are needed for {named}": summary.n < least,
            f"too few values differ for {named}": summary.lengths.reshape(summary.n.shape) <= self.components,
        }

    def estimates(self, summary: Distinct) -> Components:
        wanted = ~np.any([np.isnan(summary.n), *self.problems(summary).values()], axis=0)
        return fit_components(summary, int(self.components), np.asarray(wanted))

    def population(self, summary: Distinct) -> Population:
        return PlugInMixture(self.estimates(summary))

    def fitted(self, sample: Sample[Distinct]) -> "MixtureFit":
        return MixtureFit(self, sample)

    if TYPE_CHECKING:

        def fit(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> "MixtureFit": ...

    def max_log_likelihood(self, summary: Distinct) -> Array:
        return self.estimates(summary).log_likelihood

    def parameter_count(self) -> int:
        return 3 * self.components - 1

    def describe(self) -> str:
        return (
            f"Mixture of {words.counted(self.components, 'normal distribution')}, by maximum likelihood; "
            "the uncertainty of its parameters is ignored"
        )

    def describe_data(self, summary: Distinct) -> str:
        return words.counted(summary.n.sum(), "value")


class MixtureFit(Fit):
    """A fitted mixture. Its figures have a row for each component, by rising mean, and a column for any group."""

    model: NormalMixture

    @cached_property
    def _parts(self) -> Components:
        return self.model.estimates(self.sample.summary)

    def _problems(self) -> dict[str, Mask]:
        found = super()._problems()
        collapsed = np.isnan(self._parts.log_likelihood) & ~np.any(list(found.values()), axis=0)
        return found | {"a component shrinks onto one value; use fewer components, or StudentT for outliers": collapsed}

    def _population_under(self, model: Model[Any]) -> Population:
        return PlugInMixture(self._parts) if model == self.model else super()._population_under(model)

    @property
    def weights(self) -> Array:
        """The share of the population in each component."""
        return self._parts.weights.copy()

    @property
    def means(self) -> Array:
        """The mean of each component."""
        return self._parts.means.copy()

    @property
    def sds(self) -> Array:
        """The standard deviation of each component."""
        return self._parts.sds.copy()

    @property
    def log_likelihood(self) -> Any:
        """The log density of the data under the fitted mixture."""
        return unwrapped(self._parts.log_likelihood.copy())

    def report(self) -> Report:
        if self.grouping:
            return super().report()
        cells = {
            "share": Cells(self.weights, words.percent),
            "mean": Cells(self.means, context=[self.sds]),
            "sd": Cells(self.sds),
        }
        numbers = Groups(("component",), list(range(1, len(self.weights) + 1)))
        return replace(super().report(), tables=[Table(cells, numbers)])
