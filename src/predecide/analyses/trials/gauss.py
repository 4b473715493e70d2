"""A fixed Gauss rule, for densities that are carried through a recursion on the same nodes."""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from predecide.core.arrays import Array, floats

NODES = 16


@cache
def gauss_rule() -> tuple[Array, Array, Array]:
    """Nodes and weights on [0, 1], and what turns values there into the Legendre series of their running integral."""
    nodes, weights = legendre.leggauss(NODES)
    series = np.linalg.inv(legendre.legvander(nodes, NODES - 1))
    return (nodes + 1) / 2, weights / 2, floats(legendre.legint(series, lbnd=-1) / 2)
