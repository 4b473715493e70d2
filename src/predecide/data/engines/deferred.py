"""Columns that stay in an engine. NumPy's arithmetic on them builds a query, so one formula serves both."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

QUERIES: Mapping[np.ufunc, Callable[..., nw.Expr]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.equal: operator.eq,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.invert: operator.invert,
    np.positive: lambda x: x,
    np.negative: lambda x: x * -1.0,
    np.isfinite: lambda x: x.is_finite().fill_null(False),  # some engines give null for log(-1)
    np.log2: lambda x: x.log(2),
    np.log10: lambda x: x.log(10),
    # Engines have no log1p. The quotient restores the digits that adding 1 rounds away.
    np.log1p: lambda x: nw.when(x + 1.0 == 1.0).then(x).otherwise((x + 1.0).log(math.e) * (x / (x + 1.0 - 1.0))),
    **{getattr(np, name): operator.methodcaller(name) for name in ("abs", "floor", "log", "exp", "sqrt", "sin", "cos")},
}


class NeedsRows(Exception):
    """A formula looked at the values of a deferred column, or did something to it that no query can."""


@dataclass(frozen=True, eq=False)
class Deferred(NDArrayOperatorsMixin):
    """A column of floats or of flags, as the expression that gives it.

    Examples:
        >>> import narwhals as nw, numpy as np, polars as pl
        >>> x = Deferred(nw.col("x"))
        >>> nw.from_native(pl.DataFrame({"x": [4.0, 9.0]})).select(y=(1 + np.sqrt(x)).query)["y"].to_list()
        [3.0, 4.0]
    """

    query: nw.Expr

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **options: Any) -> "Deferred":
        if function not in QUERIES or method != "__call__" or options:
            raise NeedsRows
        return Deferred(QUERIES[function](*map(_operand, operands)))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Deferred":
        if function is not np.where:
            raise NeedsRows
        test, chosen, other = map(as_query, arguments)
        return Deferred(nw.when(test).then(chosen).otherwise(other))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Formulas pass masks through `np.asarray` to settle their type. This one comes out again in the next step."""
        if dtype is not None:
            raise NeedsRows
        box = np.empty((), dtype=object)
        box[()] = self
        return box

    def __bool__(self) -> NoReturn:
        raise NeedsRows

    @property
    def shape(self) -> NoReturn:
        raise NeedsRows


def _operand(value: Any) -> nw.Expr | float | bool:
    if isinstance(value, np.ndarray) and value.ndim:
        raise NeedsRows
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return value.query if isinstance(value, Deferred) else value if isinstance(value, bool) else float(value)


def as_query(value: Any) -> nw.Expr:
    """The expression for a deferred column, or for one number that stands for every row."""
    operand = _operand(value)
    return operand if isinstance(operand, nw.Expr) else nw.lit(operand)
