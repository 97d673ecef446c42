"""Files uploaded through the page, and what a stream remembers of its imports."""

import uuid
from pathlib import Path

from django.conf import settings
from django.db import models

from metering.models.streams import Stream


class ImportSettings(models.Model):
    """The options that an import gave for files with these headings. The latest are used."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="import_settings")
    headings = models.CharField(max_length=64)  # a digest
    options = models.JSONField()
    # Null for those from version 0.1.
    record = models.ForeignKey("Import", models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Import settings of {self.stream}"


class KeptLayout(models.Model):
    """A layout under a name. It reads those of the stream's files that fit it."""

    MAX_NAME = 64

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="layouts")
    name = models.CharField(max_length=MAX_NAME)
    layout = models.JSONField()
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["stream", "name"], name="layout_name")]

    def __str__(self) -> str:
        return self.name


class Upload(models.Model):
    """Files on their way from the page into a stream, and then their receipt."""

    class State(models.TextChoices):
        CHECKING = "checking", "Checking"
        UNCLEAR = "unclear", "Needs an answer"
        PREVIEWED = "previewed", "Ready to store"
        STORING = "storing", "Storing"
        STORED = "stored", "Stored"
        REFUSED = "refused", "Refused"

    BUSY = (State.CHECKING, State.STORING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="uploads")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    names = models.JSONField(default=list)  # of the files, which are kept under their numbers
    of_attributes = models.BooleanField(default=False)  # rather than of readings
    options = models.JSONField(default=dict)
    layouts = models.JSONField(default=dict)  # as set on the page, by their headings' signature
    revision = models.IntegerField(default=0)  # counts the previews, so that Store can name one
    state = models.CharField(max_length=10, choices=State, default=State.CHECKING)
    attempts = models.SmallIntegerField(default=0)  # at the present state
    error = models.TextField(blank=True)
    questions = models.JSONField(default=dict)  # what is open, by the option that settles it
    receipt = models.JSONField(null=True)
    preview = models.JSONField(default=list)  # curves of the first days
    samples = models.JSONField(default=list)  # each kind of table: its first rows and its layout

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        more = f" and {len(self.names) - 1} more" if len(self.names) > 1 else ""
        return f"{self.names[0]}{more}"

    @property
    def folder(self) -> Path:
        return settings.UPLOAD_DIR / f"upload-{self.pk}"

    @property
    def rejects_path(self) -> Path:
        return self.folder / "rejected.csv"

    def file_path(self, number: int) -> Path:
        return self.folder / f"file-{number}"
