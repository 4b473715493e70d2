"""Fractions with so few parameters that a small rule over them is the quickest way to a smooth average."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from predecide.core.arrays import Array, Pair, floats
from predecide.distributions.fractions.binomial_rules import Rule
from predecide.distributions.fractions.shares import Share
from predecide.numerics.ladder import climbed

T = TypeVar("T")

BODY_FALL = 42.0  # of a log density, past which a tail is under 1e-18
PARAMETER_ORDERS = (16, 24, 40, 64, 128, 256)


class RuledShare(Share):
    """An average is taken over the narrower of τ and what it meets, so that the other is smooth between the nodes."""

    @abstractmethod
    def rule(self, order: int) -> Rule:
        """A Gauss rule over the parameters. The law's arrays are rows."""

    def averaged(
        self,
        value: Callable[[T, Array, Array], Array],
        of: T,
        width: Array,
        by_parts: Callable[[Share, T], Array],
        slack: float = 0,
    ) -> Array:
        def estimate(subject: tuple[RuledShare, T], order: int, _: Array) -> Array:
            hit, miss, weights = subject[0].rule(order)
            return floats((weights * value(subject[1], hit, miss)).sum(axis=0))

        suits = self.logit_location_scale()[1] < 4 * width
        return climbed(
            (self, of), estimate, PARAMETER_ORDERS, suits=suits, otherwise=lambda left: by_parts(*left), slack=slack
        )


def log_gamma_bulk(shape: Array, fall: float = BODY_FALL) -> Pair:
    """The range of log(G/mean), for a gamma value G, within which its log density is within `fall` of the top."""
    drop = fall / shape
    return -drop - np.sqrt(2 * drop) / (1 + np.sqrt(drop / 2)), np.log1p(drop + np.sqrt(2 * drop))
