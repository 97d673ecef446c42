"""Files through the commands and the upload page."""

import json
import os
import re
from datetime import timedelta
from itertools import pairwise

import pytest
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from gridclust.stack.ports import free_port
from metering.importing.timeline import Timeline
from metering.models import Upload
from metering.simulation import Fleet
from tests.importing import lines, stamps, to_table, write
from tests.sending import days, new_stream
from tests.tables import EXPECTED, LAYOUTS, parquet, text
from tests.uploading import address, press
from workers import jobs
from workers.tasks import imports

KWH = round(sum(row[-1] for row in EXPECTED), 3)
UNCLEAR = lines(
    "meter,start,value", *(f"<b>a,{t},{t.hour or 'x'}" for t in stamps("2025-05-12", 48))
)


def test_importfile_prints_a_receipt(db, tmp_path, capsys):
    stream, file = new_stream(), write(tmp_path, UNCLEAR).path
    with pytest.raises(CommandError, match=r"home\.csv: .* unit .*--unit"):
        call_command("importfile", stream.name, file)
    call_command("importfile", stream.name, file, "--unit=wh", "--dry-run")
    printed = capsys.readouterr().out
    assert "48 values read = 46 new + 0 duplicate + 0 corrected + 0 blank + 2 rejected" in printed
    assert "Rejected: home.csv, line 26" in printed
    assert days(stream) == {}
    call_command("importfile", stream.name, file, "--unit=Wh", "--json", f"--rejected={tmp_path}/r")
    receipt = json.loads(capsys.readouterr().out)
    assert (receipt["new"], receipt["import_kwh"], len(days(stream))) == (46, 0.552, 2)
    assert len((tmp_path / "r").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["importfile", "missing.csv"], "missing.csv: There is no such file"),
        (["importfile", "future.csv"], "No reading could be used.*line 2.*future"),
        (["importfile", "good.csv", "--rejected=good.csv"], "would overwrite"),
        (["replay", "good.csv"], "No connection to .* Is `gridclust up` running"),
    ],
)
def test_a_command_that_fails_says_why(db, tmp_path, monkeypatch, settings, arguments, message):
    settings.SITE_URL = f"http://127.0.0.1:{free_port()}"
    monkeypatch.chdir(tmp_path)
    write(tmp_path, text(LAYOUTS["long"]), "good.csv")
    write(tmp_path, "start,minutes,kWh\n2099-01-01 00:00,60,1\n", "future.csv")
    stream = new_stream()
    with pytest.raises(CommandError, match=message):
        call_command(arguments[0], stream.name, *arguments[1:])
    assert not stream.tokens.exists()


def test_frames_of_a_replay_follow_the_clock_and_lose_nothing(tmp_path):
    day = Fleet(20).readings(timezone.now().date())
    with (tmp_path / "scratch").open("w+b") as scratch:
        timeline = Timeline(scratch)
        for part in (day[480:], day[:480]):
            timeline.add("file", part)
        frames = [to_table(frame) for frame in timeline.frames(100)]
    assert max(map(len, frames)) <= 100
    assert all(a["start"].max() <= b["start"].min() for a, b in pairwise(frames))
    sent = sorted(row[:-1] for frame in frames for row in frame.rows())
    assert sent == sorted(row[:-1] for row in to_table(day).rows())


def test_replay_reaches_meter_days_through_the_socket_and_may_be_repeated(stack, tmp_path):
    stack.create_stream("replayed", "UTC")
    file = str(write(tmp_path, parquet(LAYOUTS["days"]), "days.parquet").path)
    for options in ([], ["--rate", "200"]):
        assert (
            json.loads(stack.run("replay", "replayed", file, "--json", *options))["accepted"] == 96
        )
        status = stack.wait_until_idle("replayed")
        assert (status["readings"], status["days"], status["clustered"]) == (96, 4, 4)
        assert status["import_kwh"] == pytest.approx(KWH)


def test_an_upload_is_asked_about_previewed_and_then_stored(stack, admin_page, tmp_path):
    page = admin_page
    stack.create_stream("uploaded", "UTC")
    page.goto(f"{stack.url}/streams/uploaded/import/")
    page.set_input_files("[name=files]", write(tmp_path, UNCLEAR).path)
    page.get_by_role("button", name="Preview", exact=True).click()
    page.select_option(".question [name=unit]", "kWh")
    page.get_by_role("button", name="Preview again").click()
    expect(page.locator("#preview .legendtext")).to_have_text("<b>a import")
    assert stack.status("uploaded")["readings"] == 0
    page.click("#store")
    expect(page.locator("h1 .badge")).to_have_text("Stored")
    expect(page.locator("#balance")).to_have_text(
        re.compile(r"New46\s.*Rejected2\s+Values read48", re.S)
    )
    assert stack.status("uploaded")["import_kwh"] == 552
    with page.expect_download() as download:
        page.get_by_text("Download them all").click()
    assert "home.csv,26,1," in download.value.path().read_text()


@pytest.fixture
def upload(admin_client):
    stream, file = new_stream(), SimpleUploadedFile("a.csv", text(LAYOUTS["long"]).encode())
    admin_client.post(reverse("import", args=[stream.name]), {"files": [file]})
    return stream.uploads.get()


def test_nothing_is_stored_before_its_preview_or_twice(admin_client, upload):
    press(admin_client, upload, "store")
    assert days(upload.stream) == {}
    for _ in range(2):
        press(admin_client, upload, "store")
    assert "Already stored" in press(admin_client, upload, "discard")
    upload.refresh_from_db()
    assert (upload.state, upload.receipt["new"], len(days(upload.stream))) == ("stored", 96, 4)
    assert not upload.file_path(0).exists()


def test_a_worker_that_dies_while_storing_leaves_the_job_to_the_sweep(
    upload, monkeypatch, settings
):
    def die(*_):
        raise SystemExit

    settings.WORKER_TIMEOUT_SECONDS = 0
    jobs.run_waiting("jobs")
    Upload.objects.update(state="storing")
    imports.nudge(upload)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Upload, "save", die)
        jobs.run_waiting("jobs")
    assert days(upload.stream) == {}
    jobs.sweep()
    jobs.run_waiting("jobs")
    upload.refresh_from_db()
    assert (upload.state, upload.receipt["new"]) == ("stored", 96)


def test_an_upload_that_keeps_killing_workers_is_given_up(upload):
    upload.stream.jobs.update(attempts=jobs.MAX_ATTEMPTS)
    jobs.run_waiting("jobs")
    upload.refresh_from_db()
    assert (upload.state, upload.error[:18]) == ("refused", "The worker stopped")


def test_an_abandoned_upload_is_removed_with_its_files(upload):
    Upload.objects.update(state="previewed", created_at=timezone.now() - timedelta(days=8))
    os.utime(upload.folder, (0, 0))
    cache.delete("uploads:tidied")
    imports.sweep()
    assert not Upload.objects.exists()
    assert not upload.folder.exists()


def test_attributes_are_previewed_before_they_are_stored(admin_client):
    stream, file = new_stream(), SimpleUploadedFile("a.csv", b"meter,tariff\n007,night\n")
    admin_client.post(reverse("import-attributes", args=[stream.name]), {"file": file})
    jobs.run_waiting("jobs")
    upload = stream.uploads.get()
    assert "<td>007</td><td>night</td>" in admin_client.get(address(upload)).text
    assert not stream.attributes.exists()
    press(admin_client, upload, "store")
    assert stream.attributes.get(meter="007").values == {"tariff": "night"}
    assert [record.files for record in stream.imports.all()] == [["a.csv"]]
