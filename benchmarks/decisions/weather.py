"""How much of the fleet's daily energy the meters' weather fits explain, in sample."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from django.core.management import call_command

from benchmarks.decisions.homes import load, table
from metering.models import Stream

WANTED = {"swiss": "0.88", "london": "0.83"}


def give_weather(stream: Stream, data: Path, name: str) -> Stream:
    file = data / "profiles" / f"{name}_households.temperature.csv"
    call_command("importweather", stream.name, file, stdout=io.StringIO())
    return stream


def r2(measured: pl.Series, fitted: pl.Series) -> float:
    error = (measured - fitted).to_numpy()
    return 1 - (error**2).mean() / measured.to_numpy().var()


def rows(data: Path) -> Iterator[tuple[str, str, str]]:
    for name, target in WANTED.items():
        days = table(give_weather(load(data, name), data, name), "weather_days")
        days = days.filter(pl.col("meters") > 0)
        kwh, fitted, meters = days["kwh"], days["fitted_kwh"], days["meters"]
        yield (
            f"Weather: R² of the fleet's daily kWh, {name.title()}",
            target,
            f"{r2(kwh, fitted):.3f} (of the mean home's, {r2(kwh / meters, fitted / meters):.3f})",
        )
