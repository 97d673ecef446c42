"""What the pages of reports share: the state, links that carry it, and the wait for a scan."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any

import numpy as np
from django.core.exceptions import BadRequest
from django.core.paginator import Page as TablePage
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import resolve, reverse

from dashboard.access import Role, gate
from dashboard.page_state import PageState
from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.meter_sets import SHORTLISTS
from metering.models import Stream
from reports.base import Report
from reports.catalogue import pin, table_parameters
from workers.tasks.reports import obtain

Context = dict[str, Any]
View = Callable[..., HttpResponse]
PAGE_ROWS = 50


@dataclass(frozen=True)
class Page:
    request: HttpRequest
    report: Report
    state: PageState
    context: Context

    @property
    def stream(self) -> Stream:
        return self.report.stream

    def url(self, name: str, /, *args: object, **parameters: object) -> str:
        """Another page of this stream, about the same days and meters.

        These parameters replace the state's, and None leaves one out.
        """
        path, asked = reverse(name, args=[self.stream.name, *args]), self.report.filter
        if not asked.analysis and _default_span(path) not in (None, asked.span):
            parameters = {"span": asked.span} | parameters
        state = self.state.without_list() if name == self.state.list_page else self.state
        return path + state.query(**parameters)

    def exports(self, table: str, label: str, **parameters: object) -> Context:
        """Links to a table as this page has it, even once there are newer figures.

        They carry the filter, and those of the page's parameters that the table takes.
        """
        takes, span = table_parameters(table), self.report.filter.span
        own = {name: values for name, values in self.report.query.lists() if name in takes}
        pinned = pin(self.report) if hasattr(self.report, "stored") else {}
        query = self.state.without_list().query(**own | {"span": span} | pinned | parameters)
        links = self.downloads(table, label, query[1:])
        if table in SHORTLISTS:
            links["choose"] = reverse("meter-set", args=[self.stream.name, table]) + query
        return links

    def downloads(self, table: str, label: str, query: str) -> Context:
        csv, parquet = (
            reverse("api-file", args=[self.stream.name, table, kind]) + f"?{query}"
            for kind in ("csv", "parquet")
        )
        return {"label": label, "CSV": csv, "Excel": f"{csv}&bom=on", "Parquet": parquet}

    def paged(self, rows: int) -> TablePage:
        """The places of a table's rows that are on screen, for `pages/paging.html` as `shown`."""
        return Paginator(range(rows), PAGE_ROWS).get_page(self.request.GET.get("page"))

    def render(self, template: str, status: int = 200, **context: Any) -> HttpResponse:
        return render(self.request, f"dashboard/{template}", self.context | context, status=status)

    def show(self, view: View, **kwargs: Any) -> HttpResponse:
        """Call `view(page, report)` once the report has a result, or say that one is being made."""
        answer = self.context["answer"] = obtain(self.report)
        if not answer.found:
            return self.render("pages/working.html", 202)
        self.context.update(span=self.report.span, scope=self.report.shown_scope)
        return view(self, self.report, **kwargs)


@lru_cache(maxsize=256)
def _default_span(path: str) -> str | None:
    """Of the page at this address, if it has a span."""
    return getattr(resolve(path).func, "live_span", None)


def stream_page(
    tab: str, kind: type[Report], live_span: str = "all"
) -> Callable[[View], Callable[..., Any]]:
    """Give a view a `Page`, if the stream has readings and the query can be read.

    `tab` is the page's name in `dashboard.navigation`. Its report has no result yet.
    """

    def decorate(view: View) -> Callable[..., Any]:
        @gate(Role.VIEWER)
        @wraps(view)
        def handle(request: HttpRequest, stream: Stream, **kwargs: Any) -> HttpResponse:
            context: Context = {"stream": stream, "tab": tab}
            try:
                query = request.GET.copy()
                if query.get("span") == "recent" and (query.get("first") or query.get("last")):
                    query["span"] = "all"  # a date that is typed takes the recent days' place
                report, state = kind.parse(stream, query, live_span), PageState.read(query)
                context["at_tab"] = request.path == reverse(tab, args=[stream.name])
                if context["at_tab"]:
                    state = state.at_list(tab, report.query)
                context |= {"report": report, "state": state, "query": state.query()}
                context |= {"filter_parameters": state.filter} | filter_bar(query, report)
                page = Page(request, report, state, context)
                if not stream.totals.days:
                    return page.render("pages/empty.html")
                return view(page, **kwargs)
            except (BadRequest, Http404) as error:
                status = 404 if isinstance(error, Http404) else 400
                context |= {"error": str(error), "state": context.get("state", PageState())}
                return render(request, "dashboard/pages/refused.html", context, status=status)

        vars(handle)["live_span"] = live_span
        return handle

    return decorate


def report_page(
    tab: str, kind: type[Report], live_span: str = "all"
) -> Callable[[View], Callable[..., Any]]:
    """As `stream_page`, for a `view(page, report)` that needs the report's result."""

    def decorate(view: View) -> Callable[..., Any]:
        @stream_page(tab, kind, live_span)
        @wraps(view)
        def handle(page: Page, **kwargs: Any) -> HttpResponse:
            return page.show(view, **kwargs)

        return handle

    return decorate


def sort_heading(key: str, label: str, sort: str, *, text: bool = False) -> Context:
    """A column's heading in a table sorted by `sort`. Numbers go largest first at first."""
    state = {key: "ascending", f"-{key}": "descending"}.get(sort)
    ascending = state == "descending" if state else text
    return {"label": label, "text": text, "state": state, "sort": key if ascending else f"-{key}"}


def for_plot(values: np.ndarray) -> list:
    """Nested lists for JSON, with four significant digits and null for NaN."""
    if values.ndim > 1:
        return [for_plot(row) for row in values]
    return [float(f"{value:.4g}") if value == value else None for value in values.tolist()]
