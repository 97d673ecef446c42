"""AEMO's NEM12: a 200 record names a channel, each 300 holds a day, and 400s refine its quality."""

import csv
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np
import polars as pl

from metering.importing.formats.numbers import parse_numbers
from metering.importing.formats.options import UNITS, FormatError, listed, quoted
from metering.importing.formats.overlaps import Quantity
from metering.importing.formats.parsed import ReadProgress
from metering.importing.formats.sources import Source
from metering.importing.formats.standard import (
    Standard,
    UnreadableError,
    forecast_issue,
    issue_time,
)
from metering.importing.formats.zones import zone_for
from metering.intervals import ordinals
from metering.localtime import DAY

MARKET_TIME = timezone(timedelta(hours=10))
# AEMO names directions from the grid's side: what it "exports" (E) is the customer's import.
# For each suffix, its flow and the master meter's suffix that it gives way to: D and A are the
# average of a master and a check meter, and N is E less B.
SUFFIXES = {
    "E": ("import", "E"),
    "B": ("export", "B"),
    "D": ("import", "E"),
    "A": ("export", "B"),
    "N": ("net", "E"),
}
FORECAST, SUBSTITUTES, MISSING = "E", "SF", "N"
BATCH_VALUES = 1_000_000

# Portals may leave out the 100 record, and people may add a title.
_OPENING = re.compile(
    r'^[ "]*(?:100[ "]*([,;\t])[ "]*NEM1[23]|200[ "]*([,;\t]).*\n[\s"]*300[ "]*[,;\t][ "]*\d{8}\b)',
    re.IGNORECASE | re.MULTILINE,
)
_QUALITY = re.compile(r"[AEFNSV](?:\d\d)?", re.I)
_UNITS = {unit.lower(): unit for unit in UNITS}


@dataclass
class _Day:
    line: int
    meter: int
    kind: int
    start: int
    issued: int
    cells: list[str]
    qualities: list[tuple[int, int, str]] = field(default_factory=list)  # first, last, flag


