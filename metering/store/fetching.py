"""Reading blocks and their journal through any psycopg cursor. Spark executors use this too.

A block's row holds what has been folded into it. Readings that came since are in the stream's
journal, in a segment for each block. Each read is one statement, so it sees both at one moment
without a transaction.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import zstandard

from metering.store.days import (
    FORMAT_VERSION,
    SUMMARY,
    Curve,
    Days,
    Status,
    check_format,
    day_keys,
    find,
    key_dates,
    pick,
    sql_array,
)
from metering.store.runs import Runs
from metering.stream_spec import StreamSpec

# A journal row's share of one block. It is dead once the block has been folded at its revision.
SEGMENT = np.dtype(
    [
        ("key", "<i8"),
        ("revision", "<i8"),  # Totals.version when its last reading came
        ("since", "<u4"),  # when its first came, in seconds since 1970
        ("size", "<i4"),  # readings
    ]
)

_BLOCK, _JOURNAL, _WAITING = range(3)
_SELECT = f"""
    SELECT {_BLOCK}, version, key, folded, {{}} FROM metering_dayblock
    WHERE stream_id = %(stream)s AND key = ANY(%(keys)s::bigint[])
    UNION ALL
    SELECT {_JOURNAL}, version, 0, 0, segments, {{}}, NULL FROM metering_journalpart
    WHERE stream_id = %(stream)s AND low_key <= %(high)s AND high_key >= %(low)s
    UNION ALL
    SELECT {_WAITING}, {FORMAT_VERSION}, 0, 0, string_agg(int8send(key), ''), NULL, NULL
    FROM metering_waitingday
    WHERE stream_id = %(stream)s AND key >= %(first_day)s AND key < %(past_day)s
