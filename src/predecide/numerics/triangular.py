"""Upper triangular factors R of tall matrices, with R′R their cross-products. Batches go on the leading axes."""

import numpy as np

from predecide.core.arrays import Array, Index, floats

WELL_CONDITIONED = 1e-5  # the least eigenvalue of a correlation matrix whose Cholesky factor keeps 11 digits
SAFE_SQUARES = (1e-200, 1e200)


def qr_factor(rows: Array) -> Array:
    """The square factor of some rows by Householder reflections, with no negative entry on its diagonal."""
    height, width = rows.shape[-2:]
    if height < width:
        rows = np.concatenate([rows, np.zeros((*rows.shape[:-2], width - height, width))], axis=-2)
    factor = floats(np.linalg.qr(rows, mode="r"))
    return floats(factor * np.where(diagonal(factor) < 0, -1, 1)[..., None])


def quick_qr_factor(rows: Array) -> Array:
    """As `qr_factor` for one matrix, but from its cross-products if that costs no digits: several times faster."""
    products = rows.T @ rows
    squares = diagonal(products)
    empty = squares == 0  # an intercept, once centred
    if np.all(empty | ((squares > SAFE_SQUARES[0]) & (squares < SAFE_SQUARES[1]))) and not rows[:, empty].any():
        lengths = np.sqrt(squares)
        correlation = products / np.outer(lengths + empty, lengths + empty) + np.diag(empty)
        if np.linalg.eigvalsh(correlation)[0] > WELL_CONDITIONED:
            return floats(np.linalg.cholesky(correlation, upper=True) * lengths)
    return qr_factor(rows)


def qr_factors_by_group(rows: Array, codes: Index, size: int) -> Array:
    """The factor of each group's rows. Groups of like size are padded with zeros and factored together."""
    width, counts = rows.shape[1], np.bincount(codes, minlength=size)
    order, starts = np.argsort(codes, kind="stable"), np.cumsum(counts) - counts
    factors, classes = np.zeros((size, width, width)), np.frexp(counts)[1]
    for size_class in np.unique(classes[counts > 0]):
        alike = np.flatnonzero(classes == size_class)
        steps = np.arange(counts[alike].max())
        stack = rows[order.take(starts[alike, None] + steps, mode="clip")]
        stack[steps >= counts[alike, None]] = 0
        factors[alike] = qr_factor(stack)
    return factors


def qr_factor_of_products(products: Array) -> Array:
    """The factor of cross-products, which may be singular. What their rounding has lost counts as exactly 0."""
    lengths = np.sqrt(diagonal(products))
    units = np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(products / units[..., None, :] / units[..., None])
    values = np.where(values > 1e-13 * values[..., -1:], values, 0)
    return qr_factor(np.sqrt(values)[..., None] * vectors.mT) * lengths[..., None, :]


def diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def column_lengths(matrices: Array) -> Array:
    return floats(np.hypot.reduce(matrices, axis=-2, initial=0))


def squared_lengths(vectors: Array) -> Array:
    return floats(np.einsum("...i,...i->...", vectors, vectors))


def log_determinant(factor: Array) -> Array:
    """log |R′R|."""
    return floats(2 * np.log(diagonal(factor)).sum(axis=-1))


def inverted(factor: Array) -> Array:
    """R⁻¹. Elimination finds nothing to pivot in an upper triangle, so this is back substitution, in any units."""
    return floats(np.linalg.inv(factor))


def first_dependent(factor: Array, noise: Array) -> Index:
    """The first column that those before it explain to within the `noise` in the columns; the width if none."""
    scaled = factor / np.where(noise > 0, noise, 1)[..., None, :]
    flat = np.eye(factor.shape[-1], dtype=bool) & ~(scaled > 1)
    dependent = ~(column_lengths(inverted(np.where(flat, 0.5, scaled))) < 1)
    return np.asarray(np.where(dependent.any(axis=-1), dependent.argmax(axis=-1), factor.shape[-1]))