class Nem12(Standard):
    @staticmethod
    def recognises(source: Source) -> bool:
        return bool(_OPENING.search(source.opening, endpos=2000))

    def read(self, source: Source, progress: ReadProgress) -> None:
        self.zone = _market_time(self.options.timezone)
        self._days: list[_Day] = []
        self._day: _Day | None = None  # the one that a 400 record would refine
        self._channel: tuple[int, int, int] | None = None  # meter, kind, values a day
        self._stand_ins: set[str] = set()
        opening = _OPENING.search(source.opening, endpos=2000)
        assert opening
        separator = opening[1] or opening[2]
        titles = source.opening.count("\n", 0, opening.start())
        unfinished, pending = False, 0
        with source.text() as file:
            records = csv.reader(file, delimiter=separator, skipinitialspace=True)
            for record in records:
                if records.line_num <= titles:
                    continue
                indicator = record[0].strip() if record else ""
                if indicator == "300" and pending > BATCH_VALUES:
                    self._add_days()
                    progress(file.buffer.tell() / source.size)
                    pending = 0
                pending += len(record)
                unfinished = {"100": True, "900": False}.get(indicator, unfinished)
                self._record(indicator, record, records.line_num)
        if unfinished:
            raise FormatError("The file is cut short: it has no 900 record at its end.")
        self._add_days()
        self.notes = [
            f"NEM12, in market time: {self.zone} all year.",
            "The NMI is the meter. E suffixes are import and B suffixes export, each a register.",
            "Quality E, S and F is marked as estimated; N is blank.",
        ]
        if self._stand_ins:
            self.notes.append(
                f"Averages and nets are read where there is no E or B: "
                f"{listed(sorted(self._stand_ins))}."
            )

    def _record(self, indicator: str, record: list[str], line: int) -> None:
        if indicator == "100" and "NEM13" in record[1:2]:
            raise FormatError("This is NEM13, which holds no intervals. Ask for NEM12.")
        if indicator == "200":
            self._read_channel([cell.strip() for cell in record], line)
        elif indicator == "300":
            self._day = None
            if self._channel:
                self._read_day(record, line, *self._channel)
        elif indicator == "400":
            self._read_quality([cell.strip() for cell in record], line)
        elif indicator not in ("100", "500", "900") and "".join(record).strip():
            raise FormatError(
                f"Line {line:,} begins with {quoted(indicator)}, which is no NEM12 record."
            )

    def _read_channel(self, record: list[str], line: int) -> None:
        if (
            len(record) < 9
            or not record[8].isdecimal()
            or not int(record[8])
            or 1440 % int(record[8])
        ):
            raise FormatError(f"The 200 record on line {line:,} has no valid interval length.")
        nmi, suffix, unit, minutes = record[1], record[4].upper(), record[7], int(record[8])
        self._channel = None
        if suffix[:1] not in SUFFIXES:
            if suffix not in self.left_out and unit.lower() in _UNITS:
                self.warnings.append(
                    f"Suffix {quoted(suffix)} is in {unit}, but only A, B, D, E and N are read."
                )
            self.left_out[suffix] = None
        elif unit.lower() not in _UNITS:
            raise FormatError(
                f"The unit {quoted(unit)} on line {line:,} is not one of energy or power."
            )
        else:
            flow, master = SUFFIXES[suffix[0]]
            if stand_in := suffix[0] != master:
                self._stand_ins.add(suffix)
            # Under the master's register, so that a file of either corrects one of the other.
            quantity = Quantity(flow, _UNITS[unit.lower()], master + suffix[1:], stand_in=stand_in)
            self._channel = self.spill.meters.code(nmi), self.kind(quantity), 1440 // minutes

    def _read_day(self, record: list[str], line: int, meter: int, kind: int, expected: int) -> None:
        end = 2 + expected
        if len(record) <= end or not _QUALITY.fullmatch(record[end].strip()):
            flags = (i for i, cell in enumerate(record) if _QUALITY.fullmatch(cell.strip()))
            end = next(flags, len(record))
        cells = record[2:end]
        try:
            if len(cells) != expected:
                raise UnreadableError(
                    f"expected {expected}, found {len(cells)} values in the 300 record"
                )
            if end == len(record):
                raise UnreadableError("the 300 record has no quality flag, so it may be cut short")
            date = _date(record[1].strip())
        except UnreadableError as error:
            self.reject(np.full(max(1, len(cells)), line), str(error))
            return
        start = int(date.replace(tzinfo=self.zone).timestamp())
        issued = issue_time("".join(record[end + 3 : end + 4]).strip(), self.zone)  # UpdateDateTime
        self._day = _Day(line, meter, kind, start, issued, cells)
        self._day.qualities.append((1, expected, record[end].strip()[0]))
        self._days.append(self._day)

    def _read_quality(self, record: list[str], line: int) -> None:
        if not self._day:
            return
        span = [int(cell) for cell in record[1:3] if cell.isdecimal()]
        if len(span) < 2 or not 1 <= span[0] <= span[1] <= len(self._day.cells) or len(record) < 4:
            raise FormatError(f"The 400 record on line {line:,} names no intervals of its day.")
        self._day.qualities.append((span[0], span[1], record[3][:1]))

    def _add_days(self) -> None:
        days, self._days = self._days, []
        if not days:
            return
        counts = np.array([len(day.cells) for day in days])
        cells = pl.Series([cell for day in days for cell in day.cells], dtype=pl.String)
        values, unreadable = parse_numbers(cells.str.replace(",", "."), "point", "")
        flags = np.empty(len(cells), "U1")
        for day, before in zip(days, (np.cumsum(counts) - counts).tolist(), strict=True):
            for first, last, flag in day.qualities:
                flags[before + first - 1 : before + last] = flag.upper()

        def each(name: str, dtype: type) -> np.ndarray:
            return np.repeat(np.array([getattr(day, name) for day in days], dtype), counts)

        seconds = np.repeat(DAY // counts, counts)
        start = each("start", np.int64) + ordinals(counts) * seconds
        issued = each("issued", np.int64)
        rows = pl.DataFrame(
            {
                "meter": each("meter", np.uint32),
                "kind": each("kind", np.uint16),
                "start": start,
                "seconds": seconds,
                "value": np.where(flags == MISSING, np.nan, values.to_numpy()),
                "estimated": np.isin(flags, [FORECAST, *SUBSTITUTES]),
                "issued": np.where(flags == FORECAST, forecast_issue(issued), issued),
                "line": each("line", np.int64),
            }
        )
        reasons = [f"{quoted(cell)} is not a number" for cell in cells[unreadable]]
        self.reject(rows["line"][unreadable], pl.Series(reasons, dtype=pl.String))
        self.add_rows(rows.filter(~pl.int_range(pl.len()).is_in(unreadable.implode())))


def _date(cell: str) -> datetime:
    try:
        if len(cell) == 8:
            return datetime.fromisoformat(cell)
    except ValueError:
        pass
    raise UnreadableError(f"{quoted(cell)} is not a date as YYYYMMDD")


def _market_time(name: str) -> tzinfo:
    """Western Australia keeps another fixed time, but no market has summer time."""
    if not name:
        return MARKET_TIME
    zone = zone_for(name)
    winter, summer = (
        datetime(2025, month, 1, tzinfo=UTC).astimezone(zone).utcoffset() for month in (7, 1)
    )
    return timezone(winter) if winter is not None and winter == summer else MARKET_TIME
