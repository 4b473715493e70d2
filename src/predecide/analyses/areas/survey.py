"""One row for each area, read and checked."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Mask, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups
from predecide.data.columns import Column
from predecide.data.rows import is_single
from predecide.data.tables import as_column, columns_of
from predecide.present import words

LEAST_AREAS = 3
SQUARABLE = 1e150
WIDEST_RATIO = 1e50  # of the estimates' range to the least standard error
PROPORTION = checks.Rule("a proportion from 0 to 1 when n is given; otherwise give se", checks.share.holds)
SAMPLE_SIZE = checks.Rule("positive, and at most 2^53", lambda n: (n > 0) & (n <= checks.LARGEST_WHOLE))


class Reader:
    """Arguments that are arrays, single numbers or names of columns. A file is read once, for all of them."""

    def __init__(self, data: Any, estimate: Any, *others: Any) -> None:
        if data is not None and not isinstance(estimate, str):
            raise InputError("With data=, name a column for estimate.")
        names = [source for source in (estimate, *others) if isinstance(source, str)]
        self._table = {} if data is None else columns_of(data, names)
        self.estimate = self._column("estimate", estimate)
        self.size = len(self.estimate)

    def _column(self, name: str, source: Any) -> Column:
        return self._table[source] if isinstance(source, str) and self._table else as_column(name, source)

    def column(self, name: str, source: Any) -> Column:
        column = self._column(name, source)
        if len(column) != self.size:
            raise InputError(f"{name} needs an entry for each of the {self.size:,} areas, but it has {len(column):,}.")
        return column

    def numbers(self, name: str, source: Any, rule: checks.Rule, needed: Mask) -> Array:
        """A number for each area, which keeps the rule where it is `needed`. Elsewhere one that does not is nan."""
        if is_single(source):
            return np.full(self.size, rule.one(name, source))
        return sound_numbers(self.column(name, source), rule, needed)


def sound_numbers(column: Column, rule: checks.Rule, needed: Mask | None = None) -> Array:
    """The numbers of a column. By default blanks pass."""
    values = column.numbers()
    sound = rule.holds(values)
    if (broken := ~sound & (~np.isnan(values) if needed is None else needed)).any():
        first = values[broken][0]
        complaint = "it is blank" if np.isnan(first) else f"{first:.12g} is not allowed"
        raise column.origin.fault(broken, complaint, f"It must be {rule.demand}.")
    return np.where(sound, values, np.nan)


@dataclass(frozen=True, eq=False)
class Survey:
    """The direct estimates, which like their errors are nan for an area without a sample."""

    labels: Groups
    direct: Array
    se: Array
    n: Array | None  # if the estimates are proportions, whose errors follow from these sample sizes
    population: Array
    column: str | None  # of the estimates

    @cached_property
    def sampled(self) -> Mask:
        return ~np.isnan(self.direct)

    @classmethod
    def read(cls, reader: Reader, se: Any, n: Any, area: Any, population: Any) -> "Survey":
        if (se is None) == (n is None):
            raise InputError("Give one of se, the standard errors, and n, the sample sizes behind proportions.")
        direct = sound_numbers(reader.estimate, checks.finite if n is None else PROPORTION)
        sampled = ~np.isnan(direct)
        if (count := int(sampled.sum())) < LEAST_AREAS:
            raise InputError(f"It takes at least {LEAST_AREAS} areas with an estimate, but there are {count}.")
        sizes = None if n is None else reader.numbers("n", n, SAMPLE_SIZE, sampled)
        errors = np.full(reader.size, np.nan)
        if sizes is None:
            errors[sampled] = reader.numbers("se", se, checks.non_negative, sampled)[sampled]
            if not np.any(errors > 0):
                raise InputError("Every se is 0, so every area is known and there is nothing to estimate. Check se.")
        elif np.all(direct[sampled] == 0) or np.all(direct[sampled] == 1):
            raise InputError(f"Every estimate is {direct[sampled][0]:g}, so n gives no standard errors. Give se.")
        else:
            errors[sampled] = pooled_errors(direct[sampled], sizes[sampled])
        _require_workable(direct[sampled], errors[sampled])
        people = reader.numbers("population", 1 if population is None else population, checks.positive, sampled)
        return cls(_labels(reader, area), direct, errors, sizes, people, reader.estimate.origin.column)


def pooled_errors(proportions: Array, n: Array) -> Array:
    """Standard errors at the pooled proportion: an area's own would call a count of 0 exact."""
    pooled = (proportions @ n / n.sum())[..., None]
    pooled = np.where((pooled > 0) & (pooled < 1), pooled, 0.5 / n.sum())  # a simulated survey may have no cases
    return floats(np.sqrt(pooled * (1 - pooled) / n))


def _require_workable(direct: Array, se: Array) -> None:
    largest, least = max(np.ptp(direct), se.max()), se[se > 0].min()
    if not (largest < SQUARABLE and least > 1 / SQUARABLE and largest / least < WIDEST_RATIO):
        raise InputError(f"The estimates and se run from {least:g} to {largest:g}, too far to square. Check the units.")


def _labels(reader: Reader, area: Any) -> Groups:
    if area is None:
        return Groups(("area",), list(range(reader.size)))
    column = reader.column("area", area)
    codes, keys = column.labels()
    if keys[-1] is None:
        raise column.origin.fault(codes == len(keys) - 1, "the area has no label", "Fill it in, or remove the row.")
    if len(keys) < reader.size:
        repeated = np.ones(reader.size, dtype=bool)
        repeated[np.unique(codes, return_index=True)[1]] = False
        label = words.label(keys[codes[repeated.argmax()]])
        raise column.origin.fault(repeated, f'the label "{label}" is repeated', "Give one row for each area.")
    return Groups((area if isinstance(area, str) else "area",), list(map(keys.__getitem__, codes.tolist())))


def named_sources(name: str, given: Any) -> dict[str, Any]:
    """Covariates by name, from column names, a dict of arrays, or a matrix whose columns become x1, x2 and so on."""
    if given is None:
        return {}
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf" and given.ndim in (1, 2):
        return {f"x{place}": column for place, column in enumerate(np.atleast_2d(given.T), 1)}
    if isinstance(given, Mapping):
        return {str(key): source for key, source in given.items()}
    names = [given] if isinstance(given, str) else given
    if isinstance(names, Sequence) and all(isinstance(each, str) for each in names) and len(set(names)) == len(names):
        return {each: each for each in names}
    raise InputError(f"{name} must be a list of different column names, or a dict, but it is {reprlib.repr(given)}.")
