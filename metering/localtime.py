"""Between instants and a zone's wall clock, on arrays.

An instant is seconds since 1970 UTC. A wall time is the same count with the clock face read as
if it were UTC. A date is days since 1970.
"""

from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from itertools import pairwise
from zoneinfo import available_timezones

import numpy as np

from metering.intervals import group_bounds, ordinals

DAY = 86_400
EARLIEST = int(datetime(1900, 1, 1, tzinfo=UTC).timestamp())
_LATEST = int(datetime(2100, 1, 1, tzinfo=UTC).timestamp())
_EPOCH, _SECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(seconds=1)

SKIPPED_REASON = (
    "this local time does not exist, as the clocks went forward; "
    "the source may be in standard time all year"
)


@cache
def zone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def to_date(day: int) -> date:
    return _EPOCH.date() + timedelta(int(day))


def to_datetime(instant: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(seconds=int(instant))).astimezone(zone)


def from_date(day: date) -> int:
    return (day - _EPOCH.date()).days


def to_minute(seconds: np.ndarray) -> np.ndarray:
    """The nearest whole minute, in seconds: clocks drift, and portals end an hour at 59:59."""
    return (seconds + 30).astype(np.int64, copy=False) // 60 * 60


@cache
def clock_changes(zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """The n instants at which the zone's offset changes, and the n + 1 offsets around them."""

    def offset(instant: int) -> int:
        return (to_datetime(instant, zone).utcoffset() or timedelta()) // _SECOND

    def change(low: int, high: int, before: int) -> int:
        return low + bisect_left(range(low, high), True, key=lambda t: offset(t) != before)

    # No zone has changed its clocks twice within six days.
    samples = [(t, offset(t)) for t in range(EARLIEST, _LATEST, 6 * DAY)]
    changes = [(change(t0, t1, a), b) for (t0, a), (t1, b) in pairwise(samples) if a != b]
    return (
        np.array([instant for instant, _ in changes], np.int64),
        np.array([samples[0][1], *(after for _, after in changes)], np.int64),
    )


def to_wall(instants: np.ndarray, zone: tzinfo) -> np.ndarray:
    changes, offsets = clock_changes(zone)
    return instants + offsets[np.searchsorted(changes, instants, "right")]


def to_instants(wall: np.ndarray, zone: tzinfo, *, later: bool = False) -> np.ndarray:
    """A repeated or skipped wall time takes the offset from before the change, unless `later`."""
    changes, offsets = clock_changes(zone)
    side = np.minimum if later else np.maximum
    edges = changes + side(offsets[:-1], offsets[1:])
    return wall - offsets[np.searchsorted(edges, wall, "right")]


def midnights(dates: np.ndarray, zone: tzinfo) -> np.ndarray:
    """The first instant of each local date."""
    return to_instants(dates.astype(np.int64) * DAY, zone)


def local_dates(instants: np.ndarray, zone: tzinfo) -> np.ndarray:
    if not len(instants):
        return instants
    first, last = instants.min() // DAY - 2, instants.max() // DAY + 2
    starts = midnights(np.arange(first, last + 1), zone)
    return first - 1 + np.searchsorted(starts, instants, "right")


def localise(series: np.ndarray, wall: np.ndarray, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """Instants for stamps without offsets, given in the sender's order, and which cannot be placed.

    In a series, the first (or only) of a repeated time is the earlier one; the reverse if the
    series runs newest first. A skipped time moves forward, unless a row is already there.
    """
    instants, later = to_instants(wall, zone), to_instants(wall, zone, later=True)
    repeated, skipped = np.flatnonzero(instants < later), instants > later
    if len(repeated):
        second = repeated[_is_second(series, wall, repeated)]
        instants[second] = later[second]
    if skipped.any():
        rows = np.flatnonzero(np.isin(instants, instants[skipped]))
        slots = _pair(series[rows], instants[rows])
        skipped[rows] &= np.isin(slots, slots[~skipped[rows]])
    return instants, skipped


def _pair(series: np.ndarray, times: np.ndarray) -> np.ndarray:
    return series.astype(np.int64) << 34 | times - times.min()


def _is_second(series: np.ndarray, wall: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    order = np.argsort(series, kind="stable")
    _, codes = np.unique(series, return_inverse=True)
    steps = np.sign(np.diff(wall[order])) * (np.diff(series[order]) == 0)
    newest_first = np.bincount(codes[order][1:], steps, codes.max() + 1) < 0

    stamps = _pair(codes[repeated], wall[repeated])
    by_stamp = np.argsort(stamps, kind="stable")
    counts = np.diff(group_bounds(stamps[by_stamp]))
    place = ordinals(counts)
    backwards = newest_first[codes[repeated[by_stamp]]]
    second = np.empty(len(repeated), bool)
    second[by_stamp] = np.where(backwards, np.repeat(counts, counts) - 1 - place, place) % 2 == 1
    return second
