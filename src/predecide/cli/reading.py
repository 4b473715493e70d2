"""The options that say which file to read, and how."""

from collections.abc import Mapping
from typing import Any

import click

import predecide as pre
from predecide.cli.options import chosen, flag_name, option_group

READING: dict[str, dict[str, Any]] = {
    "where": {
        "multiple": True,
        "metavar": "COL=VALUE",
        "help": "Use only these rows. Also with !=, <, <=, >, >=, and for patterns ~ and !~. Repeatable.",
    },
    "success": {"metavar": "VALUE", "help": "The outcome that counts, if it is not 1, yes or true."},
    "missing": {"multiple": True, "metavar": "TEXT", "help": "Another way the file writes no value. Repeatable."},
    "qualifier": {"metavar": "COL|none", "help": "A column of codes such as <, U or > that mark values as limits."},
    "units": {"metavar": "COL[=UNIT]|none", "help": "A column of units such as mg/L and ug/L, to be converted."},
    "sheet": {"multiple": True, "metavar": "NAME|N", "help": "The sheet of a workbook. Several are stacked."},
    "header": {"type": int, "metavar": "ROW", "help": "The row of column names, or 0 for none. @3 names column 3."},
    "rows": {"metavar": "FIRST..LAST", "help": "The rows that hold data. Either end may be left out."},
    "sep": {"metavar": "CHAR", "help": 'The character between fields, or "tab".'},
    "decimal": {"metavar": ".|,", "help": "The decimal mark."},
    "date_format": {"metavar": "PATTERN", "help": "How dates are written, such as %d/%m/%Y."},
    "encoding": {"metavar": "NAME", "help": "The encoding of a text file, such as cp1252."},
}
FOR_ANY_FILE = ("missing", "decimal", "date_format")

reading_options = option_group(*(click.option(flag_name(name), **settings) for name, settings in READING.items()))


def data_from(options: Mapping[str, Any], argument: str = "file") -> "pre.File":
    """The file that this argument names, to be read as `reading_options` say.

    A second file, such as that of --new, has rows and a layout of its own, so it shares only how numbers are written.
    """
    is_second = argument != "file" and options.get("file") is not None
    shared = {"qualifier": "none", "units": "none"} | chosen(options, FOR_ANY_FILE)
    return pre.File(options[argument], **(shared if is_second else chosen(options, READING)))
