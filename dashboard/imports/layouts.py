"""The layouts that a stream keeps: listed, edited, downloaded and deleted."""

from io import BytesIO

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify

from dashboard.access import Role, gate, record
from dashboard.imports.forms import LayoutForm
from metering.importing.formats.layout import Layout
from metering.models import Stream


def layout_file(layout: Layout, name: str) -> FileResponse:
    text, filename = BytesIO(layout.as_text().encode()), f"{slugify(name) or 'layout'}.toml"
    return FileResponse(
        text, as_attachment=True, filename=filename, content_type="application/toml"
    )


@gate(Role.ANALYST)
def listing(request: HttpRequest, stream: Stream) -> HttpResponseBase:
    layouts = [(kept, Layout.from_json(kept.layout)) for kept in stream.layouts.all()]
    context = {"stream": stream, "tab": "layouts", "layouts": layouts}
    return render(request, "dashboard/imports/layouts.html", context)


@gate(Role.ANALYST)
def edit(request: HttpRequest, stream: Stream, pk: int) -> HttpResponseBase:
    kept = get_object_or_404(stream.layouts, pk=pk)
    if "download" in request.GET:
        return layout_file(Layout.from_json(kept.layout), kept.name)
    form = LayoutForm(kept, request.POST if request.method == "POST" else None)
    if request.POST.get("action") == "delete":
        kept.delete()
        done = "deleted"
    elif form.is_valid():
        form.save()
        done = "saved"
    else:
        context = {"stream": stream, "tab": "layouts", "kept": kept, "form": form}
        return render(request, "dashboard/imports/layout.html", context)
    record(request, stream, done, f"the layout {kept.name}")
    messages.success(request, f"{done.capitalize()} the layout “{kept.name}”.")
    return redirect("layouts", stream.name)
