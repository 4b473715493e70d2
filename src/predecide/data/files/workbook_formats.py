"""The cells of each kind of workbook. An error, or a formula with no result, comes as text and never as a blank.

calamine reads the binary formats. In the others it cannot tell such a formula from a blank, nor find the merged cells
of an OpenDocument sheet.
"""

import datetime
import io
import re
import zipfile
from collections.abc import Callable
from functools import cache, partial
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

from predecide.core.errors import InputError

MOST_UNZIPPED = 250 * 10**6  # bytes
MOST_CELLS = 5 * 10**7  # from A1 to the last row and column in use
STRICT = rb"purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/(main|relationships)"
OFFICE, TABLE, TEXT = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text"))

Values = dict[tuple[int, int], Any]  # by row and column, from 1
Contents = tuple[Values, list[tuple[int, int, int, int]]]  # with the top, left, bottom and right of each merged cell


class Tab(NamedTuple):
    is_visible: bool
    read: Callable[[], Contents]


class Code(str):
    """A number that is shown with leading zeros, such as 007."""


def check_size(title: str, height: int, width: int) -> None:
    if height * width > MOST_CELLS:
        raise InputError(
            f'Sheet "{title}" spans {height:,} rows by {width:,} columns, and the limit is {MOST_CELLS:,} cells. '
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )


def open_book(stream: BinaryIO) -> dict[str, Tab]:
    """Its sheets by title."""
    if stream.read(2) != b"PK":
        return _binary(stream)
    archive = zipfile.ZipFile(stream)
    if (unzipped := sum(part.file_size for part in archive.infolist())) > MOST_UNZIPPED:
        raise ValueError(f"it unzips to {unzipped // 10**6:,} MB, and the limit is {MOST_UNZIPPED // 10**6} MB")
    if "content.xml" in archive.namelist():
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{TABLE}table")
        return {table.attrib[f"{TABLE}name"]: Tab(True, partial(_open_document_sheet, table)) for table in tables}
    return _binary(stream) if "xl/workbook.bin" in archive.namelist() else _xlsx(archive, stream)


def _binary(stream: BinaryIO) -> dict[str, Tab]:
    import python_calamine as calamine

    stream.seek(0)
    book = calamine.load_workbook(stream)

    def read(title: str) -> Contents:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        values = {
            (row, column): value.value if isinstance(value, calamine.CellError) else "=" if value == "" else value
            for row, cells in enumerate(rows, 1)
            for column, value in enumerate(cells, 1)
            if value is not None
        }
        return values, [(a + 1, b + 1, c + 1, d + 1) for (a, b), (c, d) in sheet.merged_cell_ranges or ()]

    return {
        each.name: Tab(each.visible == calamine.SheetVisibleEnum.Visible, partial(read, each.name))
        for each in book.sheets_metadata
    }


def _xlsx(archive: zipfile.ZipFile, stream: BinaryIO) -> dict[str, Tab]:
    import openpyxl

    outline = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    if re.search(STRICT, outline):  # the same format under other namespaces
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as usual:
            for name in archive.namelist():
                usual.writestr(name, re.sub(STRICT, rb"schemas.openxmlformats.org/\1/2006/\2", archive.read(name)))
    # Programs that cannot calculate store 0 for each formula, and ask the spreadsheet to work them out.
    is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', outline) is not None
    book = openpyxl.load_workbook(stream, read_only=True, keep_links=False)
    return {
        sheet.title: Tab(sheet.sheet_state == "visible", partial(_xlsx_sheet, sheet, is_stale))
        for sheet in book.worksheets
    }


def _xlsx_sheet(sheet: Any, is_stale: bool) -> Contents:
    """Through the parser behind openpyxl's sheets, which would take a pass each for formulas and results."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> Any:
            cell, formula = super().parse_cell(element), element.find(FORMULA_TAG)
            if formula is not None and element.get("t", "n") == "n":
                result = element.findtext(VALUE_TAG)
                if not result or (is_stale and result == "0"):
                    cell["value"] = f"={formula.text or ''}"
            return cell

    @cache
    def digits(style: int) -> int:
        shown = ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format
        return len(shown) if set(shown) == {"0"} else 0

    book, values = sheet.parent, Values()
    with sheet._get_source() as source:
        parser = Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for cell in (cell for _, row in parser.parse() for cell in row if cell["value"] is not None):
            value, length = cell["value"], digits(cell["style_id"] or 0)
            is_code = length > 1 and type(value) in (int, float) and value % 1 == 0
            values[cell["row"], cell["column"]] = Code(f"{int(value):0{length}}") if is_code else value
    merges = parser.merged_cells.mergeCell if parser.merged_cells else ()
    return values, [(each.min_row, each.min_col, each.max_row, each.max_col) for each in merges]


def _open_document_sheet(table: ElementTree.Element) -> Contents:
    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{TABLE}number-{what}", 1))

    values, merges, top = Values(), [], 1
    for row in table.iter(f"{TABLE}table-row"):
        bottom, left = top + count(row, "rows-repeated"), 1
        for cell in row:
            right = left + count(cell, "columns-repeated")
            if (value := _open_document_value(cell)) is not None:
                check_size(table.attrib[f"{TABLE}name"], bottom, right)
                values |= {(down, across): value for down in range(top, bottom) for across in range(left, right)}
            if (height := count(cell, "rows-spanned")) * (width := count(cell, "columns-spanned")) > 1:
                merges.append((top, left, top + height - 1, left + width - 1))
            left = right
        top = bottom
    return values, merges


def _open_document_value(cell: ElementTree.Element) -> Any:
    if (number := cell.get(f"{OFFICE}value")) is not None:
        return float(number)
    if date := cell.get(f"{OFFICE}date-value"):
        return datetime.datetime.fromisoformat(date)
    if span := re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", cell.get(f"{OFFICE}time-value", "")):
        return datetime.timedelta(hours=int(span[1]), minutes=int(span[2]), seconds=float(span[3]))
    if flag := cell.get(f"{OFFICE}boolean-value"):
        return flag == "true"
    if paragraphs := cell.findall(f"{TEXT}p"):
        return "\n".join("".join(each.itertext()) for each in paragraphs) or None
    return "=" + formula.partition("=")[2] if (formula := cell.get(f"{TABLE}formula")) else None
