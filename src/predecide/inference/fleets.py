"""How many units in service fail in the coming period, under nodes that may differ from unit to unit."""

from collections.abc import Callable

import numpy as np

from predecide.core.arrays import Array, floats, with_fields
from predecide.distributions.families.discrete import Binomial
from predecide.distributions.families.listed import Listed
from predecide.distributions.law import Law
from predecide.inference.family import Family, Theta
from predecide.inference.node_population import life_left
from predecide.inference.nodes import Nodes
from predecide.numerics.threads import blocks

FEW_UNITS = 100  # whose failures are added up exactly
MOST_FLEETS = 200


def fleet_failures(
    family: Family, nodes_of: Callable[[slice], tuple[Theta, Array]], ages: Array, counts: Array, within: float
) -> Law:
    """Given the parameters this is a sum of binomials. A large one is the binomial with its mean and variance.

    `nodes_of` gives the parameters of some of the kinds of unit, and the nodes' weights, which all kinds share.
    """
    units, mean, squares, weights = int(counts.sum()), floats(0), floats(0), np.ones(1)
    is_few = units <= FEW_UNITS
    masses = floats(np.eye(units + 1 if is_few else 1, 1))
    for kinds in blocks(len(ages), 32):
        theta, weights = nodes_of(kinds)
        chances = np.nan_to_num(life_left(family, theta, ages[kinds, None]).cdf(within))
        mean, squares = mean + counts[kinds] @ chances, squares + counts[kinds] @ chances**2
        for chance in np.repeat(chances, counts[kinds].astype(int) * is_few, axis=0):
            masses = masses + chance * (np.roll(masses, 1, axis=0) - masses)
    if is_few:
        return Listed(masses @ weights, floats(units))
    trials = np.clip(np.ceil(np.nan_to_num(mean**2 / squares, nan=units) - 1e-9), 1, units)
    nodes = Nodes.of_table(floats(0), [trials[:, None], np.minimum(mean / trials, 1)[:, None]], weights[:, None])
    return with_fields(nodes.mixture(lambda at: Binomial(at[0], at[1], 1 - at[1])), most=floats(units))
