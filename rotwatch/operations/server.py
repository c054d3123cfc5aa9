"""The single-process web server behind `rotwatch serve`."""

import socket
from typing import Any

import waitress

from ingest.limits import MIB, current_limits
from rotwatch.wsgi import application

_THREADS = 8


def make_server(listener: socket.socket) -> Any:
    limits = current_limits()
    return waitress.create_server(
        application,
        sockets=[listener],
        threads=_THREADS,
        ident="rotwatch",
        max_request_body_size=max(limits.max_upload_bytes, limits.max_request_bytes) + MIB,
        # An ordinary batch stays in memory; a larger body waits on disk.
        inbuf_overflow=4 * MIB,
        connection_limit=1000,
        asyncore_use_poll=True,
        # ROTWATCH_PROXY_COUNT decides whether forwarded headers are believed.
        clear_untrusted_proxy_headers=False,
    )
