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
    headings, rows, hidden = table.excerpt(MOST_ROWS, END_ROWS)
    lines = _aligned([headings, *rows], gap="   ")
    if hidden:
        lines.insert(1 + table.before_gap(END_ROWS), f"... {hidden:,} more rows ...")
    return ["  " + line for line in lines]


def _aligned(rows: Sequence[Sequence[str]], *, gap: str) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in cells]
