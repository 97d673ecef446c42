"""A first look at what a file was read as, before it is stored."""

from datetime import tzinfo
from typing import Any

import numpy as np

from metering.localtime import DAY, local_dates, to_wall
from metering.readings import Readings

METERS, SERIES, DAYS = 3, 6, 4


def first_days(readings: Readings, zone: tzinfo) -> list[dict[str, Any]]:
    """Mean kW of the first meters' first days, as steps on the wall clock; None marks a gap."""
    meters = sorted({meter for meter, _, _ in readings.names})[:METERS]
    chosen = sorted((name, i) for i, name in enumerate(readings.names) if name[0] in meters)
    curves = []
    for name, series in chosen[:SERIES]:
        values = readings.values[readings.values.series == series]
        dates = local_dates(values.start, zone)
        values = values[dates < dates[0] + DAYS * (8 if values.seconds.min() >= DAY else 1)]
        kw = (values.kwh * 3600 / values.seconds).round(4).tolist()
        joined = np.r_[values.start[1:] == values.end[:-1], False]
        starts, ends = (
            np.datetime_as_string(to_wall(edge, zone).astype("datetime64[s]")).tolist()
            for edge in (values.start, values.end)
        )
        points: list[tuple[str, float | None]] = []
        for start, end, power, goes_on in zip(starts, ends, kw, joined, strict=True):
            points += [(start, power)] if goes_on else [(start, power), (end, power), (end, None)]
        times, powers = zip(*points, strict=True)
        curves.append({"name": " ".join(name).strip(), "times": times, "kw": powers})
    return curves
