"""A data file and the options for reading it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from predecide.core.errors import InputError
from predecide.data.columns import Column

if TYPE_CHECKING:
    from predecide.data.files.table import Table


@dataclass(frozen=True)
class File:
    """A CSV, TSV, xlsx or Parquet file, to pass as `data=`. The path "-" is standard input.

    A folder, or a pattern such as "logs/*.parquet", stands for the Parquet files in it. Large files are streamed.
    Most files need no option, and their path alone will do. A column may be named by its position, as "@3".
    Messages spell the options as the command line does: --decimal is `decimal=`.

    Args:
        where: Conditions that rows must meet: "COL=VALUE", "COL!=VALUE", "COL~PATTERN" or "COL!~PATTERN",
            a list of them, or a dict of columns and their wanted values.
        sheet: The name of a workbook's sheet, or its number from 1.
        sep: The character between fields.
        decimal: The decimal mark, "." or ",".
        missing: Further cells that mean no value in a column of numbers, such as "-" or -999.
        success: The outcome that counts as 1. Every other counts as 0.
        encoding: The encoding of a text file, such as "cp1252".
        header: The row that has the column names, counted from 1, or 0 if none has.
        rows: The first and last rows of data, as (9, 534) or "9..534". Either end may be left open.
        qualifier: A column that has "<" where the first column asked for holds a detection limit.

    Examples:
        >>> north = pre.File("examples/export.csv", where="Werk=Nord", missing="-")
        >>> pre.Normal().fit("Gewicht", data=north).n
        6
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    where: str | Sequence[str] | Mapping[str, Any] = ()
    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    missing: str | float | Sequence[str | float] = ()
    success: str | float | None = None
    encoding: str | None = None
    header: int | None = None
    rows: str | tuple[int | None, int | None] | None = None
    qualifier: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"A file's path must be text or a Path, but it is {self.path!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", but it is "{self.decimal}".')
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise InputError(f"--header must be a row number, or 0 for none, but it is {self.header!r}.")

    def table(self, names: Sequence[str] = ()) -> "Table":
        """The table in the file that has these columns."""
        from predecide.data.files.table import Table  # loads polars

        return Table(self, names)

    def names(self) -> list[str]:
        """The name of every column."""
        return self.table().header.names

    def columns(self, names: Sequence[str]) -> dict[str, Column]:
        """The named columns."""
        return self.table(names).columns(names)

    def refuse(self, options: Sequence[str], kind: str) -> None:
        """Raise if any of these options is set, since they mean nothing for this kind of file."""
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"--{option} has no effect on {kind}.")
