"""Run every case twice with the real tool and keep the logs in `recorded.json.xz`.

    python -m benchmarks.log_summaries.record

Only cases that the file lacks are run; delete it to record them all again.

Needs on PATH: jest, vitest, mocha, tsc, node, go, cargo, mvn (with the plugins of `POM` in its
local repository), javac, gcc, g++ and make; and in JUNIT_JARS a class path with JUnit 4 and
JUnit 5's console. A case whose tool is missing is named and left out.
"""

import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.log_summaries.cases import Case, cases

RECORDED = Path(__file__).with_name("recorded.json.xz")
NOT_FOUND = 127
PASSED_ON = ("PATH", "HOME", "JUNIT_JARS", "JAVA_HOME", "GOROOT", "CARGO_HOME", "RUSTUP_HOME")


def load() -> dict[str, list[str]]:
    """Each case's two logs, by its name."""
    return json.loads(lzma.decompress(RECORDED.read_bytes())) if RECORDED.exists() else {}


def without_local_paths(log: str) -> str:
    log = log.replace(sys.prefix, "/venv").replace(sys.base_prefix, "/usr")
    log = re.sub(r"(?<![\w;\[])[./][\w./-]*/node_modules/", "node_modules/", log)
    log = re.sub(r"/[\w./-]*/go/src/", "/usr/local/go/src/", log)
    return log.replace(f"{Path.home()}/", "/home/ci/")


def run_case(case: Case) -> subprocess.CompletedProcess[bytes]:
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    environment |= {"LANG": "C.UTF-8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with tempfile.TemporaryDirectory() as project:
        for name, text in case.files.items():
            path = Path(project, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return subprocess.run(
            case.command,
            shell=True,
            cwd=project,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )


def main() -> None:
    logs = load()
    for case in cases():
        if case.name in logs:
            continue
        results = [run_case(case), run_case(case)]
        if (status := results[0].returncode) in (0, NOT_FOUND):
            print(f"{case.name}: left out, exit status {status}", file=sys.stderr)
        else:
            logs[case.name] = [without_local_paths(each.stdout.decode()) for each in results]
    RECORDED.write_bytes(lzma.compress(json.dumps(logs, sort_keys=True).encode()))


if __name__ == "__main__":
    main()
