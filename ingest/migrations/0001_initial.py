import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import ingest.models.projects


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.SlugField(max_length=64, unique=True)),
                ("name", models.CharField(max_length=200)),
                (
                    "time_zone",
                    models.CharField(
                        default="UTC",
                        max_length=64,
                        validators=[ingest.models.projects.validate_time_zone],
                    ),
                ),
                (
                    "budget_share",
                    models.FloatField(
                        default=0.85,
                        validators=[
                            django.core.validators.MinValueValidator(0.05),
                            django.core.validators.MaxValueValidator(0.99),
                        ],
                    ),
                ),
                ("window_limits", models.JSONField(blank=True, default=dict)),
                ("evaluation", models.JSONField(blank=True, default=dict)),
                (
                    "retention_days",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("simulated", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revision", models.BigIntegerField(default=0, editable=False)),
                ("deletions", models.BigIntegerField(default=0, editable=False)),
                (
                    "generation",
                    models.CharField(
                        default=ingest.models.projects.new_generation, editable=False, max_length=32
                    ),
                ),
            ],
            options={
                "ordering": ["slug"],
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("token", models.UUIDField(default=uuid.uuid4)),
                ("source", models.TextField()),
                ("made_by", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("created", models.BigIntegerField(default=0)),
                ("updated", models.BigIntegerField(default=0)),
                ("unchanged", models.BigIntegerField(default=0)),
                ("undone_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="ingest.project",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "scope",
                    models.CharField(
                        choices=[
                            ("ingest", "Send attempts and read the budget"),
                            ("read", "Read everything"),
                            ("full", "Send, read, change and delete"),
                        ],
                        default="full",
                        max_length=16,
                    ),
                ),
                ("prefix", models.CharField(editable=False, max_length=16)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("last_used_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to="ingest.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ReplacedAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("import_id", models.BigIntegerField(null=True)),
                ("row", models.JSONField(default=dict)),
                (
                    "replaced_by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="replaced",
                        to="ingest.import",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RetentionRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("finished_at", models.DateTimeField()),
                ("days", models.PositiveIntegerField()),
                ("deleted", models.BigIntegerField()),
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="retention_run",
                        to="ingest.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.BigIntegerField()),
                ("import_id", models.BigIntegerField(null=True)),
                ("verdict_locked", models.BooleanField()),
                ("key", models.TextField()),
                ("task_id", models.TextField()),
                ("context_tokens", models.BigIntegerField(null=True)),
                ("passed", models.BooleanField(null=True)),
                ("error", models.TextField(null=True)),
                ("occurred_us", models.BigIntegerField()),
                ("model", models.TextField(null=True)),
                ("harness", models.TextField(null=True)),
                ("repo", models.TextField(null=True)),
                ("run_id", models.TextField(null=True)),
                ("url", models.TextField(null=True)),
                ("patch_number", models.IntegerField()),
                ("patch_id", models.TextField(null=True)),
                ("mode", models.TextField()),
                ("total_tokens", models.BigIntegerField(null=True)),
                ("peak_tokens", models.BigIntegerField(null=True)),
                ("window_limit", models.BigIntegerField(null=True)),
                ("cost_usd", models.FloatField(null=True)),
                ("composition", models.TextField(null=True)),
                ("content_type", models.TextField(null=True)),
                ("estimated", models.BooleanField()),
                ("size_assigned", models.BooleanField()),
                ("arm", models.TextField(null=True)),
                ("files_patched", models.TextField(null=True)),
                ("files_retrieved", models.TextField(null=True)),
                ("tags", models.TextField(null=True)),
                ("usage", models.TextField(null=True)),
                ("out_of_scope", models.BooleanField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="ingest.project",
                    ),
                ),
            ],
            options={
                "db_table": "ingest_attempt",
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("token", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("source", models.TextField()),
                ("made_by", models.TextField()),
                ("size", models.BigIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("receiving", "Receiving"),
                            ("checking", "Checking"),
                            ("preview", "Preview"),
                            ("importing", "Importing"),
                            ("done", "Done"),
                            ("stopped", "Stopped"),
                        ],
                        db_index=True,
                        default="receiving",
                        max_length=16,
                    ),
                ),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("options", models.JSONField(default=dict)),
                ("partial", models.BooleanField(default=False)),
                ("report", models.TextField(default="{}")),
                ("error", models.TextField(blank=True)),
                ("claim", models.UUIDField(null=True)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("tries", models.IntegerField(default=0)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="ingest.project",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="UploadChunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.TextField()),
                ("modified", models.BigIntegerField()),
                ("data", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="ingest.upload",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="import",
            constraint=models.UniqueConstraint(fields=("project", "token"), name="import_token"),
        ),
        migrations.AddConstraint(
            model_name="replacedattempt",
            constraint=models.UniqueConstraint(fields=("replaced_by", "key"), name="replaced_key"),
        ),
        migrations.AddIndex(
            model_name="storedattempt",
            index=models.Index(fields=["project", "revision"], name="attempt_revision"),
        ),
        migrations.AddConstraint(
            model_name="storedattempt",
            constraint=models.UniqueConstraint(fields=("project", "key"), name="attempt_key"),
        ),
    ]
