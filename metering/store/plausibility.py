"""Which arriving values are withheld: error codes, and what is impossible for its meter.

The bar is high, as a withheld reading is missing from every total. What is merely odd is stored,
and is the worklist's business.
"""

import numpy as np

from metering.intervals import group_bounds
from metering.store.blocks import read_blocks
from metering.store.days import block_key, distinct, series_meters
from metering.store.runs import ERROR_CODE, IMPOSSIBLE, PIECE, Runs, match
from metering.store.summarise import begin_on_their_date
from metering.stream_spec import StreamSpec

# As loggers write them, in kWh or in kW. The long ones are all nines, or a full binary counter.
CODES = (
    *(-999, -999.9, -999.99, -999.999, -9999, -9999.9, -9999.99, -9999.999, -32767, -32768),
    *(-99_999, -99_999.9, -999_999, -9_999_999, -99_999_999, -999_999_999, -2147483.648),
    *(999_999, 999_999.9, 999_999.99, 999_999.999, 9_999_999, 99_999_999, 999_999_999),
    *(4294967.295, 42949672.95, 429496729.5, 2147483.647, 21474836.47, 214748364.7, 16777215),
)
# These could be true, so they are codes only at CODE_RATIO times the meter's peak.
SHORT_CODES = (
    *(-9.999, -99, -99.9, -99.99, -99.999, 99.999, 999, 999.9, 999.99, 999.999),
    *(9999, 9999.9, 9999.99, 9999.999, 99_999, 99_999.9, 99_999.99, 99_999.999),
    *(32.767, 32767, 65.535, 655.35, 6553.5, 65535, 16777.215),
)
CODE_RATIO = 10
IMPOSSIBLE_KW, IMPOSSIBLE_RATIO = 250, 200  # over both; no home's first charger comes near
NEAR_DAYS, FEWEST_READINGS = 7, 5
_PEAKS = 3  # a meter's peak is its third highest kW, so that two wild values cannot hide each other
_HARMLESS_KWH = IMPOSSIBLE_KW / 60


def withhold_suspects(spec: StreamSpec, runs: Runs) -> Runs:
    """The arriving runs, in no order, with the flags ERROR_CODE and IMPOSSIBLE set."""
    places = runs.places()
    large = np.flatnonzero(abs(runs.kwh[places]) > _HARMLESS_KWH)
    rows = np.searchsorted(runs.table["count"].cumsum(), large, "right")
    kwh = runs.kwh[places[large]]
    kw = kwh * (3600 / runs.table["seconds"][rows])
    code, short = (np.isin(kwh, c) | np.isin(kw.round(4), c) for c in (CODES, SHORT_CODES))
    doubted = ~code & (short | (abs(kw) > IMPOSSIBLE_KW))
    if not (code.any() or doubted.any()):
        return runs

    flags = np.zeros(len(runs.kwh), np.uint16)
    flags[places[large[code]]] = ERROR_CODE
    doubted &= begin_on_their_date(runs, spec.zone)[rows]
    if doubted.any():
        lowest_peak = (abs(kw) / np.where(short, CODE_RATIO, IMPOSSIBLE_RATIO))[doubted]
        wild = _peak_is_under(spec, _flagged(runs, flags), runs, rows[doubted], lowest_peak)
        flags[places[large[doubted][wild]]] = np.where(short[doubted][wild], ERROR_CODE, IMPOSSIBLE)
    return _flagged(runs, flags)


def _flagged(runs: Runs, flags: np.ndarray) -> Runs:
    count = runs.table["count"]
    runs = runs.split(np.maximum.reduceat(flags[runs.places()], count.cumsum() - count) > 0)
    runs.table["flags"] |= flags[runs.table["first"]]
    return runs


def _peak_is_under(
    spec: StreamSpec, arriving: Runs, runs: Runs, rows: np.ndarray, kw: np.ndarray
) -> np.ndarray:
    """Whether the series of each of `runs[rows]` has a peak, around that date, of less than `kw`.

    The store is asked only about those that the nearer readings leave in doubt.
    """
    chosen, of_value = np.unique(rows, return_inverse=True)
    series, dates = runs.table["series"][chosen], runs.table["date"][chosen].astype(np.int64)
    peaks, counts = np.zeros((len(chosen), _PEAKS)), np.zeros(len(chosen))

    def look_at(context: Runs, wanted: np.ndarray, offsets: range | list[int]) -> None:
        days, top, count = _daily_peaks(context)
        for offset in offsets:
            found = match([series[wanted], dates[wanted] + offset], days)
            own, found = wanted[found >= 0], found[found >= 0]
            both = np.c_[peaks[own], top[found]]
            peaks[own] = _highest(both.ravel(), np.arange(len(own) + 1) * 2 * _PEAKS)
            counts[own] += count[found]

    around = range(-NEAR_DAYS, NEAR_DAYS + 1)
    look_at(arriving, np.arange(len(chosen)), around)
    for offsets in ([-1, 0], [offset for offset in around if offset not in (-1, 0)]):
        wanted = distinct(of_value[peaks[of_value, -1] < kw])
        keys = block_key(dates[wanted, None] + offsets, series_meters(series[wanted, None]))
        keys = distinct(keys.ravel())
        for blocks in read_blocks(spec.id, keys):
            stored = blocks.runs
            look_at(stored[np.isin(stored.table["series"], series[wanted])], wanted, offsets)
    peak = np.where(peaks > 0, peaks, np.inf).min(axis=1)
    return (counts[of_value] >= FEWEST_READINGS) & (peak[of_value] < kw)


def _daily_peaks(runs: Runs) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Each series and date, its highest kW either way, and how many of its readings are not 0."""
    runs = runs[(runs.table["state"] != PIECE) & ~runs.has(ERROR_CODE)].in_order().compact()
    table = runs.table
    kw = abs(runs.kwh) * (3600 / table["seconds"]).repeat(table["count"])
    heads = np.union1d(group_bounds(table["series"]), group_bounds(table["date"]))[:-1]
    bounds = np.append(table["first"][heads], len(kw))
    counts = np.diff(np.r_[0, (kw > 0).cumsum()][bounds])
    return [table["series"][heads], table["date"][heads]], _highest(kw, bounds), counts


def _highest(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(groups, _PEAKS): each group's highest distinct values, highest first, filled up with 0."""
    top = np.zeros((len(bounds) - 1, _PEAKS))
    for rank in range(_PEAKS if len(values) else 0):
        top[:, rank] = np.maximum.reduceat(values, bounds[:-1])
        values = np.where(values < top[:, rank].repeat(np.diff(bounds)), values, 0)
    return top
