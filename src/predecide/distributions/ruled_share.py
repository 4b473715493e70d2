"""Fractions with so few parameters that a small rule over them is the quickest way to most answers."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.distributions.shares import Share
from predecide.numerics.ladder import climbed

T = TypeVar("T")

PARAMETER_ORDERS = (16, 24, 40, 64, 128, 256)
MOST_RULED = 40  # averages for each entry


class RuledShare(Share):
    """A share that has Gauss rules over its parameters.

    An average is taken over the narrower of τ and what it meets, so that the other is smooth between the nodes.
    """

    @abstractmethod
    def rule(self, order: int) -> tuple[Array, Array, Array]:
        """τ, 1 − τ and a weight, at nodes along a new first axis. The law's arrays are rows."""

    def averaged(
        self, value: Callable[[T, Array, Array], Array], of: T, width: Array, by_parts: Callable[[Share, T], Array]
    ) -> Array:
        def estimate(subject: tuple[RuledShare, T], order: int, _: Array) -> Array:
            hit, miss, weights = subject[0].rule(order)
            return floats((weights * value(subject[1], hit, miss)).sum(axis=0))

        suits = self.logit_outline()[1] < 4 * width
        return climbed((self, of), estimate, PARAMETER_ORDERS, suits=suits, otherwise=lambda left: by_parts(*left))

    def summing(self, questions: Array, width: Array) -> Share:
        """A small rule for each of a few dozen averages costs less than a table."""
        few = np.broadcast(questions, self.average).size <= MOST_RULED * math.prod(self.shape)
        return self if few and not np.any(self.logit_outline()[1] > 4 * width) else self.serving(questions)
