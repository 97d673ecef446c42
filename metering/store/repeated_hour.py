"""Placing a wall-clock stamp from the hour that comes twice in autumn, when it arrives alone.

It is the earlier one, unless that is taken, the later is free, and the meter's clock has gone back:
it has sent something since, or the reading is the whole hour.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metering.intervals import Intervals
from metering.localtime import local_dates, to_instants, to_wall
from metering.store.blocks import read_blocks
from metering.store.days import block_key, distinct, series_meters
from metering.store.runs import PIECE
from metering.stream_spec import StreamSpec

_NEAR_SECONDS = 3 * 3600


class Doubt(NamedTuple):
    """Consecutive rows of a merge that were sent as one list, from such a stamp."""

    low: int
    high: int
    resent: bool  # its frame has been merged before


def place_repeated(spec: StreamSpec, arriving: Intervals, doubts: list[Doubt]) -> Intervals:
    """The readings, which come in order of arrival, with those of the second pass moved to it."""
    heads = arriving[np.array([doubt.low for doubt in doubts])]
    shifts = to_instants(to_wall(heads.start, spec.zone), spec.zone, later=True) - heads.start
    stamps = distinct(heads.start)

    def near(values: Intervals) -> np.ndarray:
        after = stamps[
            np.searchsorted(stamps, values.start - _NEAR_SECONDS).clip(max=len(stamps) - 1)
        ]
        close = abs(after - values.start) <= _NEAR_SECONDS
        return np.flatnonzero(close & np.isin(values.series, heads.series))

    known: dict[int, dict[int, set[float]]] = defaultdict(dict)  # kWh by series and start
    dates = local_dates(np.r_[heads.start, heads.start + shifts], spec.zone)
    keys = distinct(block_key(dates, np.tile(series_meters(heads.series), 2)))
    for blocks in read_blocks(spec.id, keys):
        runs = blocks.runs
        stored = runs[runs.table["state"] != PIECE].intervals()
        stored = stored[near(stored)]
        for series, start, kwh in zip(*_columns(stored), strict=True):
            known[series].setdefault(start, set()).add(kwh)

    starts, rows = arriving.start.copy(), near(arriving)
    doubted = {doubt.low: (doubt, shift) for doubt, shift in zip(doubts, shifts, strict=True)}
    for row, series, start, kwh in zip(rows.tolist(), *_columns(arriving[rows]), strict=True):
        sent = known[series]
        if row in doubted and start in sent:
            doubt, shift = doubted[row]
            if start + shift in sent:
                second = kwh in sent[start + shift] and kwh not in sent[start]
            else:
                whole = arriving.seconds[row] * (doubt.high - doubt.low) >= shift
                second = not doubt.resent and (whole or max(sent) > start)
            starts[doubt.low : doubt.high] += shift * second
        sent.setdefault(int(starts[row]), set()).add(kwh)
    return replace(arriving, start=starts)


def _columns(values: Intervals) -> list[list]:
    return [values.series.tolist(), values.start.tolist(), values.kwh.tolist()]
