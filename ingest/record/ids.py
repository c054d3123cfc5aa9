"""Ids for attempts sent without one.

The hash is frozen: were it to change, every file imported before would count again.
"""

import sqlite3
import uuid
from datetime import datetime
from hashlib import blake2b
from operator import attrgetter

import msgspec

from ingest.record import FIELDS, Attempt
from ingest.record.times import to_microseconds

_TWINS_IN_MEMORY = 100_000
_encode = msgspec.json.Encoder(order="sorted").encode
_stated_fields = attrgetter(
    *(name for name in FIELDS if name not in ("id", "occurred_at", "source_file"))
)


def is_anonymous(attempt: Attempt) -> bool:
    """With neither a time nor a run, nothing tells two runs of a task apart."""
    return attempt.occurred_at is None and attempt.run_id is None


def fingerprint(attempt: Attempt, time: datetime | None, digest: str | None) -> str:
    identity: tuple[object, ...] = (
        attempt.task_id,
        time and to_microseconds(time),
        attempt.model,
        attempt.harness,
        attempt.repo,
        attempt.run_id,
        attempt.patch_number,
        attempt.mode,
        attempt.context_tokens,
        attempt.total_tokens,
        attempt.content_type,
        attempt.arm,
        attempt.tags or None,
        digest,
    )
    # Added only where present, so that a record without them keeps its id.
    if attempt.assigned_tokens is not None or attempt.content_assigned or attempt.probe:
        identity += (attempt.assigned_tokens, attempt.content_assigned, attempt.probe)
    return blake2b(_encode(identity), digest_size=12).hexdigest()


def values_hash(attempt: Attempt) -> str:
    """Hashes an anonymous row alike in whichever file it stands."""
    return fingerprint(attempt, None, None)


def result_hash(attempt: Attempt) -> str | None:
    """Hashes all that a row says, such as its outcome and cost. None if it has no outcome yet."""
    if attempt.passed is None:
        return None
    return blake2b(_encode(_stated_fields(attempt)), digest_size=6).hexdigest()


class IdSource:
    """Derives the ids of one file or request, in order. A request has no `digest`."""

    def __init__(self, digest: str | None = None) -> None:
        self._digest = digest
        self._twins: dict[str, int] = {}
        self._overflow: sqlite3.Connection | None = None

    def derive(self, attempt: Attempt) -> str:
        anonymous = is_anonymous(attempt)
        if anonymous and self._digest is None:
            return uuid.uuid4().hex
        mark = fingerprint(attempt, attempt.occurred_at, self._digest if anonymous else None)
        rank = self._rank(mark)
        return mark if rank == 1 else f"{mark}-{rank}"

    def close(self) -> None:
        if self._overflow:
            self._overflow.close()

    def _rank(self, mark: str) -> int:
        if mark in self._twins or len(self._twins) < _TWINS_IN_MEMORY:
            self._twins[mark] = rank = self._twins.get(mark, 0) + 1
            return rank
        if self._overflow is None:
            # A nameless database is a temporary file, which keeps a long import's memory flat.
            self._overflow = sqlite3.connect("")
            self._overflow.execute("CREATE TABLE twins (id TEXT PRIMARY KEY, n INT) WITHOUT ROWID")
        counted = self._overflow.execute(
            "INSERT INTO twins VALUES (?, 1) ON CONFLICT (id) DO UPDATE SET n = n + 1 RETURNING n",
            (mark,),
        )
        return int(counted.fetchone()[0])
