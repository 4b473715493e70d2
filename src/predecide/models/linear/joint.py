"""Several future values of one response. They share the unknown parameters, so they are dependent."""

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.errors import InputError
from predecide.distributions.distribution import Subject
from predecide.distributions.joint.multivariate_t import MultivariateT
from predecide.models.families.normal_population import NormalPopulation
from predecide.models.fit import Fit
from predecide.numerics.triangular import quick_qr_factor

MOST_JOINT = 3_000  # values: their joint distribution holds a square matrix


def joint_t(loc: Array, whitened: Array, scale: Array, df: Array, subject: Subject) -> MultivariateT:
    """The t with shape scale²·(I + WW′), W being the `whitened` design rows."""
    _check_size(len(loc))
    factor = quick_qr_factor(np.concatenate([np.eye(len(loc)), whitened.T]))
    return MultivariateT(loc, scale * factor, float(df), list(range(len(loc))), subject)


def _check_size(m: int) -> None:
    if m > MOST_JOINT:
        raise InputError(
            f"A joint distribution takes at most {MOST_JOINT:,} values, but {m:,} were asked for. "
            "For limits that hold many future values at once, use prediction_interval(m=...)."
        )


@ignore_float_errors
def predict_joint(fit: Fit, m: object) -> MultivariateT:
    """The joint distribution of the next `m` values of a normal fit."""
    size = int(checks.positive_count.one("m", m))
    if fit.grouping:
        raise InputError("predict_joint needs a fit without groups. Take one group with fit[key].")
    known = fit._populations.single("predict_joint")
    if not isinstance(known, NormalPopulation):
        raise InputError(f"This {fit.model_name} fit has no joint region. It takes Normal, uncensored, or Regression.")
    _check_size(size)
    df = floats(np.inf) if known.df is None else known.df
    subject = Subject(fit.model.describe_next(f"{size:,}"), fit)
    return joint_t(np.full(size, known.mean), np.full((size, 1), known.n**-0.5), known.scale, df, subject)
