"""JSON and Arrow frames: each bad reading is named by its index, and the rest are kept."""

import io
import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from metering.ingest.frames import MAX_FRAME_BYTES, MAX_FRAME_VALUES, Frame, encode, receive
from tests.importing import to_table
from tests.sending import reading

ZONE = ZoneInfo("Europe/Zurich")
GOOD = reading("2025-03-01T00:00:00+01:00", 0.21, 30, meter="00420")
LISTED = reading(
    "2025-03-01T00:00:00+01:00",
    [0.4, None, 0.3],
    meter="00421",
    channel="export",
    register="B1",
    estimated=True,
)


def as_text(document):
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    return next(receive([Frame(data, False)], ZONE))


def arrow_bytes(table, opener=pa.ipc.new_stream, **options):
    sink = io.BytesIO()
    with opener(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=100_000)
    return sink.getvalue()


def as_arrow(data):
    return next(receive([Frame(data, True)], ZONE))


def rows(received):
    return sorted(to_table(received.readings).drop("position").rows())


def test_accepted_counts_values_but_not_blanks():
    received = as_text({"id": "f1", "readings": [GOOD, LISTED]})
    assert received.replies[0] == {"id": "f1", "accepted": 3, "rejected": []}
    start = int(datetime(2025, 2, 28, 23, tzinfo=UTC).timestamp())
    assert rows(received) == [
        ("00420", "import", "", start, 1800, 0.21, False),
        ("00421", "export", "B1", start, 3600, 0.4, True),
        ("00421", "export", "B1", start + 7200, 3600, 0.3, True),
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"meter": 420}, "meter: expected text"),
        ({"meter": " "}, "meter is empty"),
        ({"meter": "a\0"}, "printable"),
        ({"meter": "\ud800"}, "printable"),
        ({"meter": "x" * 129}, "at most 128"),
        ({"register": "\n"}, "register"),
        ({"start": "01/02/2025"}, "ISO 8601"),
        ({"start": 1740783600}, "start"),
        ({"start": "0001-01-01T00:00:00+14:00"}, "before 1900"),
        ({"start": "9999-12-31T23:59"}, "future"),
        ({"start": (datetime.now(UTC) + timedelta(days=2)).isoformat()}, "future"),
        ({"minutes": 0}, "whole number"),
        ({"minutes": -30}, "whole number"),
        ({"minutes": 7.5}, "whole number"),
        ({"minutes": 1e300}, "whole number"),
        ({"minutes": 10**400}, "minutes"),
        ({"minutes": None}, "minutes"),
        ({"kwh": "0.2"}, "kwh"),
        ({"kwh": True}, "kwh"),
        ({"kwh": [1, [2]]}, "kwh[1]"),
        ({"kwh": float("nan")}, "finite"),
        ({"kwh": float("-inf")}, "finite"),
        ({"kwh": 1e30}, "beyond"),
        ({"channel": "gas"}, "import, export or generation"),
        ({"chanel": "export"}, "unknown field chanel"),
        ({"estimated": "no"}, "estimated"),
    ],
)
def test_a_bad_reading_is_rejected_and_the_rest_are_kept(change, words):
    reply = as_text({"id": 7, "readings": [GOOD, GOOD | {"meter": "x"} | change, LISTED]}).replies[
        0
    ]
    [rejected] = reply["rejected"]
    assert (reply["id"], reply["accepted"], rejected["index"]) == (7, 3, 1)
    assert words in rejected["reason"]


def test_only_the_bad_values_of_a_list_are_rejected():
    reply = as_text({"readings": [GOOD | {"kwh": [1, 1e30, 2]}]}).replies[0]
    assert reply["accepted"] == 2
    assert "1 of its 3 values" in reply["rejected"][0]["reason"]


@pytest.mark.parametrize(
    ("data", "frame_id", "words"),
    [
        (b"", None, "not JSON"),
        (b'{"id": "f", "readings": [', None, "not JSON"),
        (b"\xff\xfe\xfd", None, "not JSON"),
        (b"[]", None, "must be an object"),
        (b'{"id": "f"}', "f", "readings must be a list"),
        (b'{"id": {}, "readings": []}', None, "id must be"),
        (b'{"x": ' + b"[" * 100_000, None, "nested"),
        (b" " * (MAX_FRAME_BYTES + 1), None, "16 MiB"),
        ({"id": "f", "readings": [GOOD | {"kwh": [0] * (MAX_FRAME_VALUES + 1)}]}, "f", "split"),
    ],
    ids=range(9),
)
def test_an_unreadable_frame_gets_an_error(data, frame_id, words):
    reply = as_text(data).replies[0]
    assert reply["id"] == frame_id
    assert words in reply["error"]


