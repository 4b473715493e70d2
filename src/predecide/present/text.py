"""A report as plain text."""

from collections.abc import Sequence

from predecide.present.report import Report, Table
from predecide.present.words import printable

MOST_ROWS = 40
END_ROWS = 8


def as_text(report: Report) -> str:
    paragraphs = [
        [printable(line) for line in report.answer],
        *(_table_lines(table) for table in report.tables),
        [printable(line) for line in report.notes],
        _aligned(report.footer(), gap="  "),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _table_lines(table: Table) -> list[str]:
    size, columns = len(table), table.headed_columns()
    shown = range(size) if size <= MOST_ROWS else [*range(END_ROWS), *range(size - END_ROWS, size)]
    rows = [[heading for heading, _ in columns], *([cells.text(row) for _, cells in columns] for row in shown)]
    lines = _aligned(rows, gap="   ")
    if size > MOST_ROWS:
        lines.insert(1 + END_ROWS, f"... {size - 2 * END_ROWS:,} more rows ...")
    return ["  " + line for line in lines]


def _aligned(rows: Sequence[Sequence[str]], *, gap: str) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in cells]
