"""Several future values of one response. They share the unknown parameters, so they are dependent."""

import numpy as np

from predecide.core.arrays import Array
from predecide.core.errors import InputError
from predecide.distributions.distribution import Subject
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.numerics.triangular import quick_qr_factor

MOST_JOINT = 3_000  # values: their joint distribution holds a square matrix


def joint_t(loc: Array, whitened: Array, scale: Array, df: Array, subject: Subject) -> MultivariateT:
    """The t with shape scale²·(I + WW′), W being the `whitened` design rows."""
    check_joint_size(len(loc))
    factor = quick_qr_factor(np.concatenate([np.eye(len(loc)), whitened.T]))
    return MultivariateT(loc, scale * factor, float(df), list(range(len(loc))), subject)


def check_joint_size(m: int) -> None:
    if m > MOST_JOINT:
        raise InputError(
            f"A joint distribution takes at most {MOST_JOINT:,} values, but {m:,} were asked for. "
            "For limits that hold many future values at once, use prediction_interval(m=...)."
        )
