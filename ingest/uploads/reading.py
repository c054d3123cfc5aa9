"""One pass over a leased upload: to preview it, or to import it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ingest.formats.base import Document, FormatError, ReadOptions, Unreadable
from ingest.importing.documents import ImportSummary, run_import
from ingest.limits import LimitError
from ingest.models import Import, Upload
from ingest.models.leases import Lease
from ingest.record import Attempt
from ingest.record.merging import Withdrawal
from ingest.record.receipts import Stored
from ingest.record.threads import ThreadRecord
from ingest.record.times import to_microseconds
from ingest.storage import table
from ingest.storage.overlap import earlier_tables
from ingest.storage.pruning import retention_cutoff
from ingest.storage.relatives import find_relatives
from ingest.storage.store import store
from ingest.storage.threads import store_threads
from ingest.storage.withdrawing import due_withdrawals, withdraw
from ingest.uploads.report import SAMPLE_ATTEMPTS, Report, printable
from ingest.uploads.storage import FILES, OUTCOMES, write_files

REQUEST_ROWS, REQUEST_FILES = 20_000, 200
_PROGRESS_SECONDS = 0.5
_TABLE_FORMATS = {"csv", "tsv", "xlsx", "json", "jsonl"}
_TABLE_SUFFIXES = {f".{name}" for name in (*_TABLE_FORMATS, "xlsm", "tab", "txt", "ndjson")}


class TooLongError(Exception):
    """A small upload has unpacked to more than a request should read."""


class Reading:
    def __init__(self, lease: Lease[Upload], *, in_request: bool) -> None:
        self._lease, self._in_request = lease, in_request
        self._upload, self._project = lease.row, lease.row.project
        self._previewing = lease.row.state == Upload.State.CHECKING
        self._summary, self._report = ImportSummary(), Report()
        self._shown_at = 0.0

    def run(self) -> Report:
        # Here, so that a server that reads no upload never loads the readers.
        from ingest.formats.registry import read_paths

        with TemporaryDirectory(prefix="rotwatch-upload-") as temporary:
            folder = Path(temporary)
            write_files(self._upload, folder)
            base = folder / FILES
            options = self._options(folder)
            sources = read_paths(sorted(base.iterdir()), options, self._on_files, base=base)
            run_import(
                self._watched(sources, folder),
                self._look_at if self._previewing else self._store,
                partial=self._previewing or self._upload.partial,
                zone=self._project.zone,
                summary=self._summary,
                thread_destination=self._store_threads,
                withdraw=self._count_withdrawn if self._previewing else self._withdraw,
                earlier_tables=earlier_tables(self._project, self._upload.token),
                overlap=options.overlap,
                on_progress=lambda summary: self._show_progress(),
            )
            if self._previewing:
                self._look_at_columns(base, options)
        self._report.take_findings(self._summary)
        return self._report

    def _options(self, folder: Path) -> ReadOptions:
        return ReadOptions(
            **self._upload.options,
            outcomes=next(folder.glob(f"{OUTCOMES}/*"), None),
            window_limits=self._project.window_limits,
            evaluation=self._project.evaluation,
            test_commands=self._project.test_commands,
            find_relatives=lambda spans: find_relatives(self._project, spans),
        )

    def _watched(
        self, sources: Iterable[Document | Unreadable], folder: Path
    ) -> Iterator[Document | Unreadable]:
        """Counts what a preview lets through that an import would hold back."""
        summary = self._summary
        for source in sources:
            checked, rejected = summary.checked, summary.rejected
            is_outcomes = Path(source.name).parent == folder / OUTCOMES
            yield replace(source, name=Path(source.name).name) if is_outcomes else source
            if self._previewing and (bad := summary.rejected - rejected):
                self._report.beside_bad += summary.checked - checked - bad

    def _look_at(self, attempts: list[Attempt]) -> Stored:
        report = self._report
        report.sample += attempts[: SAMPLE_ATTEMPTS - len(report.sample)]
        known = table.versions_by_key(self._project, {each.id for each in attempts if each.id})
        report.known += sum(each.id in known for each in attempts)
        report.unjudged += sum(each.passed is None for each in attempts)
        if days := self._project.retention_days:
            zone, cutoff = self._project.zone, retention_cutoff(days)
            times = (each.occurred_at for each in attempts if each.occurred_at)
            report.too_old += sum(to_microseconds(moment, zone) < cutoff for moment in times)
        return Stored(unchanged=len(attempts))

    def _look_at_columns(self, base: Path, options: ReadOptions) -> None:
        """Notes the columns of the first table, or of the first that could not be read."""
        from ingest.formats.tables.preview import preview_columns

        tables = sorted(path for path in base.rglob("*") if path.suffix.lower() in _TABLE_SUFFIXES)
        unread = {note.file for note in self._summary.unreadable}
        read_as_tables = self._summary.documents_by_format.keys() <= _TABLE_FORMATS
        first = [path for path in tables if path.relative_to(base).as_posix() in unread]
        for path in (first or (tables if read_as_tables else []))[:1]:
            with suppress(FormatError, LimitError, IsADirectoryError), path.open("rb") as stream:
                self._report.columns = preview_columns(stream, options)
                self._report.columns_of = printable(path.name)

    def _count_withdrawn(self, withdrawals: list[Withdrawal]) -> int:
        return len(due_withdrawals(self._project, {each.id: each for each in withdrawals}))

    def _store(self, attempts: list[Attempt]) -> Stored:
        with table.locked(self._project):
            return store(self._project, attempts, self._leased_import())

    def _store_threads(self, threads: list[ThreadRecord]) -> Stored:
        if self._previewing:
            return Stored(unchanged=len(threads))
        with table.locked(self._project):
            return store_threads(self._project, threads, self._leased_import())

    def _withdraw(self, withdrawals: list[Withdrawal]) -> int:
        with table.locked(self._project):
            return withdraw(self._project, withdrawals, self._leased_import())

    def _leased_import(self) -> Import:
        """Renews the lease and returns the upload's import.

        Call it in a write's transaction, so that a worker that lost its lease writes nothing.
        """
        upload = self._upload
        self._lease.update()
        details = {"source": upload.source, "made_by": upload.made_by}
        return self._project.imports.get_or_create(token=upload.token, defaults=details)[0]

    def _on_files(self, done: int, total: int) -> None:
        self._report.files_done, self._report.files_total = done, total
        self._show_progress()

    def _show_progress(self) -> None:
        report = self._report
        report.take_counts(self._summary)
        if self._in_request:
            if report.checked > REQUEST_ROWS or report.files_total > REQUEST_FILES:
                raise TooLongError
        elif time.monotonic() - self._shown_at > _PROGRESS_SECONDS:
            self._lease.update(report=report.encoded())
            self._shown_at = time.monotonic()
