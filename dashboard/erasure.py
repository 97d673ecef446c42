"""Deleting a meter, and all that is kept about it."""

import shutil

from django.db import transaction
from django.http import HttpRequest

from dashboard.access import record
from metering.models import Stream, Upload
from reports.worklist import entries
from workers.tasks.live import nudge


def knows_meter(stream: Stream, name: str) -> bool:
    about = (stream.attributes, stream.entries)
    return stream.meters.filter(name=name).exists() or any(
        each.filter(meter=name).exists() for each in about
    )


def delete_meter(request: HttpRequest | None, stream: Stream, name: str) -> bool:
    """Say whether the stream held anything about it."""
    from metering.correcting import forget_meter

    had_readings = forget_meter(stream, name)
    if not (entries.forget_meter(stream, name) or had_readings):
        return False
    stream.reports.all().delete()  # these two hold figures for each meter
    stream.partial_sums.all().delete()
    _erase_from_uploads(stream, name)
    record(request, stream, "deleted", f"meter {name}")
    nudge(stream.pk)
    return True


@transaction.atomic
def _erase_from_uploads(stream: Stream, name: str) -> None:
    """A stored upload keeps only its preview. Another's files may hold any meter, so they go."""
    for upload in stream.uploads.select_for_update():
        if upload.state != Upload.State.STORED and upload.folder.is_dir():
            shutil.rmtree(upload.folder)
            upload.state, upload.receipt, upload.questions = Upload.State.REFUSED, None, {}
            upload.error = "A meter has since been deleted, and these files with it. Upload again."
            upload.preview = []
        upload.samples, upload.layouts = [], {}
        if upload.of_attributes and upload.receipt:
            upload.receipt["rows"] = [row for row in upload.receipt["rows"] if row[0] != name]
        upload.preview = [c for c in upload.preview if not c["name"].startswith(f"{name} ")]
        upload.save()
