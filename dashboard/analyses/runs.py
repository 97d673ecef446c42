"""A stream's analyses, and the page of one."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.forms import modelform_factory
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from clustering.analyses.selection import changes_since
from clustering.models import Analysis
from clustering.scope import Scope
from clustering.shapes import ShapeSet
from dashboard.access import Role, gate, record
from dashboard.analyses.start import free_name, start_for
from dashboard.analyses.summary import progress_in_words, scope_in_words
from dashboard.page_state import PageState
from metering.models import Stream
from workers.tasks.analyses import job_of

PAGE_ROWS = 25
MEASURES = (  # of a sweep
    ("sse", "SSE", "Squared distance to the nearest shape, over all profiles"),
    ("calinski_harabasz", "Calinski–Harabasz", "Spread between shapes over spread within them"),
    ("silhouette", "Silhouette", "How much nearer a day is to its shape than to the next"),
    ("davies_bouldin", "Davies–Bouldin", "How far each shape overlaps its nearest"),
    ("smallest", "Smallest shape", "Its share of the profiles"),
    ("stability", "Stability", "Agreement with reruns on random halves (adjusted Rand)"),
)


def find(stream: Stream, pk: int) -> Analysis:
    return get_object_or_404(stream.analyses, pk=pk)


@gate(Role.VIEWER)
def analyses(request: HttpRequest, stream: Stream) -> HttpResponse:
    page = Paginator(stream.analyses.all(), PAGE_ROWS).get_page(request.GET.get("page"))
    rows = [
        (run, scope_in_words(Scope.from_json(run.scope)), progress_in_words(run)) for run in page
    ]
    context = {"stream": stream, "tab": "analyses", "shown": page, "rows": rows}
    context["query"] = PageState.read(request.GET).query()
    return render(request, "analyses/list.html", context)


@gate(Role.VIEWER)
def analysis(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    run = find(stream, pk)
    shapes = ShapeSet.load(run.stream, run).shapes
    segments = list(run.segments.all())
    curves = [(s, s.centre) for s in shapes] + [(s, s.profile) for s in segments]
    context = {
        "stream": run.stream,
        "tab": "analyses",
        "run": run,
        "scope": scope_in_words(Scope.from_json(run.scope)),
        "progress": progress_in_words(run),
        "changes": changes_since(run),
        "shapes": shapes,
        "segments": segments,
        "measures": MEASURES,
        "data": {
            **run.result,
            "normalisation": run.normalisation,
            "shapes": [
                {"name": s.name, "position": s.position, "share": s.share, "centre": curve}
                for s, curve in curves
            ],
        },
    }
    if shapes:
        state = PageState.read(request.GET).with_analysis(run.pk)
        context |= {"analysis": run, "state": state, "query": state.query()}
    return render(request, "analyses/analysis.html", context)


@gate(Role.VIEWER)
def progress(request: HttpRequest, stream: Stream, pk: int) -> JsonResponse:
    run = find(stream, pk)
    return JsonResponse(
        {"pending": run.pending, "percent": job_of(run).percent, "text": progress_in_words(run)}
    )


@require_POST
@gate(Role.ANALYST)
def cancel(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    if Analysis.objects.filter(pk=find(stream, pk).pk).end(Analysis.State.CANCELLED):
        record(request, stream, "cancelled", f"analysis {pk}")
    return redirect("analysis", stream.name, pk)


@require_POST
@gate(Role.ANALYST)
def repeat(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    return redirect("analysis", stream.name, start_for(request, find(stream, pk).again()).pk)


@require_POST
@gate(Role.ANALYST)
def rename(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    form = modelform_factory(Analysis, fields=["name"])(request.POST, instance=find(stream, pk))
    if form.is_valid():
        form.instance.name = free_name(form.instance)
        form.instance.save(update_fields=["name"])  # the rest is the worker's
        record(request, stream, "renamed", f"analysis {pk}")
    else:
        messages.error(request, f"The name was not changed. {form.errors['name'][0]}")
    return redirect("analysis", stream.name, pk)


@require_POST
@gate(Role.ANALYST)
def delete(request: HttpRequest, stream: Stream, pk: int) -> HttpResponse:
    run = find(stream, pk)
    messages.success(request, f"{run} was deleted.")
    run.delete()
    record(request, stream, "deleted", f"analysis {pk}")
    return redirect("analyses", stream.name)
