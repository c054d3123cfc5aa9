"""Rows a second and peak memory of the table reader alone: `python -m benchmarks.tables`."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ingest.formats.base import ReadOptions
from ingest.formats.tables import read_table
from ingest.formats.tables.writing import csv_lines


def records(count: int) -> Iterator[dict[str, object]]:
    for number in range(count):
        yield {
            "task_id": f"task-{number % 500}",
            "model": f"model-{number % 7}",
            "context_tokens": 2_000 + number % 190_000,
            "passed": number % 3 > 0,
            "occurred_at": f"2025-03-{1 + number % 28:02}T12:00:{number % 60:02}Z",
        }


def write(path: Path, count: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            file.writelines(csv_lines([next(records(1))]))
            file.writelines(csv_lines(record.values() for record in records(count)))
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(record) + "\n" for record in records(count))
        else:
            parts = enumerate(map(json.dumps, records(count)))
            file.writelines(("," if number else "[") + text for number, text in parts)
            file.write("]")


def measure(path: Path) -> None:
    started = time.process_time()
    with path.open("rb") as stream:
        count = sum(not row.problems for row in read_table(stream, path.name, ReadOptions()).rows)
    rate = count / (time.process_time() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{path.suffix:7}{count:>10,} rows{rate:>10,.0f} a CPU-second{peak:>6.0f} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 1_000_000])
    parser.add_argument("--file", type=Path, help="measure this file instead")
    arguments = parser.parse_args()
    if arguments.file:
        measure(arguments.file)
        return
    with tempfile.TemporaryDirectory() as folder:
        for count in arguments.rows:
            for suffix in ("csv", "jsonl", "json"):
                write(path := Path(folder, f"table.{suffix}"), count)
                command = [sys.executable, "-m", "benchmarks.tables", "--file", str(path)]
                subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
