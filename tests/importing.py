"""Small files written for a test, and what the readers and the store make of them."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from metering.importing.formats.layout import Known
from metering.importing.formats.options import AmbiguousError, Options
from metering.importing.formats.reader import naming, read_file
from metering.importing.formats.sources import Source
from metering.importing.storing import import_files
from metering.ingest.validation import validate

DAY_KWH = [round(0.2 + (hour * 7 % 11) / 10, 3) for hour in range(24)]


def stamps(first, count, minutes=60):
    return [datetime.fromisoformat(first) + timedelta(minutes=minutes * i) for i in range(count)]


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def write(folder, content, name="home.csv"):
    path = Path(folder) / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Source(name, path)


def store(stream, *contents, dry_run=False, rejects=None, **options):
    """Import the files, and check that the receipt balances."""
    with tempfile.TemporaryDirectory() as folder:
        sources = [write(folder, text, f"home{i or ''}.csv") for i, text in enumerate(contents)]
        receipt = import_files(
            stream, sources, Options(**options), dry_run=dry_run, rejects=rejects
        )
    stored = receipt.new + receipt.corrected + receipt.withheld
    assert receipt.read == stored + receipt.duplicate + receipt.blank + receipt.rejected
    return receipt


def to_table(readings):
    schema = dict.fromkeys(("meter", "channel", "register"), pl.String)
    values = readings.values
    return pl.DataFrame(readings.names, schema=schema, orient="row")[values.series].with_columns(
        start=values.start,
        seconds=values.seconds,
        kwh=pl.Series(values.kwh, nan_to_null=True),
        estimated=values.estimated,
        position=readings.position,
    )


class Read:
    """A file's valid readings, with no database."""

    def __init__(self, content, zone="UTC", name="home.csv", **options):
        tables, self.rejected, self.notes, self.blanks = [], [], [], 0
        with tempfile.TemporaryDirectory() as folder, naming(name):
            source = write(folder, content, name)
            given = Options(**options), Known(ZoneInfo(zone)), Path(folder), lambda done: None
            for file in read_file(source, *given):
                self.notes += file.notes + file.warnings
                for chunk in file.chunks():
                    checked = validate(chunk.readings)
                    tables.append(to_table(checked.readings))
                    self.blanks += checked.blanks
                    self.rejected += chunk.rejected.rows()
                    faults = [(at, why) for why, own in checked.faults.items() for at in own]
                    self.rejected += [(chunk.lines[at], why) for at, why in sorted(faults)]
        self.table = pl.concat(tables).sort("meter", "channel", "register", "start")

    @property
    def rows(self):
        """(meter, channel, start in UTC, minutes, kWh)"""
        return [
            (meter, channel, f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M}", s // 60, kwh)
            for meter, channel, _, start, s, kwh, *_ in self.table.with_columns(
                pl.col("kwh").round(6)
            ).rows()
        ]

    @property
    def kwh(self):
        return np.round(self.table["kwh"].to_numpy(), 6).tolist()

    @property
    def estimated(self):
        return self.table["estimated"].to_list()


def questions(content, **options):
    with pytest.raises(AmbiguousError) as asked:
        Read(content, **options)
    return set(asked.value.questions)


def nem12(*records, minutes=30, suffix="E1", unit="kWh"):
    head = f"200,NMI0000001,{suffix},1,{suffix},N1,SERIAL,{unit},{minutes},"
    return lines("100,NEM12,202508010000,FROM,TO", head, *records, "900")


def nem12_day(date, values, quality="A", updated=20250801000000):
    return f"300,{date},{','.join(map(str, values))},{quality},,,{updated},"


def green_button(*series):
    """Each series is (ReadingType fields, [(start, seconds, value, extra XML)], usage point)."""
    entries = []
    for n, (fields, readings, point) in enumerate(series):
        meter = f"/resource/UsagePoint/{point}/MeterReading/{n}"
        kind = "".join(f"<{key}>{value}</{key}>" for key, value in fields.items())
        block = "".join(
            f"<IntervalReading>{''.join(extra)}<timePeriod><duration>{seconds}</duration>"
            f"<start>{start}</start></timePeriod><value>{value}</value></IntervalReading>"
            for start, seconds, value, *extra in readings
        )
        entries += [
            f'<link rel="up" href="{meter}/IntervalBlock"/>'
            f"<content><IntervalBlock>{block}</IntervalBlock></content>",
            f'<link rel="self" href="{meter}"/>'
            f'<link rel="related" href="/resource/ReadingType/{n}"/>'
            "<content><MeterReading/></content>",
            f'<link rel="self" href="/resource/ReadingType/{n}"/>'
            f"<content><ReadingType>{kind}</ReadingType></content>",
        ]
    body = "".join(f"<entry>{entry}</entry>" for entry in entries)
    return f'<?xml version="1.0"?>\n<feed xmlns="http://www.w3.org/2005/Atom">{body}</feed>'
