"""From a formula and a table to a design matrix. What is learnt from the data fitted is kept for new data."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups, sorted_keys
from predecide.data.columns import Column
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.formula import Formula, Term, columns_used
from predecide.data.formulas.levels import checked_labels, known_codes, places_among
from predecide.data.labels import Coded, crossed
from predecide.data.rows import (
    Role,
    Rows,
    common_length,
    group_names,
    read_column,
    remarks_on,
    totals_of,
    with_groups,
    without_blanks,
)
from predecide.data.tables import column_names, columns_of

INTERCEPT = "Intercept"
NUMBER = Role(checks.finite, takes_flags=True)
MOST_COLUMNS = 2_000
MOST_CELLS = 10**9
NOTHING_COMPLETE = "There is nothing to fit: no row has a value in every column that is used."

Piece = tuple[Factor, int]  # a factor, and which of its levels or degrees


class NewRows(NamedTuple):
    """The design rows at which to predict. `single` says that they were given as one value for each column."""

    matrix: Array
    single: bool
    codes: Index | None  # each row's group, if the rows name one


def codes_of(column: str) -> str:
    """The role under which rows hold a column's places among its levels. Numbers go by the column's own name."""
    return f"levels of `{column}`"


@dataclass(frozen=True, eq=False)
class Design:
    """A formula, with the sorted levels of its categorical factors and the recurrences of its polynomials.

    Examples:
        >>> table = {"y": [1.0, 2.0, 4.0], "x": [5, 6, 8], "g": ["a", "b", "a"]}
        >>> design, rows, missing = Design.learn(Formula.parse("y ~ x + g"), table)
        >>> design.names, design.matrix(rows).tolist()
        (['Intercept', 'x', 'g[b]'], [[1.0, 5.0, 0.0], [1.0, 6.0, 1.0], [1.0, 8.0, 0.0]])
    """

    formula: Formula
    levels: Mapping[Factor, list[Any]] = field(default_factory=dict)
    polynomials: Mapping[Factor, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def outline(cls, formula: Formula, table: Mapping[str, Column]) -> "Design":
        """A design that knows which factors are categorical, but none of their levels yet."""
        labelled = [each for each in formula.factors if each.is_labelled(table[each.columns[0]].is_numeric)]
        return cls(formula, {factor: [] for factor in labelled})

    @classmethod
    def learn(cls, formula: Formula, data: Any, by: Any = None) -> tuple["Design", Rows, Array]:
        """The design for these data, their complete rows, and how many were left out of each group."""
        table, by_names = _table(formula, data, by)
        outline = cls.outline(formula, table)
        labels = {
            factor: column.labels() if factor.kind == "labels" else checked_labels(column)
            for factor in outline.levels
            for column in [table[factor.columns[0]]]
        }
        design, rows, missing = outline._observe(table, labels, by_names)
        if not rows.size:
            raise InputError(NOTHING_COMPLETE)
        curved = [factor for factor in formula.factors if factor.kind == "poly"]
        return replace(design, polynomials={each: _recurrence(each, rows) for each in curved}), rows, missing

    def read_more(self, data: Any, by: Any = None) -> tuple["Design", Rows, Array]:
        """As `learn`, for further data. The design is this very one unless they bring new levels."""
        table, by_names = _table(self.formula, data, by)
        return self._observe(table, {factor: table[factor.columns[0]].labels() for factor in self.levels}, by_names)

    def check(self, table: Mapping[str, Column]) -> None:
        """Raise for a value, or a numeric factor, that is not finite."""
        rows = self.read_more(table)[1]
        for factor in [*self.formula.factors, *self.formula.responses]:
            self._values(factor, rows)

    def _observe(
        self, table: Mapping[str, Column], labels: Mapping[Factor, Coded], by: Sequence[str]
    ) -> tuple["Design", Rows, Array]:
        codes = {codes_of(factor.columns[0]): _with_blanks(coded) for factor, coded in labels.items()}
        rows = self._rows(table, self.formula.responses, codes)
        rows = with_groups(rows, by, [table[name] for name in by])
        rows, missing = without_blanks(rows, dict.fromkeys(rows.columns, NUMBER), totals_of(rows.columns))
        levels = {factor: self._widened(factor, coded.keys, rows) for factor, coded in labels.items()}
        design = self if levels == self.levels else replace(self, levels=levels)
        return design, design.recoded(rows, {factor: coded.keys for factor, coded in labels.items()}), missing

    def _widened(self, factor: Factor, keys: Sequence[Any], rows: Rows) -> list[Any]:
        """The levels known so far, and those of complete rows."""
        known = self.levels[factor]
        seen = list(itertools.compress(keys, np.bincount(rows[codes_of(factor.columns[0])].astype(np.intp))))
        return sorted_keys([*known, *itertools.compress(seen, np.isnan(places_among(known, seen)))])

    def recoded(self, rows: Rows, levels: Mapping[Factor, Sequence[Any]]) -> Rows:
        """Rows whose codes point into other lists of levels, pointing into this design's."""
        codes = {
            role: places_among(self.levels[factor], keys)[rows[role].astype(np.intp)]
            for factor, keys in levels.items()
            for role in [codes_of(factor.columns[0])]
        }
        return replace(rows, columns={**rows.columns, **codes})

    def _rows(self, table: Mapping[str, Column], responses: Sequence[Factor], codes: Mapping[str, Array]) -> Rows:
        numeric = columns_used([*responses, *(each for each in self.formula.factors if each not in self.levels)])
        size = common_length(list(table.values()))
        numbers = {name: read_column(table[name], NUMBER) for name in numeric}
        if not size:
            raise InputError("The data have no rows.")
        origins = {name: column.origin for name, column in table.items()}
        return Rows({**numbers, **codes}, size, origins, remarks=remarks_on(table[name] for name in numeric))

    def read_new(self, new: Any, groups: Groups | None = None) -> NewRows:
        """The design at new values of the predictors: a table, or a dict whose single values stand for every row."""
        new = {} if new is None else new.to_dict() if checks.is_series(new) else new
        by = groups.columns if groups and set(groups.columns) & set(column_names(new)) else ()
        names = [*self.formula.predictors, *by] or column_names(new)[:1]
        single = False
        if isinstance(new, Mapping):
            lone = [name for name in names if name in new and not _is_column(new[name])]
            lengths = [len(new[name]) for name in names if name in new and name not in lone]
            new, single = {**new, **{name: [new[name]] * max(lengths, default=1) for name in lone}}, not lengths
        try:
            table = columns_of(new, names)
        except InputError as error:
            raise InputError(f"In the new rows: {error}") from None
        codes = {
            codes_of(name): known_codes(table[name], table[name].labels(), levels, "category")
            for factor, levels in self.levels.items()
            for name in factor.columns
        }
        rows = self._rows(table, (), codes)
        for name in (name for name, total in totals_of(rows.columns).items() if np.isnan(total)):
            rows.refuse(np.isnan(rows[name]), name, "it is blank", "To predict, every predictor needs a value.")
        if not (groups and by):
            return NewRows(self.matrix(rows), single, None)
        places = known_codes(table[by[0]], crossed([table[name].labels() for name in by]), groups.keys, "group")
        return NewRows(self.matrix(rows), single, places.astype(np.intp))

    @cached_property
    def products(self) -> list[tuple[Piece, ...]]:
        """What each column of the matrix is the product of."""
        for factor, levels in self.levels.items():
            if len(levels) < 2:
                raise InputError(f'"{factor.name}" is "{levels[0]}" in every row. Take it out of the formula.')
        blocks = [
            [[(factor, index) for index in self._indices(factor, whole)] for factor, whole in coding]
            for coding in _codings(self.formula.terms, self.levels)
        ]
        if (width := sum(math.prod(map(len, block)) for block in blocks)) > MOST_COLUMNS:
            raise InputError(
                f"The formula has {width:,} coefficients, and the limit is {MOST_COLUMNS:,}. "
                "Leave out columns with very many categories, or fit each category by itself with by=."
            )
        return [product for block in blocks for product in itertools.product(*block)]

    def _indices(self, factor: Factor, whole: bool) -> range:
        return range(0 if whole else 1, len(self.levels[factor])) if factor in self.levels else range(factor.degree)

    @cached_property
    def names(self) -> list[str]:
        """The names of the coefficients, the intercept's first."""
        names = [":".join(map(self._name, product)) or INTERCEPT for product in self.products]
        if twice := [name for name, same in itertools.groupby(sorted(names)) if len(list(same)) > 1]:
            raise InputError(f'Two coefficients would both be called "{twice[0]}". Rename or drop one of the columns.')
        return names

    def _name(self, piece: Piece) -> str:
        factor, index = piece
        if factor in self.levels:
            return f"{factor.name}[{self.levels[factor][index]}]"
        return f"{factor.name}[{index + 1}]" if factor.kind == "poly" else factor.name

    @property
    def response_names(self) -> list[str]:
        return [factor.name for factor in self.formula.responses]

    def columns(self, *, responses: bool) -> list[tuple[Piece, ...]]:
        """The `products`; then, if asked, each response."""
        return [*self.products, *(((factor, 0),) for factor in self.formula.responses if responses)]

    def matrix(self, rows: Rows, *, responses: bool = False) -> Array:
        """A row for each of `rows` and a column for each of `names`; then, if asked, one for each response."""
        wanted = self.formula.responses if responses else ()
        products = self.columns(responses=responses)
        if len(products) * rows.size > MOST_CELLS:
            raise InputError(f"{rows.size:,} rows by {len(products):,} terms is too much at once. Work in batches.")
        values = {factor: self._values(factor, rows) for factor in [*self.formula.factors, *wanted]}
        matrix = np.empty((len(products), rows.size))
        for column, product in zip(matrix, products, strict=True):
            parts = (values[of] == index if of in self.levels else values[of][index] for of, index in product)
            column[:] = next(parts, 1.0)
            for part in parts:
                column *= part
            if len(product) > 1 or (product and product[0][0].kind == "poly"):
                _require_finite(column, product[0][0], rows)
        return matrix.T

    def _values(self, factor: Factor, rows: Rows) -> Array:
        """The codes of a categorical factor, or a row for each column that a numeric one gives."""
        if factor in self.levels:
            return rows[codes_of(factor.columns[0])]
        values = _numbers(factor, rows)
        return _powers(factor, values, self.polynomials[factor]) if factor.kind == "poly" else values[None]


