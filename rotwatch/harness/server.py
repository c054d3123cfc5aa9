"""Requests to a rotwatch server."""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from rotwatch.harness.files import digest, state_root

MAX_REPLY_BYTES = 16 * 1024 * 1024
MAX_RETRY_AFTER = 3600.0


class RequestError(Exception):
    """`status` is None when no reply came, or what came was not rotwatch's."""

    def __init__(self, reason: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after = retry_after


class Server(NamedTuple):
    url: str
    key: str

    @classmethod
    def find(cls, url: str | None = None, key: str | None = None) -> "Server | None":
        url = (url or os.environ.get("ROTWATCH_URL", "")).strip().rstrip("/")
        key = (key or os.environ.get("ROTWATCH_KEY", "")).strip()
        return cls(url.removesuffix("/api/v1"), key) if url and key else None

    def __repr__(self) -> str:
        return f"Server({self.url!r})"

    def folder(self, root: Path | None = None) -> Path:
        """One for each address and key, so that no record reaches another project."""
        return (root or state_root()).absolute() / digest(self.url, self.key)

    def request(
        self, method: str, path: str, body: bytes | None = None, timeout: float = 30
    ) -> dict[str, Any]:
        # Imported here because the hook, which seldom makes a request, must start quickly.
        import http.client
        import urllib.request

        if not self.url.startswith(("http://", "https://")):
            raise RequestError("the address must start with http:// or https://")
        if not (self.key.isascii() and self.key.isprintable()):
            raise RequestError("the key holds characters that no key has")
        # No redirect handler: a redirect would turn a POST into a GET, and pass the key on.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler())
        secure = self.url.startswith("https")
        opener.add_handler(
            urllib.request.HTTPSHandler() if secure else urllib.request.HTTPHandler()
        )
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "User-Agent": "rotwatch-harness",
        }
        try:
            request = urllib.request.Request(
                f"{self.url}/api/v1/{path}", body, headers, method=method
            )
            with opener.open(request, timeout=timeout) as response:
                reply = _json_object(response.read(MAX_REPLY_BYTES))
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise RequestError(str(getattr(error, "reason", error)) or repr(error)) from error
        if response.status != 200:
            raise RequestError(
                f"HTTP {response.status}: {(reply or {}).get('message', response.reason)}",
                response.status,
                _seconds_to_wait(response.headers.get("Retry-After", "")),
            )
        if reply is None:
            raise RequestError("the reply is not rotwatch's")
        return reply


def _json_object(data: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _seconds_to_wait(header: str) -> float:
    from email.utils import parsedate_to_datetime

    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except ValueError:
            return 0
    return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else 0
