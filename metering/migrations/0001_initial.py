import uuid

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import metering.models.streams


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Stream",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=64, unique=True)),
                ("description", models.CharField(blank=True, max_length=200)),
                (
                    "timezone",
                    models.CharField(
                        help_text="Days are cut at midnight here.",
                        max_length=64,
                        validators=[metering.models.streams.validate_zone],
                    ),
                ),
                (
                    "clusters",
                    models.PositiveSmallIntegerField(
                        default=8,
                        help_text="The number of live shapes.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                    ),
                ),
                (
                    "slots",
                    models.PositiveSmallIntegerField(
                        choices=[(24, "24 hours"), (48, "48 half-hours"), (96, "96 quarter-hours")],
                        default=24,
                    ),
                ),
                (
                    "normalisation",
                    models.CharField(
                        choices=[
                            ("sum", "Share of the day's energy"),
                            ("peak", "Fraction of the day's peak"),
                            ("zscore", "Z-score"),
                            ("none", "None (kW)"),
                        ],
                        default="sum",
                        max_length=8,
                    ),
                ),
                (
                    "half_life_days",
                    models.PositiveSmallIntegerField(
                        default=14,
                        help_text="A day this much older than the stream's clock counts half.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3650),
                        ],
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Totals",
            fields=[
                (
                    "stream",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="totals",
                        serialize=False,
                        to="metering.stream",
                    ),
                ),
                ("version", models.BigIntegerField(default=0)),
                ("readings", models.BigIntegerField(default=0)),
                ("import_kwh", models.DecimalField(decimal_places=9, default=0, max_digits=30)),
                ("export_kwh", models.DecimalField(decimal_places=9, default=0, max_digits=30)),
                ("generation_kwh", models.DecimalField(decimal_places=9, default=0, max_digits=30)),
                ("meters", models.BigIntegerField(default=0)),
                ("days", models.BigIntegerField(default=0)),
                ("incomplete", models.BigIntegerField(default=0)),
                ("waiting", models.BigIntegerField(default=0)),
                ("all_zero", models.BigIntegerField(default=0)),
                ("too_coarse", models.BigIntegerField(default=0)),
                ("next_meter", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Register",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "name",
                        "stream",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField()),
                ("name", models.TextField(db_collation="C")),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="registers",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ChangedDays",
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
                ("mask", models.BigIntegerField()),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=100)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("names", models.JSONField(default=list)),
                ("options", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("checking", "Checking"),
                            ("unclear", "Needs an answer"),
                            ("previewed", "Ready to store"),
                            ("storing", "Storing"),
                            ("stored", "Stored"),
                            ("refused", "Refused"),
                        ],
                        default="checking",
                        max_length=10,
                    ),
                ),
                ("attempts", models.SmallIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("questions", models.JSONField(default=dict)),
                ("receipt", models.JSONField(null=True)),
                ("preview", models.JSONField(default=list)),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="metering.stream",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="RecentFrame",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.UUIDField()),
                (
                    "received_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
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
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("digest", "stream"), name="recent_digest")
                ],
            },
        ),
        migrations.CreateModel(
            name="MeterAttributes",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("meter", models.TextField(db_collation="C")),
                ("values", models.JSONField(default=dict)),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attributes",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("meter", "stream"), name="attributes_meter")
                ],
            },
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "number",
                        "stream",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField()),
                ("name", models.TextField(db_collation="C")),
                (
                    "stream",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="meters",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("name", "stream"), name="meter_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="InboxFrame",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("size", models.IntegerField()),
                ("payload", models.BinaryField()),
                ("error", models.TextField(db_default="")),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inbox",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["stream", "id"], name="inbox_order")],
            },
        ),
        migrations.CreateModel(
            name="ImportSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("headings", models.CharField(max_length=64)),
                ("options", models.JSONField()),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="import_settings",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("stream", "headings"), name="import_headings")
                ],
            },
        ),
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
                ("waiting", models.BooleanField()),
                ("revision", models.BigIntegerField()),
                ("summary", models.BinaryField()),
                ("runs", models.BinaryField()),
                ("values", models.BinaryField()),
                ("load", models.BinaryField()),
                ("filled", models.BinaryField(null=True)),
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
            options={
                "indexes": [
                    models.Index(fields=["bucket", "stream", "key"], name="block_bucket"),
                    models.Index(
                        condition=models.Q(("waiting", True)),
                        fields=["bucket"],
                        name="block_waiting",
                    ),
                ],
            },
        ),
    ]
