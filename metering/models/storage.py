"""The tables that readings pass through: the inbox, the blocks of days, and the learner's queue."""

from django.db import models
from django.db.models.functions import Now

from metering.models.streams import Stream


class InboxFrame(models.Model):
    """Acknowledged readings that are not in meter-days yet."""

    # Here and in the journal, checking the key would write a lock to the log for every row.
    stream = models.ForeignKey(
        Stream, models.CASCADE, related_name="inbox", db_index=False, db_constraint=False
    )
    size = models.IntegerField()  # values
    payload = models.BinaryField()
    error = models.TextField(db_default="")  # set aside, and kept, because merging it failed

    def __str__(self) -> str:
        return f"Frame {self.pk} of {self.stream}"


class RecentFrames(models.Model):
    """The digests of some merged frames; see `metering.store.resends`."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="+")
    received_at = models.DateTimeField(db_default=Now())
    digests = models.BinaryField()

    def __str__(self) -> str:
        return f"Recent frames of {self.stream}"


class DayBlock(models.Model):
    """One date of up to 64 meters. In `metering.store`, `days` describes the key and the summary,
    `runs` the readings, and `packing` their bytes."""

    pk = models.CompositePrimaryKey("stream", "key")
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="blocks", db_index=False)
    key = models.BigIntegerField()
    bucket = models.IntegerField()  # meter number // 64
    version = models.SmallIntegerField()
    revision = models.BigIntegerField()  # Totals.version when this row's days last changed
    folded = models.BigIntegerField()  # it holds what the journal had up to this Totals.version
    size = models.IntegerField()  # readings
    summary = models.BinaryField()
    current = models.BinaryField()  # the readings that make up the load, and the withheld ones
    history = models.BinaryField()  # those that others cover or replace
    load = models.BinaryField(null=True)  # float32 kW; null where it is quicker to derive

    class Meta:
        # Partial, so that only queries by bucket can use it. Postgres 18 would also choose it to
        # find blocks by key, which takes ten times as long as by the primary key.
        indexes = [
            models.Index(
                fields=["bucket", "stream", "key"],
                condition=models.Q(bucket__gte=0),
                name="block_bucket",
            )
        ]

    def __str__(self) -> str:
        return f"Block {self.key} of {self.stream}"


class JournalPart(models.Model):
    """Readings that are not yet folded into their blocks; see `metering.store.journal`."""

    stream = models.ForeignKey(
        Stream, models.CASCADE, related_name="journal", db_index=False, db_constraint=False
    )
    generation = models.BigIntegerField()  # Totals.version when it was written
    low_key = models.BigIntegerField()
    high_key = models.BigIntegerField()
    size = models.IntegerField()  # readings
    version = models.SmallIntegerField()
    segments = models.BinaryField()
    runs = models.BinaryField()
    digests = models.BinaryField()

    def __str__(self) -> str:
        return f"Journal part {self.pk} of {self.stream}"


class WaitingDay(models.Model):
    """A day that would be ready, but lacks a channel or register of the day before."""

    pk = models.CompositePrimaryKey("stream", "meter")
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="+", db_index=False)
    meter = models.IntegerField()  # its number
    key = models.BigIntegerField()  # the day's

    class Meta:
        indexes = [models.Index(fields=["stream", "key"], name="waiting_day")]

    def __str__(self) -> str:
        return f"Waiting day {self.key} of {self.stream}"


class ChangedDays(models.Model):
    """The days of a block that became ready, stopped being so, or got a different profile."""

    pk = models.CompositePrimaryKey("stream", "key")
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="changes", db_index=False)
    key = models.BigIntegerField()
    mask = models.BigIntegerField()  # bit i: the block's meter i

    def __str__(self) -> str:
        return f"Changes to block {self.key} of {self.stream}"
