"""Relearning on request, and by itself when the stored days and the model disagree."""

import io
from datetime import date, timedelta

import numpy as np
import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from clustering.engine import LocalEngine
from clustering.live import relearning
from clustering.live.counts import read_counts
from clustering.live.fleet import fleet_date
from clustering.live.labels import load_labels, read_labels
from clustering.live.learner import learn_next
from clustering.live.status import stream_status
from clustering.models import LiveModel
from metering.correcting import forget_meter
from metering.models import Stream
from metering.simulation import Fleet
from metering.store.merge import merge
from metering.store.reading import stored_keys
from tests.analysing import NIGHT, days_of, small_fleet
from tests.sending import EVENING, MORNING, learn_all, new_stream, send

pytestmark = pytest.mark.django_db

START, FLEET = date(2020, 1, 1), Fleet(200, minutes=60)


def store(stream, days):
    merge(stream, *(FLEET.readings(START + timedelta(day)) for day in days))


def streamed(*groups, **settings):
    stream = new_stream(**{"half_life_days": 3, "clusters": 5} | settings)
    for days in groups:
        store(stream, days)
        learn_all(stream)
    return stream


def step(stream):
    return learn_next(stream, LocalEngine())


def model_of(stream):
    """All that the learner keeps, but for the public ids of its shapes."""
    status = stream_status(stream)
    return (
        [status[name] for name in ("clustered", "learned", "batches", "clock", "unlearned")],
        sorted((shape["share"], shape["centre"]) for shape in status["shapes"]),
        load_labels(stream, stored_keys(stream)).tobytes(),
        read_counts(stream).tolist(),
        [(row.tick, row.batch, bytes(row.data)) for row in stream.snapshots.order_by("tick")],
    )


def shapes(stream):
    return [(shape["id"], shape["name"]) for shape in stream_status(stream)["shapes"]]


def test_a_relearned_model_is_a_fresh_streams_under_the_old_ids_names_and_colours(monkeypatch):
    monkeypatch.setattr(relearning, "REQUEUE_BLOCKS", 30)
    stream = streamed(range(10, 20), range(5, 10), range(20, 26))
    stream.shapes.filter(position=1).update(custom_name="Mine")
    before, date_before = stream_status(stream), fleet_date(stream)
    relearning.request(stream)
    steps = 0
    while (status := stream_status(stream))["relearning"]:
        assert not status["idle"]
        assert (status["shapes"], fleet_date(stream)) == (before["shapes"], date_before)
        with transaction.atomic():  # as if killed before it committed
            step(stream)
            transaction.set_rollback(True)
        steps += step(stream)
    assert status["idle"] and steps > 3 + status["batches"]
    assert model_of(stream) == model_of(streamed(range(5, 26)))
    assert shapes(stream) == [(shape["id"], shape["name"]) for shape in before["shapes"]]
    last_day = read_labels(stream, stored_keys(stream))["shape"][-4:]
    assert set(last_day.ravel()) - {0} == {number for number, _ in shapes(stream)}


@pytest.mark.parametrize("after_steps", [0, 1, 2, 4])
def test_readings_that_arrive_during_a_relearn_are_learned_once(monkeypatch, after_steps):
    monkeypatch.setattr(relearning, "REQUEUE_BLOCKS", 15)
    stream = streamed(range(1, 8))
    relearning.request(stream)
    for _ in range(after_steps):
        step(stream)
    store(stream, [0, 8])
    learn_all(stream)
    status = stream_status(stream)
    assert (status["idle"], status["learned"], status["clustered"]) == (True, 1800, 1800)


def test_a_stream_left_with_no_days_has_no_shapes_and_never_reuses_an_id():
    learn_all(stream := small_fleet(clusters=2))
    for meter in ("a", "b", "c", "dead"):
        forget_meter(stream, meter)
    learn_all(stream)
    assert model_of(stream) == model_of(new_stream())
    assert not stream.labels.exists() and fleet_date(stream) is None
    send(stream, *days_of("new", EVENING))
    learn_all(stream)
    assert [number for number, _ in shapes(stream)] == [3]


def test_a_name_stays_with_its_curve_and_returns_with_it():
    learn_all(stream := small_fleet(clusters=2))
    (evening, _), (morning, _) = shapes(stream)
    stream.shapes.filter(number=morning).update(custom_name="Early birds")
    send(stream, *days_of("c", *[NIGHT] * 7))
    learn_all(stream)
    assert [number for number, _ in shapes(stream)] == [evening, 4]
    assert "Early birds" not in dict(shapes(stream)).values()
    send(stream, *days_of("c", *[MORNING] * 7))
    learn_all(stream)
    assert shapes(stream)[1] == (morning, "Early birds")


def test_a_backfill_is_relearned_once_after_it_ends_and_the_status_says_so(monkeypatch):
    monkeypatch.setattr(relearning, "DAYS_FOR_A_SECOND", 0.001)
    stream, times = streamed(range(30, 46)), []
    for day in range(3):
        store(stream, [day])
        while step(stream):
            pass
        times.append(LiveModel.of(stream).relearn_at)
    status = stream_status(stream)
    assert times == sorted(set(times))
    assert (status["unlearned"]["late"], status["relearns"], status["idle"]) == (600, 0, False)
    assert not Stream.objects.filter(relearning.has_work()).exists()

    long_ago = timezone.now() - timedelta(1)
    LiveModel.objects.update(disagrees_since=long_ago)  # so it is put off no longer
    store(stream, [3])
    step(stream)
    assert Stream.objects.filter(relearning.has_work()).get() == stream
    while step(stream):
        pass
    status = stream_status(stream)
    assert (status["learned"], status["relearns"], status["idle"]) == (4000, 1, True)


def test_a_few_late_or_corrected_days_are_counted_and_start_no_relearn():
    stream = streamed(range(16))
    send(stream, *days_of(FLEET.meters[0], EVENING, first=-2000))
    forget_meter(stream, FLEET.meters[1])
    learn_all(stream)
    status = stream_status(stream)
    assert status["unlearned"] == {"ahead": 0, "late": 1, "revised": 16}
    assert (status["idle"], status["relearns"]) == (True, 0)


def test_a_page_starts_one_and_the_others_say_so_meanwhile(admin_client):
    learn_all(stream := small_fleet())
    admin_client.post(f"/streams/{stream.name}/relearn/")
    assert "relearned" in admin_client.get(f"/streams/{stream.name}/shapes/").text
    learn_all(stream)
    assert "relearned" not in admin_client.get(f"/streams/{stream.name}/shapes/").text
    assert stream_status(stream)["relearns"] == 1


def test_the_command_relearns_and_waits():
    learn_all(stream := small_fleet(clusters=2))
    call_command("relearn", stream.name, stdout=(said := io.StringIO()))
    assert "Days learned: 21. Shapes: 2." in said.getvalue()
    assert [stream_status(stream)[name] for name in ("idle", "relearns")] == [True, 1]


def test_labels_of_format_1_are_read_and_those_of_a_newer_one_refused():
    learn_all(stream := small_fleet())
    labels = read_labels(stream, keys := stored_keys(stream))
    assert max(len(block.data) for block in stream.labels.all()) < 40
    for key, block in zip(keys, labels, strict=True):
        stream.labels.filter(key=key).update(version=1, data=block.tobytes())
    assert np.array_equal(read_labels(stream, keys), labels) and labels["shape"].any()
    stream.labels.update(version=3)
    with pytest.raises(ValueError, match="format 3"):
        read_labels(stream, keys)
