"""Every stored day's shape under an analysis, kept as one byte a day.

A date is scored again when its blocks change, so these always describe the days stored now.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from clustering.engine import Engine, LocalEngine, count_chosen, plan_slices
from clustering.models import Analysis
from clustering.ready import Selection, ready_days
from clustering.scan import scanning_on
from clustering.scope import Scope
from clustering.shapes import ShapeSet
from clustering.slices import replanning
from metering.intervals import group_bounds
from metering.localtime import to_date
from metering.models import Stream
from metering.store.days import BLOCK_METERS, key_buckets, key_dates
from metering.store.reading import revisions, stored_keys
from metering.store.sql import consistent, cursor

BLOCKS_AT_ONCE = 4_096

DateRevisions = dict[int, tuple[int, int]]  # by date: its blocks' last revision and their count
Row = tuple[int, int, int, bytes]  # the columns of a ScoredDate


@consistent()
def date_revisions(stream: Stream, scope: Scope) -> DateRevisions:
    """What tells one state of a date's days from another, for each stored date in scope."""
    keys, versions = revisions(stream, scope.first, scope.last)
    found = {
        int(key_dates(keys[low])): (int(versions[low:high].max()), high - low)
        for low, high in pairwise(group_bounds(key_dates(keys)).tolist())
    }
    if scope.months or scope.day_type:
        return {day: found[day] for day in np.unique(key_dates(scope.keys(stream))).tolist()}
    return found


def by_date(known: DateRevisions, days: Selection, positions: np.ndarray) -> list[Row]:
    """Rows for the dates in `known`, from all their ready days and those days' shapes, from 0."""
    rows, dates, before = [], key_dates(days.keys), np.r_[0, count_chosen(days.masks).cumsum()]
    for day, (revision, blocks) in known.items():
        first, last = np.searchsorted(dates, [day, day + 1])
        buckets = key_buckets(days.keys[first:last])
        ready = np.zeros((buckets.max(initial=-1) + 1, BLOCK_METERS), bool)
        ready[buckets] = days.masks[first:last]
        data = np.zeros(ready.shape, np.uint8)
        data[ready] = positions[before[first] : before[last]] + 1
        rows.append((day, revision, blocks, data.tobytes().rstrip(b"\0")))
    return rows


def save(analysis: Analysis, rows: list[Row]) -> None:
    cursor().executemany(
        "INSERT INTO clustering_scoreddate (analysis_id, date, revision, blocks, data)"
        " SELECT id, %s, %s, %s, %b FROM clustering_analysis WHERE id = %s"
        " ON CONFLICT (analysis_id, date) DO UPDATE"
        " SET revision = excluded.revision, blocks = excluded.blocks, data = excluded.data",
        [(*row, analysis.pk) for row in rows],
    )


def refresh(shapes: ShapeSet, scope: Scope, engine: Engine) -> list[int]:
    """Score the dates in scope that are new or have changed, and return all its stored dates."""
    assert shapes.analysis
    now = date_revisions(shapes.stream, scope)
    kept = shapes.analysis.scores.values_list("date", "revision", "blocks")
    fresh = {day for day, *revision in kept if now.get(day) == tuple(revision)}
    stale = [day for day in now if day not in fresh]
    sizes = np.array([now[day][1] for day in stale], np.int64)
    for first, last in pairwise(group_bounds((np.cumsum(sizes) - sizes) // BLOCKS_AT_ONCE)):
        # A block that changes meanwhile is saved with its old revision, so is scored again.
        save(shapes.analysis, _score(shapes, {day: now[day] for day in stale[first:last]}, engine))
    return list(now)


@replanning
def _score(shapes: ShapeSet, known: DateRevisions, engine: Engine) -> list[Row]:
    from clustering.algorithms.online.passes import score

    keys = stored_keys(shapes.stream, to_date(min(known)), to_date(max(known)))
    with scanning_on(engine):
        days = ready_days(shapes.stream, keys[np.isin(key_dates(keys), list(known))])
    positions = np.zeros(0, np.int32)
    if slices := plan_slices(engine, shapes.stream, days.keys, days.masks, shapes.normalisation):
        with engine.blocks(slices) as blocks:
            scored = blocks.map(partial(score, shapes.centres, -np.inf))
        positions = np.concatenate([labels for labels, _ in scored])
    return by_date(known, days, positions)


def count_days(shapes: ShapeSet, scope: Scope, meters: np.ndarray) -> np.ndarray:
    """(meters, shapes): how many days of each shape these meters had on the dates in scope."""
    assert shapes.analysis
    dates = refresh(shapes, scope, LocalEngine())
    width, states = int(meters.max(initial=-1)) + 1, len(shapes.shapes) + 1
    counts, starts = np.zeros(width * states, np.int32), np.arange(width) * states
    rows = cursor().stream(
        "SELECT data FROM clustering_scoreddate WHERE analysis_id = %s AND date = ANY(%b::int[])",
        (shapes.analysis.pk, dates),
        binary=True,
    )
    for (data,) in rows:
        numbers = np.frombuffer(data, np.uint8)[:width]
        counts[starts[: len(numbers)] + numbers] += 1
    return counts.reshape(width, states)[meters, 1:]
