"""Runs the filter over blocks of series, and weighs the nodes. Nothing is kept for each node of many series."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.progress import tracked
from predecide.data.series.history import History
from predecide.inference.family import Theta
from predecide.inference.filtering import SEASON, filtered
from predecide.models.dynamic.noise import FEWEST, NodeClasses, Noise, Past, Snapshot
from predecide.models.dynamic.smoothing import Smoothing
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.threads import blocks

CELLS = 2**18  # numbers in the largest array of a block
MOST_KEPT = 64  # series whose last states are kept for later questions
MOST_LENDERS = 1000  # series from which a pooled prior is learnt
PRIOR_SERIES = 3.0  # how many series the default prior is then worth
ROUNDS = 30

Question = Callable[[Snapshot, NodeClasses, Index], Theta]


def _tempering(count: Array) -> Array:
    """The power of the likelihood. A real series follows no node for long, so its evidence counts for less."""
    return floats(np.minimum(1.4 / np.cbrt(count), 1))


def _normalised(log_weights: Array) -> Array:
    return floats(special.softmax(log_weights, axis=(-2, -1)))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of the series that have one kind of noise. A series is asked about as it was after a period, its `origin`."""

    history: History  # in the units that the noise takes
    members: Mask
    smoothing: Smoothing
    noise: Noise
    log_prior: Array  # scales × nodes

    @cached_property
    def _ends(self) -> Index:
        return self.history.runs.lengths - 1

    @cached_property
    def _has_gaps(self) -> Mask:
        return self.history.runs.totals(floats(~self.history.is_known)) > 0

    def _blocks(self, series: Index) -> list[Index]:
        """Series of like length go together. Those with gaps need covariances of their own, so fewer fit in a block."""
        found = []
        for has_gaps in (False, True):
            alike = series[self._has_gaps[series] == has_gaps]
            alike = alike[np.argsort(self._ends[alike], kind="stable")]
            sizes = [(len(bank), SEASON + bank.length) for bank in self.smoothing.banks]
            cells = sum(nodes * size * (size if has_gaps else len(self.log_prior)) for nodes, size in sizes)
            most = min(CELLS // cells, 4 * CELLS // (self._ends[alike].max(initial=0) + 1))
            found += [alike[block] for block in blocks(len(alike), max(1, most)) if len(alike)]
        return found

    def _walk(self, series: Index, origins: Index) -> Iterator[tuple[Index, Snapshot]]:
        """One pass over time for each block. Gives the places of some of these pairs, and their snapshots."""
        pairs = RaggedIndex(np.bincount(series, minlength=len(self.members)))
        by_series = np.argsort(series, kind="stable")
        for block in tracked(self._blocks(np.flatnonzero(pairs.lengths)), "Filtering"):
            own, ranks = pairs.gathered(block)
            places = by_series[ranks]
            by_time = np.argsort(origins[places], kind="stable")
            times = RaggedIndex(np.bincount(origins[places]))
            for time, known in self._snapshots(block, times.lengths > 0):
                chosen = by_time[times.starts[time] :][: times.lengths[time]]
                yield places[chosen], known.take(own.owner[chosen])

    def _snapshots(self, block: Index, wanted: Mask) -> Iterator[tuple[int, Snapshot]]:
        values = self.history.table(block, len(wanted))[..., None, None]
        has_gaps = self._has_gaps[block].any()
        seen = ~np.isnan(values) if has_gaps else np.ones((len(values), 1, 1, 1), dtype=bool)
        scaled, past = self.noise.scaled(values), Past.running(values)
        squares, logs = np.zeros((len(block), *self.log_prior.shape)), floats(0)
        filters = (filtered(bank, scaled, seen) for bank in self.smoothing.banks)
        for time, steps in enumerate(zip(*filters, strict=True), start=1):
            predicted, variance, states = zip(*steps, strict=True)
            mean, relative = (each[0] if len(each) == 1 else np.concatenate(each, -1) for each in (predicted, variance))
            logs = logs + np.log(relative) * seen[time]
            squares += (scaled[time] - mean) ** 2 * (seen[time] / relative)
            if wanted[time]:
                yield time, Snapshot(states, past.at(time), squares, np.broadcast_to(logs, squares.shape))

    @cached_property
    def _kept(self) -> list[tuple[Index, Snapshot]]:
        series = np.flatnonzero(self.members)
        return [(series[places], known) for places, known in self._walk(series, self._ends[series])]

    def latest(self, series: Index) -> Iterator[tuple[Index, Snapshot]]:
        """Snapshots at the ends of these distinct, rising series, with their places."""
        if self.members.sum() > MOST_KEPT:
            yield from self._walk(series, self._ends[series])
            return
        for own, known in self._kept:
            if len(asked := np.flatnonzero(np.isin(own, series))):
                yield np.searchsorted(series, own[asked]), known if len(asked) == len(own) else known.take(asked)

    def _evidence(self, known: Snapshot) -> Array:
        found = _tempering(known.past.n) * self.noise.log_likelihood(known)
        return np.where(known.past.n >= FEWEST, found, np.nan)

    def weights(self, known: Snapshot) -> Array:
        """They are nan for a series that cannot be forecast yet."""
        return _normalised(self.log_prior + self._evidence(known))

    def components(self, question: Question, series: Index, origins: Index | None, steps: Index) -> Array:
        """For each entry: the weights and then the parameters of its components. Without origins, from the end."""
        span = self._ends.max() + 1
        pairs, asked = np.unique(series * span + (0 if origins is None else origins), return_inverse=True)
        runs, by_pair = RaggedIndex(np.bincount(asked)), np.argsort(asked, kind="stable")
        width = max(1, CELLS // (self.log_prior.size * steps.max()))
        found: Array | None = None
        for places, all_known in self.latest(pairs // span) if origins is None else self._walk(*np.divmod(pairs, span)):
            for block in blocks(len(places), width):
                known = all_known if len(places) <= width else all_known.take(np.arange(len(places))[block])
                own, ranks = runs.gathered(places[block])
                entries = by_pair[ranks]
                distinct, step = np.unique(steps[entries], return_inverse=True)
                classes = NodeClasses(self.smoothing.classes, self.weights(known))
                table = np.stack(np.broadcast_arrays(*question(known, classes, distinct)))
                found = np.empty((len(table), len(series), table[0, 0, 0].size)) if found is None else found
                found[:, entries] = table[:, step, own.owner].reshape(len(table), len(entries), -1)
        assert found is not None
        return found

    def _able(self, until: int | None) -> tuple[Index, Index]:
        """The series that can be forecast by that period, and every series' last period by then."""
        origins = self._ends if until is None else np.minimum(self._ends, until - self.history.first)
        return np.flatnonzero(self.members & (origins >= FEWEST - 1)), origins

    def with_first_lumps(self, until: int | None) -> "Posterior":
        """With what the series show by then of a first value above 0."""
        (able, origins), history, runs = self._able(until), self.history, self.history.runs
        so_far = np.where(history.is_known & (runs.rank <= origins[runs.owner]), history.values, 0)
        events, totals = runs.totals(floats(so_far > 0)), runs.totals(so_far)
        return replace(self, noise=self.noise.with_first_lumps(events[able], totals[able]))

    def pooled(self, until: int | None) -> "Posterior":
        """With the prior that best explains the series up to that period, by the EM algorithm."""
        able, origins = self._able(until)
        lenders = able[np.argsort(-origins[able], kind="stable")[:MOST_LENDERS]]
        parts = [_normalised(self._evidence(known)) for _, known in self._walk(lenders, origins[lenders])]
        chances = np.concatenate([np.empty((0, *self.log_prior.shape)), *parts]).reshape(-1, self.log_prior.size)
        chances = chances[~np.isnan(chances[:, 0])]
        prior = default = _normalised(self.noise.log_prior(self.smoothing)).ravel()
        for _ in range(ROUNDS):
            shares = prior * ((1 / (chances @ prior)) @ chances)
            prior = (shares + PRIOR_SERIES * default) / (len(chances) + PRIOR_SERIES)
        return replace(self, log_prior=np.log(prior).reshape(self.log_prior.shape))
