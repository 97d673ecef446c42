from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("metering", "0008_answers_by_import")]

    operations = [
        migrations.RemoveIndex(model_name="dayblock", name="block_bucket"),
        migrations.AddIndex(
            model_name="dayblock",
            index=models.Index(
                condition=models.Q(bucket__gte=0),
                fields=["bucket", "stream", "key"],
                name="block_bucket",
            ),
        ),
    ]
