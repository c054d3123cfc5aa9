from ingest.models.attempts import StoredAttempt
from ingest.models.imports import Import, ReplacedAttempt
from ingest.models.keys import ApiKey, Scope
from ingest.models.projects import Project

__all__ = ["ApiKey", "Import", "Project", "ReplacedAttempt", "Scope", "StoredAttempt"]
