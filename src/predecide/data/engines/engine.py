"""A lazy frame of polars, DuckDB, Dask or Spark, and the few queries that are put to it. Only groups come back.

Each query keeps to what every engine gets right. Dask's variance is 0 for data near 10⁹, products inside an aggregate
fail or crawl, a join drops null keys, integer products wrap, and engines differ on whether nan is a blank.
"""

import datetime
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.data import limits
from predecide.data.array_column import ArrayColumn
from predecide.data.columns import Column, Origin
from predecide.data.engines.deferred import Deferred, as_query
from predecide.data.frames import SeriesColumn, by_place, first_rows, require_columns

BINS_IN_A_LOG = 1000


class Tally(NamedTuple):
    """What an engine sends back: an entry for each combination of the keys, on the last axis."""

    keys: dict[str, Column]
    rows: Array  # with the blanks
    used: Array
    faults: Array
    weight: Array
    sums: Array
    mean: Array
    products: Array  # about the mean, k×k; of the columns as turned, if they were


@dataclass(frozen=True, eq=False)
class Engine:
    """The columns `names` of a lazy frame. They go by their places, so that no name needs quoting or can collide."""

    frame: nw.LazyFrame[Any]
    names: list[str]
    types: Mapping[str, Any]

    @classmethod
    def of(cls, frame: nw.LazyFrame[Any], names: Sequence[str]) -> "Engine":
        names = list(dict.fromkeys(names))
        require_columns(frame, names)
        return cls(by_place(frame, names), names, frame.collect_schema())

    def _cells(self, name: str) -> nw.Expr:
        cells = nw.col(f"c{self.names.index(name)}")
        return cells.fill_nan(None) if self.types[name].is_float() else cells

    def has_numbers(self, name: str) -> bool:
        return bool(self.types[name].is_numeric() or self.types[name] == nw.Boolean)

    def blanks(self, name: str) -> Any:
        return Deferred(self._cells(name).is_null())

    def numbers(self, name: str) -> Any:
        """With 1 for a blank, since engines differ on what a comparison with one gives."""
        return Deferred(self._cells(name).cast(nw.Float64).fill_null(1.0))

    def _keys(self, names: Sequence[str]) -> dict[str, nw.Expr]:
        def key(name: str) -> nw.Expr:
            cells = self._cells(name)
            return nw.when(cells == 0).then(0.0).otherwise(cells) if self.types[name].is_float() else cells  # not -0.0

        return {f"key{place}": key(name) for place, name in enumerate(names)} or {"key": nw.lit(0)}

    def distinct(self) -> tuple[dict[str, Column], Array]:
        """The different rows, and how often each comes."""
        keys = self._keys(self.names)
        found = first_rows(self.frame.select(**keys).group_by(*keys).agg(times=nw.len()), limits.MOST_DISTINCT + 1)
        limits.check_distinct(len(found))
        return columns_by_place(found, self.names, "key"), _floats(found, "times")

    def binned(self, name: str, by: Sequence[str]) -> tuple[dict[str, Column], Array]:
        """As `distinct`, but close values of one column are replaced by their mean, rounded if they are whole.

        Values are close if they are alike in their distance both from 0 and from the mean of their group.
        """
        keys = self._keys(self.names)
        own, groups = f"key{self.names.index(name)}", [f"key{self.names.index(each)}" for each in by]
        value, x = nw.col(own).cast(nw.Float64), nw.col("x0")
        is_finite = value.is_finite().fill_null(False)
        rows = self.frame.select(**keys).with_columns(
            x0=nw.when(is_finite).then(value).otherwise(0.0),
            weight=is_finite.cast(nw.Float64),
            everything=nw.lit(0),
        )
        rows = _with_origins(rows, groups or ["everything"], 1).with_columns(
            nw.when(nw.col("weight") == 0).then(value).alias(own),
            from_zero=_bin_of(x),
            from_mean=_bin_of(x - nw.col("origin0").fill_null(0.0)),
        )
        bins = rows.group_by(*keys, "from_zero", "from_mean")
        query = bins.agg(times=nw.len(), low=x.min(), high=x.max(), mean=x.mean(), weight=nw.col("weight").max())
        found = first_rows(query, limits.MOST_DISTINCT + 1)
        limits.check_distinct(len(found))
        low, high, mean, weight, odd = (_floats(found, each) for each in ("low", "high", "mean", "weight", own))
        mean = np.where((low == np.floor(low)) & (high == np.floor(high)), np.round(mean), np.clip(mean, low, high))
        columns = columns_by_place(found, self.names, "key")
        columns[name] = ArrayColumn(columns[name].origin, np.where(weight > 0, mean, odd))
        return columns, _floats(found, "times")

    def tally(
        self,
        keys: Sequence[str],
        *,
        used: Any,
        broken: Any,
        weight: Any = 1.0,
        summed: Sequence[Any] = (),
        centred: Sequence[Any] = (),
        turn: Array | None = None,
    ) -> Tally:
        """Over the rows that are `used`: totals of `summed`, and weighted means and cross-products of `centred`.

        With `turn`, the products are of the centred columns times that matrix.
        """
        sound = as_query(used & ~broken)
        width, grouping = len(centred), self._keys(keys)
        totals = {"used": 1.0, "weight": weight, **{f"sum{place}": each for place, each in enumerate(summed)}}
        rows = self.frame.with_columns(sound=sound).select(
            **grouping,
            faults=as_query(broken).cast(nw.Float64),
            **{name: nw.when("sound").then(as_query(each)).otherwise(0.0) for name, each in totals.items()},
            **{f"x{place}": nw.when("sound").then(as_query(each)) for place, each in enumerate(centred)},
        )
        pairs = list(itertools.combinations_with_replacement(range(width), 2))
        terms = _about_origins(range(width), turn, pairs)
        if centred:
            rows = _with_origins(rows, list(grouping), width).with_columns(**terms)
        query = rows.group_by(*grouping).agg(
            nw.len().alias("rows"),
            *(nw.col(name).sum() for name in ["faults", *totals, *terms]),
            *(nw.col(f"origin{place}").min() for place in range(width)),
        )
        most = limits.MOST_FIGURES // (len(totals) + len(terms) + width + 2)
        found = first_rows(query, most + 1)
        if len(found) > most:
            raise InputError(f"There are more than {most:,} groups of {listed(keys)}. Fit fewer at a time.")

        def stacked(prefix: str, size: int) -> Array:
            return floats([_floats(found, f"{prefix}{place}") for place in range(size)]).reshape(size, len(found))

        size, sound_rows, faults, weights = (_floats(found, name) for name in ("rows", "used", "faults", "weight"))
        gaps, products = stacked("gap", width), np.zeros((width, width, len(found)))
        shift = gaps / np.maximum(weights, 1)
        for first, second in pairs:
            products[first, second] = products[second, first] = _floats(found, f"product{first}_{second}")
        products -= gaps[:, None] * shift
        products[range(width), range(width)] = np.maximum(products[range(width), range(width)], 0)
        mean = np.nan_to_num(stacked("origin", width)) + (shift if turn is None else np.linalg.solve(turn.T, shift))
        sums = stacked("sum", len(summed))
        return Tally(columns_by_place(found, keys, "key"), size, sound_rows, faults, weights, sums, mean, products)

    def refuse(self, tally: Tally, broken: Any, check: Callable[[dict[str, Column]], object]) -> None:
        """If a row is broken, fetch it for the `check` that data in memory get, which says what is wrong."""
        if not (faults := int(tally.faults.sum())):
            return
        found = first_rows(self.frame.filter(as_query(broken)), 1)
        cells = listed(f"{name}={cell!r}" for name, cell in zip(self.names, found.row(0), strict=True))
        which = f"Of {faults:,} faulty rows, this one has" if faults > 1 else "The row has"
        try:
            check(columns_by_place(found, self.names, "c"))
        except InputError as error:
            raise InputError(f"{error} {which} {cells}.") from None
        raise InputError(f"The engine cannot work out the terms of every row. {which} {cells}.")


