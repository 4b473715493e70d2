"""A family: the law of one row, given its parameters. It knows nothing of groups, designs or inference."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, Pair, floats
from predecide.data.censoring import ends_of
from predecide.data.rows import Rows
from predecide.data.summaries.counted import Counted, exposure_of
from predecide.data.summaries.distinct import Distinct
from predecide.distributions.law import Law
from predecide.numerics.differences import Derivatives, by_differences
from predecide.numerics.special import mass_between

Theta: TypeAlias = Sequence[Array]
"""The free parameters in the order of `Family.links`, each on its link's scale, where it ranges over the whole line."""


class Link(NamedTuple):
    """A rising map from the values of a quantity to the whole line, and its inverse."""

    apply: Callable[[Array], Array]
    invert: Callable[[Array], Array]


LINKS = {
    "identity": Link(np.positive, np.positive),
    "log": Link(np.log, np.exp),
    "logit": Link(special.logit, special.expit),
}


class Observed(NamedTuple):
    """Rows whose values lie from `low` to `high`, which are equal if exact, each in `size` trials or exposure."""

    low: Array
    high: Array
    size: Array

    @classmethod
    def of_rows(cls, rows: Rows) -> "Observed":
        return cls(*ends_of(rows), np.broadcast_to(exposure_of(rows), rows.size))

    @classmethod
    def of_summary(cls, rows: Distinct) -> "Observed":
        if isinstance(rows, Counted):
            return cls(rows.events, rows.events, rows.exposure)
        return cls(rows.low, rows.high, np.ones(len(rows.low)))

    @property
    def is_blank(self) -> Mask:
        return np.asarray(np.isnan(self.low) | np.isnan(self.high) | np.isnan(self.size))

    def at(self, index: object) -> "Observed":
        return Observed(*(column[index] for column in self))  # type: ignore[call-overload]


def log_chance(law: Law, rows: Observed) -> Array:
    """The log density of an exact row, and the log probability of a censored one."""
    is_exact = rows.low == rows.high
    if is_exact.all():
        return law.logpdf(rows.low)
    # Special functions pass over a nan quickly, so neither kind of row pays for the other's formula.
    between = np.log(mass_between(*(law.tails(np.where(is_exact, np.nan, end)) for end in (rows.low, rows.high))))
    return np.where(is_exact, law.logpdf(np.where(is_exact, rows.low, np.nan)), between) if is_exact.any() else between


def outer_tails(law: Law, rows: Observed) -> Pair:
    """The chances of a value at most, and at least, what each row allows."""
    if not law.discrete and np.array_equal(rows.low, rows.high) and np.all(rows.low):  # amounts may pile up at 0
        return law.tails(rows.low)
    return law.cdf(rows.high), law.tails_before(rows.low)[1]


class Family(ABC):
    """A structure moves the first parameter from row to row. The others, such as a spread, are shared."""

    is_counted: ClassVar[bool]  # whether a value counts events in some trials or exposure

    @property
    @abstractmethod
    def links(self) -> Mapping[str, str]:
        """The free parameters, each with the name of its link in `LINKS`."""

    @property
    def first_link(self) -> str:
        """That of the parameter that a structure moves."""
        return next(iter(self.links.values()))

    @abstractmethod
    def law(self, theta: Theta, size: Array) -> Law:
        """The law of a row. Only counts heed `size`."""

    def log_likelihood(self, theta: Theta, rows: Observed) -> Array:
        """Of each row. Censoring follows from the law's tails."""
        return log_chance(self.law(theta, rows.size), rows)

    def kernel(self, rows: Observed, entry: Array | None) -> "Kernel | None":
        """A faster likelihood of these rows than the general `Kernel`, with its derivatives, if there is one."""
        return None

    def derived(self) -> Mapping[str, tuple[str, Callable[[Theta], Array]]]:
        """Further names that `posterior` takes, each with a link and its value on that link's scale."""
        return {}

    def total(self, theta: Theta, m: Array) -> Law | None:
        """The law of the total of m values, or of m trials or units of exposure, if it has a closed form."""
        return self.law(theta, m) if self.is_counted else None

    def log_prior_of_first(self, theta: Theta) -> Array:
        """The default prior of one sample's first parameter, on its link's scale. Structures bring their own."""
        return floats(0)

    def log_prior_of_rest(self, theta: Theta) -> Array:
        """The default prior of the other parameters, on their links' scales."""
        return floats(0)

    def guess(self, centre: Array, sd: Array) -> Pair:
        """From a rough centre and sd of the values: each parameter's start, and how far off that may be."""
        first, *rest = self.links.values()
        inside = {"identity": centre, "log": np.maximum(centre, sd / 10 + 1e-300), "logit": np.clip(centre, 0.01, 0.99)}
        is_scaled = first == "identity" and not self.is_counted
        starts = [LINKS[first].apply(inside[first]), *(is_scaled * (each == "log") * np.log(sd) for each in rest)]
        return floats(starts), floats([sd if is_scaled else 1 + 0 * sd, *(1 + 0 * sd for _ in rest)])

    def moment_order(self) -> float:
        """The order from which a new value has no moments whatever the data, since the tail's weight is in doubt."""
        return np.inf


@dataclass(frozen=True, eq=False)
class Kernel:
    """The log likelihood of fixed rows as a function of their parameters, with its derivatives.

    Rows lie along the last axis. A unit with an `entry` is known to have lived that long (left truncation).
    This general form needs only the family's law. `Family.kernel` may offer a faster one.
    """

    family: Family
    rows: Observed
    entry: Array | None

    @cached_property
    def _kinds(self) -> list[tuple[Index, Observed]]:
        """Exact and censored rows apart, so that neither pays for the other's formula."""
        is_exact = np.all(self.rows.low == self.rows.high, axis=(0, 1))
        return [(at, self.rows.at((..., at))) for at in map(np.flatnonzero, (is_exact, ~is_exact)) if len(at)]

    def log_likelihood(self, theta: Theta) -> Array:
        """Of each row."""
        if len(self._kinds) == 1:
            found = self.family.log_likelihood(theta, self.rows)
        else:
            found = np.empty(theta[0].shape)
            for at, rows in self._kinds:
                own = [each[..., at] if each.shape[-1] > 1 else each for each in theta]
                found[..., at] = self.family.log_likelihood(own, rows)
        if self.entry is None:
            return found
        return floats(found - np.log(self.family.law(theta, self.rows.size).sf(self.entry)))

    def values(self, theta: Theta) -> Array:
        """`log_likelihood`, up to terms that are free of the parameters."""
        return self.log_likelihood(theta)

    def total(self, theta: Theta, count: Array) -> Array:
        """The sum of `values` over the rows, each taken `count` times."""
        return floats(self.values(theta) @ count.mT)[..., 0]

    def derivatives(self, theta: Theta, scales: Theta) -> Derivatives:
        """`scales` has a change in each parameter that matters to one row."""
        return by_differences(self.values, theta, scales)
