"""A population that is a Dirichlet process around the law of the next value.

The fraction in any range is then a beta, and means and totals are weighted sums of the law's cells.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from scipy import special

from predecide.core.arrays import Array, Index, floats, leading
from predecide.distributions.families.continuous import Beta, Gamma
from predecide.distributions.families.sketched import Rescored, Rounded, Sketch, SketchBuilder
from predecide.distributions.fractions.counts import meets
from predecide.distributions.fractions.percentiles import Coverage
from predecide.distributions.fractions.rate_share import NEXT_TO_NOTHING
from predecide.distributions.fractions.requirements import CoverageRequirement
from predecide.distributions.law import Law
from predecide.distributions.numerical.averaged import by_entry
from predecide.inference.population import Population
from predecide.numerics.special import normal_score
from predecide.numerics.threads import blocks

LEAST_SHAPE = 0.1  # of a fraction's beta. A smaller one would make a rare event all but surely far rarer
CELL_EDGES = special.ndtr(np.concatenate([[-np.inf], np.linspace(-4.5, 4.5, 127), [np.inf]]))
CELL_SHARES = np.diff(CELL_EDGES)
DRAWS = 8192
DRAWN_WORTH = floats(DRAWS / 8)
MANY = 15  # rows
DRAWN_SCORES = np.linspace(-3, 3, 49)  # at which quantiles are read from the draws
FAR_STEPS = np.arange(0.25, 4.1, 0.25)  # past those, in normal scores
_SCORES = np.concatenate([[-np.inf], -3 - FAR_STEPS[-2::-1], DRAWN_SCORES, 3 + FAR_STEPS[:-1], [np.inf]])
_EVEN = (np.arange(DRAWS) * (5**0.5 - 1) / 2) % 1 - 0.5  # evenly spread, in no order
GROUPS_AT_ONCE = 128


def fraction_around(concentration: Array, hit: Array, miss: Array) -> Beta:
    """The long-run fraction in a range that the next value falls in with chance `hit`."""
    size = np.maximum(concentration, LEAST_SHAPE / np.maximum(np.minimum(hit, miss), 1e-12))
    return Beta(*(np.maximum(size * chance, NEXT_TO_NOTHING) for chance in (hit, miss)))


@dataclass(frozen=True, eq=False)
class _ChanceCoverage(Coverage):
    """Whether a range meets a requirement rests only on its predictive chance, so searches need no quantiles."""

    concentration: Array

    def score_at(self, score: Array, side: str) -> Array:
        fraction = fraction_around(self.concentration, special.ndtr(score), special.ndtr(-score))
        failed, met = meets(fraction, self.requirement)
        return normal_score(met, failed)


def _on_ladder(size: Array) -> Array:
    """Whole numbers to 20, and steps of 4% beyond, so that groups of about one size share their draws."""
    stepped = 1.04 ** np.round(np.log(size) / np.log(1.04))
    return floats(np.round(np.where(size <= 20, np.maximum(size, 1), stepped)))


@lru_cache(maxsize=4)
def _cell_weights(concentration: float, m: float) -> Array:
    """Cells × draws: each cell's share of a population, or of `m` values from it. The draws are always the same."""
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(concentration * CELL_SHARES, DRAWS // 2)
    if m < np.inf:
        weights = rng.multinomial(int(m), weights) / m
    weights = np.vstack([weights, weights[:, ::-1]])
    if m == np.inf and concentration > MANY:  # a mean's variance is known, so most of the draws' noise can go
        middles = np.linspace(-1, 1, len(CELL_SHARES))
        excess = np.mean((weights @ middles) ** 2) * (concentration + 1) / (CELL_SHARES @ middles**2)
        weights = CELL_SHARES + (weights - CELL_SHARES) / np.sqrt(excess)
    return floats(weights.T)


def _quantiles_of(draws: Array, floor: Array) -> Array:
    """For each row of draws, its quantiles at `DRAWN_SCORES`, carried on in the same way by `FAR_STEPS`."""
    body = np.sort(draws, axis=1)[:, (special.ndtr(DRAWN_SCORES) * DRAWS).astype(np.intp)]
    body = np.maximum(body, floor[:, None])
    least, most = body[:, :1], body[:, -1:]
    fall, rise = 2 * (body[:, 4:5] - least) * FAR_STEPS[::-1], 2 * (most - body[:, -5:-4]) * FAR_STEPS
    room = least - floor[:, None]
    lower = least + np.where(np.isinf(room), -fall, np.where(room > 0, room * np.expm1(-fall / room), 0))
    return np.hstack([lower, body, most + rise])


def _add_quantiles(builder: SketchBuilder, knots: Array) -> Index:
    """Takes a row of quantiles at `_SCORES` for each entry."""
    return builder.add(knots, np.tile(_SCORES, len(knots)), np.full(len(knots), len(_SCORES)))


@dataclass(frozen=True, eq=False)
class DirichletPopulation(Population):
    """`worth` is the number of independent rows behind `sketch`; `correlation` is that of one row with the next.

    `hidden` is the share of the rows, at the low end, that are known only to lie between 0 and a limit.
    """

    sketch: Sketch
    worth: Array
    correlation: Array
    is_whole: bool
    hidden: Array

    has_family: ClassVar[bool] = False

    @cached_property
    def _next(self) -> Law:
        return Rounded(self.sketch) if self.is_whole else self.sketch

    @property
    def _concentration(self) -> Array:
        """A little under the number of rows, which does for the mean what t does in place of the normal."""
        return floats(np.maximum(self.worth**2 / (self.worth + 4), np.minimum(self.worth, 4)))

    def predictive(self) -> Law:
        return self._next

    def rows(self, groups: Index | None, size: Array | None) -> Law:
        return super().rows(groups, None)

    def fraction(self, above: Array | None, below: Array | None) -> Law:
        return fraction_around(self._concentration, *self._next.inside(above, below))

    def at_ranks(self, first: Array, second: Array) -> Law:
        """The centre and the spread are as doubtful as those of so many normal values."""
        df = np.maximum(self._concentration, 1)
        stretch = Gamma(df / 2, df / 2).ppf(second) ** 0.5
        return Rescored(self._next, stretch * np.sqrt(1 + 1 / df), special.ndtri(first) / np.sqrt(df))

    def coverage(self, requirement: CoverageRequirement) -> Coverage:
        return _ChanceCoverage(self._next, self.fraction, requirement, self._concentration)

    def parameters(self) -> Mapping[str, Callable[[], Law]]:
        return {
            "mean": lambda: self._mean,
            "sd": lambda: self._spread(0.5),
            "variance": lambda: self._spread(1),
            "median": self._median,
        }

    @cached_property
    def _mean(self) -> Law:
        return self._summed(floats(np.inf))

    def _median(self) -> Law:
        """Its normal score among the next values has the variance of a sample median's."""
        size = self._concentration
        knots = self.sketch.at_score(leading(_SCORES, size.shape).clip(-7, 7) * np.sqrt(np.pi / 2 / size))
        builder = SketchBuilder()
        entries = _add_quantiles(builder, knots.reshape(len(knots), -1).T).reshape(size.shape) + 0 * size
        return builder.sketch(floats(entries), self.sketch.floor - self.is_whole / 2, DRAWN_WORTH)

    def total(self, m: Array) -> Law:
        if np.all(m == 1) and np.broadcast_shapes(m.shape, self.sketch.shape) == self.sketch.shape:
            return self._next
        total = self._summed(m)
        return Rounded(total) if self.is_whole else total

    @cached_property
    def _listed(self) -> Sketch:
        return self.sketch.entries(np.ones(self.sketch.shape, dtype=bool))

    def _cells(self, which: Index) -> tuple[Array, Array, Array, Array]:
        """For these groups: an origin, a unit, and in those the mean and mean square of each cell."""
        sketch = self._listed.take(which)
        origin, unit = sketch.rough_location_scale()
        first, second = (
            np.diff(each, axis=0).T / CELL_SHARES for each in sketch.moments_up_to(CELL_EDGES[:, None], origin, unit)
        )
        return origin[:, None], unit[:, None], first, second

    def _drawn(self, figure: Callable[[Index, Array, Array], Array], m: Array, floor: Array) -> Sketch:
        """The law of figure(groups, cell weights, m), which gives a row of draws for each group."""
        builder = SketchBuilder()

        def numbered(which: Index, size: Array, terms: Array, m: Array, floor: Array) -> Array:
            numbers = np.empty(len(which))
            pairs, kind = np.unique(np.column_stack([size, terms]), axis=0, return_inverse=True)
            for place, pair in enumerate(pairs):
                alike = np.flatnonzero(kind == place)
                for some in (alike[block] for block in blocks(len(alike), GROUPS_AT_ONCE)):
                    draws = figure(which[some], _cell_weights(*pair), m[some, None])
                    numbers[some] = _add_quantiles(builder, _quantiles_of(draws, floor[some]))
            return numbers

        entries = np.arange(self.worth.size).reshape(self.worth.shape) + 0 * self.worth
        places = by_entry(numbered, entries, _on_ladder(self._concentration), self._independent(m), m, floor)
        return builder.sketch(places, floor, DRAWN_WORTH)

    def _independent(self, m: Array) -> Array:
        """How many independent values have a mean as sure as that of m in a row."""
        rho = self.correlation
        inflation = (1 + rho) / (1 - rho) - 2 * rho * (1 - rho**m) / (m * (1 - rho) ** 2)
        return np.where(m > 1e15, np.inf, np.where(rho > 0, _on_ladder(m / inflation), m))

    def _summed(self, m: Array) -> Sketch:
        """The total of m values, or if m is infinite their mean."""
        is_rounded = self.is_whole and bool(np.all(m < np.inf))
        jitter = _EVEN * is_rounded

        def sums(which: Index, weights: Array, m: Array) -> Array:
            origin, unit, means, _ = self._cells(which)
            least = np.broadcast_to(self.sketch.floor, self.worth.shape).reshape(-1)[which, None]
            values = origin + unit * means
            values = np.where(values - least < 1e-9 * unit, least, values)  # a spike at 0 stays exactly there
            values = values * np.where(m < np.inf, m, 1)
            hidden, worth = (each.reshape(-1)[which, None] for each in (self.hidden, self.worth))
            if not hidden.any():
                return floats(values @ weights + jitter)
            # Only the detected values say where the hidden ones lie, so their level is in doubt as a whole.
            doubt = 2 / np.sqrt(4.5 + worth * (1 - hidden)) * (CELL_EDGES[1:] <= hidden)
            return floats(values @ weights + (doubt * values) @ weights * 2 * _EVEN)

        return self._drawn(sums, m, self.sketch.floor - is_rounded / 2)

    def _spread(self, power: float) -> Law:
        """The variance, to this power."""

        def spreads(which: Index, weights: Array, _: Array) -> Array:
            _, unit, means, squares = self._cells(which)
            variance = unit**2 * (squares @ weights - (means @ weights) ** 2) - self.is_whole / 12
            return floats(np.maximum(variance, 1e-12 * unit**2) ** power)

        return self._drawn(spreads, floats(np.inf), floats(0))
