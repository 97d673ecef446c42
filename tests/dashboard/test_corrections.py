"""Undoing imports and withholding readings, as people do it: by command and from the pages."""

import io
import json

import polars as pl
import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse
from playwright.sync_api import expect
from pytest import approx

from clustering.live.status import stream_status
from dashboard.access import Role
from metering.correcting import forget_meter
from metering.importing.formats.options import AmbiguousError, FormatError
from tests.access import client_for
from tests.importing import lines, stamps, store, write
from tests.sending import days, learn_all, new_stream, reading, send
from workers import jobs

TOTALS = ("readings", "import_kwh", "export_kwh", "meters", "days", "withheld", "excluded")


def command(*words):
    call_command(*map(str, words), stdout=(printed := io.StringIO()))
    return printed.getvalue()


def day_of(meter, kwh):
    return [f"{meter},{hour},{kwh}" for hour in stamps("2025-05-12", 24)]


def import_rows(stream, folder, *rows):
    file = write(folder, lines("meter,start,kWh", *rows)).path
    return json.loads(command("importfile", stream, file, "--json"))["id"]


def totals(stream):
    status = stream_status(stream)
    return {name: status[name] for name in TOTALS}


def table(stream, name, ending="csv", **query):
    address = reverse("api-file", args=[stream.name, name, ending])
    return b"".join(client_for(stream, Role.VIEWER).get(address, query).streaming_content)


def test_an_undo_restores_what_was_overwritten_and_leaves_what_came_later(db, tmp_path):
    stream = new_stream()
    import_rows(stream, tmp_path, *day_of("a", 1))
    wrong = import_rows(stream, tmp_path, *day_of("a", 10), *day_of("b", 10), *day_of("c", 10))
    send(
        stream,
        reading("2025-05-12T03:00", 10, meter="a"),
        reading("2025-05-12", [10] * 24, meter="c"),
    )
    learn_all(stream)
    before = totals(stream)
    assert "-1 meter, -1 day, -24 readings, import -447.000 kWh" in command(
        "undo", stream, wrong, "--dry-run"
    )
    assert totals(stream) == before

    command("undo", stream, wrong)
    assert not stream_status(stream)["idle"]
    learn_all(stream)
    assert {meter: day["import_kwh"] for (meter, _), day in days(stream).items()} == {
        "a": 33,
        "c": 240,
    }
    assert (stream_status(stream)["learned"], stream.meters.count()) == (2, 2)
    listed = json.loads(command("imports", stream, "--json"))
    assert [(i["undone"], i["files"], i["receipt"]["corrected"]) for i in listed] == [
        (True, ["home.csv"], 24),
        (False, ["home.csv"], 0),
    ]
    assert stream.audit_trail.filter(action="undid").count() == 1
    with pytest.raises(CommandError, match="was undone on"):
        command("undo", stream, wrong)
    with pytest.raises(CommandError, match="has no import"):
        command("undo", new_stream(), listed[1]["id"])


def test_an_undo_takes_back_the_answers_that_its_import_left_for_later_files(db):
    def file(day):
        return lines("start,value", f"2025-05-{day} 10:00,500", f"2025-05-{day} 11:00,500")

    stream = new_stream()
    right, wrong = store(stream, file(12), unit="Wh"), store(stream, file(13), unit="kWh")
    command("undo", stream, wrong.id)
    assert store(stream, file(13)).import_kwh == 1
    command("undo", stream, right.id)
    with pytest.raises(AmbiguousError, match="--unit"):
        store(stream, file(14))


def test_no_result_is_kept_that_lists_meters_which_an_undo_took_away(db, tmp_path):
    stream = new_stream()
    import_rows(stream, tmp_path, *day_of("a", 1))
    wrong = import_rows(stream, tmp_path, *day_of("b", -1))
    table(stream, "exceptions")
    assert stream.reports.exists()
    command("undo", stream, wrong)
    assert not stream.reports.exists()


