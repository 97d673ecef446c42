"""The live learner: takes the oldest changed days as a micro-batch and runs DACluStream on it."""

import math
import time

import numpy as np

from clustering.algorithms.clock import LATE_HALF_LIVES
from clustering.algorithms.daclustream import DACluStreamModel
from clustering.algorithms.horizons import compact, expired
from clustering.engine import Engine, as_masks, plan_slices
from clustering.live import relearning
from clustering.live.batching import batch_blocks, is_gathering
from clustering.live.counts import add_up, count_by_block, difference, read_counts, record_change
from clustering.live.fleet import LOOKAHEAD_BLOCKS, fleet_date_of, fleet_date_with
from clustering.live.labels import Learning, load_labels, write_labels
from clustering.live.publishing import publish, publish_relearned
from clustering.models import Batch, LiveModel
from metering.localtime import to_date
from metering.models import Stream
from metering.store.changes import clear_changes, oldest_changes, queue_changes
from metering.store.days import BLOCK_METERS, block_cells, block_key, key_dates
from metering.store.fetching import fetch_days
from metering.store.sql import cursor


def learn_next(stream: Stream, engine: Engine, trickling: bool = False) -> bool:
    """Take one bounded step of learning or relearning, if any is due. Call it under the lock.

    A batch leaves the queue in the transaction that stores the model, so it counts once.
    `trickling` says that single readings are arriving just now.
    """
    live = LiveModel.of(stream)
    relearning.start_if_due(live)
    if live.requeued_to is not None:
        relearning.requeue_next(stream, live, engine)
    elif not _work_on_queue(stream, live, engine, trickling):
        return False
    live.error = ""
    live.save()
    return True


def restore(stream: Stream) -> DACluStreamModel:
    """The stream's model as last stored."""
    state = LiveModel.objects.filter(stream=stream).values_list("state", flat=True).first()
    if state is None:
        return DACluStreamModel(stream.clusters, half_life=stream.half_life_days)
    model = DACluStreamModel.from_bytes(bytes(state))
    model.n_clusters = stream.clusters
    return model


def _work_on_queue(stream: Stream, live: LiveModel, engine: Engine, trickling: bool) -> bool:
    keys, changed = oldest_changes(stream, LOOKAHEAD_BLOCKS)
    if not len(keys) and not live.relearning:
        return False
    counts, worsened = read_counts(stream), False
    if len(keys):
        if not live.relearning and is_gathering(stream, counts, keys, changed, trickling):
            return False
        if _requeue_ahead(stream, counts, fleet_date_with(counts, keys, changed)):
            return True
        change = _run_batch(stream, live, engine, counts, keys, changed)
        counts = add_up(counts, change)
        worsened = bool(change["late"].any() or change["revised"].any())
    fleet_date = fleet_date_of(counts["date"], counts["labelled"])
    if _requeue_ahead(stream, counts, fleet_date) and live.relearning:
        return True
    if not len(keys):
        publish_relearned(stream, live, restore(stream))
    if not live.relearning:
        live.fleet_date = fleet_date
        relearning.review(stream, live, counts, worsened=worsened)
    return True


def _requeue_ahead(stream: Stream, counts: np.ndarray, fleet_date: int | None) -> bool:
    """Queue days that were too far ahead of the fleet and no longer are; say if there were any."""
    if fleet_date is None:
        return False
    near = (counts["ahead"] > 0) & (counts["date"] <= fleet_date + stream.half_life_days)
    if not near.any():
        return False
    for date in counts["date"][near].tolist():
        blocks = stream.labels.filter(key__range=(block_key(date, 0), block_key(date + 1, 0) - 1))
        keys = np.fromiter(blocks.order_by("key").values_list("key", flat=True), np.int64)
        labels = load_labels(stream, keys)
        before, due = count_by_block(keys, labels), labels["learning"] == Learning.AHEAD
        labels["learning"][due] = Learning.DUE
        write_labels(stream, keys[due.any(axis=1)], labels[due.any(axis=1)])
        record_change(stream, difference(count_by_block(keys, labels), before))
        queue_changes(stream, keys, due)
    return True


