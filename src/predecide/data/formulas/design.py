"""From a formula and a table to a design matrix. What is learnt from the data fitted is kept for new data."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Array, Index, Mask, floats
from predecide.core.errors import InputError
from predecide.core.groups import Groups, sorted_keys
from predecide.data.columns import Column
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.formula import Formula, Term, columns_used
from predecide.data.formulas.levels import are_dates, days_of, in_declared_order, known_codes, places_among
from predecide.data.formulas.polynomials import Polynomials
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
OTHERS = "`other columns`"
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
    polynomials: Mapping[Factor, Polynomials] = field(default_factory=dict)
    dated: frozenset[str] = frozenset()  # the columns that are dates, and count as days
    declared: Mapping[Factor, Sequence[Any]] = field(default_factory=dict)  # a categorical column's own order

    @classmethod
    def outline(cls, formula: Formula, table: Mapping[str, Column]) -> "Design":
        """A design that knows which factors are categorical and which columns are dates, but no levels yet."""
        return cls._outline(formula, table)[0]

    @classmethod
    def _outline(cls, formula: Formula, table: Mapping[str, Column]) -> tuple["Design", dict[Factor, Coded]]:
        """With the labels of each categorical factor."""
        coded = {name: table[name].labels() for name in formula.predictors if not table[name].is_numeric()}
        dated = frozenset(name for name, labels in coded.items() if are_dates(labels))
        labels = {
            factor: coded.get(name) or table[name].labels()
            for factor in formula.factors
            for name in factor.columns[:1]
            if factor.kind == "labels" or (factor.kind == "column" and name in coded.keys() - dated)
        }
        declared = {factor: table[factor.columns[0]].categories() for factor in labels}
        return cls(formula, {factor: [] for factor in labels}, dated=dated, declared=declared), labels

    @classmethod
    def learn(
        cls, formula: Formula, data: Any, by: Any = None, *, among: Mask | None = None, times: Array | None = None
    ) -> tuple["Design", Rows, Array]:
        """The design for these data, their complete rows, and how many were left out of each group.

        `among` has the rows that are complete in columns which the formula does not name. `times` says how often each
        row came, if equal ones were merged.
        """
        table, by_names = _table(formula, data, by)
        outline, labels = cls._outline(formula, table)
        design, rows, missing = outline._observe(table, labels, by_names, among)
        if not rows.size:
            raise InputError(NOTHING_COMPLETE)
        return design.with_polynomials(rows, floats(1) if times is None else times[rows.positions]), rows, missing

    def with_polynomials(self, rows: Rows, times: Array) -> "Design":
        """With polynomials that are orthonormal on these rows, together with any that they were on before."""
        found = {
            each: Polynomials.of(_numbers(each, rows), times, each.degree, self.polynomials.get(each))
            for each in self.formula.factors
            if each.kind == "poly" and rows.size
        }
        return replace(self, polynomials=found) if found else self

    def read_more(self, data: Any, by: Any = None, *, among: Mask | None = None) -> tuple["Design", Rows, Array]:
        """As `learn`, for further data. The design is this very one unless they bring new levels."""
        table, by_names = _table(self.formula, data, by)
        labels = {factor: table[factor.columns[0]].labels() for factor in self.levels}
        return self._observe(table, labels, by_names, among)

    def check(self, table: Mapping[str, Column]) -> None:
        """Raise for a value, or a numeric factor, that is not finite."""
        self.check_rows(self.read_more(table)[1])

    @property
    def predictors_only(self) -> "Design":
        return replace(self, formula=replace(self.formula, responses=()))

    def check_rows(self, rows: Rows) -> None:
        for factor in [*self.formula.factors, *self.formula.responses]:
            if factor not in self.levels:
                _numbers(factor, rows)

    def _observe(
        self, table: Mapping[str, Column], labels: Mapping[Factor, Coded], by: Sequence[str], among: Mask | None
    ) -> tuple["Design", Rows, Array]:
        codes = {codes_of(factor.columns[0]): _with_blanks(coded) for factor, coded in labels.items()}
        rows = self._rows(table, self.formula.responses, codes, None if among is None else len(among))
        rows = with_groups(rows, by, [table[name] for name in by])
        if among is not None and not among.all():
            rows = replace(rows, columns={**rows.columns, OTHERS: np.where(among, 0, np.nan)})
        rows, missing = without_blanks(rows, dict.fromkeys(rows.columns, NUMBER), totals_of(rows.columns))
        rows = replace(rows, columns={name: values for name, values in rows.columns.items() if name != OTHERS})
        levels = {factor: self._widened(factor, coded.keys, rows) for factor, coded in labels.items()}
        design = self if levels == self.levels else replace(self, levels=levels)
        return design, design.recoded(rows, {factor: coded.keys for factor, coded in labels.items()}), missing

    def _widened(self, factor: Factor, keys: Sequence[Any], rows: Rows) -> list[Any]:
        """The levels known so far, and those of complete rows."""
        known = self.levels[factor]
        seen = list(itertools.compress(keys, np.bincount(rows[codes_of(factor.columns[0])].astype(np.intp))))
        every = sorted_keys([*known, *itertools.compress(seen, np.isnan(places_among(known, seen)))])
        return in_declared_order(every, self.declared.get(factor, ()))

    def recoded(self, rows: Rows, levels: Mapping[Factor, Sequence[Any]]) -> Rows:
        """Rows whose codes point into other lists of levels, pointing into this design's."""
        codes = {
            role: places_among(self.levels[factor], keys)[rows[role].astype(np.intp)]
            for factor, keys in levels.items()
            for role in [codes_of(factor.columns[0])]
        }
        return replace(rows, columns={**rows.columns, **codes})

    def _rows(
        self, table: Mapping[str, Column], responses: Sequence[Factor], codes: Mapping[str, Array], size: int | None
    ) -> Rows:
        numeric = columns_used([*responses, *(each for each in self.formula.factors if each not in self.levels)])
        size = common_length(list(table.values())) if table or size is None else size
        numbers = {
            name: days_of(table[name]) if name in self.dated else read_column(table[name], NUMBER) for name in numeric
        }
        if not size:
            raise InputError("The data have no rows.")
        origins = {name: column.origin for name, column in table.items()}
        remarks = remarks_on(table[name] for name in numeric if name not in self.dated)
        return Rows({**numbers, **codes}, size, origins, remarks=remarks)

    def new_table(
        self, new: Any, groups: Groups | None = None, also: Sequence[str] = ()
    ) -> tuple[dict[str, Column], bool]:
        """The columns of new rows, with those of `also` that they have; and whether they were all single values."""
        new = {} if new is None else new.to_dict() if checks.is_series(new) else new
        known = column_names(new)
        by = groups.columns if groups and set(groups.columns) & set(known) else ()
        names = [*self.formula.predictors, *by, *(name for name in also if name in known)] or known[:1]
        single = False
        if isinstance(new, Mapping):
            lone = [name for name in names if name in new and not _is_column(new[name])]
            lengths = [len(new[name]) for name in names if name in new and name not in lone]
            new, single = {**new, **{name: [new[name]] * max(lengths, default=1) for name in lone}}, not lengths
        try:
            return columns_of(new, names), single
        except InputError as error:
            raise InputError(f"In the new rows: {error}") from None

    def read_new(self, new: Any, groups: Groups | None = None) -> NewRows:
        """The design at new values of the predictors: a table, or a dict whose single values stand for every row."""
        table, single = self.new_table(new, groups)
        codes = {
            codes_of(name): known_codes(table[name], table[name].labels(), levels, "category")
            for factor, levels in self.levels.items()
            for name in factor.columns
        }
        rows = self._rows(table, (), codes, None)
        for name in (name for name, total in totals_of(rows.columns).items() if np.isnan(total)):
            rows.refuse(np.isnan(rows[name]), name, "it is blank", "To predict, every predictor needs a value.")
        if not (groups and set(groups.columns) <= table.keys()):
            return NewRows(self.matrix(rows), single, None)
        by = groups.columns
        places = known_codes(table[by[0]], crossed([table[name].labels() for name in by]), groups.keys, "group")
        return NewRows(self.matrix(rows), single, places.astype(np.intp))

    def read_inputs(self, table: Mapping[str, Column]) -> Rows:
        """Every row of a table. A blank, or a category that was not fitted, is nan."""
        codes = {
            codes_of(name): places_among(levels, coded.keys)[coded.codes]
            for factor, levels in self.levels.items()
            for name in factor.columns
            for coded in [table[name].labels()]
        }
        return self._rows(table, (), codes, None)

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

    @property
    def has_products(self) -> bool:
        """Whether a term multiplies inputs, so that its column depends on where they have their 0."""
        return any(len(term) > 1 or any(each.raw or each.is_product for each in term) for term in self.formula.terms)

    def centred_matrix(self, rows: Rows, centred: Callable[[Array], Array]) -> Array:
        """`matrix`, with each input centred before products and powers are formed."""

        def piece(factor: Factor, index: int) -> Array:
            if factor in self.levels:
                return centred(floats(self._values(factor, rows) == index))
            if factor.raw:
                return centred(factor.values(rows.columns)) ** (index + 1)
            if factor.is_product:
                return factor.values({name: centred(rows[name]) for name in factor.columns})
            return centred(self._values(factor, rows)[index])

        return floats([math.prod(itertools.starmap(piece, each), start=np.ones(rows.size)) for each in self.products]).T

    def _values(self, factor: Factor, rows: Rows) -> Array:
        """The codes of a categorical factor, or a row for each column that a numeric one gives."""
        if factor in self.levels:
            return rows[codes_of(factor.columns[0])]
        values = _numbers(factor, rows)
        if factor.kind != "poly":
            return values[None]
        if len(self.polynomials[factor].steps) < factor.degree:
            raise InputError(f"{factor.name} needs at least {factor.degree + 1} different values. Lower the degree.")
        return values ** np.arange(1, factor.degree + 1)[:, None] if factor.raw else self.polynomials[factor].at(values)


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
