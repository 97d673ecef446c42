"""A stream, its meters and its running totals."""

from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction

from metering.daytypes import validate_country
from metering.localtime import zone_names
from metering.stream_spec import StreamSpec


def validate_zone(name: str) -> None:
    if name not in zone_names():
        raise ValidationError(f"{name!r} is not an IANA time zone, such as Europe/Zurich or UTC.")


class Stream(models.Model):
    """One fleet of meters with its settings."""

    class Normalisation(models.TextChoices):
        SUM = "sum", "Share of the day's energy"
        PEAK = "peak", "Fraction of the day's peak"
        ZSCORE = "zscore", "Z-score"
        NONE = "none", "None (kW)"

    # Stored days and the live model are built on these, so they cannot change afterwards.
    FIXED_FIELDS = ("timezone", "slots", "normalisation", "half_life_days")

    name = models.SlugField(max_length=64, unique=True)
    description = models.CharField(max_length=200, blank=True)
    timezone = models.CharField(
        max_length=64, validators=[validate_zone], help_text="Days are cut at midnight here."
    )
    country = models.CharField(
        max_length=16,
        blank=True,
        validators=[validate_country],
        help_text="Whose public holidays count with the weekend: CH, or with a region, GB-ENG.",
    )
    clusters = models.PositiveSmallIntegerField(
        default=8,
        validators=[MinValueValidator(1), MaxValueValidator(50)],
        help_text="The number of live shapes.",
    )
    slots = models.PositiveSmallIntegerField(
        default=24, choices=[(24, "24 hours"), (48, "48 half-hours"), (96, "96 quarter-hours")]
    )
    normalisation = models.CharField(
        max_length=8, choices=Normalisation, default=Normalisation.SUM.value
    )
    half_life_days = models.PositiveSmallIntegerField(
        default=14,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
        help_text="A day this much older than the stream's clock counts half.",
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        adding = self._state.adding
        super().save(*args, **kwargs)
        if adding:
            Totals.objects.create(stream=self)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def spec(self) -> StreamSpec:
        return StreamSpec(self.pk, self.zone, self.slots)


class Totals(models.Model):
    """What a stream holds, kept in step with its blocks. Locking this row locks the stream."""

    stream = models.OneToOneField(Stream, models.CASCADE, primary_key=True, related_name="totals")
    version = models.BigIntegerField(default=0)  # rises whenever stored data changes
    readings = models.BigIntegerField(default=0)
    import_kwh = models.DecimalField(max_digits=30, decimal_places=9, default=0)
    export_kwh = models.DecimalField(max_digits=30, decimal_places=9, default=0)
    generation_kwh = models.DecimalField(max_digits=30, decimal_places=9, default=0)
    withheld = models.BigIntegerField(default=0)  # readings, which count in nothing else
    withheld_kwh = models.DecimalField(max_digits=30, decimal_places=9, default=0)
    differing = models.BigIntegerField(default=0)  # totals that disagree with finer readings
    meters = models.BigIntegerField(default=0)
    days = models.BigIntegerField(default=0)
    incomplete = models.BigIntegerField(default=0)
    waiting = models.BigIntegerField(default=0)
    all_zero = models.BigIntegerField(default=0)
    too_coarse = models.BigIntegerField(default=0)
    next_meter = models.IntegerField(default=0)  # a deleted meter's number is not given out again

    def __str__(self) -> str:
        return f"Totals of {self.stream}"


# In the indexes below the stream comes last. Led by it, they tempt the planner to scan a whole
# new stream that its statistics still call empty.


class Meter(models.Model):
    """A meter that has readings. Blocks refer to it by its number."""

    pk = models.CompositePrimaryKey("number", "stream")
    stream = models.ForeignKey(
        Stream, models.CASCADE, related_name="meters", db_index=False, db_constraint=False
    )
    number = models.IntegerField()
    name = models.TextField(db_collation="C")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "stream"], name="meter_name")]

    def __str__(self) -> str:
        return self.name


class Register(models.Model):
    """A register name in use in a stream. Blocks refer to it by its number."""

    pk = models.CompositePrimaryKey("name", "stream")
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="registers", db_index=False)
    number = models.IntegerField()
    name = models.TextField(db_collation="C")

    def __str__(self) -> str:
        return self.name


class MeterAttributes(models.Model):
    """What is known of a meter (tariff, feeder...). It need not have readings yet."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="attributes")
    meter = models.TextField(db_collation="C")
    values = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["meter", "stream"], name="attributes_meter")]

    def __str__(self) -> str:
        return self.meter