def columns_by_place(found: nw.DataFrame[Any], names: Sequence[str], prefix: str) -> dict[str, Column]:
    return {
        name: SeriesColumn(Origin.of_column(name, is_numbered=False), found[f"{prefix}{place}"])
        for place, name in enumerate(names)
    }


def _bin_of(distance: nw.Expr) -> nw.Expr:
    """Bins that widen in proportion to the distance, with 0 in one of its own."""
    size = (((distance.abs() + 1e-300).log(math.e) + 700) * BINS_IN_A_LOG).floor()
    return nw.when(distance < 0).then(size * -1.0).otherwise(size)


def _floats(found: nw.DataFrame[Any], name: str) -> Array:
    return floats(found[name].cast(nw.Float64).to_numpy())


def _filled(key: nw.Expr, dtype: Any) -> nw.Expr:
    """A key without nulls, in its own type. As text, a date may print with or without a time."""
    if dtype.is_numeric():
        return key.fill_null(0)
    stand_ins: dict[Any, Any] = {nw.Date: datetime.date(2000, 1, 1), nw.Duration: datetime.timedelta(0)}
    if dtype == nw.Datetime:
        key = key.dt.replace_time_zone(None) if dtype.time_zone else key
        return key.fill_null(datetime.datetime(2000, 1, 1))
    return key.fill_null(stand_ins[type(dtype)]) if type(dtype) in stand_ins else key.cast(nw.String).fill_null("")


