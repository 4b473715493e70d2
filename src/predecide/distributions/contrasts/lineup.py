"""Independent quantities that are to be ranked, in one contest or in a batch of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from predecide.core.arrays import Array, Index, Pair, arrays_in, floats, leading, map_arrays
from predecide.core.errors import InputError
from predecide.distributions.contrasts.kinds import Run
from predecide.distributions.contrasts.rough import is_rough
from predecide.distributions.families.continuous import Beta, Gamma
from predecide.distributions.law import Law

WIDTHS_BELOW, WIDTHS_ABOVE = 7.0, 8.0  # the first panels end where a normal tail is negligible, or reach further
FIRST_PANELS = 4
FINE_STEPS = np.sinh(np.sinh(np.linspace(-3, 3, 151)))  # in widths from the centre
FINE_CUTS, MOST_FINE_CELLS = (200, 1500), 2 * 10**6
LARGEST_PANELS = 200  # at most, into which the law of the largest of many rough entrants is cut
NEGLIGIBLE = 1e-13
MOST_CELLS = 10**7  # values of a count, times the entrants


@dataclass(frozen=True, eq=False)
class Lineup:
    """The entrants are the groups of `laws`, one law after another, or just the `chosen` ones among them.

    Laws of two dimensions have a row for each contest, and every array in them must broadcast to that shape.
    With `mirrored`, each quantity stands for its negative, so that the largest is the one that was smallest.
    Figures come with the entrants on the last axis but one, and the contests or panels on the last.
    """

    laws: tuple[Law, ...]
    chosen: Index | None = None
    mirrored: bool = False

    @cached_property
    def contests(self) -> int:
        return max(law.shape[0] if len(law.shape) == 2 else 1 for law in self.laws)

    @property
    def is_counted(self) -> bool:
        return all(law.whole for law in self.laws)

    @cached_property
    def whole(self) -> bool:
        """Whether the panels are fixed, with each entrant's mass spread evenly over them. Rough laws get that too."""
        return self.is_counted or any(map(is_rough, self.laws))

    def mirror(self) -> Self:
        return replace(self, mirrored=not self.mirrored)

    def only(self, places: Index) -> Self:
        return replace(self, chosen=places if self.chosen is None else self.chosen[places])

    def each(self, figure: Callable[[Law], Array]) -> Array:
        """A figure of every entrant's own law, as (entrant, contest)."""
        found = [np.atleast_2d(figure(law) + np.zeros(law.shape)) for law in self.laws]
        rows = max(map(len, found))
        return self._joined([np.broadcast_to(part, (rows, part.shape[1])).T for part in found])

    def _joined(self, parts: Sequence[Array]) -> Array:
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-2)
        return joined if self.chosen is None else joined[..., self.chosen, :]

    def _at(self, figure: Callable[[Law, Array], Array], x: Array, contest: Index) -> Array:
        """A figure at points whose last axis pairs off with `contest`."""
        x = -x if self.mirrored else x
        return self._joined(
            [
                figure(_columns(law, contest), x[..., None, :])
                if len(law.shape) == 2
                else np.swapaxes(figure(law, x[..., None]), -1, -2)
                for law in self.laws
            ]
        )

    def tails(self, x: Array, contest: Index) -> Array:
        """Both tails, along a new first axis."""
        both = self._at(lambda law, x: np.stack(np.broadcast_arrays(*law.tails(x))), x, contest)
        return both[::-1] if self.mirrored else both

    def densities(self, x: Array, contest: Index) -> Array:
        """At points that are near one another along the first axis."""
        return self._at(_density_in_panel, x, contest)

    @cached_property
    def rough_location_scale(self) -> Pair:
        centre, width = (self.each(lambda law, part=part: law.rough_location_scale()[part]) for part in (0, 1))  # type: ignore[misc]
        return -centre if self.mirrored else centre, width

    @cached_property
    def support(self) -> Pair:
        """The least and greatest value in each contest."""
        low = self.each(lambda law: floats(law.support()[0])).min(axis=0)
        high = self.each(lambda law: floats(law.support()[1])).max(axis=0)
        return (-high, -low) if self.mirrored else (low, high)

    def first_cuts(self) -> Pair:
        """Rising points that cut each contest's range into a few panels, and the tails at them."""
        (centre, width), (low, high) = self.rough_location_scale, self.support
        start, stop = (centre - WIDTHS_BELOW * width).max(axis=0), (centre + WIDTHS_ABOVE * width).max(axis=0)
        inner = np.linspace(np.maximum(start, low), np.minimum(stop, high), FIRST_PANELS + 1)
        return np.vstack([low, inner, high]), _closed(self.tails(inner, np.arange(self.contests)))

    def _fine_cuts(self, *, for_largest: bool) -> Pair:
        """Points all across each entrant's bulk and out along its tails; of many entrants, a share of those points."""
        (centre, width), (low, high) = self.rough_location_scale, self.support
        inner = np.sort((centre + width * leading(FINE_STEPS, centre.shape)).reshape(-1, self.contests), axis=0)
        most = np.clip(MOST_FINE_CELLS // len(centre), *FINE_CUTS)
        if for_largest and self.contests == 1 and len(inner) > most:
            inner, tails = self._about_the_largest(np.clip(inner, low, high), max(1 / LARGEST_PANELS, 4 / most))
        else:
            inner = np.clip(inner[::-1][:: -(-len(inner) // most)][::-1], low, high)
            tails = self.tails(inner, np.arange(self.contests))
        return np.vstack([low, inner, high]), _closed(tails)

    def _about_the_largest(self, points: Array, most: float) -> Pair:
        """Some of one contest's points, and the tails there. About `most` of the largest's law lies between two."""
        ranks, contest = np.linspace(0, len(points) - 1, 9).astype(np.intp), np.arange(1)
        tails = self.tails(points[ranks], contest)
        while True:
            below = np.minimum(tails[0, ..., 0].prod(axis=1), 1)
            is_wide = np.diff(np.arcsin(np.sqrt(below))) > 2 * most  # the rivals change fastest in its two tails
            if not len(more := np.setdiff1d((ranks[:-1] + ranks[1:])[is_wide] // 2, ranks)):
                return points[ranks], tails
            places = np.searchsorted(ranks, more)
            ranks, tails = (
                np.insert(ranks, places, more),
                np.insert(tails, places, self.tails(points[more], contest), 1),
            )

    def _contested_counts(self) -> tuple[float, float]:
        """Counts beyond which no two entrants have any chance to speak of. Quantiles of counts would cost more."""
        (centre, width), (low, high) = (own := replace(self, mirrored=False)).rough_location_scale, own.support
        for widths in WIDTHS_BELOW * 2.0 ** np.arange(50):
            first = max(np.floor(np.sort(centre - widths * (width + 1), axis=0)[1].min()), low.min() - 1)
            last = min(np.ceil(np.sort(centre + widths * (width + 1), axis=0)[-2].max()), high.max())
            if (last - first) * centre.size > MOST_CELLS:
                break
            beyond = self.each(partial(Law.cdf, x=first)), self.each(partial(Law.sf, x=last))
            # The order beyond an end is in doubt only if two entrants are there at once.
            if all((np.sort(tails, axis=0)[-2] * tails.sum(axis=0)).max() < NEGLIGIBLE for tails in beyond):
                return first, last
        raise InputError(
            f"Ranking these counts needs a sum over {last - first:,.0f} values for each group, which is too many. "
            "Use a smaller m, or m=math.inf for the long run."
        )

    def count_cuts(self, *, for_largest: bool) -> Pair:
        """For counts: a panel for each value that two entrants could take, and one at each end for the rest."""
        if not self.is_counted:
            return self._fine_cuts(for_largest=for_largest)
        first, last = self._contested_counts()
        values = leading(np.arange(first, last + 1), (1, 1))
        shapes = [(2, len(values), self.contests, *(law.shape[-1:] or (1,))) for law in self.laws]
        runs = [
            np.broadcast_to(np.stack(Run(law, values).tails), shape)
            for law, shape in zip(self.laws, shapes, strict=True)
        ]
        tails = self._joined([np.swapaxes(run, -1, -2) for run in runs])
        places = np.arange(len(values) + 2.0)[:, None] + np.zeros(self.contests)
        return places, _closed(tails[::-1, ::-1] if self.mirrored else tails)


def _density_in_panel(law: Law, x: Array) -> Array:
    """Beta and gamma densities follow from one point's by logarithms that all entrants share: ten times faster."""
    if not isinstance(law, Beta | Gamma):
        return np.exp(law.logpdf(x))
    middle = x[len(x) // 2]
    step = x - middle
    if isinstance(law, Beta):
        change = (law.a - 1) * np.log1p(step / middle) + (law.b - 1) * np.log1p(step / (middle - 1))
    else:
        change = (law.alpha - 1) * np.log1p(step / middle) - law.rate * step
    return floats(np.exp(law.logpdf(middle) + change))


def _columns(law: Law, contest: Index) -> Law:
    """The law with a column for each of these contests."""
    return map_arrays(law, lambda array: np.broadcast_to(array, law.shape).T.take(contest, axis=1))


def _closed(tails: Array) -> Array:
    """The tails at inner cuts, between those at the two ends, which leave nothing outside."""
    nothing_below = np.broadcast_to(leading([0, 1], tails.shape[1:]), (2, 1, *tails.shape[2:]))
    return np.concatenate([nothing_below, tails, nothing_below[::-1]], axis=1)


def side_by_side(laws: Sequence[Law]) -> tuple[Law, ...]:
    """Laws without groups as one law with a group for each, if they differ only in their numbers."""
    forms = {repr(map_arrays(law, lambda array: floats(array.size))) for law in laws}
    if len(forms) > 1 or any(array.ndim for array in arrays_in(laws[0])):
        return tuple(laws)
    columns = map(np.stack, zip(*map(arrays_in, laws), strict=True))
    return (map_arrays(laws[0], lambda _: next(columns)),)
