"""UN/EDIFACT MSCONS: a LOC segment names a metering point, each LIN under it a quantity by its
OBIS code, and each QTY under that a value, with DTM segments for its time."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo

import numpy as np
from pydifact.exceptions import EDISyntaxError
from pydifact.parser import Parser
from pydifact.tokenizer import Tokenizer

from metering.importing.formats.options import AmbiguousError, FormatError, quoted
from metering.importing.formats.overlaps import Quantity
from metering.importing.formats.parsed import ReadProgress
from metering.importing.formats.sources import MAX_DOCUMENT_BYTES, MIB, Source
from metering.importing.formats.standard import (
    Standard,
    UnreadableError,
    forecast_issue,
    parse_number,
    parse_stamp,
)
from metering.importing.formats.zones import zone_for

# Qualifiers of QTY.
MEASURED = ("220", "46", "79", "136")  # true value, delivered, sum, period's quantity
SUBSTITUTES = ("67", "99")
PROVISIONAL = ("187", "201", "Z18")  # forecast, proposed, preliminary
UNUSABLE = "20"
UNIT_CODES = {"KWH": "kWh", "MWH": "MWh", "WHR": "Wh", "KWT": "kW", "MAW": "MW", "WTT": "W"}
# Groups C and D of an OBIS code. Processing 8 is a register, and 5 the mean power of a period.
FLOWS = {"1": "import", "2": "export", "16": "net"}
PROCESSING = {"29": "kWh", "9": "kWh", "10": "kWh", "8": "kWh", "5": "kW"}
PERIOD_SECONDS = {"805": 3600, "806": 60, "807": 1}

_OPENING = re.compile(r"^\s*(UNA.{6}\s*UN[BH]|UN[BH]\+)", re.MULTILINE)
_INTERCHANGE = re.compile(r"(?=UNA[^\w\s]{4}.[^\w\s]\s*UN[BH])")
_OBIS = re.compile(r"1-\d+:(\d+)\.(\d+)\.(\d+)(?:[*.]255)?(?: ?[GP]\.?01)?")
_OFFSET = re.compile(r"([-+]?)(0?\d|1[0-4]):?([0-5]\d)?")


class _EdifactSegment(list):
    """A tag and its data elements, each a text or a list of components."""

    def text(self, element: int, component: int = 0) -> str:
        found = self[element] if element < len(self) else ""
        components = [found] if isinstance(found, str) else found
        return components[component].strip() if component < len(components) else ""


@dataclass
class _Group:
    """A message, location, line or quantity: the segment that opens it, and those that follow."""

    head: _EdifactSegment = field(default_factory=_EdifactSegment)
    number: int = 0
    times: dict[str, tuple[str, str]] = field(default_factory=dict)  # value, format; by qualifier
    product: str = ""
    unit: str = ""


class Mscons(Standard):
    """Reads an MSCONS interchange.

    EDIFACT has no useful lines, so a value's "line" is its segment's number in the file.
    """

    @staticmethod
    def recognises(source: Source) -> bool:
        return bool(_OPENING.search(source.opening, endpos=2000))

    def read(self, source: Source, progress: ReadProgress) -> None:
        if self.options.timezone:
            self.zone = zone_for(self.options.timezone)
        self._described: dict[str, None] = {}
        self._quantities_by_code: dict[tuple[str, str], Quantity | None] = {}
        self._message = self._location = self._line = self._quantity = group = _Group()
        self._values_in_line, self._last_start = 0, -math.inf
        for number, segment in enumerate(_segments(source, progress), 1):
            tag = segment.text(0)
            if tag == "DTM":
                group.times.setdefault(segment.text(1), (segment.text(1, 1), segment.text(1, 2)))
            elif tag == "PIA":
                self._line.product = self._line.product or _product(segment)
            elif tag == "MEA" and segment.text(1) == "AAZ":
                self._line.unit = segment.text(3)
            elif tag in ("RFF", "CCI") and group is not self._message:
                group = _Group()  # their dates are not those of the values
            elif tag in ("UNH", "LOC", "LIN", "QTY", "UNT"):
                group = self._open(_Group(segment, number), tag)
        self._check_closed()
        self.notes = [
            "EDIFACT MSCONS. The metering point is the meter. Segments are numbered in place of "
            "lines.",
            *self._described,
        ]

    def _check_closed(self) -> None:
        if self._message.head:
            raise FormatError(
                f"The file is cut short: the message at segment {self._message.number:,} "
                "has no UNT segment at its end."
            )

    def _open(self, group: _Group, tag: str) -> _Group:
        if self._quantity.head:
            try:
                self._read_quantity(self._quantity)
            except UnreadableError as error:
                self.reject(np.array([self._quantity.number]), str(error))
            self._values_in_line += 1
        self._quantity = _Group()
        if tag == "UNH":
            self._check_closed()
            self._message, self._location = group, _Group()
            if not self._in_mscons:
                self.left_out[f"{group.head.text(2)} messages"] = None
        elif tag == "UNT":
            count, stated = group.number - self._message.number + 1, group.head.text(1)
            if stated.lstrip("0") != str(count):
                self.warnings[:] = [
                    f"A message has {count:,} segments, though its UNT says {quoted(stated)}."
                ]
            self._message = _Group()
        elif tag == "QTY":
            self._quantity = group if self._in_mscons else _Group()
        else:
            self._location, self._line = (
                (group, _Group()) if tag == "LOC" else (self._location, group)
            )
            self._values_in_line, self._last_start = 0, -math.inf
        return group

    @property
    def _in_mscons(self) -> bool:
        return self._message.head.text(2).upper() == "MSCONS"

    def _read_quantity(self, group: _Group) -> None:
        qualifier, text, unit = (group.head.text(1, i) for i in range(3))
        code = self._line.product, (unit or self._line.unit).upper()
        if code not in self._quantities_by_code:
            self._quantities_by_code[code] = self._measured(*code)
        if not (quantity := self._quantities_by_code[code]):
            return
        if qualifier not in (*MEASURED, *SUBSTITUTES, *PROVISIONAL, UNUSABLE):
            raise UnreadableError(f"QTY qualifier {quoted(qualifier)} is not a metered value's")
        start, end = self._span(group, quantity.cumulative)
        self._last_start = start
        value = math.nan if qualifier == UNUSABLE else parse_number(text)
        issued = self._issued()
        if qualifier in PROVISIONAL:
            issued = forecast_issue(issued)
        # Austria and Switzerland write the id as the fourth component.
        name = self._location.head.text(2) or self._location.head.text(2, 3)
        row = start, end - start, value, qualifier not in MEASURED, issued, group.number
        self.add(self.spill.meters.code(name), self.kind(quantity), *row)

    def _measured(self, product: str, unit_code: str) -> Quantity | None:
        obis, unit = _OBIS.fullmatch(product), UNIT_CODES.get(unit_code)
        known = bool(obis and obis[1] in FLOWS and obis[2] in PROCESSING)
        if (product and not known) or (unit_code and not unit):
            self.left_out[f"{product} {unit_code}".strip()] = None
            return None
        if obis:
            tariff = f"T{obis[3]}" if int(obis[3]) else ""
            unit, cumulative = unit or PROCESSING[obis[2]], obis[2] == "8"
            quantity = Quantity(FLOWS[obis[1]], unit, tariff, cumulative, label=obis[2])
        elif unit := unit or self.options.unit:
            quantity = Quantity(self.options.channel or "import", unit)
        else:
            raise AmbiguousError(unit="The values have neither an OBIS code nor a unit.")
        named = quoted(product) if product else "values with no OBIS code"
        self._described[f"{quantity.flow.capitalize()}, in {quantity.unit}: {named}."] = None
        return quantity

    def _span(self, group: _Group, cumulative: bool) -> tuple[int, int]:
        """A value's start and end: its own, or by its place in a line of equal periods."""
        own, outer = group.times, self._location.times | self._line.times
        if cumulative:
            for times in (own, outer):
                if stated := next((times[q] for q in ("7", "9", "164", "163") if q in times), None):
                    return (instant := self._instant(*stated)), instant
        if "324" in own and len(period := own["324"][0].replace("-", "")) == 24:
            own = {"163": (period[:12], ""), "164": (period[12:], "")}
        length, form = (self._message.times | outer | own).get("672", ("", ""))
        seconds = (
            int(length) * PERIOD_SECONDS.get(form, 0) if re.fullmatch(r"\d{1,5}", length) else 0
        )
        if "163" in own:
            start = self._instant(*own["163"], self._last_start)
            if "164" in own:
                return start, self._end(start, *own["164"])
            if seconds:
                return start, start + seconds
        elif "163" in outer and seconds:
            start = self._instant(*outer["163"]) + self._values_in_line * seconds
            return start, start + seconds
        raise UnreadableError("the value has no start and end (DTM 163 and 164), and no period")

    def _end(self, start: int, text: str, form: str) -> int:
        """A date with no time is the last day of the period, and is included."""
        return self._instant(text + "2400" * (len(text) == 8), form, start)

    def _instant(self, text: str, form: str, after: float = -math.inf) -> int:
        if form in ("303", "304") and (match := re.fullmatch(r"(\d+)([-+].*)", text)):
            return parse_stamp(match[1], _fixed_zone(match[2]))
        times = self._message.times
        if offset := times.get("735") or times.get("ZZZ"):
            return parse_stamp(text, _fixed_zone(offset[0]))
        if form != "issue":
            self._described[f"Times with no offset are in {self.zone}."] = None
        return parse_stamp(text, self.zone, after)

    def _issued(self) -> int:
        """The version's time, or else the message's."""
        times = self._message.times | self._location.times
        text, form = times.get("293") or times.get("137") or ("", "")
        try:
            return max(0, self._instant(text, form if form in ("303", "304") else "issue"))
        except UnreadableError:
            return 0


