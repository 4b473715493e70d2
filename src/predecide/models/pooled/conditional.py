"""The integral over a group's effect, and the effect's quantiles, for many groups and nodes at once.

A log density gets effects with one new first axis. The arrays here are nodes × groups.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Pair, floats

LogDensity: TypeAlias = Callable[[Array], Array]

SCORES = np.linspace(-4, 4, 33)  # at which quantiles are kept
POINTS = 33
DROP = 12.0  # in the log density, past which there is no mass that matters
MOST_ZOOMS = 14
SIDES = floats([0, -1, 1])[:, None, None]


def conditional_mode(log_density: LogDensity, start: Array, sd: Array, widest: Array, most_steps: int) -> Pair:
    """The mode and the sd that its curvature gives, by Newton's method on differences. A step that falls is cut."""
    best, height, step = start, np.full(start.shape, -np.inf), np.zeros(start.shape)
    for _ in range(most_steps):
        middle, down, up = log_density(best + step + SIDES * (sd / 4))
        bend = 16 * (2 * middle - down - up)
        rises = (middle >= height) & np.isfinite(bend)
        ratio = np.minimum(1 / np.sqrt(np.maximum(bend, 1e-12)), widest / sd)
        best, height = np.where(rises, best + step, best), np.where(rises, middle, height)
        step = np.where(rises, 2 * (up - down) * ratio**2 * sd, step / 4)
        sd = np.where(rises, sd * np.maximum(ratio, 0.01), sd)
        if not np.any((np.abs(step) > 0.7 * sd) | (rises & (np.abs(ratio - 1) > 0.5))):
            return best + step, sd
    return best, sd


@lru_cache(maxsize=8)
def _hermite(order: int) -> Pair:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)  # `normal_rule` drops the far nodes, which count here
    return nodes[:, None, None], weights * np.exp(nodes**2 / 2)


def hermite_integral(log_density: LogDensity, mode: Array, sd: Array, order: int) -> Array:
    """The log of the integral, by adaptive Gauss-Hermite quadrature."""
    nodes, weights = _hermite(order)
    values = log_density(mode + sd * nodes)
    top = values.max(axis=0)
    values -= top
    return floats(top + np.log((weights @ np.exp(values, out=values).reshape(order, -1)).reshape(top.shape) * sd))


class EffectTable:
    """Each density on an even grid that spans its mass. It need not be smooth: it may end in a cliff."""

    def __init__(self, log_density: LogDensity, mode: Array, sd: Array, size: int = POINTS) -> None:
        shares = np.linspace(0, 1, size)[:, None, None]
        low, high = mode - 7 * sd, mode + 7 * sd

        def at(points: Array) -> Array:
            return np.fmax(log_density(points), -np.inf)

        for _ in range(MOST_ZOOMS):
            self.low, self.step = low, (high - low) / (size - 1)
            values = at(low + (high - low) * shares)
            inside = values > (bar := values.max(axis=0) - DROP)
            first, last = inside.argmax(axis=0), size - 1 - inside[::-1].argmax(axis=0)
            if np.all(is_done := (first > 0) & (last < size - 1) & (last - first >= size // 2)):
                break
            outer = np.where(first > 0, first - 1, -size / 2), np.where(last < size - 1, last + 1, 1.5 * size)
            low, high = np.where(is_done, (low, high), low + self.step * floats(outer))
        ends = np.stack([first, last])
        beyond = np.clip(ends + SIDES[1:].astype(np.intp), 0, size - 1)
        if np.any(np.take_along_axis(values, beyond, 0) == -np.inf):
            within, without = (self.low + self.step * each for each in (ends, beyond))
            for _ in range(14):
                is_in = at(middle := (within + without) / 2) > bar
                within, without = np.where(is_in, middle, within), np.where(is_in, without, middle)
            self.low, self.step = within[0], (within[1] - within[0]) / (size - 1)
            values = at(within[0] + (within[1] - within[0]) * shares)
        self.top = values.max(axis=0)
        values = np.fmax(values - self.top, -60)
        # Within a cell the log density is straight, with a correction for its bend.
        self.rises = np.diff(values, axis=0)
        bends = np.clip(np.gradient(self.rises, axis=0), -3, 3)
        gaps = np.abs(self.rises) + 1e-12
        self.masses = np.exp(np.maximum(values[:-1], values[1:]) - bends / 12) * -np.expm1(-gaps) / gaps

    def log_integral(self) -> Array:
        return floats(self.top + np.log(self.masses.sum(axis=0) * self.step))

    def quantiles(self) -> Array:
        """Groups × nodes × `SCORES`."""
        masses = self.masses.T / self.masses.sum(axis=0).T[..., None]
        lines = 2.0 * np.arange(self.low.size).reshape(*masses.shape[:2], 1)
        passed, wanted = (np.cumsum(masses, axis=-1) + lines).ravel(), special.ndtr(SCORES) + lines
        cell = np.searchsorted(passed, wanted)
        share, rise = 1 - (passed[cell] - wanted) / masses.ravel()[cell], self.rises.T.ravel()[cell] + 1e-12
        position = cell % len(self.rises) + np.log1p(np.clip(share, 0, 1) * np.expm1(rise)) / rise
        return floats(self.low.T[..., None] + self.step.T[..., None] * position)
