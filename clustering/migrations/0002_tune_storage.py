from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("clustering", "0001_initial")]

    # Floats barely compress, and trying costs more than writing them.
    operations = [
        migrations.RunSQL(
            [
                "ALTER TABLE clustering_livemodel ALTER COLUMN state SET STORAGE EXTERNAL",
                "ALTER TABLE clustering_snapshot ALTER COLUMN data SET STORAGE EXTERNAL",
                "ALTER TABLE clustering_reportarray ALTER COLUMN data SET STORAGE EXTERNAL",
            ],
            migrations.RunSQL.noop,
        )
    ]
