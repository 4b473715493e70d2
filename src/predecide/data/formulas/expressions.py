"""Arithmetic on columns, inside a formula. It is read as a syntax tree and worked out here: nothing is executed."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast

import numpy as np

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed

Calculation: TypeAlias = "str | float | tuple[np.ufunc, *tuple[Calculation, ...]]"  # a column, a number or a call

FUNCTIONS: Mapping[str, np.ufunc] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")},
}
OPERATORS: Mapping[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
HIGHEST_DEGREE = 20


@dataclass(frozen=True)
class Factor:
    """One ingredient of a term. A bare "column" turns out to hold numbers or labels once there are data."""

    name: str
    calculation: Calculation
    kind: Literal["column", "number", "labels", "poly"] = "column"
    degree: int = 1
    raw: bool = False

    @property
    def columns(self) -> list[str]:
        return _columns_in(self.calculation)

    def is_labelled(self, is_numeric: Callable[[], bool]) -> bool:
        """Whether it stands for categories. `is_numeric` tells of its column."""
        return self.kind == "labels" or (self.kind == "column" and not is_numeric())

    @property
    def is_product(self) -> bool:
        """Whether it is a polynomial in its columns, of degree two or more."""
        return 1 < _degree(self.calculation) < np.inf

    @property
    def link(self) -> str | None:
        """For a response such as log(y) or sqrt(y), which is predicted in the units of y: that function's name."""
        match self.calculation:
            case (np.log | np.sqrt as function, str()):
                return str(function.__name__)
        return None

    @property
    def in_own_units(self) -> "Factor":
        return Factor(self.columns[0], self.columns[0]) if self.link else self

    def values(self, columns: Mapping[str, Array]) -> Array:
        return _worked_out(self.calculation, columns)


def _columns_in(calculation: Calculation) -> list[str]:
    if isinstance(calculation, tuple):
        return [name for part in calculation[1:] for name in _columns_in(part)]
    return [calculation] if isinstance(calculation, str) else []


def _degree(calculation: Calculation) -> float:
    """As a polynomial in the columns; infinite if it is none."""
    if not isinstance(calculation, tuple):
        return float(isinstance(calculation, str))
    degrees = [_degree(part) for part in calculation[1:]]
    match calculation:
        case (np.add | np.subtract | np.positive | np.negative, *_):
            return max(degrees)
        case (np.multiply, *_):
            return sum(degrees)
        case (np.divide, _, float()):
            return degrees[0]
        case (np.power, _, float(power)) if power >= 1 and power.is_integer():
            return degrees[0] * power
    return np.inf if any(degrees) else 0


def _worked_out(calculation: Calculation, columns: Mapping[str, Array]) -> Array:
    if isinstance(calculation, tuple):
        return cast(Array, calculation[0](*(_worked_out(part, columns) for part in calculation[1:])))
    return columns[calculation] if isinstance(calculation, str) else floats(calculation)


def read_factor(code: str, text: str, names: Mapping[str, str]) -> Factor:
    """A call such as log(x), I(x ** 2), C(batch) or poly(x, 3). Whatever is not on the list is refused.

    `code` is `text` with an alias in place of each of `names`.
    """
    try:
        factor = _factor(text, ast.parse(code, mode="eval").body, names)
    except (SyntaxError, ValueError, OverflowError, RecursionError):
        raise InputError(
            f'The formula may not hold "{text}". It may use columns, C(column), poly(column, degree) up to degree '
            f"{HIGHEST_DEGREE}, and arithmetic inside {listed(f'{name}()' for name in FUNCTIONS)}. "
            "Put a name that has spaces or signs between backticks."
        ) from None
    if not factor.columns:
        raise InputError(f'In the formula, "{text}" uses no column. Remove it.')
    return factor


def _factor(text: str, node: ast.expr, names: Mapping[str, str]) -> Factor:
    match node:
        case ast.Call(ast.Name("C"), [ast.Name(column)], []):
            return Factor(text, names.get(column, column), "labels")
        case ast.Call(ast.Name("poly"), [argument, *rest], keywords):
            given = [*zip(("degree", "raw"), rest, strict=False), *((each.arg, each.value) for each in keywords)]
            match {"raw": ast.Constant(False)} | dict(given):
                case {"degree": ast.Constant(int(degree)), "raw": ast.Constant(bool(raw)), **others}:
                    if not others and len(rest) <= 2 and 1 <= degree <= HIGHEST_DEGREE:
                        return Factor(text, _calculation(argument, names), "poly", degree, raw)
    return Factor(text, _calculation(node, names), "number")


def _calculation(node: ast.expr, names: Mapping[str, str]) -> Calculation:
    match node:
        case ast.Name(column):
            return names.get(column, column)
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            return OPERATORS[type(operator)], _calculation(operand, names)
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)], _calculation(left, names), _calculation(right, names)
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [argument], []) if name in FUNCTIONS:
            return FUNCTIONS[name], _calculation(argument, names)
    raise ValueError