def _with_origins(rows: nw.LazyFrame[Any], keys: Sequence[str], width: int) -> nw.LazyFrame[Any]:
    """Put beside each row its group's means. That of equal values is exactly their value, so they get no scatter."""
    types, links = rows.collect_schema(), dict[str, nw.Expr]()
    for key in keys:
        filled = _filled(nw.col(key), types[key])
        links |= {f"{key}_filled": filled, f"{key}_blank": nw.col(key).is_null()}
    rows, places = rows.with_columns(**links), range(width)
    counted = rows.select(
        *links,
        "weight",
        **{f"x{place}": nw.when(nw.col("weight") > 0).then(nw.col(f"x{place}")) for place in places},
        **{f"total{place}": nw.col(f"x{place}") * nw.col("weight") for place in places},
    )
    groups = counted.group_by(*links).agg(
        nw.col("weight", *(f"total{place}" for place in places)).sum(),
        *(nw.col(f"x{place}").min().alias(f"low{place}") for place in places),
        *(nw.col(f"x{place}").max().alias(f"high{place}") for place in places),
    )
    origins = {
        f"origin{place}": nw.when(nw.col(f"low{place}") < nw.col(f"high{place}"))
        .then(nw.col(f"total{place}") / nw.col("weight"))
        .otherwise(nw.col(f"low{place}"))
        for place in places
    }
    # The bound also gathers the groups in one piece, which Dask can send to each partition in place of a shuffle.
    return rows.join(groups.head(limits.MOST_FIGURES).select(*links, **origins), on=list(links), how="left")


def _about_origins(places: range, turn: Array | None, pairs: Sequence[tuple[int, int]]) -> dict[str, nw.Expr]:
    """What each row adds to the weighted sums of its distances from the origins, and of their products."""
    gaps, weight = [(nw.col(f"x{at}") - nw.col(f"origin{at}")).fill_null(0.0) for at in places], nw.col("weight")
    if turn is not None:
        gaps = [reduce(add, map(mul, gaps, column)) for column in turn.T.tolist()]
    products = {f"product{first}_{second}": weight * gaps[first] * gaps[second] for first, second in pairs}
    return {f"gap{place}": weight * gaps[place] for place in places} | products
