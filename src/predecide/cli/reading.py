"""The options that say which file to read, and how."""

from collections.abc import Mapping
from typing import Any

import predecide as pre
from predecide.cli.options import option_group

reading_options = option_group()


def data_from(options: Mapping[str, Any], argument: str = "file") -> "pre.File":
    """The file that this argument names, to be read as `reading_options` say."""
    return pre.File(options[argument])


def refuse_reading_options(options: Mapping[str, Any]) -> None:
    """Without a file they would have no effect."""
