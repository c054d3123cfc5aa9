"""Drives a real `rotwatch serve` over HTTP, and prints each figure beside its floor.

python -m benchmarks.server [--postgres] [--attempts 1000000] [--no-writes] [--no-files]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil
import requests

from benchmarks.server import floors
from benchmarks.server.client import Client, in_parallel, percentile
from benchmarks.server.records import BATCH, Batches
from tests.support.server import ROOT, Server
from tests.support.services import Postgres

MB = 1e6
WARM_BATCHES = 100
SINGLE_REQUESTS = 250
MOST_SENT = 1_000_000
READS = 20


def show(what: str, figure: str, floor: str = "") -> None:
    print(f"{what:<58}{figure:<32}{floor}", flush=True)


def resident(server: Server) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / MB


def timed_start(server: Server) -> float:
    started = time.perf_counter()
    server.start()
    return time.perf_counter() - started


def settle(server: Server) -> None:
    """Waits out the first alert check, which goes through the stored history."""
    process = psutil.Process(server.process.pid)
    while process.cpu_percent(4) > 3:
        pass


def run_beside(server: Server, module: str, *arguments: int) -> bytes:
    environment = server.env | {"DJANGO_SETTINGS_MODULE": "rotwatch.settings"}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, cwd=ROOT)


def bare_loop(server: Server, batch_size: int, batches: int) -> float:
    return float(run_beside(server, "benchmarks.server.floors", batch_size, batches))


def send_batches(server: Server, batches: Batches, count: int, senders: int) -> float:
    def send() -> None:
        client = Client(server)
        for body in batches.take(count // senders):
            client.send(body)

    return count // senders * senders * BATCH / in_parallel(senders, send)[0]


def measure_writes(fresh: Callable[[], Server], batches: Batches) -> None:
    """Each figure starts from an empty database, as does its floor."""
    with closing(fresh()) as server:
        floor = bare_loop(server, BATCH, WARM_BATCHES)
    for senders in (1, 2):
        with closing(fresh()) as server:
            rate = send_batches(server.start(), batches, WARM_BATCHES, senders)
        share = f"bare loop {floor:,.0f}/s ({rate / floor:.0%})"
        show(f"Batches of 1,000, {senders} sender(s)", f"{rate:,.0f} attempts/s", share)
    with closing(fresh()) as server:
        floor = bare_loop(server, 1, 1_000)
        server.start()
        singles = Batches(1)

        def send() -> list[float]:
            client = Client(server)
            return [client.send(body) for body in singles.take(SINGLE_REQUESTS)]

        seconds, waits = in_parallel(8, send)
    p99 = percentile([wait for each in waits for wait in each], 0.99)
    figure = f"{8 * SINGLE_REQUESTS / seconds:,.0f}/s, p99 {p99 * 1000:.0f} ms"
    show("One attempt a request, 8 clients", figure, f"bare loop {floor:,.0f}/s")


@contextmanager
def ingest_running(server: Server, batches: Batches, pause: float) -> Iterator[list[float]]:
    """Gives a list that gains an entry for each batch that is stored."""
    stopping, sent = threading.Event(), []

    def send() -> None:
        client = Client(server)
        while not stopping.wait(pause):
            sent.append(client.send(batches.next()))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield sent
    finally:
        stopping.set()
        sender.join()


def measure_reads(server: Server, batches: Batches, attempts: int) -> None:
    with requests.Session() as browser:
        browser.trust_env = False
        browser.get(server.run("sign-in-link").stdout.strip(), allow_redirects=False)
        cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    client, rng = Client(server, Cookie=cookie), random.Random(2)
    floor = f"bare grouping {min(floors.grouping_seconds(attempts) for _ in 'abc') * 1000:.0f} ms"
    paths = {
        "pass-rate": "/api/v1/pass-rate?by=context,model&",
        "rot": "/api/v1/rot?",
        "Overview": "/p/default/?",
    }
    for load, pause in (("a batch a second", 1), ("batches without pause", 0)):
        for name, path in paths.items():
            with ingest_running(server, batches, pause) as sent:
                # Each filter is new and keeps nearly every attempt, which is the slowest case.
                waits = [
                    client.timed(f"{path}min_tokens={rng.randrange(2000)}") for _ in range(READS)
                ]
            median, p95 = (percentile(waits, share) * 1000 for share in (0.5, 0.95))
            figure = f"median {median:.0f} ms, p95 {p95:.0f} ms"
            beside = f"{floor}; ingest {len(sent) * BATCH / sum(waits):,.0f}/s"
            show(f"{name}, during {load}", figure, beside)


def peak_memory(process: psutil.Process, work: Callable[[], object]) -> tuple[float, float]:
    """Seconds that the work took, and the process's most memory meanwhile."""
    peak, started = 0, time.perf_counter()
    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.1)
    worker.join()
    return time.perf_counter() - started, peak / MB


