import socket
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.alerts import add_channel, allow_private, http_receiver


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Name -> addresses. No other name is looked up, and only loopback is ever connected to."""
    known = {"localhost": ["127.0.0.1"]}
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def offline(host, port, family=0, type=0, proto=0, flags=0):
        hosts = [host] if flags & socket.AI_NUMERICHOST else known.get(host, [host])
        flags |= socket.AI_NUMERICHOST
        return [
            found for each in hosts for found in resolve(each, port, family, type, proto, flags)
        ]

    def loopback_only(self, address):
        if isinstance(address, tuple) and address[0] != "127.0.0.1":
            pytest.fail(f"A test tried to reach {address}")
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", offline)
    monkeypatch.setattr(socket, "getfqdn", lambda name="": "localhost")
    monkeypatch.setattr(socket.socket, "connect", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    return known


@pytest.fixture
def receiver(settings):
    allow_private(settings)
    with http_receiver() as server:
        yield server


@pytest.fixture
def hook(project, receiver):
    return add_channel(project, url=f"{receiver.url}/hook/s3cret-path")


@pytest.fixture
def clock(monkeypatch):
    """`clock(days=1)` moves Django's time on."""
    real, ahead = timezone.now, [timedelta()]
    monkeypatch.setattr(timezone, "now", lambda: real() + ahead[0])

    def move(**delta):
        ahead[0] += timedelta(**delta)

    return move
