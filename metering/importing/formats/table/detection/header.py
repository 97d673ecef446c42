"""Finds a table's headings below whatever a portal writes above them, and reads that preamble."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from metering.importing.formats.layout import ColumnRole
from metering.importing.formats.numbers import is_number, unit_in
from metering.importing.formats.options import FormatError, listed, quoted
from metering.importing.formats.table.datetimes import clock_minutes, is_date
from metering.importing.formats.table.grids import Grid
from metering.importing.formats.table.preamble import TIME_TAGS
from metering.importing.formats.vocabulary import BLANKS, QUANTITY, Meaning, fold, meaning

_BARE_DATE = re.compile(r"\d{4,19}(?:[.,]\d+)?")  # a year, a serial day, or seconds since 1970
_DATE_COLUMNS = 40  # dates are looked for this far from either side


@dataclass(frozen=True, eq=False)
class Column:
    """A column's heading and first cells, which are all that its role is judged by."""

    index: int
    heading: str
    rows: list[str]  # its cells in the first rows

    @cached_property
    def cells(self) -> list[str]:
        """Those that are not blank."""
        return [cell for cell in self.rows if fold(cell) not in BLANKS]

    @cached_property
    def filled(self) -> list[str]:
        """`rows`, with each empty cell standing for the one above it."""
        above = ""
        return [above := cell or above for cell in self.rows]

    @cached_property
    def holds_fractions(self) -> bool:
        return self.holds == "number" and any(re.search(r"[.,]\d*[1-9]0*$", c) for c in self.cells)

    @property
    def label(self) -> str:
        return self.heading or f"column {self.index + 1}"

    @property
    def meaning(self) -> Meaning:
        return meaning(self.heading)

    @property
    def wording(self) -> Meaning:
        """That of the heading without its digits, for "B1" to "B24" are no export registers."""
        return meaning(re.sub(r"\d", "", self.heading))

    @cached_property
    def unit(self) -> str:
        """That of the heading, or else of the cells, as in "0.4 kWh"."""
        in_cells = {meaning(unit_in(cell)).unit for cell in self.cells[:20]} - {""}
        return self.meaning.unit or (in_cells.pop() if len(in_cells) == 1 else "")

    @property
    def is_quantity(self) -> bool:
        return bool(self.unit) or self.meaning.has(*QUANTITY)

    @cached_property
    def holds(self) -> str:
        """What most cells are: date, clock, number or text; nothing if all are blank."""
        step = len(self.cells) // 20 + 1
        kinds = Counter(map(_kind, self.cells[::step]))
        if kinds["number"] and kinds["text"] <= kinds["number"]:
            del kinds["text"]
        return kinds.most_common(1)[0][0] if kinds else ""


@dataclass(frozen=True)
class Header:
    line: int  # of the main headings; 0 if there are none
    skip: int  # rows before the data
    columns: list[Column]
    preamble: list[list[str]]

    @property
    def headed(self) -> bool:
        return self.line > 0

    def of(self, column: ColumnRole) -> Column:
        return self.columns[column.number - 1]

    def all_named(self, name: str) -> list[Column]:
        """As `named`, or the columns in a range of numbers such as "3-50"."""
        ends = re.fullmatch(r"(\d+)-(\d+)", name)
        if not ends or any(column.heading == name for column in self.columns):
            return [self.named(name)]
        low, high = sorted(self.named(end, by_heading=False).index for end in ends.groups())
        return self.columns[low : high + 1]

    def named(self, name: str, *, by_heading: bool = True) -> Column:
        """The column with this heading, or else with this number."""
        found = [c for c in self.columns if by_heading and fold(c.heading) == fold(name)]
        if len(found) > 1:
            numbers = " or ".join(str(column.index + 1) for column in found[:6])
            raise FormatError(
                f"Several columns are headed {quoted(name)}. Give its number: {numbers}."
            )
        if found:
            return found[0]
        if name.isdecimal() and 0 < int(name[:9]) <= len(self.columns):
            return self.columns[int(name) - 1]
        headings = listed([column.label for column in self.columns], 12)
        raise FormatError(f"No column is headed {quoted(name)}. The headings are {headings}.")

    def tables(self) -> list[list[Column]]:
        """The columns, split where a heading of dates comes again above other dates."""
        dates = [column for column in self.columns if column.holds == "date" and column.heading]
        again = [c for c in dates if c.heading == dates[0].heading]
        valued = all(
            any(c.holds == "number" for c in self.columns[a.index + 1 : b.index])
            for a, b in pairwise(again)
        )
        if not valued or all(column.rows == again[0].rows for column in again):
            return [self.columns]
        edges = [0, *(column.index - again[0].index for column in again[1:]), len(self.columns)]
        return [self.columns[low:high] for low, high in pairwise(edges)]


