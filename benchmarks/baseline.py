"""The peer for storing readings: Django's `bulk_create`, with a row per reading."""

import os
import time
from datetime import UTC, datetime

import django

from metering.readings import Readings

BATCH_SIZE = 5_000


def use_stack(environment: dict[str, str]) -> None:
    """Point Django in this process at a running stack: `use_stack(stack.environment)`."""
    os.environ.clear()
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="gridclust.settings")
    django.setup()


def bulk_create_rate(readings: Readings) -> float:
    """Readings stored per second. Building the objects is not timed, and the table has no index
    but its primary key, so the peer neither parses, validates nor finds duplicates."""
    from django.db import connection, models
    from django.test.utils import isolate_apps

    with isolate_apps("metering"):

        class BaselineReading(models.Model):  # noqa: DJ008
            meter = models.TextField()
            start = models.DateTimeField()
            minutes = models.SmallIntegerField()
            kwh = models.FloatField()

            class Meta:
                app_label = "metering"

    v = readings.values
    columns = (column.tolist() for column in (v.series, v.start, v.seconds // 60, v.kwh))
    rows = [
        BaselineReading(None, readings.names[s][0], datetime.fromtimestamp(t, UTC), minutes, kwh)
        for s, t, minutes, kwh in zip(*columns, strict=True)
    ]
    with connection.schema_editor() as editor:
        editor.create_model(BaselineReading)
    began = time.perf_counter()
    BaselineReading.objects.bulk_create(rows, BATCH_SIZE)
    seconds = time.perf_counter() - began
    with connection.schema_editor() as editor:
        editor.delete_model(BaselineReading)
    return len(rows) / seconds
