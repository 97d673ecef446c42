"""What ordinary traffic must not destroy: late stamps, totals, repeated hours and error codes."""

import io
import random
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from clustering.live.status import stream_status
from dashboard.ingest import accept
from metering.correcting import forget_meter
from metering.ingest.frames import Frame, encode
from metering.intervals import Intervals
from metering.readings import Readings
from metering.store.listing import list_day
from metering.store.merge import merge, merge_file
from metering.store.reading import read_intervals, stored_keys
from tests.sending import (
    EVENING,
    curves,
    days,
    merge_inbox,
    new_stream,
    offer,
    reading,
    send,
    statuses,
)

pytestmark = pytest.mark.django_db

JANUARY = datetime(2025, 1, 1, tzinfo=UTC)
MONTH = 31 * 1440


def figures(stream, *names):
    status = stream_status(stream)
    return tuple(status[name] for name in names or ("readings", "import_kwh"))


def hours(kwh, estimated=False, issued=None):
    count = len(kwh)
    start = int(JANUARY.timestamp()) + 3600 * np.arange(count)
    columns = np.full(count, 3600, np.int32), np.array(kwh, float), np.full(count, estimated)
    values = Intervals(np.zeros(count, np.int64), start, *columns)
    return Readings(
        [("m", "import", "")], values, np.arange(count), issued and np.full(count, issued)
    )


def test_stamps_that_are_seconds_late_are_rounded():
    stream, rng = new_stream(), random.Random(0)
    for quarter in range(96):
        start = JANUARY + timedelta(minutes=15 * quarter, seconds=rng.uniform(0, 2))
        offer(stream, reading(start.isoformat(), 0.25, 15))
    merge_inbox(stream)
    assert (figures(stream), statuses(stream)) == ((96, 24), ["clustered"])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("total", "differing"), [(744, 0), (900, 1)])
def test_a_total_that_is_fully_covered_is_a_check(order, total, differing):
    stream = new_stream()
    for row in [reading("2025-01-01", [0.25] * 2976, 15), reading("2025-01-01", total, MONTH)][
        ::order
    ]:
        send(stream, row)
    assert figures(stream, "readings", "import_kwh", "differing") == (2977, 744, differing)
    assert statuses(stream) == ["clustered"] * 31
    check = list_day(stream, 0, date(2025, 1, 1))[0]
    assert (check.state, check.differs_kwh) == ("check", approx(total - 744))


@pytest.mark.parametrize(("fine", "kwh"), [(0.25, 900), (950, 950)])
def test_a_total_supplies_what_finer_readings_leave_and_never_less_than_nothing(fine, kwh):
    stream = new_stream()
    send(stream, reading("2025-01-01", 900, MONTH))
    send(stream, reading("2025-01-10T10:00", [fine / 5] * 5))
    assert figures(stream) == (6, approx(kwh))
    assert statuses(stream) == ["too coarse"] * 31


def test_a_days_total_may_come_in_the_frame_of_its_hours():
    reply = send(
        stream := new_stream(), reading("2025-01-01", 24, 1440), reading("2025-01-01", [1] * 24)
    )
    assert (reply["rejected"], figures(stream), statuses(stream)) == ([], (25, 24), ["clustered"])


def test_a_total_that_ends_in_the_future_is_refused():
    [rejected] = send(new_stream(), reading(date.today().isoformat(), 9, 30 * 1440))["rejected"]
    assert "ends more than a day in the future" in rejected["reason"]


@pytest.mark.parametrize(("minutes", "merge_every"), [(15, 1), (15, 7), (60, 1), (60, 100)])
def test_an_autumn_day_on_the_wall_clock_is_whole_one_reading_a_frame(minutes, merge_every):
    stream = new_stream("Europe/Vienna")
    times = [f"{h:02}:{m:02}" for h in (0, 1, 2, 2, 3) for m in range(0, 60, minutes)]
    rows = [reading(f"2025-10-26T{time}", n, minutes) for n, time in enumerate(times)]
    for n, row in enumerate(rows):
        offer(stream, row, frame_id=f"frame {n}")
        offer(stream, rows[max(n - 1, 0)], frame_id=f"frame {max(n - 1, 0)}")  # a resend
        if n % merge_every == 0:
            merge_inbox(stream)
    for row in rows:
        offer(stream, row)
    merge_inbox(stream)
    [stored] = read_intervals(stream, stored_keys(stream))
    assert stored.kwh.tolist() == list(range(len(rows)))


