"""The analyses queue, whose worker leaves the live stream's alone."""

from celery import shared_task
from django.db import transaction

from clustering.analyses import claims, scores
from clustering.models import Analysis, Report
from clustering.scope import Scope
from clustering.shapes import ShapeSet
from workers.engines import get_engine
from workers.messages import best_effort
from workers.tasks import reports

# Sweeps go on nudging a busy worker, so a nudge must not outlive the next few.
NUDGE_SECONDS = 15


def start(analysis: Analysis, user_id: int | None = None) -> None:
    """Store a new analysis, which queues it."""
    analysis.created_by_id = user_id
    analysis.save()
    transaction.on_commit(_nudge)


@best_effort()
def _nudge() -> None:
    run_queued.apply_async(expires=NUDGE_SECONDS, retry=False)


@shared_task
def run_queued() -> None:
    """Run what waits, oldest first. Safe to repeat, and to run on several workers."""
    from clustering.analyses.running import run

    while True:
        with claims.claim_next() as claim:
            if not claim:
                return
            run(claim, get_engine("analyses"))
            if done := Analysis.objects.with_shapes().filter(pk=claim.analysis.pk).first():
                _prepare_pages(done)


def _prepare_pages(analysis: Analysis) -> None:
    """Do now what its pages would otherwise do while someone waits."""
    with best_effort():
        question = {"analysis": analysis.pk, "span": "analysis"}
        reports.build.apply_async([analysis.stream_id, Report.Kind.SUMMARY, question], retry=False)
    scores.refresh(ShapeSet.load(analysis.stream, analysis), Scope(), get_engine("analyses"))


def sweep() -> None:
    claims.recover()
    if Analysis.objects.filter(state=Analysis.State.QUEUED).exists():
        _nudge()
