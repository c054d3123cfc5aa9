"""One-span attempts a second, committed, through a live server: `python -m benchmarks.otlp`.

Set DATABASE_URL to an empty PostgreSQL database to measure that instead of SQLite.
"""

import argparse
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.server import Server

TARGET = 4_000


def request_body(spans: int, generator: random.Random) -> bytes:
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.add(key="service.name").value.string_value = "harness"
    scope = group.scope_spans.add()
    for _ in range(spans):
        now = time.time_ns()
        span = scope.spans.add(
            trace_id=generator.randbytes(16),
            span_id=generator.randbytes(8),
            name="attempt",
            start_time_unix_nano=now - 1_000_000,
            end_time_unix_nano=now,
        )
        add = span.attributes.add
        add(key="rotwatch.task_id").value.string_value = f"task-{generator.randrange(500)}"
        add(key="rotwatch.model").value.string_value = f"model-{generator.randrange(5)}"
        add(key="rotwatch.context_tokens").value.int_value = generator.randrange(2_000, 200_000)
        add(key="rotwatch.passed").value.bool_value = generator.random() < 0.6
    return request.SerializeToString()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--spans", type=int, default=512, help="a request; 512 is the SDK's batch")
    parser.add_argument("--senders", type=int, default=2)
    arguments = parser.parse_args()
    generator = random.Random(1)
    bodies = [request_body(arguments.spans, generator) for _ in range(arguments.requests)]
    attempts = arguments.requests * arguments.spans
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, os.environ.get("DATABASE_URL"))
        try:
            server.start()
            server.key = server.run("key", "create", "otlp-benchmark").stdout.strip()

            def send(body: bytes) -> None:
                headers = {"Content-Type": "application/x-protobuf"}
                reply = server.api("POST", "/v1/traces", data=body, headers=headers)
                assert (reply.status_code, reply.content) == (200, b""), reply.content

            process = psutil.Process(server.process.pid)
            started, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
            with ThreadPoolExecutor(arguments.senders) as senders:
                list(senders.map(send, bodies))
            seconds, cpu = time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu
            server.kill()
            (row,) = server.start().get("pass-rate")["rows"]
            assert row["attempts"] == attempts, row
        finally:
            server.close()
    print(f"{attempts:,} attempts in {seconds:.1f} s, all there after kill -9")
    print(f"{attempts / seconds:,.0f} a second (target {TARGET:,})")
    print(f"{attempts / cpu:,.0f} a second of the server's CPU time")


if __name__ == "__main__":
    main()