def _table(formula: Formula, data: Any, by: Any) -> tuple[dict[str, Column], list[str]]:
    if data is None:
        raise InputError("data must be a data frame, a dict of columns or a path, but it is None.")
    by_names = group_names(by, data)
    return columns_of(data, [*columns_used(formula.responses), *formula.predictors, *by_names], by_names), by_names


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0


def _with_blanks(coded: Coded) -> Array:
    return floats([np.nan if key is None else place for place, key in enumerate(coded.keys)])[coded.codes]


def _numbers(factor: Factor, rows: Rows) -> Array:
    values = factor.values(rows.columns)
    if factor.kind != "column":
        _require_finite(values, factor, rows)
    return values


def _require_finite(values: Array, factor: Factor, rows: Rows) -> None:
    complaint = f"{factor.name} is not a finite number there".replace("{", "{{").replace("}", "}}")
    rows.refuse(~np.isfinite(values), factor.columns[0], complaint, "Correct the row or change the formula.")


def _powers(factor: Factor, values: Array, recurrence: dict[str, Any]) -> Array:
    """Polynomials that are orthonormal on the data first fitted, as in R. An empty recurrence is filled in."""
    from formulaic.transforms import poly

    return floats(poly(values, factor.degree, raw=factor.raw, _state=recurrence)).T


