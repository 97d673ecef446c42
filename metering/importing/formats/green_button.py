"""Green Button (NAESB ESPI): an Atom feed whose links tie each block of readings to its unit."""

import re
from array import array
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from metering.importing.formats import registers
from metering.importing.formats.options import FormatError, listed, quoted
from metering.importing.formats.overlaps import Quantity
from metering.importing.formats.parsed import ReadProgress
from metering.importing.formats.sources import MAX_DOCUMENT_BYTES, MIB, Source
from metering.importing.formats.standard import Standard

# Codes of the ESPI schema.
UNIT_CODES = {"72": "Wh", "38": "W"}
FLOWS = {"0": "import", "1": "import", "4": "net", "19": "export"}
ELECTRICITY = ("0", "1", "2", "26")  # not given; secondary, primary and transmission metered
AMOUNTS = ("0", "2", "12", "26")  # data qualifiers: none, average, normal, sum; not a maximum
PHASES = {"128": "A", "129": "A", "64": "B", "65": "B", "32": "C", "33": "C"}
PHASES |= {"132": "AB", "66": "BC", "96": "AC", "512": "S1", "513": "S1", "256": "S2", "257": "S2"}
CUMULATIVE = ("1", "2", "3", "9")  # bulk quantity, continuous cumulative, cumulative, summation
ESTIMATED = ("8", "9", "12", "ESTIMATED")  # from a reference day, interpolated, projected
MAX_DEPTH = 50
_QUALITIES = ("quality", "readingQuality")
_COLUMNS = ("start", "seconds", "value", "estimated", "line")


@dataclass
class _AtomEntry:
    links: dict[str, list[str]] = field(default_factory=dict)
    fields: dict[str, dict[str, str]] = field(default_factory=dict)  # of each resource in it
    readings: array = field(default_factory=lambda: array("d"))  # _COLUMNS, row after row

    def link(self, relation: str) -> str:
        return self.links.get(relation, [""])[0]


@dataclass
class _Series:
    point: str
    fields: dict[str, str]  # of its ReadingType
    rows: pl.DataFrame

    @property
    def flow(self) -> str:
        return FLOWS[self.fields.get("flowDirection") or "1"]

    @property
    def seconds(self) -> int:
        return int(self.rows["seconds"].mode().sort()[0])

    @property
    def part(self) -> str:
        """The phase that it is limited to or, of totals, the time-of-use period or tier."""
        codes = ("tou", "consumptionTier", "cpp") if self.seconds > 3600 else ()
        names = [f"{c} {self.fields[c]}" for c in codes if self.fields.get(c, "") not in ("", "0")]
        return " ".join([PHASES.get(self.fields.get("phase", ""), ""), *names]).strip()


def _point(address: str) -> str:
    match = re.search(r"UsagePoint/([^/]+)", address)
    return match[1] if match else ""


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _fields(element: Element) -> dict[str, str]:
    return {_name(child): (child.text or "").strip() for child in element.iter()}


def _self_described(interval: dict[str, str], address: str) -> _AtomEntry:
    """Some portals give a block's unit and meter in its `interval`, and write no other resource."""
    unit = interval["unitOfMeasure"].lower()
    reading_type = {
        "uom": "72" if unit in ("wh", "kwh") else "",
        "powerOfTenMultiplier": "3" if unit == "kwh" else "0",
        "intervalLength": interval.get("secondsPerInterval", ""),
    }
    up = f"UsagePoint/{interval.get('servicePointId', '')}/{address}"
    links = {"self": [address], "up": [up], "related": [up, address]}
    return _AtomEntry(links, {"ReadingType": reading_type, "MeterReading": {}})


