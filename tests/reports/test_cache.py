"""When a report is reused, made again, left to a worker or dropped."""

from datetime import timedelta

import pytest

from clustering.models import LiveModel
from clustering.scope import Scope
from metering.correcting import forget_meter
from metering.localtime import from_date
from reports import cache
from reports.filters import ReportFilter, recent
from reports.shapes import ShapesReport
from tests.analysing import NIGHT, analyse, days_of, on, small_fleet
from tests.reporting import give_shapes, scaled, summarise
from tests.sending import EVENING, MORNING, new_stream, send
from workers import jobs
from workers.tasks.reports import obtain

pytestmark = pytest.mark.django_db


@pytest.fixture
def stream():
    return give_shapes(small_fleet(), EVENING, MORNING)


def test_a_report_stands_until_its_own_days_change(stream):
    first = summarise(stream, last=on(3))
    send(stream, *days_of("a", NIGHT, first=5))
    assert summarise(stream, last=on(3)).stored == first.stored
    send(stream, *days_of("a", scaled(EVENING, 2), first=2))
    corrected = summarise(stream, last=on(3))
    assert corrected.total["import_kwh"] == pytest.approx(first.total["import_kwh"] + sum(EVENING))


def test_a_report_is_made_again_when_a_block_goes(stream):
    send(stream, *days_of("stray", NIGHT, first=30))
    assert summarise(stream).total["days"] == 23
    forget_meter(stream, "stray")
    assert summarise(stream).total["days"] == 22


def test_an_old_report_keeps_the_shapes_as_they_stood(stream):
    old = summarise(stream).stored
    give_shapes(stream, MORNING)
    assert [group.days for group in summarise(stream).shape_groups] == [21]
    assert [shape.number for shape in ShapesReport(stream).use(old).shape_set.shapes] == [1, 2]
    assert ShapesReport(stream).use(old).shape_set.centres[0].argmax() == 18


@pytest.mark.django_db(transaction=True)
def test_an_analysis_covers_its_own_scope_and_follows_attributes(stream):
    analysis = analyse(stream, 1, Scope(day_type="weekday", attributes={"tariff": ("flat",)}))
    send(stream, *days_of("a", EVENING, first=7))
    assert summarise(stream, analysis=analysis.pk, span="analysis").total["days"] == 5
    stream.attributes.filter(meter="c").update(values={"tariff": "flat"})
    assert summarise(stream, analysis=analysis.pk, span="analysis").total["days"] == 10
    assert summarise(stream, analysis=analysis.pk).total["days"] == 23


def test_recent_days_end_at_the_newest_that_is_not_a_stray():
    stream = new_stream()
    send(stream, *days_of("a", *[EVENING] * 40), *days_of("test", EVENING, first=300))
    assert recent(stream) == Scope()
    LiveModel.objects.create(stream=stream, clock=from_date(on(33)))
    assert recent(stream) == Scope(on(39) - timedelta(13), on(39))


def test_a_big_report_is_left_to_a_worker_while_the_last_is_served(stream, monkeypatch):
    monkeypatch.setattr(cache, "QUICK_VALUES", 1000)
    report = ShapesReport(stream, ReportFilter(first=on(1)))
    answer = obtain(report)
    assert (answer.found, answer.current, answer.error) == (False, False, "")
    jobs.run_waiting("jobs")
    assert obtain(report).current
    made = report.stored
    send(stream, *days_of("a", NIGHT, first=9))
    answer = obtain(report := ShapesReport(stream, report.filter))
    assert (report.stored, answer.current) == (made, False)


def test_a_workers_failure_reaches_the_page(stream, monkeypatch):
    monkeypatch.setattr(cache, "QUICK_VALUES", 1000)
    stream.blocks.update(version=99)
    obtain(order := ShapesReport(stream))
    jobs.run_waiting("jobs")
    assert "format 99" in obtain(order).error


def test_outdated_reports_do_not_push_out_current_ones(stream, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_OUTDATED", 2)
    monkeypatch.setattr(cache, "KEPT_CURRENT", 3)
    monday = summarise(stream, last=on(0)).stored
    for day in range(7, 12):
        send(stream, *days_of("a", EVENING, first=day))
        summarise(stream)
    assert (stream.reports.count(), monday in stream.reports.all()) == (4, True)
    for day in range(1, 5):
        summarise(stream, last=on(day))
    assert monday not in stream.reports.all()
    assert stream.reports.count() <= 5
