"""The store against a plain model of the rules, on seeded random readings."""

import os
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pytest import approx

from clustering.live.status import stream_status
from metering.correcting import carry_out, forget_meter
from metering.importing.undoing import undo
from metering.models import Decision
from metering.store import blocks, journal, merge, precedence
from metering.store.editing import writing
from metering.store.reading import read_intervals, revisions, stored_keys
from tests.metering import oracle
from tests.sending import (
    curves,
    days,
    learn_all,
    merge_inbox,
    new_stream,
    offer,
    reading,
    store_import,
)

pytestmark = pytest.mark.django_db

# Each zone changes its clocks, or sits off the hour, within three days of its date.
PLACES = [
    ("Europe/Vienna", datetime(2025, 10, 24, tzinfo=UTC)),
    ("America/St_Johns", datetime(2025, 3, 7, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2025, 4, 4, tzinfo=UTC)),
    ("Asia/Kolkata", datetime(2025, 1, 1, tzinfo=UTC)),
    ("America/Santiago", datetime(2024, 9, 6, tzinfo=UTC)),
]


@pytest.fixture(params=["as shipped", "in small steps"])
def limits(request, monkeypatch):
    """Small limits take a few readings through every fold, compaction and split."""
    if request.param == "in small steps":
        monkeypatch.setattr(merge, "RUNS_AT_ONCE", 9)
        monkeypatch.setattr(blocks, "READINGS_AT_ONCE", 90)
        monkeypatch.setattr(blocks, "BLOCKS_AT_ONCE", 4)
        monkeypatch.setattr(precedence, "READINGS_AT_ONCE", 5)
        for name, value in {"MAX_GENERATIONS": 3, "ROW_READINGS": 4, "FOLD_READINGS": 6}.items():
            monkeypatch.setattr(journal, name, value)


def random_rows(rng, origin, sent):
    """Readings that do not overlap one another. Some repeat earlier ones, or their intervals."""
    rows = []
    for _ in range(rng.randrange(1, 7)):
        kwh = rng.choice([-9999, 0, *(rng.randrange(-100, 1000) / 100 for _ in range(10))])
        minutes = rng.choice([15, 15, 30, 60, 60, 240, 1440, 3000])
        start = origin + timedelta(minutes=15 * rng.randrange(100, 260))
        series = {"meter": rng.choice("ab"), "channel": rng.choice(["import"] * 4 + ["export"])}
        series["register"], estimated = rng.choice(["", "", "", "E2"]), rng.random() < 0.2
        new = [
            reading(start + timedelta(minutes=minutes * n), kwh + n * (kwh > 0), minutes, **series)
            | {"estimated": estimated}
            for n in range(rng.choice([1, 1, 3]))
        ]
        if sent and rng.random() < 0.4:
            at = rng.randrange(len(sent))
            new = [row | rng.choice([{}, {}, {"kwh": kwh}]) for row in sent[at : at + 3]]
        for row in new:
            if not any(oracle.overlap(row, other) for other in rows):
                rows.append(row)
    sent += rows
    return rows


