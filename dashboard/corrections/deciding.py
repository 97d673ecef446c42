"""Withholding or releasing readings for a person, from a page or a command."""

from datetime import datetime

from django.db import transaction
from django.http import HttpRequest

from dashboard.access import caller, record
from metering.importing.receipt import describe_effect
from metering.models import Decision, Stream
from metering.spans import describe_span
from workers.tasks.live import nudge

MAX_REASON = 500  # characters


def decide(
    request: HttpRequest | None,
    stream: Stream,
    meter: str,
    span: tuple[datetime | None, datetime | None],
    reason: str,
    *,
    releases: bool,
) -> str:
    """Do it, put it in the audit trail, and say what changed. An unknown meter is a LookupError."""
    from metering.correcting import carry_out

    if len(reason) > MAX_REASON or not reason.isprintable():
        raise ValueError(f"A reason is one line of at most {MAX_REASON} characters.")
    verb, when = "released" if releases else "withheld", describe_span(*span, stream.zone)
    start, end = span
    asked = Decision(
        stream=stream,
        meter=meter,
        start=start,
        end=end,
        reason=reason,
        who=caller(request),
        releases=releases,
    )
    with transaction.atomic():
        made = carry_out(asked)
        record(request, stream, verb, f"meter {meter} {when}" + (reason and f": {reason}"))
    nudge(stream.pk)
    change = ", ".join(describe_effect(made.effect)) or "no stored reading changed"
    ahead = not releases and (made.end is None or made.end > made.arrivals_from)
    later = " Readings that come for the rest of that time are withheld as they arrive." * ahead
    return f"{verb.capitalize()} meter {meter} {when}: {change}.{later}"