@pytest.mark.parametrize(
    ("usual", "value", "withheld"),
    [
        (1, -9999, True),
        (0.2, 4294967.295, True),
        (0.2, 16777.215, True),
        (0.2, 9999, True),
        (0.2, 5000, True),
        (0.2, -5000, True),
        (0.05, 22, False),  # a first night of charging a car
        (0.05, -30, False),  # a first day of solar export
        (0, 400, False),  # a pump starts
        (8000, 9999, False),
        (460, 19228, False),
    ],
)
@pytest.mark.parametrize("alone", [False, True])
def test_only_codes_and_impossible_values_are_withheld_on_arrival(usual, value, withheld, alone):
    stream = new_stream()
    rows = reading("2025-01-01", [usual] * 24), reading("2025-01-03T12:00", value)
    for frame in [[row] for row in rows] if alone else [rows]:
        assert not send(stream, *frame)["rejected"]
    assert figures(stream, "withheld", "withheld_kwh", "import_kwh") == approx(
        (int(withheld), value * withheld, 24 * usual + value * (not withheld))
    )


def test_a_code_erases_no_good_reading_and_a_correction_replaces_it():
    stream = new_stream()
    send(stream, reading("2025-01-01", [1, -9999]))
    send(stream, reading("2025-01-01", [-9999, 2]))
    assert figures(stream, "readings", "import_kwh", "withheld") == (2, 3, 1)


def test_a_frame_is_stored_again_once_its_meter_has_been_deleted():
    stream = new_stream()
    for _ in range(2):
        forget_meter(stream, "m")
        send(stream, reading("2025-01-01", [1] * 24), frame_id="the same")
    assert figures(stream) == (24, 24)


def without_id(frame):
    table, sink = pa.ipc.open_stream(frame).read_all().replace_schema_metadata(), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def test_arrow_frames_without_an_id_are_always_applied():
    stream = new_stream()
    for kwh in (1, 5, 1):
        accept(stream, [Frame(without_id(encode(hours([kwh]), "")), True)])
        merge_inbox(stream)
    assert figures(stream) == (1, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_issue_stands_in_either_order_even_if_it_is_an_estimate(order):
    stream = new_stream()
    for file in [hours([1, 1], issued=1000), hours([2], True, issued=2000)][::order]:
        merge_file(stream, file, 0)
    assert figures(stream) == (2, 3)


def test_a_day_waits_for_the_registers_at_the_hours_of_the_day_before():
    stream = new_stream()
    for day, night_hours in (("01", 24), ("02", 6)):
        send(stream, reading(f"2025-01-{day}", EVENING, register="E1"))
        send(stream, reading(f"2025-01-{day}", [2] * night_hours, register="E2"))
    assert statuses(stream) == ["clustered", "waiting"]
    send(stream, reading("2025-01-02T06:00", [2] * 18, register="E2"))
    send(stream, reading("2025-01-03", EVENING, register="E1"))
    assert statuses(stream) == ["clustered", "clustered", "waiting"]


def test_a_slots_load_is_the_mean_over_its_measured_part():
    send(stream := new_stream(), reading("2025-01-01", [1, None] + [1] * 94, 15))
    assert curves(stream, "load").tolist() == [[4] * 24]
    assert days(stream)["m", "2025-01-01"]["missing_minutes"] == 15


@pytest.mark.parametrize("seed", range(4))
def test_values_come_back_exactly_whatever_their_digits(seed):
    rng = np.random.default_rng(seed)
    kwh = rng.uniform(-9, 99, 24 * 6).reshape(6, 24)
    kwh[0], kwh[1], kwh[2] = kwh[0].round(3), kwh[1].astype(np.float32), kwh[2].round(1) / 3
    kwh[3, :4], kwh[4] = (-0.0, 5e-324, 1e-9, 0.1 + 0.2), kwh[4].round()
    kwh = kwh.ravel() if seed % 2 else rng.permutation(kwh.ravel())
    merge(stream := new_stream(), hours(kwh))
    [stored] = read_intervals(stream, stored_keys(stream))
    assert stored.kwh.tobytes() == kwh.tobytes()
