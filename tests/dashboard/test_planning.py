"""The pages of segments, groups and targets, and the report to hand on."""

import io
import re
from datetime import date, timedelta

import pytest
from django.core.management import CommandError, call_command

from dashboard import demo
from dashboard.access import Role
from metering.ingest import inbox
from metering.simulation import Fleet, temperature_c
from metering.store.merge import merge
from reports import cache
from reports.simulated_tariffs import add_simulated_tariffs
from reports.weather import temperatures
from tests.access import client_for
from tests.analysing import analyse, on, small_fleet
from tests.reporting import give_shapes, rows
from tests.sending import EVENING, MORNING, new_stream, reading, send
from workers import jobs

pytestmark = pytest.mark.django_db
PAGES = ("segments/", "groups/", "groups/?by=segment", "targets/", "report/", "report.html")


def written(stream, *settings):
    call_command(
        "report", stream.name, *(f"--set={s}" for s in settings), stdout=(out := io.StringIO())
    )
    return out.getvalue()


def test_the_demos_report_has_every_section_and_names_meters_only_if_asked():
    stream, fleet = give_shapes(new_stream(), EVENING, MORNING), Fleet(40, minutes=60)
    dates = [date(2024, 1, 1) + timedelta(day) for day in range(0, 200, 4)]
    with inbox.importing(stream):
        merge(stream, *map(fleet.readings, dates))
    temperatures.store(stream, ((day, temperature_c(day)) for day in dates))
    add_simulated_tariffs(stream)
    demo.add_attributes(stream, fleet)
    demo.find_segments(stream)
    jobs.run_waiting("analyses")

    text = written(stream, "by=attribute.feeder", "title=<script>")
    assert text.count("<h2>") == 8
    assert "revenue-neutral" in text
    assert (
        f"{max(row['peak_kw'] for row in rows(stream, 'groups', by='attribute.feeder')):.1f}"
        in text
    )
    assert not re.search(r'SIM\d|<script|\bnan\b|src=|https?:|href="(?!data:)', text)
    assert rows(stream, "targets")[0]["meter"] in written(stream, "ids=on")
    assert "SIM0" not in written(stream, "ids=off")

    for attributes in stream.attributes.all():
        attributes.values["address"] = f"House of {attributes.meter}"
        attributes.save()
    for setting, cause in [
        ("by=attribute.address", "needs `ids`"),
        ("ids=no!", "on or off"),
        ("id=on", "Not known"),
    ]:
        with pytest.raises(CommandError, match=cause):
            written(stream, setting)


@pytest.mark.parametrize("state", ["empty", "one reading", "monthly totals", "fleet"])
def test_the_pages_open_whatever_the_stream_holds(state):
    stream = small_fleet() if state == "fleet" else new_stream()
    if state in ("one reading", "monthly totals"):
        send(stream, reading(f"{on(0)}T00:00Z", 1, 15 if state == "one reading" else 30 * 1440))
    has_segments = analyse(stream, kind="segments").has_segments
    client = client_for(stream, Role.VIEWER)
    for path in PAGES:
        refused = "segment" in path.partition("?")[2] and not has_segments
        assert client.get(f"/streams/{stream.name}/{path}").status_code == (
            400 if refused and state != "empty" else 200
        ), path
    for path in ("segments/", "groups/", "targets/") if has_segments else ():
        assert "No days" in client.get(f"/streams/{stream.name}/{path}?first=2030-01-01").text


def test_a_large_report_waits_for_its_figures(monkeypatch):
    monkeypatch.setattr(cache, "QUICK_VALUES", 0)
    client = client_for(stream := small_fleet(), Role.VIEWER)
    address = f"/streams/{stream.name}/report.html?save=on&attribute.tariff=night"
    assert client.get(address).status_code == 202
    jobs.run_waiting("jobs")
    response = client.get(address)
    assert response["Content-Disposition"].startswith("attachment")
    assert "where tariff is night" in response.text
    assert "1, with 7 meter-days" in response.text


def test_a_segment_is_renamed_but_not_after_another():
    stream = small_fleet()
    run, client = analyse(stream, kind="segments"), client_for(stream, Role.ANALYST)
    first, second = (segment.name for segment in run.segments.all())
    for name, now in [("Commuters", "Commuters"), (second.upper(), "Commuters"), ("", first)]:
        client.post(f"/streams/{stream.name}/segments/{run.pk}/1/name/", {"name": name})
        assert rows(stream, "groups", by="segment")[0]["group"] == now
