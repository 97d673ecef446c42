"""Readings as the store holds them: in runs, each with where it came from and what became of it.

Every reading that was ever accepted is kept. Which of them count is worked out from the whole set
by `precedence.resolve`, so taking some away again needs no record of what they overwrote.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import pairwise
from typing import Self

import numpy as np

from metering.intervals import Intervals, group_bounds, ordinals, places
from metering.localtime import DAY, EARLIEST, local_dates, midnights
from metering.store.days import block_key, day_key, find, pick, series_meters

# Flags: facts about a reading, which stay as they arrived or as a person set them.
ESTIMATED = 1
FROM_FILE = 2  # so its `source` is an Import, not a Token
CROSSING = 4  # it crosses local midnight, and is kept whole on each date that it touches
ERROR_CODE = 8
IMPOSSIBLE = 16  # for its meter
HELD = 32  # withheld by a person
RELEASED = 64  # by a person, though it is an error code or impossible
OF_TOTAL = 128  # a piece of a total, however short the piece is
SUSPECT = ERROR_CODE | IMPOSSIBLE

# States: what `precedence.resolve` makes of a reading. The first three make up a day's load.
STANDS = 0  # whole
PIECE = 1  # no reading, but a stretch of one that is PARTLY covered
WITHHELD = 2
PARTLY = 3  # covered by others; its pieces supply the rest
CHECK = 4  # a total that finer readings cover entirely
REPLACED = 5

# A run is back-to-back readings of one series and local date that differ only in their values.
RUN = np.dtype(
    [
        ("date", "<i4"),  # days since 1970
        ("seconds", "<i4"),  # the length of each reading
        ("series", "<i8"),  # see `days.series_key`
        ("arrival", "<i8"),  # greater is later; 0 if it met no other reading when it came
        ("source", "<i4"),  # the id of its import or token; 0 if not known
        ("issued", "<u4"),  # when its source issued it, in seconds since 1970; 0 if not known
        ("covered", "<i4"),  # seconds of it that other readings supply; -1 if it is replaced
        ("flags", "<u2"),
        ("state", "<u2"),
        ("covered_kwh", "<f8"),  # what they supply there
        ("start", "<i8"),  # seconds since 1970 UTC
        ("count", "<i8"),
        ("first", "<i8"),  # where its values begin in `Runs.kwh`
    ]
)
_SHARED_WORDS = 6  # of eight bytes: the fields before `start`
_SCATTER = 0x1E3779B97F4A7C15  # times this, series lie far apart on a number line


@dataclass(frozen=True)
class Runs:
    table: np.ndarray  # of RUN
    kwh: np.ndarray  # float64; may also hold values that no run refers to

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(pick(self.table, rows), self.kwh)

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, RUN), np.zeros(0))

    @classmethod
    def of(cls, values: Intervals, bounds: np.ndarray) -> Self:
        """Runs with no dates yet, of which none crosses one of the rows `bounds`."""
        edges = values.run_edges(bounds)
        table, heads = np.zeros(len(edges) - 1, RUN), edges[:-1]
        table["first"], table["count"] = heads, np.diff(edges)
        table["flags"] = values.estimated[heads] * ESTIMATED
        for name in ("series", "start", "seconds"):
            table[name] = getattr(values, name)[heads]
        return cls(table, values.kwh)

    def dated(self, zone: tzinfo) -> Self:
        """Cut at local midnights. A reading that crosses one is a run of its own on each date."""
        first = local_dates(self.table["start"], zone)
        spans = local_dates(self.end - 1, zone) - first + 1
        runs = self[np.arange(len(self)).repeat(spans)]
        table = runs.table
        table["date"] = first.repeat(spans) + ordinals(spans)
        if len(runs) == len(self):
            return runs
        begin, end = (midnights(table["date"] + day, zone) - table["start"] for day in (0, 1))
        seconds, count = table["seconds"], table["count"]
        # Each date has up to three parts: over its first midnight, within it, and over its last.
        cuts = np.c_[begin // seconds, -(-begin // seconds), end // seconds, -(-end // seconds)]
        cuts = np.maximum.accumulate(cuts.clip(0, count[:, None]), axis=1)
        rows, part = np.nonzero(np.diff(cuts, axis=1))
        runs, skipped = runs[rows], cuts[rows, part]
        runs.table["count"] = cuts[rows, part + 1] - skipped
        runs.table["start"] += skipped * runs.table["seconds"]
        runs.table["first"] += skipped
        runs.table["flags"][part != 1] |= CROSSING
        return runs

    def clipped(self, zone: tzinfo) -> Self:
        """With each reading across midnight cut down, in proportion, to its run's date."""
        if not self.has(CROSSING).any():
            return self
        runs = self.compact()
        table, rows = runs.table, np.flatnonzero(runs.has(CROSSING))
        start = np.maximum(table["start"][rows], midnights(table["date"][rows], zone))
        end = np.minimum(runs.end[rows], midnights(table["date"][rows] + 1, zone))
        runs.kwh[table["first"][rows]] *= (end - start) / table["seconds"][rows]
        table["start"][rows], table["seconds"][rows] = start, end - start
        return runs[table["seconds"] > 0]

    @classmethod
    def concatenate(cls, parts: Sequence["Runs"]) -> Self:
        """The first part's values keep their places in `kwh`."""
        buffers = {id(part.kwh): part.kwh for part in parts if len(part) or part is parts[0]}
        offsets = dict(zip(buffers, np.cumsum([0, *map(len, buffers.values())]), strict=False))
        table = np.concatenate([part.words for part in parts]).view(RUN)[:, 0]
        if len(buffers) == 1:
            return cls(table, parts[0].kwh)
        shifts = [offsets.get(id(part.kwh), 0) for part in parts]
        table["first"] += np.repeat(shifts, [len(part) for part in parts])
        return cls(table, np.concatenate(list(buffers.values())))

    @property
    def words(self) -> np.ndarray:
        """The table as (runs, 9) unsigned 64-bit words."""
        return self.table.view("<u8").reshape(-1, RUN.itemsize // 8)

    @property
    def end(self) -> np.ndarray:
        return self.table["start"] + self.table["count"] * self.table["seconds"]

    @property
    def meters(self) -> np.ndarray:
        return series_meters(self.table["series"])

    @property
    def day_keys(self) -> np.ndarray:
        return day_key(self.table["date"], self.meters)

    @property
    def block_keys(self) -> np.ndarray:
        return block_key(self.table["date"], self.meters)

    def has(self, flags: int) -> np.ndarray:
        """Which runs have any of these flags."""
        return self.table["flags"] & flags != 0

    def on(self, days: np.ndarray) -> np.ndarray:
        """Which runs are of these meter-days, given as sorted keys."""
        return find(days, self.day_keys)[0]

    def from_import(self, import_id: int) -> np.ndarray:
        return self.has(FROM_FILE) & (self.table["source"] == import_id)

    def places(self) -> np.ndarray:
        """Where in `kwh` each value is, run after run."""
        return places(self.table["first"], self.table["count"])

    def values(self) -> np.ndarray:
        return self.kwh[self.places()]

    def compact(self) -> Self:
        """The same runs with only their own values, in their order."""
        table = self.words.copy().view(RUN)[:, 0]
        table["first"] = table["count"].cumsum() - table["count"]
        return type(self)(table, self.values())

    def singles(self) -> Self:
        """A run for each reading."""
        count = self.table["count"]
        split, place = self[np.repeat(np.arange(len(self)), count)], ordinals(count)
        split.table["start"] += place * split.table["seconds"]
        split.table["first"] += place
        split.table["count"] = 1
        return split

    def split(self, chosen: np.ndarray) -> Self:
        """The same readings, in no order, with those of the `chosen` runs as singles."""
        return self.concatenate([self[~chosen], self[chosen].singles()]) if chosen.any() else self

    def intervals(self) -> Intervals:
        table, count = self.table, self.table["count"]
        seconds = table["seconds"].repeat(count)
        start = table["start"].repeat(count) + ordinals(count) * seconds
        estimated = self.has(ESTIMATED).repeat(count)
        return Intervals(table["series"].repeat(count), start, seconds, self.values(), estimated)

    def order(self, *, layered: bool = False) -> np.ndarray | slice:
        """The rows by date, series and time; if `layered`, by arrival before time."""
        table, days = self.table, self.day_keys
        # A reading starts within 36 days of any date that it touches.
        time = table["start"] - (table["date"].astype(np.int64) - 37) * DAY
        series = table["series"] & 0xFFFFFFFF
        if layered and table["arrival"].any():
            return np.lexsort((time, table["arrival"], series, days))
        within = series << 23 | time
        steps = np.diff(days)
        if ((steps > 0) | (steps == 0) & (np.diff(within) >= 0)).all():
            return slice(None)
        # One key sorts far sooner than two, and nearly always there is room for it.
        columns = table["date"] - table["date"].min(), self.meters, series >> 30, series & 2**30 - 1
        widths = [int(column.max()).bit_length() for column in columns]
        if sum(widths) > 63 - 23:
            return np.lexsort((within, days))
        key = np.zeros(len(self), np.int64)
        for column, width in zip(columns, widths, strict=True):
            key = key << width | column
        return np.argsort(key << 23 | time, kind="stable")

    def in_order(self, *, layered: bool = False) -> Self:
        return self[self.order(layered=layered)]

    def joined(self) -> Self:
        """As `compact`, with each run that only continues the one before it joined to that."""
        runs, shared = self.compact(), self.words[:, :_SHARED_WORDS]
        begins = runs.has(CROSSING)
        begins[:1] = True
        begins[1:] |= runs.table["start"][1:] != runs.end[:-1]
        begins[1:] |= (shared[1:] != shared[:-1]).any(axis=1)
        runs = runs[begins]
        runs.table["count"] = np.diff(runs.table["first"], append=len(runs.kwh))
        return runs

    def line(self) -> tuple[np.ndarray, np.ndarray]:
        """Starts and ends on one number line, on which each date of each series has a stretch of
        its own. The runs must be in order."""
        table = self.table
        moved = np.zeros(len(self), np.int64)
        moved[1:] = (np.diff(table["series"]) != 0) | (np.diff(table["date"]) != 0)
        origin = (moved.cumsum() << 34) - EARLIEST
        return origin + table["start"], origin + self.end

    def overlap_bounds(self) -> np.ndarray:
        """Where each group of runs that overlap one another begins, and where the last one ends.

        The runs must be in order.
        """
        start, end = self.line()
        begins = np.ones(len(self) + 1, bool)
        begins[1:-1] = start[1:] >= np.maximum.accumulate(end)[:-1]
        return np.flatnonzero(begins)

    def overlapping(self) -> np.ndarray:
        """Which of the runs, which must be in order, share time with another."""
        sizes = np.diff(self.overlap_bounds())
        return np.repeat(sizes > 1, sizes)

    def batches(self, readings: int) -> Iterator[Self]:
        """The runs, which must be in order, in parts of about so many readings. Those that overlap
        stay together."""
        bounds = self.overlap_bounds()
        before = np.r_[0, self.table["count"].cumsum()][bounds[:-1]]
        for low, high in pairwise(bounds[group_bounds(before // readings)].tolist()):
            yield self[low:high]


def match(rows: Sequence[np.ndarray], table: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, an equal row of the table, or -1. Both are columns: series, a time, others."""
    wanted, place = (columns[0] * _SCATTER + columns[1] for columns in (rows, table))
    order = np.argsort(place, kind="stable")
    low, high = (np.searchsorted(place[order], wanted, side) for side in ("left", "right"))
    found, left = np.full(len(wanted), -1), np.flatnonzero(low < high)
    while len(left):
        other = order[low[left]]
        same = np.all([a[left] == b[other] for a, b in zip(rows, table, strict=True)], axis=0)
        found[left[same]] = other[same]
        low[left] += 1
        left = left[~same & (low[left] < high[left])]
    return found