def _product(segment: _EdifactSegment) -> str:
    """Some senders do not escape the colon in an OBIS code, which then parts it in two."""
    code = segment.text(2)
    return f"{code}:{segment.text(2, 1)}" if re.fullmatch(r"\d-\d+", code) else code


def _fixed_zone(offset: str) -> tzinfo:
    if not (match := _OFFSET.fullmatch(offset)):
        raise UnreadableError(f"{quoted(offset)} is not an offset from UTC")
    ahead = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-ahead if match[1] == "-" else ahead)


def _segments(source: Source, progress: ReadProgress) -> Iterator[_EdifactSegment]:
    if source.size > MAX_DOCUMENT_BYTES:
        raise FormatError(f"The EDIFACT is over the limit of {MAX_DOCUMENT_BYTES // MIB} MiB.")
    opening = _OPENING.search(source.opening, endpos=2000)
    assert opening
    with source.text() as file:
        # Line breaks mean nothing, and some systems put one after every 80 characters.
        text = file.read()[opening.start(1) :].replace("\n", "")
    parser, count, expected = Parser(), 0, text.count("DTM") + text.count("QTY") + 1
    for interchange in _INTERCHANGE.split(text):
        characters = parser.get_control_characters(interchange)
        body = interchange[9 * interchange.startswith("UNA") :].strip(" \t\x1a")
        try:
            for raw in parser.convert_tokens_to_raw_segments(
                Tokenizer().get_tokens(body, characters)
            ):
                yield _EdifactSegment(raw)
                if (count := count + 1) % 20_000 == 0:
                    progress(min(1, count / expected))
        except EDISyntaxError as error:
            raise FormatError(
                f"The EDIFACT is damaged or cut short after segment {count:,}."
            ) from error
