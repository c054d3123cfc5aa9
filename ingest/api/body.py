"""One bounded reader for request bodies, whatever the server, framing or content type."""

import gzip
import io
import zlib
from collections.abc import Callable

from django.http import HttpRequest

from ingest.api.errors import ApiError
from ingest.limits import MIB, LimitError, Limits

_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ("", "identity", "gzip", "x-gzip")


def read_body(request: HttpRequest, limits: Limits) -> bytes:
    """The body, decompressed. Stops reading as soon as it is over the limit."""
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in _ENCODINGS:
        raise ApiError(415, f"Content-Encoding {encoding[:50]!r} is not supported. Use gzip.")
    length = str(request.META.get("CONTENT_LENGTH") or "")
    declared = int(length) if length.isdecimal() else None
    if declared and declared > limits.max_request_bytes:
        raise _too_large(limits)
    # Django takes a body without a length to be empty, but the server knows where it ends.
    chunked = declared is None and request.META.get("wsgi.input_terminated")
    try:
        body = _bounded(request.META["wsgi.input"].read if chunked else request.read, limits)
    except OSError as error:
        raise ApiError(400, f"The request body could not be read: {error}") from error
    if declared and len(body) < declared:
        raise ApiError(400, "The request body ended before its Content-Length.")
    if not body.startswith(_GZIP_MAGIC):
        return body
    try:
        return _bounded(gzip.GzipFile(fileobj=io.BytesIO(body)).read, limits)
    except (OSError, EOFError, zlib.error) as error:
        raise ApiError(400, f"The gzipped body is damaged or cut short: {error}") from error


def _bounded(read: Callable[[int], bytes], limits: Limits) -> bytes:
    body = io.BytesIO()
    while chunk := read(MIB):
        body.write(chunk)
        if body.tell() > limits.max_request_bytes:
            raise _too_large(limits)
    return body.getvalue()


def _too_large(limits: Limits) -> LimitError:
    return LimitError(
        f"The request is over {limits.cite('max_request_bytes')} bytes after decompression."
        " Send smaller batches, or use `rotwatch import`."
    )
