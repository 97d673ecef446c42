"""A layout: all that is needed to read a table, as plain data that can be saved and edited."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Annotated, Any, Literal, Self

import msgspec

from metering.importing.formats.options import SETTINGS, UNITS, FormatError, counted, listed, quoted
from metering.readings import CHANNELS, StoredSeries

# Each role, with its words on the page.
ROLES = {
    "ignore": "Not read",
    "meter": "Meter id",
    "value": "Values",
    "date": "Date, or date and time",
    "time": "Time of day",
    "end-date": "End date, or date and time",
    "end-time": "End time of day",
    "year": "Year",
    "month": "Month",
    "minute": "Minute of the hour",
    "offset": "Offset from UTC",
    "zone": "Time zone",
    "length": "Length of the interval",
    "interval": "Number of the interval",
    "direction": "Direction",
    "register": "Register",
    "label": "Name of the series",
    "commodity": "What is measured",
    "note": "Note that may name a direction",
    "unit": "Unit",
    "quality": "Quality",
    "estimated": "Estimated, yes or no",
    "total": "Check: the row's total",
    "counter": "Check: cumulative register",
}
STAMP_ROLES = ("year", "month", "date", "time", "minute", "offset")  # in the order they are read
END_ROLES = ("end-date", "end-time")
LABEL_ROLES = ("direction", "register", "label", "commodity", "note", "unit")  # surest first
LABEL_MEANINGS = (*CHANNELS, "ignore")
_ONCE = (*STAMP_ROLES, *END_ROLES, "meter", "zone", "length", "interval")
MAX_LAYOUT_CHARACTERS = 4_000_000

Text = Annotated[str, msgspec.Meta(max_length=128)]


class ColumnRole(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one column holds. Columns of values with the same meter, channel and interval add up."""

    number: Annotated[int, msgspec.Meta(ge=1)]
    heading: str = ""
    role: str = "ignore"
    meter: Text = ""  # in a table with a column per meter
    channel: str = ""
    register: Text = ""
    unit: str = ""
    interval: Annotated[int, msgspec.Meta(ge=0, le=1500)] = 0  # in a row per day, from 1
    carried: bool = False  # an empty cell stands for the one above it
    labels: dict[str, str] = {}  # what cells mean, where the vocabulary does not say

    @property
    def name(self) -> str:
        """That of the column in a grid's batches."""
        return str(self.number - 1)

    @property
    def label(self) -> str:
        return self.heading or f"column {self.number}"

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class Layout(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where a table is, what its columns hold, and how it writes times and numbers.

    The fields from `stamp` to `encoding` mean what the `Options` of the same names do.
    """

    separator: Literal["", "\t", ";", "|", ","] = ""
    headings_line: Annotated[int, msgspec.Meta(ge=0)] = 0  # 0 if there are no headings
    first_line: Annotated[int, msgspec.Meta(ge=1)] = 1  # of readings
    stamp: str = ""
    unit: str = ""
    date_order: str = ""
    timezone: Text = ""
    values: str = ""
    decimal: str = ""
    minutes: Annotated[int, msgspec.Meta(ge=1, le=1440)] | None = None
    long_steps: str = ""
    channel: str = ""
    production: str = ""
    sheet: Text = ""
    encoding: Text = ""
    meter_from: str = ""  # the label of the meter's id above the table; see `preamble`
    direction_above: bool = False  # the lines above the table, or above a section, give it
    ranges: bool = False  # a time is written with its end, as in 07:00-07:30
    midnight_ends_date: bool = False  # 00:00 is written for 24:00
    first_interval: Literal[0, 1] = 1  # the number of a day's first interval
    tariff_registers: bool = False  # a label's tariff is a register, not the price at that time
    columns: tuple[ColumnRole, ...] = ()

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def having(self, *roles: str) -> list[ColumnRole]:
        """The columns with these roles, in the order of the roles."""
        return [column for role in roles for column in self.columns if column.role == role]

    def one(self, role: str) -> ColumnRole | None:
        return next(iter(self.having(role)), None)

    def with_columns(self, *changed: ColumnRole) -> Self:
        by_number = {column.number: column for column in (*self.columns, *changed)}
        return self.but(columns=tuple(by_number.values()))

    @property
    def by_day(self) -> bool:
        """Whether a row holds a day, and a column one of its intervals."""
        return any(column.interval for column in self.having("value"))

    @property
    def summary(self) -> str:
        """Which files it fits."""
        headings = [column.heading for column in self.columns if column.heading]
        return listed(headings, 5) or f"{counted(len(self.columns), 'column')} with no headings"

    def check(self) -> Self:
        """The layout itself, if a table could be read with it."""
        for name in SHARED:
            _check_choice(name, getattr(self, name), SETTINGS[name].choices)
        if [column.number for column in self.columns] != [*range(1, len(self.columns) + 1)]:
            raise FormatError("A layout lists every column, numbered from 1.")
        for column in self.columns:
            _check_choice(f"role of {column.label}", column.role or "?", ROLES)
            _check_choice(f"channel of {column.label}", column.channel, CHANNELS)
            _check_choice(f"unit of {column.label}", column.unit, UNITS)
            for cell, means in column.labels.items():
                _check_choice(f"meaning of {quoted(cell)}", means, LABEL_MEANINGS)
        for role in _ONCE:
            if len(self.having(role)) > 1:
                raise FormatError(f"Only one column can have the role “{ROLES[role]}”.")
        for role in ("date", "value"):
            if not self.having(role):
                raise FormatError(f"No column has the role “{ROLES[role]}”.")
        values = self.having("value")
        if self.by_day and not all(column.interval for column in values):
            raise FormatError("In a row per day, every column of values needs its interval.")
        if self.one("meter") and any(column.meter for column in values):
            raise FormatError("Meters are named either in a column of ids or above their values.")
        return self

    def as_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    def as_text(self) -> str:
        return msgspec.toml.encode(self).decode()

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        try:
            return msgspec.convert(stored, cls)
        except msgspec.ValidationError as error:
            raise FormatError(f"This is not a layout: {error}.") from None

    @classmethod
    def from_text(cls, text: str) -> Self:
        if len(text) > MAX_LAYOUT_CHARACTERS:
            raise FormatError(f"A layout may have {MAX_LAYOUT_CHARACTERS:,} characters.")
        try:
            return msgspec.toml.decode(text, type=cls).check()
        except msgspec.DecodeError as error:
            raise FormatError(f"This is not a layout: {error}.") from None


# What both a layout and an option can say. The option wins.
SHARED = tuple(
    name
    for name in Layout.__struct_fields__
    if name in SETTINGS.keys() - {"columns", "headings_line"}
)


def _check_choice(name: str, value: object, choices: Any) -> None:
    if value and choices and value not in choices:
        raise FormatError(f"The {name} must be one of {', '.join(choices)}, not {quoted(value)}.")


class Sample(msgspec.Struct, frozen=True):
    """A table's first rows and the layout proposed for them, for its owner to check."""

    file: str
    signature: str  # of its headings
    layout: Layout
    above: list[list[str]]
    rows: list[list[str]]
    cells: dict[int, list[str]]  # the few distinct cells of each column of text, by its number
    kept_as: str = ""  # the name of the stream's layout that was used
    recalled: dict[str, str] = {}  # the remembered answers that were used
    answers: dict[str, str] = {}  # those to remember for the next file with these headings

    def as_json(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return msgspec.convert(stored, cls, str_keys=True)


@dataclass(frozen=True)
class Known:
    """What a stream knows that bears on reading a file."""

    zone: tzinfo
    layouts: Mapping[str, Layout] = field(default_factory=dict)  # by name
    answers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by headings' signature
    # The series that these meters have between two instants.
    stored: Callable[[list[str], int, int], list[StoredSeries]] = lambda meters, first, last: []
