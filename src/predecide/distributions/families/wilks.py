"""The tail of Wilks' Λ, a product of beta variables."""

import numpy as np
from scipy import special

from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.numerics.roots import root_between
from predecide.numerics.special import beta_tails
from predecide.numerics.threads import blocks

STEP = 0.08
NODES = np.arange(0, 6, STEP)[:, None]
LEAN = 0.5  # the contour bends towards the right, where exp(−t·depth) damps it, by less than 45°


@ignore_float_errors
def wilks_tail(depth: Array, p: int, m: int, df: float) -> Array:
    """P(−log Λ ≥ depth), Λ being the product of Beta((df + 1 − j)/2, m/2) over j = 1…p."""
    if m < p:  # the same distribution, from fewer factors
        p, m, df = m, p, df + m - p
    if p <= 2:
        return beta_tails(p * (df + 1 - p) / 2, p * m / 2, np.exp(-depth / p), -np.expm1(-depth / p))[0]
    return beta_product_tail(depth, (df - np.arange(p)) / 2, m / 2)


def beta_product_tail(depth: Array, shapes: Array, b: float) -> Array:
    """P(−log Λ ≥ depth), Λ being the product of independent Beta(shape, b) variables."""
    flat = np.clip(depth, 1e-100, 1e10).ravel()
    parts = [_inverted(flat[block], shapes, b) for block in blocks(flat.size, 1 + 4096 // len(shapes))]
    return floats(np.concatenate(parts).reshape(depth.shape))


def _inverted(depth: Array, shapes: Array, b: float) -> Array:
    """Invert E[Λ^−t]/t along a hyperbola through its saddle point, on whichever side of 0 gives the lesser tail."""

    def derivative(order: int, t: Array) -> Array:
        gaps = shapes - t[..., None]
        terms = special.polygamma(order - 1, gaps) - special.polygamma(order - 1, gaps + b)
        return floats((-1) ** order * terms.sum(axis=-1))

    pole, upper = shapes.min(), depth > derivative(1, floats(0))

    def place(u: Array) -> Array:
        return floats(pole * np.where(upper, special.expit(u), -np.exp(-u)))

    def slope(u: Array) -> Array:
        return derivative(1, place(u)) - depth - 1 / place(u)

    saddle = place(root_between(slope, np.full(depth.shape, -14.0), np.full(depth.shape, 30.0), tolerance=1e-6))
    width = (derivative(2, saddle) + saddle**-2) ** -0.5
    t = saddle + width * (1j * np.sinh(NODES) + LEAN * (np.cosh(NODES) - 1))
    gaps = shapes - t[..., None]
    moments = (
        special.loggamma(gaps) - special.loggamma(gaps + b) - special.gammaln(shapes) + special.gammaln(shapes + b)
    )
    terms = (np.exp(moments.sum(axis=-1) - t * depth) / t * width * (1j * np.cosh(NODES) + LEAN * np.sinh(NODES))).imag
    # With no saddle in reach, the lesser tail is far too small to count.
    lesser = np.abs(np.where(np.isnan(saddle), 0, (terms.sum(axis=0) - terms[0] / 2) * STEP / np.pi))
    return np.where(upper, lesser, 1 - lesser)
