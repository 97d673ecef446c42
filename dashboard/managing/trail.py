"""The page of a stream's audit trail, and its export."""

from collections.abc import Iterator

from django import forms
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from dashboard.access import Role, gate
from dashboard.api.tables import download
from dashboard.managing.streams import render_settings
from dashboard.models import AuditEntry
from metering.models import Stream
from reports.catalogue import Table

PAGE_ROWS, EXPORT_ROWS_AT_ONCE = 50, 10_000


class TrailQuery(forms.Form):
    action = forms.CharField(required=False)
    search = forms.CharField(required=False)


def _entries(request: HttpRequest, stream: Stream) -> QuerySet[AuditEntry]:
    if not (query := TrailQuery(request.GET)).is_valid():
        raise BadRequest(query.errors.as_text())
    entries = stream.audit_trail.all()
    if action := query.cleaned_data["action"]:
        entries = entries.filter(action=action)
    if text := query.cleaned_data["search"]:
        entries = entries.filter(Q(who__icontains=text) | Q(what__icontains=text))
    return entries


@gate(Role.MANAGER)
def trail(request: HttpRequest, stream: Stream) -> HttpResponse:
    shown = Paginator(_entries(request, stream), PAGE_ROWS).get_page(request.GET.get("page"))
    actions = stream.audit_trail.order_by("action").values_list("action", flat=True).distinct()
    return render_settings(request, stream, "audit", shown=shown, actions=actions)


@gate(Role.MANAGER)
def export(request: HttpRequest, stream: Stream) -> HttpResponseBase:
    import polars as pl  # slow to import

    entries = _entries(request, stream).values_list("pk", "time", "who", "action", "what")
    columns = dict.fromkeys(("time", "who", "action", "what"), pl.String)

    def frames() -> Iterator[pl.DataFrame]:
        older = entries
        while True:
            part = list(older[:EXPORT_ROWS_AT_ONCE])
            rows = [
                (time.astimezone(stream.zone).isoformat(timespec="seconds"), *rest)
                for _, time, *rest in part
            ]
            yield pl.DataFrame(rows, columns, orient="row")
            if len(part) < EXPORT_ROWS_AT_ONCE:
                return
            older = entries.filter(pk__lt=part[-1][0])

    return download(request, Table({}, frames()), "csv", f"{stream.name}-audit.csv")
