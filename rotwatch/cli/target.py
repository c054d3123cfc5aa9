"""Where a command stores what it has read: a project here, or a server's."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import msgspec

from ingest.formats.base import ReadOptions
from ingest.importing.documents import Destination, ThreadDestination, ThreadsRefusedError, Withdraw
from ingest.record import Attempt
from ingest.record.forks import FindRelatives, Relative, Relatives, ThreadSpan
from ingest.record.merging import Withdrawal
from ingest.record.overlap import (
    AnonymousRows,
    EarlierImport,
    EarlierImports,
    EarlierTables,
    NewTable,
)
from ingest.record.receipts import Stored
from ingest.record.threads import ThreadRecord
from rotwatch.cli.database import DEFAULT_PROJECT, find_project, open_database
from rotwatch.cli.installation import require_full_package
from rotwatch.cli.remote import Body, Remote, RemoteError

if TYPE_CHECKING:
    from ingest.models import Import, Project

_NAME_A_SERVER = "Or name a server in ROTWATCH_URL and ROTWATCH_KEY."
_SPANS = 100


class Settings(msgspec.Struct):
    """The settings of a project that a sender needs. An older server lacks the later ones."""

    slug: str
    time_zone: str
    window_limits: dict[str, int]
    evaluation: dict[str, Any]
    budget_share: float = 0.85
    retention_days: int | None = None
    test_commands: list[str] = []
    generation: str = ""


class Target(NamedTuple):
    """A project to send to. All that is sent to one target is one import, which can be undone."""

    settings: Settings
    address: str
    send_attempts: Destination
    send_threads: ThreadDestination
    withdraw: Withdraw
    earlier_tables: EarlierTables | None
    find_relatives: FindRelatives | None
    # One of these is None.
    project: "Project | None" = None
    remote: Remote | None = None

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """Adds the project's settings to the options that were given."""
        return replace(
            given,
            window_limits=self.settings.window_limits,
            evaluation=self.settings.evaluation,
            test_commands=[*given.test_commands, *self.settings.test_commands],
            find_relatives=self.find_relatives,
        )

    def page(self, path: str = "") -> str:
        return f"{self.address}/p/{self.settings.slug}/{path}"


def target_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command `project`, `url` and `key`."""
    for option in (
        click.option(
            "--key", envvar="ROTWATCH_KEY", help="The key for --url. Default: ROTWATCH_KEY."
        ),
        click.option("--url", help="Send to this server instead. Default: ROTWATCH_URL."),
        click.option("--project", help=f"Store in this project here. Default: {DEFAULT_PROJECT}."),
    ):
        command = option(command)
    return command


def server_url(project: str | None, url: str | None) -> str | None:
    """Returns the server that the options or the environment name; None for the database here."""
    if project and url:
        raise click.UsageError("Pass --project or --url, not both: a key picks its own project.")
    return url or (None if project else os.environ.get("ROTWATCH_URL") or None)


@contextmanager
def open_target(
    project: str | None,
    url: str | None,
    key: str | None,
    name: str,
    token: uuid.UUID | None = None,
) -> Iterator[Target]:
    """Opens the target of `target_options`. `name` and `token` are those of the import."""
    token = token or uuid.uuid4()
    if url := server_url(project, url):
        yield _on_server(Remote(url, key), name, token)
    else:
        require_full_package("Storing on this machine", _NAME_A_SERVER)
        with open_database():
            yield _here(find_project(project or DEFAULT_PROJECT, create=True), name, token)


def _here(project: "Project", name: str, token: uuid.UUID) -> Target:
    import getpass

    from django.conf import settings

    from ingest.storage.overlap import earlier_tables
    from ingest.storage.relatives import find_relatives
    from ingest.storage.store import store
    from ingest.storage.threads import store_threads
    from ingest.storage.withdrawing import withdraw
    from rotwatch.data_dir import public_address

    defaults = {"source": name, "made_by": "command line"}
    with suppress(KeyError, OSError):
        defaults["made_by"] = f"{getpass.getuser()} (command line)"

    def source() -> "Import":
        return project.imports.get_or_create(token=token, defaults=defaults)[0]

    return Target(
        msgspec.convert(project, Settings, from_attributes=True),
        public_address(settings.ROTWATCH),
        lambda attempts: store(project, attempts, source()),
        lambda threads: store_threads(project, threads, source()),
        lambda withdrawals: withdraw(project, withdrawals, source()),
        earlier_tables(project, token),
        lambda spans: find_relatives(project, spans),
        project=project,
    )


def _on_server(remote: Remote, name: str, token: uuid.UUID) -> Target:
    try:
        settings = msgspec.convert(remote.get("project"), Settings)
    except msgspec.ValidationError:
        raise click.ClickException(f"{remote.address} does not answer like rotwatch.") from None

    sender = _Sender(remote, {"import": str(token), "source": name})
    # A server that says no `generation` has only the route for attempts.
    current = bool(settings.generation)
    return Target(
        settings,
        remote.address,
        sender.send_attempts,
        sender.send_threads if current else lambda threads: Stored(),
        sender.withdraw if current else lambda withdrawals: 0,
        EarlierTables(sender.find_imports, sender.read_rows) if current else None,
        sender.find_relatives if current else None,
        remote=remote,
    )


class _Sender(NamedTuple):
    """The requests of one import. One that the server finds too large is sent in parts."""

    remote: Remote
    import_parameters: dict[str, str]

    def send_attempts(self, attempts: Sequence[Attempt]) -> Stored:
        receipts = self._replies("attempts", attempts)
        return sum((msgspec.convert(each, Stored) for each in receipts), Stored())

    def send_threads(self, threads: Sequence[ThreadRecord]) -> Stored:
        stored, refused = Stored(), {}
        for part, reply in self.remote.post_in_parts("threads", threads, self.import_parameters):
            if isinstance(reply, RemoteError):
                refused[part[0].id] = reply.message
            else:
                stored += msgspec.convert(reply, Stored)
        if refused:
            raise ThreadsRefusedError(stored, refused)
        return stored

    def withdraw(self, withdrawals: Sequence[Withdrawal]) -> int:
        return sum(int(each["withdrawn"]) for each in self._replies("withdrawals", withdrawals))

    def find_imports(self, table: NewTable) -> Iterator[EarlierImport]:
        replies = self._replies(
            "overlaps", table.values, lambda part: msgspec.structs.replace(table, values=list(part))
        )
        for reply in replies:
            yield from msgspec.convert(reply, EarlierImports).results

    def read_rows(self, cursor: str) -> AnonymousRows:
        return msgspec.convert(self.remote.get("overlaps", {"cursor": cursor}), AnonymousRows)

    def find_relatives(self, spans: list[ThreadSpan]) -> list[Relative]:
        found: dict[str, Relative] = {}
        for start in range(0, len(spans), _SPANS):
            for _, reply in self.remote.post_in_parts("relatives", spans[start : start + _SPANS]):
                # A thread that is too large to ask about is reported when it is sent.
                if not isinstance(reply, RemoteError):
                    found |= {each.id: each for each in msgspec.convert(reply, Relatives).results}
        return list(found.values())

    def _replies(self, route: str, records: Sequence[object], body: Body = list) -> Iterator[Any]:
        for _, reply in self.remote.post_in_parts(route, records, self.import_parameters, body):
            if isinstance(reply, RemoteError):
                raise reply
            yield reply
