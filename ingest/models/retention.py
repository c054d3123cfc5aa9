from django.db import models

from ingest.models.projects import Project


class RetentionRun(models.Model):
    """The last time that a project's old attempts were deleted."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="retention_run")
    finished_at = models.DateTimeField()
    days = models.PositiveIntegerField()
    deleted = models.BigIntegerField()
