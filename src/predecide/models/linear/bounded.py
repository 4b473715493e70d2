"""The posterior of a regression whose flat prior is cut down to a range for one or two coefficients (Geisser 7.5)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.core.spans import Ends, checked_ends
from predecide.distributions.law import Law
from predecide.distributions.numerical.boxed_t import Box, LogVariance, Tied
from predecide.distributions.transformed import Divided, Exp, Shifted
from predecide.models.linear.least_squares import LeastSquares
from predecide.present import words

MOST_BOUNDS = 2


def checked_bounds(bounds: Any) -> dict[str, Ends]:
    """The bounds, with infinite ends where they are open."""
    checks.instance("bounds", bounds, Mapping, 'a dict such as {"last": (0, 1)}')  # type: ignore[type-abstract]
    ranges = {name: checked_ends(f'The bounds of "{name}"', ends) for name, ends in bounds.items()}
    if len(ranges) > MOST_BOUNDS:
        raise InputError(f"bounds takes one or two coefficients, but it has {len(ranges)}. Keep those that matter.")
    for name, (low, high) in ranges.items():
        if low == high:
            raise InputError(f'The bounds of "{name}" leave no range. Subtract a known term from the response instead.')
    return ranges


def ends_in_words(low: float, high: float) -> str:
    if np.isinf(high - low):
        return f"at least {words.stated(low)}" if high == np.inf else f"at most {words.stated(high)}"
    return f"from {words.stated(low)} to {words.stated(high)}"


class Doubt(NamedTuple):
    """At a whitened row w the outcome has mean (least squares) + w·`shift`, and variance `noise` + |w·`factor`|²."""

    shift: Array
    factor: Array
    noise: float


def _correlation(vectors: list[Array]) -> Pair:
    """The cosine and the sine of the angle between two unit vectors. One alone counts as uncorrelated."""
    if len(vectors) == 1:
        return floats(0), floats(1)
    cosine = np.sum(vectors[0] * vectors[1], axis=-1)
    return floats(cosine), floats(np.linalg.norm(vectors[1] - cosine[..., None] * vectors[0], axis=-1))


@dataclass(frozen=True, eq=False)
class Bounded:
    """In the whitened basis the coefficients' errors are a spherical t, and a bound limits it in one direction."""

    solution: LeastSquares
    bounds: Mapping[int, Ends]  # by the place of the coefficient

    @cached_property
    def _axes(self) -> Pair:
        """The unit direction of each bounded coefficient, and its standard error."""
        directions = self.solution.whitened(np.eye(self.solution.width)[list(self.bounds)])
        lengths = np.linalg.norm(directions, axis=-1)
        return directions / lengths[:, None], self.solution.scale * lengths

    @cached_property
    def box(self) -> Box:
        directions, errors = self._axes
        estimates = self.solution.coefficients[list(self.bounds), 0]
        ends = floats(list(self.bounds.values())).T
        (lows, highs), lengths = (ends - estimates) / errors, (ends[1] - ends[0]) / errors
        return Box(self.solution.df, tuple(lows), tuple(highs), tuple(lengths), *_correlation(list(directions)))

    @cached_property
    def _pulls(self) -> Array:
        """How the whitened errors move with each standardised bounded coefficient, (q, k)."""
        return floats(np.linalg.pinv(self._axes[0]))

    @cached_property
    def doubt(self) -> Doubt:
        scale, df, pulls = self.solution.scale, self.solution.df, self._pulls
        mean, covariance = self.box.moments
        if self.box.highest_order <= 2:
            return Doubt(scale * pulls @ mean, np.eye(len(pulls)), np.inf)
        distance = np.sum((pulls @ mean) ** 2) + np.trace(pulls @ covariance @ pulls.T)
        variance = (df + distance) / (df + len(mean) - 2)
        unbounded = np.sqrt(variance) * (np.eye(len(pulls)) - pulls @ self._axes[0])
        factor = np.hstack([unbounded, pulls @ np.linalg.cholesky(covariance)])
        return Doubt(scale * pulls @ mean, scale * factor, float(scale**2 * variance))

    def law(self, fitted: Array, whitened: Array, *, noise: float = 1.0) -> Law:
        """Of the outcome at rows with these least-squares values; without `noise`, of the line itself."""
        box, doubt, scale = self.box, self.doubt, self.solution.scale
        own = np.concatenate([whitened, np.full((*fitted.shape, 1), noise)], axis=-1)
        length = np.linalg.norm(own, axis=-1)
        unit, directions = own / length[..., None], np.pad(self._axes[0], ((0, 0), (0, 1)))
        links = [floats(unit @ direction) for direction in directions]
        left = [direction - link[..., None] * unit for direction, link in zip(directions, links, strict=True)]
        rests = [floats(np.linalg.norm(each, axis=-1)) for each in left]
        correlation, slack = _correlation([each / rest[..., None] for each, rest in zip(left, rests, strict=True)])

        slopes, (centres, widths) = (
            whitened @ self._pulls,
            floats([side.rough_location_scale() for side in box.sides()]).T,
        )
        free = np.linalg.norm(own - slopes @ directions, axis=-1) * box.conditional_scale(np.sqrt(box.densest[2]))
        return Tied(
            places=0 * fitted,
            centre=floats(fitted + scale * slopes @ centres),
            width=floats(scale * np.hypot(free, np.linalg.norm(slopes * widths, axis=-1))),
            highest_order=box.highest_order,
            loc=fitted,
            scale=floats(scale * length),
            box=box,
            log_mass=box.log_mass,
            links=tuple(links),
            rests=tuple(rests),
            correlation=correlation,
            slack=slack,
            average=floats(fitted + whitened @ doubt.shift),
            variance=floats(noise * doubt.noise + np.sum((whitened @ doubt.factor) ** 2, axis=-1)),
        )

    def coefficient(self, place: int) -> Law:
        estimate = floats(self.solution.coefficients[place, 0])
        if place not in self.bounds:
            return self.law(estimate, self.solution.whitened(np.eye(self.solution.width)[place]), noise=0)
        axis = list(self.bounds).index(place)
        stretched = Divided(self.box.sides()[axis], floats(1 / self._axes[1][axis]))
        return _Within(stretched, estimate, *map(floats, self.bounds[place]))

    def variance(self) -> Law:
        logs = Shifted(LogVariance.of(self.box), floats(2 * np.log(self.solution.scale)))
        return Exp(logs, floats(-np.inf), self.box.highest_order / 2)


@dataclass(frozen=True, eq=False)
class _Within(Shifted):
    """A shift that rounding cannot carry past the bounds."""

    low: Array
    high: Array

    def forward(self, x: Array) -> Array:
        return floats(np.clip(x + self.shift, self.low, self.high))

    def tails(self, x: Array) -> Pair:
        return super().tails(np.where(x <= self.low, -np.inf, np.where(x >= self.high, np.inf, x)))
