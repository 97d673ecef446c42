"""Reports too big to make while a person waits."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

import msgspec
from django.conf import settings
from django.core.exceptions import BadRequest, ObjectDoesNotExist
from django.http import QueryDict

from clustering.scan import scanning_on
from metering.models import Stream
from reports import cache
from reports.base import Report
from reports.catalogue import REPORTS
from reports.filters import ReportFilter
from workers.engines import get_engine
from workers.jobs import Progress, job
from workers.models import Job

QUEUED_SECONDS = 3


@dataclass(frozen=True)
class Answer:
    found: bool  # whether the report has been given a result
    current: bool = True
    job: Job | None = None  # that is making a current one
    held: bool = False  # whether its shapes may be a little behind; see `cache.hold_shapes`

    @property
    def error(self) -> str:
        """Why the worker could not make a current one."""
        return f"The last attempt failed. {self.job.error}" if self.job and self.job.error else ""


def obtain(report: Report) -> Answer:
    """Give a report a current result if that is quick; else its last, while a worker makes one."""
    cache.hold_shapes(report)
    stored = cache.current(report)
    if not stored and not _is_being_made(report) and cache.is_quick(report):
        stored = cache.build(report)
    if stored:
        report.use(stored)
        return Answer(True, held=bool(report.held))
    making = queue(report)
    if stored := cache.previous(report):
        report.use(stored)
    return Answer(bool(stored), False, making)


def fill(report: Report) -> Report:
    """As `cache.fill`, but a large scan goes to Spark if there is one and it is not busy."""
    if settings.ENGINE == "spark" and not cache.current(report) and not cache.is_quick(report):
        before, making, began = cache.previous(report), queue(report, exact=True), time.monotonic()
        while making and not making.error:
            if not making.running and time.monotonic() - began > QUEUED_SECONDS:
                break
            time.sleep(0.2)
            making = Job.objects.filter(pk=making.pk).first()
        if not making and (made := cache.previous(report)) and made != before:
            return report.use(made)
    return cache.fill(report)


def queue(report: Report, *, exact: bool = False) -> Job | None:
    """Have a worker make its result: with `exact`, against the live shapes just as they are."""
    arguments = _arguments(report, exact)
    build.enqueue(report.stream.pk, *arguments)
    return build.find(*arguments)


def _is_being_made(report: Report) -> bool:
    """A waiting page asks again and again, which must take little from the worker's cores."""
    making = build.find(*_arguments(report, exact=False))
    return bool(making and making.running)


def _arguments(report: Report, exact: bool) -> tuple[Any, ...]:
    given = [(name, report.query.getlist(name)) for name in report.scan_parameters]
    return report.stream.pk, report.name, report.scan_filter, urlencode(given, doseq=True), exact


# Only the analyses worker has a Spark application for stored days.
@job("analyses" if settings.ENGINE == "spark" else "jobs")
def build(
    progress: Progress,
    stream_id: int,
    name: str,
    asked: dict[str, Any],
    query: str,
    exact: bool = False,
) -> None:
    # Of those that share the name, one that scans under the whole filter that it is given.
    kinds = [kind for kind in REPORTS if kind.name == name and kind.scans]
    kind = min(kinds, key=lambda kind: kind.filters_rows)
    try:
        stream = Stream.objects.get(pk=stream_id)
        report = kind(stream, msgspec.convert(asked, ReportFilter), QueryDict(query))
    except (ObjectDoesNotExist, BadRequest):  # something that it names has been deleted since
        return
    progress("Reading the days")
    if not exact:
        cache.hold_shapes(report)
    with scanning_on(get_engine("analyses"), partial(progress, "Reading the days")):
        cache.fill(report)
