"""Which columns of a table say when a reading was taken, and how."""

import re
from dataclasses import dataclass, field, replace

from metering.importing.formats.layout import END_ROLES, STAMP_ROLES, Layout
from metering.importing.formats.options import AmbiguousError
from metering.importing.formats.table.datetimes import folded, is_range, minutes_in
from metering.importing.formats.table.detection.header import Column, Header, is_time_heading
from metering.importing.formats.table.detection.questions import Settler
from metering.importing.formats.table.detection.slots import counted_slots, find_slots, slot_minutes
from metering.importing.formats.table.preamble import stated
from metering.importing.formats.vocabulary import meaning
from metering.importing.formats.zones import zone_named


@dataclass
class Clock:
    stamp: list[Column] = field(default_factory=list)  # read together: date, time, offset
    end: list[Column] = field(default_factory=list)
    length: Column | None = None
    number: Column | None = None  # counts the intervals of a day
    zone_column: Column | None = None
    slots: set[int] = field(default_factory=set)  # in a row per day, the columns of its intervals

    def roles(self) -> dict[str, Column]:
        stamp = list(self.stamp)
        found = {"offset": stamp.pop()} if len(stamp) > 1 and stamp[-1].meaning.has("zone") else {}
        calendar = len(stamp) > 2 and stamp[0].meaning.has("year")
        found |= dict(zip(STAMP_ROLES[0 if calendar else 2 :], stamp, strict=False))
        found |= dict(
            zip(END_ROLES[not (self.end and _holds_dates(self.end[0])) :], self.end, strict=False)
        )
        rest = {"length": self.length, "interval": self.number, "zone": self.zone_column}
        return found | {role: column for role, column in rest.items() if column}

    @property
    def columns(self) -> set[int]:
        return {column.index for column in self.roles().values()}

    @property
    def times(self) -> list[tuple[str, ...]]:
        """When each of the first rows is, as it is written."""
        columns = [*self.stamp, *self.end, *filter(None, [self.number])]
        return list(zip(*(column.rows for column in columns), strict=True))


def is_daily(header: Header) -> bool:
    """Whether a table has one value a day, perhaps from 00:00 to 23:59."""
    clock = find_clock(header, "start")
    untimed = any(dates_only([c]) for c in header.columns if c.holds == "date")
    same_time = len({cell.partition(" ")[2] for cell in clock.stamp[0].cells}) == 1
    return untimed and same_time and len(clock.stamp) == 1 and not (clock.slots or clock.number)


def settle_clock(layout: Layout, header: Header, settler: Settler) -> Layout:
    """Add what the columns of times imply: their zone, and each column's interval of the day."""
    if (turned := _with_a_stamp(layout, header)) is not layout:
        layout, settler.options = turned, replace(settler.options, stamp="end")
    stamp = [header.of(column) for column in layout.having(*STAMP_ROLES)]
    if not layout.one("date"):
        raise AmbiguousError(roles="No column is set to hold the dates.")
    zone = settler.options.timezone or _stated_zone(stamp, header)
    layout = layout.but(
        timezone=zone or ("" if layout.one("zone") else settler.told("timezone")),
        ranges=any(is_range(column.cells[0]) for column in stamp if column.cells),
    )
    values = layout.having("value")
    if layout.by_day and layout.minutes:
        if layout.stamp:
            settler.stated("stamp", layout.stamp, f"The layout has each interval's {layout.stamp}")
        return layout.but(minutes=settler.options.minutes or layout.minutes)
    if not dates_only(stamp) or layout.one("interval") or any(value.meter for value in values):
        return layout
    columns = [header.of(value) for value in values]
    slots = find_slots(columns, settler.options.stamp or settler.remembered.get("stamp", "start"))
    if layout.by_day:  # numbered by the table's owner
        most = max(value.interval for value in values)
        minutes = settler.options.minutes or (slots and slots.minutes) or slot_minutes(most)
        if not minutes:
            raise AmbiguousError(minutes="The columns do not count a whole day.")
        return layout.but(minutes=minutes)
    if not slots or len(slots.numbers) < len(values):
        channels = [value.channel for value in values]
        if not (slots := counted_slots(columns, channels)):
            return layout
    elif slots.unsure:
        settler.open("stamp", "The times in the headings could start or end their intervals.", "")
    if slots.edge:
        settler.stated("stamp", slots.edge, f"The headings give each interval's {slots.edge}")
    numbered = (value.but(interval=slots.numbers[value.number - 1] + 1) for value in values)
    return layout.with_columns(*numbered).but(
        minutes=slots.minutes, stamp=slots.edge or settler.options.stamp
    )


