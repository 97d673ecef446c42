"""Each page's time and size on a big simulated stream, an analysis, the exceptions and exports.

python -m benchmarks.pages [--meters 10000] [--days 365] [--slots 24]
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import OpenerDirector

import psutil
from websockets.sync.client import connect

from benchmarks.baseline import use_stack
from benchmarks.fleets import FAULTS, build_stream
from gridclust.testing import Stack, wait_for

STREAM, REPEATS = "fleet", 5


@dataclass
class Visitor:
    stack: Stack
    client: OpenerDirector
    cookies: dict[str, str]

    def get(self, path: str) -> tuple[int, bytes, float]:
        began = time.perf_counter()
        with self.client.open(self.stack.url + path) as response:
            return response.status, response.read(), time.perf_counter() - began

    def wait_for_figures(self, path: str) -> None:
        """As the page's own script does, though more often."""
        while self.get(path)[0] == 202:
            time.sleep(0.2)

    def time_page(self, title: str, path: str) -> None:
        began = time.perf_counter()
        status, _, first = self.get(path)
        self.wait_for_figures(path)
        ready = f"{time.perf_counter() - began:.1f}" if status == 202 else "at once"
        later = [self.get(path) for _ in range(REPEATS)]
        seconds, size = statistics.median(view[2] for view in later), len(later[-1][1])
        print(
            f"| {title} | {first:.3f} | {ready} | {seconds:.3f} | {size / 1000:,.0f} |", flush=True
        )

    def time_live_socket(self) -> None:
        url, times = f"{self.stack.socket_url}/ws/live/{STREAM}/", []
        headers = {"Cookie": f"sessionid={self.cookies['sessionid']}", "Origin": self.stack.url}
        for _ in range(1 + REPEATS):
            began = time.perf_counter()
            with connect(url, additional_headers=headers, proxy=None, max_size=None) as socket:
                size = len(socket.recv())
                times.append(time.perf_counter() - began)
        seconds = statistics.median(times[1:])
        print(f"| Live, its data | {times[0]:.3f} | at once | {seconds:.3f} | {size / 1000:,.0f} |")

    def analyse(self) -> tuple[int, float, float]:
        """Submit the admin's form. Returns the id, and the seconds to its shapes and their kW."""
        from metering.models import Stream

        stream = Stream.objects.get(name=STREAM)
        form = {
            "stream": stream.pk,
            "clusters": 10,
            "csrfmiddlewaretoken": self.cookies["csrftoken"],
        }
        began = time.perf_counter()
        url = f"{self.stack.url}/admin/clustering/analysis/add/"
        self.client.open(url, urlencode(form).encode()).close()
        wait_for(lambda: not stream.analyses.pending().exists(), 3600)
        analysis, shapes = stream.analyses.with_shapes().get(), time.perf_counter() - began
        self.wait_for_figures(f"/streams/{STREAM}/shapes/?analysis={analysis.pk}")
        return analysis.pk, shapes, time.perf_counter() - began

    def time_export(self, title: str, path: str) -> None:
        web = psutil.Process(self.stack.pids()["web"])
        before = most = web.memory_info().rss
        began, size = time.perf_counter(), 0
        with self.client.open(f"{self.stack.url}/api/streams/{STREAM}/{path}") as response:
            while piece := response.read(2**20):
                size, most = size + len(piece), max(most, web.memory_info().rss)
        seconds, growth = time.perf_counter() - began, (most - before) / 1e6
        print(f"| {title} | {seconds:.1f} | {size / 1e6:,.1f} | {growth:,.0f} |", flush=True)


def pages(shape: int, analysis: int) -> dict[str, str]:
    steady = "peaks_in_window=on&sort=entropy_bits&top=50&attribute.kind=EV"
    return {
        "Live": "",
        "Shapes, last 14 days": "shapes/",
        "Shape": f"shapes/{shape}/",
        "Meters": "meters/",
        "Shapes, all days": "shapes/?span=all",
        "Shape, all days": f"shapes/{shape}/?span=all",
        "Meters, all days, filtered and sorted": f"meters/?span=all&{steady}",
        "Meter, all days": "meter/?id=SIM0000000&span=all",
        "Exceptions, all days": "exceptions/",
        "Analyses": "analyses/",
        "Analysis": f"analyses/{analysis}/",
        "Its shapes": f"shapes/?analysis={analysis}",
        "Its migration matrix": f"analyses/{analysis}/migration/",
    }


def check_exceptions(visitor: Visitor, planted: dict[str, tuple[str, date]], meters: int) -> None:
    rows = json.loads(visitor.get(f"/api/streams/{STREAM}/exceptions/")[1])["rows"]
    starts = {(row["meter"], row["kind"]): date.fromisoformat(row["first_date"]) for row in rows}
    errors = [
        (kind, abs((starts[meter, kind] - start).days))
        for meter, (kind, start) in planted.items()
        if (meter, kind) in starts
    ]
    listed, dated = Counter(kind for kind, _ in errors), Counter(k for k, e in errors if e <= 1)
    print(
        "\n| Fault | Planted | Listed as such | Start within a day |\n| --- | ---: | ---: | ---: |"
    )
    for kind in FAULTS:
        print(f"| {kind} | {len(planted) // len(FAULTS)} | {listed[kind]} | {dated[kind]} |")
    flagged, healthy = len({row["meter"] for row in rows} - planted.keys()), meters - len(planted)
    print(f"\nHealthy meters flagged: {flagged:,} of {healthy:,} ({flagged / healthy:.2%}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--slots", type=int, default=24, choices=[24, 48, 96])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Stack(Path(home)) as stack:
        use_stack(stack.environment)
        faults = options.meters // 200 if options.days >= 14 else 0
        planted = build_stream(STREAM, options.meters, options.days, options.slots, faults)
        status = stack.wait_until_idle(STREAM, 3600)
        print(f"{status['meters']:,} meters, {status['days']:,} days, {options.slots} slots.\n")
        visitor = Visitor(stack, *stack.log_in())
        visitor.get("/")
        analysis, shapes, figures = visitor.analyse()
        print(f"Analysis at k = 10: shapes {shapes:.1f} s after the click, kW {figures:.1f} s.\n")

        print("| Page | First view, s | Figures ready, s | Later views, s | kB |")
        print("| --- | ---: | ---: | ---: | ---: |")
        visitor.time_page("Streams", "/")
        visitor.time_live_socket()
        for title, path in pages(status["shapes"][0]["id"], analysis).items():
            visitor.time_page(title, f"/streams/{STREAM}/{path}")
        if planted:
            check_exceptions(visitor, planted, options.meters)

        print("\n| Export | Seconds | MB | Web server's growth, MB |\n| --- | ---: | ---: | ---: |")
        visitor.time_export("Meters, CSV", "meters.csv")
        visitor.time_export("Days, CSV", "days.csv")
        visitor.time_export("Days, Parquet", "days.parquet")


if __name__ == "__main__":
    main()
