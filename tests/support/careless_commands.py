"""The examples in each command's help, with one thing wrong."""

import re
import shlex

import click
from click.testing import CliRunner

from predecide.cli.main import main

EXAMPLE = re.compile(r"^ +predecide ((?:.*\\\n)*.*)", re.MULTILINE)
SLIPS = ["nan", "inf", "-3", "0", "0.5", "1e12", "1000000000000", "1e300", "1e-300", "", "ten", "1..2", "x=nan", "@9"]
SAVING = {"plot", "report", "title"}


def invoke(words):
    """Run a command in this process. An exception that would print a traceback passes through."""
    return CliRunner().invoke(main, words, prog_name="predecide", catch_exceptions=False)


def words_of(line):
    return shlex.split(line.replace("\\\n", " "))


def examples_of(command):
    return [words_of(line) for line in EXAMPLE.findall(invoke([*command.split(), "--help"]).output)]


def slips_of(command):
    """Each example with a word changed or dropped, or with one more option."""
    options = [each for each in main.get_command(None, command).params if isinstance(each, click.Option)]
    for words in examples_of(command):
        for place in range(1, len(words)):
            is_flag = words[place].startswith("--")
            yield words[:place] + words[place + 1 + is_flag :]
            yield from ([*words[:place], slip, *words[place + 1 :]] for slip in SLIPS if not is_flag)
        for option in options:
            if option.is_flag:
                yield [*words, option.opts[0]]
            elif option.name not in SAVING and option.opts[0] not in words:
                values = getattr(option.type, "choices", SLIPS)
                yield from ([*words, option.opts[0], *[value] * option.nargs] for value in values)
