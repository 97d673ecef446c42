import itertools
import json
import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from django.conf import settings
from django.core.management import BaseCommand

from dashboard import demo
from dashboard.sockets.client import CONNECTION_ERRORS, connect_sender
from metering.ingest.frames import encode
from metering.localtime import DAY, from_date
from metering.models import Stream, Token
from metering.readings import Readings
from metering.simulation import Fleet, temperature_c
from metering.store.reading import date_span
from reports.simulated_tariffs import add_simulated_tariffs
from reports.weather import temperatures

STREAM, METERS, YEARS_BACK = "simulated", 600, 8
# A history is sent in whole days, and after it each interval in two frames, as meters report.
HISTORY_DAYS, SECONDS_PER_DAY, SECONDS_PER_FRAME = 240, 0.25, 0.5
FRAMES_BEFORE_SEGMENTS = 21
PROMPT_SHARE = 0.6  # of the meters that have yet to report an interval, in each frame


class Command(BaseCommand):
    help = "Send a simulated fleet's readings through the WebSocket, until stopped."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        fleet = Fleet(METERS)
        description = "Simulated fleet: no real customer's readings"
        stream, created = Stream.objects.get_or_create(
            name=STREAM, defaults={"timezone": "UTC", "clusters": 6, "description": description}
        )
        if created:
            add_simulated_tariffs(stream)
            demo.add_attributes(stream, fleet)
        stream.tokens.filter(label="simulator").delete()
        _, token = Token.objects.issue(stream, "simulator")

        span = date_span(stream)
        first = span[0] if span else date(_today().year - YEARS_BACK, 1, 1)
        frames = _frames(fleet, first, span[1] if span else first)
        frame, sent = next(frames), 0
        dates = [first + timedelta(n) for n in range((_today() - first).days + 366)]
        temperatures.store(stream, ((each, temperature_c(each)) for each in dates))
        while True:
            try:
                with connect_sender(settings.SITE_URL, STREAM, token) as socket:
                    while True:
                        socket.send(frame)
                        if (reply := json.loads(socket.recv())).get("error"):
                            raise SystemExit(reply["error"])
                        frame, sent = next(frames), sent + 1
                        if sent == FRAMES_BEFORE_SEGMENTS:
                            demo.find_segments(stream)
            except CONNECTION_ERRORS:
                time.sleep(0.5)  # the web server is starting, or starting again


def _frames(fleet: Fleet, first: date, resumed: date) -> Iterator[bytes]:
    """Each frame when it is due, from the date `resumed` on. None has a reading of the future."""
    for day in (resumed + timedelta(n) for n in itertools.count()):
        if day < _today() and (day == resumed or (day - first).days < HISTORY_DAYS):
            yield encode(fleet.readings(day), f"simulated {day}")
            time.sleep(SECONDS_PER_DAY)
            continue
        for number, (due, readings) in enumerate(as_reported(fleet, day)):
            time.sleep(max(SECONDS_PER_FRAME, due - time.time()))
            yield encode(readings, f"simulated {day} {number}")


def as_reported(fleet: Fleet, day: date) -> Iterator[tuple[int, Readings]]:
    """A day in parts, each with the instant at which it is sent. Some meters lag."""
    readings, rng = fleet.readings(day), np.random.default_rng(day.toordinal())
    midnight, seconds = from_date(day) * DAY, fleet.minutes * 60
    delays = (rng.geometric(PROMPT_SHARE, len(fleet.meters)) - 1) * seconds // 2
    meters = np.searchsorted(fleet.meters, [name[0] for name in readings.names])
    due = np.minimum(readings.values.end + delays[meters[readings.values.series]], midnight + DAY)
    for instant in np.unique(due).tolist():
        yield instant, readings[due == instant].used()


def _today() -> date:
    return datetime.now(UTC).date()
