"""Convert what format 1 stored. Each step commits, so a run that is killed resumes where it was.

Stamps are rounded to the minute, as they now are on arrival. No stored value is withheld.
"""

import sys
import time
from collections import Counter
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import zstandard
from django.db import migrations, transaction

from metering.intervals import Intervals
from metering.localtime import midnights, to_minute
from metering.store.days import Status, day_key, day_keys, find, key_dates, key_meters
from metering.store.sql import cursor
from metering.stream_spec import StreamSpec

BYTES_AT_ONCE, BLOCKS_AT_ONCE, FRAMES_AT_ONCE = 4 << 20, 500, 20
REPORT_SECONDS = 3

OLD_SUMMARY = np.dtype(
    [
        *[("date", "<i4"), ("meter", "<i4")],
        *[("import_kwh", "<f8"), ("export_kwh", "<f8"), ("generation_kwh", "<f8")],
        *[("readings", "<i4"), ("missing_minutes", "<u2"), ("estimated_minutes", "<u2")],
        *[("status", "u1"), ("own_status", "u1"), ("channels", "u1"), ("from_file", "?")],
    ]
)


def convert_blocks(apps: Any, schema_editor: Any) -> None:
    [(exists,)] = cursor().execute("SELECT to_regclass('metering_dayblock_v1') IS NOT NULL")
    if not exists:
        return
    [(left, done)] = cursor().execute(
        "SELECT (SELECT count(*) FROM metering_dayblock_v1), count(*) FROM metering_dayblock"
    )
    total, reported = left + done, 0.0
    for stream in apps.get_model("metering", "Stream").objects.all():
        spec, after = StreamSpec(stream.pk, ZoneInfo(stream.timezone), stream.slots), -(2**62)
        while rows := _next_blocks(spec, after):
            if time.monotonic() > reported + REPORT_SECONDS:
                print(
                    f"Converting stored readings: {done / total:.0%}", file=sys.stderr, flush=True
                )
                reported = time.monotonic()
            with transaction.atomic():
                _convert(spec, rows)
            done, after = done + len(rows), rows[-1][0]
    cursor().execute("DROP TABLE metering_dayblock_v1")


def _next_blocks(spec: StreamSpec, after: int) -> list[tuple]:
    query = """
        SELECT key, revision, version, summary, runs, "values" FROM (
            SELECT *, sum(length("values")) OVER (ORDER BY key) - length("values") AS before
            FROM metering_dayblock_v1 WHERE stream_id = %s AND key > %s ORDER BY key LIMIT %s
        ) AS next WHERE before < %s ORDER BY key
    """
    chosen = (spec.id, after, BLOCKS_AT_ONCE, BYTES_AT_ONCE)
    return cursor().execute(query, chosen, binary=True).fetchall()


def _convert(spec: StreamSpec, rows: list[tuple]) -> None:
    from metering.store.blocks import insert_blocks
    from metering.store.changes import queue_days
    from metering.store.runs import CROSSING, FROM_FILE, Runs
    from metering.store.summarise import summarise
    from metering.store.totals import add_to_totals, sum_days

    keys, revisions, versions, summaries, packed_runs, packed_values = zip(*rows, strict=True)
    if set(versions) != {1}:
        raise ValueError(f"Stream {spec.id} has blocks in formats {set(versions)}, not just 1.")
    old = np.frombuffer(b"".join(summaries), OLD_SUMMARY)
    values = Intervals.unpack(b"".join(packed_runs), b"".join(packed_values))
    values.start[:] = to_minute(values.start)
    dates = key_dates(np.array(keys)).repeat([len(packed) // 8 for packed in packed_values])

    # A reading across midnight is in the block of each date that it touches, as it is in format 2.
    begin, end = midnights(dates, spec.zone), midnights(dates + 1, spec.zone)
    touches = (values.start < end) & (values.end > begin)
    crossing = ((values.start < begin) | (values.end > end))[touches]
    values, dates = values[touches], dates[touches]
    alone = np.flatnonzero(crossing)
    runs = Runs.of(values, np.r_[alone, alone + 1, np.flatnonzero(np.diff(dates)) + 1])
    table = runs.table
    table["date"], table["arrival"] = dates[table["first"]], crossing[table["first"]]
    table["flags"][crossing[table["first"]]] |= CROSSING
    table["flags"][runs.on(day_keys(old)[old["from_file"]])] |= FROM_FILE

    days = summarise(runs, spec)
    kept = np.isin(keys, runs.block_keys)
    insert_blocks(spec, runs, days, np.array(revisions)[kept])
    ready = day_keys(days.summary)[days.ready]
    waiting = ready[find(day_keys(old)[old["status"] == Status.WAITING], ready)[0]]
    cursor().execute(
        "INSERT INTO metering_waitingday (stream_id, key, meter)"
        " SELECT %s, * FROM unnest(%b::bigint[], %b::bigint[])",
        (spec.id, waiting.tolist(), key_meters(waiting).tolist()),
    )
    was_ready = day_key(old["date"], old["meter"])[old["status"] == Status.CLUSTERED]
    queue_days(spec.id, np.setxor1d(was_ready, np.setdiff1d(ready, waiting)))

    widened = np.zeros(len(old), days.summary.dtype)
    for name in ("import_kwh", "export_kwh", "generation_kwh", "readings", "status"):
        widened[name] = old[name]
    change: Any = Counter(sum_days(days.summary))
    change.subtract(sum_days(widened))
    change["waiting"] = len(waiting) - int((old["status"] == Status.WAITING).sum())
    add_to_totals(spec.id, change)
    cursor().execute(
        "DELETE FROM metering_dayblock_v1 WHERE stream_id = %s AND key BETWEEN %s AND %s",
        (spec.id, keys[0], keys[-1]),
    )


def convert_frames(apps: Any, schema_editor: Any) -> None:
    frames = apps.get_model("metering", "InboxFrame").objects
    for frame in frames.order_by("id").iterator(FRAMES_AT_ONCE):
        try:
            version, names, runs, kwh = msgspec.msgpack.decode(bytes(frame.payload))
        except ValueError:  # converted already; or damaged, and then it is kept aside as it is
            continue
        if version == 1:
            values = Intervals.unpack(runs, kwh)
            values.start[:] = to_minute(values.start)
            [packed] = values.pack(np.array([0, len(values)]))
            payload = msgspec.msgpack.encode([[0, 0, []], names, *packed])
            frames.filter(id=frame.id).update(payload=b"\2" + zstandard.compress(payload, 1))


def record_uploads(apps: Any, schema_editor: Any) -> None:
    uploads = apps.get_model("metering", "Upload").objects.filter(state="stored", record=None)
    for upload in uploads.order_by("created_at").select_related("user"):
        apps.get_model("metering", "Import").objects.create(
            stream_id=upload.stream_id,
            who=upload.user.username if upload.user else "",
            created_at=upload.created_at,
            files=upload.names,
            receipt=upload.receipt,
            upload=upload,
        )


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("metering", "0005_store_format_2")]

    operations = [
        migrations.RunPython(convert_blocks),
        migrations.RunPython(convert_frames),
        migrations.RunPython(record_uploads),
        # The inbox is read whole, and an index would be a fifth of a small frame's log.
        migrations.RunSQL(
            "ALTER TABLE metering_inboxframe DROP CONSTRAINT IF EXISTS metering_inboxframe_pkey"
        ),
    ]
