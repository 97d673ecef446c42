"""Writing whole blocks, and finding how large they are."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from metering.intervals import group_bounds
from metering.store.days import (
    FORMAT_VERSION,
    Days,
    block_keys,
    distinct,
    find,
    key_buckets,
    sql_array,
)
from metering.store.fetching import Stored, fetch_blocks
from metering.store.packing import pack_records, pack_runs
from metering.store.runs import WITHHELD, Runs
from metering.store.sql import cursor, select_integers
from metering.store.summarise import loads
from metering.stream_spec import StreamSpec

READINGS_AT_ONCE, BLOCKS_AT_ONCE = 500_000, 1_000  # these bound memory
# With this many readings to a slot, the load is quicker to read than to derive, and adds little.
_READINGS_PER_KEPT_SLOT = 6
CHOSEN = "metering_dayblock WHERE stream_id = %s AND key = ANY(%s::bigint[])"


def block_sizes(stream_id: int, keys: np.ndarray) -> np.ndarray:
    """How many readings have been folded into each of these blocks; 0 if it does not exist."""
    stored, sizes = select_integers(("key", "size"), CHOSEN, (stream_id, sql_array(keys)))
    found, at = find(stored, keys)
    known = np.zeros(len(keys), np.int64)
    known[found] = sizes[at]
    return known


def batches(sizes: np.ndarray) -> Iterator[slice]:
    """Consecutive blocks that are few and small enough to unpack together."""
    cost = np.maximum(sizes, READINGS_AT_ONCE // BLOCKS_AT_ONCE)
    bounds = group_bounds((cost.cumsum() - cost) // READINGS_AT_ONCE)
    return (slice(low, high) for low, high in pairwise(bounds.tolist()))


def read_blocks(stream_id: int, keys: np.ndarray) -> Iterator[Stored]:
    """These blocks with their journal, a batch at a time."""
    for rows in batches(block_sizes(stream_id, keys)):
        yield fetch_blocks(cursor(), stream_id, keys[rows])


def delete_blocks(stream_id: int, keys: np.ndarray) -> None:
    if len(keys):
        cursor().execute(f"DELETE FROM {CHOSEN}", (stream_id, sql_array(keys)))


def insert_blocks(spec: StreamSpec, runs: Runs, days: Days, revisions: np.ndarray | int) -> None:
    """Store resolved runs, and the days that they make, as blocks that do not exist yet."""
    if not len(days):
        return
    of_day = block_keys(days.summary)
    keys, day_bounds = distinct(of_day), group_bounds(of_day)
    counting = runs.table["state"] <= WITHHELD
    loaded = runs[counting].in_order()
    current, in_current = _pack(loaded, keys)
    history, in_history = _pack(runs[~counting].in_order(layered=True), keys)
    dense = in_current >= _READINGS_PER_KEPT_SLOT * spec.slots * np.diff(day_bounds)
    kw = loads(loaded, days.summary, spec) if dense.any() else days.kw
    kept = (
        kw[low:high].tobytes() if keep else None
        for keep, (low, high) in zip(dense.tolist(), pairwise(day_bounds.tolist()), strict=True)
    )
    rows = zip(
        keys.tolist(),
        np.broadcast_to(revisions, len(keys)).tolist(),
        (in_current + in_history).tolist(),
        pack_records(days.summary, day_bounds),
        current,
        history,
        kept,
        strict=True,
    )
    with cursor().copy(
        "COPY metering_dayblock (stream_id, key, bucket, version, revision, folded, size,"
        " summary, current, history, load) FROM STDIN (FORMAT BINARY)"
    ) as copy:
        copy.set_types(["int8", "int8", "int4", "int2", "int8", "int8", "int4", *["bytea"] * 4])
        for key, revision, *rest in rows:
            copy.write_row(
                (spec.id, key, key_buckets(key), FORMAT_VERSION, revision, revision, *rest)
            )


def refold(spec: StreamSpec, runs: Runs, days: Days, segments: np.ndarray) -> None:
    """Rewrite blocks with their journal's `segments` folded in, and the revisions that they had."""
    keys, revisions = select_integers(
        ("key", "revision"), CHOSEN, (spec.id, sql_array(distinct(block_keys(days.summary))))
    )
    np.maximum.at(revisions, np.searchsorted(keys, segments["key"]), segments["revision"])
    delete_blocks(spec.id, keys)
    insert_blocks(spec, runs, days, revisions)


def _pack(runs: Runs, keys: np.ndarray) -> tuple[list[bytes], np.ndarray]:
    """Each block's share of the runs, which are in order, and its number of readings."""
    if not len(runs):
        return [b""] * len(keys), np.zeros(len(keys), np.int64)
    runs = runs.joined()
    bounds = np.append(np.searchsorted(runs.block_keys, keys), len(runs))
    sizes = np.diff(np.append(runs.table["first"], len(runs.kwh))[bounds])
    parts = zip(pack_runs(runs, bounds), sizes.tolist(), strict=True)
    return [part if size else b"" for part, size in parts], sizes
