"""The totals through which one arm may pass, from look to look.

Studies are carried forward at one reference truth. A total is sufficient, so the likelihood ratio then turns the chance
of reaching it, without a stop on the way, into the chance at any other truth. Sums of positive terms keep their digits
far into the tails, so one pass serves all the truths within `SPAN` standard errors.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre

from predecide.analyses.trials.planned import Planned
from predecide.core.arrays import Array, Pair, Real, floats
from predecide.distributions.families.continuous import Normal
from predecide.numerics.legendre import gauss_rule
from predecide.numerics.threads import blocks

NODES = 16  # of the Gauss rule in each panel
SPAN = 28.0
REACH = 8.5  # sds, beyond which a total is left out
SKEW = 24.0  # further counts, which make that hold for rare events too (Bernstein's inequality)
ROWS = 192  # of a banded step, at a time
IMPOSSIBLE = -1e6  # the log of 0, but safe to multiply by a count of 0


def steadied(plan: Planned, size: float, truth: Array) -> Array:
    """A true value on the scale where its estimate from a study of this size has a standard error of 1."""
    if plan.is_normal:
        return floats(truth * math.sqrt(size) / plan.known_sd("boundaries"))
    return floats(2 * math.sqrt(size) * (np.arcsin(np.sqrt(truth)) if plan.is_binomial else np.sqrt(truth)))


def unsteadied(plan: Planned, size: float, score: Array) -> Array:
    if plan.is_normal:
        return floats(score * plan.known_sd("boundaries") / math.sqrt(size))
    root = np.maximum(score, 0) / (2 * math.sqrt(size))
    return floats(np.sin(np.minimum(root, np.pi / 2)) if plan.is_binomial else root) ** 2


@dataclass(frozen=True, eq=False)
class Track(ABC):
    """Arrays of running studies have this arm's totals on the first axis."""

    plan: Planned
    looks: Array
    truths: Array

    @cached_property
    def gaps(self) -> Array:
        return np.diff(self.looks, prepend=0)

    @abstractmethod
    def window(self, size: Array) -> Pair:
        """The least and the greatest total of this many units that any of the truths makes plausible."""

    @abstractmethod
    def load(self) -> tuple[Array, Array, float]:
        """For each look, the number of totals and how many earlier ones each draws on; and the work to weigh one."""

    @abstractmethod
    def totals(self, look: int) -> Array: ...

    @abstractmethod
    def step(self, look: int, later: Array, earlier: Array) -> Array:
        """The chance, or density, of each later total given each earlier one."""

    @abstractmethod
    def log_ratios(self, look: int, totals: Array) -> Array:
        """Of each truth to the reference, with truths on the last axis."""

    @abstractmethod
    def weights(self, look: int, rows: slice) -> Real:
        """What turns the values at these totals into masses, as a column."""

    @abstractmethod
    def weights_below(self, look: int, totals: Array, rows: slice, cut: Array) -> Array:
        """The same for the mass below each cut."""

    def blur(self, look: int) -> float:
        """How far from a cut a total's weight may still be split."""
        return 0.0

    @cached_property
    def _steps(self) -> list[list[float]]:
        return [*np.stack(self.window(self.gaps), axis=1).tolist()]

    def moved(self, look: int, earlier: Array, masses: Array) -> Pair:
        """The totals of this look, and what reaches each from the masses of the last."""
        later, (least, most) = self.totals(look), self._steps[look]
        found = np.zeros((len(later), masses.shape[1]))
        for rows in blocks(len(later), ROWS):
            near = slice(*earlier.searchsorted([later[rows][0] - most - 1e-9, later[rows][-1] - least + 1e-9]))
            if near.stop > near.start:
                found[rows] = self.step(look, later[rows], earlier[near]) @ masses[near]
        return later, found


