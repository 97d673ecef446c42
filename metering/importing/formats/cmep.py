"""The California Metering Exchange Protocol: each MEPMD01 record is a heading of 14 fields, then
a triple of end time, quality flag and value for each interval."""

import csv
import math
import re
from calendar import monthrange
from datetime import UTC, datetime, timedelta

import numpy as np

from metering.importing.formats.options import UNITS, FormatError, quoted
from metering.importing.formats.overlaps import Quantity
from metering.importing.formats.parsed import ReadProgress
from metering.importing.formats.sources import Source
from metering.importing.formats.standard import (
    Standard,
    UnreadableError,
    issue_time,
    parse_number,
    parse_stamp,
)
from metering.importing.formats.zones import zone_for

HEADING = 14
FLOWS = {"": "import", "G": "export", "N": "net"}
NOT_METERED = ("SUMMARY", "TEMPLATE")  # purposes
ESTIMATED, MISSING = "E", "N"

_OPENING = re.compile(r'^[ "]*M(?:EP[A-Z]{2}|LA)\d\d[ "]*([,;\t])[ "]*\d{8}\b', re.I | re.M)
_RECORD_TYPE = re.compile(r"M[A-Z]{2,4}\d\d")
_UNIT = re.compile(r"([GN]?)([KM]?WH?)(REG)?")
_UNITS = {unit.upper(): unit for unit in UNITS}


class Cmep(Standard):
    @staticmethod
    def recognises(source: Source) -> bool:
        return bool(_OPENING.search(source.opening, endpos=2000))

    def read(self, source: Source, progress: ReadProgress) -> None:
        self.zone = zone_for(self.options.timezone) if self.options.timezone else UTC
        opening = _OPENING.search(source.opening, endpos=2000)
        assert opening
        titles = source.opening.count("\n", 0, opening.start())
        with source.text() as file:
            records = csv.reader(file, delimiter=opening[1], skipinitialspace=True)
            for record in records:
                if records.line_num > titles and "".join(record).strip():
                    self._record([cell.strip() for cell in record], records.line_num)
                if records.line_num % 5000 == 0:
                    progress(file.buffer.tell() / source.size)
        self.notes = [
            f"CMEP, with times in {self.zone} that mark the end of each interval.",
            "KWH is import and GKWH export, each times its calculation constant.",
            "Flag E is marked as estimated; N is blank.",
        ]

    def _record(self, record: list[str], line: int) -> None:
        name = record[0].upper()
        if not _RECORD_TYPE.fullmatch(name):
            raise FormatError(f"Line {line:,} begins with {quoted(name)}, which is no CMEP record.")
        if name != "MEPMD01":
            self.left_out[f"{name} records"] = None
            return
        if len(record) < HEADING or not re.fullmatch(r"\d{1,5}", record[HEADING - 1]):
            raise FormatError(f"The MEPMD01 record on line {line:,} has no count in field 14.")
        count = int(record[HEADING - 1])
        purpose, commodity, units = (cell.upper() for cell in record[8:11])
        try:
            if quantity := self._quantity(purpose, commodity, units, record[12]):
                self._triples(record, count, quantity, line)
        except UnreadableError as error:
            self.reject(np.full(max(1, min(count, len(record) // 3)), line), str(error))

    def _quantity(self, purpose: str, commodity: str, units: str, interval: str) -> Quantity | None:
        match = _UNIT.fullmatch(units)
        if purpose in NOT_METERED:
            self.left_out[f"purpose {purpose}"] = None
        elif commodity not in ("E", ""):
            self.left_out[f"commodity {commodity}"] = None
        # A demand register, or a demand over more than an hour, is a maximum and not a mean.
        elif not match or (match[2][-1] == "W" and (match[3] or not _within_an_hour(interval))):
            self.left_out[units] = None
        else:
            label = "" if match[3] else str(_interval(interval))
            flow, unit = FLOWS[match[1]], _UNITS[match[2]]
            return Quantity(flow, unit, cumulative=bool(match[3]), label=label)
        return None

    def _triples(self, record: list[str], count: int, quantity: Quantity, line: int) -> None:
        cells, rest = record[HEADING : HEADING + 3 * count], record[HEADING + 3 * count :]
        # Only a checksum may follow.
        if len(cells) < 3 * count or any(rest[1:]):
            found = len(record[HEADING:]) // 3
            raise UnreadableError(f"expected {count}, found {found} values in the MEPMD01 record")
        constant = parse_number(record[11] or "1")
        if not constant:
            raise UnreadableError("the calculation constant is 0")
        spans = self._spans(cells[::3], *_interval(record[12]), quantity.cumulative)
        name = record[7] or record[5] or record[3]
        series = self.spill.meters.code(name), self.kind(quantity)
        issued = issue_time(record[6], self.zone)
        for span, flag, text in zip(spans, cells[1::3], cells[2::3], strict=True):
            flag = flag[:1].upper()
            try:
                value = math.nan if flag == MISSING else parse_number(text)
            except UnreadableError as error:
                self.reject(np.array([line]), str(error))
                continue
            value = value if constant == 1 else round(value * constant, 12)
            self.add(*series, *span, value, flag == ESTIMATED, issued, line)

    def _spans(
        self, stamps: list[str], months: int, seconds: int, cumulative: bool
    ) -> list[tuple[int, int]]:
        """Each triple's start and length. An empty time is one interval after the last."""
        ends: list[int] = []
        for stamp in stamps:
            if stamp or not ends or not (months or seconds):
                ends.append(parse_stamp(stamp, self.zone, ends[-1] if ends else -math.inf))
            else:
                ends.append(self._move(ends[-1], months, seconds))
        if cumulative:
            return [(end, 0) for end in ends]
        if not months and not seconds and ends:
            if len(gaps := set(np.abs(np.diff(ends)).tolist())) != 1:
                raise UnreadableError("the record gives no interval, and its times show none")
            seconds = gaps.pop()
        starts = [self._move(end, -months, -seconds) for end in ends]
        return [(start, end - start) for start, end in zip(starts, ends, strict=True)]

    def _move(self, instant: int, months: int, seconds: int) -> int:
        """Months and whole days follow the calendar, and shorter intervals elapsed time."""
        if not months and seconds % 86_400:
            return instant + seconds
        wall = datetime.fromtimestamp(instant, self.zone)
        year, month = divmod(wall.year * 12 + wall.month - 1 + months, 12)
        try:
            wall = wall.replace(year, month + 1, min(wall.day, monthrange(year, month + 1)[1]))
            return int((wall + timedelta(seconds=seconds)).timestamp())
        except (ValueError, OverflowError):
            raise UnreadableError("the record's times run past the calendar") from None


def _interval(text: str) -> tuple[int, int]:
    """Months and seconds, from MMDDHHMM. A spreadsheet drops the leading zeros."""
    if not re.fullmatch(r"\d{0,8}", text):
        raise UnreadableError(f"{quoted(text)} is not an interval as MMDDHHMM")
    months, days, hours, minutes = map(int, re.findall("..", text.zfill(8)))
    return months, ((days * 24 + hours) * 60 + minutes) * 60


def _within_an_hour(interval: str) -> bool:
    return (0, 0) < _interval(interval) <= (0, 3600)
