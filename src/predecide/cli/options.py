"""Kinds of option that several commands take."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from predecide.core.errors import InputError
from predecide.core.ranges import Range, between

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]


def option_group(*decorators: Decorator) -> Callable[[F], F]:
    """Several options as one decorator, listed in the help in this order."""

    def add(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def refuse_unused(options: Mapping[str, Any], why: str) -> None:
    """An option that would have no effect is an error, since the user expects one."""
    for name in given(options):
        raise InputError(f"{flag_name(name)} has no effect {why}.")


class PlausibleNumber(click.ParamType[float | Range, Any]):
    """A number, or a range written LOW..HIGH."""

    name = "number|low..high"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | Range:
        if not isinstance(value, str):
            return value  # type: ignore[no-any-return]
        low, dots, high = value.partition("..")
        try:
            if "..." in value:
                raise ValueError
            return between(float(low), float(high)) if dots else float(value)
        except InputError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            self.fail(f"{value!r} is neither a number nor a range such as 20..50.", param, ctx)


PLAUSIBLE = PlausibleNumber()
