"""Times each page and API call as a logged-in visitor. `benchmarks.timing` runs it."""

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import urlencode
from urllib.request import OpenerDirector

from websockets.sync.client import connect

from benchmarks.fleets import FAULTS, FIRST_DAY
from gridclust.testing import Stack, wait_for

STREAM, REPEATS = "fleet", 3
BILLS = "tariff=Evening&against=Flat"
# With the parameters that each needs.
TABLES = {
    **dict.fromkeys(("meters", "mean_day", "shapes", "curves", "segments", "segment_curves"), ""),
    **dict.fromkeys(("groups", "group_days", "group_durations"), "by=attribute.feeder"),
    **dict.fromkeys(("targets", "exceptions", "weather", "weather_days", "withheld"), ""),
    "candidates": "kind=ev",
    **dict.fromkeys(("bills", "monthly_bills"), BILLS),
    "bill_groups": f"{BILLS}&by=attribute.feeder",
    "readings": "meter=SIM0000000",
    "days": "",
}

Timings = Iterator[tuple[str, str]]  # what was timed, and the result as a table's cell


@dataclass
class Visitor:
    stack: Stack
    client: OpenerDirector
    cookies: dict[str, str]

    def get(self, path: str) -> tuple[int, int, float]:
        """The status, the size and the seconds taken."""
        began, size = time.perf_counter(), 0
        with self.client.open(self.stack.url + path) as response:
            while piece := response.read(2**20):
                size += len(piece)
        return response.status, size, time.perf_counter() - began

    def rows(self, table: str) -> list[dict[str, Any]]:
        with self.client.open(f"{self.stack.url}/api/streams/{STREAM}/{table}/") as response:
            return json.load(response)["rows"]

    def analysis_ids(self) -> set[int]:
        return {row["id"] for row in self.rows("analyses")}

    def wait_for_figures(self, path: str) -> None:
        """As the page's own script does, though more often."""
        while self.get(path)[0] == 202:
            time.sleep(0.2)

    def time_page(self, path: str) -> str:
        began = time.perf_counter()
        status, _, first = self.get(path)
        self.wait_for_figures(path)
        ready = f" (figures {time.perf_counter() - began:.1f})" if status == 202 else ""
        later = [self.get(path) for _ in range(REPEATS)]
        seconds = statistics.median(view[2] for view in later)
        return f"{first:.2f}{ready} / {seconds:.2f} / {later[-1][1] / 1000:,.0f}"

    def time_live_socket(self) -> str:
        url, times = f"{self.stack.socket_url}/ws/live/{STREAM}/", []
        headers = {"Cookie": f"sessionid={self.cookies['sessionid']}", "Origin": self.stack.url}
        for _ in range(1 + REPEATS):
            began = time.perf_counter()
            with connect(url, additional_headers=headers, proxy=None, max_size=None) as socket:
                size = len(socket.recv())
                times.append(time.perf_counter() - began)
        return f"{times[0]:.2f} / {statistics.median(times[1:]):.2f} / {size / 1000:,.0f}"

    def analyse(self) -> Timings:
        """Submit the admin's form, and wait for the shapes and then for their kW."""
        form = {"stream": 1, "clusters": 10, "csrfmiddlewaretoken": self.cookies["csrftoken"]}
        known, began = self.analysis_ids(), time.perf_counter()
        url = f"{self.stack.url}/admin/clustering/analysis/add/"
        self.client.open(url, urlencode(form).encode()).close()
        [self.analysis] = wait_for(lambda: time.sleep(0.15) or self.analysis_ids() - known, 3600)
        yield "Analysis at k = 10, click to shapes", f"{time.perf_counter() - began:.1f}"
        self.wait_for_figures(f"/streams/{STREAM}/shapes/?analysis={self.analysis}")
        yield "The same, click to their kW", f"{time.perf_counter() - began:.1f}"

    def pages(self) -> Timings:
        """Call it after `analyse`, on a stream with segments, tariffs and weather."""
        shape, analysis = self.stack.status(STREAM)["shapes"][0]["id"], self.analysis
        steady = "peaks_in_window=on&sort=entropy_bits&top=50&attribute.kind=EV"
        yield "Streams", self.time_page("/")
        yield "Live, its data", self.time_live_socket()
        for title, path in {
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
            "New analysis": "analyses/new/",
            "Today": "today/",
            "Segments": "segments/?span=all",
            "Groups": "groups/?span=all&by=attribute.feeder",
            "Targets": "targets/?span=all",
            "Tariffs": f"tariffs/?span=all&{BILLS}",
            "New tariff": "tariffs/new/",
            "Weather": "weather/?span=all",
            "A meter's weather": "weather/meter/?id=SIM0000000&span=all",
            "Candidates": "candidates/?span=all",
            "Report": "report/?span=all",
            "A meter's readings of a day": f"meter/readings/?id=SIM0000000&date={FIRST_DAY}",
            "Import": "import/",
            "Import history": "import/history/",
            "Layouts": "import/layouts/",
            "Settings": "settings/",
            "Members": "settings/members/",
            "Tokens": "settings/tokens/",
            "Audit trail": "settings/audit/",
        }.items():
            yield title, self.time_page(f"/streams/{STREAM}/{path}")
        yield "Admin, new analysis", self.time_page("/admin/clustering/analysis/add/")

    def api(self) -> Timings:
        """A table's cell has its JSON, CSV and Parquet."""
        base = f"/api/streams/{STREAM}/"
        for path in ("/healthz", "/metrics", "/api/openapi.json", base, f"{base}analyses/"):
            yield f"`{path.replace(STREAM, 'NAME')}`", f"{self.get(path)[2]:.2f}"
        for table, query in TABLES.items():
            paths = (f"{base}{table}{kind}?{query}" for kind in ("/", ".csv", ".parquet"))
            yield f"`{table}`", " / ".join(f"{self.get(path)[2]:.2f}" for path in paths)


def detection(visitor: Visitor, planted: dict[str, tuple[str, date]], meters: int) -> Timings:
    rows = visitor.rows("exceptions")
    starts = {(row["meter"], row["kind"]): date.fromisoformat(row["first_date"]) for row in rows}
    for fault in FAULTS:
        begun = {meter: start for meter, (kind, start) in planted.items() if kind == fault}
        errors = [
            abs(starts[m, fault] - on).days for m, on in begun.items() if (m, fault) in starts
        ]
        dated = sum(error <= 1 for error in errors)
        yield (
            f"{fault.capitalize()}: planted / listed / dated within a day",
            (f"{len(begun)} / {len(errors)} / {dated}"),
        )
    flagged, healthy = len({row["meter"] for row in rows} - planted.keys()), meters - len(planted)
    yield "Healthy meters flagged", f"{flagged:,} of {healthy:,}"
