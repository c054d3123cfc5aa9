import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

import click
import msgspec

from ingest.formats.base import ReadOptions
from ingest.importing.documents import ImportSummary
from ingest.record import Attempt
from ingest.record.receipts import Stored
from ingest.spelling import counted
from rotwatch.cli.reading import read_into, reading_options, report_problems
from rotwatch.cli.target import Target, open_target, server_url, target_options

_NAME_LENGTH = 300


@click.command("import")
@target_options
@click.option("--dry-run", is_flag=True, help="Store nothing; print the records as JSON Lines.")
@reading_options
def import_files(
    paths: Sequence[Path],
    options: ReadOptions,
    partial: bool,
    project: str | None,
    url: str | None,
    key: str | None,
    dry_run: bool,
) -> None:
    """Import tables and harness logs from files, folders and archives.

    Importing again adds nothing twice. The exit status is 1 if anything was left out.
    """
    url = server_url(project, url)
    # A chunk is many short-lived objects, which by default the collector walks again and again.
    gc.set_threshold(50_000)
    name = click.format_filename(", ".join(path.resolve().name for path in paths))[:_NAME_LENGTH]
    if dry_run:
        summary = read_into(_print_attempts, paths, options, partial=partial)
        click.echo(f"Read {counted(summary.sent, 'attempt')}; stored nothing.", err=True)
        complete = not report_problems(summary)
    else:
        with open_target(project, url, key, name) as target:
            complete = _import(target, paths, options, partial)
    if not complete:
        sys.exit(1)


def _import(target: Target, paths: Sequence[Path], options: ReadOptions, partial: bool) -> bool:
    summary, settings = ImportSummary(), target.settings
    try:
        read_into(
            target.send_attempts,
            paths,
            target.read_options(options),
            partial=partial,
            zone=ZoneInfo(settings.time_zone),
            summary=summary,
            thread_destination=target.send_threads,
            withdraw=target.withdraw,
            earlier_tables=target.earlier_tables,
        )
    except BaseException:
        if summary.sent:
            stopped = f"Stopped after {counted(summary.sent, 'attempt')}."
            click.echo(f"{stopped} Run the same command again to go on.", err=True)
        raise
    incomplete = report_problems(summary)
    for format_name, attempts in summary.attempts_by_format.most_common():
        files = counted(summary.documents_by_format[format_name], "file")
        click.echo(f"{format_name}: {counted(attempts, 'attempt')} from {files}")
    counts = f"{_counts(summary.stored)}, {summary.rejected:,} rejected"
    withdrawn = f", {summary.withdrawn:,} withdrawn" if summary.withdrawn else ""
    click.echo(f"Project {settings.slug}: {counts}{withdrawn}.")
    if summary.threads_sent:
        click.echo(f"Threads: {_counts(summary.threads)}.")
    if summary.sent or summary.threads_sent:
        click.echo(f"Dashboard: {target.page()}")
    return not incomplete


def _counts(stored: Stored) -> str:
    return f"{stored.created:,} created, {stored.updated:,} updated, {stored.unchanged:,} unchanged"


def _print_attempts(attempts: list[Attempt]) -> Stored:
    click.echo(msgspec.json.Encoder().encode_lines(attempts), nl=False)
    return Stored(unchanged=len(attempts))
