"""Whether the days that are exported for a feeder give back its peak and its energy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.decisions.homes import COUNTRIES, load, loads, table
from metering.models import MeterAttributes

HOMES, DRAWS = 30, 10


def rows(data: Path) -> Iterator[tuple[str, str, str]]:
    for name in COUNTRIES:
        stream, homes, errors = load(data, name), loads(data, name), []
        for draw in range(DRAWS):
            feeders = np.random.default_rng(draw).permutation(len(homes.meters)) // HOMES
            stream.attributes.all().delete()
            MeterAttributes.objects.bulk_create(
                MeterAttributes(stream=stream, meter=meter, values={"feeder": f"F{feeder}"})
                for meter, feeder in zip(homes.meters, feeders, strict=True)
            )
            exported = table(stream, "group_days", by="attribute.feeder")
            for feeder in range(len(homes.meters) // HOMES):
                real = np.nansum(homes.kw[feeders == feeder], axis=0)
                days = exported.filter(group=f"F{feeder}")
                kw = days.select(pl.col("^kw_.*$")).to_numpy()
                typical = kw[(days["day"] == "typical").to_numpy()]
                kwh = kw.sum(axis=1) @ days["days"].to_numpy()
                errors.append([kw.max() / real.max(), typical.max() / real.max(), kwh / real.sum()])
        peak, typical_peak, energy = np.median(np.abs(np.array(errors) - 1), axis=0)
        yield (
            f"{len(errors)} random {HOMES}-home feeders, {name.title()}: median error of the peak"
            " rebuilt from the exported days",
            "12%",
            f"{peak:.1%} (from the typical days alone {typical_peak:.0%}; energy {energy:.1%})",
        )