"""
_SUMMARY_COLUMNS = "summary, NULL::bytea, NULL::bytea"
_LOAD_COLUMNS = "summary, CASE WHEN load IS NULL THEN current END, load"


@dataclass(frozen=True)
class Stored:
    """Some blocks, unpacked."""

    keys: np.ndarray  # of those that exist, in order
    runs: Runs  # all their readings, whose states hold only after `precedence.resolve`
    segments: np.ndarray  # of SEGMENT: how many of them are in the journal


@dataclass(frozen=True)
class _Fetched:
    keys: np.ndarray  # of the blocks that exist, in order
    folded: np.ndarray
    blocks: list[tuple]  # three columns of each
    journal: list[tuple[np.ndarray, bytes]]  # each row's live segments of those, and its runs
    waiting: np.ndarray  # day keys, in order

    @property
    def segments(self) -> np.ndarray:
        return join_segments([segments for segments, _ in self.journal])


def pack_segments(segments: np.ndarray) -> bytes:
    planes = segments.view(np.uint8).reshape(-1, SEGMENT.itemsize).T
    return zstandard.compress(planes.tobytes(), 1)


def unpack_segments(packed: bytes) -> np.ndarray:
    planes = np.frombuffer(zstandard.decompress(packed), np.uint8).reshape(SEGMENT.itemsize, -1)
    return planes.T.ravel().view(SEGMENT)


def join_segments(parts: list[np.ndarray]) -> np.ndarray:
    return np.frombuffer(b"".join(part.tobytes() for part in parts), SEGMENT)


def live_segments(segments: np.ndarray, keys: np.ndarray, folded: np.ndarray) -> np.ndarray:
    """Those segments of the blocks `keys`, folded at these revisions, that they do not hold yet."""
    live, at = find(keys, segments["key"])
    live[live] = segments["revision"][live] > folded[at]
    return pick(segments, live)


def _select(cursor: Any, stream_id: int, keys: np.ndarray, columns: str, runs: str) -> _Fetched:
    low, high = (int(keys.min()), int(keys.max())) if len(keys) else (0, -1)
    bounds = {"low": low, "high": high}
    bounds |= {"first_day": key_dates(low) << 32, "past_day": key_dates(high) + 1 << 32}
    parameters = {"stream": stream_id, "keys": sql_array(keys), **bounds}
    rows = cursor.execute(_SELECT.format(columns, runs), parameters, binary=True).fetchall()
    check_format({row[1] for row in rows})
    blocks = sorted(row for row in rows if row[0] == _BLOCK)
    keys, folded = np.array([row[2:4] for row in blocks], np.int64).reshape(-1, 2).T
    journal = [
        (live_segments(unpack_segments(row[4]), keys, folded), row[5])
        for row in rows
        if row[0] == _JOURNAL
    ]
    [waiting] = [row[4] or b"" for row in rows if row[0] == _WAITING]
    return _Fetched(
        keys,
        folded,
        [row[4:] for row in blocks],
        [row for row in journal if len(row[0])],
        np.sort(np.frombuffer(waiting, ">i8").astype(np.int64)),
    )


def journal_runs(journal: list[tuple[np.ndarray, bytes]]) -> Runs:
    """The readings in these segments of these journal rows."""
    from metering.store.packing import unpack_runs

    runs, counts = unpack_runs([data for _, data in journal])
    keys = np.split(runs.block_keys, counts.cumsum()[:-1])
    live = (find(segments["key"], its)[0] for (segments, _), its in zip(journal, keys, strict=True))
    return runs[np.concatenate(list(live))]


def _runs(rows: _Fetched) -> Runs:
    from metering.store.packing import unpack_runs

    runs, _ = unpack_runs([part for block in rows.blocks for part in block[:2] if part])
    return Runs.concatenate([runs, journal_runs(rows.journal)]) if rows.journal else runs


def _select_all(cursor: Any, stream_id: int, keys: np.ndarray) -> _Fetched:
    return _select(cursor, stream_id, keys, "current, history, NULL::bytea", "runs")


def fetch_blocks(cursor: Any, stream_id: int, keys: np.ndarray) -> Stored:
    rows = _select_all(cursor, stream_id, keys)
    return Stored(rows.keys, _runs(rows), rows.segments)


def fetch_days(cursor: Any, spec: StreamSpec, keys: np.ndarray, curve: Curve | None) -> Days:
    """The days in those of these blocks that exist."""
    rows = _select(cursor, spec.id, keys, _LOAD_COLUMNS if curve else _SUMMARY_COLUMNS, "NULL")
    pending = np.isin(rows.keys, rows.segments["key"])
    days = _unpack_days(list(compress(rows.blocks, ~pending)), spec, bool(curve))
    days = _with_waiting(days, rows.waiting)
    if pending.any():
        from metering.store.precedence import resolve
        from metering.store.summarise import summarise

        rows = _select_all(cursor, spec.id, rows.keys[pending])
        fresh = summarise(resolve(_runs(rows)), spec, every_load=bool(curve))
        fresh = Days(fresh.summary, fresh.kw[:, : days.kw.shape[1]])
        days = Days.merged([days, _with_waiting(fresh, rows.waiting)])
    return days.filled() if curve == "profile" else days


def _unpack_days(blocks: list[tuple], spec: StreamSpec, with_loads: bool) -> Days:
    from metering.store.packing import unpack_records, unpack_runs
    from metering.store.summarise import loads

    summary, counts = unpack_records([block[0] for block in blocks], SUMMARY)
    if not with_loads:
        return Days(summary, np.empty((len(summary), 0), np.float32))
    current, _ = unpack_runs([block[1] for block in blocks if block[1]])
    if not (kept := b"".join(block[2] for block in blocks if block[2])):
        return Days(summary, loads(current, summary, spec))
    days = Days(summary, np.empty((len(summary), spec.slots), np.float32))
    derived = np.repeat([block[2] is None for block in blocks], counts)
    days.kw[~derived] = np.frombuffer(kept, "<f4").reshape(-1, spec.slots)
    days.kw[derived] = loads(current, summary[derived], spec)
    return days


def _with_waiting(days: Days, waiting: np.ndarray) -> Days:
    if len(waiting):
        days.summary["status"][find(day_keys(days.summary), waiting)[1]] = Status.WAITING
    return days
