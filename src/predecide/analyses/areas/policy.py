"""Longford's estimator for a policy (section 7.2), and the margin by which a loss shifts a threshold."""

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.decisions.loss import Loss, Scaled
from predecide.decisions.losses import Constant, Power
from predecide.distributions.families.continuous import Normal


def margin(loss: Loss) -> Array | None:
    """The z for which "above" is the better action when mean + z·sd passes the threshold; None if no one z serves."""
    if isinstance(loss, Scaled):
        return margin(loss.loss)
    if isinstance(loss, Constant) or (isinstance(loss, Power) and not loss.relative):
        return floats(loss.tie(Normal(floats(0), floats(1))))
    return None


def policy_estimate(direct: Array, se: Array, centre: Array, between: float, threshold: Array, loss: Loss) -> Array:
    """Of the estimates whose two errors cost the same at the threshold, the one with least averaged squared error."""
    if (z := margin(loss)) is None:
        raise InputError("policy_estimate needs a Constant, Linear or Quadratic loss, without relative=True.")
    lead = (threshold - centre) / se
    shrinkage = np.where(se == 0, 0, np.minimum(1, (1 + z * (z - lead)) / (1 + between / se**2 + (z - lead) ** 2)))
    return floats(threshold + (1 - shrinkage) * (direct + z * se - threshold))
