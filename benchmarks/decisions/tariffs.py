"""Bills beside NREL's PySAM, on the London homes under varied invented URDB rates.

The bills that are compared come from imported files, by way of the `monthly_bills` table. The
speeds are of both with the rate parsed and the loads in memory, in CPU time.
"""

import copy
import io
import json
import time
from collections.abc import Iterator
from datetime import UTC, date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from django.core.management import call_command

from benchmarks.decisions.homes import loads, table
from metering.intervals import Intervals
from metering.localtime import DAY, from_date
from metering.models import Stream
from metering.store.days import series_key
from reports.tariffs.pricing import price
from reports.tariffs.schedule import Schedule
from reports.tariffs.urdb import read_urdb

# PySAM's year starts on a Monday and has no clock changes, so the homes' days are laid on 2018.
DATES = from_date(date(2018, 1, 1)) + np.arange(365)
SUMMER = range(5, 9)
REPEATS = 3


def hours(period: Any) -> list[list[int]]:
    return [[int(period(month, hour)) for hour in range(24)] for month in range(12)]


def charges(kind: str, periods: list, weekday: Any, weekend: Any = None) -> dict[str, Any]:
    return {
        f"{kind}ratestructure": periods,
        f"{kind}weekdayschedule": hours(weekday),
        f"{kind}weekendschedule": hours(weekend or weekday),
    }


def tiers(*prices: float, limits: tuple = (), **more: Any) -> list[dict[str, Any]]:
    found = [{"rate": price} | more for price in prices]
    for tier, limit in zip(found, limits, strict=False):
        tier["max"] = limit
    return found


def rates() -> dict[str, tuple[dict[str, Any], bool, int]]:
    """Each rate, whether the homes get simulated solar panels, and the intervals in an hour."""

    def always(month: int, hour: int) -> int:
        return 0

    def evening(month: int, hour: int) -> int:
        return 16 <= hour < 21

    def season(month: int, hour: int) -> int:
        return 2 * (month in SUMMER)

    def seasonal(month: int, hour: int) -> int:
        return season(month, hour) + evening(month, hour)

    def timed(**more: Any) -> dict[str, Any]:
        periods = [tiers(p, **more) for p in (0.11, 0.27, 0.13, 0.44)]
        return charges("energy", periods, seasonal, season)

    def tiered_timed(**more: Any) -> dict[str, Any]:
        periods = [tiers(p, p + 0.07, 2 * p + 0.05, limits=(150, 400), **more) for p in (0.12, 0.3)]
        return charges("energy", periods, evening, always)

    fixed = {"fixedchargefirstmeter": 11.5, "fixedchargeunits": "$/month"}
    flat = charges("energy", [tiers(0.1423, adj=0.011)], always) | fixed
    blocks = [tiers(0.1, 0.15, 0.24, limits=(200, 500))]
    daily = [tiers(0.2, 0.31, limits=(limit,), unit="kWh daily") for limit in (9.5, 7)]
    monthly_demand = {
        "flatdemandstructure": [tiers(4.5), tiers(6, 9.25, limits=(2,))],
        "flatdemandmonths": [int(month in SUMMER) for month in range(12)],
    }
    timed_demand = charges(
        "demand", [tiers(p, 1.5 * p, limits=(1.5,)) for p in (0.8, 7)], evening, always
    )
    minimum = {"mincharge": 45, "minchargeunits": "$/month"}
    yearly = {"fixedchargefirstmeter": 100, "fixedchargeunits": "$/year"}
    billing, metering = {"dgrules": "Net Billing Instantaneous"}, {"dgrules": "Net Metering"}
    return {
        "Flat, with a fixed charge": (flat, False, 1),
        "Time of use, by season and day type": (timed() | yearly, False, 1),
        "Three tiers": (charges("energy", blocks, always), False, 1),
        "Daily tiers, by season": (charges("energy", daily, lambda m, h: m in SUMMER), False, 1),
        "Tiers and time of use": (tiered_timed() | fixed, False, 1),
        "Minimum bill": (timed() | fixed | minimum, False, 1),
        "Monthly demand, tiered in summer": (flat | monthly_demand, False, 1),
        "Time-of-use demand": (timed() | timed_demand, False, 1),
        "Export credit": (timed(sell=0.05) | fixed | billing, True, 1),
        "Export credit, tiers and time of use": (tiered_timed(sell=0.04) | billing, True, 1),
        "Net metering, tiers": (charges("energy", blocks, always) | fixed | metering, True, 1),
        "Net metering, time of use": (timed() | metering, True, 1),
        "All charges, quarter-hours": (
            tiered_timed(sell=0.04) | fixed | minimum | monthly_demand | timed_demand | billing,
            True,
            4,
        ),
    }


