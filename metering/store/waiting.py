"""A meter's last complete day waits for the channels and registers that it sent the day before.

A day from a file does not wait. The rule looks only at what is stored, so the order in which
readings arrived does not matter.
"""

from collections.abc import Callable

import numpy as np

from metering.store.blocks import BLOCKS_AT_ONCE, CHOSEN
from metering.store.changes import queue_days
from metering.store.days import (
    BLOCK_METERS,
    NEXT_DAY,
    REGISTER_LEVELS,
    SUMMARY,
    Days,
    Status,
    block_keys,
    blocks_of,
    day_keys,
    distinct,
    find,
    key_buckets,
    key_meters,
    pick,
    sql_array,
)
from metering.store.fetching import fetch_days
from metering.store.sql import BY_BUCKET, cursor, select_integers
from metering.stream_spec import StreamSpec

_METERS_AT_ONCE = 16_384
_HOURS = np.uint64(REGISTER_LEVELS) ** np.arange(24, dtype=np.uint64)


def concerned(before: Days, after: Days, followed: np.ndarray) -> np.ndarray:
    """The meters whose wait this change can begin or end. The `followed` blocks have a next day."""
    meters = [
        days["meter"][_complete(days) | find(followed, block_keys(days))[0]]
        for days in (before.summary, after.summary)
    ]
    return distinct(np.concatenate(meters).astype(np.int64))


def review(spec: StreamSpec, meters: np.ndarray, revision: int) -> int:
    """Decide afresh which days of these meters wait. Returns how many more do."""
    rows = cursor().execute(
        "DELETE FROM metering_waitingday WHERE stream_id = %s AND meter = ANY(%s::bigint[])"
        " RETURNING key",
        (spec.id, sql_array(meters)),
    )
    before = np.array(rows.fetchall(), np.int64).ravel()
    last = latest_days(spec, meters, _complete)
    last = pick(last, (last["status"] == Status.CLUSTERED) & ~last["from_file"])
    now = day_keys(last)[_lacking(spec, last)]
    if len(now):
        cursor().execute(
            "INSERT INTO metering_waitingday (stream_id, key, meter)"
            " SELECT %s, * FROM unnest(%s::bigint[], %s::bigint[])",
            (spec.id, sql_array(now), sql_array(key_meters(now))),
        )
    if len(moved := np.setxor1d(before, now)):
        queue_days(spec.id, moved)
        cursor().execute(
            f"UPDATE metering_dayblock SET revision = %s WHERE ctid IN (SELECT ctid FROM {CHOSEN})",
            (revision, spec.id, sql_array(distinct(blocks_of(moved)))),
        )
    return len(now) - len(before)


def latest_days(
    spec: StreamSpec, meters: np.ndarray, counts: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The summary of the last day that `counts`, for those of the sorted meters that have one."""
    found = []
    for at in range(0, len(meters), _METERS_AT_ONCE):
        left, skipped = meters[at : at + _METERS_AT_ONCE], 0
        while len(left):
            buckets = distinct(left // BLOCK_METERS)
            step = max(1, min(skipped, BLOCKS_AT_ONCE // len(buckets)))
            [keys] = select_integers(
                ["key"],
                "unnest(%s::int[]) AS wanted, LATERAL (SELECT key FROM metering_dayblock"
                f" WHERE bucket = wanted AND {BY_BUCKET} AND stream_id = %s"
                " ORDER BY key DESC OFFSET %s LIMIT %s) AS newest",
                (sql_array(buckets), spec.id, skipped, step),
            )
            days = fetch_days(cursor(), spec, keys, None).summary
            days = pick(days, find(left, days["meter"])[0] & counts(days))[::-1]
            have, newest = np.unique(days["meter"], return_index=True)
            found.append(days[newest])
            left = left[~np.isin(left, have) & np.isin(left // BLOCK_METERS, key_buckets(keys))]
            skipped += step
    return np.frombuffer(b"".join(days.tobytes() for days in found), SUMMARY)


def _complete(days: np.ndarray) -> np.ndarray:
    return (days["status"] == Status.CLUSTERED) | (days["status"] == Status.ALL_ZERO)


def _lacking(spec: StreamSpec, days: np.ndarray) -> np.ndarray:
    """Which days lack a channel, or at some hour a register, that the day before has."""
    lacks, wanted = np.zeros(len(days), bool), day_keys(days) - NEXT_DAY
    keys = distinct(blocks_of(wanted))
    for at in range(0, len(keys), BLOCKS_AT_ONCE):
        earlier = fetch_days(cursor(), spec, keys[at : at + BLOCKS_AT_ONCE], None).summary
        has, rows = find(day_keys(earlier), wanted)
        then, now = earlier["registers"][rows], days["registers"][has]
        fewer = then != now
        then, now = (n[fewer, None] // _HOURS % np.uint64(REGISTER_LEVELS) for n in (then, now))
        fewer[fewer] = ((now > 0) & (now < then)).any(axis=1)  # none at all is a gap
        lacks[has] = fewer | (earlier["channels"][rows] & ~days["channels"][has] != 0)
    return lacks
