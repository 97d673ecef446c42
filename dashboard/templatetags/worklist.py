"""The worklist's flags, wherever a meter is shown."""

from typing import Any

import numpy as np
from django import template
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from dashboard.page_state import PageState
from metering.models import Meter
from reports.worklist.entries import RETIRED, TO_DO
from reports.worklist.flags import flags_by_meter, standing
from workers.tasks.reports import obtain

register = template.Library()


def _entry_url(context: template.Context, meter: str, kind: str) -> str:
    """The flags are of all days and the live shapes, so the link leaves other choices behind."""
    state = context.get("state") or PageState()
    query = state.query(id=meter, kind=kind, last=None, analysis=None, span=None)
    return reverse("entry", args=[context["stream"].name]) + query


@register.simple_tag(takes_context=True)
def flags(context: template.Context, meter: str | None) -> SafeString:
    """Badges for a row of a table, each leading to an entry that is to do."""
    kept = vars(context["request"])
    if "flags" not in kept:
        report = standing(context["stream"], obtain)
        kept["flags"] = flags_by_meter(report) if report else {}
    kinds = kept["flags"].get(meter, ())
    if kinds == [RETIRED]:
        return SafeString(' <span class="badge muted">retired</span>')
    links = ((_entry_url(context, meter or "", kind), kind) for kind in kinds)
    return format_html_join("", ' <a class="badge warn" href="{}">{}</a>', links)


@register.inclusion_tag("dashboard/worklist/meter_entries.html", takes_context=True)
def entries_of(context: template.Context, meter: Meter) -> dict[str, Any]:
    """For a meter's own page: all of its entries, whatever their status."""
    if not (report := standing(stream := context["stream"], obtain)):
        return {"unknown": True}
    rows = report.rows(np.flatnonzero(report.worklist.findings["meter"] == meter.number))
    for row in rows:
        row |= {
            "url": _entry_url(context, meter.name, row["kind"]),
            "to_do": row["status"] in TO_DO,
        }
    return {"rows": rows, "retired": stream.retired.filter(meter=meter.name).exists()}
