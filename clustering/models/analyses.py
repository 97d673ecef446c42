"""An offline run on a stream's stored days."""

from django.db import models

from metering.models import Stream


class Analysis(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="analyses")
    name = models.CharField(max_length=100, blank=True)
    scope = models.JSONField(default=dict, blank=True)  # Scope.to_json()
    normalisation = models.CharField(
        max_length=8, choices=Stream.Normalisation, default=Stream.Normalisation.SUM.value
    )
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED.value)

    class Meta:
        verbose_name_plural = "analyses"

    def __str__(self) -> str:
        return self.name or f"Analysis {self.pk}"
