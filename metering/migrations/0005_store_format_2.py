"""The tables of format 2. The blocks of format 1 are set aside, for the next migration."""

import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.db import migrations, models

SET_ASIDE = """
    ALTER TABLE metering_dayblock RENAME TO metering_dayblock_v1;
    ALTER INDEX metering_dayblock_pkey RENAME TO metering_dayblock_v1_pkey;
    DROP INDEX block_bucket, block_waiting
"""
# These are packed already, and trying to compress them costs more than writing them.
UNCOMPRESSED = {
    "metering_dayblock": ["summary", "current", "history", "load"],
    "metering_journalpart": ["segments", "runs", "digests"],
    "metering_recentframes": ["digests"],
}
# These turn over every few seconds. Their statistics would cost more than their rows.
QUEUES = ["metering_inboxframe", "metering_journalpart", "metering_totals", "metering_changeddays"]
AS_QUEUE = """(
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500,
    autovacuum_analyze_threshold = 1000000
)"""
KEEP_DIGESTS = """
    INSERT INTO metering_recentframes (stream_id, received_at, digests)
    SELECT stream_id, max(received_at), string_agg(substring(uuid_send(digest) FOR 8), '')
    FROM metering_recentframe GROUP BY stream_id, id / 10000 ORDER BY 2
"""


class Migration(migrations.Migration):
    dependencies = [("metering", "0004_stream_country")]

    operations = [
        migrations.RunSQL(SET_ASIDE, state_operations=[migrations.DeleteModel("DayBlock")]),
        migrations.CreateModel(
            name="DayBlock",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "stream",
                        "key",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("key", models.BigIntegerField()),
                ("bucket", models.IntegerField()),
                ("version", models.SmallIntegerField()),
                ("revision", models.BigIntegerField()),
                ("folded", models.BigIntegerField()),
                ("size", models.IntegerField()),
                ("summary", models.BinaryField()),
                ("current", models.BinaryField()),
                ("history", models.BinaryField()),
                ("load", models.BinaryField(null=True)),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="blocks",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JournalPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("generation", models.BigIntegerField()),
                ("low_key", models.BigIntegerField()),
                ("high_key", models.BigIntegerField()),
                ("size", models.IntegerField()),
                ("version", models.SmallIntegerField()),
                ("segments", models.BinaryField()),
                ("runs", models.BinaryField()),
                ("digests", models.BinaryField()),
                (
                    "stream",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="journal",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WaitingDay",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "stream",
                        "meter",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("meter", models.IntegerField()),
                ("key", models.BigIntegerField()),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RecentFrames",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "received_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("digests", models.BinaryField()),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[("readings", "Readings"), ("attributes", "Attributes")],
                        default="readings",
                        max_length=10,
                    ),
                ),
                ("who", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("files", models.JSONField(default=list)),
                ("receipt", models.JSONField(default=dict)),
                ("keys", models.BinaryField(null=True)),
                ("undone_at", models.DateTimeField(null=True)),
                ("undone_by", models.TextField(blank=True)),
                ("undo_effect", models.JSONField(null=True)),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="metering.stream",
                    ),
                ),
                (
                    "upload",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="record",
                        to="metering.upload",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="AttributeEdit",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "meter",
                        "record",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("meter", models.TextField(db_collation="C")),
                ("values", models.JSONField()),
                ("previous", models.JSONField()),
                (
                    "record",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="edits",
                        to="metering.import",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("meter", models.TextField(db_collation="C")),
                ("releases", models.BooleanField(default=False)),
                ("start", models.DateTimeField(null=True)),
                ("end", models.DateTimeField(null=True)),
                ("arrivals_from", models.DateTimeField()),
                ("reason", models.TextField(blank=True)),
                ("who", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("effect", models.JSONField(default=dict)),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.AlterField(
            "inboxframe",
            "stream",
            models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="inbox",
                to="metering.stream",
            ),
        ),
        migrations.RemoveIndex(
            model_name="inboxframe",
            name="inbox_order",
        ),
        migrations.AddField(
            model_name="totals",
            name="differing",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="totals",
            name="withheld",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="totals",
            name="withheld_kwh",
            field=models.DecimalField(decimal_places=9, default=0, max_digits=30),
        ),
        migrations.AddIndex(
            model_name="dayblock",
            index=models.Index(fields=["bucket", "stream", "key"], name="block_bucket"),
        ),
        migrations.AddIndex(
            model_name="waitingday",
            index=models.Index(fields=["stream", "key"], name="waiting_day"),
        ),
        migrations.RunSQL(
            [
                *(
                    f'ALTER TABLE {table} ALTER COLUMN "{column}" SET STORAGE EXTERNAL'
                    for table, columns in UNCOMPRESSED.items()
                    for column in columns
                ),
                *(f"ALTER TABLE {table} SET {AS_QUEUE}" for table in QUEUES),
                # Room for a row's next version on its page, so that no index changes.
                "ALTER TABLE metering_changeddays SET (fillfactor = 50)",
            ]
        ),
        migrations.RunSQL(KEEP_DIGESTS),
        migrations.DeleteModel("RecentFrame"),
    ]
