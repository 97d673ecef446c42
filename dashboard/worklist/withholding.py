"""Withholding an entry's readings, or releasing them, in one step."""

from django.core.exceptions import BadRequest
from django.http import HttpRequest

from dashboard.corrections.deciding import decide
from metering.importing.receipt import describe_effect
from metering.ingest.inbox import importing
from metering.localtime import to_datetime
from metering.store.totals import change_since, read_totals
from reports.models import Entry
from reports.worklist import entries
from reports.worklist.findings import FindingKind
from reports.worklist.periods import Periods, not_yet_withheld, periods_of
from reports.worklist.report import ExceptionsReport

MAX_PERIODS = 200  # each is a decision of its own, made while the stream's readings wait


def offered(report: ExceptionsReport, row: int) -> dict[str, Periods]:
    """The periods that the entry can "withhold" and "release"."""
    stream, work = report.stream, report.worklist
    finding, entry = work.findings[row], work.entries.get(row)
    own = []
    if row < work.found:
        own = periods_of(finding, report.slot_runs(finding), stream.zone, stream.slots)
    if finding["kind"] == FindingKind.WITHHELD:
        return {"withhold": [], "release": own}
    return {
        "withhold": not_yet_withheld(stream, int(finding["meter"]), own),
        "release": [(start, end) for start, end in entry.withheld] if entry else [],
    }


def withhold_or_release(
    request: HttpRequest, report: ExceptionsReport, meter: str, row: int, action: str
) -> str:
    """All of its periods or none. Sets the entry's status, and says what changed."""
    stream, finding = report.stream, report.worklist.findings[row]
    kind, releases = FindingKind(finding["kind"]), action == "release"
    with importing(stream):
        if not (periods := offered(report, row)[action]):
            raise BadRequest(f"This entry has no readings left to {action}.")
        if len(periods) > MAX_PERIODS:
            raise BadRequest(
                f"An entry can {action} {MAX_PERIODS} periods, and this has {len(periods):,}. "
                f"Use the {action} command on its dates."
            )
        before, reason = read_totals(stream.pk), f"Worklist: {kind.label}"
        for start, end in periods:
            span = to_datetime(start), to_datetime(end)
            decide(request, stream, meter, span, reason, releases=releases)
        effect = ", ".join(describe_effect(change_since(stream.pk, before)))
        said = f"{'Released' if releases else 'Withheld'} its readings: {effect or 'none changed'}"
        status = Entry.Status.NOT_A_FAULT if kind == FindingKind.WITHHELD else Entry.Status.OPEN
        entry = entries.change(
            stream,
            meter,
            finding,
            int(report["as_of"]),
            request.user.get_username(),
            status=status if releases else Entry.Status.FIXED,
            done=[said],
        )
        entry.withheld = [] if releases else entry.withheld + periods
        entry.save(update_fields=["withheld"])
    return f"{said}."
