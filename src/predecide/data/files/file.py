"""A data file and the options for reading it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from predecide.core.errors import InputError


@dataclass(frozen=True)
class File:
    """A CSV, TSV or Parquet file or a workbook (xlsx, xls, xlsb, ods), to pass as `data=`. "-" is standard input.

    A pattern such as "logs/*.csv", or a folder of Parquet files, stacks its files. Text may be compressed with gzip.
    Large files are streamed.
    Most files need no option, and their path alone will do. A column may be named by its position, as "@3".
    Messages spell the options as the command line does: --decimal is `decimal=`.

    Args:
        where: Conditions that rows must meet: "COL=VALUE", "COL!=VALUE", "COL~PATTERN", "COL!~PATTERN", or for
            numbers and dates "COL<VALUE" and its like; a list of them; or a dict of columns and their wanted values.
        unless: Conditions, as for `where`. Rows that meet them all are left out.
        sheet: The name of a workbook's sheet, or its number from 1. Those in a list are stacked.
        sep: The character between fields.
        decimal: The decimal mark, "." or ",".
        missing: Further cells that mean no value in a column of numbers, such as "-" or -999.
        success: The outcome that counts as 1. Every other counts as 0.
        encoding: The encoding of a text file, such as "cp1252".
        header: The row that has the column names, counted from 1, or 0 if none has.
        rows: The first and last rows of data, as (9, 534) or "9..534". Either end may be left open.
        qualifier: A column of codes such as "<", "U" or ">", which mark the values as limits; or "none".
        units: A column of units of measurement, whose metric prefixes are converted to each group's commonest;
            "COL=UNIT" to convert all to that unit; or "none".
        date_format: How dates are written, as a `strptime` pattern such as "%d/%m/%Y".

    Examples:
        >>> north = pre.File("examples/export.csv", where="Werk=Nord", missing="-")
        >>> pre.Normal().fit("Gewicht", data=north).n
        6
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    where: str | Sequence[str] | Mapping[str, Any] = ()
    unless: str | Sequence[str] | Mapping[str, Any] = ()
    sheet: str | int | Sequence[str | int] | None = None
    sep: str | None = None
    decimal: str | None = None
    missing: str | float | Sequence[str | float] = ()
    success: str | float | None = None
    encoding: str | None = None
    header: int | None = None
    rows: str | tuple[int | None, int | None] | None = None
    qualifier: str | None = None
    units: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"A file's path must be text or a Path, but it is {self.path!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", but it is "{self.decimal}".')
        if self.date_format is not None and "%" not in str(self.date_format):
            raise InputError(f'--date-format must be a pattern such as "%d/%m/%Y", but it is "{self.date_format}".')
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise InputError(f"--header must be a row number, or 0 for none, but it is {self.header!r}.")

    def refuse(self, options: Sequence[str], kind: str) -> None:
        """Raise if any of these options is set, since they mean nothing for this kind of file."""
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"--{option} has no effect on {kind}.")
