"""Kinds of option that several commands take."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from predecide.core.errors import InputError
from predecide.core.ranges import Range, between

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

if TYPE_CHECKING:
    ParamType = click.ParamType[Any, Any]
else:  # older releases of click cannot subscript it
    ParamType = click.ParamType


def option_group(*decorators: Decorator) -> Callable[[F], F]:
    """Several options as one decorator, listed in the help in this order."""

    def add(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


def flag_name(name: str) -> str:
    return "--running" if name == "censored" else "--" + name.replace("_", "-")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def refuse_unused(options: Mapping[str, Any], why: str) -> None:
    """An option that would have no effect is an error, since the user expects one."""
    for name in given(options):
        raise InputError(f"{flag_name(name)} has no effect {why}.")


def chosen(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return given({name: options.get(name) for name in names})


def refuse_options(options: Mapping[str, Any], names: Iterable[str], why: str) -> None:
    refuse_unused(chosen(options, names), why)


def only_with(options: Mapping[str, Any], needed: str, names: Iterable[str]) -> None:
    """Refuse options that act only together with one that was not given."""
    if not chosen(options, [needed]):
        refuse_options(options, names, f"without {flag_name(needed)}")


def words_of(kind: Any) -> ParamType:
    """The type of an option that is one of the words of a `Literal` in `core.choices`."""
    return click.Choice(get_args(kind))


def named_values(
    flag: str, entries: Iterable[str], form: str, read: Callable[[str], T], *, text_values: bool = False
) -> dict[str, T]:
    """The entries of a repeatable NAME=VALUE option. A name may hold an = itself, unless the values may."""
    found: dict[str, T] = {}
    for entry in entries:
        name, equals, text = map(str.strip, entry.partition("=") if text_values else entry.rpartition("="))
        if name in found:
            raise InputError(f'{flag} names "{name}" twice.')
        try:
            if not (name and equals and text):
                raise ValueError
            found[name] = read(text)
        except ValueError:
            raise InputError(f'Cannot read {flag} "{entry}". Write it like {form}.') from None
    return found


def number_from(text: str) -> float:
    """A number, or a percentage as its fraction. Other text raises ValueError."""
    return float(text.strip()[:-1]) / 100 if text.strip().endswith("%") else float(text)


def range_ends(text: str) -> tuple[float | None, float | None]:
    """LOW..HIGH, with None for an end that is left out. Other text raises ValueError."""
    if "..." in text:  # 1...5 could be 1 to 0.5
        raise ValueError
    low, high = (number_from(end) if end.strip() else None for end in text.split(".."))
    return low, high


def plausible_from(text: str) -> float | Range:
    """A number, or a range written LOW..HIGH. Other text raises ValueError."""
    if ".." not in text:
        return number_from(text)
    low, high = range_ends(text)
    if low is None or high is None:
        raise ValueError
    return between(low, high)


class Parsed(ParamType):
    """An option whose text a function reads. If that raises ValueError, `is_not` says what was wanted."""

    def __init__(self, name: str, read: Callable[[str], Any], is_not: str) -> None:
        self.name, self.read, self.is_not = name, read, is_not

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.read(value) if isinstance(value, str) else value
        except InputError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            self.fail(f"{value!r} is {self.is_not}.", param, ctx)

    def or_column(self) -> "Parsed":
        """The same, but the name of a column passes as text."""

        def read(text: str) -> Any:
            try:
                return self.read(text)
            except ValueError:
                if ".." in text or not any(map(str.isalpha, text)):
                    raise
                return text

        return Parsed(f"{self.name}|col", read, self.is_not)


NUMBER = Parsed("float", number_from, "not a number such as 2.5 or 55%")
PLAUSIBLE = Parsed("number|low..high", plausible_from, "neither a number nor a range such as 20..50")
NUMBER_OR_COLUMN, PLAUSIBLE_OR_COLUMN = NUMBER.or_column(), PLAUSIBLE.or_column()
