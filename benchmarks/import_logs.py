"""Time and memory of `rotwatch import` on the 500-run corpus, into a new SQLite database.

ROTWATCH_SAMPLES=... python -m benchmarks.import_logs [--repeats 3]

Each run starts a new process, and includes creating the database.
"""

import argparse
import os
import resource
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

CORPUS = "corpus/mini-v1-gemini-3-pro-verified-500.tar.xz"


def timed_import(path: Path) -> str:
    with tempfile.TemporaryDirectory() as data:
        environment = os.environ | {"ROTWATCH_DATA_DIR": data}
        environment.pop("DATABASE_URL", None)
        environment.pop("ROTWATCH_URL", None)
        command = [str(Path(sys.executable).with_name("rotwatch")), "import", str(path)]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        with closing(sqlite3.connect(next(Path(data).glob("*.sqlite3")))) as database:
            query = "SELECT count(*), sum(passed) FROM ingest_attempt"
            attempts, passes = database.execute(query).fetchone()
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (
        f"{seconds:.1f} s ({processor:.1f} s of processor time), {after.ru_maxrss / 1024:.0f} MB,"
        f" {attempts} attempts, {passes} passes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    archive = Path(os.environ["ROTWATCH_SAMPLES"], CORPUS)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
        for label, path in [("folder", Path(folder)), ("archive", archive)] * repeats:
            print(f"{label}: {timed_import(path)}", flush=True)


if __name__ == "__main__":
    main()