def _with_a_stamp(layout: Layout, header: Header) -> Layout:
    """An end with no start is a stamp that marks the end."""
    date, ends = layout.one("date"), layout.having(*END_ROLES)
    lone_time = date and not layout.one("time") and dates_only([header.of(date)])
    if ends and (not date or (lone_time and not layout.one("end-date"))):
        return layout.with_columns(*(c.but(role=c.role.removeprefix("end-")) for c in ends)).but(
            stamp="end"
        )
    return layout


def heading_edge(layout: Layout) -> str:
    """start or end, if the columns of times say which their stamp marks."""
    if layout.ranges or layout.having(*END_ROLES):
        return "start"
    edges = (_edge(column.heading) for column in reversed(layout.having(*STAMP_ROLES)))
    return next(filter(None, edges), "")


def _edge(heading: str) -> str:
    edges = [tag for tag in ("start", "end") if meaning(heading).has(tag)]
    return edges[0] if len(edges) == 1 else ""


def find_clock(header: Header, stamp_option: str) -> Clock:
    columns = [c for c in header.columns if not c.meaning.has("other")] or header.columns
    clock = _stamps(columns)
    spare = [c for c in columns if c.index not in clock.columns]
    if dates_only(clock.stamp):
        numeric = [c for c in header.columns if c.holds in ("number", "")]
        if (slots := find_slots(numeric, stamp_option)) or (
            not header.headed and (slots := counted_slots(numeric[-24 * (len(numeric) // 24) :]))
        ):
            clock.slots = set(slots.numbers)
        else:
            clock.number = next(filter(_counts_intervals, spare), None)
        if clock.number and ":" in clock.stamp[0].cells[0] and len({*clock.number.cells}) == 1:
            clock.number = None  # a fleet's first rows, which really are all at midnight
    for column in spare:
        if column is clock.number or column.index in clock.slots or not column.cells:
            continue
        found = column.meaning
        if found.has("zone") and not found.tariff:
            if zone_named(column.cells[0]) and "/" in column.cells[0]:
                clock.zone_column = column
            elif zone_named(column.cells[0]) or re.fullmatch(r"[A-Z]{3,4}", column.cells[0]):
                clock.stamp.append(column)
        elif _holds_lengths(column):
            if clock.number and 0 in map(minutes_in, column.cells):  # the minute of the hour
                clock.stamp, clock.number = [*clock.stamp, clock.number, column], None
                break
            clock.length = column
    return clock


def stated_minutes(header: Header) -> int | None:
    for column in header.columns:
        if match := re.search(r"(?i)(?<!\d)(5|10|15|30|60)[ _-]?min", column.heading):
            return int(match[1])
        if column.meaning.has("halfhourly", "hourly"):
            return 30 if column.meaning.has("halfhourly") else 60
    lengths = (
        minutes_in(cell) for cell in stated(header.preamble, "duration") if not cell.isdigit()
    )
    return next((round(minutes) for minutes in lengths if minutes and 1 <= minutes <= 60), None)


def _stamps(columns: list[Column]) -> Clock:
    def preference(column: Column) -> tuple[bool, ...]:
        has_offset = bool(re.search(r":\d\d(?:Z|\s?[-+]\d\d:?\d\d)$", column.cells[0]))
        untimed = dates_only([column])
        stands_still = not untimed and len(set(column.cells)) == 1  # such as when it was saved
        exact = has_offset or column.meaning.has("utc")
        return stands_still, untimed and not times, not exact, not _edge(column.heading)

    def first(found: list[Column], *edges: str) -> list[Column]:
        return [c for wanted in edges for c in found if _edge(c.heading) == wanted][:1]

    times = [c for c in columns if c.holds == "clock" and not c.meaning.has("duration", "zone")]
    times = times or [c for c in columns if c.holds == "clock" and not c.meaning.has("zone")]
    times += [c for c in columns if not _holds_dates(c) and _holds_bare_times(c)]
    dates = sorted(filter(_holds_dates, columns), key=preference)
    if not times and any(len(set(c.cells)) > 3 and not dates_only([c]) for c in dates):
        dates = [c for c in dates if len(set(c.cells)) > 1]  # the others are the report's own
    if not dates:
        return Clock(_calendar_columns(columns) + times[:1])

    def with_time(date: list[Column], *edges: str) -> list[Column]:
        return date + first(times, *edges) if date and dates_only(date) else date

    stamp = with_time(first(dates, "start", ""), "start", "")
    end = with_time(first(dates, "end"), "end") or first(times, "end")
    if stamp and dates_only(stamp) and end and not dates_only(end):
        stamp, end = (end if end[0] in dates else stamp + end), []  # a date and an end time
    elif not stamp:
        stamp, end = with_time(first(dates, "end"), "end", ""), []
    if end and dates_only(end):  # the span of the report, not of the reading
        end = []
    if not end and (last := next((c for c in dates + times if _follows(stamp[-1], c)), None)):
        end = [last]
    return Clock(stamp, end)


def _follows(start: Column, end: Column) -> bool:
    """Whether each row's `end` is the next row's `start`, but for the seconds."""

    def minute(cell: str) -> str:
        return re.sub(r"(\d:\d\d):\d\d", r"\1", cell)

    pairs = list(zip(start.rows[1:], end.rows, strict=False))
    chained = sum(
        minute(a) == minute(b) != minute(c) for (a, b), c in zip(pairs, start.rows, strict=False)
    )
    return chained > max(2, len(pairs) * 0.8) and (end.holds == "clock" or not dates_only([end]))


def _holds_dates(column: Column) -> bool:
    if column.holds == "number" and is_time_heading(column.meaning):
        return bool(re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?|\d{8,19}(?:\.\d+)?", column.cells[0]))
    return column.holds == "date"


def _holds_bare_times(column: Column) -> bool:
    """Times as 0, 30, 100... 2330, as 23.30, or as a spreadsheet's fractions of a day."""
    found = column.meaning
    if column.holds != "number" or not is_time_heading(found) or found.has("duration", "year"):
        return False
    if all(re.fullmatch(r"0(?:[.,]\d+)?", cell) for cell in column.cells):
        return any(len(cell) > 5 for cell in column.cells)
    if all(re.fullmatch(r"[0-2]\d\.[0-5]\d(?:\.00)?", cell) for cell in column.cells):
        return True
    if not all(re.fullmatch(r"[0-2]?\d?[0-5]?[05]", cell) for cell in column.cells):
        return False
    return max(map(int, column.cells)) >= 30


def _calendar_columns(columns: list[Column]) -> list[Column]:
    parts = [
        next((c for c in columns if c.meaning.has(tag) and c.cells), None)
        for tag in ("year", "month", "date")
    ]
    if not all(parts):
        raise AmbiguousError(roles="No column is known to hold the dates.")
    return [part for part in parts if part]


def dates_only(stamp: list[Column]) -> bool:
    if len(stamp) == 3 and stamp[0].meaning.has("year"):
        return True
    midnight = r"(?i)(?<![\d:])12:00(?::00)? ?AM"
    timed = r"(?<![\d:+])(?!0?0:00(?::00)?(?![\d:]))\d?\d[:h]\d\d|\d [AaPp][Mm]|[ T]\d\d\.\d\d$"
    counted = r"^\d{5}[.,]\d*[1-9]|^\d{9}|^\d{8}[T _]\d"
    cells = (
        re.sub(midnight, "", folded(cell) if not cell.isascii() else cell)
        for cell in stamp[0].cells
    )
    return len(stamp) == 1 and not any(re.search(f"{timed}|{counted}", cell) for cell in cells)


def _counts_intervals(column: Column) -> bool:
    found = column.meaning
    if not found.has("hour", "slot", "time") or found.unit or found.has("minutes", "seconds"):
        return False
    cells = (cell for cell in column.cells if not meaning(cell).has("total"))
    whole = all(re.fullmatch(r"\d{1,3}(?:\.0)?", cell) for cell in cells)
    return column.holds == "number" and whole and not _holds_lengths(column)


def _holds_lengths(column: Column) -> bool:
    found = column.meaning
    if not found.has("duration", "minutes", "seconds") or found.unit or found.has("value"):
        return False
    if found.unknown and not found.has("duration"):
        return False  # "Min V"
    lengths = [minutes_in(cell, column.heading) for cell in column.cells]
    if found.has("slot"):  # "Interval" may as well count them
        return set(lengths) <= {5, 10, 15, 30, 60, 1440} and not is_range(column.cells[0])
    return any(lengths) and not found.channel


def _stated_zone(stamp: list[Column], header: Header) -> str:
    for column in stamp:
        written = r"(?i)(?<![a-z])(?:utc|gmt|zulu)(?: ?[-+]\d\d?(?::?\d\d)?)?(?![a-z]|/)"
        if match := re.search(rf"{written}|[A-Z][a-z]+/[A-Za-z_/]+", column.heading):
            if zone_named(name := match[0].replace("zulu", "UTC")):
                return name
        elif column.meaning.has("utc"):
            return "UTC"
        if match := re.search(r"\bA[ECW]ST\b", column.heading):  # said only of market time
            return match[0]
    notes = (
        re.search(r"(?i)\b(?:in|are) (UTC)\W*$", cell) for row in header.preamble for cell in row
    )
    said = [*stated(header.preamble, "zone"), *(match[1] for match in notes if match)]
    return next((cell for cell in said if zone_named(cell)), "")
