"""A stream's tables, streamed, and the analyses that they can be scored against."""

import io
from collections.abc import AsyncIterator, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import BadRequest
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import Http404, HttpRequest, JsonResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from dashboard.api.access import refusal, stream_api
from dashboard.api.replies import AnalysisRow
from dashboard.page_state import PageState
from metering.models import Stream
from reports.catalogue import Table, open_table
from workers.tasks.reports import fill


@stream_api()
def table(
    request: HttpRequest, stream: Stream, table: str, format: str = "json"
) -> HttpResponseBase:
    try:
        rows = open_table(stream, table, request.GET, fill)
    except (BadRequest, Http404) as error:
        return refused_download(request, stream, error)
    return download(request, rows, format, f"{stream.name}-{table}.{format}")


def refused_download(request: HttpRequest, stream: Any, error: Exception) -> HttpResponseBase:
    """A page for a person who has followed a link, and JSON for a program."""
    status = 404 if isinstance(error, Http404) else 400
    wanted = request.get_preferred_type(["application/json", "text/html"])
    if wanted != "text/html" or hasattr(request, "token"):
        return refusal(status, str(error))
    vars(request)["role"] = stream.role
    back = request.headers.get("Referer", "")
    safe = url_has_allowed_host_and_scheme(back, {request.get_host()})
    context = {"stream": stream, "error": str(error), "back": safe and back, "state": PageState()}
    return render(request, "dashboard/pages/no_export.html", context, status=status)


def download(request: HttpRequest, rows: Table, format: str, filename: str) -> HttpResponseBase:
    from dashboard.exports import FORMATS  # Polars is slow to import

    write, content_type = FORMATS[format]
    # Under ASGI, Django would read all of an ordinary iterator before it sent any.
    content = _OneByOne(write(rows)) if isinstance(request, ASGIRequest) else write(rows)
    response = StreamingHttpResponse(content, content_type=content_type)
    if format != "json":
        response["Content-Disposition"] = f'attachment; filename="{filename}"'
    return response


class _OneByOne:
    """Django closes it when the client goes, which frees the rows at once."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()

    def close(self) -> None:
        self._pieces, self._piece = iter(()), io.BytesIO()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while await sync_to_async(self._advance)():
            # What is yielded may outlive a cancelled request, so it is small.
            while part := self._piece.read(2**16):
                yield part

    def _advance(self) -> bool:
        try:
            piece = next(self._pieces, None)
            self._piece = io.BytesIO(piece or b"")
            return piece is not None
        finally:
            connection.close()  # back to the pool, which slow downloads would otherwise drain


@stream_api()
def analyses(request: HttpRequest, stream: Stream) -> JsonResponse:
    finished = {
        "shapes": stream.analyses.with_shapes(),
        "segments": stream.analyses.with_segments(),
    }
    if (kind := request.GET.get("kind", "shapes")) not in finished:
        return refusal(400, "kind: Choose shapes or segments.")
    rows = finished[kind].values(*AnalysisRow.__struct_fields__)
    return JsonResponse({"stream": stream.name, "rows": list(rows)})
