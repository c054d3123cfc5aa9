"""Time `rotwatch hook`, from process start to exit, on simulated 10 MB transcripts.

python -m benchmarks.hook
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE = 10_000_000
RUNS = 21


def write_transcript(path: Path, sidechain_tail: bool) -> None:
    result = {
        "type": "user",
        "message": {"content": [{"type": "tool_result", "content": "x" * 4000}]},
    }
    with path.open("w") as file:
        turn = 0
        while file.tell() < SIZE:
            usage = {"input_tokens": 3, "cache_read_input_tokens": 20_000 + 300 * turn}
            message = {"role": "assistant", "model": "m", "usage": usage, "content": "y" * 800}
            aside = sidechain_tail and file.tell() > SIZE // 10
            for line in ({"type": "assistant", "message": message}, result):
                file.write(json.dumps({"isSidechain": aside, **line}, separators=(",", ":")) + "\n")
            turn += 1


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(label: str, transcript: Path, url: str = "", cached: bool = False) -> None:
    event = json.dumps({"transcript_path": str(transcript), "hook_event_name": "PostToolUse"})
    times, warnings = [], 0
    cpu_before = children_cpu()
    for run in range(RUNS):
        state = transcript.with_name(label if cached else f"{label}-{run}")
        settings = {"ROTWATCH_STATE_DIR": str(state), "ROTWATCH_URL": url, "ROTWATCH_KEY": "key"}
        started = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, "-m", "rotwatch", "hook"],
            input=event.encode(),
            env=os.environ | settings | {"NO_PROXY": "127.0.0.1"},
        )
        times.append((time.perf_counter() - started) * 1000)
        warnings += b"systemMessage" in output
        time.sleep(0.2 if url and not cached else 0)  # lets the detached request start
    median, worst = statistics.median(times), max(times)
    cpu = (children_cpu() - cpu_before) * 1000 / RUNS
    print(f"{label}: median {median:.0f} ms, worst {worst:.0f} ms, CPU {cpu:.0f} ms,", end=" ")
    print(f"{warnings} of {RUNS} warned")


def main(folder: Path) -> None:
    plain, aside = folder / "plain.jsonl", folder / "aside.jsonl"
    write_transcript(plain, sidechain_tail=False)
    write_transcript(aside, sidechain_tail=True)
    measure("no server", plain)
    measure("the last 9 MB a sub-agent's", aside)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        measure("first request, to a server that never answers", plain, url)
        measure("later events with that server", plain, url, cached=True)
    time.sleep(1)  # the detached requests fail now, and note that in the folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Path(scratch))
