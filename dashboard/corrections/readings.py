"""A meter's readings on one day, as they were sent, and the forms that withhold and release."""

from datetime import date
from urllib.parse import urlencode

import numpy as np
from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard.access import Role, gate
from dashboard.corrections import deciding
from dashboard.page_state import PageState
from metering.localtime import from_date, to_date
from metering.models import Meter, Stream
from metering.spans import describe_span, parse_span
from metering.store.days import Status
from metering.store.reading import meter_days
from reports.parameters import Parameters, date_field

PAGE_ROWS, MOST_LINKS = 400, 30


class DayParameters(Parameters):
    id = forms.CharField(strip=False)
    date = date_field()


def _chosen(request: HttpRequest, stream: Stream) -> tuple[Meter, date | None]:
    given = DayParameters(request.GET, stream).read()
    if not (meter := stream.meters.filter(name=given["id"]).first()):
        raise Http404
    return meter, given["date"]


@gate(Role.VIEWER)
def day(request: HttpRequest, stream: Stream) -> HttpResponse:
    from metering.store.listing import list_day

    meter, chosen = _chosen(request, stream)
    days = meter_days(stream, meter.number).summary
    dates = days["date"]
    chosen = chosen or to_date(dates[-1])
    earlier, later = dates[dates < from_date(chosen)], dates[dates > from_date(chosen)]
    summary = next(iter(days[dates == from_date(chosen)]), None)
    shown = Paginator(list_day(stream, meter.number, chosen), PAGE_ROWS).get_page(
        request.GET.get("page")
    )
    sources = {row.source for row in shown}
    imports = stream.imports.defer("keys", "receipt").in_bulk(sources)
    tokens = stream.tokens.in_bulk(sources)
    state = PageState.read(request.GET)
    context = {
        "stream": stream,
        "tab": "meters",
        "meter": meter,
        "meter_url": reverse("meter", args=[stream.name]) + state.query(id=meter.name, mark=chosen),
        "date": chosen,
        "previous": to_date(earlier[-1]) if len(earlier) else None,
        "next": to_date(later[0]) if len(later) else None,
        "summary": summary and dict(zip(days.dtype.names or (), summary.tolist(), strict=True)),
        "status": summary and Status(summary["status"]).label,
        "shown": shown,
        "rows": [(row, (imports if row.from_file else tokens).get(row.source)) for row in shown],
        "flagged": [
            (label, int(np.count_nonzero(days[name])), _latest(dates[days[name] > 0]))
            for name, label in (
                ("withheld", "withheld readings"),
                ("differing", "totals that differ"),
            )
            if days[name].any()
        ],
        "decisions": [
            (made, describe_span(made.start, made.end, stream.zone))
            for made in stream.decisions.filter(meter=meter.name)[:MOST_LINKS]
        ],
        "export": urlencode({"meter": meter.name, "bom": "on"}),
        "carried": state.query_items,
        "max_reason": deciding.MAX_REASON,
    }
    return render(request, "corrections/readings.html", context)


def _latest(dates: np.ndarray) -> list[date]:
    return [to_date(day) for day in dates[-MOST_LINKS:]]


@require_POST
@gate(Role.ANALYST)
def decide(request: HttpRequest, stream: Stream) -> HttpResponse:
    meter, _ = _chosen(request, stream)
    first, last, reason = (request.POST.get(name, "") for name in ("from", "to", "reason"))
    try:
        if not (first or last or request.POST.get("whole")):
            raise ValueError("Give a span, or tick “The whole meter”.")
        span = (None, None) if request.POST.get("whole") else parse_span(first, last, stream.zone)
        releases = request.POST.get("action") == "release"
        done = deciding.decide(request, stream, meter.name, span, reason.strip(), releases=releases)
        messages.success(request, done)
    except (ValueError, LookupError) as error:
        messages.error(request, str(error))
    return redirect(f"{reverse('meter-readings', args=[stream.name])}?{request.GET.urlencode()}")
