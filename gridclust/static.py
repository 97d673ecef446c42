"""Serves static files from where they are installed, so that there is nothing to collect."""

import gzip
import mimetypes
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from django.contrib.auth.decorators import login_not_required
from django.contrib.staticfiles import finders
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe


@login_not_required
@require_safe
def serve(request: HttpRequest, name: str) -> HttpResponse:
    file = _files().get(name)
    if file is None:
        raise Http404
    stat = file.stat()
    etag = f'W/"{stat.st_mtime_ns:x}-{stat.st_size:x}"'
    # Browsers ask again each time, and get a 304, so an upgrade never meets a stale script.
    headers = {"ETag": etag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        content, headers["Content-Encoding"] = _compressed(file, etag), "gzip"
    else:
        content = file.read_bytes()
    response = HttpResponse(content, content_type=mimetypes.guess_type(name)[0], headers=headers)
    return get_conditional_response(request, etag, response=response) or response


@lru_cache
def _files() -> dict[str, Path]:
    plotly = find_spec("plotly")  # Importing it would be slow.
    assert plotly and plotly.origin
    files = {"plotly/plotly.min.js": Path(plotly.origin).parent / "package_data/plotly.min.js"}
    for finder in finders.get_finders():
        for name, storage in finder.list([]):
            files.setdefault(name, Path(storage.path(name)))
    return files


@lru_cache(maxsize=256)
def _compressed(file: Path, etag: str) -> bytes:
    return gzip.compress(file.read_bytes(), compresslevel=4)
