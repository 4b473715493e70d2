"""A family that a user adds, from its formulas."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, shape_of
from predecide.core.errors import InputError, listed
from predecide.data.censoring import distinct_rows
from predecide.data.rows import Role, Rows
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.law import Law
from predecide.inference.family import LINKS, Theta
from predecide.inference.population import Population
from predecide.models.censored_rows import censored_roles, describe_censored, unplaced
from predecide.models.one_sample import OneSample
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.quadrature import NO_SLACK, Slack
from predecide.numerics.roots import Function

NODES = 48
LOWEST_SCORE, HIGHEST_SCORE = 8.0, 14.0  # the lower tail is known only as one less the upper


@dataclass(frozen=True)
class CustomFamily(OneSample):
    """Subclass this to add a family of measurements. It then works wherever a built-in one does.

    Every method takes the parameters by name, as NumPy arrays that broadcast. The posterior is found by adaptive
    importance sampling on fixed nodes, so the same call gives the same answer, with chances good to about 0.002.
    `fit` also takes `censored`, `failed`, `below_limit`, `upper` and `counts`, and `posterior` takes each parameter,
    "mean" and "sd".

    Attributes:
        parameters: Each parameter's name and link: "identity", "log" if it is positive, or "logit" if it is a share.
            A formula or a group's effect moves the first.
        support: The least and the greatest that a value can be under any parameters.
    """

    parameters: ClassVar[Mapping[str, str]]
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    roles: ClassVar[Mapping[str, Role]] = censored_roles(checks.finite)

    def __post_init__(self) -> None:
        links = getattr(self, "parameters", None)
        if not (isinstance(links, Mapping) and links and set(links.values()) <= LINKS.keys()):
            raise InputError(f"{type(self).__name__}.parameters must map each name to one of: {listed(LINKS)}.")

    @abstractmethod
    def logpdf(self, x: Array, /, *arguments: Any, **parameters: Any) -> Array:
        """The log density at x.

        Returns:
            An array, broadcast over `x` and the parameters.
        """

    @abstractmethod
    def sf(self, x: Array, /, *arguments: Any, **parameters: Any) -> Array:
        """The chance of a value above x.

        Returns:
            An array, broadcast over `x` and the parameters.
        """

    @abstractmethod
    def isf(self, p: Array, /, *arguments: Any, **parameters: Any) -> Array:
        """The value that is exceeded with chance p.

        Returns:
            An array, broadcast over `p` and the parameters.
        """

    def cdf(self, x: Array, /, *arguments: Any, **parameters: Any) -> Array:
        """The chance of x or less. Override it to keep the digits of small chances.

        Returns:
            An array, broadcast over `x` and the parameters.
        """
        return 1 - self.sf(x, **parameters)

    def tail_index(self, *arguments: Any, **parameters: Any) -> Real:
        """The order from which moments are infinite. By default all are finite.

        Returns:
            An array, broadcast over the parameters.
        """
        return np.inf

    def log_prior(self, *arguments: Any, **parameters: Any) -> Real:
        """The log prior density of all parameters but the first, on their links' scales. By default it is flat.

        Returns:
            An array, broadcast over the parameters.
        """
        return 0.0

    @property
    def links(self) -> Mapping[str, str]:
        return self.parameters

    def _named(self, theta: Theta) -> dict[str, Array]:
        return {name: LINKS[link].invert(each) for (name, link), each in zip(self.links.items(), theta, strict=True)}

    def law(self, theta: Theta, size: Array) -> Law:
        return _FormulaLaw(self, tuple(theta))

    def log_prior_of_rest(self, theta: Theta) -> Array:
        return floats(self.log_prior(**self._named(theta)))

    def summarise(self, rows: Rows) -> Distinct:
        entries, (low, high) = distinct_rows(rows, floor=self.support[0]), self.support
        rows.refuse(
            (entries.high < low) | (entries.low > high), "values", f"{{values}} is not from {low:g} to {high:g}"
        )
        return entries

    def problems(self, summary: Distinct) -> Mapping[str, Mask]:
        found = unplaced(summary, "no failures were seen")
        found["there are fewer different values than parameters"] = summary.lengths.reshape(summary.n.shape) < len(
            self.links
        )
        nodes = self.population(summary).nodes
        assert nodes is not None
        return found | {"the data do not pin the parameters down; give more, or a log_prior": np.isnan(nodes.places)}

    def population(self, summary: Distinct) -> Population:
        """Kept with the summary, since finding the problems takes the same work."""
        kept: dict[CustomFamily, Population] = vars(summary).setdefault("_populations", {})
        if self not in kept:
            kept[self] = self.by_importance(summary)
        return kept[self]

    def describe(self) -> str:
        return self.describe_family()

    def describe_family(self) -> str:
        return f"{type(self).__name__}, with parameters {listed(self.links)}"

    def describe_data(self, summary: Distinct) -> str:
        return describe_censored(summary, of_lifetimes=False)


@dataclass(frozen=True, eq=False)
class _FormulaLaw(Law):
    family: CustomFamily
    theta: tuple[Array, ...]

    @cached_property
    def _named(self) -> dict[str, Array]:
        return self.family._named(self.theta)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(*self.theta)

    def support(self) -> tuple[Real, Real]:
        return self.family.support

    def has_moment(self, order: float) -> Mask:
        return np.asarray(order < self.family.tail_index(**self._named))

    def tails(self, x: Array) -> Pair:
        low, high = self.support()
        inner, before, past = np.clip(x, low, high), x <= low, x >= high
        below, above = (np.clip(tail(inner, **self._named), 0, 1) for tail in (self.family.cdf, self.family.sf))
        return np.where(before, 0, np.where(past, 1, below)), np.where(before, 1, np.where(past, 0, above))

    def logpdf(self, x: Array) -> Array:
        inner = np.clip(x, *self.support())
        return np.where((x == inner) | np.isnan(x), self.family.logpdf(inner, **self._named), -np.inf)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        return floats(self.family.isf(np.where(upper, tail, 1 - np.maximum(tail, 1e-16)), **self._named))

    def rough_location_scale(self) -> Pair:
        low, middle, high = (self.ppf(p) for p in (0.16, 0.5, 0.84))
        return middle, (high - low) / 2

    def integral(self, function: Function, limits: Pair, shape: Shape, slack: Slack = NO_SLACK) -> Array:
        """By a fixed rule in the normal score, since thousands of nodes ask at once."""
        start, stop = (np.clip(score, -LOWEST_SCORE, HIGHEST_SCORE) for score in self._scores(limits))
        width, rule, total = stop - start, gauss_rule(NODES), floats(0)
        for node, weight in zip(rule.nodes, rule.weights, strict=True):
            total = total + weight * width * self._at_node(function, start + width * node)
        return total
