"""Turning the list on a page into a filter for every other."""

from itertools import chain

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from dashboard.access import Role, gate
from dashboard.api.tables import refused_download
from dashboard.page_state import PageState
from metering.models import Stream
from reports.catalogue import open_table
from reports.meter_ids import numbers_of
from reports.models import MeterSet

SHORTLISTS = ("meters", "targets", "candidates", "exceptions")  # tables that pick out some meters


@gate(Role.VIEWER)
def choose(request: HttpRequest, stream: Stream, table: str) -> HttpResponseBase:
    """Takes the query of the table's export, and so has the meters that were on screen."""
    try:
        frames = open_table(stream, table, request.GET).frames
    except (BadRequest, Http404) as error:
        return refused_download(request, stream, error)
    names = list(chain.from_iterable(frame["meter"].drop_nulls() for frame in frames))
    chosen = MeterSet.keep(stream, numbers_of(stream, names))
    query = PageState.read(request.GET).query(meter_set=chosen.pk)
    return redirect(reverse("meters", args=[stream.name]) + query)
