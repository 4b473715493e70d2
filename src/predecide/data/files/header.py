"""Finding the header. The columns that the user named say where it is; without them, its shape does."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import median_low

from predecide.core.errors import InputError, listed, unknown_name
from predecide.data.files.body import COMMENT, Row, cell_at, is_value, span
from predecide.data.files.sheets import HEAD, Sheet
from predecide.data.files.units import is_unit

POSITION = re.compile(r"@([1-9]\d{0,5})")
# What stands under a name, besides a unit: a remark in brackets, or the field width of a USGS file.
ANNOTATION = re.compile(r"[(\[]\D.*[)\]]|\d+[sdn]|units?|einheit|text|pcs", re.IGNORECASE)
# What people write in place of a value. A row with these words is data, and not a second row of names.
EXCUSE = re.compile(
    r"(?i)\b(not?|none|null|missing|lost|absent|unknown|pending|error|failed|below|above|under|over|less|more|trace"
    r"|approx\w*|about|non\W?detect\w*|b[dq]l|lo[dq]|tntc)\b|^[#=<>]"
)
SAMPLE = 20  # rows under a header from which its columns are judged


@lru_cache(maxsize=2**12)
def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True, eq=False)
class Header:
    """The column names that begin in row `number` of a sheet, counted from 1. Row 0 means that there are none."""

    sheet: Sheet
    number: int

    def _rows_after(self, number: int) -> list[tuple[int, Row]]:
        return [(at, row) for at, row in enumerate(self.sheet.head[number:], number + 1) if any(row)][:SAMPLE]

    @cached_property
    def _block(self) -> dict[int, Row]:
        """Its rows by number: the first, and those under it that hold more names or units."""
        if not self.number:
            return {0: [""] * len(self._rows_after(0)[0][1])}
        block = {self.number: self.sheet.head[self.number - 1]}
        below = self._rows_after(self.number)
        data = [row for _, row in below if any(map(is_value, row))]
        for number, row in below:
            if not _continues(row, list(block.values()), data):
                break
            block[number] = row
        return block

    @cached_property
    def second_names(self) -> int | None:
        """The number of a row under the header that names the columns again, at more length."""
        below = self._rows_after(max(self._block))
        return below[0][0] if self.number and below and _has_names(below[0][1], [row for _, row in below[1:]]) else None

    @property
    def end(self) -> int:
        return self.second_names or max(self._block)

    @property
    def cells(self) -> Row:
        return self._block[self.number]

    @cached_property
    def below(self) -> list[Row]:
        """The first rows of data."""
        return [row for _, row in self._rows_after(self.end)]

    @cached_property
    def _aliases(self) -> list[list[str]]:
        """What each column answers to: each of its cells, and all of them joined."""
        stacks = [[cell_at(row, place) for row in self._block.values()] for place in range(len(self.cells))]
        aliases = [[*filter(None, stack), " ".join(filter(None, stack))] if any(stack) else [] for stack in stacks]
        if aliases and aliases[0] and COMMENT.match(first := aliases[0][0]) and first.strip("# "):
            aliases[0].insert(0, first.lstrip("# "))
        return aliases

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(alias for aliases in self._aliases for alias in set(aliases))

    def name_at(self, place: int) -> str:
        """A name that only this column has."""
        return next((alias for alias in self._aliases[place] if self._uses[alias] == 1), f"@{place + 1}")

    @cached_property
    def names(self) -> list[str]:
        """Those of the columns that have a name or a value."""
        return [
            self.name_at(place)
            for place, aliases in enumerate(self._aliases)
            if aliases or any(cell_at(row, place) for row in self.below)
        ]

    def places(self, name: str) -> list[int]:
        """Every column of that name. Letter case counts only where it tells columns apart."""
        each = list(enumerate(self._aliases))
        position = POSITION.fullmatch(name)
        return (
            [place for place, aliases in each if name in aliases]
            or [place for place, aliases in each if folded(name) in map(folded, aliases)]
            or ([int(position[1]) - 1] if position and int(position[1]) <= len(each) else [])
        )

    def place(self, name: str) -> int:
        places = self.places(name)
        if not places:
            hint = "" if name.isascii() or self.sheet.title else " If their letters look wrong, give --encoding."
            if len(self.cells) == 1 and " " in self.cells[0]:
                hint += " If that is several columns, give --sep."
            raise InputError(f"{unknown_name('column', name, self.names)}{hint}")
        if len(places) > 1:
            positions = listed(f"@{place + 1}" for place in places)
            raise InputError(f'{len(places)} columns are named "{name}". Choose one by its position: {positions}.')
        return places[0]

    def has_values_under(self, names: Sequence[str]) -> bool:
        """Whether data follow at once, as they do not after a title that repeats a name."""
        places = [place for name in names for place in self.places(name)]
        return len(self.below) > 1 and all(any(is_value(cell_at(row, at)) for at in places) for row in self.below[:2])

    @property
    def has_values(self) -> bool:
        return any(is_value(cell) for row in self.below for cell in row)

    def merit(self) -> tuple[bool, int, bool]:
        """How much like a table the sheet looks under it."""
        alike = sum(len(row) == len(self.cells) for row in self.below)
        is_split = span(self.cells) > 1 and 2 * sum(len(row) > 1 for row in self.below) >= len(self.below)
        has_words = not all(map(is_value, filter(None, self.cells)))
        return has_words, is_split * (1 + alike * self.has_values), self.has_values


def _continues(row: Row, above: Sequence[Row], data: Sequence[Row]) -> bool:
    """Whether a row is more of the header. If in doubt it is data, where its text will be an error and not be lost."""
    if not data or any(map(is_value, row)):
        return False
    filled = [place for place, cell in enumerate(row) if cell]
    words = [cell for cell in row if cell.strip("-")]
    over_values = [place for place in filled if any(is_value(cell_at(each, place)) for each in data)]
    return bool(over_values) and (
        (bool(words) and all(ANNOTATION.fullmatch(word) or (is_unit(word) and word != row[0]) for word in words))
        or any(not any(cell_at(each, place) for each in above) for place in over_values)
        or (len(over_values) > 1 and not row[0] and all(each[0] for each in data))
    )


def _has_names(row: Row, data: Sequence[Row]) -> bool:
    """Whether a row has different words over all the columns of values, and over the labels nothing like them."""
    columns = [[cell for each in data if (cell := cell_at(each, place))] for place in range(span(row))]
    if len(columns) < 2 or len(data) < 2 or any(map(is_value, row)) or not all(row[: len(columns)]):
        return False
    names = [row[place] for place, cells in enumerate(columns) if cells and all(map(is_value, cells))]
    is_unlike = [
        _form(row[place]) not in map(_form, cells) for place, cells in enumerate(columns) if row[place] not in names
    ]
    are_words = all(re.search(r"[^\W\d]{3}", name) and not EXCUSE.search(name) for name in names)
    return bool(names) and are_words and len(set(names)) == len(names) and (len(names) > 1 or all(is_unlike))


def _form(label: str) -> str:
    """A label with each word as "a" and each number as "0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", label))