def measure_files(server: Server, fresh: Callable[[], Server]) -> None:
    path, before = server.folder / "export.jsonl", resident(server)

    def export() -> None:
        with (
            server.api("GET", "attempts?format=jsonl", stream=True) as reply,
            path.open("wb") as file,
        ):
            file.writelines(reply.iter_content(2**20))

    seconds, peak = peak_memory(psutil.Process(server.process.pid), export)
    rows = server.get("pass-rate")["rows"][0]["attempts"]
    show(f"Export of {rows:,} attempts", f"{seconds:.0f} s, {peak - before:+.0f} MB")
    with closing(fresh()) as target:
        importing = target.spawn("rotwatch", "import", path)
        seconds, peak = peak_memory(psutil.Process(importing.pid), importing.wait)
        if importing.returncode:
            raise RuntimeError(target.log)
    show("Import of that file", f"{seconds:.0f} s, {peak:.0f} MB at most")


def measure_size(server: Server, batches: Batches, attempts: int) -> None:
    show("Start to healthy", f"{timed_start(server):.1f} s")
    server.get("rot")
    settle(server)
    idle = resident(server)
    show("Memory, idle", f"{idle:.0f} MB")
    sent = min(attempts, MOST_SENT)
    rate = send_batches(server, batches, sent // BATCH, 2)
    show(f"Filling to {sent:,}, 2 senders", f"{rate:,.0f} attempts/s")
    server.stop()
    if attempts > sent:
        run_beside(server, "benchmarks.server.multiply", attempts // sent)
    show("Start to healthy, filled", f"{timed_start(server):.1f} s")
    show("First read after that start", f"{Client(server).timed('/api/v1/rot'):.1f} s")
    settle(server)
    more = (resident(server) - idle) / attempts * 1e6
    show("Memory, a million attempts", f"{more:.0f} MB more")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="start a private PostgreSQL")
    parser.add_argument("--attempts", type=int, default=1_000_000, help="0 for writes alone")
    parser.add_argument("--no-files", action="store_true", help="skip export and import")
    parser.add_argument("--no-writes", action="store_true", help="skip the write rates")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(closing(Postgres())) if arguments.postgres else None

        def fresh() -> Server:
            server = Server(tempfile.mkdtemp(dir=folder), cluster and cluster.new_database())
            server.run("manage", "migrate")
            server.key = server.run("key", "create", "default").stdout.strip()
            return server

        print(f"{'PostgreSQL' if cluster else 'SQLite'}, {os.cpu_count()} cores")
        batches = Batches()
        if not arguments.no_writes:
            measure_writes(fresh, batches)
        if arguments.attempts:
            server = stack.enter_context(closing(fresh()))
            measure_size(server, batches, arguments.attempts)
            measure_reads(server, Batches(templates=10, days=0), arguments.attempts)
            if not arguments.no_files:
                measure_files(server, fresh)


main()
