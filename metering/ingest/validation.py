"""The checks that every reading passes before it is stored, whether from a frame or a file."""

import time
from dataclasses import dataclass, replace

import numpy as np

from metering.intervals import TOTAL_SECONDS, Intervals
from metering.localtime import DAY, EARLIEST
from metering.readings import CHANNELS, Readings, SeriesName

MAX_NAME_LENGTH = 128
MAX_MINUTES = 35 * 24 * 60
MAX_KWH = 1e9
# Fine readings, a day's total and a longer total may come together without contradiction.
_BANDS = (TOTAL_SECONDS, DAY + 3600)

CONFLICT = "conflict: a different value was sent with it for the same or an overlapping interval"


@dataclass(frozen=True)
class Checked:
    readings: Readings  # those to store, by series and then by time
    faults: dict[str, np.ndarray]  # for each reason, the position of each value it rejected
    duplicates: int
    blanks: int


def validate(readings: Readings) -> Checked:
    """Sort one frame's or file's values into those to store, duplicates, blanks and rejects."""
    v = readings.values
    keep = ~np.isnan(v.kwh)
    blanks = len(v) - int(keep.sum())
    faults: dict[str, np.ndarray] = {}

    def reject(bad: np.ndarray, reason: str) -> None:
        if (bad := bad & keep).any():
            faults[reason] = readings.position[bad]
            keep[bad] = False

    latest = int(time.time()) + DAY
    name_faults = list(map(_name_fault, readings.names))
    for reason in sorted(set(name_faults) - {""}):
        reject(np.array([fault == reason for fault in name_faults])[v.series], reason)
    reject(
        (v.seconds < 60) | (v.seconds > MAX_MINUTES * 60) | (v.seconds // 60 * 60 != v.seconds),
        f"minutes must be a whole number from 1 to {MAX_MINUTES:,}",
    )
    reject(np.isinf(v.kwh), "kwh is not a finite number")
    reject(np.abs(v.kwh) > MAX_KWH, f"kwh is beyond ±{MAX_KWH:,.0f}")
    reject(v.start > latest, "start is more than a day in the future")
    if (total := v.seconds > TOTAL_SECONDS).any():
        reject(total & (v.end > latest), "it ends more than a day in the future")
    reject(v.start < EARLIEST, "start is before 1900")

    if not keep.all():
        readings = readings[keep]
    place = _place(readings.values)
    if (np.diff(place) >= readings.values.seconds[:-1]).all():  # in order, and none overlaps
        return Checked(readings.used(), faults, 0, blanks)
    if (place[1:] < place[:-1]).any():
        readings = readings[np.argsort(place, kind="stable")]
    duplicate, conflict = _clashes(readings.values)
    if len(conflict):
        faults[CONFLICT] = readings.position[conflict]
    if len(duplicate) or len(conflict):
        readings = readings[np.delete(np.arange(len(readings)), np.r_[duplicate, conflict])]
    return Checked(readings.used(), faults, len(duplicate), blanks)


def _name_fault(name: SeriesName) -> str:
    meter, channel, register = name
    if not meter or meter.isspace():
        return "meter is empty"
    if len(meter) > MAX_NAME_LENGTH or not meter.isprintable():
        return f"meter must be at most {MAX_NAME_LENGTH} printable characters"
    if channel not in CHANNELS:
        return "channel must be import, export or generation"
    if len(register) > MAX_NAME_LENGTH or not register.isprintable():
        return f"register must be at most {MAX_NAME_LENGTH} printable characters"
    return ""


def _place(values: Intervals) -> np.ndarray:
    """Starts on one number line, with each series in a stretch of its own."""
    return values.series << 34 | values.start - EARLIEST


def _overlapping(values: Intervals) -> np.ndarray:
    """Which of the sorted values share time with another."""
    start = _place(values)
    end = start + values.seconds
    found = np.zeros(len(values), bool)
    found[1:] = start[1:] < np.maximum.accumulate(end)[:-1]
    found[:-1] |= start[1:] < end[:-1]
    return found


def _clashes(values: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """The rows that repeat another exactly, and the rows that contradict another."""
    rows = np.flatnonzero(_overlapping(values))
    if not len(rows):
        return rows, rows
    v = values[rows]
    v = replace(v, series=v.series * (len(_BANDS) + 1) + np.searchsorted(_BANDS, v.seconds))
    # An actual sorts before an equal estimate, so it is the one that stays.
    order = np.lexsort((v.estimated, v.kwh, v.seconds, _place(v)))
    rows, v = rows[order], v[order]
    repeat = np.zeros(len(rows), bool)
    repeat[1:] = (np.diff(_place(v)) == 0) & (np.diff(v.seconds) == 0) & (np.diff(v.kwh) == 0)
    conflict = _overlapping(v[~repeat])[np.cumsum(~repeat) - 1]
    return rows[repeat & ~conflict], rows[conflict]