def _kind(cell: str) -> str:
    if is_number(cell) and cell.count(".") < 2:
        return "number"
    if is_date(cell):
        return "date"
    if clock_minutes(cell) is not None:
        return "clock"
    is_code = re.fullmatch(r"\d\.\d\d?\.\d", cell)  # such as 1.8.0
    return "number" if is_number(cell) and not is_code else "text"


def _date_column(row: list[str]) -> int | None:
    near = (i for i in range(len(row)) if min(i, len(row) - i) < _DATE_COLUMNS)
    return next((i for i in near if is_date(row[i])), None)


def find_header(grid: Grid) -> Header | None:
    """None if the grid holds no table of readings, with or without headings."""
    if not (data := _first_data(grid.top)):
        return header_at(grid, 0)
    rows, (first, at) = grid.top, data

    def score(r: int) -> tuple[bool, int, int]:
        filled = sum(map(bool, rows[r]))
        return filled > 1 and meaning(rows[r][at]).has(*TIME_TAGS), filled, r

    above = [r for r in range(first) if any(rows[r][1:]) and _date_column(rows[r]) is None]
    above = [r for r in above if not is_number(rows[r][at])][-5:]
    main = max(above, key=score, default=None)
    if main is None or not (score(main)[0] or score(main)[1] >= sum(map(bool, rows[first])) / 2):
        return header_at(grid, 0)
    return _header(grid, main, first, at)


def header_at(grid: Grid, line: int) -> Header | None:
    """The table whose headings are on this line, or that has none if it is 0."""
    rows = grid.top
    if line >= len(rows):
        return None
    first, at = _first_data(rows[line:]) or (None, 0)
    if first is None:  # the times may be bare numbers
        numbers = [r for r, row in enumerate(rows[line:]) if sum(map(is_number, row)) > 1]
        if len(numbers) < 2:
            return None
        first = numbers[0]
    skip = line or first
    headings = rows[line - 1] if line else [""] * len(rows[0])
    body = [row for row in rows[skip:] if any(char.isdigit() for char in row[at])] or rows[skip:]
    width = max(i for row in (headings, *body) for i, cell in enumerate(row) if cell) + 1
    columns = [Column(i, headings[i], [row[i] for row in body]) for i in range(width)]
    return Header(
        line, skip, columns, [row for row in rows[: line - 1 if line else first] if any(row)]
    )


def _first_data(rows: list[list[str]]) -> tuple[int, int] | None:
    """The first row of readings, and the column of its date."""
    dated = [_date_column(row) for row in rows]
    data = {
        r: at
        for r, at in enumerate(dated)
        if at is not None and any(is_number(cell) for i, cell in enumerate(rows[r]) if i != at)
    }
    if len(data) < len(rows) / 2:
        data = max(data, _bare_dates(rows, dated), key=len)
    if not data:  # perhaps the first values are all blank
        data = {r: at for r, at in enumerate(dated) if at is not None and len(rows[r]) > 1}
    if not data:
        return None
    places = Counter(reversed(data.values()))  # a tie goes to the lower rows
    at = places.most_common(1)[0][0]
    return next(r for r, place in data.items() if place == at), at


