"""A shape: one of a stream's live macro clusters, or one that an analysis found."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from clustering.models.analyses import Analysis
from metering.models import Stream


class Shape(models.Model):
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="shapes")
    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="shapes", null=True)
    number = models.IntegerField()  # its public id: from 1, and never given to another shape
    position = models.SmallIntegerField()  # its row among the centres, which picks its colour
    retired = models.BooleanField(default=False)  # a live shape that has died out
    share = models.FloatField()  # of profiles; for a live shape, of their faded weight
    centre = ArrayField(models.FloatField())
    auto_name = models.CharField(max_length=80)
    named_centre = ArrayField(models.FloatField())  # the centre that `auto_name` describes
    custom_name = models.CharField(max_length=80, blank=True)

    class Meta:
        ordering = ["position", "number"]
        constraints = [
            models.UniqueConstraint(
                fields=["stream", "analysis", "number"], nulls_distinct=False, name="shape_number"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.custom_name or self.auto_name
