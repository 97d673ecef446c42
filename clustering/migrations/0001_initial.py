import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("metering", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="LiveModel",
            fields=[
                (
                    "stream",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="live",
                        serialize=False,
                        to="metering.stream",
                    ),
                ),
                ("state", models.BinaryField(null=True)),
                ("batches", models.BigIntegerField(default=0)),
                ("learned", models.BigIntegerField(default=0)),
                ("clustered", models.BigIntegerField(default=0)),
                ("clock", models.FloatField(null=True)),
                ("micro_clusters", models.IntegerField(default=0)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Analysis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("shapes", "Find shapes with MVC-Kmeans"),
                            ("comparison", "Compare CluStream and DACluStream"),
                        ],
                        default="shapes",
                        max_length=10,
                    ),
                ),
                ("scope", models.JSONField(blank=True, default=dict)),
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
                    "clusters",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                    ),
                ),
                (
                    "seed",
                    models.PositiveIntegerField(
                        default=0, validators=[django.core.validators.MaxValueValidator(2147483647)]
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("step", models.CharField(blank=True, max_length=100)),
                ("percent", models.SmallIntegerField(default=0)),
                ("message", models.TextField(blank=True)),
                ("attempts", models.SmallIntegerField(default=0)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("engine", models.CharField(blank=True, max_length=8)),
                ("data_version", models.BigIntegerField(default=0)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("first_date", models.DateField(blank=True, null=True)),
                ("last_date", models.DateField(blank=True, null=True)),
                ("meters", models.IntegerField(default=0)),
                ("profiles", models.BigIntegerField(default=0)),
                ("sse", models.FloatField(blank=True, null=True)),
                ("result", models.JSONField(blank=True, default=dict)),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="analyses",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "analyses",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "stream",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("date", models.DateField()),
                ("profiles", models.IntegerField()),
                ("ssq_before", models.FloatField(null=True)),
                ("ssq_after", models.FloatField()),
                ("micro_clusters", models.IntegerField()),
                ("created", models.IntegerField()),
                ("merged", models.IntegerField()),
                ("deleted", models.IntegerField()),
                ("engine", models.CharField(max_length=8)),
                ("seconds", models.FloatField()),
                ("finished_at", models.DateTimeField(auto_now_add=True)),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LabelBlock",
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
                ("version", models.SmallIntegerField()),
                ("data", models.BinaryField()),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("summary", "Summary"), ("exceptions", "Exceptions")],
                        max_length=10,
                    ),
                ),
                ("format", models.SmallIntegerField()),
                ("question", models.CharField(max_length=64)),
                ("inputs", models.CharField(max_length=64)),
                ("version", models.BigIntegerField()),
                ("blocks", models.IntegerField()),
                ("scope", models.JSONField()),
                ("centres", models.JSONField()),
                ("size", models.BigIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "used_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to="clustering.analysis",
                    ),
                ),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ReportArray",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "report",
                        "name",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=20)),
                ("data", models.BinaryField()),
                (
                    "report",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="arrays",
                        to="clustering.report",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScoredDate",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "analysis",
                        "date",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("date", models.IntegerField()),
                ("revision", models.BigIntegerField()),
                ("blocks", models.IntegerField()),
                ("data", models.BinaryField()),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scores",
                        to="clustering.analysis",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "stream",
                        "tick",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("tick", models.IntegerField()),
                ("batch", models.BigIntegerField()),
                ("data", models.BinaryField()),
                (
                    "stream",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="snapshots",
                        to="metering.stream",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Shape",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("position", models.SmallIntegerField()),
                ("retired", models.BooleanField(default=False)),
                ("share", models.FloatField()),
                (
                    "centre",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(), size=None
                    ),
                ),
                ("auto_name", models.CharField(max_length=80)),
                (
                    "named_centre",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(), size=None
                    ),
                ),
                ("custom_name", models.CharField(blank=True, max_length=80)),
                (
                    "analysis",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shapes",
                        to="clustering.analysis",
                    ),
                ),
                (
                    "stream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shapes",
                        to="metering.stream",
                    ),
                ),
            ],
            options={
                "ordering": ["position", "number"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("stream", "analysis", "number"),
                        name="shape_number",
                        nulls_distinct=False,
                    )
                ],
            },
        ),
    ]
