"""The one exception that bad input raises, and wording that its messages share."""

from collections.abc import Iterable

MOST_LISTED = 20


class InputError(ValueError):
    """The input cannot be answered. The message names the cause and what to do."""


def listed(names: Iterable[object]) -> str:
    """Names joined by commas, cut short if there are many."""
    texts = [str(name) for name in names]
    rest = len(texts) - MOST_LISTED
    return ", ".join(texts[:MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a column, group or parameter that does not exist, with the nearest that does."""
    import difflib

    by_folded = {str(each).casefold(): each for each in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""
    return InputError(f'There is no {kind} "{name}".{hint} The {kind}s are: {listed(by_folded.values())}.')