def _likeliest(sheet: Sheet) -> Header:
    """The fullest row of words before the values begin, or else the first row that is as wide as the table."""
    filled = {number: row for number, row in enumerate(sheet.head[: HEAD // 2], 1) if any(row)}
    rows = {number: row for number, row in filled.items() if not COMMENT.match(row[0])} or filled
    if not rows:
        return Header(sheet, next(number for number, row in enumerate(sheet.head, 1) if any(row)))
    width = median_low(map(span, rows.values()))
    wide = [number for number, row in rows.items() if span(row) >= width and 2 * sum(map(bool, row)) >= width]
    worded, run, seen = [], 0, 0
    for number in wide:
        run = run + 1 if any(map(is_value, rows[number])) else 0
        if not run:
            worded.append(number)
        else:
            seen = len(worded)
        if run > 3:
            break

    def rank(number: int) -> tuple[int, int]:
        return sum(map(bool, rows[number])), sum(above not in filled for above in range(1, number))

    first = min(wide or rows)
    above = rows.get(first - 1, [])
    is_short_header = span(above) > 1 and not any(map(is_value, above)) and len(above) < len(rows[first])
    return Header(sheet, max(worded[:seen], key=rank, default=first - is_short_header))


def _holding(guess: Header, names: Sequence[str]) -> Header | None:
    """The header on the same sheet that has all the names. Rather than the guess, an earlier one with data under it."""
    wanted = set(map(folded, names))
    found = []
    for number, row in enumerate(guess.sheet.head, 1):
        if number == guess.number or any(wanted & {folded(cell), folded(cell.lstrip("# "))} for cell in row):
            header = guess if number == guess.number else Header(guess.sheet, number)
            if all(map(header.places, names)) and _may_replace(guess, header):
                if header is guess or (header.end != guess.end and header.has_values_under(names)):
                    return header
                found.append(header)
    return found[0] if found else None


def _may_replace(guess: Header, other: Header) -> bool:
    """A name may also turn up as a title above the header, or as a label in the data."""
    if other.number <= guess.number:
        return span(other.cells) > 1 or span(guess.cells) == 1 or any(span(row) == 1 for row in other.below[:1])
    is_set_off = not any(guess.sheet.head[other.number - 2]) or span(other.cells) > span(guess.cells)
    return is_set_off or (not any(map(is_value, other.cells)) and other.has_values)


def _guesses(sheets: Sequence[Sheet], number: int | None) -> list[Header]:
    """A header for each sheet, the most convincing first."""
    sheets = [sheet for sheet in sheets if any(map(any, sheet.head))]
    if not sheets:
        raise InputError("The file is empty.")
    if number is None:
        guesses = list(map(_likeliest, sheets))
    else:
        guesses = [
            Header(each, number) for each in sheets if not number or any(map(any, each.head[number - 1 : number]))
        ]
    if not guesses:
        raise InputError(f"--header must be a filled row among the first {HEAD}, but it is {number}.")
    return sorted(guesses, key=Header.merit, reverse=True)


def _on_one_sheet(headers: Sequence[Header], names: Sequence[str]) -> Header:
    """A sheet that only mentions the columns is no rival to the one that has their data."""
    rivals = [each for each in headers if each.has_values_under(names)] or [each for each in headers if each.below]
    if len(rivals) > 1:
        titles = listed(each.sheet.title for each in rivals)
        raise InputError(f"Several sheets have these columns: {titles}. Choose one with --sheet.")
    return (rivals or headers)[0]


def find_header(sheets: Sequence[Sheet], names: Sequence[str], number: int | None) -> Header:
    """The header that has these names, or else the likeliest, which will say what it lacks."""
    guesses = _guesses(sheets, number)
    if not names:
        return guesses[0]
    held = (_holding(each, names) if number is None else each for each in guesses)
    found = (header for header in held if header and all(map(header.places, names)))
    best = next(found, guesses[0])
    if best.sheet.title:
        best = _on_one_sheet([best, *found], names)
    for name in filter(POSITION.fullmatch, names if number is None else ()):
        if is_value(cell := best.cells[best.place(name)]):
            raise InputError(
                f'Row {best.number} has "{cell}" in column {name}, which may be a name or a value. '
                f"Give --header {best.number} if the row has names, or --header 0 if the file has none."
            )
    return best
