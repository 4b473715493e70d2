"""Coordinates in which a posterior that is bounded on one side only is close to normal.

A category with no events, or nothing detected, has a likelihood that is flat until it ends in a cliff. A t law fits one
such direction poorly, and several not at all. So each is replaced by the normal score of the posterior along it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Pair, floats
from predecide.inference.laplace import Mode, Target, variances_of

STEPS = np.sinh(np.linspace(-7, 7, 225))  # from the mode, in sds of the normal approximation
SCORES = np.linspace(-3, 3, 25)
POWER = 0.8  # of the density along a line, which is narrower than it is on average over the other lines
LOPSIDED = 1.3  # the ratio of the two sides of a 95% interval


class Bends(NamedTuple):
    """Of one group. A point's place along each of the `directions`, from the mode, is read off with `readings`."""

    mode: Mode
    directions: Array  # (bends, parameters), as is the next
    readings: Array
    quantiles: Array  # (bends, SCORES)

    @classmethod
    def of(cls, target: Target, mode: Mode) -> "Bends":
        """Each direction that is tried moves one of a spanning set of rows, and holds the others."""
        centre, factor, width = mode.centre[0], mode.factor[0], target.terms.shape[1]
        terms = target.terms[0][:, _best_known(target.terms[0], factor[:width])]
        readings, directions = np.zeros((2, width, len(centre)))
        readings[:, :width], directions[:, :width] = terms.T, np.linalg.pinv(terms)
        sds = 1 / np.linalg.norm(np.linalg.solve(factor, directions.T), axis=0)[:, None]
        readings, directions = readings / sds, directions * sds
        logs = target.log_density((centre + STEPS[:, None] * directions[:, None]).reshape(1, -1, len(centre)))
        heights = special.softmax(POWER * logs.reshape(width, -1), axis=1)
        passed = np.cumsum((heights[:, 1:] + heights[:, :-1]) * np.diff(STEPS), axis=1)
        quantiles = floats([np.interp(special.ndtr(SCORES), each / each[-1], STEPS[1:]) for each in passed])
        low, middle, high = quantiles[:, np.searchsorted(SCORES, [-2, 0, 2])].T
        bent = np.abs(np.log((high - middle) / (middle - low))) > np.log(LOPSIDED)
        return cls(mode, directions[bent], readings[bent], quantiles[bent])

    def straightened(self) -> Mode:
        """A normal approximation in the new coordinates: the scores are independent, and the rest as given those."""
        factor = self.mode.factor[0]
        rest = factor - self.directions.T @ self.readings @ factor
        values, vectors = np.linalg.eigh(rest @ rest.T + self.directions.T @ self.directions)
        return self.mode._replace(factor=(vectors * np.sqrt(np.abs(values)) @ vectors.T)[None])

    def stretched(self, nodes: Array, which: Index) -> Pair:
        """The coefficients at these nodes, and the log Jacobian."""
        scores, step = (nodes - self.mode.centre) @ self.readings.T, SCORES[1] - SCORES[0]
        cell = np.clip((scores - SCORES[0]) / step, 0, len(SCORES) - 2).astype(np.intp)
        each = np.arange(len(self.quantiles))
        slopes = np.diff(self.quantiles)[each, cell] / step
        places = self.quantiles[each, cell] + slopes * (scores - SCORES[cell])
        return nodes + (places - scores) @ self.directions, floats(np.log(slopes).sum(axis=-1))


def _best_known(terms: Array, factor: Array) -> list[int]:
    """Rows that span the terms, taken in the order of their linear predictors' variances."""
    order = np.argsort(variances_of(factor, terms))
    left, found = terms[:, order], []
    for _ in terms:
        lengths = np.linalg.norm(left, axis=0)
        place = int(np.argmax(lengths > 1e-3 * lengths.max()))
        unit = left[:, place] / lengths[place]
        left -= unit[:, None] * (unit @ left)
        found.append(int(order[place]))
    return found
