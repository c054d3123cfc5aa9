from django.db import models

from ingest.models import Project


class Trace(models.Model):
    """What has arrived of one trace, without its text."""

    # "PROJECT:TRACE", so that every look-up is by primary key.
    id = models.CharField(primary_key=True, max_length=56)
    project = models.ForeignKey(Project, models.CASCADE, related_name="traces", db_index=False)
    # `ingest.otlp.waiting.Held`, as JSON.
    held = models.BinaryField()
    state = models.CharField(max_length=16)
    has_evaluations = models.BooleanField()
    received_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["project", "received_at"])]


class Link(models.Model):
    """A conversation, response or attempt id in a trace, hashed; or a trace that it judges."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    key = models.CharField(max_length=56)
    # Expiry deletes the links itself, so that Django need not load the traces to find them.
    trace = models.ForeignKey(Trace, models.DO_NOTHING, related_name="+", db_constraint=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "trace"], name="otlp_link_once")]


class Receiver(models.Model):
    """A project's running totals, and the last thing that an exporter was told."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    spans = models.BigIntegerField(default=0)
    log_records = models.BigIntegerField(default=0)
    received_at = models.DateTimeField(null=True)
    complaint = models.TextField(default="")
    complained_at = models.DateTimeField(null=True)
