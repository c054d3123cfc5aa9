from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse

from ingest.api.errors import RETRY_SECONDS
from ingest.models import Project


def health(request: HttpRequest) -> HttpResponse:
    """Healthy means that the database answers and is set up. Ingest does not need the broker."""
    try:
        Project.objects.exists()
    except Error:
        return JsonResponse(
            {"status": "unavailable", "message": "The database is unreachable or not migrated."},
            status=503,
            headers={"Retry-After": str(RETRY_SECONDS)},
        )
    return JsonResponse({"status": "ok"})
