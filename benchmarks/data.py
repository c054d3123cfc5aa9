"""Uploads, backs up, restores and undoes simulated attempts, with time and peak memory for each.

python -m benchmarks.data [--attempts 1000000]
"""

import argparse
import gzip
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import psutil
import requests

from benchmarks.server.records import BATCH, Batches
from tests.support.server import Server
from tests.support.services import Postgres

MB = 1e6


def watch(what: str, pid: int, is_done: Callable[[], bool]) -> None:
    process, started = psutil.Process(pid), time.perf_counter()
    before = used = sum(process.cpu_times()[:2])
    peak = 0
    while not is_done():
        with suppress(psutil.Error):
            peak, used = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.25)
    seconds = time.perf_counter() - started
    print(f"{what:<28}{seconds:6.1f} s{used - before:7.1f} s CPU{peak / MB:6.0f} MB", flush=True)


def command(what: str, server: Server, *arguments: object) -> None:
    process = server.spawn("rotwatch", *arguments)
    watch(what, process.pid, lambda: process.poll() is not None)
    assert process.returncode == 0, server.log


def write_table(path: Path, attempts: int) -> None:
    with gzip.open(path, "wb", compresslevel=1) as table:
        for body in Batches().take(attempts // BATCH):
            table.write(body[1:-1].replace(b'},{"id"', b'}\n{"id"') + b"\n")


def measure(folder: Path, postgres: Postgres, server: Server, browser: requests.Session) -> None:
    def post(address: str, data: dict[str, str], **options: object) -> requests.Response:
        token = {"csrfmiddlewaretoken": browser.cookies["rotwatch_csrf"]}
        return browser.post(address, data | token, **options)

    browser.trust_env = False
    browser.get(server.run("sign-in-link").stdout.strip())
    with (folder / "table.jsonl.gz").open("rb") as table:
        status = post(f"{server.url}/p/default/import/upload/", {}, files={"files": table}).url
    watch("Preview an upload", server.process.pid, lambda: "Discard" in browser.get(status).text)
    post(status, {"action": "import"})
    watch("Import it", server.process.pid, lambda: "Upload more" in browser.get(status).text)

    backup = folder / "backup.jsonl.gz"
    command("Back up SQLite", server, "backup", backup)
    print(f"The backup has {backup.stat().st_size / MB:.0f} MB.")
    with closing(Server(folder / "postgres", postgres.new_database())) as other:
        command("Restore into PostgreSQL", other, "restore", backup)
        command("Back up PostgreSQL", other, "backup", backup, "--overwrite")
    with closing(Server(folder / "sqlite")) as other:
        command("Restore into SQLite", other, "restore", backup)

    undo = re.search(r"/p/default/import/\d+/undo/", browser.get(status).text)[0]
    started = time.perf_counter()
    outcome = re.search(r"Undone: [^<]+", post(server.url + undo, {}).text)[0]
    print(f"{'Undo the import':<28}{time.perf_counter() - started:6.1f} s  {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    attempts = parser.parse_args().attempts
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres()) as postgres,
        closing(Server(Path(folder, "server"))) as server,
        requests.Session() as browser,
    ):
        write_table(Path(folder, "table.jsonl.gz"), attempts)
        measure(Path(folder), postgres, server.start(), browser)


if __name__ == "__main__":
    main()
