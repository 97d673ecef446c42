"""Throughput from the socket to meter-days and to clustered, beside `bulk_create`.

python -m benchmarks.ingest [--meters 10000] [--days 20] [--spark]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from benchmarks.baseline import bulk_create_rate, use_stack
from benchmarks.sending import ENCODERS, FIRST_DAY, by_interval, by_meters, send_all
from gridclust.testing import Stack
from metering.readings import Readings
from metering.simulation import Fleet

Splitter = Callable[[Readings, int], Iterator[Readings]]


def measure(
    stack: Stack, name: str, fleet: Fleet, days: int, split: Splitter, size: int, encoding: str
) -> tuple[int, float]:
    """The readings sent, and the seconds from the first byte until all days are clustered."""
    frames = [
        ENCODERS[encoding](part, f"{day}.{number}")
        for day in range(days)
        for number, part in enumerate(split(fleet.readings(FIRST_DAY + timedelta(day)), size))
    ]
    stack.create_stream(name)
    began = time.perf_counter()
    accepted = send_all(stack, name, frames)
    status = stack.wait_until_idle(name, 600)
    seconds = time.perf_counter() - began
    assert (status["readings"], status["clustered"]) == (accepted, days * len(fleet.meters))
    return accepted, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=20)
    parser.add_argument("--spark", action="store_true")
    options = parser.parse_args()
    half_hourly, hourly = Fleet(options.meters), Fleet(options.meters, minutes=60)
    days, few = options.days, max(1, options.days // 5)
    cases = [
        ("Whole days of 48 values, 1,000 a frame", half_hourly, days, by_meters, 1000),
        ("Whole days of 24 values, 1,000 a frame", hourly, days, by_meters, 1000),
        ("One interval of 1,000 meters a frame", half_hourly, few, by_interval, 1000),
        ("One whole day of one meter a frame", half_hourly, 1, by_meters, 1),
        ("One value a frame", Fleet(400), 1, by_interval, 1),
    ]
    with (
        tempfile.TemporaryDirectory() as home,
        Stack(Path(home), *["--spark"] * options.spark) as stack,
    ):
        use_stack(stack.environment)
        measure(stack, "warm-up", Fleet(1000), 5, by_meters, 1000, "Arrow")
        baseline = max(bulk_create_rate(Fleet(5000).readings(FIRST_DAY)) for _ in range(3))
        print(f"`bulk_create`, best of three: {baseline:,.0f} readings/s\n")
        print("| Frames | Encoding | Readings | Readings/s | × `bulk_create` |")
        print("| --- | --- | ---: | ---: | ---: |")
        for number, (title, *case) in enumerate(cases):
            for encoding in ENCODERS:
                count, seconds = measure(stack, f"{encoding}-{number}", *case, encoding)
                rate = count / seconds
                print(
                    f"| {title} | {encoding} | {count:,} | {rate:,.0f} | {rate / baseline:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