@dataclass(frozen=True, eq=False)
class CountTrack(Track):
    has_partner: bool  # whether there is another arm, whose totals lie along the second axis

    @cached_property
    def _reference(self) -> float:
        size = float(self.looks[-1])
        ends = steadied(self.plan, size, floats([self.truths.min(), self.truths.max()]))
        least = min(0.5 / size, 0.5)
        return float(
            np.clip(unsteadied(self.plan, size, ends.mean()), least, 1 - least if self.plan.is_binomial else None)
        )

    def window(self, size: Array) -> Pair:
        is_binomial = self.plan.is_binomial
        first, last = (
            size * rate + side * (REACH * np.sqrt(size * rate * (1 - rate * is_binomial)) + SKEW)
            for side, rate in ((-1, self.truths.min()), (1, self.truths.max()))
        )
        return np.maximum(np.floor(first), 0), np.minimum(np.ceil(last), size if is_binomial else np.inf)

    @cached_property
    def _windows(self) -> list[list[float]]:
        return [*np.stack(self.window(self.looks), axis=1).tolist()]

    def load(self) -> tuple[Array, Array, float]:
        totals, band = (last - first + 1 for first, last in map(self.window, (self.looks, self.gaps)))
        return totals, np.minimum(band, np.append(1, totals[:-1])), 5

    def totals(self, look: int) -> Array:
        first, last = self._windows[look]
        return np.arange(first, last + 1)

    @cached_property
    def _known_steps(self) -> dict[float, Array]:
        return {}

    def _masses(self, look: int) -> Array:
        """Of the increments in the step's window."""
        gap, (least, most) = float(self.gaps[look]), self._steps[look]
        if gap not in self._known_steps:
            law = self.plan.unopened(gap).total_if(self._reference)
            self._known_steps[gap] = np.exp(law.logpdf(np.arange(least, most + 1)))
        return self._known_steps[gap]

    def step(self, look: int, later: Array, earlier: Array) -> Array:
        places = (np.arange(later[0] - earlier[-1], later[-1] - earlier[0] + 1) - self._steps[look][0]).astype(np.intp)
        return by_gap(np.pad(self._masses(look), 1).take(places + 1, mode="clip"), len(earlier))

    def moved(self, look: int, earlier: Array, masses: Array) -> Pair:
        if self.has_partner:
            return super().moved(look, earlier, masses)
        found, start = np.convolve(masses[:, 0], self._masses(look)), earlier[0] + self._steps[look][0]
        first, last = self._windows[look]
        skipped = max(int(first - start), 0)
        found = found[skipped : max(int(last - start) + 1, 0)]
        return np.arange(start + skipped, start + skipped + len(found)), found[:, None]

    @cached_property
    def _slopes(self) -> Pair:
        rate, reference = self.truths, self._reference
        rest = np.log1p(-rate) - math.log1p(-reference) if self.plan.is_binomial else reference - rate
        return np.maximum(np.log(rate / reference), IMPOSSIBLE), np.maximum(rest, IMPOSSIBLE * (1 + self.looks[-1]))

    def log_ratios(self, look: int, totals: Array) -> Array:
        (per_event, per_rest), events = self._slopes, totals[:, None]
        return floats(events * per_event + (self.looks[look] - events * self.plan.is_binomial) * per_rest)

    def weights(self, look: int, rows: slice) -> Real:
        return 1.0

    def weights_below(self, look: int, totals: Array, rows: slice, cut: Array) -> Array:
        return floats(totals[rows, None] < cut)


def by_gap(values: Array, columns: int) -> Array:
    """The matrix whose entries depend on row less column, from the values at each such gap, least first."""
    return np.ascontiguousarray(sliding_window_view(values, columns)[:, ::-1])


@dataclass(frozen=True, eq=False)
class SumTrack(Track):
    """Armitage's recursion, on panels of Gauss nodes. In the panel that holds a cut, a polynomial is integrated."""

    panel: float  # in sds of the shorter step on either side of a look

    @cached_property
    def _sd(self) -> float:
        return self.plan.known_sd("boundaries")

    @cached_property
    def _reference(self) -> float:
        return float(self.truths.min() / 2 + self.truths.max() / 2)

    def window(self, size: Array) -> Pair:
        reach = REACH * self._sd * np.sqrt(size)
        return size * self.truths.min() - reach, size * self.truths.max() + reach

    @cached_property
    def _panels(self) -> tuple[Array, Array, Array]:
        """For each look: where they start, their width and their number."""
        first, last = self.window(self.looks)
        shorter = np.minimum(self.gaps, np.append(self.gaps[1:], np.inf))
        count = np.ceil((last - first) / (self.panel * self._sd * np.sqrt(shorter)))
        return first, (last - first) / count, count

    def load(self) -> tuple[Array, Array, float]:
        (_, width, count), (least, most) = self._panels, self.window(self.gaps)
        band = np.minimum(count[:-1], (most - least)[1:] / width[:-1] + ROWS / NODES)
        return NODES * count, np.append(1, NODES * band), 100

    def totals(self, look: int) -> Array:
        first, width, count = (each[look] for each in self._panels)
        return floats(first + width * (np.arange(count)[:, None] + gauss_rule(NODES).nodes).ravel())

    def step(self, look: int, later: Array, earlier: Array) -> Array:
        gap = self.gaps[look]
        return np.exp(Normal(earlier + gap * self._reference, self._sd * np.sqrt(gap)).logpdf(later[:, None]))

    def log_ratios(self, look: int, totals: Array) -> Array:
        lead, size = self.truths - self._reference, self.looks[look]
        return floats(lead * (totals[:, None] - size * self._reference - size * lead / 2) / self._sd**2)

    def blur(self, look: int) -> float:
        return float(self._panels[1][look])

    def weights(self, look: int, rows: slice) -> Real:
        return floats(self.blur(look) * gauss_rule(NODES).weights[np.arange(rows.start, rows.stop) % NODES, None])

    def weights_below(self, look: int, totals: Array, rows: slice, cut: Array) -> Array:
        first, width, count = (each[look] for each in self._panels)
        panel, share = np.divmod(np.clip((np.atleast_1d(cut) - first) / width, 0, count), 1)
        own, node = np.divmod(np.arange(rows.start, rows.stop), NODES)
        split = width * (legendre.legvander(2 * share - 1, NODES) @ gauss_rule(NODES).antiderivative).T[node]
        return np.where(own[:, None] < panel, self.weights(look, rows), np.where(own[:, None] == panel, split, 0))
