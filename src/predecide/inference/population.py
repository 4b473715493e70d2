"""What a model knows after the data: the questions that every posterior answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import special

from predecide.core import checks
from predecide.core.arrays import Array, Index, Pair, arrays_in, floats, map_arrays, shape_of
from predecide.core.errors import InputError, unknown_name
from predecide.distributions.fractions.requirements import Content, CoverageRequirement, is_next_value
from predecide.distributions.law import Law
from predecide.numerics.pieces import interpolation

if TYPE_CHECKING:  # the laws of counts and limits load on first use: a command's first answer needs none of them
    from predecide.distributions.distribution import Subject
    from predecide.distributions.fractions.percentiles import Coverage
    from predecide.distributions.joint.multivariate_t import MultivariateT
    from predecide.inference.nodes import Nodes

KNOTS = 24  # which give the quantiles of a gamma law to six digits, even at a shape of ½


def at_many_ranks(law: Law, ranks: Array) -> Array:
    """Quantiles of a positive parameter. For a column of laws and a long row of ranks, their logs are interpolated."""
    if ranks.ndim != 2 or len(ranks) > 1 or ranks.size < 10 * KNOTS:
        return law.ppf(ranks)
    reach = np.abs(scores := special.ndtri(ranks[0])).max()
    knots, weights = interpolation(scores / reach, KNOTS)
    logs = np.log(law.at_score(reach * knots[None]))
    return floats(np.exp(logs @ weights.T)) if np.isfinite(logs).all() else law.ppf(ranks)


class Population(ABC):
    """The laws of a model's parameters and future values. Like a law it is arrays only, at one point of the box."""

    has_family: ClassVar[bool] = True  # false if its tails past the data are a precaution, and no estimate

    @abstractmethod
    def predictive(self) -> Law:
        """The next value."""

    @abstractmethod
    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        """How to get the law of each parameter, by the name that users ask for."""

    @abstractmethod
    def fraction(self, above: Array | None, below: Array | None) -> Law:
        """The long-run fraction of values strictly between the limits, of which one may be None."""

    @property
    def nodes(self) -> "Nodes | None":
        """The posterior as weighted values of the family's parameters, if it is held that way."""
        return None

    def at_ranks(self, first: Array, second: Array) -> Law:
        """The law of a value, given the parameters that have these posterior ranks. Closed forms supply it."""
        raise InputError("This needs a posterior of a family's parameters, which this model lacks. Name a family.")

    def law_of(self, figure: Callable[..., Array], link: str, *arguments: Array) -> Law:
        """The posterior law of figure(true law of a value, *arguments), which `link` maps to the whole line."""
        from predecide.inference.drawn import FOR_QUANTILES, drawn_laws
        from predecide.inference.family import LINKS

        return drawn_laws(self, FOR_QUANTILES).law_of(
            lambda *given: LINKS[link].apply(figure(*given)), link, *arguments
        )

    def mean_of(self, figures: Callable[..., Array], *arguments: Array, size: int) -> Array:
        """The posterior means of `size` such figures, along a first axis."""
        from predecide.inference.drawn import FOR_MEANS, drawn_laws

        return drawn_laws(self, FOR_MEANS).mean_of(figures, *arguments, shape=(size,))

    def log_marginal(self) -> Array | None:
        """The log marginal likelihood, up to the constant of a prior that does not depend on the data."""
        return None

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        """The law of each of some new rows, from their groups and, for counts, their trials or exposure."""
        if size is not None:
            own = (
                self if groups is None else map_arrays(self, lambda array: array[..., groups] if array.ndim else array)
            )
            return own.total(size)
        return self.predictive() if groups is None else self.predictive().take(groups)

    def total(self, m: Array) -> Law:
        """The total of the next m values."""
        raise InputError("This model has no distribution for a mean or a total of future values. Name a family.")

    def joint(self, m: int, subject: "Subject") -> "MultivariateT | None":
        """The next m values together, if they have a multivariate t."""
        return None

    def count(self, m: Array, above: Array | None, below: Array | None) -> Law:
        """How many of the next m values lie strictly between the limits."""
        from predecide.distributions.fractions.counts import successes

        return successes(m, self.fraction(above, below))

    def coverage(self, requirement: CoverageRequirement) -> "Coverage":
        from predecide.distributions.fractions.percentiles import Coverage

        return Coverage(self.predictive(), self.fraction, requirement)

    def percentile(self, requirement: CoverageRequirement) -> Law:
        """The least upper limit that meets it: a quantile of the population, or a future order statistic."""
        return self.coverage(requirement).percentile()

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        """The narrowest predictive interval that meets the requirement with probability `level`."""
        if is_next_value(requirement):
            return self.predictive().interval(level + np.zeros(shape_of(*arrays_in(requirement))), side)
        return self.coverage(requirement).interval(level, side)

    def tolerance_limit(self, content: Content, level: Array, side: str) -> Pair:
        """A one-sided `interval`, for a population that has the posterior of its quantiles at hand."""
        share = content.share if side == "upper" else 1 - content.share
        return self.percentile(Content(share)).interval(level, side)

    def parameter(self, name: str) -> Law:
        known = self.parameters()
        if not known:
            raise InputError("This model has no posterior of parameters. Ask predict() about the next value instead.")
        if checks.instance("name", name, str, "the name of a parameter") not in known:
            raise unknown_name("parameter", name, known)
        return known[name]()
