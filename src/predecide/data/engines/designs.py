"""The summary of a design, from the engine that holds the data.

In a cell, which is one combination of groups and categories, each column of the design is either 0 or a product of
numeric factors. So the engine sums only those few products, cell by cell, and never makes an indicator column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import mul, or_
from typing import Any

import narwhals as nw
import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError
from predecide.data import limits
from predecide.data.array_column import ArrayColumn
from predecide.data.columns import Column, Origin
from predecide.data.engines.engine import Engine, Tally
from predecide.data.engines.samples import by_group
from predecide.data.formulas.design import NUMBER, Design, codes_of
from predecide.data.formulas.expressions import Factor
from predecide.data.formulas.formula import Formula, columns_used
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.scatter import Scatter
from predecide.numerics.triangular import WELL_CONDITIONED

Product = frozenset[Factor]


def design_in_engine(
    known: Formula | Design, frame: nw.LazyFrame[Any], by: list[str]
) -> tuple[Design, Sample[Scatter]]:
    formula = known.formula if isinstance(known, Design) else known
    engine = Engine.of(frame, [*columns_used(formula.responses), *formula.predictors, *by])
    labelled = list(known.levels) if isinstance(known, Design) else _labelled(formula, engine)
    numeric = [*(factor for factor in formula.factors if factor not in labelled), *formula.responses]
    for name in columns_used(numeric):
        if not engine.has_numbers(name):
            raise _not_numbers(name)
    columns = {name: engine.numbers(name) for name in columns_used(numeric)}
    terms = [[each for each in term if each in numeric] for term in formula.terms] + [[y] for y in formula.responses]
    products = {frozenset(term): reduce(mul, (each.values(columns) for each in term)) for term in terms if term}

    used = ~reduce(or_, map(engine.blanks, columns_used([*numeric, *labelled])))
    faults = [~NUMBER.rule.holds(each) for each in columns.values()]
    broken = reduce(or_, [*faults, *(used & ~np.isfinite(each) for each in products.values())])
    keys = list(dict.fromkeys([*by, *columns_used(labelled)]))
    ask = partial(engine.tally, keys, used=used, broken=broken, centred=list(products.values()))
    tally = ask()
    engine.refuse(tally, broken, Design(formula, {factor: [] for factor in labelled}).check)
    cells = Scatter.of_products(tally.weight, tally.mean, _finite(tally.products))
    if (turn := _uncorrelating(tally.products.sum(axis=-1))) is not None:
        tally = ask(turn=turn)
        cells = Scatter.of_products(tally.weight, tally.mean, tally.products)
        cells = replace(cells, factor=np.einsum("ijc,jk->ikc", cells.factor, np.linalg.inv(turn)))

    table = _as_rows(tally, list(columns))
    design, rows, _ = (
        known.read_more(table, by or None) if isinstance(known, Design) else Design.learn(known, table, by or None)
    )
    for factor in set(labelled) - set(design.levels):
        raise _not_numbers(factor.name)
    left_out = tally.rows.copy()
    left_out[rows.positions] -= tally.used[rows.positions]
    entries = _spread_out(cells.take(rows.positions), list(products), design, rows)
    return design, Sample.of(entries, rows, by_group(left_out, table, by)).without_rows()


def _labelled(formula: Formula, engine: Engine) -> list[Factor]:
    return [each for each in formula.factors if each.is_labelled(engine.types[each.columns[0]].is_numeric)]


def _not_numbers(name: str) -> InputError:
    return InputError(
        f'Column "{name}" has no numeric type. Cast it in the engine; or for categories, write C({name}).'
    )


def _finite(products: Array) -> Array:
    if not np.isfinite(products).all():
        raise InputError("The values are too large to square. Use larger units.")
    return products


def _uncorrelating(products: Array) -> Array | None:
    """A matrix that makes the columns uncorrelated, if they are so nearly collinear that products would lose digits."""
    varies = np.diag(products) > 0
    lengths = np.where(varies, np.sqrt(np.diag(products)), 1)
    block = np.ix_(varies, varies)
    values, vectors = np.linalg.eigh((products / lengths / lengths[:, None])[block])
    if values.min(initial=1) > WELL_CONDITIONED:
        return None
    turn = np.eye(len(products))
    turn[block] = vectors
    return floats(turn / lengths[:, None])


def _as_rows(tally: Tally, numeric: Sequence[str]) -> Mapping[str, Column]:
    """A row that stands for each cell, from which the levels are learnt. It has blanks if all the cell's rows have."""
    stand_in = np.where(tally.used > 0, 1.0, np.nan)
    return {name: ArrayColumn(Origin(name), stand_in) for name in numeric} | tally.keys


def _spread_out(cells: Scatter, products: Sequence[Product], design: Design, rows: Rows) -> Scatter:
    """From each cell's summary of the numeric products, that of the design's columns and the responses."""
    columns = design.columns(responses=True)
    if len(columns) * len(products) * rows.size > limits.MOST_FIGURES:
        raise InputError(f"{rows.size:,} combinations of categories by {len(columns):,} terms is too much. Use fewer.")
    places = {product: place for place, product in enumerate([frozenset[Factor](), *products])}
    chosen = [places[frozenset(factor for factor, _ in column if factor not in design.levels)] for column in columns]
    present = np.ones((len(columns), rows.size))
    for indicator, column in zip(present, columns, strict=True):
        for factor, level in column:
            if factor in design.levels:
                indicator *= rows[codes_of(factor.columns[0])] == level
    mean, factor_ = np.insert(cells.mean, 0, 1, axis=0), np.insert(cells.factor, 0, 0, axis=1)
    return Scatter(cells.n, mean[chosen] * present, factor_[:, chosen] * present)
