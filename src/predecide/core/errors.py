"""The one exception that bad input raises, and wording that its messages share."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

MOST_LISTED = 20


class InputError(ValueError):
    """The input cannot be answered. The message names the cause and what to do."""


def listed(names: Iterable[object]) -> str:
    """Names joined by commas, cut short if there are many."""
    return first_few(list(names), str, ", ", MOST_LISTED)


def first_few(items: Sequence[T], say: Callable[[T], str], separator: str, most: int) -> str:
    """The first `most` in words, and how many more there are."""
    return separator.join(map(say, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def row_name(index: int) -> str:
    """A row of data that came from no file, as people count it and as Python does."""
    return f"row {index + 1} (index {index})"


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a column, group or parameter that does not exist, with the nearest that does."""
    import difflib

    by_folded = {str(each).casefold(): each for each in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""
    return InputError(f'There is no {kind} "{name}".{hint} The {kind}s are: {listed(by_folded.values())}.')


class MissingExtraError(ImportError):
    """An optional library is not installed."""


class Problem(str):
    """Why a group or a row has no answer. It reads as its cause and then its remedy.

    A row whose others have no spread `is_testable` all the same: it is infinitely odd.
    """

    cause: str
    is_testable: bool

    def __new__(cls, cause: str, remedy: str = "", *, is_testable: bool = False) -> "Problem":
        problem = super().__new__(cls, f"{cause}; {remedy}" if remedy else cause)
        problem.cause, problem.is_testable = cause, is_testable
        return problem
