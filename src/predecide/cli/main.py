"""The `predecide` command. Each subcommand is the `command` of the module of its name, loaded only when it is run."""

import gc
import os
import pkgutil
import sys
from collections import Counter
from importlib import import_module
from typing import Any

import click
import lazy_loader
import numpy as np

from predecide import __version__
from predecide.cli import commands
from predecide.core.errors import InputError, MissingExtraError
from predecide.core.progress import Clock

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"predecide.cli.commands.{cmd_name}").command if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = ["predecide", *args]  # for the foot of a report
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        """Left to itself, click keeps the last of an option that is given twice."""
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            given = command.make_parser(click.Context(command, ctx, name)).parse_args([*rest])[2]
            for option, times in Counter(given).items():
                if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                    raise BadInput(f"{option.opts[0]} is given {times} times, but takes one value.")
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        ctx.meta["clock"] = clock = Clock()
        ctx.call_on_close(clock.stop)
        try:
            return super().invoke(ctx)
        except (InputError, MissingExtraError) as error:
            from predecide.present.words import printable

            raise BadInput(printable(str(error))) from None
        except MemoryError:
            raise BadInput("There is not enough memory for this. Take fewer rows or groups at a time.") from None


def _defer_numpy_tools() -> None:
    """SciPy copies every name in NumPy, which would import these two unused packages: a tenth of a short run."""
    for name in ("f2py", "testing"):
        setattr(np, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))


def run() -> None:
    """Run as a program. Most of a short run is imports, and collecting garbage among them is a tenth of it."""
    gc.set_threshold(1_000_000)
    _defer_numpy_tools()
    if sys.stdout:
        # Unbuffered, Python drops the rest of a short write in silence. And a terminal may lack a label's script.
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False
        )
    try:
        main(windows_expand_args=False)  # a pattern is ours to expand, and --where has wildcards of its own
    except OSError as error:  # such as a full disk; click itself ends quietly on a closed pipe
        BadInput(f"Cannot finish: {error.strerror or error}.").show()
        sys.exit(BadInput.exit_code)
    finally:
        # Every echo is flushed, so only a failed one is left, which Python would try again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        gc.freeze()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="predecide")
def main() -> None:
    """From a data file or a summary to a prediction or a decision.

    The exit status is 0 for an answer (an impasse too), 2 for bad input, and 3 if the verdict matches --fail-on.

    \b
    Example:
      predecide predict --n 30 --mean 0.8056 --sd 0.00928
    """