def assert_as_the_rules_say(stream, log):
    expected, stored, status = oracle.replay(log, stream.zone), days(stream), stream_status(stream)
    assert set(stored) == expected.days
    assert (status["days"], status["meters"]) == (len(stored), len({m for m, _ in stored}))
    assert (status["readings"], status["withheld"]) == (expected.readings, len(expected.withheld))
    assert status["withheld_kwh"] == approx(sum(expected.withheld), abs=1e-7)
    for channel in ("import", "export"):
        for key, day in stored.items():
            assert day[f"{channel}_kwh"] == approx(expected.kwh[*key, channel], abs=1e-9)
        total = sum(kwh for key, kwh in expected.kwh.items() if key[2] == channel)
        assert status[f"{channel}_kwh"] == approx(total, abs=1e-7)
    priced = sum(page.kwh.sum() for page in read_intervals(stream, stored_keys(stream)))
    assert priced == approx(sum(expected.kwh.values()), abs=1e-7)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_frames_imports_undos_and_withholdings_leave_what_the_rules_say(seed, limits):
    rng, (zone, origin) = random.Random(seed), PLACES[seed % len(PLACES)]
    stream, log, sent = new_stream(zone), [], []
    for step in range(1, 31):
        action = rng.choice(["frame"] * 5 + ["import"] * 3 + ["undo", "withhold", "release"])
        imports = [entry for entry in log if entry.action == "import"]
        if action == "frame":
            log.append(oracle.Entry(action, random_rows(rng, origin, sent)))
            offer(stream, *map(oracle.as_json, log[-1].rows))
        elif action == "import":
            rows = random_rows(rng, origin, sent)
            record, outcomes = store_import(stream, *map(oracle.as_json, rows))
            assert len(outcomes.of_reading) == len(rows)
            log.append(oracle.Entry(action, rows, record))
        elif action == "undo" and imports:
            log.remove(entry := rng.choice(imports))  # as if it had never happened
            undo(entry.record)
        elif action != "undo" and (meter := stream.meters.order_by("name").first()):
            start = origin + timedelta(minutes=15 * rng.randrange(80, 260))
            end = rng.choice([None, start + timedelta(minutes=15 * rng.randrange(1, 300))])
            asked = Decision(
                stream=stream, meter=meter.name, start=start, end=end, releases=action == "release"
            )
            log.append(oracle.Entry(action, [], carry_out(asked)))
        if step % 6 == 0:
            merge_inbox(stream)
            assert_as_the_rules_say(stream, log)

    before = revisions(stream)[1].tolist()
    with writing(stream) as writer:
        writer.tidy_journal(everything=True)
    assert (revisions(stream)[1].tolist(), stream.journal.count()) == (before, 0)
    assert_as_the_rules_say(stream, log)


def hourly_readings(rng, origin):
    """Five days of three meters. Some hours are missing; export stops, or never starts."""
    return [
        reading((origin + timedelta(hours=hour)).isoformat(), rng.random(), meter=meter, channel=c)
        for meter, export_hours in (("a", 0), ("b", 120), ("c", rng.randrange(60, 96)))
        for c, hours in (("import", 120), ("export", export_hours))
        for hour in range(hours)
        if rng.random() > 0.03
    ]


def assert_same_days(first, second, meters):
    def plain(stream):
        return {key: day.tolist()[2:] for key, day in days(stream).items()}

    assert plain(first) == plain(second)
    for meter in meters:
        for curve in ("load", "profile"):
            np.testing.assert_array_equal(curves(first, curve, meter), curves(second, curve, meter))
    one, other = stream_status(first), stream_status(second)
    for name in ("readings", "import_kwh", "export_kwh", "meters", "days", "excluded", "clustered"):
        assert one[name] == other[name]
    assert one["clustered"] + sum(one["excluded"].values()) == one["days"]


@pytest.mark.parametrize(("zone", "origin"), PLACES[2:])
def test_order_splitting_and_repeats_do_not_change_the_result(zone, origin, limits):
    rng = random.Random(zone)
    rows = hourly_readings(rng, origin)
    whole, pieces = new_stream(zone), new_stream(zone)
    offer(whole, *rows)
    merge_inbox(whole)
    learn_all(whole)

    rows += rng.sample(rows, 100)
    rng.shuffle(rows)
    while rows:
        size = rng.randrange(1, 150)
        offer(pieces, *rows[:size])
        rows = rows[size:]
        if rng.random() < 0.6 or not rows:
            merge_inbox(pieces)
            learn_all(pieces)
    assert_same_days(whole, pieces, "abc")


def test_deleting_a_meter_leaves_the_stream_as_if_it_had_never_sent():
    zone, origin = PLACES[3]
    rows = hourly_readings(random.Random(1), origin)
    with_it, without = new_stream(zone), new_stream(zone)
    for stream, sent in ((with_it, rows), (without, [r for r in rows if r["meter"] != "b"])):
        offer(stream, *sent)
        merge_inbox(stream)
        learn_all(stream)
    assert forget_meter(with_it, "b")
    learn_all(with_it)
    assert_same_days(with_it, without, "ac")
    assert not forget_meter(with_it, "b")
