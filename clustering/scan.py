"""The one way to go through a scope's days: a function is mapped over pages of blocks.

A page is small, and is given by its keys alone, so memory does not grow with the stream. The
caller combines the pages' results, with `add_up` or `concatenate` or in a loop of its own.

The function runs in other threads or on Spark, so it must change nothing outside itself, and
close over nothing but plain data.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Literal

import numpy as np

from clustering.engine import Engine, Item, LocalEngine, Result
from clustering.scope import Scope
from metering.intervals import group_bounds
from metering.models import Stream
from metering.store.days import BLOCK_METERS, Curve, Days, Status, key_buckets, key_dates
from metering.store.reading import read_days

Arrays = dict[str, np.ndarray]

PAGE_BLOCKS = 256  # a page by meter is larger if 64 meters have more dates than this


def whole_days(summary: np.ndarray) -> np.ndarray:
    """Which days have all their energy. Only these may go into a mean of daily kWh."""
    short = (summary["status"] == Status.INCOMPLETE) | (summary["status"] == Status.WAITING)
    return (summary["missing_minutes"] == 0) & ~short


@dataclass(frozen=True)
class MeterGrid:
    """Some meters' days, with a place for every date of the scope."""

    meters: np.ndarray  # their numbers, in order
    dates: np.ndarray
    kw: np.ndarray  # (meters, dates, slots) float32, net; NaN where nothing is stored
    status: np.ndarray  # (meters, dates): a `Status`, or -1 for a day that is not stored
    import_kwh: np.ndarray  # (meters, dates), as stored, whether or not the day is whole
    export_kwh: np.ndarray
    whole: np.ndarray  # (meters, dates); see `whole_days`
    withheld: np.ndarray  # (meters, dates): how many readings are

    @property
    def timed(self) -> np.ndarray:
        """(meters, dates): the days that show when their energy was used, all through."""
        return (self.status == Status.CLUSTERED) | (self.status == Status.ALL_ZERO)

    @property
    def hourly_kw(self) -> np.ndarray:
        """(meters, dates, 24); NaN where any of an hour's slots is."""
        step = self.kw.shape[2] // 24
        return reduce(np.add, (self.kw[:, :, slot::step] for slot in range(step))) / step

    @property
    def daily_kwh(self) -> np.ndarray:
        """(meters, dates), net; NaN unless the day is whole."""
        return np.where(self.whole, self.import_kwh - self.export_kwh, np.nan)


@dataclass(frozen=True)
class BlockPage:
    stream: Stream
    keys: np.ndarray  # of its blocks, oldest first
    meters: np.ndarray | None  # the scope's, as blocks hold others too; None if it has all
    dates: np.ndarray  # all of the scope's that have a block, the same for every page

    def days(self, curve: Curve | None = "load") -> Days:
        """Its days in scope, by date and then by meter, whatever their status."""
        parts = list(read_days(self.stream, self.keys, curve))
        none = Days.empty(self.stream.slots if curve else 0)
        days = parts[0] if len(parts) == 1 else Days.merged([none, *parts])
        return days if self.meters is None else days[np.isin(days.summary["meter"], self.meters)]

    def meter_rows(self, summary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The meters of these days, in order, and each day's place among them."""
        lowest = key_buckets(self.keys).min() * BLOCK_METERS if len(self.keys) else 0
        present = np.bincount(offsets := summary["meter"] - lowest) > 0
        return (np.flatnonzero(present) + lowest).astype(np.int32), present.cumsum()[offsets] - 1

    def grid(self, curve: Curve | None = "load") -> MeterGrid:
        """The same days as dense arrays. For a page by meter."""
        days = self.days(curve)
        meters, rows = self.meter_rows(days.summary)
        shape = len(meters), len(self.dates)
        cells = rows * shape[1] + np.searchsorted(self.dates, days.summary["date"])

        def spread(values: np.ndarray, blank: float) -> np.ndarray:
            dense = np.full((shape[0] * shape[1], *values.shape[1:]), blank, values.dtype)
            dense[cells] = values
            return dense.reshape(*shape, *values.shape[1:])

        return MeterGrid(
            meters,
            self.dates,
            spread(days.kw, np.nan),
            spread(days.summary["status"].astype(np.int8), -1),
            spread(days.summary["import_kwh"], 0),
            spread(days.summary["export_kwh"], 0),
            spread(whole_days(days.summary), False),
            spread(days.summary["withheld"], 0),
        )


def pages(
    stream: Stream,
    keys: np.ndarray,
    meters: np.ndarray | None,
    by: Literal["date", "meter"],
    dates: np.ndarray | None = None,
) -> list[BlockPage]:
    """At least one, even with no keys. A page by meter holds every date of its meters."""
    if by == "date":
        parts = np.split(keys, range(PAGE_BLOCKS, len(keys), PAGE_BLOCKS))
    else:
        by_meter = keys[np.argsort(key_buckets(keys), kind="stable")]
        starts = group_bounds(key_buckets(by_meter))[:-1]
        cuts = [0, *starts[group_bounds(starts // PAGE_BLOCKS)[1:-1]], len(keys)]
        parts = [np.sort(by_meter[start:stop]) for start, stop in pairwise(cuts)]
    dates = np.unique(key_dates(keys)) if dates is None else dates
    return [BlockPage(stream, part, meters, dates) for part in parts]


_running: ContextVar[tuple[Engine, Callable[[float], None]]] = ContextVar("scanning")


@contextmanager
def scanning_on(
    engine: Engine, progress: Callable[[float], None] = lambda done: None
) -> Iterator[None]:
    """Run the scans inside on this engine. `progress` gets the fraction of each that is done."""
    token = _running.set((engine, progress))
    try:
        yield
    finally:
        _running.reset(token)


def map_pages(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """For pages, or runs of them. One alone is not worth handing out."""
    engine, progress = _running.get((LocalEngine(), lambda _: None))
    results = engine.map(function, items) if len(items) > 1 else map(function, items)
    for done, result in enumerate(results, 1):
        progress(done / len(items))
        yield result


def scan(
    stream: Stream,
    scope: Scope,
    function: Callable[[BlockPage], Result],
    by: Literal["date", "meter"] = "date",
) -> Iterator[Result]:
    """The function's result for each page of the scope. An empty scope has one empty page."""
    return map_pages(function, pages(stream, scope.keys(stream), scope.meters(stream), by))


def concatenate(results: Iterable[Arrays]) -> Arrays:
    """Join results that have a row for each meter or day."""
    parts = list(results)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def add_up(results: Iterable[Arrays]) -> Arrays:
    """Sum results whose arrays have the same shapes, holding one at a time."""
    totals: Arrays = {}
    for result in results:
        for name, array in result.items():
            totals[name] = totals[name] + array if name in totals else array
    return totals
