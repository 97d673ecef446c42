"""The live worker compiles its kernels, and from then on tells `/healthz` that it can cluster."""

import logging
import threading
import time
from functools import partial
from typing import Any

from celery import signals
from django.core.cache import cache

from metering.models import Stream
from workers.messages import best_effort

log = logging.getLogger(__name__)

_KEY, _BEAT_SECONDS = "live-worker", 2
_warm = threading.Event()


def can_cluster() -> bool:
    with best_effort():
        return bool(cache.get(_KEY))
    return False


def prepare() -> None:
    """Warm up, unless that is done. A failure leaves it for the next sweep."""
    if _warm.is_set():
        return
    from clustering import algorithms
    from clustering.statistics import tally
    from metering import merge
    from workers.engines import get_engine

    try:
        merge.warm()
        tally.warm()
        for slots in {24, *Stream.objects.values_list("slots", flat=True)}:
            algorithms.warm(slots)
            get_engine("live").warm(partial(algorithms.warm, slots))
    except Exception:
        log.exception("The live worker is not ready")
        return
    _warm.set()
    threading.Thread(target=_beat, daemon=True).start()


def _beat() -> None:
    while True:
        with best_effort():
            cache.set(_KEY, True, timeout=5 * _BEAT_SECONDS)
        time.sleep(_BEAT_SECONDS)


@signals.worker_ready.connect
def _sweep_at_start(sender: Any, **_: object) -> None:
    if "live" in sender.app.amqp.queues.consume_from:
        sender.app.tasks["workers.tasks.sweep.sweep"].apply()