def test_imports_of_attributes_are_undone_in_any_order(db, tmp_path):
    stream = new_stream()
    for rows in ("a,flat,F1\nb,flat,F1", "a,night,\nc,night,F2", "a,night,F3"):
        command("importattributes", stream, write(tmp_path, f"meter,tariff,feeder\n{rows}\n").path)
    third, second, _ = stream.imports.values_list("pk", flat=True)
    first_file = {"tariff": "flat", "feeder": "F1"}
    for undone, a in ((second, {"tariff": "night", "feeder": "F3"}), (third, first_file)):
        command("undo", stream, undone)
        assert dict(stream.attributes.values_list("meter", "values")) == {"a": a, "b": first_file}
    forget_meter(stream, "b")
    assert [edit.meter for edit in stream.imports.last().edits.all()] == ["a"]


def test_a_span_is_withheld_and_released_by_dates_or_times(db):
    stream = new_stream("Europe/Zurich")
    send(stream, reading("2025-05-12", [1] * 72))
    whole = totals(stream)
    command("withhold", stream, "m", "--from=2025-05-13", "--to=2025-05-13", "--reason=wrong CT")
    command("withhold", stream, "m", "--from=2025-05-12T08:00Z", "--to=2025-05-12T11:00")
    assert [day["import_kwh"] for day in days(stream).values()] == [23, 0, 24]
    rows = pl.read_csv(table(stream, "withheld"))
    assert (len(rows), rows["start"][0]) == (25, "2025-05-12T10:00:00+02:00")
    assert rows["reason"][1].startswith("wrong CT (")
    send(stream, reading("2025-05-13", [1, 2]))  # a resend, and a correction
    assert days(stream)["m", "2025-05-13"]["import_kwh"] == 2
    send(stream, reading("2025-05-13T01:00", 1))
    command("release", stream, "m")
    assert totals(stream) == whole


def test_a_meter_that_is_withheld_stays_so_as_it_goes_on_sending(db):
    stream = new_stream()
    send(stream, reading("2025-05-12", [1] * 24))
    assert "withheld as they arrive" in command("withhold", stream, "m")
    send(stream, reading("2025-05-13", [1] * 24))
    assert (totals(stream)["import_kwh"], totals(stream)["withheld"]) == (0, 48)
    command("release", stream, "m", "--from=2025-05-13T12:00")
    send(stream, reading("2025-05-14", [1] * 24))
    assert (totals(stream)["import_kwh"], totals(stream)["withheld"]) == (36, 36)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["other"], "no readings of meter 'other'"),
        (["m", "--from=13/05/2025"], "'13/05/2025' is not a date"),
        (["m", "--from=2025-05-14", "--to=2025-05-12"], "must end after it starts"),
    ],
)
def test_a_withholding_that_cannot_be_meant_is_refused(db, words, message):
    send(stream := new_stream(), reading("2025-05-12", 1))
    with pytest.raises(CommandError, match=message):
        command("withhold", stream, *words)
    assert not stream.decisions.exists()


def test_exported_readings_import_unchanged(db, tmp_path):
    first, second = new_stream("Europe/Zurich"), new_stream("Europe/Zurich")
    send(
        first, reading("2025-10-26", [n / 7 for n in range(100)], 15, meter="00420", register="E1")
    )
    send(first, reading("2025-10-01T00:00Z", 900, 31 * 1440), reading("2025-10-09", [1e-7, -2.5]))
    send(first, reading("2025-10-09", [0.5] * 3, 30, channel="export", estimated=True))
    file = write(tmp_path, exported := table(first, "readings")).path
    again = json.loads(command("importfile", first, file, "--json"))
    assert (again["duplicate"], again["read"]) == (106, 106), (
        again["interpretation"],
        again["warnings"],
        exported[:300],
    )
    receipt = json.loads(command("importfile", second, file, "--json"))
    assert (table(second, "readings"), totals(second)) == (exported, totals(first))
    assert receipt["import_kwh"] == approx(totals(first)["import_kwh"])
    assert len(pl.read_csv(table(first, "readings", meter="00420"))) == 100


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_exports_names_and_values_are_not_interpreted_when_it_is_imported(db, tmp_path, ending):
    first, second = new_stream("Europe/Dublin"), new_stream("Europe/Dublin")
    meters, rising = ["+4179", " a", "a", "'b", "1.2E+11", "x,y", "Total"], [100, 101, 102, 103]
    registers = ["", "+A", "-A", "1.8.1", "Q1", "total"]
    send(first, *(reading("1969-12-31", rising, meter=meter) for meter in meters))
    send(first, *(reading("2025-05-12", rising, register=register) for register in registers))
    file = write(tmp_path, table(first, "readings", ending, bom="on"), f"saved.{ending}").path
    again = json.loads(command("importfile", first, file, "--json"))
    assert again["duplicate"] == again["read"] == 52
    command("importfile", second, file)
    assert table(second, "readings") == table(first, "readings")
    assert days(second).keys() == days(first).keys()


