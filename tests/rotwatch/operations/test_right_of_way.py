import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from rotwatch.operations import right_of_way
from rotwatch.operations.right_of_way import LARGE_BYTES, RightOfWayMiddleware


class Site:
    """A read goes on until the event that `read` returns is set."""

    def __init__(self, pool, requests):
        self._pool, self._requests = pool, requests
        self._handle = RightOfWayMiddleware(self._view)
        self.endings = []

    def _view(self, request):
        if request.method == "GET":
            request.began.set()
            request.ending.wait()
            raise LookupError("A read that fails gives way too.")
        return "stored"

    def read(self):
        request = self._requests.get("/api/v1/rot")
        request.began, request.ending = threading.Event(), threading.Event()
        self.endings.append(request.ending)
        self._pool.submit(self._handle, request)
        request.began.wait()
        return request.ending

    def write(self, size):
        request = self._requests.post("/api/v1/attempts", b" " * size, "application/json")
        return self._pool.submit(self._handle, request)


@pytest.fixture
def site(rf, monkeypatch):
    monkeypatch.setattr(right_of_way, "PATIENCE_SECONDS", 600)
    with ThreadPoolExecutor(4) as pool:
        site = Site(pool, rf)
        yield site
        for ending in site.endings:
            ending.set()


def test_a_large_write_waits_for_the_reads_in_progress_and_for_no_later_one(site):
    first = site.read()
    write = site.write(LARGE_BYTES)
    assert not wait([write], 0.5).done
    site.read()
    first.set()
    assert write.result(30) == "stored"


def test_a_small_write_never_waits(site):
    site.read()
    assert site.write(LARGE_BYTES - 1).result(30) == "stored"


def test_a_slow_read_loses_its_right_of_way(site, monkeypatch):
    monkeypatch.setattr(right_of_way, "PATIENCE_SECONDS", 0.05)
    site.read()
    assert [site.write(LARGE_BYTES).result(30) for _ in range(2)] == ["stored"] * 2
