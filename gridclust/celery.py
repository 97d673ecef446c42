"""The Celery app. Its messages are nudges: Postgres holds the work, and a sweep finds lost ones."""

import os
import sys
from pkgutil import iter_modules

from celery import Celery, signals
from django.conf import settings

from workers import tasks

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridclust.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # They would import every page into each worker.

QUEUES = ("live", "analyses", "jobs")

_TASKS = [module.name for module in iter_modules(tasks.__path__, "workers.tasks.")]

_path = sys.path.copy()
app = Celery("gridclust", include=_TASKS)
sys.path[:] = _path  # Celery puts the current folder first, where a user's files would hide ours.
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_connection_max_retries=None,
    # Nudges need no redelivery. Worse, an ack that fails while Valkey is away is never given up,
    # and holds the worker's one prefetch slot for good.
    broker_transport_options={"ack_emulation": False},
    accept_content=["json"],
    task_ignore_result=True,
    task_default_queue="live",
    # One task at a time in the worker's own process, which keeps its kernels and SparkContext.
    worker_pool="solo",
    worker_concurrency=1,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Or it logs a warning.
    beat_scheduler="celery.beat:Scheduler",  # Keeps no file.
    beat_schedule={
        "sweep": {
            "task": "workers.tasks.sweep.sweep",
            "schedule": settings.SWEEP_SECONDS,
            "options": {"queue": "live", "expires": 2 * settings.SWEEP_SECONDS},
        }
    },
)
app.set_default()  # The current app is per thread; web requests run in many.


@signals.setup_logging.connect
def keep_django_logging(**_: object) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