def test_an_export_that_was_edited_is_not_misread(db):
    heading, row = "meter,start,minutes,kwh,channel,register,estimated", "m,{},60,{},import,,false"
    rows = [row.format(f"{hour.isoformat()}+00:00", 1) for hour in stamps("2025-05-12", 400)]
    later = "2025-06-12T00:00:00+00:00"
    damaged = [row.format(later, "1,5"), row.format("soon", 1), "", row.format(later, "")]
    receipt = store(new_stream(), lines(heading, *rows, *damaged))
    assert (receipt.new, receipt.rejected, receipt.blank) == (400, 2, 1)
    assert store(new_stream(), lines(heading, row.format("2025-05-12 10:00", 2))).import_kwh == 2
    with pytest.raises(FormatError, match="contradicts --unit"):
        store(new_stream(), lines(heading, *rows), unit="Wh")


def test_the_page_undoes_only_after_showing_the_effect_and_only_once(db, tmp_path):
    stream = new_stream()
    client = client_for(stream, Role.ANALYST)
    address = reverse(
        "import-record", args=[stream.name, import_rows(stream, tmp_path, *day_of("a", 1))]
    )
    for action, readings in (("undo", 24), ("preview", 24), ("undo", 0), ("undo", 0)):
        client.post(address, {"action": action})
        jobs.run_waiting("jobs")
        assert totals(stream)["readings"] == readings
    assert f"by {client.user}: -1 meter" in client.get(address).text
    assert stream.audit_trail.filter(action="undid").count() == 1


def test_a_reading_is_withheld_and_its_import_undone_in_the_browser(stack, admin_page, tmp_path):
    page, rows = admin_page, day_of("<b>a", 1)
    stack.create_stream("corrected")
    stack.run("importfile", "corrected", write(tmp_path, lines("meter,start,kWh", *rows)).path)
    page.goto(f"{stack.url}/streams/corrected/meter/?id=<b>a")
    page.get_by_role("button", name="Readings, and withholding").click()
    for hour in ("03:00", "05:00"):
        page.get_by_label(f"Choose the reading of {hour}").check()
    page.fill("[name=reason]", "<i>a test")
    page.get_by_role("button", name="Withhold", exact=True).click()
    expect(page.locator("#withheld")).to_have_text("3")
    expect(page.locator("#decisions")).to_contain_text("until 2025-05-12 06:00<i>a test")
    assert stack.status("corrected")["import_kwh"] == 21
    page.goto(f"{stack.url}/streams/corrected/")
    expect(page.locator("#withheld:visible")).to_contain_text("3 readings")
    page.go_back()

    page.locator("#readings a").first.click()
    page.get_by_role("button", name="Undo import").click()
    expect(page.locator("#undo")).to_contain_text("Import -21.000 kWh")
    page.get_by_role("button", name="Undo the import").click()
    expect(page.locator("#undone")).to_contain_text("by admin")
    status = stack.wait_until_idle("corrected")
    assert (status["meters"], status["withheld"], status["days"]) == (0, 0, 0)
