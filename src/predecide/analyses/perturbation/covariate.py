"""Error in a predictor, from the exact posterior of the structural measurement-error model (Geisser 6.1).

Given the other terms, the recorded predictor is normal with variance τ², and the response is normal about a line in it
with slope b and variance s². Both regressions keep their usual posteriors, restricted to where an error of variance ω²
leaves the true variances positive: b²/s² + 1/τ² < 1/ω². With the reliability λ = 1 − ω²/τ², the true slope is b/λ and
the true residual variance is s² − b²ω²/λ.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from predecide.analyses.perturbation.change import Rivals, Standard
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError, listed
from predecide.distributions.families.continuous import Gamma, Normal, StudentT
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import FiniteMixture, WeightedComponents
from predecide.distributions.numerical.one_hump import OneHump
from predecide.models.linear.regression_fit import RegressionFit
from predecide.numerics.ladder import FARTHEST_NODE, normal_rule

LEAST_MASS = 1e-6  # of the unrestricted posterior; with less, the data contradict the stated error
NEGLIGIBLE = 1e-13  # the weight of a node that no answer needs
PREDICTOR_NODES, NOISE_NODES = 32, 24
SLOPE_STEPS = (0.04, 0.45)  # the least and the greatest, in normal scores
HIGHEST_ORDER = 3  # the reliability may be near 0, which leaves the true slope no moments from this order on


class _Terms(NamedTuple):
    """The least-squares figures of the column and of the new row, each given the other terms."""

    df: Array
    slope: Array
    residual_squares: Array
    column_squares: Array
    gap: Array  # of the new row's value from what the other terms predict of it
    other_leverage: Array


def recording_error(standard: Standard, column: str) -> Rivals:
    """`column` was recorded with independent normal error, and `at` states its true value."""
    is_suited = isinstance(standard.fit, RegressionFit) and isinstance(standard.law, StudentT)
    standard.require(is_suited, "a Regression with normal errors, an unknown sd and no bounds")
    design, solution, centre = standard.fit.design, standard.fit.solution, standard.law.loc
    uses = [name for term in design.formula.terms for factor in term for name in factor.columns]
    plain = [name for name in design.names if uses.count(name) == 1]
    if column not in plain:
        raise InputError(
            f"column must be a numeric predictor that enters the formula once, as itself, not {column!r}. "
            f"Those that do: {listed(plain) or 'none'}."
        )
    place = design.names.index(column)
    axis = solution.whitened(np.eye(solution.width)[place])
    new = solution.whitened(design.read_new(standard.at).matrix[0])
    squares, gap = 1 / (axis @ axis), new @ axis / (axis @ axis)
    slope, others = solution.coefficients[place, 0], new - gap * axis
    terms = _Terms(*map(floats, (solution.df, slope, solution.df * solution.scale**2, squares, gap, others @ others)))
    return Rivals(partial(_law, terms, column, centre), standard.information(lambda z: _score(terms, z - centre)))


def _law(terms: _Terms, column: str, standard_centre: Array, value: float) -> Law:
    """A mixture of normals over b, τ² and s², whose means are integrated out in closed form."""
    df, fitted_slope, residual_squares, column_squares, gap, other_leverage = terms
    error_variance = floats(value) ** 2
    # A row far from the data moves fast with the slope, and then the slope needs closer nodes.
    step = float(np.clip(0.8 * np.sqrt(column_squares) / np.abs(gap), *SLOPE_STEPS))
    scores = np.arange(-(FARTHEST_NODE // step), FARTHEST_NODE // step + 1) * step
    slope = StudentT(df, fitted_slope, np.sqrt(residual_squares / df / column_squares)).at_score(scores)
    spread, across = _variances_above(error_variance, df + 1, column_squares, PREDICTOR_NODES)
    reliability = 1 - error_variance / spread
    explained = slope**2 * error_variance / reliability
    squares = residual_squares + column_squares * (slope - fitted_slope) ** 2
    noise, along = _variances_above(explained, df + 1, squares, NOISE_NODES)
    weights = np.where(reliability > 0, special.softmax(-(scores**2) / 2) * across * along, 0)
    if not weights.sum() > LEAST_MASS:
        most = (df * fitted_slope**2 / residual_squares + (df + 1) / column_squares) ** -0.5
        raise InputError(
            f'An error with an sd of {value:g} in "{column}" would cause far more scatter than the data have. '
            f"An sd of {most:.4g} would account for all of it, so try that or less."
        )
    attenuation, kept = slope * (1 / reliability - 1), weights > NEGLIGIBLE * weights.sum()
    mean = np.broadcast_to((slope + attenuation - fitted_slope) * gap, weights.shape)
    variance = np.maximum(noise - explained, 0) + (noise + attenuation**2 * spread) * other_leverage
    parts = WeightedComponents.of_one(weights[kept] / weights[kept].sum(), Normal(mean[kept], variance[kept] ** 0.5))
    centre, width = (floats(parts.weights @ figure) for figure in (parts.parts.loc, parts.parts.scale))
    width = np.hypot(width, parts.weights @ np.abs(parts.parts.loc - centre))
    return OneHump(FiniteMixture(floats(0), centre, width, np.minimum(df, HIGHEST_ORDER), parts), standard_centre)


def _score(terms: _Terms, residual: Array) -> Array:
    """The score in ω², which to first order moves each normal's mean by b·gap/τ² and lowers its variance by b²."""
    df, slope, residual_squares, column_squares, gap, other_leverage = terms
    stretch = 1 + other_leverage + gap**2 / column_squares
    total = residual_squares * stretch + residual**2
    log_slope = -(df + 1) * residual / total  # of the standard density, whose relative curvature is next
    bend = log_slope**2 - (df + 1) * (total - 2 * residual**2) / total**2
    # Given the new value, b has the mean `pulled` and the variance `doubt` times `total`.
    pull = gap / (column_squares * stretch)
    pulled, doubt = slope + pull * residual, (1 / (column_squares * stretch) - pull**2) / (df - 1)
    shift = gap * (df + 1) / column_squares * (pull + pulled * log_slope)
    shrink = pull**2 + doubt + 2 * (pull * pulled + doubt * residual) * log_slope
    return floats(-shift - shrink - (pulled**2 + doubt * total) * bend / 2)


def _variances_above(least: Array, df: Array, squares: Array, order: int) -> Pair:
    """A rule, on a new first axis, for a variance `squares`/χ² above `least`. Its weights sum to that chance."""
    chi_squared = Gamma(df / 2, floats(0.5))
    passes, fails = np.atleast_1d(*chi_squared.tails(floats(squares / least)))
    scores, weights = (column.reshape(-1, *(1,) * passes.ndim) for column in normal_rule(order))
    below = np.maximum(passes * special.ndtr(scores), 1e-100)
    return squares / chi_squared.quantile(below, fails + passes * special.ndtr(-scores)), weights * passes
