"""Meter-days as arrays, and the keys of the blocks that hold them. Needs no Django.

A block is one date of 64 consecutively numbered meters. Keys put the date in the high half, so
they sort oldest first and `key + NEXT_DAY` is the same place a day later.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, Self

import numpy as np

from metering.intervals import group_bounds

FORMAT_VERSION = 2
BLOCK_METERS = 64
NEXT_DAY = 1 << 32
REGISTER_LEVELS = 6  # 24 digits to this base fit in 64 bits


class Status(IntEnum):
    CLUSTERED = 0  # ready: the learner labels it in its next batches
    INCOMPLETE = 1
    WAITING = 2
    ALL_ZERO = 3
    TOO_COARSE = 4

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


SUMMARY = np.dtype(
    [
        ("date", "<i4"),  # days since 1970, in the stream's zone
        ("meter", "<i4"),  # Meter.number
        ("import_kwh", "<f8"),
        ("export_kwh", "<f8"),
        ("generation_kwh", "<f8"),
        ("readings", "<i4"),  # those that start on this day
        ("missing_minutes", "<u2"),
        ("estimated_minutes", "<u2"),
        ("withheld", "<u4"),  # readings that start on this day, and count in nothing else
        ("status", "u1"),
        ("channels", "u1"),  # bit 0: import has values; bit 1: export has
        ("from_file", "?"),  # an import has ended, so the day waits for nothing
        ("differing", "u1"),  # totals that start on this day and disagree with finer readings
        ("withheld_kwh", "<f8"),
        ("registers", "<u8"),  # a digit for each hour: how many registers have a value at its end
    ]
)

# What to read beside the summaries. Both are net kW in each wall-clock slot. A load is as
# measured, NaN where nothing is; a profile has its gaps filled, if the day is ready.
Curve = Literal["load", "profile"]


@dataclass(frozen=True)
class Days:
    """Meter-days, by date and then by meter number."""

    summary: np.ndarray  # (n,) of SUMMARY
    kw: np.ndarray  # (n, slots) float32; (n, 0) when no curve was asked for

    def __len__(self) -> int:
        return len(self.summary)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, slice):
            return type(self)(self.summary[rows], self.kw[rows])
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return type(self)(self.summary.take(rows), self.kw.take(rows, axis=0))

    @classmethod
    def empty(cls, slots: int) -> Self:
        return cls(np.zeros(0, SUMMARY), np.zeros((0, slots), np.float32))

    @classmethod
    def merged(cls, parts: Sequence["Days"]) -> Self:
        """The days of all the parts, in order."""
        summary = np.concatenate([part.summary.view(f"V{SUMMARY.itemsize}") for part in parts])
        days = cls(summary.view(SUMMARY), np.concatenate([part.kw for part in parts]))
        return days[np.argsort(day_keys(days.summary), kind="stable")]

    @property
    def ready(self) -> np.ndarray:
        return self.summary["status"] == Status.CLUSTERED

    def filled(self) -> Self:
        """Profiles from loads: each gap in a ready day is bridged by a straight line.

        At an end of the day the nearest value is held.
        """
        gappy = np.flatnonzero(self.ready & np.isnan(np.einsum("ij->i", self.kw)))
        if not len(gappy):
            return self
        kw, slots = self.kw[gappy], np.arange(self.kw.shape[1])
        known = ~np.isnan(kw)
        left = np.maximum.accumulate(np.where(known, slots, -1), axis=1)
        right = np.minimum.accumulate(np.where(known, slots, len(slots))[:, ::-1], axis=1)[:, ::-1]
        left, right = np.where(left < 0, right, left), np.where(right == len(slots), left, right)
        low, high = (np.take_along_axis(kw, side, axis=1) for side in (left, right))
        profiles = self.kw.copy()
        profiles[gappy] = low + (high - low) * ((slots - left) / np.maximum(right - left, 1))
        return type(self)(self.summary, profiles)


def pick(records: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """`records[rows]`, several times faster: numpy copies structured rows field by field."""
    return records.view(f"V{records.itemsize}")[rows].view(records.dtype)


def block_key(dates: Any, meters: Any) -> Any:
    return np.int64(dates) << 32 | np.int64(meters) // BLOCK_METERS


def block_keys(summary: np.ndarray) -> np.ndarray:
    return block_key(summary["date"], summary["meter"])


def block_cells(keys: np.ndarray, summary: np.ndarray) -> np.ndarray:
    """Where these days are in a flat (keys, BLOCK_METERS) array. Both are in order."""
    bounds = group_bounds(of_day := block_keys(summary))
    firsts = np.searchsorted(keys, of_day[bounds[:-1]]) * BLOCK_METERS
    return firsts.repeat(np.diff(bounds)) + (summary["meter"] & BLOCK_METERS - 1)


def day_key(dates: np.ndarray, meters: np.ndarray) -> np.ndarray:
    return dates.astype(np.int64, copy=False) << 32 | meters


def day_keys(summary: np.ndarray) -> np.ndarray:
    return day_key(summary["date"], summary["meter"])


def key_dates(keys: Any) -> Any:
    return keys >> 32


def key_buckets(keys: Any) -> Any:
    return keys & NEXT_DAY - 1


def key_meters(keys: Any) -> Any:
    """The meter numbers of day keys."""
    return keys & NEXT_DAY - 1


def blocks_of(days: np.ndarray) -> np.ndarray:
    """The block key of each day key."""
    return block_key(key_dates(days), key_meters(days))


def series_key(meters: np.ndarray, channels: np.ndarray, registers: np.ndarray) -> np.ndarray:
    """How the store names a series: by its meter's and register's numbers, and its channel."""
    return meters << 32 | channels << 30 | registers


def series_meters(series: Any) -> Any:
    return series >> 32


def series_channels(series: Any) -> Any:
    """Places in `metering.readings.CHANNELS`."""
    return series >> 30 & 3


def series_registers(series: Any) -> Any:
    return series & (1 << 30) - 1


def distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, but quick where equal keys mostly come together."""
    keys = keys[group_bounds(keys)[:-1]]
    if (keys[1:] > keys[:-1]).all():
        return keys
    keys = np.sort(keys)
    return keys[group_bounds(keys)[:-1]]


def find(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `keys` are among `sorted_keys`, and the row of each of those."""
    rows = np.searchsorted(sorted_keys, keys)
    found = rows < len(sorted_keys)
    found[found] = sorted_keys[rows[found]] == keys[found]
    return found, rows[found]


def sql_array(integers: np.ndarray) -> str:
    """As a parameter for `%s::bigint[]`, which psycopg sends many times sooner than a list."""
    return f"{{{str(integers.tolist())[1:-1]}}}"


def check_format(versions: Iterable[int]) -> None:
    if unknown := set(versions) - {FORMAT_VERSION}:
        raise ValueError(
            f"Stored readings have format {unknown.pop()}, and this gridclust reads format "
            f"{FORMAT_VERSION}."
        )
