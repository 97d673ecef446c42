from django.db import migrations

# Floats barely compress, and trying costs more than writing them.
UNCOMPRESSED = {
    "metering_dayblock": ["summary", "runs", "values", "load", "filled"],
    "metering_inboxframe": ["payload"],
}
# Queues are small and mostly dead rows, so a threshold relative to their size comes too late.
QUEUES = ["metering_inboxframe", "metering_changeddays", "metering_totals"]


class Migration(migrations.Migration):
    dependencies = [("metering", "0001_initial")]

    operations = [
        migrations.RunSQL(
            [
                *(
                    f'ALTER TABLE {table} ALTER COLUMN "{column}" SET STORAGE EXTERNAL'
                    for table, columns in UNCOMPRESSED.items()
                    for column in columns
                ),
                *(
                    f"ALTER TABLE {table} SET"
                    " (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500)"
                    for table in QUEUES
                ),
            ],
            migrations.RunSQL.noop,
        )
    ]
