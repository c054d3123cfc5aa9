"""A lean keep-alive client, since it shares the machine with the server."""

import http.client
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tests.support.server import Server

Result = TypeVar("Result")


class Client:
    def __init__(self, server: Server, **headers: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=3600)
        self._headers = {"Authorization": f"Bearer {server.key}", **headers}

    def timed(self, path: str, body: bytes | None = None) -> float:
        """Seconds until the whole reply is read."""
        started = time.perf_counter()
        self._connection.request("POST" if body else "GET", path, body, self._headers)
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise RuntimeError(f"{path}: {reply.status} {reply.read(500)!r}")
        while reply.read(2**20):
            pass
        return time.perf_counter() - started

    def send(self, body: bytes) -> float:
        return self.timed("/api/v1/attempts", body)


def in_parallel(clients: int, work: Callable[[], Result]) -> tuple[float, list[Result]]:
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        results = list(pool.map(lambda _: work(), range(clients)))
    return time.perf_counter() - started, results


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(len(values) * share) - 1]
