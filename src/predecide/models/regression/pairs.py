"""The difference and the ratio between rows of one regression, which share its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.core.errors import InputError
from predecide.data.summaries.summary import Pooling, Summary
from predecide.distributions.families.atoms import Empirical
from predecide.distributions.fractions.requirements import Content, CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.mixed import one_for_each
from predecide.inference.averaging import MixedPopulation
from predecide.inference.family import LINKS, Theta
from predecide.inference.node_population import MOST_TERMS, SUMS, resampled, share_between, totals_of
from predecide.inference.nodes import Nodes
from predecide.inference.population import Population
from predecide.models.fit import Fit
from predecide.models.linear.regression_population import RegressionPopulation
from predecide.models.regression.at_rows import AtRows
from predecide.models.regression.parts import in_own_units
from predecide.models.regression.posteriors import OfOneFamily, Settings, refuse_data
from predecide.numerics.low_discrepancy import unit_points

MOST_COUNTED = 100  # pairs of rows whose future counts are set against each other


@dataclass(frozen=True, eq=False)
class TwoRows(Summary):
    first: Settings
    second: Settings

    def size(self) -> Array:
        return self.first.size()

    def blanked(self, usable: Mask) -> "TwoRows":
        return self

    def pooled(self, into: Pooling) -> NoReturn:
        refuse_data()


@dataclass(frozen=True, eq=False, repr=False)
class PairedPopulation(Population):
    """Each quantity is worked out at both rows from the same node."""

    posterior: OfOneFamily
    pair: TwoRows
    is_ratio: bool

    @property
    def _nodes(self) -> Nodes:
        return self.posterior.nodes_at(self.pair.first, self.pair.second)

    @property
    def _sizes(self) -> list[Array]:
        return [floats(1) if each.sizes is None else each.sizes for each in (self.pair.first, self.pair.second)]

    def _combined(self, first: Array, second: Array) -> Array:
        if not self.is_ratio:
            return first - second
        if np.any(first < 0) or np.any(second < 0):
            raise InputError("This quantity can be 0 or less, so it has no ratio. Use difference.")
        return floats(np.log(first) - np.log(second))

    def _of(self, figure: Callable[..., Array], *arguments: Array) -> Law:
        """figure(theta, size, *arguments) is the quantity at one row."""

        def contrast(theta: Theta, first: Array, second: Array, *given: Array) -> Array:
            half = len(theta) // 2
            return self._combined(figure(theta[:half], first, *given), figure(theta[half:], second, *given))

        return self._nodes.law_of(contrast, "log" if self.is_ratio else "identity", *self._sizes, *arguments)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        family = self.posterior.part.family
        figures: dict[str, Callable[..., Array]] = {
            "mean": lambda theta, size: family.law(theta, size).mean(),
            "sd": lambda theta, size: np.sqrt(family.law(theta, size).var()),
        }
        own = {name: (link, lambda theta, j=j: theta[j]) for j, (name, link) in enumerate(family.links.items())}
        for name, (link, value) in (own | dict(family.derived())).items():
            figures[name] = partial(lambda link, value, theta, size: LINKS[link].invert(value(theta)), link, value)
        return {name: partial(self._of, figure) for name, figure in figures.items()}

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        chances, limits = share_between(self.posterior.part.family, above, below)
        return self._of(lambda *given: chances(*given)[0], *limits)

    def count(self, m: Array, above: Array | None, below: Array | None) -> NoReturn:
        raise InputError("Between two rows, ask about the long-run fraction instead: predict_fraction.")

    def percentile(self, requirement: CoverageRequirement) -> Law:
        if not isinstance(requirement, Content):
            raise InputError("Between two rows, ask about a quantile of the population instead: posterior_quantile.")
        return self._of(lambda theta, size, p: self.posterior.part.family.law(theta, size).ppf(p), requirement.share)

    def coverage(self, requirement: CoverageRequirement) -> NoReturn:
        raise InputError("Between two rows there is only the interval for the next pair of values.")

    def predictive(self) -> Law:
        return self._totals(*self._sizes)

    def total(self, m: Array) -> Law:
        return self._totals(m, m)

    def _totals(self, *sizes: Array) -> Law:
        nodes, family = self._nodes, self.posterior.part.family

        def totals(theta: Theta, m: Array, first: int) -> Array:
            whole = family.total(theta, m)
            return (
                totals_of(family, theta, m, first) if whole is None else whole.ppf(unit_points(SUMS, first + 1)[first])
            )

        def sample(which: Index, first: Array, second: Array) -> Pair:
            theta = resampled(nodes, which)
            half, later = len(theta) // 2, 2 if family.is_counted else int(min(first.max(), MOST_TERMS)) + 1
            values = self._combined(totals(theta[:half], first, 1), totals(theta[half:], second, later))
            return values, np.ones(values.shape)

        if not family.is_counted:
            link = "log" if self.is_ratio else "identity"
            return nodes.tabulated(sample, link, *sizes, width=SUMS, highest_order=family.moment_order())
        if self.is_ratio:
            raise InputError('A count can be 0, so it has no ratio. Use difference, or ask posterior("rate").')
        places, first, second = (each.reshape(-1, 1) for each in np.broadcast_arrays(nodes.places, *sizes))
        if len(places) > MOST_COUNTED or len(places) > nodes.places.size:
            raise InputError(f"Future counts can be set against each other for one m and {MOST_COUNTED} pairs of rows.")
        live = np.flatnonzero(~np.isnan(places))
        laws: dict[int, Law] = dict(
            zip(live, map(Empirical.of, sample(live, first[live], second[live])[0]), strict=True)
        )
        return one_for_each(laws, len(places)) if nodes.places.ndim else laws[0]


@dataclass(frozen=True, eq=False, repr=False)
class PairedNormal(PairedPopulation):
    """Differences on the scale on which the errors are normal are Student t."""

    posterior: RegressionPopulation

    def _gap(self, m: Array | None = None) -> Law:
        """Of the two means, or of the totals of m values at each row."""
        posterior, first, second = self.posterior, self.pair.first, self.pair.second
        gap = replace(first, terms=first.terms - second.terms, variance=None)
        normal = posterior.on_own_scale(gap)
        if m is None:
            return normal.around(normal.mean, 1 / normal.n)
        noise = sum(1 if each.variance is None else each.variance for each in (first, second))
        return normal.around(m * normal.mean, m * noise + m * m / normal.n)

    @property
    def _is_linear(self) -> bool:
        return self.posterior.scale == ("log" if self.is_ratio else None)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        scale, general = self.posterior.scale, super().parameters()
        if self._is_linear:
            return {**general, "median" if scale else "mean": lambda: in_own_units(self._gap(), scale)}
        return general if self.is_ratio else {**general, f"{scale}_mean": self._gap}

    def _totals(self, *sizes: Array) -> Law:
        if self._is_linear and (not self.is_ratio or np.all(sizes[0] == 1)):
            return in_own_units(self._gap(sizes[0]), self.posterior.scale)
        return super()._totals(*sizes)


@dataclass(frozen=True, eq=False)
class BetweenRows(AtRows):
    is_ratio: bool = False

    def population(self, summary: Any) -> Population:
        def paired(own: Any) -> Population:
            return (PairedNormal if isinstance(own, RegressionPopulation) else PairedPopulation)(
                own, summary, self.is_ratio
            )

        families = self.regression._coefficients.families_at(summary.first)
        return MixedPopulation.of([(paired(own), weight) for own, weight in families])


def shared_parameters(a: Fit, b: Fit, *, is_ratio: bool) -> tuple[BetweenRows, TwoRows] | None:
    """The model and the summary of a contrast between rows of one regression; None for fits that are independent."""
    if not (isinstance(a.model, AtRows) and isinstance(b.model, AtRows) and a.model.regression is b.model.regression):
        return None
    shape = np.broadcast_shapes(a.shape, b.shape)
    first, second = (
        each._summary if each.shape == shape else each._summary.take(np.zeros(shape, np.intp)) for each in (a, b)
    )
    if not (is_shared := first.codes == second.codes).any():
        return None
    if not is_shared.all():
        raise InputError("Some of these pairs of rows are in one group and some in two. Ask about them apart.")
    return BetweenRows(a.model.regression, is_ratio), TwoRows(first, second)
