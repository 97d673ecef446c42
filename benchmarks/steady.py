"""Steady load from many senders, with many viewers: latency to the redraw, memory and backlog.

python -m benchmarks.steady [--minutes 2] [--rate 150000]

One viewer is Chromium; the others are sockets that read the same messages. A frame's latency runs
from its ack until Chromium has drawn a `clustered` count that covers all days acknowledged by then.
"""

import argparse
import asyncio
import itertools
import json
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from playwright.async_api import async_playwright
from websockets.asyncio.client import connect

from benchmarks.memory import megabytes
from gridclust.testing import Stack
from metering.simulation import Fleet

SENDERS, VIEWERS, METERS, METERS_PER_FRAME = 200, 50, 10_000, 10
STREAM, FIRST_DAY, WARM_UP_SECONDS, WINDOWS = "fleet", date(2000, 1, 3), 15, 6

REPORT_REDRAWS = """() => {
  const live = document.getElementById("live");
  new MutationObserver(() => {
    const clustered = Number(live.dataset.clustered);
    requestAnimationFrame(() => window.drawn(Date.now() / 1000, clustered));
  }).observe(live, {attributeFilter: ["data-clustered"]});
}"""


@dataclass
class Record:
    acks: list[float] = field(default_factory=list)
    redraws: list[tuple[float, int]] = field(default_factory=list)
    samples: list[tuple[float, float, float, int]] = field(default_factory=list)


def week_of_frames() -> list[list[str]]:
    """For each weekday, frames of whole days with DATE in place of the date."""
    fleet, week = Fleet(METERS), []
    for day in range(7):
        kwh = fleet.net_kwh(FIRST_DAY + timedelta(day)).tolist()
        rows = [
            {"meter": meter, "start": "DATET00:00Z", "minutes": 30, "kwh": values}
            for meter, values in zip(fleet.meters, kwh, strict=True)
        ]
        week.append(
            [
                json.dumps({"id": f"DATE {at}", "readings": rows[at : at + METERS_PER_FRAME]})
                for at in range(0, METERS, METERS_PER_FRAME)
            ]
        )
    return week


async def send(
    stack: Stack, number: int, week: list[list[str]], times: range, gap: float, record: Record
) -> None:
    """Send every SENDERS-th frame, each when it is due; one frame is due every `gap` seconds."""
    headers = {"Authorization": f"Bearer {stack.token(STREAM)}"}
    url = f"{stack.socket_url}/ws/ingest/{STREAM}/"
    async with connect(url, additional_headers=headers, proxy=None, open_timeout=60) as socket:
        for turn in itertools.count(number, SENDERS):
            if (due := times.start + turn * gap) > times.stop:
                return
            await asyncio.sleep(due - time.time())
            day, frame = divmod(turn, len(week[0]))
            await socket.send(week[day % 7][frame].replace("DATE", str(FIRST_DAY + timedelta(day))))
            assert json.loads(await socket.recv())["accepted"] == METERS_PER_FRAME * 48
            record.acks.append(time.time())


async def view(stack: Stack, session: str) -> None:
    url, headers = f"{stack.socket_url}/ws/live/{STREAM}/", {"Cookie": f"sessionid={session}"}
    async with connect(url, additional_headers=headers, proxy=None, open_timeout=60) as socket:
        while True:
            await socket.recv()


async def sample(stack: Stack, record: Record) -> None:
    while True:
        await asyncio.sleep(5)
        sizes = await asyncio.to_thread(megabytes, stack)
        backlog = (await asyncio.to_thread(stack.status, STREAM))["backlog"]
        postgres = sizes.pop("postgres")
        waiting = backlog["readings"] + 48 * backlog["profiles"]
        record.samples.append((time.time(), sum(sizes.values()), postgres, waiting))


async def run(stack: Stack, seconds: int, rate: int) -> tuple[Record, range]:
    record, week, session = Record(), week_of_frames(), stack.log_in()[1]["sessionid"]
    async with async_playwright() as playwright, asyncio.TaskGroup() as tasks:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        await page.context.add_cookies([{"name": "sessionid", "value": session, "url": stack.url}])
        await page.expose_function("drawn", lambda *seen: record.redraws.append(seen))
        await page.goto(f"{stack.url}/streams/{STREAM}/")
        await page.evaluate(REPORT_REDRAWS)
        endless = [tasks.create_task(view(stack, session)) for _ in range(VIEWERS - 1)]
        endless.append(tasks.create_task(sample(stack, record)))

        began = int(time.time()) + 5
        times, gap = range(began, began + WARM_UP_SECONDS + seconds), METERS_PER_FRAME * 48 / rate
        await asyncio.gather(*(send(stack, n, week, times, gap, record) for n in range(SENDERS)))
        days = len(record.acks) * METERS_PER_FRAME
        await page.wait_for_selector(f'#live[data-clustered="{days}"]', timeout=120_000)
        await asyncio.sleep(1)
        for task in endless:
            task.cancel()
    return record, times[WARM_UP_SECONDS:]


def report(record: Record, times: range) -> None:
    acks, samples = np.array(record.acks), np.array(record.samples)
    drawn_at, drawn = np.array(record.redraws).T
    covering = np.searchsorted(drawn, (np.arange(len(acks)) + 1) * METERS_PER_FRAME)
    latency = drawn_at[covering] - acks
    edges = np.linspace(times.start, times.stop, WINDOWS + 1)
    print(
        "| Minutes | Readings/s | Median latency, s | p95, s | Python and Valkey, MB "
        "| Postgres, MB | Mean backlog, readings |"
    )
    print("| --- |" + " ---: |" * 6)
    for low, high in [*itertools.pairwise(edges), (edges[0], edges[-1])]:
        inside = latency[(low <= acks) & (acks < high)]
        _, ours, postgres, backlog = samples[(low <= samples[:, 0]) & (samples[:, 0] < high)].mean(
            0
        )
        print(
            f"| {(low - edges[0]) / 60:.1f} to {(high - edges[0]) / 60:.1f} "
            f"| {len(inside) * METERS_PER_FRAME * 48 / (high - low):,.0f} "
            f"| {np.median(inside):.2f} | {np.percentile(inside, 95):.2f} "
            f"| {ours:,.0f} | {postgres:,.0f} | {backlog:,.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=2)
    parser.add_argument("--rate", type=int, default=150_000, help="readings a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Stack(Path(home)) as stack:
        stack.create_stream(STREAM)
        report(*asyncio.run(run(stack, options.minutes * 60, options.rate)))


if __name__ == "__main__":
    main()
