"""A real server, broker and Celery worker."""

import re
import sqlite3
from contextlib import closing

import psycopg
import requests

from tests.support.services import wait_for

ROWS = 30_000


def end_the_lease(server):
    """Stands for waiting 20 seconds."""
    url = server.env["DATABASE_URL"]
    opened = psycopg.connect(url) if url else sqlite3.connect(server.folder / "rotwatch.sqlite3")
    with closing(opened) as database:
        database.execute("UPDATE ingest_upload SET claimed_until = '2020-01-01 00:00:00'")
        database.commit()


def test_a_second_worker_finishes_what_a_killed_one_began(make_server, redis):
    def start_worker():
        return server.spawn("celery", "-A", "rotwatch", "worker", "--pool", "solo")

    def count():
        return sum(row["attempts"] for row in server.get("pass-rate")["rows"])

    def post(address, data=(), **options):
        data = {"csrfmiddlewaretoken": browser.cookies["rotwatch_csrf"], **dict(data)}
        return browser.post(address, data, **options)

    with make_server(CELERY_BROKER_URL=redis.url) as server, requests.Session() as browser:
        first = start_worker()
        server.spawn("celery", "-A", "rotwatch", "beat")
        server.start()
        browser.trust_env = False
        browser.get(wait_for(lambda: re.search(r"http\S+/sign-in/\w+", server.log), "a link")[0])
        table = "task_id,context_tokens,passed\n" + "".join(f"t{n},8000,1\n" for n in range(ROWS))
        status = post(
            f"{server.url}/p/default/import/upload/", files={"files": ("a.csv", table)}
        ).url
        wait_for(lambda: "30,000 attempts found" in browser.get(status).text, "the preview")
        post(status, {"action": "import"})
        wait_for(count, "the first chunk")
        server.kill(first)
        assert 0 < count() < ROWS
        assert "Importing…" in browser.get(status).text

        end_the_lease(server)
        start_worker()
        done = "Imported: 30,000 created, 0 updated, 0 unchanged."
        wait_for(lambda: done in browser.get(status).text, "the import")
        assert count() == ROWS
