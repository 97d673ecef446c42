"""Imports as a whole: conservation, large files, dry runs, memory of settings, attributes."""

import csv
import io
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from metering.importing.attributes import import_attributes
from metering.importing.formats.options import AmbiguousError, FormatError, Options
from metering.importing.storing import import_files
from tests.importing import lines, stamps, store, write
from tests.sending import days, new_stream
from tests.tables import LAYOUTS, text, workbook

pytestmark = pytest.mark.django_db

CLOCK_CHANGES = [
    ("Europe/Berlin", "2025-10-25"),
    ("America/New_York", "2025-03-08"),
    ("Australia/Adelaide", "2025-04-04"),
    ("Australia/Lord_Howe", "2025-04-04"),
    ("America/Santiago", "2025-04-05"),
    ("Asia/Kolkata", "2025-01-01"),
]


def contents(stream):
    return {
        key: (round(day["import_kwh"], 6), day["readings"], day["missing_minutes"], day["status"])
        for key, day in days(stream).items()
    }


@pytest.mark.parametrize(("zone", "first"), CLOCK_CHANGES)
def test_the_store_holds_the_same_energy_however_the_readings_are_written(zone, first):
    chance = random.Random(zone)
    step = timedelta(minutes=chance.choice([15, 30]))
    origin = datetime.fromisoformat(first).replace(tzinfo=UTC)
    starts = [origin + i * step for i in range(timedelta(days=3) // step)]
    readings = [(meter, start, chance.randrange(1, 2000)) for meter in "ab" for start in starts]

    def local(instant):
        return f"{instant.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}"

    mixed = chance.sample(readings, len(readings)) + chance.sample(readings, 50)
    levels = {"a": 9_000_000, "b": 70_000}
    register = [f"{meter},{local(origin)},{level}" for meter, level in levels.items()]
    for meter, start, wh in readings:
        levels[meter] += wh
        register.append(f"{meter},{local(start + step)},{levels[meter]}")
    writings = [
        [
            lines(
                "meter,start,minutes,Wh",
                *(f"{m},{s},{step.seconds // 60},{wh}" for m, s, wh in part),
            )
            for part in (mixed[:100], mixed[100:], mixed[50:150])
        ],
        [lines("meter,start,Wh", *(f"{m},{local(s)},{wh}" for m, s, wh in readings[::-1]))],
        [
            lines(
                "meter,end,W",
                *(f"{m},{local(s + step)},{wh * 3600 / step.seconds}" for m, s, wh in readings),
            )
        ],
        [
            lines(
                "meter,from,to,Wh",
                *(f"{m},{local(s)},{local(s + step)},{wh}" for m, s, wh in readings),
            )
        ],
        [lines("meter,time,Wh", *register)],
    ]
    results = []
    for files in writings:
        stream = new_stream(zone)
        receipt = store(stream, *files)
        assert (receipt.new, receipt.rejected, receipt.corrected) == (len(readings), 0, 0)
        results.append(contents(stream))
    assert all(result == results[0] for result in results)
    total = sum(day[0] for day in results[0].values())
    assert total == pytest.approx(sum(wh for *_, wh in readings) / 1000)


def test_a_file_sorted_on_disk_in_many_chunks_gives_the_same_as_one_in_memory(monkeypatch):
    rows = [
        f"m{m * 7 % 150},{t},{(m + t.hour) % 5}"
        for t in stamps("2025-10-26", 24)
        for m in range(150)
    ]
    file = lines("meter,start,kwh", *rows, rows[0], "m7,2025-10-26 00:00,9")
    whole, parted = new_stream("Europe/Berlin"), new_stream("Europe/Berlin")
    expected = store(whole, file)
    monkeypatch.setattr("metering.importing.formats.table.grids.BATCH_BYTES", 20_000)
    monkeypatch.setattr("metering.importing.formats.spill.IN_MEMORY_VALUES", 1_000)
    monkeypatch.setattr("metering.importing.formats.spill.CHUNK_VALUES", 1_200)
    monkeypatch.setattr("metering.importing.formats.spill.WHOLE_BLOCK_VALUES", 1_200)
    assert store(parted, file) == expected
    assert (expected.meters, expected.duplicate, expected.rejected) == (150, 1, 2)
    assert contents(parted) == contents(whole)


def test_a_dry_run_gives_the_true_receipt_and_stores_nothing():
    stream, file = new_stream(), text(LAYOUTS["long"])
    preview = store(stream, file, dry_run=True)
    assert (days(stream), stream.meters.count()) == ({}, 0)
    preview.dry_run = False
    assert store(stream, file) == preview
    assert store(stream, file).duplicate == preview.new == 96


@pytest.mark.parametrize(("ahead", "locked"), [(3, [False] * 3), (2, [False, False, True])])
def test_files_are_read_before_the_stream_is_locked(monkeypatch, tmp_path, ahead, locked):
    monkeypatch.setattr("metering.importing.accounting.FILES_AHEAD", ahead)
    stream, seen = new_stream(), {}
    sources = [write(tmp_path, text(LAYOUTS["long"]), name) for name in "abc"]
    with CaptureQueriesContext(connection) as queries:

        def report(doing, done):
            seen[doing] = any("FOR UPDATE" in query["sql"] for query in queries)

        receipt = import_files(stream, sources, Options(), progress=report)
    assert [seen[f"Reading {name}"] for name in "abc"] == locked
    assert (receipt.new, receipt.duplicate) == (96, 192)


def test_files_that_are_read_alike_are_described_once():
    file = lines("start,kWh", *(f"{hour},1" for hour in stamps("2025-05-12", 2)))
    said = store(new_stream(), file, file, file).interpretation
    assert [line for line in said if "home" in line] == ["home.csv and 2 more files:"]
    assert "a meter named after the file" in said[2]


def test_every_rejected_line_is_written_out():
    rejects = io.StringIO()
    rows = (f"{time},{'=1+1' if time.hour else 1}" for time in stamps("2025-05-12", 48))
    receipt = store(new_stream(), lines("start,kWh", *rows), rejects=rejects, allow_rejects=True)
    written = list(csv.DictReader(io.StringIO(rejects.getvalue())))
    assert (receipt.rejected, len(receipt.rejected_lines), len(written)) == (46, 20, 46)
    assert written[0] == {
        "file": "home.csv",
        "line": "3",
        "values": "1",
        "reason": "“=1+1” under “kWh” is not a number",
    }


def test_settings_are_remembered_for_files_with_the_same_headings():
    def file(day, heading="when,value"):
        return lines(heading, f"{day}/02/2025 10:00,500", f"{day}/02/2025 11:00,500")

    stream = new_stream()
    store(stream, file("01"), unit="Wh", stamp="end", date_order="day", meter="kitchen")
    receipt = store(stream, file("03"))
    assert (receipt.import_kwh, receipt.first_day) == (1, "2025-02-03")
    assert "Remembered" in receipt.interpretation[-1]
    assert ("home", "2025-02-03") in days(stream)
    for other_stream, heading in ((stream, "time,value"), (new_stream(), "when,value")):
        with pytest.raises(AmbiguousError):
            store(other_stream, file("03", heading))


def test_a_remembered_stamp_is_asked_again_when_a_file_shows_otherwise():
    stream = new_stream()
    store(stream, lines("time,kWh", "2025-02-01 10:00,1", "2025-02-01 11:00,1"), stamp="start")
    with pytest.raises(AmbiguousError, match="--stamp"):
        store(stream, lines("time,kWh", *(f"{t},1" for t in stamps("2025-02-02 01:00", 24))))


@pytest.mark.parametrize(("minutes", "why"), [(1440, "too coarse"), (15, "incomplete")])
def test_readings_that_cannot_give_a_profile_are_stored_and_say_why(minutes, why):
    rows = (f"{time},2" for time in stamps("2025-03-29", 4, minutes))
    stream = new_stream("Europe/Berlin")
    receipt = store(stream, lines("start,kWh", *rows))
    assert (receipt.new, receipt.import_kwh, why in receipt.warnings[0]) == (4, 8, True)
    assert len(days(stream)) == (4 if minutes == 1440 else 1)


def test_attributes_are_set_by_column_and_an_empty_cell_removes_one(tmp_path):
    stream = new_stream()
    store(stream, text(LAYOUTS["long"]))
    first = "Customer list\n\nTariff;Meter ID;Feeder\nnight;00420;007\nflat;420;Süd\n"
    receipt = import_attributes(stream, write(tmp_path, first.encode("cp1252")))
    assert (receipt.meters, receipt.without_readings) == (2, 1)
    later = workbook([["Nr", "Tariff", "Heating"], ["00420", None, "heat pump"]])
    import_attributes(stream, write(tmp_path, later), "nr")
    assert dict(stream.attributes.values_list("meter", "values")) == {
        "00420": {"Feeder": "007", "Heating": "heat pump"},
        "420": {"Tariff": "flat", "Feeder": "Süd"},
    }


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("colour,size\nred,1\n", "--meter-column"),
        ("meter,tariff\na,x\na,y\n", "Line 3 contradicts"),
        ("meter,tariff\na,x\n,y\n", "Line 3 has no valid meter id"),
        ("meter,tariff\na,x,y\n", "Line 2 has more cells"),
    ],
)
def test_a_faulty_attribute_file_stores_nothing(tmp_path, file, message):
    stream = new_stream()
    with pytest.raises(FormatError, match=message):
        import_attributes(stream, write(tmp_path, file))
    assert not stream.attributes.exists()


def test_a_loggers_code_for_a_gap_is_withheld_and_the_receipt_says_so():
    stream = new_stream()
    rows = [f"{hour},1" for hour in stamps("2025-05-12", 24)]
    assert not store(stream, lines("start,kWh", *rows)).warnings
    receipt = store(stream, lines("start,kWh", *rows, "2025-05-13 00:00,-9999"))
    assert (receipt.withheld, receipt.duplicate, receipt.import_kwh) == (1, 24, 24)
    assert "Withheld: 1 of the values" in receipt.warnings[0]


def test_the_receipt_of_a_file_with_its_corrected_copy_has_the_energy_that_is_stored():
    def file(kwh):
        return lines("meter,start,kWh", *(f"m,{t},{kwh}" for t in stamps("2025-05-12", 24)))

    receipt = store(new_stream(), file(1), file(2))
    assert (receipt.new, receipt.corrected, receipt.readings) == (24, 24, {"import": 24})
    assert receipt.import_kwh == receipt.effect["import_kwh"] == 48
