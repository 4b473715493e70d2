"""The law of each series' value, or of its total, so many periods ahead."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError
from predecide.data.series.history import History
from predecide.distributions.floored import Floored
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.numerical.averaged import WeightedComponents
from predecide.distributions.numerical.averaged_counts import LongCounts
from predecide.distributions.transformed import Divided
from predecide.inference.nodes import NodeMixture, Nodes
from predecide.models.dynamic.noise import FEWEST, ScaledNoise, SparseNoise
from predecide.models.dynamic.posterior import Posterior
from predecide.models.dynamic.smoothing import Smoothing
from predecide.numerics.ragged import RaggedIndex

FARTHEST = 10_000  # periods ahead
NEGLIGIBLE = 1e-4  # the weight of a component that is left out
OFTEN_ZERO = 0.05  # the share of zeros from which a series is sparse
SMALL = 3.0  # and for counts, the mean under which it is
GRAINS = 30  # at least, in the mean of a sparse amount that is not 0


def check_reach(steps: float) -> None:
    if steps > FARTHEST:
        raise InputError(f"That is {steps:,.0f} periods ahead, and the limit is {FARTHEST:,}.")


def _vary(history: History) -> Mask:
    runs, values = history.runs, history.values
    return runs.totals(floats(np.abs(values - values[runs.starts[runs.owner]]) > 0)) > 0


def _are_sparse(history: History) -> Mask:
    runs, values = history.runs, history.values
    count = runs.totals(floats(history.is_known))
    sparse = runs.totals(floats(values == 0)) >= OFTEN_ZERO * count
    if history.are_counts:
        sparse |= ~_vary(history) | (runs.totals(np.nan_to_num(values)) < SMALL * count)
    return np.asarray(sparse & (runs.totals(floats(values < 0)) == 0))


def before_first_event(history: History) -> Mask:
    """The periods by whose end a series has had no value above 0."""
    runs, passed = history.runs, np.cumsum(history.values > 0)
    return np.asarray(passed == np.append(0, passed)[runs.starts][runs.owner])


def _idle_periods(history: History) -> Index:
    """Zeros before a steady run of other values mean that the series had not begun. Its start is no trend."""
    runs = history.runs
    idle = runs.totals(floats(before_first_event(history))).astype(np.intp)
    rest = history.without_first(idle)
    is_steady = ~_are_sparse(rest) & _vary(rest) & (rest.runs.totals(floats(rest.is_known)) >= FEWEST)
    return np.where(is_steady & (runs.totals(floats(history.values < 0)) == 0), idle, 0)


def _grains(history: History) -> Array:
    """How many grains make one unit. An amount that is often 0, such as rainfall, is forecast as a count of them."""
    if history.are_counts:
        return np.ones(len(history.runs))
    some = np.where(history.values > 0, history.values, 0)
    mean = history.runs.totals(some) / history.runs.totals(floats(some > 0))
    return floats(10 ** np.ceil(np.log10(np.where(mean > 0, GRAINS / mean, 1))))


@dataclass(frozen=True, eq=False)
class SeriesLaws:
    """`places` has each group's series, or nan."""

    places: Array
    posteriors: tuple[Posterior, ...]
    idle: Index  # periods at the start of each series that the posteriors leave out
    grains: Array
    are_counts: bool

    @classmethod
    def of(cls, history: History, usable: Mask, smoothing: Smoothing) -> Self:
        history = history.without_first(idle := _idle_periods(history))
        sparse, grains, offset = _are_sparse(history), _grains(history), 0.5 * history.are_counts
        kinds = (
            (ScaledNoise(offset), ~sparse & usable, history.values + offset),
            (SparseNoise(), sparse & usable, np.ceil(history.values * grains[history.runs.owner] - 1e-6) + 0.0),
        )
        posteriors = tuple(
            Posterior(replace(history, values=values), members, smoothing, noise, noise.log_prior(smoothing))
            for noise, members, values in kinds
            if members.any()
        )
        places = np.where(usable, np.arange(usable.size).reshape(usable.shape), np.nan)
        return cls(places, posteriors, idle, grains, history.are_counts)

    def learnt(self, until: int | None = None, *, is_pooled: bool) -> Self:
        """With what the series show together by that period.

        A series of zeros shows nothing of its first lump, so it always borrows that. Smoothing is shared on request.
        """
        found = (each.with_first_lumps(until) for each in self.posteriors)
        return replace(self, posteriors=tuple(each.pooled(until) if is_pooled else each for each in found))

    def borrowing(self, lender: Self) -> Self:
        """With the priors that the lender has learnt."""
        learnt = {type(each.noise): each for each in lender.posteriors}
        pairs = [(own, learnt.get(type(own.noise), own)) for own in self.posteriors]
        posteriors = tuple(replace(own, noise=lent.noise, log_prior=lent.log_prior) for own, lent in pairs)
        return replace(self, posteriors=posteriors)

    @property
    def knows_first_lumps(self) -> bool:
        return any(isinstance(each.noise, SparseNoise) and each.noise.is_learnt for each in self.posteriors)

    def law(self, series: Array, steps: Array, *, origins: Index | None = None, is_total: bool = False) -> Law:
        """Of each of these series so many periods after its origin, by default its end; or of its total until then."""
        check_reach(np.max(steps, initial=0))
        series, steps = np.broadcast_arrays(series, steps)
        index, parts, shares = np.nan_to_num(series).astype(np.intp), [], []
        origins = None if origins is None else origins - self.idle[index]
        for posterior in self.posteriors:
            asked = posterior.members[index] & ~np.isnan(series)
            if origins is not None:
                asked &= origins >= FEWEST - 1
            if asked.any():
                question = posterior.noise.of_totals if is_total else posterior.noise.at_steps
                start = None if origins is None else origins[asked]
                table = posterior.components(question, index[asked], start, steps[asked].astype(np.intp))
                if not np.isnan(table[0]).all():
                    parts.append(self._mixture(posterior, table, np.asarray(asked), index))
                    shares.append(asked)
        if len(parts) == 1:
            return parts[0]
        if not parts:
            from predecide.distributions.families.continuous import Normal

            return Normal(np.full(series.shape, np.nan), floats(1))
        return Mixed(tuple(parts), tuple(np.where(shares[0] | shares[1], share, np.nan) for share in shares))

    def _mixture(self, posterior: Posterior, table: Array, asked: Mask, series: Index) -> Law:
        kept = table[0] > NEGLIGIBLE
        lengths = kept.sum(axis=1)
        runs, (weights, *theta) = RaggedIndex(lengths[lengths > 0]), table[:, kept]
        places = np.full(asked.shape, np.nan)
        places[asked] = np.where(lengths > 0, np.cumsum(lengths > 0) - 1, np.nan)
        nodes = Nodes(places, WeightedComponents(runs, weights / runs.totals(weights)[runs.owner], tuple(theta)))
        law = nodes.mixture(posterior.noise.law)
        if not isinstance(law, NodeMixture):
            components = WeightedComponents(runs, nodes.components.weights, posterior.noise.law(theta))
            law = LongCounts(places, *law.rough_location_scale(), floats(np.inf), components, floats(np.inf))
            return law if self.are_counts else Divided(law, self.grains[series])
        first = runs.starts[np.nan_to_num(places).astype(np.intp)]
        _, _, df, _, floor, _ = (each[first] for each in theta)
        law = replace(law, highest_order=np.where(np.isnan(places), np.inf, df), low=np.where(floor < 0, -np.inf, 0))
        return Floored(law) if self.are_counts else law
