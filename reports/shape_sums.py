"""One pass over a scope's days, adding them up by group, by meter and by date."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from clustering.scan import Arrays, BlockPage, whole_days
from clustering.shapes import ShapeSet
from metering.store.days import SUMMARY, Status, day_keys, find, key_dates
from reports.arrays import ratio, row_quantiles
from reports.meter_ids import numbers_by_id
from reports.partial_sums import PartialSums
from reports.scoring import REASONS, Scored, entropy_bits, score_blocks, score_days

PERCENTILES = (10, 50, 90)
LEAST_SAMPLED = 32  # of each shape's days on a page, so that a rare shape has a band too

METER = np.dtype(
    [
        ("number", "<i4"),
        ("days", "<i4"),
        ("clustered_days", "<i4"),
        ("dominant", "<i2"),  # the position of its most frequent shape; -1 if it has none
        ("peak_slot", "<i2"),  # of its mean load
        ("entropy", "<f8"),
        ("import_kwh", "<f8"),
        ("export_kwh", "<f8"),
        ("mean_daily_kwh", "<f8"),  # net, of its whole days
        ("peak_kw", "<f4"),
        ("system_peak_kw", "<f4"),
    ]
)
_TOO_COARSE = int(Status.TOO_COARSE)


class _Sums(NamedTuple):
    """Named for `partial_sums.merge`."""

    date_days: np.ndarray  # (dates, groups)
    date_kw: np.ndarray  # (dates, slots)
    group_kwh: np.ndarray  # (groups, 2): import, export
    group_whole: np.ndarray  # (groups, 2): the net kWh of the whole days, and their number
    group_kw: np.ndarray  # (groups, slots)
    group_values: np.ndarray  # how many values each of those sums has
    meter_days: np.ndarray
    meter_shape_days: np.ndarray
    meter_kwh: np.ndarray
    meter_whole: np.ndarray
    meter_kw: np.ndarray
    meter_values: np.ndarray
    meter_kw_max: np.ndarray

    @classmethod
    def zeros(cls, dates: int, shapes: int, meters: int, slots: int) -> "_Sums":
        groups = shapes + len(REASONS)
        return cls(
            np.zeros((dates, groups), np.int32),
            np.zeros((dates, slots)),
            np.zeros((groups, 2)),
            np.zeros((groups, 2)),
            np.zeros((groups, slots)),
            np.zeros((groups, slots), np.int32),
            np.zeros(meters, np.int32),
            np.zeros((meters, shapes), np.uint16),
            np.zeros((meters, 2)),
            np.zeros((meters, 2)),
            np.zeros((meters, slots), np.float32),
            np.zeros((meters, slots), np.uint16),
            np.full(meters, -np.inf, np.float32),
        )


def _sum_page(shape_set: ShapeSet, rate: float, page: BlockPage) -> Arrays:
    scored, shapes = score_days(shape_set, page.days()), len(shape_set.shapes)
    summary = scored.days.summary
    meters, meter_rows = page.meter_rows(summary)
    sums = _Sums.zeros(len(page.dates), shapes, len(meters), page.stream.slots)
    rows = np.searchsorted(page.dates, summary["date"]), meter_rows, scored.group
    _add(sums, summary, whole_days(summary), *rows, scored.days.kw)
    return {"dates": page.dates, "meters": meters, **sums._asdict()} | _sample(scored, shapes, rate)


def _sample(scored: Scored, shapes: int, rate: float) -> Arrays:
    """Each day draws a number from its date and meter, and is kept if that is above its shape's
    bar. Over many pages, the days above the highest bar are then a uniform sample of the shape."""
    mixed = day_keys(scored.days.summary).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(factor)
    draws = (mixed >> np.uint64(40)).astype(np.float32) / 2**24
    bars = np.full(shapes + len(REASONS), np.inf)
    bars[:shapes] = 1 - rate
    passing = np.bincount(scored.group[draws >= bars[0]], minlength=shapes)[:shapes]
    for shape in np.flatnonzero(passing <= LEAST_SAMPLED).tolist():
        own = np.sort(draws[scored.group == shape])
        bars[shape] = min(own[-LEAST_SAMPLED], 1 - rate) if len(own) > LEAST_SAMPLED else 0
    kept = np.flatnonzero(draws >= bars[scored.group])
    return {
        "sample_kw": scored.days.kw[kept],
        "sample_shape": scored.group[kept].astype(np.int16),
        "sample_draw": draws[kept],
        "bar_max": bars[:shapes],
    }


def sum_by_shape(shape_set: ShapeSet, parts: PartialSums, sample_rate: float) -> Arrays:
    """The arrays that `ShapesReport` and `MetersReport` read."""
    stream, shapes = shape_set.stream, len(shape_set.shapes)
    total = parts.total(partial(_sum_page, shape_set, sample_rate))
    sums = _Sums(*(total[name] for name in _Sums._fields))
    dates, numbers = total["dates"], total["meters"]

    # Which date has the peak is known only now, so that one is read again.
    used = sums.date_days.any(axis=1)
    peak_day_kw = np.zeros_like(sums.group_kw)
    at_peak_kw, peak = np.full(len(numbers), np.nan, np.float32), []
    if used.any():
        row, slot = divmod(int(sums.date_kw[used].argmax()), stream.slots)
        peak = [dates[used][row], slot]
        keys = parts.keys[key_dates(parts.keys) == peak[0]]
        for page in score_blocks(shape_set, keys, parts.meters):
            members = page.group == np.arange(len(peak_day_kw))[:, None]
            peak_day_kw += members.astype(float) @ np.nan_to_num(page.days.kw)
            known, rows = find(numbers, page.days.summary["meter"])
            at_peak_kw[rows] = page.days.kw[known, slot]

    with np.errstate(invalid="ignore"):
        return {
            "dates": dates[used],
            "date_days": sums.date_days[used],
            "group_kwh": sums.group_kwh,
            "group_whole": sums.group_whole,
            "mean_kw": ratio(sums.group_kw, sums.group_values)[:shapes],
            "percentile_kw": _percentiles(total),
            "peak": np.array(peak, np.int64),
            "peak_day_kw": peak_day_kw,
            **_by_meter(sums, numbers, find(numbers, numbers_by_id(stream))[1], at_peak_kw),
        }


def _by_meter(sums: _Sums, numbers: np.ndarray, rows: np.ndarray, at_peak_kw: np.ndarray) -> Arrays:
    shape_days, mean_kw = sums.meter_shape_days[rows], sums.meter_kw[rows]
    mean_kw /= sums.meter_values[rows]
    meters = np.zeros(len(rows), METER)
    meters["number"], meters["days"] = numbers[rows], sums.meter_days[rows]
    meters["clustered_days"], meters["dominant"] = shape_days.sum(axis=1), -1
    if shape_days.size:
        meters["dominant"] = np.where(meters["clustered_days"], shape_days.argmax(axis=1), -1)
    meters["entropy"] = entropy_bits(shape_days)
    meters["import_kwh"], meters["export_kwh"] = sums.meter_kwh[rows].T
    meters["mean_daily_kwh"] = np.divide(*sums.meter_whole[rows].T)
    peak_kw = sums.meter_kw_max[rows]
    measured = np.isfinite(peak_kw)
    meters["peak_kw"] = np.where(measured, peak_kw, np.nan)
    meters["peak_slot"] = np.where(measured, np.fmax(mean_kw, -np.inf).argmax(axis=1), -1)
    meters["system_peak_kw"] = at_peak_kw[rows]
    dominant = meters["dominant"][meters["dominant"] >= 0]
    return {
        "meters": meters,
        "meter_shape_days": shape_days,
        "meter_mean_kw": mean_kw,
        "largest_at_peak": meters[np.argsort(-meters["system_peak_kw"])[:1]],
        "meter_count": np.array(len(rows)),
        "dominant_meters": np.bincount(dominant, minlength=shape_days.shape[1]),
    }


def _percentiles(total: Arrays) -> np.ndarray:
    """(shapes, percentiles, slots)."""
    result = np.empty((len(total["bar_max"]), len(PERCENTILES), total["sample_kw"].shape[1]))
    for shape, bar in enumerate(total["bar_max"]):
        kw = total["sample_kw"][(total["sample_shape"] == shape) & (total["sample_draw"] >= bar)]
        result[shape] = row_quantiles(kw.T.copy(), np.divide(PERCENTILES, 100)).T
    return result


@njit(cache=True, nogil=True)
def _add(
    sums: _Sums,
    summary: np.ndarray,
    whole: np.ndarray,
    date_rows: np.ndarray,
    meter_rows: np.ndarray,
    groups: np.ndarray,
    load: np.ndarray,
) -> None:
    shapes, slots = sums.meter_shape_days.shape[1], load.shape[1]
    for i in range(len(summary)):
        day, date, meter, group = summary[i], date_rows[i], meter_rows[i], groups[i]
        sums.date_days[date, group] += 1
        sums.meter_days[meter] += 1
        sums.group_kwh[group, 0] += day["import_kwh"]
        sums.group_kwh[group, 1] += day["export_kwh"]
        sums.meter_kwh[meter, 0] += day["import_kwh"]
        sums.meter_kwh[meter, 1] += day["export_kwh"]
        if whole[i]:
            sums.group_whole[group, 0] += day["import_kwh"] - day["export_kwh"]
            sums.group_whole[group, 1] += 1
            sums.meter_whole[meter, 0] += day["import_kwh"] - day["export_kwh"]
            sums.meter_whole[meter, 1] += 1
        if group < shapes:
            sums.meter_shape_days[meter, group] += 1
        timed = day["status"] != _TOO_COARSE  # or it cannot say when the meter used its energy
        peak = sums.meter_kw_max[meter]
        for slot in range(slots):
            kw = load[i, slot]
            if kw == kw:
                sums.date_kw[date, slot] += kw
                sums.group_kw[group, slot] += kw
                sums.group_values[group, slot] += 1
                if timed:
                    sums.meter_kw[meter, slot] += kw
                    sums.meter_values[meter, slot] += 1
                    peak = max(peak, kw)
        sums.meter_kw_max[meter] = peak


def warm() -> None:
    """Compile the kernel, or load it from the cache."""
    rows = np.empty(0, np.int64)
    no_days = np.empty(0, SUMMARY), np.empty(0, bool), rows, rows, np.empty(0, np.int32)
    _add(_Sums.zeros(0, 0, 0, 24), *no_days, np.empty((0, 24), np.float32))