def net_kwh(kwh: np.ndarray, solar: bool, per_hour: int) -> np.ndarray:
    """(homes, 365, intervals). The panels, and the split of an hour, are simulated."""
    rng = np.random.default_rng(0)
    if solar:
        sun = np.maximum(np.sin((np.arange(24) - 5.5) * np.pi / 12), 0)
        year = (0.6 - 0.35 * np.cos(np.arange(365) * 2 * np.pi / 365)) * rng.uniform(0.3, 1, 365)
        kwh = kwh - rng.uniform(0, 4, len(kwh))[:, None, None] * year[:, None] * sun
    shares = rng.dirichlet(np.ones(per_hour), kwh.shape)
    return (kwh[..., None] * shares).reshape(len(kwh), 365, -1)


def as_stored(net: np.ndarray) -> Intervals:
    """As `read_intervals` gives them: by date, series and time, with export if there is any."""
    flows = np.stack([np.maximum(net, 0), np.maximum(-net, 0)][: 1 + (net < 0).any()])
    kwh = flows.transpose(2, 1, 0, 3)
    day, home, channel, place = np.indices(kwh.shape).reshape(4, -1)
    seconds = DAY // net.shape[2]
    return Intervals(
        series_key(home, channel, np.zeros_like(home)),
        DATES[day] * DAY + place * seconds,
        np.full(len(day), seconds, np.int32),
        kwh.ravel(),
        np.zeros(len(day), bool),
    )


def own_seconds(urdb: dict[str, Any], net: np.ndarray) -> float:
    rate, stored, took = read_urdb(json.dumps(urdb))[0], as_stored(net), []
    for _ in range(REPEATS):
        began = time.process_time()
        schedules = Schedule.for_rates([rate], DATES, np.zeros(365, bool), UTC)
        _ = price(schedules, np.arange(len(net)), [stored])[0].total
        took.append(time.process_time() - began)
    return min(took)


def pysam(urdb: dict[str, Any], net: np.ndarray) -> tuple[np.ndarray, float]:
    """Monthly bills and seconds, with one model for all homes. Only `execute` is timed."""
    from PySAM import Utilityrate5
    from PySAM.UtilityRateTools import URDBv8_to_ElectricityRates

    model = Utilityrate5.new()
    model.ElectricityRates.assign(URDBv8_to_ElectricityRates(copy.deepcopy(urdb)))
    model.ElectricityRates.rate_escalation = [0]
    model.Lifetime.assign(
        {"analysis_period": 1, "inflation_rate": 0, "system_use_lifetime_output": 0}
    )
    model.SystemOutput.degradation = [0]
    bills, took = [], np.zeros((REPEATS, len(net)))
    for home, kw in enumerate(net.reshape(len(net), -1) * (net.shape[2] // 24)):
        model.Load.load = np.maximum(kw, 0).tolist()
        model.SystemOutput.gen = np.maximum(-kw, 0).tolist()
        for repeat in range(REPEATS):
            began = time.process_time()
            model.execute(0)
            took[repeat, home] = time.process_time() - began
        bills.append(model.Outputs.year1_monthly_utility_bill_w_sys)
    return np.array(bills), took.sum(axis=1).min()


def imported(net: np.ndarray, folder: Path) -> Stream:
    stream = Stream.objects.create(name=f"priced-{Stream.objects.count()}", timezone="UTC")
    home, place = np.indices((len(net), net[0].size)).reshape(2, -1)
    start = (DATES[0] * DAY + place * (DAY // net.shape[2])).astype("datetime64[s]")
    columns = {"meter": np.char.mod("H%03d", home), "start": start.astype("datetime64[ms]")}
    pl.DataFrame(columns | {"kwh": net.ravel()}).write_parquet(file := folder / "homes.parquet")
    call_command("importfile", stream.name, file, stdout=io.StringIO())
    return Stream.objects.get(pk=stream.pk)


def rows(data: Path) -> Iterator[tuple[str, str, str]]:
    kwh = np.nan_to_num(loads(data, "london").kw)  # PySAM cannot take a gap
    streams: dict[tuple[bool, int], Stream] = {}
    with TemporaryDirectory() as folder:
        for name, (urdb, solar, per_hour) in rates().items():
            net = net_kwh(kwh, solar, per_hour)
            if (solar, per_hour) not in streams:
                streams[solar, per_hour] = imported(net, Path(folder))
            stream, file = streams[solar, per_hour], Path(folder) / "rate.json"
            file.write_text(json.dumps(urdb))
            call_command("importtariff", stream.name, file, "--name", name, stdout=io.StringIO())
            own = table(stream, "monthly_bills", tariff=name)["bill"].to_numpy().reshape(-1, 12)
            seconds, (peer, peer_seconds) = own_seconds(urdb, net), pysam(urdb, net)
            own_ms, peer_ms = 1000 * np.array([seconds, peer_seconds]) / len(net)
            yield (
                f"Bills against PySAM: {name}",
                "Within 0.005; 10 ×",
                f"Within {np.abs(own - peer).max():.0e}; {peer_seconds / seconds:.0f} × "
                f"({own_ms:.3f} against {peer_ms:.2f} ms a meter-year)",
            )
