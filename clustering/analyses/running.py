"""Running an analysis, and storing its result."""

import time
from dataclasses import asdict

import numpy as np
from django.db import transaction
from django.db.models.functions import Now

from clustering.algorithms.mvc_kmeans import MVCKMeansModel
from clustering.analyses import scores
from clustering.analyses.comparison import compare
from clustering.analyses.segmenting import fit_segments
from clustering.analyses.selection import SELECTED, CannotAnalyse, select
from clustering.engine import Engine, plan_slices
from clustering.models import Analysis
from clustering.scope import Scope
from clustering.shapes import ShapeSet
from clustering.slices import replanning
from metering.progress import StepProgress

_RESULT_FIELDS = (
    *("engine", "data_version", "fingerprint", "first_date", "last_date"),
    *("meters", "profiles", "sse", "result", "message"),
)
INBOX_SECONDS = 30


def run(analysis: Analysis, engine: Engine, progress: StepProgress) -> None:
    """Store the result, unless the analysis has been cancelled or deleted meanwhile."""
    analysis.engine = engine.name
    _wait_for_inbox(analysis, progress)
    try:
        if analysis.kind == Analysis.Kind.SHAPES:
            _find_shapes(analysis, engine, progress)
        elif analysis.kind == Analysis.Kind.SEGMENTS:
            _find_segments(analysis, engine, progress)
        else:
            _compare(analysis, engine, progress)
    except CannotAnalyse as error:
        Analysis.objects.filter(pk=analysis.pk).end(Analysis.State.FAILED, str(error))


def _wait_for_inbox(analysis: Analysis, progress: StepProgress) -> None:
    """Someone who sends readings and then starts an analysis expects them to be in it."""
    frames = analysis.stream.inbox.filter(error="")
    newest = frames.order_by("-id").values_list("id", flat=True).first() or 0
    deadline = time.monotonic() + INBOX_SECONDS
    while frames.filter(id__lte=newest).exists() and time.monotonic() < deadline:
        progress("Waiting for acknowledged readings to be merged", 0)
        time.sleep(0.1)


@replanning
def _compare(analysis: Analysis, engine: Engine, progress: StepProgress) -> None:
    analysis.result = compare(analysis, select(analysis, engine, progress), engine, progress)
    _finish(analysis)


@replanning
def _find_shapes(analysis: Analysis, engine: Engine, progress: StepProgress) -> None:
    stream = analysis.stream
    scope = Scope.from_json(analysis.scope)
    model = MVCKMeansModel(analysis.clusters, analysis.seed)
    # Taken first, so that a date which changes while it is read is scored again. With some meters
    # left out, the labels do not make whole dates.
    revisions = {} if scope.attributes else scores.date_revisions(stream, scope)
    days = select(analysis, engine, progress)
    progress(f"Reading {analysis.profiles:,} profiles", SELECTED)
    slices = plan_slices(engine, stream, days.keys, days.masks, analysis.normalisation)
    with engine.blocks(slices) as blocks:
        model.fit_blocks(
            blocks, lambda done, step: progress(step, SELECTED + done * (1 - SELECTED))
        )

    _describe(analysis, model, model.n_clusters_, "The days in scope have only {} distinct shape")
    with transaction.atomic():
        if not _finish(analysis):
            return
        ShapeSet(stream, analysis, []).store(
            np.arange(1, model.n_clusters_ + 1),
            model.cluster_centers_,
            model.cluster_weights_,
            model.cluster_spreads_,
        )
        scores.save(analysis, scores.by_date(revisions, days, model.labels_))


def _find_segments(analysis: Analysis, engine: Engine, progress: StepProgress) -> None:
    fitted = fit_segments(analysis, engine, progress)
    too_few = "The meters in scope make only {} distinct segment"
    _describe(analysis, fitted.model, len(fitted.segments), too_few)
    with transaction.atomic():
        if _finish(analysis):
            fitted.save()


def _describe(analysis: Analysis, model: MVCKMeansModel, clusters: int, too_few: str) -> None:
    analysis.sse = float(model.inertia_)
    analysis.result = {
        "clusters": clusters,
        "iterations": model.n_iter_,
        "paper_clusters": model.paper_k_,
        "sweep": [asdict(candidate) for candidate in model.sweep_],
    }
    if clusters < (analysis.clusters or 0):
        found = too_few.format(clusters) + "s" * (clusters > 1)
        analysis.message = f"{found}, not the {analysis.clusters} asked for."


def _finish(analysis: Analysis) -> bool:
    """Mark it done, and say whether it was still wanted."""
    results = {field: getattr(analysis, field) for field in _RESULT_FIELDS}
    this = Analysis.objects.pending().filter(pk=analysis.pk)
    return bool(this.update(**results, state=Analysis.State.DONE, finished_at=Now()))
