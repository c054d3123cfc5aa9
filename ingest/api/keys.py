"""Which project a request belongs to, and whether its key may do that."""

import math
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError
from django.http import HttpRequest
from django.utils import timezone

from ingest.api.errors import ApiError
from ingest.limits import Limits
from ingest.models import ApiKey, Scope
from ingest.models.keys import key_digest

_LAST_USE_PRECISION = timedelta(minutes=1)
_WINDOW_SECONDS = 60


class RequestCounter:
    """Requests a key has made in this process, in the minute since its first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._windows: dict[str, tuple[float, int]] = {}

    def seconds_to_wait(self, key: str, allowed: int) -> int:
        now = time.monotonic()
        with self._lock:
            ends, count = self._windows.get(key, (now, 0))
            if now >= ends:
                ends, count = now + _WINDOW_SECONDS, 0
            self._windows[key] = ends, count + 1
        return math.ceil(ends - now) if count >= allowed else 0


_requests = RequestCounter()


def authorize(request: HttpRequest, scopes: Collection[str], limits: Limits) -> ApiKey:
    """The request's key, with its project. A `full` key may do what any other may."""
    key = _find_key(request)
    if wait := _requests.seconds_to_wait(key.digest, limits.max_requests_per_minute):
        raise ApiError(
            429,
            f"This key is over {limits.cite('max_requests_per_minute')} requests a minute.",
            headers={"Retry-After": str(wait)},
        )
    if key.scope != Scope.FULL and key.scope not in scopes:
        needed = " or ".join([*scopes, Scope.FULL])
        raise ApiError(403, f"This needs a key with the scope {needed}; this one has {key.scope}.")
    now = timezone.now()
    if key.last_used_at is None or now - key.last_used_at > _LAST_USE_PRECISION:
        # A full disk must not stop reads.
        with suppress(DatabaseError):
            ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return key


def _find_key(request: HttpRequest) -> ApiKey:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        message = "Send a key in the header `Authorization: Bearer KEY`."
    else:
        keys = ApiKey.objects.select_related("project")
        with suppress(ApiKey.DoesNotExist):
            return keys.get(digest=key_digest(secret.strip()), revoked_at=None)
        message = "This key is unknown or has been revoked."
    raise ApiError(401, message, headers={"WWW-Authenticate": "Bearer"})
