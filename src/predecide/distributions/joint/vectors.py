"""What the distributions of several measurements share. Points lie along the last axis."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Shape, ignore_float_errors, unwrapped
from predecide.core.errors import InputError, listed, unknown_name
from predecide.core.groups import Groups
from predecide.distributions.distribution import MOST_DRAWS, Distribution, Subject, interval_cells
from predecide.present import words
from predecide.present.charts import Chart, Ranked
from predecide.present.report import Report, Table
from predecide.present.result import Reportable


class Joint(Reportable):
    """The joint distribution of named columns. A subclass gives the formulas; the checks are here."""

    columns: list[Any]
    subject: Subject

    @property
    @abstractmethod
    def extent(self) -> Shape:
        """The shape of one draw."""

    @abstractmethod
    def log_density(self, points: Array) -> Array: ...

    @abstractmethod
    def draws(self, rng: np.random.Generator, size: Shape) -> Array: ...

    @abstractmethod
    def marginal(self, place: int) -> Distribution: ...

    def points(self, x: Any) -> Array:
        return checked_points(x, self.columns, self.extent)

    @ignore_float_errors
    def logpdf(self, x: Any) -> Any:
        """The logarithm of `pdf`.

        Returns:
            A float, or an array for several points.
        """
        return unwrapped(self.log_density(self.points(x)))

    @ignore_float_errors
    def pdf(self, x: Any) -> Any:
        """The joint density at a point, or at each of several.

        Returns:
            A float, or an array for several points.
        """
        return unwrapped(np.exp(self.logpdf(x)))

    @ignore_float_errors
    def rvs(self, size: int | Shape | None = None, *, rng: object = None) -> Array:
        """Random draws. They differ from call to call unless `rng` is a seed.

        Returns:
            An array, with the columns on its last axis.
        """
        shape = () if size is None else tuple(np.atleast_1d(checks.count("size", size)).astype(int))
        if np.prod([*shape, *self.extent], dtype=float) > MOST_DRAWS:
            raise InputError(f"size asks for more than {MOST_DRAWS:,} numbers. Draw them in batches.")
        return self.draws(checks.generator(rng, default=None), shape)

    def place(self, column: Any) -> int:
        if not isinstance(column, Hashable) or column not in self.columns:
            raise unknown_name("column", column, self.columns)
        return self.columns.index(column)

    @ignore_float_errors
    def __getitem__(self, column: Any) -> Distribution:
        """The distribution of one column by itself."""
        return self.marginal(self.place(column))

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("A joint distribution is not a list. Loop over its columns, and take each as d[column].")

    def subject_of(self, place: int) -> Subject:
        column = self.columns[place]
        name = f'"{column}"' if isinstance(column, str) else f"entry {column}"
        return Subject(f"{name} of {self.subject.name}", self.subject.basis)

    def split(self, values: object) -> tuple[list[int], list[int], Array]:
        """The places of the given columns and of the others, and the given values along the last axis."""
        values = checks.by_label(values, self.columns)
        if not isinstance(values, Mapping) or not values:
            raise InputError(f"given takes a dict from columns to values. The columns are: {listed(self.columns)}.")
        known = [self.place(column) for column in values]
        if len(known) == len(self.columns):
            raise InputError("Every column is given, so nothing is left to predict. Leave one out.")
        seen = [checks.finite(f'The value of "{column}"', value) for column, value in values.items()]
        shape = self.extent[:-1]
        for column, array in zip(values, seen, strict=True):
            shape = np.broadcast_shapes(shape, checks.fitting(f'The value of "{column}"', array, shape).shape)
        rest = [place for place in range(len(self.columns)) if place not in known]
        return known, rest, np.stack([np.broadcast_to(array, shape) for array in seen], axis=-1)

    def subject_given(self, known: Sequence[int]) -> Subject:
        given = listed(self.columns[place] for place in known)
        return Subject(f"{self.subject.name} (given {given})", self.subject.basis)

    def _intervals(self) -> tuple[Groups, Array]:
        """A key for each entry, and rows of their medians, lows, highs and widths."""
        each = [self.marginal(place) for place in range(len(self.columns))]
        figures = np.array([(law.median(), *law.interval(), law.width()) for law in each]).reshape(len(each), 4, -1)
        keys = Groups(("column",), self.columns)
        if len(self.extent) > 1:
            keys = Groups(("row", "column"), [(row, name) for row in range(figures.shape[-1]) for name in self.columns])
        return keys, figures.transpose(1, 2, 0).reshape(4, -1)

    def report(self) -> Report:
        keys, (median, low, high, width) = self._intervals()
        answer = f"{words.sentence(self.subject.name)}: the median and a 95% interval of each column by itself."
        return Report([answer], [Table(interval_cells(median, low, high, width), keys)], basis=self.subject.basis)

    def chart(self) -> Chart:
        keys, (median, low, high, _) = self._intervals()
        title = f"{words.sentence(self.subject.name)}: medians and 95% intervals"
        return Ranked(title, "value", keys.keys, median, low, high)


def checked_points(x: Any, columns: Sequence[Any], extent: Shape) -> Array:
    """Points with an entry for each column. A dict, a labelled series or a data frame is read by name."""
    x = checks.by_label(x, columns)
    if isinstance(x, Mapping) or (hasattr(x, "columns") and isinstance(columns[0], str)):
        names = list(x if isinstance(x, Mapping) else x.columns)
        for absent in (column for column in columns if column not in names):
            raise unknown_name("column", absent, names)
        x = [checks.finite(f'Column "{column}"', x[column]) for column in columns]
        x = np.moveaxis(checks.numbers("x", x), 0, -1)
    points = checks.finite("x", x)
    if points.shape[-1:] != (len(columns),):
        raise InputError(
            f"A point needs {words.counted(len(columns), 'value')} ({listed(columns)}) along its last axis, "
            f"but x has shape {points.shape}."
        )
    return checks.fitting("x", points, extent)
