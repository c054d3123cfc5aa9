"""Simulated attempts with every field that a harness would fill, about 720 bytes each as JSON."""

import itertools
import math
import random
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

MODELS = [f"model-{letter}" for letter in "abcdef"]
REPOS = [f"org/repo-{number}" for number in range(20)]
TASKS = 2_000
DAYS = 180
BATCH = 1_000
_PLACEHOLDER = "########"
_batch_numbers = itertools.count()


def record(rng: random.Random, key: str, run_id: str, days: int) -> dict[str, Any]:
    task = rng.randrange(TASKS)
    difficulty = random.Random(task).gauss(0, 1.2)
    doublings = rng.gauss(2 + difficulty / 2, 1.2)
    size = min(int(8_000 * 2**doublings), 1_000_000)
    odds = math.exp(1.5 - difficulty - 0.35 * doublings)
    kinds = ("system", "task", "diff", "ci_log", "tool_transcript", "file_dump", "assistant")
    paths = [f"src/package/module_{rng.randrange(99)}.py" for _ in range(4)]
    moment = time.time() - rng.uniform(0, days * 86_400)
    return {
        "id": key,
        "task_id": f"{REPOS[task % len(REPOS)]}#{task}",
        "context_tokens": size,
        "passed": rng.random() < odds / (1 + odds),
        "occurred_at": datetime.fromtimestamp(moment, UTC).isoformat(),
        "model": rng.choice(MODELS),
        "harness": f"harness 2.{rng.randrange(4)}",
        "repo": REPOS[task % len(REPOS)],
        "run_id": run_id,
        "url": f"https://ci.example.com/runs/{run_id}",
        "mode": "fresh" if rng.random() < 0.1 else "continued",
        "total_tokens": size,
        "peak_tokens": size + 500,
        "window_limit": 1_000_000,
        "cost_usd": round(size * 3e-6, 4),
        "composition": {kind: rng.randrange(size // 4 + 1) for kind in kinds},
        "files_patched": paths[:2],
        "files_retrieved": paths[rng.random() < 0.1 :],
        "tags": {"team": rng.choice("abcd"), "log_summary": rng.choice(["on", "off"])},
    }


class Batches:
    """Request bodies with new ids, made from templates so that the sender needs little CPU.

    Ids are random-looking UUIDs, the worst case for an index. Every attempt has its own run.
    """

    def __init__(self, size: int = BATCH, templates: int = 40, days: int = DAYS) -> None:
        rng = random.Random(1)

        def template() -> list[bytes]:
            keys = (str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(size))
            records = [
                record(rng, key[:-8] + _PLACEHOLDER, f"run-{key[:8]}-{_PLACEHOLDER}", days)
                for key in keys
            ]
            return msgspec.json.encode(records).split(_PLACEHOLDER.encode())

        self._templates = [template() for _ in range(templates)]

    def next(self) -> bytes:
        number = next(_batch_numbers)
        return (b"%08x" % number).join(self._templates[number % len(self._templates)])

    def take(self, count: int) -> Iterator[bytes]:
        return (self.next() for _ in range(count))
