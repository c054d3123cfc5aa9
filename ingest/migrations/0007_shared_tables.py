from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0006_tag_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="sharedattempts",
            name="table",
            field=models.TextField(blank=True, default=""),
        ),
    ]