class GreenButton(Standard):
    """Reads a Green Button XML file.

    XML has no useful lines, so a reading's "line" is its number in the file.
    """

    @staticmethod
    def recognises(source: Source) -> bool:
        return source.opening.lstrip().startswith("<")

    def read(self, source: Source, progress: ReadProgress) -> None:
        if source.size > MAX_DOCUMENT_BYTES:
            raise FormatError(f"The XML is over the limit of {MAX_DOCUMENT_BYTES // MIB} MiB.")
        try:
            entries = self._entries(source, progress)
        except ParseError as error:
            raise FormatError(f"The XML is damaged or cut short ({error}).") from error
        except DefusedXmlException as error:
            raise FormatError(
                "The XML defines entities, which could expand without limit."
            ) from error
        if not any(entry.readings for entry in entries):
            raise FormatError("The XML has no Green Button interval readings.")

        types = {
            e.link("self"): e.fields["ReadingType"] for e in entries if "ReadingType" in e.fields
        }
        owners = {
            link: entry
            for entry in entries
            if "MeterReading" in entry.fields
            for link in (f"{entry.link('self')}/IntervalBlock", *entry.links.get("related", ()))
        }
        blocks: dict[tuple[str, str], array] = {}
        for entry in filter(lambda entry: entry.readings, entries):
            address = entry.link("up") or entry.link("self").rpartition("/")[0]
            related = owners[address].links.get("related", []) if address in owners else []
            found = [link for link in related if link in types] or list(types)
            if len(found) != 1:
                raise FormatError(
                    "An IntervalBlock is linked to no ReadingType, so it has no unit."
                )
            blocks.setdefault((_point(address), found[0]), array("d")).extend(entry.readings)
        services = {
            _point(e.link("self")): e.fields["ServiceCategory"].get("kind", "")
            for e in entries
            if "ServiceCategory" in e.fields
        }
        series = []
        for (point, address), readings in blocks.items():
            if name := _other_quantity(types[address], services.get(point, "")):
                self.left_out[name] = None
            else:
                series.append(_Series(point, types[address], _rows(readings, types[address])))
        self._add_series(series, source.stem)

    def _entries(self, source: Source, progress: ReadProgress) -> list[_AtomEntry]:
        entries, count = [_AtomEntry()], 0
        path: list[Element] = []
        with source.text() as file:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start":
                    path.append(element)
                    if len(path) > MAX_DEPTH:
                        raise FormatError(f"The XML is nested more than {MAX_DEPTH} deep.")
                    continue
                path.pop()
                name, entry = _name(element), entries[-1]
                if name == "IntervalReading":
                    count += 1
                    self._reading(element, count, entry)
                    del path[-1][:]  # the parser holds on to any sibling that it is still filling
                    if count % 20_000 == 0:
                        progress(file.buffer.tell() / source.size)
                elif name == "link" and path and _name(path[-1]) == "entry":
                    address = element.get("href", "").rstrip("/").rpartition("/resource/")[2]
                    entry.links.setdefault(element.get("rel", ""), []).append(address)
                elif name in ("ReadingType", "MeterReading", "ServiceCategory"):
                    entry.fields[name] = _fields(element)
                elif name == "interval" and "unitOfMeasure" in (fields := _fields(element)):
                    entries.append(_self_described(fields, f"block/{len(entries)}"))
                elif name == "entry":
                    entries.append(_AtomEntry())
                    element.clear()
        return entries

    def _reading(self, element: Element, number: int, entry: _AtomEntry) -> None:
        fields = _fields(element)
        try:
            start, seconds = int(float(fields["start"])), int(fields.get("duration") or 0)
            if not (abs(start) < 2**33 and 0 <= seconds < 2**31):
                raise ValueError
            quality = np.nan
            if fields.get("quality") or fields.get("readingQuality"):  # there may be several
                codes = (e.text or "" for e in element.iter() if _name(e) in _QUALITIES)
                quality = any(code.strip() in ESTIMATED for code in codes)
            entry.readings.extend(
                (start, seconds, float(fields.get("value") or "nan"), quality, number)
            )
        except (KeyError, ValueError, OverflowError):
            self.reject(
                np.array([number]), "the IntervalReading has no valid start, duration or value"
            )

    def _add_series(self, series: list[_Series], file: str) -> None:
        parts: dict[tuple[str, str], set[str]] = {}
        for one in series:
            parts.setdefault((one.point, one.flow), set()).add(one.part)
        points = {one.point for one in series}
        described: dict[str, None] = {}
        for one in series:
            # Short ids are a portal's own count, which other customers' files share.
            name = one.point
            if len(points) == 1 and (self.options.meter or len(name) <= 4):
                name = self.options.meter or file
            elif len(name) <= 4:
                name = f"{file}-{name}"
            # A lone phase is all that a single-phase meter has.
            register = one.part if len(parts[one.point, one.flow] - {""}) > 1 else ""
            unit, cumulative = UNIT_CODES[one.fields["uom"]], _is_cumulative(one)
            stand_in = one.part != register and "" in parts[one.point, one.flow]
            label = "" if cumulative else str(one.seconds)
            kind = self.kind(Quantity(one.flow, unit, register, cumulative, stand_in, label))
            rows = one.rows.with_columns(meter=self.spill.meters.code(name), kind=kind, issued=0)
            self.add_rows(rows.with_columns(seconds=0) if cumulative else rows)
            power = one.fields.get("powerOfTenMultiplier") or "0"
            words = [f"{one.flow.capitalize()} {register}".strip(), f"in {unit} × 10^{power}"]
            described[", ".join(words + ["cumulative"] * cumulative) + "."] = None
        self.notes = [
            "Green Button XML, with times in UTC. Readings are numbered in place of lines.",
            f"Meters: {listed(self.spill.meters.keys, 4)}.",
            *described,
        ]
        if len(series) > len(points):
            self.notes.append("Where several series give the same energy, the finest is read.")


def _other_quantity(fields: dict[str, str], service: str) -> str:
    """The code by which a series is something other than electrical energy or mean power."""
    if service not in ("", "0"):
        return f"ServiceCategory {service}"
    allowed = {"commodity": ELECTRICITY, "dataQualifier": AMOUNTS, "flowDirection": (*FLOWS,)}
    for name, codes in allowed.items():
        if (fields.get(name) or "0") not in codes:
            return f"{name} {fields[name]}"
    return "" if fields.get("uom") in UNIT_CODES else f"uom {fields.get('uom') or 'unknown'}"


def _rows(readings: array, fields: dict[str, str]) -> pl.DataFrame:
    multiplier = fields.get("powerOfTenMultiplier") or "0"
    if not re.fullmatch(r"[-+]?\d\d?", multiplier):
        raise FormatError(f"{quoted(multiplier)} is not a powerOfTenMultiplier.")
    power, length = int(multiplier), fields.get("intervalLength", "")
    usual = int(length) if re.fullmatch(r"\d{1,8}", length) else 0
    return pl.from_numpy(np.array(readings).reshape(-1, len(_COLUMNS)), _COLUMNS).select(
        pl.col("start", "line").cast(pl.Int64),
        pl.col("seconds").replace(0, usual).cast(pl.Int64),
        pl.col("value") * 10.0 ** max(power, 0) / 10.0 ** max(-power, 0),
        pl.col("estimated").fill_nan(fields.get("defaultQuality") in ESTIMATED).cast(pl.Boolean),
    )


def _is_cumulative(series: _Series) -> bool:
    fields, rows = series.fields, series.rows
    if fields.get("accumulationBehaviour") not in CUMULATIVE or fields["uom"] != "72":
        return False
    # Energy per interval that is mislabelled as a register must not be differenced.
    alike = np.zeros(len(rows), np.int64)
    trend = registers.ValueTrend.of(alike, rows["start"].to_numpy(), rows["value"].to_numpy())
    return trend.verdict != "interval"
