"""Longford's composite estimator: the blend of an area's figures and the national ones with least squared error."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from predecide.analyses.areas.method import Borrowed, Method, typical_error
from predecide.analyses.areas.survey import Reader, Survey
from predecide.core import checks
from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.numerics.triangular import diagonal
from predecide.present import words

ROUNDING = 1e-12  # an eigenvalue of a correlation matrix that counts as 0


@dataclass(frozen=True, eq=False)
class Composite(Method):
    """It uses moments only. Its arrays cover the sampled areas, with the auxiliary variables on the last axis."""

    shares: Array  # of the population
    auxiliary: Array
    auxiliary_se: Array
    correlation: Array  # of the sampling errors, the target's first

    @classmethod
    def on(cls, reader: Reader, survey: Survey, pairs: Sequence[Sequence[Any]], correlation: Any) -> "Composite":
        sampled = survey.sampled
        values, errors = np.empty((2, sampled.sum(), len(pairs)))
        for place, (estimate, se) in enumerate(pairs):
            name = f"auxiliary {place + 1}"
            values[:, place] = reader.numbers(f"The estimate of {name}", estimate, checks.finite, sampled)[sampled]
            errors[:, place] = reader.numbers(f"The se of {name}", se, checks.non_negative, sampled)[sampled]
        people = survey.population[sampled] / survey.population[sampled].max()
        # An auxiliary's origin and unit have no effect on the answer, so they can be made tame.
        values -= values[0]
        unit = _nonzero(np.maximum(np.abs(values), errors).max(axis=0))
        return cls(sampled, people / people.sum(), values / unit, errors / unit, _checked(correlation, len(pairs) + 1))

    def fit(self, direct: Array, se: Array) -> Borrowed:
        unit, level = typical_error(se), direct[..., :1]
        values = _stacked((direct - level) / unit, self.auxiliary)
        errors = _stacked(se / unit, self.auxiliary_se)
        shares, sampling = self.shares[:, None, None], errors[..., None] * errors[..., None, :] * self.correlation
        national = (self.shares @ values)[..., None, :]
        national_error = np.sum(shares**2 * sampling, axis=-3, keepdims=True)
        gaps, gap_errors = values - national, (1 - 2 * shares) * sampling + national_error
        scatter = (gaps.mT @ gaps / len(self.shares))[..., None, :, :]
        between = _without_negative_part(scatter - gap_errors.mean(axis=-3, keepdims=True), scatter)

        overlap = ((1 - shares) * sampling)[..., 0]
        weights = _solved(gap_errors + between, overlap)
        squared_error = np.maximum(sampling[..., 0, 0] - np.vecdot(weights, overlap), ROUNDING * sampling[..., 0, 0])
        centre, variance = level + unit * national[..., 0], between[..., 0, 0]
        return Borrowed(
            estimate=self.everywhere(direct - unit * np.vecdot(weights, gaps), centre),
            se=unit * np.sqrt(self.everywhere(squared_error, variance + national_error[..., 0, 0])),
            shrinkage=self.everywhere(weights[..., 0], 1),
            centre=centre + np.zeros(len(self.sampled)),
            between_variance=(variance * unit**2)[..., 0],
        )

    @property
    def width(self) -> int:
        return self.correlation.size

    @property
    def target(self) -> str:
        return "the overall mean" + " and the auxiliary data" * (self.width > 1)

    def describe(self) -> str:
        return f"composite, by moments; {words.counted(len(self.correlation) - 1, 'auxiliary variable')}"


def auxiliary_pairs(auxiliary: Any) -> Sequence[Sequence[Any]]:
    pairs = [] if auxiliary is None else auxiliary
    if isinstance(pairs, list | tuple) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        return pairs
    raise InputError(f"auxiliary must be a list of (estimate, se) pairs, but it is {reprlib.repr(auxiliary)}.")


def _checked(correlation: Any, size: int) -> Array:
    if correlation is None:
        return np.eye(size)
    matrix = checks.finite("error_correlation", correlation)
    if matrix.shape != (size, size):
        raise InputError(
            f"error_correlation must be {size} by {size}, for the estimate and then each auxiliary, "
            f"but its shape is {matrix.shape}."
        )
    if not (np.allclose(matrix, matrix.T) and np.allclose(diagonal(matrix), 1)):
        raise InputError("error_correlation must be symmetric, with ones on its diagonal.")
    if np.linalg.eigvalsh(matrix)[0] < -ROUNDING:
        raise InputError("No errors can have the correlations in error_correlation: it has a negative eigenvalue.")
    return (matrix + matrix.T) / 2


def _stacked(target: Array, others: Array) -> Array:
    return np.concatenate([target[..., None], np.broadcast_to(others, (*target.shape, others.shape[-1]))], axis=-1)


def _nonzero(scales: Array) -> Array:
    return np.where(scales > 0, scales, 1)


def _units(covariance: Array) -> Array:
    """What divides a covariance matrix into a correlation matrix."""
    sds = _nonzero(np.sqrt(diagonal(covariance)))
    return sds[..., None] * sds[..., None, :]


def _without_negative_part(between: Array, scatter: Array) -> Array:
    """The nearest covariance matrix, in units that the data set so that the user's have no effect."""
    units = _units(scatter)
    values, vectors = np.linalg.eigh(between / units)
    return floats(vectors * np.maximum(values, 0)[..., None, :] @ vectors.mT * units)


def _solved(covariances: Array, targets: Array) -> Array:
    """Solve for every area, also where an auxiliary is constant or repeats another.

    Every area's matrix is then blind in the same directions, and no target has a part in them. Filling those in gives
    the answer of a pseudo-inverse for the price of a plain solve.
    """
    typical = covariances.mean(axis=-3, keepdims=True)
    units = _units(typical)
    values, vectors = np.linalg.eigh(typical / units)
    blind = vectors * (values < ROUNDING)[..., None, :] @ vectors.mT * units
    try:
        return floats(np.linalg.solve(covariances + blind, targets[..., None])[..., 0])
    except np.linalg.LinAlgError:
        raise InputError(
            "One area has all but the whole population, or all the error. Check population and se."
        ) from None
