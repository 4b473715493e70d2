"""SciPy's distributions, frozen or of the newer kind, as laws."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, floats, shape_of
from predecide.core.errors import InputError
from predecide.distributions.families.atoms import Empirical
from predecide.distributions.families.continuous import Normal
from predecide.distributions.families.discrete import Counting
from predecide.distributions.law import Law
from predecide.numerics.quadrature import Slack, integrate, peak_edges


def from_scipy(candidate: Any) -> Law | None:
    """The law of one of SciPy's distributions, or None if it is something else."""
    stats = sys.modules.get("scipy.stats")  # slow to import, and loaded already if this is one of its own
    if stats is None:
        return None
    families = stats.rv_continuous, stats.rv_discrete
    if isinstance(candidate, families) and candidate.numargs == 0:
        candidate = candidate()
    if isinstance(getattr(candidate, "dist", None), families):
        if candidate.dist.name == "vonmises":  # it goes round and round, with a cdf past 1; this is one turn of it
            candidate = stats.vonmises_line(*candidate.args, **candidate.kwds)
        if hasattr(candidate.dist, "xk"):
            values, masses = floats(candidate.dist.xk), floats(candidate.dist.pk)
            return Empirical((values - values[0] + candidate.support()[0])[masses > 0], masses[masses > 0])
        counts = isinstance(candidate.dist, stats.rv_discrete)
        methods = _Methods(candidate, candidate.sf, candidate.ppf, candidate.isf, candidate.var)
    elif all(hasattr(candidate, name) for name in ("ccdf", "icdf", "iccdf")) and not isinstance(candidate, type):
        counts = any(kind.__name__ == "DiscreteDistribution" for kind in type(candidate).__mro__)
        methods = _Methods(candidate, candidate.ccdf, candidate.icdf, candidate.iccdf, candidate.variance)
    else:
        return None
    low = floats(candidate.support()[0])
    if np.isnan(low).any():
        raise InputError("The SciPy distribution has parameters outside their range, such as a negative scale.")
    if type(getattr(candidate, "dist", None)) is type(stats.norm):  # ours has every figure in closed form
        return Normal(floats(candidate.mean()), floats(candidate.std()))
    if counts and np.any(low != np.floor(low)):
        raise InputError("A discrete SciPy distribution must lie on whole numbers. Give it a whole loc.")
    return ScipyCounting(methods) if counts else ScipyLaw(methods)


class _Methods:
    """The methods that SciPy's two kinds spell differently."""

    def __init__(self, source: Any, sf: Any, ppf: Any, isf: Any, var: Any) -> None:
        self.source, self.sf, self.ppf, self.isf, self.var = source, sf, ppf, isf, var


@dataclass(frozen=True, eq=False)
class ScipyLaw(Law):
    methods: _Methods

    @cached_property
    def _quartiles(self) -> list[Array]:
        return [floats(self.methods.ppf(p)) for p in (0.25, 0.5, 0.75)]

    @cached_property
    def _moments(self) -> Pair:
        return floats(self.methods.source.mean()), floats(self.methods.var())

    @cached_property
    def shape(self) -> Shape:
        return shape_of(*self._quartiles)

    def support(self) -> tuple[Real, Real]:
        low, high = self.methods.source.support()
        return floats(low), floats(high)

    def rough_location_scale(self) -> Pair:
        low, middle, high = self._quartiles
        return middle, high - low + self.whole

    def tails(self, x: Array) -> Pair:
        return floats(self.methods.source.cdf(x)), floats(self.methods.sf(x))

    def logpdf(self, x: Array) -> Array:
        return floats(self.methods.source.logpdf(x))

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        found = np.where(
            upper, self.methods.isf(np.where(upper, tail, 0.5)), self.methods.ppf(np.where(upper, 0.5, tail))
        )
        if np.isfinite(found).all():
            return floats(found)
        return np.where(np.isfinite(found), found, super().inner_quantile(tail, upper))

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        """A partial moment, by parts towards a finite end, since SciPy's far quantiles are slow and often fail."""
        end = floats(self.support()[upper])
        if self.whole or not np.isfinite(end).all():
            return super().side_moment(order, at, upper=upper)
        way, tail = (1, self.methods.sf) if upper else (-1, self.methods.source.cdf)
        centre, width = self.rough_location_scale()
        marks = [way * (mark - at) for mark in (*peak_edges(centre, width), self.support()[not upper])]
        reach = np.maximum(way * (end - at), 0)
        edges: list[Real] = [0, reach, *(np.clip(mark, 0, reach) for mark in marks)]
        slack = Slack(noise=np.fmin(16 * np.spacing(np.abs(end)) / reach, 1))  # next to the end, x has few digits
        return integrate(
            lambda gap: floats(order * gap ** (order - 1) * tail(at + way * gap)), edges, self.shape, slack=slack
        )

    def mean(self) -> Array:
        return self._moments[0]

    def var(self) -> Array:
        return self._moments[1]

    def has_moment(self, order: float) -> Mask:
        return np.asarray(np.isfinite(self._moments[order > 1]) | (order <= 0))


@dataclass(frozen=True, eq=False)
class ScipyCounting(Counting, ScipyLaw):
    most_terms: ClassVar[int] = 10**7

    def support(self) -> tuple[Real, Real]:
        return ScipyLaw.support(self)

    def tails_at(self, k: Array) -> Pair:
        return ScipyLaw.tails(self, k)

    def log_mass(self, k: Array) -> Array:
        return floats(self.methods.source.logpmf(k))
