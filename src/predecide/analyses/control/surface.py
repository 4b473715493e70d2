"""The settings that bring the response of a regression to its aim (Geisser 7.3 to 7.5)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.analyses.control import search
from predecide.analyses.control.aims import Aim, TargetAim, Window, infinite_loss, levels_off, no_best_setting
from predecide.analyses.control.freedom import Freedom, Region
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError, listed
from predecide.core.progress import tracked
from predecide.data.formulas.design import Design
from predecide.models.linear.regression_fit import LinearFit, RegressionFit

REACH = 1e3  # an optimum this many times further out than the data and the target counts as infinite
SNAP = 1e-9  # of a column's spread: a setting this near a limit is at it
ALONG_THE_LINE = np.sinh(np.linspace(-8, 8, 65))


@dataclass(frozen=True, eq=False)
class ResponseSurface:
    """The regression as a function of the free settings, each measured from its `centre` in its `unit`."""

    fit: LinearFit
    fixed: Mapping[str, Any]
    free: list[str]
    centre: Array
    unit: Array

    def _exactly(self, points: Array) -> Pair:
        columns = dict(zip(self.free, (self.centre + self.unit * points).T, strict=True))
        rows = self.fit.design.read_new({**self.fixed, **columns}).matrix
        return self.fit.solution.fitted(rows)[:, 0], self.fit.solution.whitened(rows)

    @cached_property
    def is_flat(self) -> bool:
        return not _curved(self.fit.design, self.free)

    @cached_property
    def plane(self) -> tuple[Array, Array, Array, Array]:
        """The fitted value and the whitened row at the centre, and how each moves with the settings."""
        fitted, whitened = self._exactly(np.vstack([np.zeros(len(self.free)), np.eye(len(self.free))]))
        return fitted[0], whitened[0], fitted[1:] - fitted[0], whitened[1:] - whitened[0]

    def at(self, points: Array) -> Pair:
        """The least-squares values and the whitened rows."""
        if not self.is_flat:
            return self._exactly(points)
        fitted, whitened, slopes, turns = self.plane
        return fitted + points @ slopes, whitened + points @ turns

    def least_squared_error(self, target: float, region: Region) -> Array:
        fitted, whitened, slopes, turns = self.plane
        shift, factor, noise = self.fit.doubt
        if np.isinf(noise):  # no variance exists, so this is only a start for some other aim
            shift, factor = 0 * whitened, self.fit.solution.scale * np.eye(len(whitened))
        matrix = np.vstack([slopes + turns @ shift, (turns @ factor).T])
        return search.least_squares_within(
            matrix, np.append(target - fitted - whitened @ shift, -whitened @ factor), region
        )

    @cached_property
    def line(self) -> Pair:
        """The point of least variance, and the direction that has the least variance for each mean."""
        _, whitened, slopes, turns = self.plane
        inverse = np.linalg.pinv(turns)
        return -whitened @ inverse, inverse.T @ (inverse @ slopes)

    def surest_beyond(self, window: Window) -> Array | None:
        """The best point for a window with one end. It exists if the point of least variance is on the right side."""
        origin, direction = self.line
        fitted, whitened = self.at(origin)
        lead = fitted - window.centre
        is_right_side = lead * np.sign(window.high + window.low) > 0
        return origin + direction * (1 + whitened @ whitened) / lead if is_right_side else None


def _curved(design: Design, free: list[str]) -> list[str]:
    """The free settings in terms that are not linear in them."""
    found: set[str] = set()
    for term in design.formula.terms:
        moving = [factor for factor in term if set(factor.columns) & set(free)]
        if len(moving) > 1 or any(factor.kind != "column" for factor in moving):
            found.update(name for factor in moving for name in factor.columns)
    return [name for name in free if name in found]


def best_setting(fit: LinearFit, aim: Aim, freedom: Freedom) -> dict[str, Any]:
    free, options = freedom.free, freedom.options()
    aim = (aim.as_window() if isinstance(aim, TargetAim) else None) or aim
    for name in _curved(fit.design, free):
        if name not in freedom.limits or np.isinf(freedom.limits[name]).any():
            raise InputError(f'The formula is not linear in "{name}", so give limits with both ends for it.')
    centre, unit = _scales(fit, free)
    if free:
        settings = [
            chosen | _best_free(ResponseSurface(fit, {**freedom.given, **chosen}, free, centre, unit), aim, region)
            for chosen, region in tracked(options, "Trying the choices")
        ]
    else:
        settings = [chosen for chosen, _ in options]
    columns = {name: [setting[name] for setting in settings] for name in freedom.names}
    badness = aim.badness(fit.predict({**freedom.given, **columns}).laws.middle())
    return {name: values[int(np.argmin(badness))] for name, values in columns.items()}


def _scales(fit: LinearFit, names: list[str]) -> Pair:
    """The mean of each column, and its sd rounded to a power of 2, which scales exactly."""
    columns = [np.concatenate([rows[name] for rows in fit.sample.rows_by_batch]) for name in names]
    centre = floats([column.mean() for column in columns])
    return centre, floats(2 ** np.round(np.log2([column.std() or abs(column[0]) or 1.0 for column in columns])))


def _best_free(surface: ResponseSurface, aim: Aim, region: Region) -> dict[str, float]:
    point = _best_point(surface, aim, region.rescaled(surface.centre, surface.unit))
    values = surface.centre + surface.unit * point
    for end in (region.low, region.high):
        values = np.where(np.abs(values - end) <= SNAP * surface.unit + 2 * np.spacing(np.abs(values)), end, values)
    return dict(zip(surface.free, np.clip(values, region.low, region.high).tolist(), strict=True))


def _best_point(surface: ResponseSurface, aim: Aim, region: Region) -> Array:
    is_ordinary = isinstance(surface.fit, RegressionFit)
    is_squared_error = isinstance(aim, TargetAim) and aim.is_squared_error
    if not surface.is_flat:
        return _searched(surface, aim, region, _affordable(region), cheap=is_ordinary or is_squared_error)
    if isinstance(aim, Window) and aim.is_one_sided and is_ordinary:
        surest = surface.surest_beyond(aim)
        if surest is not None and region.holds(surest):
            return surest
        if surest is None and np.isinf([region.low, region.high]).all() and not region.price.any():
            raise no_best_setting(listed(surface.free))
    nearest = surface.least_squared_error(aim.centre, region)
    return nearest if is_squared_error else _searched(surface, aim, region, nearest, cheap=is_ordinary)


def _affordable(region: Region) -> Array:
    """The point nearest to the centre of the data."""
    return search.least_squares_within(np.eye(len(region.low)), np.zeros(len(region.low)), region)


def _searched(surface: ResponseSurface, aim: Aim, region: Region, first: Array, *, cheap: bool) -> Array:
    """The best point from descents with many starts. They include corners: a distant window gains from spread."""

    def badness(points: Array) -> Array:
        return aim.badness(surface.fit.outcome(*surface.at(points)))

    if np.isinf(badness(first[None])).all() and isinstance(aim, TargetAim):
        raise infinite_loss()
    ends = np.abs([region.low, region.high, first])
    extent = 1 + ends[np.isfinite(ends)].max()
    closed, near = search.enclosed(region, REACH * extent), search.enclosed(region, 3 * extent)
    starts = [search.corners(near)]
    if surface.is_flat:
        direction = surface.line[1]
        steps = np.outer(ALONG_THE_LINE[:: 1 if cheap else 8] / 10, direction / (np.linalg.norm(direction) or 1))
        starts.append(np.clip(first + steps, closed.low, closed.high))
    else:
        starts.append(search.scattered(near, 1024 if cheap else 32))
    best = search.lowest(badness, closed, first, np.concatenate(starts), descents=8 if cheap else 1)
    escaped, further = np.abs(best) > REACH * extent / 2, first + REACH * (best - first)
    if not escaped.any() and region.holds(further) and levels_off(badness(best[None]), badness(further[None])):
        escaped = np.abs(further) > REACH * extent / 2
    if escaped.any():
        raise no_best_setting(listed(np.array(surface.free)[escaped]))
    return best
