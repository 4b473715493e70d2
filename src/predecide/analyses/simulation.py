"""What the analyses that simulate share."""

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats


def seed_from(rng: object) -> int:
    """A seed to keep, so that a result which simulates again later sees the same draws."""
    return int(checks.generator(rng).integers(2**63))


def share_error(share: Array, draws: int) -> Array:
    """The standard error of the share of independent draws in which something held. It is never 0."""
    return floats(np.sqrt(np.maximum(share * (1 - share), 1 / draws) / draws))