def test_frames_checked_together_get_the_replies_they_would_get_alone():
    documents = [
        {"id": 1, "readings": [GOOD, GOOD | {"meter": 1}, GOOD]},
        {"id": 2},
        {"id": 3, "readings": [GOOD | {"kwh": 9}, LISTED, GOOD | {"meter": "x", "kwh": [1e30, 1]}]},
        {"id": 4, "readings": [GOOD | {"kwh": None}]},
        {"id": 5, "readings": [GOOD | {"start": "2025-10-26T02:00"}]},
        {"id": 6, "readings": [GOOD | {"start": "2025-10-26T02:00"}]},
    ]
    [together] = receive([Frame(json.dumps(d).encode(), False) for d in documents], ZONE)
    alone = [as_text(document) for document in documents]
    assert together.replies == [each.replies[0] for each in alone]
    assert together.origins == [origin for each in alone for origin in each.origins]
    assert together.bounds.tolist() == [0, 1, 5, 6, 7]
    assert rows(together) == sorted(row for each in alone for row in rows(each))


def test_an_empty_frame_is_acknowledged():
    assert as_text({"id": "f", "readings": []}).replies[0] == {
        "id": "f",
        "accepted": 0,
        "rejected": [],
    }


COLUMNS = {
    "meter": ["00420", "00421", "00421"],
    "start": [datetime(2025, 3, 1, hour, tzinfo=ZONE) for hour in (0, 0, 2)],
    "minutes": [30, 60, 60],
    "kwh": [0.21, 0.4, 0.3],
    "channel": [None, "export", "export"],
    "register": [None, "B1", "B1"],
    "estimated": [None, True, True],
}


def changed(**columns):
    return arrow_bytes(pa.table(COLUMNS | columns))


@pytest.mark.parametrize(
    "data",
    [
        changed(),
        arrow_bytes(pa.table(COLUMNS), pa.ipc.new_file, compression="zstd"),
        pl.DataFrame(COLUMNS).write_ipc(None).getvalue(),
        pl.DataFrame(COLUMNS).cast({"meter": pl.Categorical}).write_ipc_stream(None).getvalue(),
        changed(start=[start.isoformat() for start in COLUMNS["start"]]),
        changed(start=[start.replace(tzinfo=None) for start in COLUMNS["start"]]),
        changed(start=pa.array(COLUMNS["start"], pa.timestamp("ns", "UTC"))),
        changed(kwh=[[0.21], [0.4, None], [0.3]]),
        encode(as_text({"readings": [GOOD, LISTED]}).readings, "f"),
    ],
    ids=range(9),
)
def test_arrow_in_its_usual_forms_gives_the_same_readings_as_json(data):
    assert rows(as_arrow(data)) == rows(as_text({"readings": [GOOD, LISTED]}))


def test_an_arrow_frame_takes_its_id_from_metadata_or_a_column():
    assert as_arrow(arrow_bytes(pa.table(COLUMNS, metadata={"id": "f2"}))).replies[0]["id"] == "f2"
    assert as_arrow(changed(id=["f3"] * 3)).replies[0]["id"] == "f3"


@pytest.mark.parametrize(
    "change",
    [
        {"meter": ["a", None, "b"]},
        {"start": [COLUMNS["start"][0], None, COLUMNS["start"][2]]},
        {"minutes": [30, None, 60]},
        {"kwh": [1, float("nan"), 1]},
    ],
)
def test_a_bad_arrow_row_is_rejected_by_index(change):
    reply = as_arrow(changed(**change)).replies[0]
    assert (reply["accepted"], [r["index"] for r in reply["rejected"]]) == (2, [1])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"not arrow", "Arrow IPC"),
        (changed()[:-60], "Arrow IPC"),
        (changed(meter=[420, 421, 421]), "meter must be text"),
        (changed(kwh=["1", "2", "3"]), "kwh must be numbers"),
        (changed(start=[1, 2, 3]), "timestamp"),
        (changed(unit=["Wh"] * 3), "'unit'"),
        (arrow_bytes(pa.table(COLUMNS).drop_columns("minutes")), "'minutes'"),
        (arrow_bytes(pa.table({"kwh": pa.nulls(2_000_000)})), "split"),
    ],
    ids=range(8),
)
def test_an_unreadable_arrow_frame_gets_an_error(data, words):
    assert words in as_arrow(data).replies[0]["error"]


def test_a_compressed_frame_that_expands_too_far_is_refused_before_it_does():
    table = pa.table({"kwh": pa.chunked_array([np.zeros(100_000)] * 400)})
    assert "expands" in as_arrow(arrow_bytes(table, compression="zstd")).replies[0]["error"]


@pytest.mark.parametrize("binary", [False, True])
def test_damaged_frames_always_get_a_reply(binary):
    rng = random.Random(0)
    whole = changed() if binary else json.dumps({"id": "f", "readings": [GOOD, LISTED]}).encode()
    for _ in range(500):
        data = bytearray(whole)
        for _ in range(rng.randrange(1, 4)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        reply = (as_arrow if binary else as_text)(bytes(data)).replies[0]
        assert "could not be read" not in reply.get("error", "")
        json.dumps(reply, allow_nan=False)
