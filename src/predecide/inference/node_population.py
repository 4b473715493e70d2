"""The general answer to every question: a mixture over weighted nodes. Closed forms and grids override it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter
from typing import ClassVar

import numpy as np

from predecide.core.arrays import Array, Index, Pair, floats, map_arrays
from predecide.distributions.fractions.requirements import Content, CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.remaining import Remaining
from predecide.inference.family import LINKS, Family, Theta
from predecide.inference.nodes import Nodes, NodeShare
from predecide.inference.population import Population
from predecide.numerics.low_discrepancy import unit_points
from predecide.numerics.ragged import in_proportion

SUMS = 2**14  # quasi-random totals that stand for a total with no closed form
MOST_TERMS = 48  # of each; a longer total is such a one, stretched to its own mean and variance
ORDERS = (1, 2, 4)  # of the moments that losses ask about
ONE = floats(1)


class SettingsAtNodes(Family):
    """A family whose settings differ by entry, as a shape does over its range. They follow its parameters in theta."""

    is_counted: ClassVar[bool] = False

    def __init__(self, base: Family) -> None:
        self.base = base

    @property
    def links(self) -> Mapping[str, str]:
        return self.base.links

    def law(self, theta: Theta, size: Array) -> Law:
        settings = iter(theta[len(self.links) :])
        return map_arrays(self.base, lambda _: next(settings)).law(theta[: len(self.links)], size)

    def moment_order(self) -> float:
        return self.base.moment_order()


@dataclass(frozen=True, eq=False)
class NodePopulation(Population):
    """Values from `family`, whose parameters are one of the `nodes`. A count is of `size` trials or exposure."""

    family: Family
    weighted: Nodes
    size: Array | None = None
    log_mass: Array | None = None

    @property
    def nodes(self) -> Nodes:
        return self.weighted

    @property
    def _for_values(self) -> Nodes:
        """The nodes behind single future values, whose laws are smooth in the parameters and so may need fewer."""
        return self.nodes

    @property
    def _moment_order(self) -> float:
        return self.family.moment_order()

    @property
    def _size(self) -> Array:
        return ONE if self.size is None else self.size

    def log_marginal(self) -> Array | None:
        return self.log_mass

    @cached_property
    def _highest_order(self) -> Array:
        """A mixture has only the moments that all its parts have."""
        if self._moment_order <= ORDERS[0]:
            return floats(self._moment_order + 0 * self._for_values.places)

        some = self.family.law(self.nodes.components.parts_at(np.zeros(2, dtype=np.intp)), ONE).has_moment(ORDERS[-1])
        if not some.ndim and some:  # whatever the parameters
            return floats(self._moment_order + 0 * self.nodes.places)

        def lacking(theta: Theta) -> Array:
            law = self.family.law(theta, ONE)
            return np.stack([~law.has_moment(order) + 0 * theta[0] for order in ORDERS])

        shares = self._for_values.mean_of(lacking, shape=(len(ORDERS),))
        return floats(np.minimum(np.select(list(shares > 0), ORDERS, np.inf), self._moment_order))

    @cached_property
    def _next(self) -> Law:
        return self._for_values.mixture(self.family.law, self._size, highest_order=self._highest_order)

    @cached_property
    def _link(self) -> str:
        """The scale on which values lie on the whole line."""
        return "log" if np.all(floats(self._next.support()[0]) >= 0) else "identity"

    def predictive(self) -> Law:
        return self._next

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        nodes = self.nodes if groups is None else self.nodes.take(groups)
        order = self._highest_order if groups is None or not self.nodes.places.ndim else self._highest_order[groups]
        return nodes.mixture(self.family.law, ONE if size is None else size, highest_order=order)

    def law_of(self, figure: Callable[..., Array], link: str, *arguments: Array) -> Law:
        """Of figure(law of a row, *arguments)."""

        def scaled(theta: Theta, size: Array, *given: Array) -> Array:
            return LINKS[link].apply(figure(self.family.law(theta, size), *given))

        return self.nodes.law_of(scaled, link, self._size, *arguments, highest_order=self._highest_order)

    def mean_of(self, figures: Callable[..., Array], *arguments: Array, size: int) -> Array:
        def of_node(theta: Theta, trials: Array, *given: Array) -> Array:
            return figures(self.family.law(theta, trials), *given)

        return self.nodes.mean_of(of_node, self._size, *arguments, shape=(size,))

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        derived: dict[str, Callable[[], Law]] = {
            "mean": lambda: self.law_of(lambda law: law.mean(), self._link),
            "sd": partial(self.law_of, lambda law: np.sqrt(law.var()), "log"),
        }
        own = {
            name: partial(self.nodes.law_of, itemgetter(place), link)
            for place, (name, link) in enumerate(self.family.links.items())
        }
        named = {
            name: partial(self.nodes.law_of, figure, link) for name, (link, figure) in self.family.derived().items()
        }
        return derived | own | named

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        chances, limits = share_between(self.family, above, below)
        return NodeShare(self.nodes, chances, (self._size, *limits))

    def remaining(self, age: Array) -> Law:
        """The life left at this age. Survival so far is taken to be among the data, so the weights stay as they are."""
        return self.nodes.mixture(partial(life_left, self.family), age, highest_order=self.family.moment_order())

    def percentile(self, requirement: CoverageRequirement) -> Law:
        if not isinstance(requirement, Content) or self._next.discrete:
            return super().percentile(requirement)
        return self.law_of(Law.ppf, self._link, requirement.share)

    def interval(self, requirement: CoverageRequirement, level: Array, side: str) -> Pair:
        if not isinstance(requirement, Content) or self._next.discrete or side == "both":
            return super().interval(requirement, level, side)
        return self.tolerance_limit(requirement, level, side)

    def total(self, m: Array) -> Law:
        if np.all(m == 1) and self.size is None:
            return self.rows(None, m)
        some = self.nodes.components.parts_at(np.zeros(1, dtype=np.intp))
        if self.family.total(some, ONE) is None:
            return self.nodes.tabulated(self._sums, self._link, m, width=SUMS, highest_order=self._highest_order)
        part: Callable[..., Law] = self.family.total  # type: ignore[assignment]
        return self.nodes.mixture(part, m, highest_order=self._highest_order)

    def _sums(self, which: Index, m: Array) -> Pair:
        sums = totals_of(self.family, resampled(self.nodes, which), m)
        return LINKS[self._link].apply(sums), np.ones(sums.shape)


def share_between(family: Family, above: Array | None, below: Array | None) -> tuple[Callable[..., Pair], list[Array]]:
    """chances(theta, size, *limits), of a value between the limits and not, with the limits that it takes."""

    def chances(theta: Theta, size: Array, *limits: Array) -> Pair:
        given = iter(limits)
        return family.law(theta, size).inside(*(None if end is None else next(given) for end in (above, below)))

    return chances, [end for end in (above, below) if end is not None]


def life_left(family: Family, theta: Theta, age: Array) -> Law:
    return Remaining(family.law(theta, ONE), age, age)


def resampled(nodes: Nodes, which: Index) -> Theta:
    """For each of these entries, a row of `SUMS` nodes that are taken in proportion to their weights."""
    theta, weights = nodes.table(which)
    chosen = in_proportion(weights, unit_points(SUMS, 1)[0])
    return [np.take_along_axis(np.broadcast_to(each, weights.shape), chosen, axis=1) for each in theta]


def totals_of(family: Family, theta: Theta, m: Array, first: int = 1) -> Array:
    """A total of m values at each resampled node. They use the quasi-random coordinates from `first` on."""
    terms, law = np.minimum(m, MOST_TERMS), family.law(theta, ONE)
    points = unit_points(SUMS, int(terms.max()) + first)[first:]
    sums = floats(sum(np.where(term < terms, law.ppf(point), 0) for term, point in enumerate(points)))
    if np.all(m == terms):
        return sums
    mean = law.mean()
    stretched = m * mean + np.sqrt(m / terms) * (sums - terms * mean)
    return np.where(m > terms, np.where(np.isfinite(mean), stretched, sums * m / terms), sums)
