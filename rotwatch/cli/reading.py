"""What `import` and `report` share: the reading options, the progress bar and the summary."""

import functools
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

import click

from ingest.formats.base import FormatError, ReadOptions, assignments
from ingest.importing.documents import (
    Destination,
    ImportSummary,
    ThreadDestination,
    Withdraw,
    run_import,
)
from ingest.limits import LimitError, current_limits
from ingest.record.overlap import EarlierTables
from ingest.spelling import counted

_LISTED = 20


def _assignments(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> object:
    try:
        return assignments(texts)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_PAIRS = {"multiple": True, "callback": _assignments}
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "column_map": (
        "--map",
        {
            "metavar": "FIELD=COLUMN",
            "help": "Read a field from that column of a table, or that path in JSON or a log.",
            **_PAIRS,
        },
    ),
    "set_values": (
        "--set",
        {"metavar": "FIELD=VALUE", "help": "Give every attempt that value.", **_PAIRS},
    ),
    "date_order": (
        "--date-order",
        {"type": click.Choice(["dmy", "mdy"]), "help": "How to read a date such as 03/04/2026."},
    ),
    "decimal": (
        "--decimal",
        {"type": click.Choice([".", ","]), "help": "The decimal separator."},
    ),
    "encoding": ("--encoding", {"help": "The files' text encoding, where it is not UTF-8."}),
    "sheet": ("--sheet", {"help": "The sheet of a workbook to read."}),
    "outcomes": (
        "--outcomes",
        {
            "type": click.Path(exists=True, dir_okay=False, path_type=Path),
            "help": "A table of task ids and outcomes to join to logs.",
        },
    ),
    "infer_verdicts": (
        "--infer-outcomes --infer-verdicts",
        {"is_flag": True, "help": "Judge the edits in transcripts by the tests that follow them."},
    ),
    "overlap": (
        "--overlap",
        {
            "type": click.Choice(["replace", "add"]),
            "help": "Whether a table without ids replaces an earlier one that it resembles.",
        },
    ),
    "test_commands": (
        "--test-command",
        {"metavar": "CMD", "multiple": True, "help": "A command that runs this project's tests."},
    ),
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command `paths`, `partial`, and the other flags as one `options: ReadOptions`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> Any:
        try:
            limits = current_limits()
        except ValueError as error:
            raise click.ClickException(str(error)) from None
        chosen = {name: arguments.pop(name) for name in _OPTIONS}
        return command(options=ReadOptions(limits=limits, **chosen), **arguments)

    decorated: Callable[..., Any] = with_options
    for name, (flags, details) in reversed(_OPTIONS.items()):
        decorated = click.option(*flags.split(), name, **details)(decorated)
    partial = click.option(
        "--partial", is_flag=True, help="Keep a table's good rows if some are bad."
    )
    paths = click.argument(
        "paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
    )
    return paths(partial(decorated))


def read_into(
    destination: Destination,
    paths: Sequence[Path],
    options: ReadOptions,
    *,
    partial: bool,
    zone: tzinfo = UTC,
    summary: ImportSummary | None = None,
    thread_destination: ThreadDestination | None = None,
    withdraw: Withdraw | None = None,
    earlier_tables: EarlierTables | None = None,
) -> ImportSummary:
    """Runs an import under a progress bar."""
    from ingest.formats.registry import read_paths

    bar: Any
    with click.progressbar(
        length=1,
        label="Files",
        show_eta=False,
        show_pos=True,
        item_show_func=lambda note: note and str(note),
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
    ) as bar:

        def on_files(done: int, total: int) -> None:
            # Archives add files as they are opened.
            bar.length, bar.finished = total, False
            bar.update(done - bar.pos)

        def on_attempts(so_far: ImportSummary) -> None:
            bar.current_item = f"{so_far.sent:,} of {counted(so_far.checked, 'attempt')}"
            bar.render_progress()

        try:
            return run_import(
                read_paths(paths, options, on_files),
                destination,
                partial=partial,
                zone=zone,
                limits=options.limits,
                summary=summary,
                thread_destination=thread_destination,
                withdraw=withdraw,
                earlier_tables=earlier_tables,
                overlap=options.overlap,
                on_progress=on_attempts,
            )
        except (FormatError, LimitError) as error:
            raise click.ClickException(str(error)) from None


def report_problems(summary: ImportSummary) -> bool:
    """Prints warnings and what was left out to standard error. True if anything was."""
    for line in _problem_lines(summary):
        say(line)
    return bool(summary.rejected or summary.unreadable or summary.overlaps)


def say(line: str) -> None:
    """Prints to standard error. File names and cells in the line cannot steer the terminal."""
    click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), err=True)


def _problem_lines(summary: ImportSummary) -> Iterator[str]:
    first_file = {note.message: note.file for note in reversed(summary.warnings)}
    for message, count in Counter(note.message for note in summary.warnings).items():
        others = f" and {counted(count - 1, 'other file')}" if count > 1 else ""
        yield f"Warning: {first_file[message]}{others}: {message}"
    for note in summary.unreadable:
        yield f"Not read: {note.file}: {note.message}"
    for name, overlap in summary.overlaps:
        yield (
            f"Not imported: {name} shares {counted(overlap.shared, 'row')} with {overlap.earlier},"
            " imported before, and with no id, time or run they may be the same attempts or a new"
            " run. Pass --overlap add for a new run, or --overlap replace if this file supersedes"
            f" that one, which removes {counted(overlap.removed, 'attempt')} that it lacks."
        )
    for row in summary.bad_rows[:_LISTED]:
        where = ", ".join(filter(None, (row.file, row.place, row.field)))
        yield f"Bad row: {where}: {row.message}"
    if summary.rejected:
        more = " The first are listed above." if len(summary.bad_rows) > _LISTED else ""
        yield f"Left out: {counted(summary.rejected, 'bad row')}.{more}"
    if summary.withheld:
        yield (
            f"Left out with them: {counted(summary.withheld, 'good row')}, since a table goes in"
            " whole or not at all. Mend the bad rows, or pass --partial."
        )
