"""What the lines above a table say: whose readings follow, and in which direction.

A file may repeat those lines, and its headings, for another meter or direction. Each such part
is a section.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from metering.importing.formats.layout import Layout
from metering.importing.formats.numbers import is_number
from metering.importing.formats.options import FormatError, listed, quoted
from metering.importing.formats.table.datetimes import is_date
from metering.importing.formats.vocabulary import Meaning, fold, meaning

TextRows = Sequence[Sequence[str]]

TIME_TAGS = ("date", "time", "start", "end", "year", "slot")
# `Layout.meter_from`, for an id that has no label.
OWN_LINE, VALUE_HEADING = "(a line of its own)", "(the heading of the values)"

_OWNER_TAGS = {"meter", "point", "owner"}
OBIS = re.compile(r"(?<![\d.])[12]\.(?:29|[589])\.\d\b")
_LONG_ID = re.compile(r"(?<!\w)(?:[A-Z]{2}(?=(?:[A-Z]*\d){10})[A-Z\d]{11,31}|\d{18})(?!\w)")
ID_IN_HEADING = re.compile(
    r"(?<![\w.])(?!(?:19|20)\d\d[01]\d[0-3]\d\b)[A-Z]{0,4}\d{7}[A-Z\d]*(?!\w)"
)


def labelled(rows: TextRows, wanted: Callable[[str], bool]) -> Iterator[tuple[str, list[str]]]:
    """Each wanted label, with what follows it in its cell, beside it and below it."""
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for i, cell in enumerate(row):
            label, _, rest = cell.replace("=", ":", 1).partition(":")
            if cell and wanted(label.strip()):
                beside = "".join(row[i + 1 : i + 2])
                yield label.strip(), [rest.strip(), beside, "".join(below[i : i + 1])]


def stated(rows: TextRows, *tags: str) -> list[str]:
    """The cells that stand beside or below a label with one of these tags."""
    found = labelled(rows, lambda label: meaning(label).has(*tags))
    return [cell for _, cells in found for cell in cells if cell]


def names_owner(found: Meaning) -> bool:
    return found.has(*_OWNER_TAGS) and found.tags <= {*_OWNER_TAGS, "id", "filler"}


def stated_meter(rows: TextRows, layout: Layout) -> str:
    """The id that `layout.meter_from` points to, or nothing."""
    if layout.meter_from == VALUE_HEADING:
        return _only({"".join(ID_IN_HEADING.findall(c.heading)) for c in layout.having("value")})
    if layout.meter_from == OWN_LINE:
        first = min(column.number for column in layout.columns if column.role != "ignore")
        for start in (first - 1, 0):  # of two tables side by side, each has its own lines
            if ids := {
                i for row in rows for i in _LONG_ID.findall("".join(row[start : start + 1]))
            }:
                return _only(ids)
        return ""
    ids = set()
    for _, (rest, beside, below) in labelled(
        rows, lambda text: fold(text) == fold(layout.meter_from)
    ):
        heads_column = not beside or bool(meaning(beside).tags)
        cell = (rest or (beside if _is_id(beside) or not heads_column else below)).strip("=\"'")
        ids |= {cell} if _is_id(cell) else set()
    return _only(ids)


def _only(ids: set[str]) -> str:
    return ids.pop() if len(ids) == 1 else ""


def _is_id(cell: str) -> bool:
    rounded = re.fullmatch(r"\d[.,]\d+E\+\d+", cell)
    return bool(re.fullmatch(r"[\w ./#*-]*\d[\w ./#*-]*", cell)) and not (is_date(cell) or rounded)


def stated_channel(rows: TextRows) -> str:
    """The direction of an OBIS code, or of a line such as "Measured quantity; Injection"."""
    codes = [meaning(code) for row in rows for cell in row for code in OBIS.findall(cell)]
    cells = map(meaning, stated(rows, "type", "channel"))
    plain = [cell for cell in cells if len(cell.tags - {"filler"}) == 1 and not cell.unknown]
    return _only({found.channel for found in codes or plain} - {""})


@dataclass
class Sections:
    """Follows the rows that have no date, and keeps the meter and direction that they last gave."""

    layout: Layout
    top: TextRows  # the file's lines down to its first reading
    meter: str = ""
    channel: str = ""

    def __post_init__(self) -> None:
        layout, values = self.layout, self.layout.having("value")
        above = self.top[: layout.headings_line - 1] if layout.headings_line else self.top
        self._above = [row for row in above if any(row)]
        self._before: Sequence[str] = ()
        self._one_series = len({value.channel for value in values}) == 1
        if layout.meter_from:
            self.meter = stated_meter(self._above, layout)
        if layout.direction_above:
            self.channel = stated_channel(self._above)

    def follow(self, row: Sequence[str], line: int) -> bool:
        """Take in a row with no date. True if it opens a section, and so holds no reading."""
        cells = [cell.replace("\xa0", " ").strip("\N{ZERO WIDTH NO-BREAK SPACE} ") for cell in row]
        layout, lines = self.layout, [self._before, cells]
        self._before = cells
        meter = channel = ""
        if layout.meter_from not in ("", VALUE_HEADING):
            meter = stated_meter([cells], layout) or stated_meter(lines, layout)
        elif not layout.one("meter"):
            self._require_same_owner(cells, line)
        words = [meaning(cell) for cell in cells if cell and not is_number(cell)]
        if any(word.has("total") for word in words) and not (
            any(map(OBIS.search, cells)) or cells in self.top
        ):
            return False
        if layout.direction_above:
            channel = stated_channel([cells]) or stated_channel(lines)
        headings = any(cells == [*written[: len(cells)]] for written in self.top)
        if self._one_series and self._heads_section(cells):
            headings, number = True, layout.having("value")[0].number
            if not layout.direction_above:
                channel = meaning(cells[number - 1]).channel
        self.meter, self.channel = meter or self.meter, channel or self.channel
        if headings or meter or channel:
            return True
        all_words = len(words) == sum(map(bool, cells)) > 1 and not any(map(is_date, cells))
        if all_words and any(word.has(*TIME_TAGS) and not word.unknown for word in words):
            raise FormatError(f"Line {line:,} starts a table with other headings. Split the file.")
        return False

    def _heads_section(self, cells: list[str]) -> bool:
        """Whether these are the headings again, perhaps for another direction."""
        directions = {"import", "consumption", "export", "generation"}
        [value, *more] = self.layout.having("value")
        return (
            not more
            and bool(meaning(cells[value.number - 1]).channel)
            and all(
                meaning(cell).tags - directions == meaning(column.heading).tags - directions
                for cell, column in zip(cells, self.layout.columns, strict=True)
            )
        )

    def _require_same_owner(self, row: Sequence[str], line: int) -> None:
        label, name = _owner(row)
        named = {first for same, first in map(_owner, self._above) if same == label}
        if name and named and name not in named:
            raise FormatError(
                f"Line {line:,} starts the readings of {quoted(name)}, after those of "
                f"{listed(sorted(named))}. Split the file, or give it a column of meter ids."
            )


def _owner(row: Sequence[str]) -> tuple[str, str]:
    """The label and the id in a row such as "Meter: A1" or "Account number,17"; else blanks."""
    label, _, rest = ":".join(filter(None, row)).replace("=", ":", 1).partition(":")
    if names_owner(meaning(label)):
        return label.strip(), rest.strip(": ").partition(":")[0].strip()
    return "", ""
