"""Several processes on one database."""

import http.client
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.api import record
from tests.support.server import Server


@pytest.fixture(scope="module")
def nodes(make_server):
    """waitress, and gunicorn with two workers."""
    with make_server() as first:
        second = Server(first.folder, first.env["DATABASE_URL"], first.key)
        with closing(second):
            yield first.start(), second.start_gunicorn()


def totals(node, run_id):
    rows = node.get("pass-rate", run_id=run_id)["rows"]
    return sum(row["attempts"] for row in rows), sum(row["passed"] for row in rows)


def test_overlapping_ids_give_no_duplicate_deadlock_or_locked_database(nodes):
    def send(sender):
        rng, created, keys = random.Random(sender), 0, set()
        for turn in range(8):
            chosen = [f"shared-{n}" for n in rng.sample(range(600), rng.choice([1, 150]))]
            records = [record(id=key, run_id="shared", model=f"m{turn}") for key in chosen]
            node = nodes[(sender + turn) % 2]
            created += node.post("attempts", records)["created"]
            assert node.api("PATCH", f"attempts/{chosen[0]}", json={"passed": True}).ok
            keys.update(chosen)
            assert totals(node, "shared")[0] >= len(keys)
        return created, keys

    with ThreadPoolExecutor(8) as pool:
        created, keys = zip(*pool.map(send, range(8)), strict=True)
    distinct = len(set().union(*keys))
    assert sum(created) == distinct
    assert [totals(node, "shared") for node in nodes * 3] == [(distinct, distinct)] * 6


def test_a_read_sees_every_acknowledged_change_from_any_process(nodes):
    for turn in range(6):
        writer, reader = nodes[turn % 2], nodes[1 - turn % 2]
        name = f"turn-{turn}"
        writer.post("attempts", record(id=name, run_id=name))
        assert totals(reader, name) == (1, 1)
        assert writer.api("PATCH", f"attempts/{name}", json={"passed": False}).ok
        assert totals(reader, name) == (1, 0)
        assert writer.api("DELETE", f"attempts/{name}").ok
        assert totals(reader, name) == (0, 0)


@pytest.mark.parametrize("which", [0, 1], ids=["waitress", "gunicorn"])
class TestBothServers:
    def test_a_large_chunked_body_is_read(self, nodes, which):
        padding = b" " * 2**20
        chunks = iter([b"[", *[padding] * 4, json.dumps(record()).encode(), b"]"])
        assert nodes[which].api("POST", "attempts", data=chunks).json()["created"] == 1

    def test_a_declared_length_over_the_limit_is_refused_before_the_body(self, nodes, which):
        node = nodes[which]
        with closing(http.client.HTTPConnection("127.0.0.1", node.port, timeout=60)) as connection:
            headers = {"Authorization": f"Bearer {node.key}", "Content-Length": str(10**10)}
            connection.request("POST", "/api/v1/attempts", headers=headers)
            reply = connection.getresponse()
            assert reply.status == 413
            assert "ROTWATCH_MAX_REQUEST_BYTES" in json.load(reply)["message"]

    def test_a_sender_of_too_much_still_hears_why(self, nodes, which):
        reply = nodes[which].api("POST", "attempts", data=b" " * 34 * 2**20)
        assert reply.status_code == 413
        assert "ROTWATCH_MAX_REQUEST_BYTES" in reply.json()["message"]


def test_any_gunicorn_worker_answers_for_the_metrics_of_all(nodes):
    for _ in range(20):
        nodes[1].get("project")
    line = 'rotwatch_http_requests_total{method="GET",route="/api/v1/project",status="200"} 20.0'
    assert all(line in nodes[1].api("GET", "/metrics").text for _ in range(5))
