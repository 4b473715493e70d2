"""The highest-density region of one law, which has a piece for each hump that is high enough."""

import numpy as np

from predecide.core.arrays import Array, Mask, floats
from predecide.distributions.law import TIE_SLACK, Law
from predecide.numerics.special import mass_between

SCORES = np.linspace(-7, 7, 561)
ROUNDS, CUTS = 4, 16  # of refining the cells in which the region starts or stops
MOST_COUNTS = 10**6
MOST_ATOMS = 1500


def densest(law: Law, level: float) -> Array:
    """The ends of the pieces, a row for each."""
    pieces = (_of_counts if law.whole else _of_atoms if law.discrete else _of_density)(law, level)
    return pieces if len(pieces) > 1 else floats([law.shortest_interval(floats(level))])


def _heaviest(heights: Array, masses: Array, level: float) -> Mask:
    """The highest entries that together hold the level."""
    order = np.argsort(-heights, kind="stable")
    chosen = np.zeros(len(order), dtype=bool)
    chosen[order[: np.searchsorted(np.cumsum(masses[order]), level * (1 - TIE_SLACK)) + 1]] = True
    return chosen


def _runs(chosen: Mask, starts: Array, stops: Array) -> Array:
    steps = np.diff(chosen.astype(int), prepend=0, append=0)
    return np.column_stack([starts[steps[:-1] > 0], stops[steps[1:] < 0]])


def _of_density(law: Law, level: float) -> Array:
    """A cell's height is its exact mass over its width, so no gap or pole can hide between two points."""
    x = law.at_score(SCORES)
    x = x[np.isfinite(x)]
    x = np.union1d(x, np.linspace(x[:-1], x[1:], 4))
    for _ in range(ROUNDS + 1):
        x = x[np.append(True, np.diff(x) > 1e-12 * np.abs(x[1:]))]
        below, above = law.tails(x)
        masses = mass_between((below[:-1], above[:-1]), (below[1:], above[1:]))
        heights = (masses / np.diff(x)).astype(np.float32)  # rounding noise must not break up a flat top
        pieces = _runs(_heaviest(floats(heights), masses, level), x[:-1], x[1:])
        edges = np.searchsorted(x, pieces.ravel())
        x = np.union1d(x, np.linspace(x[np.maximum(edges - 1, 0)], x[np.minimum(edges + 1, len(x) - 1)], 2 * CUTS + 1))
    return _merged(law, pieces)


def _merged(law: Law, pieces: Array) -> Array:
    """Close the gaps, and drop the pieces, that hold next to nothing and are next to no width: they are rounding."""
    least = 1e-5 * np.sum(pieces[:, 1] - pieces[:, 0])
    apart = pieces[1:, 0] - pieces[:-1, 1] > least
    pieces = np.column_stack([pieces[np.append(True, apart), 0], pieces[np.append(apart, True), 1]])
    masses = mass_between(law.tails(pieces[:, 0]), law.tails(pieces[:, 1]))
    return floats(pieces[(pieces[:, 1] - pieces[:, 0] > least) | (masses > 1e-6)])


def _of_counts(law: Law, level: float) -> Array:
    low, high = law.interval(floats(1 - 1e-4 * (1 - level)))
    step = np.ceil((high - low + 1) / MOST_COUNTS)
    starts = floats(np.arange(float(low), float(high) + 1, float(step)))
    masses = np.exp(law.logpdf(starts)) if step == 1 else law.cdf(starts + step - 1) - law.cdf(starts - 1)
    return _runs(_heaviest(masses, masses, level), starts, starts + step - 1)


def _of_atoms(law: Law, level: float) -> Array:
    """Draws have no density, so a normal kernel with Silverman's width stands in for it."""
    x = np.unique(law.ppf((np.arange(MOST_ATOMS) + 0.5) / MOST_ATOMS))
    x = x[np.isfinite(x)]
    if len(x) < 3:
        return np.empty((0, 2))
    masses = np.diff(law.cdf(x), prepend=0)
    low, high = law.interval(floats(0.5))
    sd = np.sqrt(np.cov(x, aweights=masses))
    factor = 0.9 * max(float(masses @ np.minimum(np.exp(law.logpdf(x)), masses)), 1e-4) ** 0.2
    scale, points = min(sd, (high - low) / 1.34 or sd), np.insert(x, np.arange(1, len(x)), (x[:-1] + x[1:]) / 2)
    for _ in range(2):  # with several humps the sd is too wide: take that of a normal law with the same mean height
        heights = np.exp(-0.5 * ((points[:, None] - x) / (factor * scale)) ** 2) @ masses
        scale = min(scale, factor * scale / (np.sqrt(2) * heights[::2] @ masses))
    chosen = np.zeros(len(points), dtype=bool)
    chosen[::2] = kept = _heaviest(heights[::2], masses, level)
    chosen[1::2] = kept[:-1] & kept[1:] & (heights[1::2] >= heights[::2][kept].min())
    pieces = _runs(chosen, points, points)
    if kept[0]:  # each atom carries the mass down to the one before it
        pieces[0, 0] = law.support()[0]
    return pieces