def _bare_dates(rows: list[list[str]], dated: list[int | None]) -> dict[int, int]:
    """Rows with a plain number for a date, which only a heading can tell from any other number."""
    for r, row in enumerate(rows[:-1]):
        for at, cell in enumerate(row[:_DATE_COLUMNS]):
            if (
                dated[r] is None
                and any(row[1:])
                and not is_number(cell)
                and is_time_heading(meaning(cell))
            ):
                below = [i for i in range(r + 1, len(rows)) if any(rows[i])]
                found = [i for i in below if _BARE_DATE.fullmatch(rows[i][at])]
                if len(found) > len(below) / 2 and found[0] <= below[0] + 2:
                    return dict.fromkeys(found, at)
    return {}


def is_time_heading(found: Meaning) -> bool:
    others = ("other", "id", "minutes", "seconds") if not found.has("time") else ("other",)
    return found.has(*TIME_TAGS) and not (found.has(*others) or found.unit or found.channel)


def _header(grid: Grid, main: int, first: int, at: int) -> Header:
    rows = grid.top
    headings, skip, top = rows[main], main + 1, main
    for r in range(main + 1, first):  # a row of units, or the second row of the headings
        if any(is_number(cell) or is_date(cell) for cell in rows[r]):
            break
        skip = r + 1
        if any(rows[r][1:]) or not at:
            below = [cell if re.search(r"\w", cell) else "" for cell in rows[r]]
            headings = _joined(headings, below) if any(below[1:]) else headings
    if main and _is_group_row(rows[main - 1], headings, at):
        top, headings = main - 1, _joined(rows[main - 1], headings)

    numbers = (i for i, cell in enumerate(rows[first]) if i > at and _kind(cell) == "number")
    side = next(numbers, at + 1)
    headings = headings[:side] + _with_ids(headings[side:], rows[max(0, first - 8) : first], side)
    dated = (row for row in rows[skip:first] if is_date(row[at]))  # beside another table's rows
    body = [*dated, *(row for row in rows[first:] if any(char.isdigit() for char in row[at]))]
    width = max(at, *(i for i, heading in enumerate(headings) if heading)) + 1
    width = max(width, *grid.widths[main : main + 1], 0)  # notes may stand under empty headings
    columns = [Column(i, headings[i], [row[i] for row in body]) for i in range(width)]
    return Header(main + 1, skip, columns, [row for row in rows[:top] if any(row)])


def _with_ids(headings: list[str], above: list[list[str]], side: int) -> list[str]:
    """The headings of the values; or, if these are alike and a row `above` gives each column a
    meter's id, that id with the unit and the direction from the other rows."""
    count = sum(map(bool, headings))
    if len({meaning(heading).tags for heading in headings[:count]}) == count:
        return headings

    def words(cell: str) -> str:
        found = meaning(cell)
        if found.strange:
            return ""
        return cell if found.has("other") else f"{found.channel} {found.unit}"

    places = range(side, side + count)
    for row in above:
        numbered = all(re.search(r"\d", row[i]) for i in places)
        if numbered and meaning(row[0]).has("meter", "point"):
            said = (" ".join([row[i], *(words(cells[i]) for cells in above)]) for i in places)
            return [" ".join(dict.fromkeys(text.split())) for text in said] + headings[count:]
    return headings


def _is_group_row(row: list[str], headings: list[str], at: int) -> bool:
    """Whether the row above the headings completes them, as "Import, Export" does "kWh, kWh"."""
    named = [heading for heading in headings if heading]
    repeated = len(set(named)) < len(named)
    directions = not row[0] and any(meaning(cell).channel or meaning(cell).unit for cell in row)
    return any(row[at + 1 :]) and not any(map(is_date, row)) and (repeated or directions)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """A merged cell's text stands in the first of its columns only."""
    joined, group = [], ""
    for above, below in zip(upper, lower, strict=True):
        group = above or (group if below else "")
        joined.append(f"{group} {below}".strip())
    return joined