def _recurrence(factor: Factor, rows: Rows) -> dict[str, Any]:
    values, recurrence = _numbers(factor, rows), dict[str, Any]()
    if len(np.unique(values)) <= factor.degree:
        raise InputError(f"{factor.name} needs at least {factor.degree + 1} different values. Lower the degree.")
    _powers(factor, values, recurrence)
    return recurrence


def _codings(terms: Sequence[Term], categorical: Mapping[Factor, Any]) -> Iterator[list[tuple[Factor, bool]]]:
    """Blocks of columns that span the terms with none to spare: for each factor, whether it keeps its first level.

    A term spans the contrasts of every subset of its categorical factors. Those that an earlier term has are dropped,
    and two that differ by one factor merge into a block that has all of that factor's levels.
    """
    spanned: set[frozenset[Factor]] = set()
    for term in terms:
        labelled = [factor for factor in term if factor in categorical]
        blocks: list[dict[Factor, bool]] = []
        for size in range(len(labelled) + 1):
            for subset in itertools.combinations(labelled, size):
                block = {factor: False for factor in term if factor in subset or factor not in categorical}
                if frozenset(block) not in spanned:
                    spanned.add(frozenset(block))
                    blocks.append(block)
        for factor in labelled:
            for block in [block for block in blocks if block.get(factor) is False]:
                if (smaller := {other: whole for other, whole in block.items() if other != factor}) in blocks:
                    blocks.remove(smaller)
                    block[factor] = True
        yield from (list(block.items()) for block in blocks)
