"""Today's load, its band, and the running sums behind them."""

from datetime import UTC, datetime

import numpy as np
import pytest
from pytest import approx

from dashboard.management.commands.simulate import as_reported
from metering.correcting import forget_meter
from metering.simulation import Fleet
from metering.store.merge import merge
from reports.today import following, open_date
from reports.today.following import today
from tests.analysing import MONDAY, analyse, days_of, on, small_fleet
from tests.sending import EVENING, learn_all, new_stream, reading, send, store_import
from workers.tasks.undoing import undo_import

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr(following.Rest, "is_over", lambda *_: True)


def steady_fleet(meters, levels, **settings):
    """Meter n draws n + 1 times each date's level, in kW, all day."""
    stream = new_stream(**settings)
    for day, level in enumerate(levels):
        report(stream, day, range(meters), [level] * 24)
    return stream


def report(stream, day, meters, levels, hour=0):
    start = f"{on(day)}T{hour:02}:00Z"
    send(stream, *(reading(start, [(n + 1) * x for x in levels], meter=f"m{n}") for n in meters))


def afresh(stream, *choice):
    fresh = following.Today(stream)
    fresh.catch_up()
    return fresh.describe(*choice)


def test_the_band_is_of_earlier_dates_of_the_same_day_type():
    stream = steady_fleet(4, [1, 2, 3, 2, 2, 9, 9])
    report(stream, 7, range(4), [2, 4])
    found = today(stream)
    assert (found["date"], found["like_dates"], found["slot"]) == (str(on(7)), 5, 1)
    assert found["groups"] == [
        {"name": "All meters", "meters": 4, "reported": 4, "kw": 40}
        | {"low_kw": 10, "high_kw": 30, "kwh": 60, "usual_kwh": 40}
    ]
    assert found["curves"]["kw"] == [20, 40] + [None] * 22
    assert found["curves"]["reported"] == [4, 4] + [0] * 22

    report(stream, 1, range(4), [5] * 24)
    assert today(stream)["groups"][0]["high_kw"] == 50


def test_one_wild_date_does_not_stretch_the_band_and_a_holiday_has_its_own():
    stream = steady_fleet(1, [1, 2, 3, 90, 2, 7, 7, 2, 2, 2, 2, 2, 8, 9, 2])
    assert [today(stream)["groups"][0][edge] for edge in ("low_kw", "high_kw")] == [1, 4]
    stream.country = "MT"  # where 10 February is a holiday
    stream.save()
    report(stream, 14, [0], [8])
    assert [today(stream)["groups"][0][edge] for edge in ("low_kw", "high_kw")] == [7, 9]


@pytest.mark.parametrize("past", [[], [1], [1] * 7])
def test_meters_that_have_not_reported_are_no_fall_in_load(past):
    stream = steady_fleet(100, past)
    report(stream, len(past), range(100), [1.5] * 12)
    report(stream, len(past), range(30), [1.5], hour=12)  # the smallest
    curves = today(stream)["curves"]
    assert (curves["reported"][11:14], curves["measured_kw"][12]) == ([100, 30, 0], 1.5 * 465)
    assert curves["kw"][11:14] == [1.5 * 5050, approx(1.5 * 5050), None]