def _run_batch(
    stream: Stream,
    live: LiveModel,
    engine: Engine,
    counts: np.ndarray,
    queued_keys: np.ndarray,
    queued: np.ndarray,
) -> np.ndarray:
    """Learn and label the first of the queued days. Returns the change in the counts."""
    began = time.perf_counter()
    size = batch_blocks(stream, queued_keys, queued, None if live.relearning else live.clock)
    keys, changed = queued_keys[:size], queued[:size]
    days = fetch_days(cursor(), stream.spec, keys, None)
    cells = np.divmod(block_cells(keys, days.summary), BLOCK_METERS)
    chosen = changed[cells] & days.ready
    ready = cells[0][chosen], cells[1][chosen]

    labels = load_labels(stream, keys)
    before, states = count_by_block(keys, labels), labels["learning"]
    was_learned = (states == Learning.LEARNED) | (states == Learning.REVISED)
    due = states[ready] == Learning.DUE
    labels["shape"][changed] = 0
    states[changed] = np.where(was_learned[changed], Learning.REVISED, Learning.NEW)

    if chosen.any():
        model, dates = restore(stream), key_dates(keys)[ready[0]]
        labels["shape"][ready] = 1  # for now, so that they count
        counts = add_up(counts, difference(count_by_block(keys, labels), before))
        fleet_date = fleet_date_with(counts, queued_keys[size:], queued[size:])
        reached = fleet_date_of(counts["date"], counts["labelled"])
        assert fleet_date is not None and reached is not None
        # Under a backlog the fleet is far ahead, and the clock goes there batch by batch.
        now = min(fleet_date, int(dates.max(initial=reached, where=dates <= fleet_date)))
        fates = _fates(stream, model, dates, due, now, fleet_date)
        fates[was_learned[ready]] = Learning.REVISED
        learn = chosen.copy()
        learn[chosen] = fates == Learning.LEARNED
        learned_dates = dates[learn[chosen]]
        if len(learned_dates) and not model.provisional_:
            _keep_snapshot(stream, live, model, max(now, np.median(learned_dates)))

        slices = plan_slices(
            engine, stream, *as_masks(days.summary, chosen), stream.normalisation, learn[chosen]
        )
        with engine.blocks(slices) as blocks:
            result = model.learn(blocks, now, trusted=True)
        if result.learned:
            _keep_model(stream, live, model)
            live.learned += result.learned
            Batch.objects.create(
                stream=stream,
                number=live.batches,
                date=to_date(math.floor(np.median(learned_dates))),
                profiles=result.learned,
                ssq_before=result.ssq_before and result.ssq_before / result.learned,
                ssq_after=result.ssq_after / result.learned,
                micro_clusters=live.micro_clusters,
                created=result.created,
                merged=result.merged,
                deleted=result.deleted,
                engine=engine.name,
                seconds=time.perf_counter() - began,
            )
        labels["shape"][ready] = model.cluster_ids_[result.labels]
        labels["batch"][ready], states[ready] = live.batches, fates

    change = difference(count_by_block(keys, labels), before)
    live.clustered += int(change["labelled"].sum())
    write_labels(stream, keys, labels)
    record_change(stream, change)
    clear_changes(stream, int(keys[-1]))
    return change


def _fates(
    stream: Stream,
    model: DACluStreamModel,
    dates: np.ndarray,
    due: np.ndarray,
    now: int,
    fleet_date: int,
) -> np.ndarray:
    """Whether days of these dates would be learned now, or are late or ahead."""
    fates = np.full(len(dates), Learning.LEARNED, np.uint8)
    if model.clock_ is None:
        return fates
    fates[(dates > fleet_date + stream.half_life_days) & ~due] = Learning.AHEAD
    if not model.provisional_:
        oldest = max(now, model.clock_) - LATE_HALF_LIVES * stream.half_life_days
        fates[dates < oldest] = Learning.LATE
    return fates


def _keep_snapshot(
    stream: Stream, live: LiveModel, model: DACluStreamModel, next_date: float
) -> None:
    """Record the model as it stands, if it is about to learn dates beyond its clock."""
    assert model.clock_ is not None
    tick = math.floor(model.clock_)
    if next_date > tick:
        ticks = list(stream.snapshots.values_list("tick", flat=True))
        if tick not in ticks:
            stream.snapshots.create(tick=tick, batch=live.batches, data=compact(model.snapshot()))
            stream.snapshots.filter(tick__in=expired([*ticks, tick])).delete()


def _keep_model(stream: Stream, live: LiveModel, model: DACluStreamModel) -> None:
    live.state, live.batches = model.to_bytes(), live.batches + 1
    live.micro_clusters = len(model.micro_clusters_.ids)
    live.highest_number = max(live.highest_number, live.id_offset + int(model.cluster_ids_.max()))
    if not live.relearning:
        publish(stream, live, model)
    if live.batches % 100 == 0:
        stream.batches.filter(number__lte=live.batches - Batch.KEPT).delete()
