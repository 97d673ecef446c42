"""Reading meter-days and their intervals back from Postgres."""

from collections.abc import Iterator
from datetime import date

import numpy as np
from django.db.models import Max, Min

from metering.intervals import Intervals
from metering.localtime import from_date, to_date
from metering.models import Stream
from metering.store.days import (
    BLOCK_METERS,
    Curve,
    Days,
    block_key,
    find,
    key_dates,
    series_meters,
)
from metering.store.fetching import fetch_days, join_segments, unpack_segments
from metering.store.runs import PIECE, Runs
from metering.store.sql import BY_BUCKET, aggregated, cursor, select_integers, to_integers

PAGE_BLOCKS = 256
_DATED = "metering_dayblock WHERE stream_id = %s AND key BETWEEN %s AND %s"


def date_span(stream: Stream, until: date | None = None) -> tuple[date, date] | None:
    """The first and last dates with readings, up to `until`."""
    blocks = stream.blocks.filter(key__range=key_range(None, until))
    low, high = blocks.aggregate(low=Min("key"), high=Max("key")).values()
    return None if low is None else (to_date(key_dates(low)), to_date(key_dates(high)))


def key_range(first: date | None, last: date | None) -> tuple[int, int]:
    """The lowest and highest block keys that these dates, both included, can have."""
    low, high = from_date(first or date.min), from_date(last or date.max) + 1
    return int(block_key(low, 0)), int(block_key(high, 0)) - 1


def stored_keys(stream: Stream, first: date | None = None, last: date | None = None) -> np.ndarray:
    """The keys of the blocks from `first` to `last`, both included, oldest first."""
    return select_integers(["key"], _DATED, (stream.pk, *key_range(first, last)))[0]


def has_more_blocks(stream: Stream, most: int, first: date | None, last: date | None) -> bool:
    """Whether these dates have more than `most` blocks, found without listing them all."""
    return stream.blocks.filter(key__range=key_range(first, last))[most:].exists()


def meter_keys(
    stream: Stream, number: int, first: date | None = None, last: date | None = None
) -> np.ndarray:
    """As `stored_keys`, of the blocks that can hold this meter."""
    chosen = (stream.pk, *key_range(first, last), number // BLOCK_METERS)
    return select_integers(["key"], f"{_DATED} AND bucket = %s AND {BY_BUCKET}", chosen)[0]


def revisions(
    stream: Stream, first: date | None = None, last: date | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """As `stored_keys`, and for each block the `Totals.version` at which it last changed."""
    [(blocks, journal)] = cursor().execute(
        f"SELECT {aggregated(['key', 'revision'])},"
        f" ARRAY(SELECT segments FROM metering_journalpart WHERE stream_id = %s) FROM {_DATED}",
        (stream.pk, stream.pk, *key_range(first, last)),
        binary=True,
    )
    keys, versions = to_integers(blocks, 2)
    segments = join_segments([unpack_segments(packed) for packed in journal])
    found, rows = find(keys, segments["key"])
    np.maximum.at(versions, rows, segments["revision"][found])
    return keys, versions


def read_runs(stream: Stream, keys: np.ndarray, meters: np.ndarray | None = None) -> Iterator[Runs]:
    """Every reading in these blocks with its state, a page at a time; or those of some meters."""
    from metering.store.blocks import read_blocks
    from metering.store.precedence import resolve

    for stored in read_blocks(stream.pk, keys):
        runs = stored.runs
        if meters is not None:
            runs = runs[np.isin(series_meters(runs.table["series"]), meters)]
        yield resolve(runs) if len(stored.segments) else runs


def read_intervals(stream: Stream, keys: np.ndarray) -> Iterator[Intervals]:
    """The energy in these blocks, a page at a time, by date, series and time.

    No interval crosses local midnight, and none overlaps another of its series.
    """
    for page in read_runs(stream, keys):
        yield page[page.table["state"] <= PIECE].in_order().clipped(stream.zone).intervals()


def read_days(stream: Stream, keys: np.ndarray, curve: Curve | None = None) -> Iterator[Days]:
    """The days in these blocks, at most 16,384 at a time."""
    for at in range(0, len(keys), PAGE_BLOCKS):
        if days := fetch_days(cursor(), stream.spec, keys[at : at + PAGE_BLOCKS], curve):
            yield days


def read_loads(stream: Stream, keys: np.ndarray, slots: int) -> Iterator[Days]:
    """As `read_days` with loads, in this many slots rather than the stream's. No day is waiting."""
    from metering.store.summarise import summarise

    spec = stream.spec._replace(slots=slots)
    return (summarise(runs, spec, every_load=True) for runs in read_runs(stream, keys) if len(runs))


def meter_days(stream: Stream, number: int, curve: Curve | None = None) -> Days:
    """Every day of one meter."""
    none = Days.empty(stream.slots if curve else 0)
    pages = read_days(stream, meter_keys(stream, number), curve)
    return Days.merged([none, *(page[page.summary["meter"] == number] for page in pages)])


def meter_names(stream: Stream) -> list[str]:
    """Each meter's id, at the index of its number; empty where a meter was deleted."""
    rows = cursor().execute(
        "SELECT number, name FROM metering_meter WHERE stream_id = %s", (stream.pk,), binary=True
    )
    by_number: dict[int, str] = dict(rows.fetchall())
    return [by_number.get(number, "") for number in range(max(by_number, default=-1) + 1)]
