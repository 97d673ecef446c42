"""Checks and stores uploaded files."""

import shutil
import time
from dataclasses import asdict, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.cache import cache
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from metering.importing.formats.layout import Layout, Sample
from metering.importing.formats.options import AmbiguousError, FormatError, Options, without_flags
from metering.ingest.inbox import allow_pauses
from metering.models import Upload
from workers.jobs import Progress, job
from workers.messages import best_effort
from workers.tasks import live

if TYPE_CHECKING:
    from metering.readings import Readings

KEEP_FILES_FOR = timedelta(days=7)
MAX_SAMPLES = 20
RECALLED = "This was the answer for the last file with these headings. Is it right for this one?"


def nudge(upload: Upload) -> None:
    process.enqueue(upload.stream_id, upload.pk)


def _busy() -> QuerySet[Upload]:
    return Upload.objects.filter(state__in=Upload.BUSY)


def _refuse(message: str, upload_id: str) -> None:
    refused: dict[str, object] = {"state": Upload.State.REFUSED, "receipt": None, "questions": {}}
    _busy().filter(pk=upload_id).update(error=message, **refused)


@job("jobs", pending=_busy, on_failure=_refuse)
def process(progress: Progress, upload_id: str) -> None:
    """Readings and receipt commit together, so a killed worker leaves the job to do again."""
    with transaction.atomic():
        if not (upload := _busy().select_for_update().filter(pk=upload_id).first()):
            return
        allow_pauses()
        shown, storing = _outcome(upload), upload.state == Upload.State.STORING
        with transaction.atomic():
            _attempt(upload, progress)
            if storing and upload.state == Upload.State.STORED and _outcome(upload) != shown:
                transaction.set_rollback(True)
                upload.state = Upload.State.PREVIEWED
                upload.error = "The stream has changed since the preview, so nothing was stored."
                upload.receipt = {**(upload.receipt or {}), "dry_run": True, "id": None}
        if upload.state == Upload.State.STORED:  # the file's cells go with the file
            upload.samples = [s | {"above": [], "rows": [], "cells": {}} for s in upload.samples]
            upload.layouts = {}
        upload.revision += 1
        upload.save()
    live.nudge(upload.stream_id)  # also after a dry run, which held up any frames
    if upload.state == Upload.State.STORED:
        for number in range(len(upload.names)):
            upload.file_path(number).unlink(missing_ok=True)


def _outcome(upload: Upload) -> list:
    """What must be the same when files are stored as it was in their preview."""
    receipt = upload.receipt or {}
    figures = ("read", "meters", "first_day", "last_day", "corrected", "removed")
    energy = (f"{channel}_kwh" for channel in ("import", "export", "generation"))
    layouts = [sample["layout"] for sample in upload.samples]
    return [*map(receipt.get, (*figures, *energy)), layouts]


def _attempt(upload: Upload, progress: Progress) -> None:
    dry_run = upload.state == Upload.State.CHECKING
    upload.state = Upload.State.PREVIEWED if dry_run else Upload.State.STORED
    upload.receipt, upload.error, upload.questions = None, "", {}
    upload.preview, upload.samples = [], []
    try:
        if not upload.folder.is_dir():
            raise FormatError(f"Files are kept for {KEEP_FILES_FOR.days} days. Upload these again.")
        if upload.of_attributes:
            _import_attributes(upload, dry_run=dry_run)
        else:
            _import_readings(upload, progress, dry_run=dry_run)
    except FormatError as error:
        upload.state, upload.error = Upload.State.REFUSED, without_flags(str(error))
        if isinstance(error, AmbiguousError):
            upload.state, upload.error = Upload.State.UNCLEAR, error.file
            upload.questions = error.questions
        if receipt := getattr(error, "receipt", None):
            upload.receipt = receipt.as_json()
        if sample := error.sample:
            others = (each for each in upload.samples if each["signature"] != sample.signature)
            upload.samples = [sample.as_json(), *others]
    for shown in upload.samples:
        if shown["recalled"] and upload.state != Upload.State.REFUSED:
            upload.questions = dict.fromkeys(shown["recalled"], RECALLED) | upload.questions
            upload.state, upload.error = Upload.State.UNCLEAR, upload.error or shown["file"]


def _uploader(upload: Upload) -> str:
    return upload.user.get_username() if upload.user else ""


def _import_attributes(upload: Upload, *, dry_run: bool) -> None:
    from metering.importing.attributes import import_attributes
    from metering.importing.formats.sources import Source

    source = Source(upload.names[0], upload.file_path(0))
    column = upload.options.get("meter_column", "")
    receipt = import_attributes(upload.stream, source, column, _uploader(upload), dry_run=dry_run)
    upload.receipt = asdict(receipt)


def _import_readings(upload: Upload, progress: Progress, *, dry_run: bool) -> None:
    from metering.importing.formats.sources import Source
    from metering.importing.preview import first_days
    from metering.importing.storing import import_files

    def watch(readings: "Readings") -> None:
        upload.preview = upload.preview or first_days(readings, upload.stream.zone)

    def sampled(sample: Sample | None) -> None:
        seen = [each["signature"] for each in upload.samples]
        if sample and sample.signature not in seen and len(seen) < MAX_SAMPLES:
            upload.samples.append(sample.as_json())

    layouts = tuple(map(Layout.from_json, upload.layouts.values()))
    with upload.rejects_path.open("w", newline="", encoding="utf-8-sig") as rejects:
        receipt = import_files(
            upload.stream,
            [Source(name, upload.file_path(number)) for number, name in enumerate(upload.names)],
            replace(Options.of(upload.options), layouts=layouts),
            dry_run=dry_run,
            rejects=rejects,
            progress=progress,
            watch=watch,
            sampled=sampled,
            who=_uploader(upload),
            upload=upload,
            recall=dry_run and not upload.revision,  # from then on, the form holds the answers
        )
    upload.receipt = receipt.as_json()
    if receipt.failed:
        raise FormatError("No reading could be used.")


def sweep() -> None:
    """Now and then, remove files that nobody will use."""
    with best_effort():
        if cache.add("uploads:tidied", True, 3600):
            _tidy()


def _tidy() -> None:
    """Remove abandoned uploads, and what killed imports and deleted streams left on disk."""
    limit = timezone.now() - KEEP_FILES_FOR
    done = (Upload.State.STORED, *Upload.BUSY)
    Upload.objects.filter(created_at__lt=limit).exclude(state__in=done).delete()
    kept = {Upload(pk=pk).folder for pk in Upload.objects.values_list("pk", flat=True)}
    for pattern in ("upload-*", "scratch-*"):
        for folder in set(settings.UPLOAD_DIR.glob(pattern)) - kept:
            if folder.stat().st_mtime < time.time() - 86_400:
                shutil.rmtree(folder, ignore_errors=True)
