"""Running an analysis: its result, its scope, and each way in which it can end."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from django.db import connection

from clustering import engine
from clustering.algorithms import CluStream, DACluStream
from clustering.algorithms.blocks import Block
from clustering.analyses.selection import changes_since
from clustering.engine import LocalEngine
from clustering.models import Analysis
from clustering.scope import Scope
from clustering.shapes import ShapeSet
from clustering.slices import normalise
from clustering.spilling import SpilledBlocks
from gridclust.testing import wait_for
from metering.correcting import forget_meter
from metering.ingest import inbox
from metering.simulation import Fleet
from metering.store.merge import merge
from tests.analysing import NIGHT, analyse, days_of, on, small_fleet
from tests.sending import EVENING, MORNING, merge_inbox, new_stream, offer, send
from workers import jobs, leases
from workers.models import Job
from workers.tasks import analyses as tasks

pytestmark = pytest.mark.django_db(transaction=True)


def simulated(meters, days, **settings):
    stream, fleet = new_stream(**settings), Fleet(meters, minutes=60)
    with inbox.importing(stream):
        merge(stream, *(fleet.readings(on(day)) for day in days))
    profiles = [normalise(fleet.net_kwh(on(day)), "sum") for day in days]
    return stream, np.concatenate(profiles)


def elsewhere(action):
    """Do something on another connection, as a person or a sender would."""

    def act():
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(act).result(20)


def run_interrupted(stream, interruption):
    """Run an analysis that, once it has chosen its days, meets `interruption`."""

    class Engine(LocalEngine):
        @contextmanager
        def blocks(self, slices):
            interruption()
            with super().blocks(slices) as blocks:
                yield blocks

    tasks.start(analysis := Analysis(stream=stream, clusters=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "get_engine", lambda _: Engine())
        jobs.run_waiting("analyses")
    return Analysis.objects.filter(pk=analysis.pk).first()


def test_shapes_are_numbered_by_size_and_leave_out_excluded_days():
    analysis = analyse(small_fleet())
    assert (analysis.state, analysis.profiles, analysis.meters) == ("done", 21, 3)
    assert (analysis.first_date, analysis.last_date) == (on(0), on(6))
    evening, morning = analysis.shapes.all()
    assert (evening.number, evening.share, morning.number) == (1, pytest.approx(2 / 3), 2)
    assert evening.centre == pytest.approx(np.divide(EVENING, sum(EVENING)))
    assert morning.centre == pytest.approx(np.divide(MORNING, sum(MORNING)))


def test_a_sweep_takes_a_k_that_it_tried_and_the_sse_is_that_of_the_stored_shapes():
    stream, profiles = simulated(60, range(4))
    analysis = analyse(stream, clusters=None)
    centres = ShapeSet.load(stream, analysis).centres
    assert len(centres) == analysis.result["clusters"]
    assert len(centres) in [row["k"] for row in analysis.result["sweep"]]
    distances = ((profiles[:, None] - centres) ** 2).sum(axis=2)
    assert analysis.sse == pytest.approx(distances.min(axis=1).sum(), rel=1e-4)


def test_a_repeat_gives_the_same_shapes_and_leaves_the_original():
    stream, _ = simulated(60, range(4))
    first = analyse(stream, clusters=6, seed=7, scope=Scope(last=on(2)), normalisation="peak")
    second = first.again()
    tasks.start(second)
    jobs.run_waiting("analyses")
    assert second.pk != first.pk
    assert [s.centre for s in second.shapes.all()] == [s.centre for s in first.shapes.all()] != []


@pytest.mark.parametrize(
    ("scope", "profiles"),
    [
        (Scope(first=on(1), last=on(3)), 9),
        (Scope(months=(2,)), 6),
        (Scope(day_type="weekday"), 15),
        (Scope(attributes={"tariff": ("flat", "night")}), 14),
        (Scope(day_type="weekend", attributes={"tariff": ("night",)}), 2),
    ],
)
def test_only_the_days_in_scope_are_clustered(scope, profiles):
    assert analyse(small_fleet(), scope=scope).profiles == profiles


def test_its_own_normalisation_is_used_and_not_the_streams():
    analysis = analyse(small_fleet(), clusters=3, normalisation="none")
    assert sorted(max(s.centre) for s in analysis.shapes.all()) == pytest.approx([1.5, 1.5, 4.5])


def test_fewer_distinct_shapes_than_k_gives_those_and_says_so():
    stream = new_stream()
    send(stream, *days_of("a", *[EVENING] * 5), *days_of("b", *[MORNING] * 5))
    analysis = analyse(stream, clusters=3)
    assert (analysis.state, analysis.shapes.count()) == ("done", 2)
    assert "only 2 distinct shapes, not the 3 asked for" in analysis.message


@pytest.mark.parametrize("kind", sorted(set(Analysis.Kind.values) - {"comparison"}))
def test_one_day_is_enough(kind):
    stream = new_stream()
    send(stream, *days_of("a", EVENING))
    assert analyse(stream, clusters=None, kind=kind).state == "done"


@pytest.mark.parametrize(
    ("readings", "scope", "message"),
    [
        ([], None, "has no readings yet"),
        (days_of("a", EVENING), Scope(first=on(1)), "No stored day is in this scope"),
        (days_of("a", [0] * 24, [1] * 3), None, "(1 incomplete, 1 all zero)"),
    ],
)
def test_with_no_ready_day_it_fails_and_says_why(readings, scope, message):
    stream = new_stream()
    send(stream, *readings)
    analysis = analyse(stream, scope=scope)
    assert analysis.state == "failed"
    assert message in analysis.message


def test_progress_shows_while_it_runs():
    shown = Job.objects.filter(step="Reading 21 profiles", fraction=0.1)
    analysis = run_interrupted(small_fleet(), lambda: elsewhere(lambda: wait_for(shown.exists, 15)))
    assert analysis.state == "done"


def test_days_that_arrive_during_a_run_stay_out_of_it_and_no_transaction_is_open():
    stream = new_stream()
    send(stream, *days_of("a", EVENING, None, EVENING), *days_of("b", *[MORNING] * 3))

    def arrive():
        assert not connection.in_atomic_block
        send(stream, *days_of("a", NIGHT, first=1), *days_of("new", NIGHT))

    analysis = run_interrupted(stream, arrive)
    assert (analysis.state, analysis.profiles, analysis.sse) == (
        "done",
        5,
        pytest.approx(0, abs=1e-9),
    )
    assert [np.argmax(shape.centre) for shape in analysis.shapes.all()] == [6, 18]
    assert "on 2 dates" in changes_since(analysis)


def test_a_run_starts_again_when_days_that_it_chose_are_deleted():
    stream = small_fleet()
    deletions = iter([lambda: forget_meter(stream, "a")])
    analysis = run_interrupted(stream, lambda: next(deletions, list)())
    assert (analysis.state, analysis.profiles, changes_since(analysis)) == ("done", 14, "")


def test_readings_that_were_acknowledged_before_it_began_are_in_it():
    offer(stream := small_fleet(), *days_of("late", NIGHT))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(elsewhere, lambda: analyse(stream))
        wait_for(Job.objects.filter(step__startswith="Waiting").exists, 10)
        merge_inbox(stream)
    assert running.result().profiles == 22


def test_a_cancelled_run_stores_nothing():
    analysis = run_interrupted(
        small_fleet(), lambda: elsewhere(lambda: Analysis.objects.end(Analysis.State.CANCELLED))
    )
    assert (analysis.state, analysis.shapes.count(), analysis.scores.count()) == ("cancelled", 0, 0)


def test_the_stream_can_be_deleted_during_a_run():
    stream = small_fleet()
    assert run_interrupted(stream, lambda: elsewhere(stream.delete)) is None


def test_an_engines_error_is_shown():
    def fail():
        raise RuntimeError("The Spark job failed twice")

    analysis = run_interrupted(small_fleet(), fail)
    assert analysis.state == "failed"
    assert analysis.message == "It stopped with an error: The Spark job failed twice"


def test_a_run_that_loses_its_worker_is_queued_again(settings):
    settings.WORKER_TIMEOUT_SECONDS = 0

    def die():
        raise SystemExit

    with pytest.raises(SystemExit):
        run_interrupted(small_fleet(), die)
    assert Analysis.objects.get().state == "running"
    leases.release_expired()
    tasks.sweep()
    assert Analysis.objects.get().state == "queued"
    jobs.run_waiting("analyses")
    assert Analysis.objects.get().state == "done"


def test_only_changes_in_its_scope_are_reported():
    stream = small_fleet()
    analysis = analyse(stream, scope=Scope(last=on(6), day_type="weekday"))
    send(stream, *days_of("a", NIGHT, NIGHT, NIGHT, first=5), *days_of("c", MORNING))
    assert changes_since(analysis) == ""
    send(stream, *days_of("a", NIGHT))
    assert "on 1 date." in changes_since(analysis)


def test_a_changed_attribute_is_reported():
    stream = small_fleet()
    analysis = analyse(stream, scope=Scope(attributes={"tariff": ("flat",)}))
    assert changes_since(analysis) == ""
    stream.attributes.create(meter="b", values={"tariff": "flat"})
    assert "meters have entered or left" in changes_since(analysis)


def test_days_that_went_with_a_deleted_meter_are_reported():
    stream = small_fleet()
    send(stream, *days_of("late", NIGHT, first=9))
    analysis = analyse(stream)
    forget_meter(stream, "late")
    assert "meters have entered or left" in changes_since(analysis)


@pytest.mark.parametrize("days", [[0, 40], [0, 1, 2]], ids=["provisional", "only just started"])
def test_a_comparison_of_too_few_days_says_so(days):
    analysis = analyse(simulated(1000, days, clusters=4)[0], kind="comparison")
    assert analysis.state == Analysis.State.FAILED
    assert analysis.message.startswith(f"Too few days: the scope has {len(days)},000.")


def test_a_comparison_has_each_algorithms_ssq_on_the_same_batches():
    days = [0, 1, 2, 3, 4, 5, 6, 40]
    stream, profiles = simulated(1000, days, clusters=4)
    result = analyse(stream, clusters=None, kind="comparison").result
    assert result["profiles"] == [3000, 3000, 1000, 1000]  # full twice, then a gap in the dates
    assert result["dates"] == [str(on(day)) for day in (1, 4, 6, 40)]
    times = np.repeat([np.datetime64(on(day)) for day in days], 1000)
    for kind in (CluStream, DACluStream):
        curves = result["curves"][kind.__name__]
        centres = (
            kind(4, half_life=14).partial_fit(profiles[:3000], times=times[:3000]).cluster_centers_
        )
        ssq = ((profiles[:6000, None] - centres) ** 2).sum(axis=2).min(axis=1)
        assert curves["before"][:2] == [None, pytest.approx(ssq[3000:].mean(), rel=0.02)]
        assert curves["after"][0] == pytest.approx(ssq[:3000].mean(), rel=0.02)
    assert result["curves"]["CluStream"] != result["curves"]["DACluStream"]


def test_profiles_kept_on_disk_give_the_same_shapes(monkeypatch):
    stream = small_fleet()
    monkeypatch.setattr(engine, "SMALLEST_SLICE", 1)
    monkeypatch.setattr(engine, "LARGEST_SLICE", 3)
    held = analyse(stream)
    monkeypatch.setattr(engine, "HELD_VALUES", 0)
    spilled = analyse(stream)
    assert (spilled.state, spilled.sse) == ("done", held.sse)
    assert [s.centre for s in spilled.shapes.all()] == [s.centre for s in held.shapes.all()]


def test_a_result_does_not_keep_a_spilled_block_in_memory():
    with tempfile.TemporaryFile() as file:
        blocks = SpilledBlocks([Block(np.eye(3))], file, 1)
        [(row,)] = blocks.map(lambda block: (block.points[1:2],))
    assert (row.tolist(), row.base) == ([[0, 1, 0]], None)
