"""What `serve` sets up and prints when it starts."""

from ingest.models import ApiKey, Project
from rotwatch.cli.database import DEFAULT_PROJECT


def welcome(address: str) -> str:
    lines = [f"rotwatch is serving at {address}"]
    project, created = Project.objects.get_or_create(slug=DEFAULT_PROJECT)
    if created:
        lines.append(ApiKey.issue(project)[1])
    return "\n".join(lines)
