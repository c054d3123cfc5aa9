"""Files to a destination: each document is checked whole, then sent on in chunks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, tzinfo
from itertools import chain
from pathlib import PurePath
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec

from ingest.chunks import chunked
from ingest.formats.base import Document, FormatError, Unreadable
from ingest.importing.checking import Refusal, check_document
from ingest.importing.overlap import TableMatcher
from ingest.limits import MIB, LimitError, Limits, current_limits
from ingest.record import Attempt
from ingest.record.merging import Withdrawal
from ingest.record.overlap import Choice, EarlierTables, Overlap
from ingest.record.receipts import Stored
from ingest.record.threads import ThreadRecord, validate_thread

CHUNK_ATTEMPTS = 2_000
_CHUNK_CALLS = 5_000
_CHUNK_BYTES = 4 * MIB
_SPOOL_IN_MEMORY = 8 * MIB
_WRITE_BYTES = 65_536
_MOST_BAD_ROWS = 100
_encode_into = msgspec.json.Encoder().encode_into
_decode = msgspec.json.Decoder(Attempt).decode

Destination = Callable[[list[Attempt]], Stored]
Withdraw = Callable[[list[Withdrawal]], int]
ThreadDestination = Callable[[list[ThreadRecord]], Stored]


class ThreadsRefusedError(Exception):
    """Raised by a destination that has stored the other threads. `reasons` are by thread id."""

    def __init__(self, stored: Stored, reasons: dict[str, str]) -> None:
        super().__init__(*reasons.values())
        self.stored, self.reasons = stored, reasons


class BadRow(msgspec.Struct):
    file: str
    place: str
    field: str | None
    message: str


class FileNote(msgspec.Struct):
    file: str
    message: str


class ImportSummary(msgspec.Struct):
    """What an import did. Counts are exact; `bad_rows` holds only the first of them."""

    stored: Stored = msgspec.field(default_factory=Stored)
    threads: Stored = msgspec.field(default_factory=Stored)
    documents_by_format: Counter[str] = msgspec.field(default_factory=Counter)
    attempts_by_format: Counter[str] = msgspec.field(default_factory=Counter)
    checked: int = 0
    withdrawn: int = 0
    rejected: int = 0
    # Good rows that stayed out because their table has a bad one.
    withheld: int = 0
    bad_rows: list[BadRow] = []
    unreadable: list[FileNote] = []
    warnings: list[FileNote] = []
    # Tables that stayed out until somebody says whether they replace an earlier one or add to it.
    overlaps: list[tuple[str, Overlap]] = []

    @property
    def sent(self) -> int:
        return self.stored.created + self.stored.updated + self.stored.unchanged

    @property
    def threads_sent(self) -> int:
        return self.threads.created + self.threads.updated + self.threads.unchanged


def run_import(
    sources: Iterable[Document | Unreadable],
    destination: Destination,
    *,
    partial: bool = False,
    zone: tzinfo = UTC,
    limits: Limits | None = None,
    summary: ImportSummary | None = None,
    on_progress: Callable[[ImportSummary], None] = lambda summary: None,
    thread_destination: ThreadDestination | None = None,
    withdraw: Withdraw | None = None,
    earlier_tables: EarlierTables | None = None,
    overlap: Choice | None = None,
) -> ImportSummary:
    """Checks each document, and sends its records to the destinations in chunks.

    Every chunk is safe to send again, so an import that stops can simply be repeated.

    Pass a `summary` to learn how far it got if the destination raises.
    """
    summary = summary or ImportSummary()
    limits = limits or current_limits()
    threads: list[ThreadRecord] = []
    file_of_thread: dict[str, str] = {}
    withdrawals: list[Withdrawal] = []
    files_named = Counter[str]()
    matcher = TableMatcher(earlier_tables, overlap, lambda: on_progress(summary))

    def table_name(path: str) -> str:
        """Returns a name for a file's rows that no other file of the import has."""
        name = _storable(path, limits)
        files_named[name] += 1
        turn = files_named[name]
        return name if turn == 1 else _storable(f"{path} ({turn})", limits)

    def send_threads(least_calls: int) -> None:
        if thread_destination and sum(len(each.calls) for each in threads) >= least_calls:
            try:
                summary.threads += thread_destination(threads[:])
            except ThreadsRefusedError as error:
                summary.threads += error.stored
                for id, reason in error.reasons.items():
                    note = FileNote(file_of_thread[id], f"A thread was left out: {reason}")
                    summary.unreadable.append(note)
            threads.clear()
            on_progress(summary)

    def accepted() -> Iterator[tuple[Attempt, int]]:
        for source in sources:
            if isinstance(source, Unreadable):
                summary.unreadable.append(FileNote(source.name, source.reason))
                continue
            for values in source.threads if thread_destination else ():
                thread = validate_thread(values, limits, zone)
                if isinstance(thread, list):
                    reason = f"A thread was left out: {thread[0].field}: {thread[0].message}"
                    summary.unreadable.append(FileNote(source.name, reason))
                else:
                    threads.append(thread)
                    file_of_thread[thread.id] = source.name
                    send_threads(_CHUNK_CALLS)
            matcher.begin(table_name(source.name))
            with SpooledTemporaryFile(_SPOOL_IN_MEMORY) as spool:
                try:
                    good, bad = _spool(source, spool, matcher, summary, limits, zone, on_progress)
                except (FormatError, LimitError) as error:
                    summary.unreadable.append(FileNote(source.name, str(error)))
                    continue
                summary.warnings += (FileNote(source.name, text) for text in source.warnings)
                summary.rejected += bad
                if bad and not partial:
                    summary.withheld += good
                    continue
                if undecided := matcher.match():
                    summary.overlaps.append((source.name, undecided))
                    continue
                summary.documents_by_format[source.format] += 1
                summary.attempts_by_format[source.format] += good
                withdrawals.extend(source.withdrawn)
                spool.seek(0)
                with_stored_id = matcher.renaming()
                for line in spool:
                    yield with_stored_id(_decode(line)), len(line)

    with closing(matcher):
        for chunk in _chunks(accepted()):
            summary.stored += destination(chunk)
            on_progress(summary)
        send_threads(1)
        due = chain(withdrawals, (Withdrawal(id, graded=True) for id in matcher.removed_ids()))
        if withdraw:
            for part in chunked(due, CHUNK_ATTEMPTS):
                summary.withdrawn += withdraw(part)
    return summary


