"""Times `importfile` on simulated files, beside Django's `bulk_create`.

python -m benchmarks.imports [--millions 10] [--no-tenfold]
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.baseline import bulk_create_rate, use_stack
from gridclust.testing import Stack
from metering.readings import Readings
from metering.simulation import Fleet

DAYS, SLOTS = 104, 48
FIRST_DAY = date(2021, 1, 1)  # The files run across the spring clock change.
ZONE = "Europe/Berlin"
PEER_READINGS = 500_000


def days(meters: int) -> Iterator[pl.DataFrame]:
    """Each day's net load, an interval at a time, with starts as UTC instants."""
    fleet = Fleet(meters)
    for day in (FIRST_DAY + timedelta(n) for n in range(DAYS)):
        starts = pl.datetime_range(day, day + timedelta(1), "30m", closed="left", eager=True)
        grid = starts.to_frame("start").join(
            pl.DataFrame({"meter": fleet.meters}), how="cross", maintain_order="left_right"
        )
        yield grid.select("meter", "start", kwh=fleet.net_kwh(day).T.ravel().round(3))


def by_time(path: Path, meters: int) -> None:
    with path.open("wb") as file:
        for number, day in enumerate(days(meters)):
            day.write_csv(file, include_header=not number, datetime_format="%FT%TZ")


def by_meter(path: Path, meters: int) -> None:
    table = pl.concat(days(meters)).sort("meter", maintain_order=True)
    table.write_csv(path, datetime_format="%FT%TZ")


def local_spelling(path: Path, meters: int) -> None:
    end = (pl.col("start") + timedelta(minutes=30)).dt.convert_time_zone(ZONE)
    table = pl.concat(days(meters)).sort("meter", maintain_order=True)
    table.select(
        pl.col("meter").alias("Zählpunkt"), end.alias("Ende"), pl.col("kwh").alias("Bezug (kWh)")
    ).write_csv(path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")


def day_rows(meters: int) -> pl.DataFrame:
    fleet = Fleet(meters)
    headings = [f"{slot // 2:02}:{slot % 2 * 30:02} kWh" for slot in range(SLOTS)]
    return pl.concat(
        pl.from_numpy(fleet.net_kwh(day).round(3), headings).select(
            pl.Series("meter", fleet.meters), pl.lit(day).alias("date"), pl.all()
        )
        for day in (FIRST_DAY + timedelta(n) for n in range(DAYS))
    )


def nem12(path: Path, meters: int) -> None:
    with path.open("wb") as file:
        file.write(b"100,NEM12,202201010000,FROM,TO\n")
        for (meter,), rows in day_rows(meters).group_by("meter"):
            file.write(f"200,{meter},E1,1,E1,N1,1,kWh,30,\n".encode())
            records = rows.with_columns(meter=pl.lit(300), quality=pl.lit("A"))
            records.write_csv(file, include_header=False, date_format="%Y%m%d")
        file.write(b"900\n")


LAYOUTS: dict[str, Callable[[Path, int], None]] = {
    "Long CSV, by time": by_time,
    "Long CSV, by meter": by_meter,
    "Long CSV, local end stamps, decimal commas": local_spelling,
    "Parquet, a row per meter-day": lambda path, meters: day_rows(meters).write_parquet(path),
    "NEM12": nem12,
}


def timed_import(stack: Stack, stream: str, path: Path) -> tuple[int, float, float]:
    """The readings stored, the seconds from starting the command to its exit, and its peak MB."""
    stack.create_stream(stream, ZONE)
    # A child's peak counts its parent's memory at the fork, so a small parent stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [stack.program[0], "-Sc", measure, *stack.program, "importfile", stream, str(path)]
    os.sync()
    began = time.perf_counter()
    output = subprocess.check_output([*command, "--json"], env=stack.environment, text=True)
    seconds = time.perf_counter() - began
    receipt, peak_kib = map(json.loads, output.splitlines())
    assert receipt["new"] == receipt["read"], receipt
    return receipt["new"], seconds, peak_kib * 1024 / 1e6


def peer_rate(meters: int) -> float:
    table = pl.concat(days(meters)).head(PEER_READINGS)
    return bulk_create_rate(
        Readings.from_table(
            table.with_columns(
                start=pl.col("start").dt.epoch("s"),
                channel=pl.lit("import"),
                register=pl.lit(""),
                seconds=1800,
                estimated=False,
                position=0,
            )
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=10, help="readings in each file")
    parser.add_argument("--no-tenfold", action="store_true", help="skip the file ten times as long")
    options = parser.parse_args()
    meters = -(-int(options.millions * 1e6) // (DAYS * SLOTS))
    cases = [(name, write, meters) for name, write in LAYOUTS.items()]
    if not options.no_tenfold:
        cases.append(("Long CSV, by time, ten times the meters", by_time, 10 * meters))

    with TemporaryDirectory() as folder, Stack(Path(folder) / "home") as stack:
        path = Path(folder) / "readings"
        by_time(path, 2)
        timed_import(stack, "warm", path)  # fills Numba's cache
        stack.wait_until_idle("warm")
        use_stack(stack.environment)
        peer = peer_rate(meters)
        print(f"`bulk_create` stores {peer:,.0f} readings a second.\n")
        print("| File | MB | Readings | Seconds | Readings a second | × `bulk_create` | Peak MB |")
        print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
        previous = "warm"
        for number, (name, write, count) in enumerate(cases):
            write(path, count)
            stack.wait_until_idle(previous, 300)  # learning the last file would slow this one
            readings, seconds, peak = timed_import(stack, previous := f"case{number}", path)
            print(
                f"| {name} | {path.stat().st_size / 1e6:,.0f} | {readings:,} | {seconds:.1f} "
                f"| {readings / seconds:,.0f} | {readings / seconds / peer:.1f} | {peak:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
