import uuid

from django.db import models

from ingest.changes import Logged
from ingest.models.projects import Project


class Import(Logged):
    """One run of `rotwatch import`, or one upload. It can be undone."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    # Joins the requests of an import over HTTP.
    token = models.UUIDField(default=uuid.uuid4)
    source = models.TextField()
    made_by = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    created = models.BigIntegerField(default=0)
    updated = models.BigIntegerField(default=0)
    unchanged = models.BigIntegerField(default=0)
    undone_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["project", "token"], name="import_token")]

    def __str__(self) -> str:
        return self.source


class ReplacedAttempt(models.Model):
    """An attempt as it was before an import changed it."""

    replaced_by = models.ForeignKey(Import, models.CASCADE, related_name="replaced", db_index=False)
    key = models.TextField()
    # The import that had written that version, if one had.
    import_id = models.BigIntegerField(null=True)
    # Column -> value, as in the attempts table.
    row = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["replaced_by", "key"], name="replaced_key")]

    def __str__(self) -> str:
        return self.key


class SharedAttempts(models.Model):
    """Attempts that an import brought, and found stored unchanged by an earlier one."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="shared")
    # A JSON list, compressed: a folder that is imported every hour repeats nearly all of it.
    row_ids = models.BinaryField()
    # The file that held them, if they are rows with no time or run.
    table = models.TextField(blank=True, default="")

    def __str__(self) -> str:
        return str(self.source)
