"""Long jobs: the one way in which analyses, uploads and reports are queued, run and retried.

A job is a plain function whose first parameter is a progress callback:

    @job("jobs")
    def recount(progress: Progress, stream_id: int) -> None:
        progress("Counting", 0.5)

    recount.enqueue(stream.pk, stream.pk)  # the stream that it belongs to, then its arguments
    recount.find(stream.pk)  # its row, with `doing`, `percent` and `error`; None once it is done

If its worker stops, it is run again from the start, so it must be safe to repeat.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import msgspec
from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from metering.ingest.inbox import PASSING_ERRORS
from workers import leases
from workers.messages import best_effort
from workers.models import Job

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
KEEP_FAILED_FOR = timedelta(seconds=30)  # Then whoever still wants the job may ask again.
NUDGE_SECONDS = 15  # Sweeps go on nudging a busy worker, so a nudge must not outlive the next few.


class Progress(Protocol):
    def __call__(self, step: str, fraction: float | None = None, /) -> None:
        """Show a step, and the fraction done. Raises `leases.Cancelled` to end the job."""


@dataclass(frozen=True)
class JobFunction:
    """What `@job` makes of a function. Its arguments must survive JSON."""

    run: Callable[..., None]
    queue: str
    pending: Callable[[], QuerySet] | None
    on_failure: Callable[..., object] | None

    @property
    def name(self) -> str:
        return f"{self.run.__module__}.{self.run.__name__}"

    def enqueue(self, stream_id: int, *arguments: Any) -> None:
        """Queue a call, unless the same one is waiting, is running or has only just failed."""
        call = {"function": self.name, "arguments": msgspec.to_builtins(arguments)}
        _, created = Job.objects.get_or_create(
            key=self._key(arguments), defaults={"stream_id": stream_id, "queue": self.queue, **call}
        )
        if created:
            transaction.on_commit(lambda: _nudge(self.queue))

    def find(self, *arguments: Any) -> Job | None:
        return Job.objects.filter(key=self._key(arguments)).first()

    def is_wanted(self, arguments: list[Any]) -> bool:
        return not self.pending or self.pending().filter(pk=arguments[0]).exists()

    def _key(self, arguments: tuple[Any, ...]) -> str:
        call = msgspec.json.encode([self.name, msgspec.to_builtins(arguments)], order="sorted")
        return hashlib.sha256(call).hexdigest()


_functions: dict[str, JobFunction] = {}


def job(
    queue: str,
    *,
    pending: Callable[[], QuerySet] | None = None,
    on_failure: Callable[..., object] | None = None,
) -> Callable[[Callable[..., None]], JobFunction]:
    """Make a function a job of a worker's queue. Its module must be in `workers.tasks`.

    pending : for a job whose one argument is a row's primary key, the rows that want it. Each has
        a `stream_id`. The sweep queues those that lack a job, and a row that leaves the set
        cancels its own.
    on_failure : called with a message and the job's arguments when it raises, or has lost its
        worker too often. Without it, the message is the job's `error` for half a minute.
    """

    def register(run: Callable[..., None]) -> JobFunction:
        function = JobFunction(run, queue, pending, on_failure)
        _functions[function.name] = function
        return function

    return register


@best_effort()
def _nudge(queue: str) -> None:
    run_waiting.apply_async([queue], queue=queue, expires=NUDGE_SECONDS, retry=False)


@shared_task
def run_waiting(queue: str) -> None:
    """Run the queue's jobs, oldest first. Safe to repeat, and to run on several workers."""
    while claimed := leases.claim_next(queue):
        function = _functions.get(claimed.function)  # None if another version queued it
        error = _attempt(function, claimed) if function else ""
        with transaction.atomic():
            if not (row := leases.held(claimed).select_for_update()):
                continue
            if error and function and not function.on_failure:
                row.update(leased_until=None, failed_at=Now(), error=error)
                continue
            if error and function and function.on_failure:
                function.on_failure(error, *claimed.arguments)
            row.delete()


def _attempt(function: JobFunction, claimed: Job) -> str:
    """Run a job, and return why it failed, if it did."""
    if not function.is_wanted(claimed.arguments):
        return ""
    if claimed.attempts > MAX_ATTEMPTS:
        return f"The worker stopped {MAX_ATTEMPTS} times, perhaps for lack of memory or disk space."
    try:
        with leases.Lease(claimed, lambda: function.is_wanted(claimed.arguments)) as lease:
            function.run(lease.report, *claimed.arguments)
    except leases.Cancelled:
        pass
    except MemoryError:
        return "Memory ran out."
    except PASSING_ERRORS:
        raise  # The lease runs out, and the job is tried again.
    except Exception as error:
        log.exception("%s has failed", claimed)
        return f"It stopped with an error: {str(error).strip()[:500] or type(error).__name__}"
    return ""


def sweep() -> None:
    """Make good what a stopped worker or a lost message left."""
    leases.release_expired()
    Job.objects.filter(failed_at__lt=Now() - KEEP_FAILED_FOR).delete()
    for function in _functions.values():
        if function.pending:
            for stream_id, pk in function.pending().order_by("pk").values_list("stream_id", "pk"):
                function.enqueue(stream_id, pk)
    waiting = Job.objects.filter(leased_until=None, failed_at=None)
    for queue in waiting.values_list("queue", flat=True).distinct():
        _nudge(queue)
