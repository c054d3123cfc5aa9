import pytest

from rotwatch.harness import Client
from tests.support.harness import Receiver


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """Keeps each test away from the developer's own server and spool."""
    monkeypatch.delenv("ROTWATCH_URL", raising=False)
    monkeypatch.delenv("ROTWATCH_KEY", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("ROTWATCH_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def receiver():
    made = Receiver()
    yield made
    made.close()


@pytest.fixture
def client(receiver):
    with Client(receiver.url, "key") as made:
        yield made


@pytest.fixture
def sent(client, receiver):
    def records():
        assert client.flush()
        return list(receiver.stored.values())

    return records
