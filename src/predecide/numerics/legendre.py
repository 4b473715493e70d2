"""Gauss-Legendre and Gauss-Lobatto rules on [0, 1], with the polynomial through the values at their nodes."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from predecide.core.arrays import Array, Pair, floats, leading


@dataclass(frozen=True, eq=False)
class LegendreRule:
    """A quadrature rule, with matrices that act on a column of values at its nodes."""

    nodes: Array
    weights: Array

    @cached_property
    def series(self) -> Array:
        """The matrix that gives the coefficients of the interpolating polynomial, as a Legendre series in 2x − 1."""
        return floats(np.linalg.inv(legendre.legvander(2 * self.nodes - 1, len(self.nodes) - 1)))

    @cached_property
    def antiderivative(self) -> Array:
        """The matrix that gives the series of its integral from 0."""
        return floats(legendre.legint(self.series, lbnd=-1) / 2)

    @cached_property
    def running(self) -> Array:
        """The matrix that gives its integral from 0 to each node."""
        return floats(legendre.legvander(2 * self.nodes - 1, len(self.nodes)) @ self.antiderivative)

    @cached_property
    def slopes(self) -> Array:
        """The matrix that gives its derivative at each node."""
        return floats(2 * legendre.legvander(2 * self.nodes - 1, len(self.nodes) - 2) @ legendre.legder(self.series))

    def composite(self, edges: Array) -> Pair:
        """Nodes and weights for the panels between rising edges, with axes (node, panel, ...)."""
        width = np.diff(edges, axis=0)
        return edges[:-1] + width * leading(self.nodes, width.shape), width * leading(self.weights, width.shape)


@cache
def gauss_rule(order: int) -> LegendreRule:
    nodes, weights = legendre.leggauss(order)
    return LegendreRule((nodes + 1) / 2, weights / 2)


@cache
def lobatto_rule(order: int) -> LegendreRule:
    """Lobatto's rule, which includes both ends. Gauss's is blind to a jump between its last node and the edge."""
    nodes = np.concatenate([[-1], legendre.Legendre.basis(order - 1).deriv().roots().real, [1]])
    return LegendreRule((nodes + 1) / 2, 1 / (order * (order - 1) * special.eval_legendre(order - 1, nodes) ** 2))
