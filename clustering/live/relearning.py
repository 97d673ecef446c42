"""Relearning: rebuilding the live model from the stored days, and deciding when to.

A relearn forgets the model and puts every ready day back in the learner's queue, some blocks at a
time. The learner then works through the queue as it would for a new stream, with the readings that
arrive meanwhile. The old shapes stay on show until the queue is empty. Each step is one
transaction under the stream's lock, so a kill loses one step at most.
"""

from datetime import date, timedelta

import numpy as np
from django.db import transaction
from django.db.models import Max, Q
from django.db.models.functions import Now
from django.utils import timezone

from clustering.algorithms.clock import fade
from clustering.engine import Engine
from clustering.models import LiveModel
from clustering.ready import ready_days
from clustering.scan import scanning_on
from metering.ingest import inbox
from metering.localtime import from_date, to_date
from metering.models import Stream
from metering.store.changes import clear_changes, queue_changes
from metering.store.days import block_key, key_dates
from metering.store.reading import date_span, stored_keys

REQUEUE_BLOCKS = 4_000
# The shares of days that may be late, or revised, before the model is relearned.
MOST_LATE, MOST_REVISED = 0.005, 0.02
# A relearn waits until no such day has come for a time that grows with the stream, so that a
# backfill is relearned once. An endless trickle can put it off only so many times as long.
DAYS_FOR_A_SECOND, MOST_WAITS = 10_000, 20  # the wait goes with the square root of the days
FEWEST_DAYS_TO_WAIT = 3_000

_BEFORE_ALL, _AFTER_ALL = (int(block_key(from_date(day), 0)) for day in (date.min, date.max))


@transaction.atomic
def request(stream: Stream) -> None:
    """Have the model relearned from the start, once the caller's transaction commits.

    A relearn that is under way starts again. Nudge the live worker, or leave it to the sweep.
    """
    inbox.lock(stream)
    LiveModel.objects.update_or_create(
        stream=stream, defaults={"relearning": True, "requeued_to": _BEFORE_ALL}
    )


def has_work() -> Q:
    """Selects the streams whose relearn is under way, or due."""
    return Q(live__relearning=True) | Q(live__relearn_at__lte=Now())


def start_if_due(live: LiveModel) -> None:
    if live.relearn_at and live.relearn_at <= timezone.now():
        live.relearning, live.requeued_to = True, _BEFORE_ALL


def requeue_next(stream: Stream, live: LiveModel, engine: Engine) -> None:
    """Drop the labels of the next stored blocks, and queue their ready days."""
    assert live.requeued_to is not None
    if live.requeued_to == _BEFORE_ALL:
        _forget(stream, live)
    keys = _keys_after(stream, live.requeued_to)
    with scanning_on(engine):
        ready = ready_days(stream, keys)
    queue_changes(stream, ready.keys, ready.masks)
    labels = stream.labels.filter(key__gt=live.requeued_to)
    live.requeued_to = int(keys[-1]) if len(keys) == REQUEUE_BLOCKS else None
    (labels if live.requeued_to is None else labels.filter(key__lte=live.requeued_to)).delete()


def _forget(stream: Stream, live: LiveModel) -> None:
    clear_changes(stream, _AFTER_ALL)
    for rows in (stream.batches, stream.snapshots, stream.date_counts):
        rows.all().delete()
    highest = stream.shapes.filter(analysis=None).aggregate(number=Max("number"))["number"]
    live.id_offset = live.highest_number = max(live.highest_number, highest or 0)
    live.inherited, live.state, live.relearns = {}, None, live.relearns + 1
    live.batches = live.learned = live.clustered = live.micro_clusters = 0
    live.relearn_at = live.disagrees_since = None


def _keys_after(stream: Stream, key: int) -> np.ndarray:
    """The next `REQUEUE_BLOCKS` stored keys, found without listing all the later ones."""
    if not (span := date_span(stream)):
        return np.zeros(0, np.int64)
    first, dates = max(span[0], to_date(key_dates(key))), 1
    while True:
        last = min(first + timedelta(dates), span[1])
        keys = stored_keys(stream, first, last)
        keys = keys[keys > key]
        if len(keys) >= REQUEUE_BLOCKS or last == span[1]:
            return keys[:REQUEUE_BLOCKS]
        dates *= 4


def review(stream: Stream, live: LiveModel, counts: np.ndarray, *, worsened: bool) -> None:
    """Set the time of a relearn if the stored days and the model disagree, or call it off.

    `worsened` says that the last batch had late or revised days.
    """
    if not _disagree(stream, live, counts):
        live.relearn_at = live.disagrees_since = None
    elif worsened or live.relearn_at is None:
        now, wait = timezone.now(), timedelta(seconds=(live.clustered / DAYS_FOR_A_SECOND) ** 0.5)
        wait *= live.clustered >= FEWEST_DAYS_TO_WAIT
        live.disagrees_since = live.disagrees_since or now
        live.relearn_at = min(now + wait, live.disagrees_since + MOST_WAITS * wait)


def _disagree(stream: Stream, live: LiveModel, counts: np.ndarray) -> bool:
    if live.fleet_date is None:
        return live.learned > 0
    if live.clock is not None and live.clock > live.fleet_date + stream.half_life_days / 2:
        return True
    weights = fade(counts["date"], live.fleet_date, stream.half_life_days)
    return bool(
        counts["late"].sum() > MOST_LATE * live.clustered
        or counts["revised"].sum() > MOST_REVISED * live.clustered
        or counts["revised"] @ weights > MOST_REVISED * (counts["labelled"] @ weights)
    )