def _spool(
    document: Document,
    spool: IO[bytes],
    matcher: TableMatcher,
    summary: ImportSummary,
    limits: Limits,
    zone: tzinfo,
    on_progress: Callable[[ImportSummary], None],
) -> tuple[int, int]:
    """Writes the good rows, and shows `matcher` the anonymous ones. Counts the good and the bad."""
    good = bad = 0
    lines = bytearray()

    def note(attempt: Attempt) -> None:
        # Tells the tables of one import apart when a later one is compared with them.
        attempt.source_file = attempt.source_file or matcher.name
        matcher.add(attempt)

    for result in check_document(document, limits, zone, note):
        if isinstance(result, Refusal):
            bad += 1
            if len(summary.bad_rows) < _MOST_BAD_ROWS:
                summary.bad_rows += (
                    BadRow(document.name, result.place, problem.field, problem.message)
                    for problem in result.problems
                )
        else:
            good += 1
            _encode_into(result, lines, -1)
            lines += b"\n"
            if len(lines) > _WRITE_BYTES:
                spool.write(lines)
                lines.clear()
        summary.checked += 1
        if summary.checked % CHUNK_ATTEMPTS == 0:
            on_progress(summary)
    spool.write(lines)
    return good, bad


def _storable(path: str, limits: Limits) -> str:
    """Returns a file's name with its folder's, and nothing of where that lies."""
    name = "/".join(PurePath(path).parts[-2:])
    return "".join(filter(str.isprintable, name))[-limits.max_text_length :]


def _chunks(attempts: Iterable[tuple[Attempt, int]]) -> Iterator[list[Attempt]]:
    chunk: list[Attempt] = []
    size = 0
    for attempt, length in attempts:
        chunk.append(attempt)
        size += length
        if len(chunk) == CHUNK_ATTEMPTS or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
