"""Formulas such as "y ~ x + g + x:g". formulaic expands the terms, but never evaluates them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeAlias

from predecide.core import checks
from predecide.core.errors import InputError
from predecide.data.formulas.expressions import Factor, read_factor

Term: TypeAlias = tuple[Factor, ...]  # a product; the intercept is the empty one

EXAMPLE = '"y ~ x + g"'
UNSAFE_NAME = r"`[^`]*`|\w*[^\x00-\x7f]\w*"  # as Python source, the µ in a name would turn into a Greek letter
MOST_EXPANDED = 10**5
SUM_OF_COLUMNS = re.compile(r" *[A-Za-z_]\w* *(\+ *[A-Za-z_]\w* *)*", re.ASCII)


@dataclass(frozen=True)
class Formula:
    """What is to be predicted, and the terms that predict it."""

    text: str
    responses: tuple[Factor, ...]
    terms: tuple[Term, ...]

    @classmethod
    def parse(cls, text: object) -> "Formula":
        text = checks.instance("formula", text, str, f"text such as {EXAMPLE}")
        left, _, right = text.partition("~")
        if not (SUM_OF_COLUMNS.fullmatch(left) and SUM_OF_COLUMNS.fullmatch(right)):
            return _parsed(text)
        # There is nothing to expand, and loading formulaic would double the time of a command.
        responses, predictors = (list(dict.fromkeys(re.findall(r"\w+", side))) for side in (left, right))
        return replace(cls.of_columns(responses, predictors), text=text.strip())

    @classmethod
    def of_columns(cls, responses: Sequence[str], predictors: Sequence[str] = ()) -> "Formula":
        """An intercept and each predictor by itself. The names may hold any signs."""
        text = f"{' + '.join(responses)} ~ {' + '.join(predictors) or 1}"
        terms = ((), *((Factor(name, name),) for name in predictors))
        return cls(text, tuple(Factor(name, name) for name in responses), terms)

    @property
    def intercept(self) -> bool:
        return () in self.terms

    @property
    def factors(self) -> list[Factor]:
        """The distinct factors on the right."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def predictors(self) -> list[str]:
        """The columns on the right, in the order in which they appear."""
        return columns_used(self.factors)


def columns_used(factors: Iterable[Factor]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors for name in factor.columns))


@lru_cache(maxsize=256)
def _parsed(text: str) -> Formula:
    import formulaic

    prefix = "_" * (len(text) + 1)  # longer than any name of the user's
    aliases = {name: f"{prefix}{place}_" for place, name in enumerate(dict.fromkeys(re.findall(UNSAFE_NAME, text)))}
    written = {alias: name for name, alias in aliases.items()}

    def restored(code: str) -> str:
        return re.sub(rf"{prefix}\d+_", lambda alias: written[alias[0]], code)

    # Inside I(), Python would read ^ as "exclusive or", and bind it more loosely than + and *.
    spelled = re.sub(UNSAFE_NAME, lambda name: aliases[name[0]], text).replace("^", "**")
    try:
        _check_operators(spelled, restored)
        parsed = formulaic.Formula(spelled)
    except InputError:
        raise
    except Exception as error:  # formulaic lets errors of many kinds through from malformed text
        reason = restored(str(error)).partition("\n")[0].rstrip(".")
        raise InputError(f'Cannot read the formula "{text}": {reason}. Write it like {EXAMPLE}.') from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, formulaic.SimpleFormula) and len(side) for side in sides):
        raise InputError(f'The formula needs a response, one ~ and some terms, as in {EXAMPLE}, but it is "{text}".')
    names = {alias: name.strip("`") for alias, name in written.items()}
    left, right = ([_term(term, names, restored) for term in side or ()] for side in sides)
    if any(len(term) != 1 or term[0].kind not in ("column", "number") for term in left):
        raise InputError(f'The left of the formula must be numeric columns, such as y or log(y), but it is "{text}".')
    return Formula(text.strip(), tuple(term[0] for term in left), tuple(right))


def _check_operators(text: str, restored: Callable[[str], str]) -> None:
    """Refuse what would silently mean something else, or expand without end."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = [token.token for token in tokenize(text)]
    if "." in tokens:
        raise InputError('In the formula, "." does not stand for the other columns. Name each of them.')
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token == "**" and before != ")":
            raise InputError(
                restored(f"In a formula, {before}^{after} means just {before}. Write I({before}^{after}).")
            )
    if _most_terms(iter(tokens)) > MOST_EXPANDED:
        raise InputError("The formula expands into too many terms. List the interactions that you need.")


def _most_terms(tokens: Iterator[str]) -> int:
    """A bound on the products that are formed, up to the closing bracket."""
    total, run, operator = 0, 0, "+"  # `run` counts the terms since the last + or -
    for token in takewhile(")".__ne__, tokens):
        if set(token) <= set("+-~|*:/") or token == "in":
            operator = token
            continue
        terms = _most_terms(tokens) if token == "(" else 1
        if operator == "**":
            run **= min(int(token), 20) if token.isdecimal() else 1
        elif operator in (":", "*", "/", "in"):
            run = run * terms + (run + terms) * (operator != ":")
        else:
            total, run = total + run, terms
        run = min(run, MOST_EXPANDED + 1)
    return total + run


def _term(term: Any, names: Mapping[str, str], restored: Callable[[str], str]) -> Term:
    factors = []
    for factor in term.factors:
        method, text = factor.eval_method.value, factor.expr
        if method != "literal":
            name = names.get(text, text)
            factors.append(Factor(name, name) if method == "lookup" else read_factor(text, restored(text), names))
        elif text != "1":
            raise InputError(f"The formula holds the number {text} as a term. Put arithmetic inside I().")
    return tuple(factors)
