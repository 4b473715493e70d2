"""The count of values in a range among the next few: Binomial(m, τ), mixed over the long-run fraction τ.

Any one figure of it is an integral against the tails of τ. Up to a few thousand trials, it is quicker to list all its
masses at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Mask, Pair, Real, Shape, entries_at, flattened, floats, leading
from predecide.distributions.families.discrete import Binomial, Counting, binomial_draws, rough_successes
from predecide.distributions.families.listed import Listed
from predecide.distributions.fractions.binomial_rules import binomial_masses
from predecide.distributions.fractions.requirements import KOfM
from predecide.distributions.fractions.shares import Share
from predecide.distributions.law import Cut
from predecide.distributions.numerical.score_tables import FAINT, MANY, rests_on_far_tails
from predecide.numerics.quadrature import peak_edges
from predecide.numerics.roots import Function
from predecide.numerics.threads import blocks, in_threads

SAME_TAIL = 1e-7  # a listed tail and an integrated one may differ by this share
FEW_TRIALS = 60  # each mass is then so smooth in τ that a costly share can average it without its tails
MOST_LISTED_TRIALS = 5000
MOST_LISTED = 2**24  # masses, of all entries together
ENTRIES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class ByParts(Counting):
    """The mixed binomial law, with each figure integrated by parts: E[g(τ)] is ∫g′ against a tail of τ."""

    trials: Array
    chance: Share

    most_terms: ClassVar[int] = 20_000
    interval_nodes: ClassVar[int] = 17

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self.trials.shape, self.chance.shape)

    def support(self) -> tuple[Real, Real]:
        return 0, self.trials

    def mean(self) -> Array:
        return self.trials * self.chance.average

    def var(self) -> Array:
        m = self.trials
        return self.mean() * (1 - self.chance.average) + m * (m - 1) * self.chance.var()

    def rough_location_scale(self) -> Pair:
        fraction, width = self.chance.rough_location_scale()
        return self.mean(), np.hypot(self.trials * width, np.sqrt(self.trials * fraction * (1 - fraction)))

    def draws(self, rng: np.random.Generator, shape: Shape) -> Array:
        return binomial_draws(rng, self.trials, self.chance.draws(rng, shape))

    def _peak(self, k: Array) -> Pair:
        """The logit of the chance that makes k likeliest, and the width of that likelihood."""
        hits, misses = k + 1, np.maximum(self.trials - k, 1)
        return np.log(hits / misses), np.sqrt(1 / hits + 1 / misses)

    def tails_at(self, k: Array) -> Pair:
        return self.chance.serving(k).passes(KOfM(self.trials, k + 1, floats(1)))

    def log_mass(self, k: Array) -> Array:
        return np.log(self._averaged_mass(self.chance.serving(k), k))

    def _averaged_mass(self, chance: Share, k: Array) -> Array:
        def mass(asked: Pair, hit: Array, miss: Array) -> Array:
            return np.exp(Binomial(asked[0], hit, miss).log_mass(asked[1]))

        def by_parts(share: Share, asked: Pair) -> Array:
            return ByParts(asked[0], share.serving(asked[1]))._mass(asked[1])

        return np.clip(chance.averaged(mass, (self.trials, k), self._peak(k)[1], by_parts), 0, 1)

    def _mass(self, k: Array) -> Array:
        m = self.trials
        # Either tail will do inside the range, and the smaller one cancels less.
        upper = np.asarray((k == m) | ((k > 0) & (k > self.mean())))

        def slope(w: Array) -> Array:
            p, q = special.expit(w), special.expit(-w)
            return floats(np.where(upper, 1, -1) * (k * q - (m - k) * p) * np.exp(Binomial(m, p, q).log_mass(k)))

        return self.chance.tail_integral(slope, peak_edges(*self._peak(k)), upper)

    def rough_quantile(self, tail: Array, upper: Mask) -> Array:
        return rough_successes(self.trials, self.chance, tail, upper)

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        def moment(asked: Pair, hit: Array, miss: Array) -> Array:
            return Cut(Binomial(asked[0], hit, miss), asked[1]).moments(order)[upper]

        def by_parts(share: Share, asked: Pair) -> Array:
            return ByParts(asked[0], share)._side_moment(order, asked[1], upper=upper)

        return self.chance.averaged(moment, (self.trials, at), self._peak(np.clip(at, 0, self.trials))[1], by_parts)

    def _side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        m = self.trials
        start = at if upper else m - at  # the lower side is the upper side of the failures
        passed = np.floor(start)

        def slope(w: Array) -> Array:
            """The change in the moment as one trial turns from failure to success."""
            p, q = special.expit(w if upper else -w), special.expit(-w if upper else w)
            others = Cut(Binomial(m - 1, p, q), start)
            gain = (passed + 1 - start) ** order * np.exp(others.law.logpdf(passed)) + others.tails[1]
            return floats(m * p * q * (gain + 2 * others.moments(1)[1] if order == 2 else gain))

        edges = [*peak_edges(*self._peak(np.clip(at, 0, m))), *self.chance.edges()]
        return floats(self.chance.tail_integral(slope, edges, np.asarray(upper)) + np.maximum(-start, 0) ** order)


@dataclass(frozen=True, eq=False)
class MixedBinomial(ByParts):
    """The mixed binomial law from a cheap table of τ's body. Figures that rest on the far tails are done again."""

    @cached_property
    def _is_listed(self) -> bool:
        most = self.trials.max(initial=0)
        return bool(most <= MOST_LISTED_TRIALS and 0 < (most + 1) * math.prod(self.shape) <= MOST_LISTED)

    @cached_property
    def _rows(self) -> "MixedBinomial":
        """This law with its arrays as rows. It is kept, as the whole list may share tables with that of the body."""
        return flattened(self, self.shape)

    def _masses(self, *, whole: bool) -> Array:
        if self.chance.costly and self.trials.max() <= FEW_TRIALS:
            k = leading(np.arange(self.trials.max() + 1), self.shape)
            return np.where(k > self.trials, 0, self._averaged_mass(self.chance, np.minimum(k, self.trials)))
        masses = np.zeros((int(self.trials.max()) + 1, math.prod(self.shape)))

        def fill(block: slice) -> None:
            some = self._rows if masses[:, block].shape == masses.shape else entries_at(self._rows, block)
            found = binomial_masses(some.trials, some.chance.mixing_rule(some.trials, whole=whole))
            masses[: len(found), block] = found

        in_threads(fill, blocks(masses.shape[1], ENTRIES_AT_ONCE // 4 if whole else ENTRIES_AT_ONCE))
        return masses.reshape(-1, *self.shape)

    @cached_property
    def quick(self) -> Counting:
        if self._is_listed:
            return Listed(self._masses(whole=False), self.trials)
        return ByParts(self.trials, self.chance.body)

    @cached_property
    def _whole(self) -> Counting:
        if self._is_listed:
            return Listed(self._masses(whole=True), self.trials)
        return ByParts(self.trials, self.chance.tabulated)

    def _whole_for(self, faint: Mask) -> Counting:
        """A form of the law that is whole at least for the entries that have a faint figure."""
        places = np.arange(math.prod(self.shape)).reshape(self.shape)
        needed = np.isin(places, np.broadcast_to(places, faint.shape)[faint])
        if needed.all() or not isinstance(self.quick, Listed):
            return self._whole
        masses, found = self.quick.masses.copy(), self.entries(needed)._masses(whole=True)
        masses[: len(found), needed] = found
        return Listed(masses, self.trials)

    def _mended(
        self, found: Array, faint: Mask, figure: Callable[..., Array | Pair], *arguments: Array | Mask
    ) -> Array:
        """The body's figures, but for the faint ones. If those are few, each is an integral of its own."""
        if not faint.any():
            return found
        if (self._is_listed and self.chance.quick_mixing) or faint.sum() >= MANY * math.prod(self.shape):
            return np.where(faint, figure(self._whole_for(faint), *arguments), found)
        mended, asked = np.array(found), (np.broadcast_to(argument, faint.shape)[faint] for argument in arguments)
        mended[..., faint] = figure(ByParts(self.trials, self.chance).entries(faint), *asked)
        return mended

    def _reads_list(self, k: Array, *, for_one: bool) -> bool:
        """Whether the list is the way to answer about k. `for_one` says if making it beats a single integral."""
        many = math.prod(np.broadcast_shapes(k.shape, self.shape)) >= MANY * math.prod(self.shape)
        return self._is_listed and (many or for_one or "quick" in vars(self))

    def tails_at(self, k: Array) -> Pair:
        if not self._reads_list(k, for_one=self.chance.quick_mixing):
            return super().tails_at(k)
        tails = floats(self.quick.tails_at(k))
        below, above = self._mended(tails, tails.min(axis=0) < FAINT, lambda law, k: law.tails_at(k), k)
        return below, above

    def log_mass(self, k: Array) -> Array:
        if not self._reads_list(k, for_one=not self.chance.costly):
            return super().log_mass(k)
        found = self.quick.log_mass(k)
        return self._mended(found, found < math.log(FAINT / 10), lambda law, k: law.log_mass(k), k)

    def inner_quantile(self, tail: Array, upper: Mask) -> Array:
        if not self._is_listed:
            return super().inner_quantile(tail, upper)
        tail = tail * np.where(upper, 1 + SAME_TAIL, 1 - SAME_TAIL)
        found = self.quick.inner_quantile(tail, upper)
        return self._mended(found, tail + 0 * found < FAINT, lambda law, *at: law.inner_quantile(*at), tail, upper)

    def shortest_interval(self, level: Array) -> Pair:
        return (self._whole if np.any(1 - level < FAINT) else self.quick).shortest_interval(level)

    def expect(self, function: Function, above: Array | None = None, at_most: Array | None = None) -> Array:
        found, most = self.quick.expect(function, above, at_most), self.trials.max()
        values = np.linspace(0, most, int(min(most, MOST_LISTED_TRIALS)) + 1).round()
        faint = rests_on_far_tails(found, lambda k: function(np.minimum(k, self.trials)), values, above, at_most)
        return self._whole_for(faint).expect(function, above, at_most) if faint.any() else found

    def side_moment(self, order: int, at: Array, *, upper: bool) -> Array:
        found = self.quick.side_moment(order, at, upper=upper)
        faint = (self.quick.tails(at)[upper] < FAINT) & (at < self.trials if upper else at > 0)
        return self._mended(found, faint, lambda law, at: law.side_moment(order, at, upper=upper), at)