@pytest.mark.parametrize("minutes", [5, 15, 30, 60])
def test_it_has_the_fleets_intervals_whatever_the_streams_slots(minutes):
    stream, slots = steady_fleet(1, [4] * 3), min(1440 // minutes, 96)
    send(stream, reading(f"{on(3)}T00:00Z", 3 * minutes / 60, minutes, "m0"))
    curves = today(stream)["curves"]
    assert (curves["kw"], curves["high_kw"]) == ([3] + [None] * (slots - 1), [4] * slots)


def test_a_wild_reading_is_counted_but_not_multiplied():
    stream = steady_fleet(100, [1] * 3)
    report(stream, 3, range(1, 100, 2), [1])
    report(stream, 3, [0], [191])
    assert today(stream)["curves"]["kw"][0] == approx(5050 + 190, abs=10)


def test_meters_that_join_or_leave_move_the_band_with_the_load():
    stream = steady_fleet(4, [1] * 3)
    for day in range(3, 10):
        report(stream, day, range(3), [1] * 24)
    report(stream, 10, [0, 1, 2, 99], [1])
    [fleet] = today(stream)["groups"]
    assert [fleet[name] for name in ("meters", "kw", "low_kw", "high_kw")] == [4, 106, 106, 106]


@pytest.mark.parametrize("ahead", [1, 3, 14, 400])
def test_one_meter_ahead_does_not_move_the_date(ahead):
    stream = steady_fleet(5, [1, 1])
    report(stream, 1 + ahead, [0], [1] * 24)
    assert today(stream)["date"] == str(on(1))
    report(stream, 2, [1, 2], [1])
    report(stream, 2, [3], [1] * 20)
    assert (today(stream)["date"], today(stream)["slot"]) == (str(on(2)), 19 * (ahead == 1))


def test_a_live_minority_shows_the_calendars_date_while_the_rest_lag():
    now = (datetime.now(UTC).date() - MONDAY).days
    report(stream := new_stream(), now - 4, range(10), [1] * 24)
    report(stream, now - 1, range(2), [1])
    assert today(stream)["date"] == str(on(now - 4))
    send(stream, *(reading(f"{on(now)}T00:00Z", 1, 1, meter) for meter in ("m0", "m1")))
    assert today(stream)["date"] == str(on(now))


def test_running_sums_equal_a_fresh_reading_and_read_only_what_changed(monkeypatch):
    stream, fleet, rng = new_stream(), Fleet(150, minutes=60), np.random.default_rng(0)
    merge(stream, *(fleet.readings(on(day)) for day in range(3)))
    for meter, kind in zip(fleet.meters, fleet.kinds, strict=True):
        stream.attributes.create(meter=meter, values={"kind": kind})
    parts = [readings for _, readings in as_reported(fleet, on(3))]
    assert sum(map(len, parts)) == len(fleet.readings(on(3)))
    for step, readings in enumerate(parts[:8]):
        merge(stream, readings)
        meter = rng.choice([*fleet.meters[:3], "new", "newer"])
        send(stream, reading(f"{on(3)}T0{rng.integers(4)}:00Z", rng.random(), meter=meter))
        if step == 5:
            forget_meter(stream, fleet.meters[70])
            stream.attributes.filter(meter=fleet.meters[9]).delete()
        found, expected = today(stream, "attribute.kind"), afresh(stream, "attribute.kind", None)
        assert found["groups"] == [approx(group, abs=2e-3) for group in expected["groups"]]
    [whole] = today(stream)["groups"]
    for name in ("meters", "reported"):
        assert sum(group[name] for group in found["groups"]) == whole[name]

    read, original = [], open_date.read_loads
    monkeypatch.setattr(
        open_date, "read_loads", lambda *a, **k: read.extend(a[1]) or original(*a, **k)
    )
    send(stream, reading(f"{on(3)}T09:00Z", 1, meter=fleet.meters[0]))
    assert (today(stream)["curves"]["reported"][9], len(read)) == (1, 1)


def test_groups_are_served_by_attribute_or_segment(admin_client):
    def get(stream, **query):
        return admin_client.get(f"/streams/{stream.name}/today/", query).json()

    assert get(new_stream()) == {"error": "The stream has no readings."}
    stream = small_fleet()
    found = get(stream, by="attribute.tariff", group="flat")
    assert [(each["name"], each["meters"]) for each in found["groups"]] == [
        ("flat", 1),
        ("night", 1),
        ("(not known)", 2),
    ]
    assert found["curves"]["kw"] == approx(EVENING)
    assert "cannot be grouped" in get(stream, by="segment")["error"]
    assert "No meter of 'x'" in get(stream, by="attribute.tariff", group="x")["error"]
    analysis = analyse(stream, kind="segments")
    names = [each["name"] for each in get(stream, by="segment")["groups"]]
    assert names[:2] == [each.name for each in analysis.segments.all()]


def test_it_goes_when_the_last_meter_does():
    send(stream := new_stream(), *days_of("only", EVENING))
    assert today(stream)["groups"][0]["usual_kwh"] is None
    forget_meter(stream, "only")
    assert today(stream) is None


@pytest.mark.parametrize("kept", [0, 1], ids=["all of its date", "most of its date"])
def test_today_goes_back_when_the_latest_import_is_undone(kept):
    stream = steady_fleet(4, [1, 1, 1])
    report(stream, 5, range(kept), [1] * 24)
    record, _ = store_import(
        stream, *(reading(str(on(5)), EVENING, meter=f"m{n}") for n in range(4))
    )
    learn_all(stream)
    assert today(stream)["date"] == str(on(5))
    undo_import(record, "", lambda done: None)
    assert today(stream)["date"] == str(on(5 if kept else 2))  # while the model is relearned
    learn_all(stream)
    assert today(stream)["date"] == str(on(2))
