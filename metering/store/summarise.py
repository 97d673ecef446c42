"""From the resolved readings of meter-days to their totals, loads and status."""

from datetime import tzinfo

import numpy as np
from numba import njit

from metering import localtime
from metering.intervals import TOTAL_SECONDS, group_bounds
from metering.store.days import (
    REGISTER_LEVELS,
    SUMMARY,
    Days,
    Status,
    day_keys,
    distinct,
    key_dates,
    key_meters,
)
from metering.store.runs import (
    CHECK,
    CROSSING,
    ESTIMATED,
    FROM_FILE,
    OF_TOTAL,
    PARTLY,
    REPLACED,
    STANDS,
    WITHHELD,
    Runs,
)
from metering.stream_spec import StreamSpec

MAX_MISSING_MINUTES = 120
# A total agrees with its finer readings if it is this near, which allows for their rounding.
AGREES_SHARE, AGREES_KWH = 0.001, 0.05

_INCOMPLETE, _TOO_COARSE = int(Status.INCOMPLETE), int(Status.TOO_COARSE)
_IMPORT, _EXPORT, _GENERATION, _COARSE, _ESTIMATED = range(5)
_MOST_MINUTES = 3000  # in a local day


def summarise(runs: Runs, spec: StreamSpec, *, every_load: bool = False) -> Days:
    """Every day that has any of these resolved runs. None has the status waiting.

    Only complete days get their loads, unless `every_load` is wanted. The others' are NaN.
    """
    keys = distinct(runs.day_keys)
    summary = np.zeros(len(keys), SUMMARY)
    summary["date"], summary["meter"] = key_dates(keys), key_meters(keys)
    current = runs[runs.table["state"] <= WITHHELD].in_order()
    layout = _layout(current, summary, spec.zone)
    load = np.empty((len(summary), spec.slots), np.float32)
    _describe(current.table, current.kwh, *layout, summary)
    complete = summary["status"] == Status.CLUSTERED
    _loads(current.table, current.kwh, *layout, complete | every_load, load)
    summary["status"][complete & ~(abs(load) > 0).any(axis=1)] = Status.ALL_ZERO

    def per_day(some: Runs, weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(np.searchsorted(keys, some.day_keys), weights, len(keys))

    summary["from_file"] = per_day(runs[runs.has(FROM_FILE)], None) > 0
    own = runs[begin_on_their_date(runs, spec.zone)]
    state = own.table["state"]
    stored, withheld = own[np.isin(state, (STANDS, PARTLY, CHECK))], own[state == WITHHELD]
    summary["readings"] = per_day(stored, stored.table["count"])
    if len(withheld):
        withheld = withheld.singles().in_order()
        summary["withheld"] = per_day(withheld, None)
        summary["withheld_kwh"] = per_day(withheld, withheld.values())
    if len(covered := own[(state > WITHHELD) & (state < REPLACED)]):
        covered = covered.singles()
        summary["differing"] = per_day(covered, differences(covered) != 0).clip(max=255)
    return Days(summary, load)


def loads(current: Runs, summary: np.ndarray, spec: StreamSpec) -> np.ndarray:
    """(days, slots) net kW, from the runs that make up these days' loads, in order."""
    load = np.empty((len(summary), spec.slots), np.float32)
    _loads(
        current.table,
        current.kwh,
        *_layout(current, summary, spec.zone),
        np.ones(len(load), bool),
        load,
    )
    return load


def begin_on_their_date(runs: Runs, zone: tzinfo) -> np.ndarray:
    """A reading that crosses midnight is counted on its first date alone."""
    own, crossing = np.ones(len(runs), bool), runs.has(CROSSING)
    table = runs[crossing].table
    own[crossing] = table["start"] >= localtime.midnights(table["date"], zone)
    return own


def differences(singles: Runs) -> np.ndarray:
    """The kWh by which each total exceeds its finer readings, where both cannot be right."""
    table, kwh = singles.table, singles.values()
    rest = kwh - table["covered_kwh"]
    exceeded = (table["state"] == PARTLY) & (kwh >= 0) & (rest < 0)
    checked = (table["seconds"] > TOTAL_SECONDS) & ((table["state"] == CHECK) | exceeded)
    return np.where(checked & (abs(rest) > AGREES_SHARE * abs(kwh) + AGREES_KWH), rest, 0)


def _layout(
    current: Runs, summary: np.ndarray, zone: tzinfo
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each day's runs begin, where each date's days begin, and the dates' calendar."""
    of_run, days = current.day_keys, day_keys(summary)
    firsts = np.arange(len(days)) if np.array_equal(of_run, days) else of_run.searchsorted(days)
    dates = group_bounds(summary["date"])
    return np.append(firsts, len(current)), dates, _calendar(summary["date"][dates[:-1]], zone)


def _calendar(dates: np.ndarray, zone: tzinfo) -> np.ndarray:
    """For each date: its first instant, its length, how far into it the clocks change, and what
    turns seconds into the day into seconds on the clock face, before and after that change."""
    begin, end = localtime.midnights(dates, zone), localtime.midnights(dates + 1, zone)
    changes = np.append(localtime.clock_changes(zone)[0], np.iinfo(np.int64).max)
    change = np.minimum(changes[np.searchsorted(changes, begin, "right")], end)
    face = dates.astype(np.int64) * localtime.DAY
    before = localtime.to_wall(begin, zone) - face
    after = localtime.to_wall(change, zone) - face - (change - begin)
    return np.column_stack([begin, end - begin, change - begin, before, after])


@njit(cache=True, nogil=True)
def _spans(date: np.ndarray, slots: int, edges: np.ndarray, slot_of: np.ndarray) -> int:
    """Cut a date of the calendar into spans that each lie in one slot, and return their number."""
    width, length, change = 86_400 // slots, date[1], date[2]
    count = edges[0] = 0
    while edges[count] < length:
        low = edges[count]
        face = low + (date[3] if low < change else date[4])
        slot_of[count] = face // width % slots
        edges[count + 1] = min(low + width - face % width, change if low < change else length)
        count += 1
    return count


@njit(cache=True, nogil=True)
def _minute(seconds: int, length: int) -> int:
    return (min(max(seconds, 0), length) + 30) // 60


@njit(cache=True, nogil=True, error_model="numpy")
def _loads(
    table: np.ndarray,
    kwh: np.ndarray,
    bounds: np.ndarray,
    dates: np.ndarray,
    calendar: np.ndarray,
    wanted: np.ndarray,
    load: np.ndarray,
) -> None:
    """A slot's kW is each channel's mean over the part of the slot in which it has values."""
    slots = load.shape[1]
    edges, slot_of = np.empty(3 * slots, np.int64), np.empty(3 * slots, np.int64)
    energy, net = np.empty(slots), np.empty(slots)
    whole, part = np.empty(slots), np.empty(slots)  # 60 / minutes, which turns kWh into kW
    measured = np.empty(_MOST_MINUTES, np.uint8)
    for row in range(len(calendar)):
        begin, length = calendar[row, 0], calendar[row, 1]
        spans = _spans(calendar[row], slots, edges, slot_of)
        plain = length == calendar[row, 2] == 86_400 and not calendar[row, 3]
        whole[:] = 0
        for span in range(spans):
            whole[slot_of[span]] += _minute(edges[span + 1], length) - _minute(edges[span], length)
        for slot in range(slots):
            whole[slot] = 60 / whole[slot] if whole[slot] else np.nan

        for day in range(dates[row], dates[row + 1]):
            i, stop, any_channel = bounds[day], bounds[day + 1], False
            net[:] = 0
            for channel in range(_GENERATION if wanted[day] else 0):
                first, present, complete = i, False, False
                energy[:] = 0
                while i < stop and table[i]["series"] >> 30 & 3 == channel:
                    run, i = table[i], i + 1
                    if run["state"] == WITHHELD:
                        present |= channel == _IMPORT
                        continue
                    seconds, low, span = np.int64(run["seconds"]), run["start"] - begin, 0
                    present = True
                    complete |= low <= 0 and low + seconds * run["count"] >= length
                    values = kwh[run["first"] : run["first"] + run["count"]]
                    each = len(values) // slots
                    if (
                        plain
                        and low == 0
                        and seconds * slots * each == length == seconds * len(values)
                    ):
                        for step in range(each):  # the usual day, whose readings tile the slots
                            for slot in range(slots):
                                energy[slot] += values[np.uint64(slot * each + step)]
                        continue
                    for value in values:
                        high = low + seconds
                        while span + 1 < spans and edges[span + 1] <= low:
                            span += 1
                        if edges[span] <= low and high <= edges[span + 1]:
                            energy[slot_of[span]] += value
                        else:
                            for met in range(span, spans):
                                shared = min(high, edges[met + 1]) - max(low, edges[met])
                                if shared <= 0:
                                    break
                                energy[slot_of[met]] += value * (shared / seconds)
                        low = high
                if not present:
                    continue
                if not complete:
                    measured[:], part[:] = 0, 0
                    for j in range(first, i):
                        if table[j]["state"] != WITHHELD:
                            low = table[j]["start"] - begin
                            high = low + table[j]["seconds"] * table[j]["count"]
                            measured[_minute(low, length) : _minute(high, length)] = 1
                    for span in range(spans):
                        low, high = _minute(edges[span], length), _minute(edges[span + 1], length)
                        part[slot_of[span]] += measured[low:high].sum()
                    for slot in range(slots):
                        part[slot] = 60 / part[slot] if part[slot] else np.nan
                any_channel, scale = True, whole if complete else part
                for slot in range(slots):
                    net[slot] += energy[slot] * scale[slot] * (1 - 2 * channel)
            for slot in range(slots):
                load[day, slot] = net[slot] if any_channel else np.nan


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    table: np.ndarray,
    kwh: np.ndarray,
    bounds: np.ndarray,
    dates: np.ndarray,
    calendar: np.ndarray,
    summary: np.ndarray,
) -> None:
    """Fill in each day's energy, minutes, registers, and whether it is incomplete or too coarse."""
    edges, hour_of = np.empty(72, np.int64), np.empty(72, np.int64)
    totals, registers = np.empty(3), np.empty(24, np.int64)
    marked = np.empty((5, _MOST_MINUTES), np.uint8)  # by minute
    imported, exported = marked[_IMPORT], marked[_EXPORT]  # how many registers have a value
    for row in range(len(calendar)):
        begin, length = calendar[row, 0], calendar[row, 1]
        minutes, hours = _minute(length, length), _spans(calendar[row], 24, edges, hour_of)
        for day in range(dates[row], dates[row + 1]):
            totals[:], channels, any_coarse, any_estimated = 0, 0, False, False
            for kind in range(5):
                marked[kind][:minutes] = 0
            for run in table[bounds[day] : bounds[day + 1]]:
                channel, seconds = run["series"] >> 30 & 3, np.int64(run["seconds"])
                if run["state"] == WITHHELD:
                    channels |= channel == _IMPORT
                    continue
                low = run["start"] - begin
                high = low + seconds * run["count"]
                share = max(min(high, length) - max(low, 0), 0) / (high - low)
                total = totals[channel]
                for value in kwh[run["first"] : run["first"] + run["count"]]:
                    total += value * share
                totals[channel] = total
                if channel == _GENERATION:
                    continue
                channels |= 1 << channel
                first, last = _minute(low, length), _minute(high, length)
                counts = marked[channel][first:last]
                for minute in range(len(counts)):
                    counts[minute] += counts[minute] < REGISTER_LEVELS
                if seconds > TOTAL_SECONDS or run["flags"] & OF_TOTAL:
                    marked[_COARSE][first:last] = any_coarse = True
                if run["flags"] & ESTIMATED:
                    marked[_ESTIMATED][first:last] = any_estimated = True

            need_import, need_export = np.uint8(channels != 2), np.uint8(channels >> 1)
            missing = np.int32(0)
            for minute in range(minutes):
                missing += (imported[minute] < need_import) | (exported[minute] < need_export)
            ended = imported[minutes - 1] >= need_import and exported[minutes - 1] >= need_export
            record = summary[day]
            if any_coarse and marked[_COARSE][:minutes].sum() > MAX_MISSING_MINUTES:
                record["status"] = _TOO_COARSE
            elif missing > MAX_MISSING_MINUTES or not ended:
                record["status"] = _INCOMPLETE
            record["import_kwh"], record["export_kwh"] = totals[_IMPORT], totals[_EXPORT]
            record["generation_kwh"], record["channels"] = totals[_GENERATION], channels
            record["missing_minutes"] = missing
            record["estimated_minutes"] = marked[_ESTIMATED][:minutes].sum() if any_estimated else 0
            registers[:], digits = 0, 0
            for hour in range(hours):
                last = max(_minute(edges[hour + 1], length) - 1, 0)
                registers[hour_of[hour]] = imported[last] + exported[last]
            for count in registers:
                digits = digits * REGISTER_LEVELS + min(int(count), REGISTER_LEVELS - 1)
            record["registers"] = digits
