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
# A sender cut off in mid-body never hears why, so a body up to this many limits is read to its end.
DRAINED_MULTIPLE = 4


def declared_length(request: HttpRequest) -> int | None:
    length = str(request.META.get("CONTENT_LENGTH") or "")
    try:
        return int(length) if length.isdecimal() else None
    except ValueError:  # more digits than Python converts
        return None


def read_body(request: HttpRequest, limits: Limits) -> bytes:
    """The body, decompressed. It never holds more than the limit."""
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in _ENCODINGS:
        raise ApiError(415, f"Content-Encoding {encoding[:50]!r} is not supported. Use gzip.")
    declared = declared_length(request)
    most_drained = limits.max_request_bytes * DRAINED_MULTIPLE
    if declared and declared > most_drained:
        raise too_large(limits)
    # Django takes a body without a length to be empty, but the server knows where it ends.
    chunked = declared is None and request.META.get("wsgi.input_terminated")
    try:
        read = request.META["wsgi.input"].read if chunked else request.read
        body = _bounded(read, limits, most_drained)
    except OSError as error:
        raise ApiError(400, f"The request body could not be read: {error}") from error
    if declared and len(body) < declared:
        raise ApiError(400, "The request body ended before its Content-Length.")
    body = _unzipped(body, limits)
    # An empty object is three bytes here and seventy once it is decoded.
    if body.count(b"{") + body.count(b"[") > limits.max_request_containers:
        raise LimitError(
            f"The request has over {limits.cite('max_request_containers')} objects and arrays."
        )
    return body


def _unzipped(body: bytes, limits: Limits) -> bytes:
    # A .gz file may be gzipped once more on the way.
    for layers in range(3):
        if not body.startswith(_GZIP_MAGIC):
            break
        if layers == 2:
            raise ApiError(400, "The body is gzipped more than twice over.")
        try:
            body = _bounded(gzip.GzipFile(fileobj=io.BytesIO(body)).read, limits)
        except (OSError, EOFError, zlib.error) as error:
            raise ApiError(400, f"The gzipped body is damaged or cut short: {error}") from error
    return body


def _bounded(read: Callable[[int], bytes], limits: Limits, most_drained: int = 0) -> bytes:
    body = io.BytesIO()
    while chunk := read(MIB):
        body.write(chunk)
        if (size := body.tell()) > limits.max_request_bytes:
            while size < most_drained and (chunk := read(MIB)):
                size += len(chunk)
            raise too_large(limits)
    return body.getvalue()


def too_large(limits: Limits) -> LimitError:
    return LimitError(
        f"The request is over {limits.cite('max_request_bytes')} bytes after decompression."
        " Send smaller batches, or use `rotwatch import`."
    )
