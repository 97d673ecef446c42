"""Every report, and from a table's name and query to its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.http import Http404, QueryDict
from msgspec.structs import replace

from metering.models import Stream
from reports import cache
from reports.base import Frames, Report
from reports.bills import BillsReport
from reports.candidates.report import CandidatesReport
from reports.days import DaysReport
from reports.filters import FilterParameters, is_filter_parameter
from reports.groups import GroupsReport
from reports.meters import MetersReport
from reports.parameters import Parameters
from reports.readings import ReadingsReport
from reports.segments import SegmentsReport
from reports.shapes import ShapesReport
from reports.targets import TargetsReport
from reports.weather.report import WeatherReport
from reports.worklist.report import ExceptionsReport

REPORTS: list[type[Report]] = [
    DaysReport,
    ReadingsReport,
    MetersReport,
    ShapesReport,
    SegmentsReport,
    GroupsReport,
    TargetsReport,
    ExceptionsReport,
    WeatherReport,
    CandidatesReport,
    BillsReport,
]
# By a table's name: its report, and the method that gives its rows.
TABLES: dict[str, tuple[type[Report], str]] = {
    member.table_name: (report, method)
    for report in REPORTS
    for method, member in vars(report).items()
    if hasattr(member, "table_name")
}


@dataclass(frozen=True)
class Table:
    about: dict[str, Any]
    frames: Frames
    bom: bool = False  # whether its CSV begins with a byte-order mark


class PinParameters(Parameters):
    """What a page adds to its export links, so that a file has the rows that were on screen."""

    report = forms.IntegerField(min_value=1)
    seen = forms.CharField()
    bom = forms.BooleanField(help_text="Begin a CSV file with a byte-order mark, as Excel needs")


def pin(report: Report) -> dict[str, object]:
    looks_up = report.filters_rows or report.scope.attributes
    return {
        "report": report.stored.pk,
        "segmentation": report.membership and report.membership.analysis.pk,
        "seen": _classes_digest(report) if looks_up else None,
    }


def _classes_digest(report: Report) -> str:
    """Stands for what is looked up about meters as a stored result is read."""
    return cache.digest(report.attributes_stamp[0])[:8]


def table_parameters(name: str) -> dict[str, forms.Field]:
    """All that a table takes, but for `attribute.NAME`."""
    own = TABLES[name][0].Parameters
    return FilterParameters.base_fields | PinParameters.base_fields | own.base_fields


def open_table(
    stream: Stream, name: str, query: QueryDict, fill: Callable[[Report], Report] = cache.fill
) -> Table:
    """A bad query is refused before any row is sent."""
    allowed = table_parameters(name)
    for key in query:
        # A mistyped filter must not pass for one that everything matched.
        if key not in allowed and not is_filter_parameter(key):
            raise BadRequest(f"{key}: Not known. The {name} take {', '.join(sorted(allowed))}.")
    kind, method = TABLES[name]
    report, pinned = kind.parse(stream, query), PinParameters(query, stream).read()
    if pinned["seen"] and pinned["seen"] != _classes_digest(report):
        raise Http404("Meters' attributes have changed since this link was made.")
    if pinned["report"]:
        found = cache.readable(stream).filter(pk=pinned["report"], name=report.name).first()
        if not found:
            raise Http404("The figures that this link was for are no longer kept.")
        report.use(found)
    elif report.scans:
        fill(report)
    if hasattr(report, "stored") and (span := report.span):
        report.scope = replace(report.scope, first=span[0], last=span[1])
    about = {
        "stream": stream.name,
        "analysis": report.analysis.pk if report.analysis else report.filter.segmentation,
        "scope": report.shown_scope.to_json(),
    }
    frames = getattr(report, method)()
    return Table(about, chain([next(frames)], frames), pinned["bom"])
