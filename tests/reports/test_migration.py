"""Scoring two periods against a finished analysis."""

from dataclasses import replace

import numpy as np
import pytest

from clustering.analyses import scores
from clustering.scope import Scope
from clustering.shapes import ShapeSet
from metering.correcting import forget_meter
from metering.store.reading import meter_days, meter_names
from reports.migration import Migration, Standing, halves, migration
from tests.analysing import analyse, days_of, on, small_fleet
from tests.sending import EVENING, MORNING, new_stream, send

pytestmark = pytest.mark.django_db(transaction=True)

THIS_WEEK, NEXT_WEEK = (on(0), on(6)), (on(7), on(13))


def moves(analysis, before=THIS_WEEK, after=NEXT_WEEK):
    """Each meter's states: 1 is the evening shape, 2 the morning one and 0 no data."""
    found = migration(ShapeSet.load(analysis.stream, analysis), before, after)
    names = meter_names(analysis.stream)
    states = zip(found.meters, found.before.state, found.after.state, strict=True)
    return {names[meter]: (before, after) for meter, before, after in states}


def test_days_that_came_after_the_analysis_are_scored_and_no_data_is_a_state():
    analysis = analyse(stream := small_fleet())
    send(
        stream,
        *days_of("a", EVENING, first=7),
        *days_of("b", MORNING, EVENING, MORNING, first=7),
        *days_of("new", MORNING, first=13),
    )
    assert moves(analysis) == {"a": (1, 1), "b": (1, 2), "c": (2, 0), "dead": (0, 0), "new": (0, 2)}
    found = migration(ShapeSet.load(stream, analysis), THIS_WEEK, NEXT_WEEK)
    assert found.matrix.tolist() == [[1, 0, 1], [0, 1, 1], [1, 0, 0]]
    [row] = found.rows(1, 2)
    assert (found.after.days[row], found.after.share[row]) == (3, pytest.approx(2 / 3))


def test_corrections_and_deleted_meters_show():
    analysis = analyse(stream := small_fleet())
    assert moves(analysis)["a"] == (1, 0)
    send(stream, *days_of("a", *[MORNING] * 4))
    forget_meter(stream, "c")
    assert moves(analysis) == {"a": (2, 0), "b": (1, 0), "dead": (0, 0)}


def test_the_analysiss_meters_and_day_type_hold_for_both_periods():
    stream = small_fleet()
    send(stream, *days_of("a", *[MORNING] * 5, EVENING, first=7))
    scope = Scope(last=on(6), day_type="weekend", attributes={"tariff": ("flat", "night")})
    analysis = analyse(stream, scope=scope)
    found = moves(analysis)
    assert found.keys() == {"a", "c"}
    assert found["a"][0] == found["a"][1] != found["c"][0]


def test_a_finished_run_leaves_no_date_to_be_scored_for_a_page(monkeypatch):
    analysis = analyse(small_fleet(), scope=Scope(last=on(2)))
    monkeypatch.delattr(scores, "_score")
    assert moves(analysis, *halves(analysis))["c"] == moves(analysis, THIS_WEEK, THIS_WEEK)["c"]


@pytest.mark.parametrize("seed", range(3))
def test_kept_scores_equal_those_of_the_days_as_they_are_now(monkeypatch, seed):
    monkeypatch.setattr(scores, "BLOCKS_AT_ONCE", 3)
    rng, stream = np.random.default_rng(seed), new_stream()

    def send_random_days(count):
        cells = rng.choice(150 * 8, count, replace=False).tolist()
        curves = (rng.random((count, 24)) * (rng.random((count, 1)) > 0.1)).tolist()
        pairs = zip(cells, curves, strict=True)
        send(stream, *(days_of(f"m{cell // 8}", kwh, first=cell % 8)[0] for cell, kwh in pairs))

    send_random_days(300)
    shapes = ShapeSet.load(stream, analyse(stream, clusters=5, scope=Scope(first=on(seed))))
    send_random_days(5)
    meters = np.arange(stream.meters.count())
    counts = scores.count_days(shapes, Scope(), meters)
    for meter in meters.tolist():
        days = meter_days(stream, meter, "profile")
        positions = shapes.score(days.kw[days.ready])[0]
        assert counts[meter].tolist() == np.bincount(positions, minlength=5).tolist()


def test_the_analysiss_months_apply_unless_every_month_is_asked_for():
    stream = small_fleet()
    send(stream, *days_of("a", *[MORNING] * 7, first=7))
    analysis = analyse(stream, scope=Scope(months=(1,)))
    assert moves(analysis)["a"] == (1, 0)
    found = migration(ShapeSet.load(stream, analysis), THIS_WEEK, NEXT_WEEK, every_month=True)
    assert found.matrix[1, 2] == 1


def test_moves_by_chance_are_those_of_shuffled_days():
    """Of four days, two of each shape, a third of the deals are pure and the rest tie."""
    before = Standing.of(np.array([[2, 0]] * 300 + [[5, 0], [0, 0]]))
    after = Standing.of(np.array([[0, 2]] * 300 + [[9, 0], [1, 1]]))
    found = Migration(np.arange(302), before, after, 3, overlap=False)
    assert found.moved_by_chance() == pytest.approx(100, abs=4)
    assert replace(found, overlap=True).moved_by_chance() is None
