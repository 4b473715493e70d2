"""Kinds of option that several commands take."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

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


class Number(ParamType):
    name = "float"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return number_from(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a number such as 2.5 or 55%.", param, ctx)


def range_ends(text: str) -> tuple[float | None, float | None]:
    """LOW..HIGH, with None for an end that is left out. Other text raises ValueError."""
    if "..." in text:  # 1...5 could be 1 to 0.5
        raise ValueError
    low, high = (number_from(end) if end.strip() else None for end in text.split(".."))
    return low, high


class PlausibleNumber(ParamType):
    """A number, or a range written LOW..HIGH."""

    name = "number|low..high"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | Range:
        if not isinstance(value, str):
            return value  # type: ignore[no-any-return]
        try:
            if ".." not in value:
                return number_from(value)
            low, high = range_ends(value)
            if low is None or high is None:
                raise ValueError
            return between(low, high)
        except InputError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            self.fail(f"{value!r} is neither a number nor a range such as 20..50.", param, ctx)


PLAUSIBLE = PlausibleNumber()
NUMBER = Number()
