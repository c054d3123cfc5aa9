"""Commands' requests to a rotwatch server, over the harness kit's transport."""

import gzip
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import click
import msgspec

from rotwatch.harness.delivery.backoff import Backoff
from rotwatch.harness.delivery.server import RequestError, Server

_RETRIED = (None, 429, 502, 503, 504)
_TOO_LARGE = 413
_TRIES = 5
_LONGEST_WAIT = 65
_TIMEOUT = 300

Parameters = Mapping[str, str] | Sequence[tuple[str, str]]
# Makes a request's body of some of the records.
Body = Callable[[Sequence[Any]], object]


class RemoteError(click.ClickException):
    def __init__(self, address: str, cause: RequestError) -> None:
        if cause.status is None:
            super().__init__(f"{address} cannot be reached: {cause}")
        else:
            super().__init__(f"{address} answered {str(cause).removeprefix('HTTP ')}")
        self.cause = cause
        self.may_pass = cause.status is None or cause.status == 429 or cause.status >= 500


class Remote:
    """A client for one server.

    It retries temporary failures, so use it only for requests that are safe to repeat.
    """

    def __init__(self, url: str, key: str | None) -> None:
        if not url.startswith(("http://", "https://")):
            raise click.UsageError(f"--url must start with http:// or https://, not {url!r}.")
        server = Server.find(url, key) if key and key.isascii() else None
        if server is None:
            raise click.UsageError("--url needs a key: pass --key, or set ROTWATCH_KEY.")
        self.server, self.address = server, server.url
        # Many users name their certificate authority only in these, which OpenSSL does not read.
        if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
            os.environ.setdefault("SSL_CERT_FILE", bundle)

    def get(self, route: str, parameters: Parameters = ()) -> Any:
        return self._call("GET", route, parameters, None)

    def post(self, route: str, body: object, parameters: Parameters = ()) -> Any:
        return self._call("POST", route, parameters, gzip.compress(msgspec.json.encode(body), 1))

    def post_in_parts(
        self, route: str, records: Sequence[Any], parameters: Parameters = (), body: Body = list
    ) -> Iterator[tuple[Sequence[Any], Any]]:
        """Posts records, halving a request that is too large. Yields each part with its reply.

        The reply to one record that is too large by itself is the `RemoteError`.
        """
        try:
            yield records, self.post(route, body(records), parameters)
        except RemoteError as error:
            if error.cause.status != _TOO_LARGE:
                raise
            if middle := len(records) // 2:
                yield from self.post_in_parts(route, records[:middle], parameters, body)
                yield from self.post_in_parts(route, records[middle:], parameters, body)
            else:
                yield records, error

    def _call(self, method: str, route: str, parameters: Parameters, body: bytes | None) -> Any:
        from rotwatch.harness.delivery.transport import request

        path = f"{route}?{urlencode(parameters)}" if parameters else route
        backoff, tries = Backoff(first=0.25), 0
        while True:
            tries += 1
            try:
                return request(self.server, method, path, body, _TIMEOUT)
            except RequestError as error:
                if error.status not in _RETRIED or tries == _TRIES:
                    raise RemoteError(self.address, error) from None
                time.sleep(min(backoff.wait_after(error), _LONGEST_WAIT))
