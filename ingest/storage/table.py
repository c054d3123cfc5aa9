"""Plain SQL for the attempts table, where the ORM would cost more than the database does."""

import secrets
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from typing import Any

import msgspec
from django.db import connection, transaction

from ingest.models import Project, Revision, StoredAttempt
from ingest.record.merging import VERSION_COLUMNS, Version
from ingest.record.rows import ROW_COLUMNS

_WRITTEN = (*VERSION_COLUMNS, "revision", "project_id")
_TABLE = StoredAttempt._meta.db_table
_STAMPS = Revision._meta.db_table
# A reader that is further behind than this loads the project again.
_STAMPS_KEPT = 100_000
_LEAST_BULK_ROWS = 20
_BLOCK_ROWS = 50
_FETCH_ROWS = 4_000

# SQLite's writers poll for its lock with long sleeps; a process's own threads queue here instead.
_sqlite_writer = threading.RLock()


@contextmanager
def locked(project: Project, *, deleting: bool = False) -> Iterator[int]:
    """A transaction that holds the project's row. Gives the revision for what it writes.

    Writes to a project thus commit in the order of their revisions, and never deadlock.
    """
    queue = _sqlite_writer if _on_sqlite() and not connection.in_atomic_block else nullcontext()
    with queue, transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(
                f"UPDATE {Project._meta.db_table}"
                " SET revision = revision + 1, deletions = deletions + %s"
                # After a restore, another project may have this id.
                " WHERE id = %s AND slug = %s RETURNING revision",
                [int(deleting), project.pk, project.slug],
            )
            found = cursor.fetchall()
            if not found:
                raise Project.DoesNotExist(f"The project {project.slug} has been deleted.")
            revision = found[0][0]
            cursor.execute(
                f"INSERT INTO {_STAMPS} (project_id, number, stamp) VALUES (%s, %s, %s)",
                [project.pk, revision, secrets.randbits(63)],
            )
        if revision % 1_000 == 0:
            Revision.objects.filter(project=project, number__lt=revision - _STAMPS_KEPT).delete()
        yield revision


def stamp_of(project: Project, revision: int) -> int | None:
    sql = f"SELECT stamp FROM {_STAMPS} WHERE project_id = %s AND number = %s"
    return next((stamp for (stamp,) in _fetch(sql, [project.pk, revision])), None)


@contextmanager
def one_moment() -> Iterator[None]:
    """A transaction that sees one state of the database and blocks no writer."""
    connection.ensure_connection()
    if connection.in_atomic_block:
        yield
    elif _on_sqlite():
        # Our other transactions begin by taking SQLite's one write lock.
        sqlite: Any = connection
        usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
        try:
            with transaction.atomic():
                yield
        finally:
            sqlite.transaction_mode = usual
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield


def versions_by_key(project: Project, keys: Collection[str]) -> dict[str, Version]:
    """The stored version of each key that has one."""
    return {row[0]: list(row) for row in _by_key(project, keys, _listed(VERSION_COLUMNS))}


def pks_by_key(project: Project, keys: Collection[str]) -> dict[str, int]:
    return dict(_by_key(project, keys, _listed(("key", "id"))))


def _by_key(project: Project, keys: Collection[str], columns: str) -> list[Any]:
    if _on_sqlite():
        sql = f'SELECT {columns} FROM {_TABLE} WHERE project_id = %s AND "key" {_is_listed()}'
    else:
        # One index probe a key. Left free, the planner scans a project that it thinks is small.
        sql = (
            f"SELECT found.* FROM (SELECT %s::bigint AS project) AS asked,"
            f" jsonb_array_elements_text(%s::jsonb) AS wanted, LATERAL (SELECT {columns}"
            f' FROM {_TABLE} WHERE project_id = asked.project AND "key" = wanted LIMIT 1) AS found'
        )
    return _fetch(sql, [project.pk, _json(list(keys))])


def rows_by_pk(project: Project, pks: Sequence[int]) -> list[Sequence[Any]]:
    """Rows in the order asked for. One that has been deleted since is left out."""
    columns = _listed((*ROW_COLUMNS, "project_id", "id"))
    sql = f"SELECT {columns} FROM {_TABLE} WHERE id {_is_listed('bigint')}"
    rows = _fetch(sql, [_json(pks)])
    found = {row[-1]: row[:-2] for row in rows if row[-2] == project.pk}
    return [found[pk] for pk in pks if pk in found]


def rows_since(project: Project, revision: int, columns: Sequence[str]) -> Iterator[list[Any]]:
    """Chunks of the rows written after a revision, all as they stood at one moment."""
    source, parameters = f"{_TABLE} WHERE project_id = %s AND revision > %s", [project.pk, revision]
    if _on_sqlite():
        # A whole write at a time, since the driver queues for the GIL again after every row.
        packed = f"json_group_array(json_array({_listed(columns)}))"
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {packed} FROM {source} GROUP BY revision", parameters)
            rows = chain.from_iterable(msgspec.json.decode(text) for (text,) in cursor)
            yield from iter(lambda: list(islice(rows, _FETCH_ROWS)), [])
    else:
        # Inside a transaction PostgreSQL streams a cursor; outside, it first copies the result.
        with transaction.atomic(), connection.chunked_cursor() as cursor:
            cursor.execute(f"SELECT {_listed(columns)} FROM {source}", parameters)
            yield from iter(lambda: cursor.fetchmany(_FETCH_ROWS), [])


def insert(project: Project, revision: int, versions: Collection[Version]) -> None:
    shared = {"revision": revision, "project_id": project.pk}
    if len(versions) < _LEAST_BULK_ROWS:
        slots = ", ".join(["%s"] * len(_WRITTEN))
        rows = [(*version, *shared.values()) for version in versions]
        _write_each(f"INSERT INTO {_TABLE} ({_listed(_WRITTEN)}) VALUES ({slots})", rows)
        return
    columns = dict(zip(VERSION_COLUMNS, zip(*versions, strict=True), strict=True))
    columns |= {name: (value,) * len(versions) for name, value in shared.items()}
    if _on_sqlite():
        insert_in_blocks(_TABLE, columns)
    else:
        _copy(columns)


def update(project: Project, revision: int, versions: Collection[Version]) -> None:
    changes = ", ".join(f'"{name}" = %s' for name in (*VERSION_COLUMNS[1:], "revision"))
    _write_each(
        f'UPDATE {_TABLE} SET {changes} WHERE project_id = %s AND "key" = %s',
        [(*version[1:], revision, project.pk, version[0]) for version in versions],
    )


def _write_each(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    with connection.cursor() as cursor:
        # For PostgreSQL, `executemany` first sets up a pipeline.
        if len(rows) == 1:
            cursor.execute(sql, rows[0])
        elif rows:
            cursor.executemany(sql, rows)


def insert_in_blocks(
    table: str, columns: Mapping[str, Sequence[Any]], on_conflict: str = ""
) -> None:
    """Inserts rows, given as columns, into SQLite. Call it inside a transaction.

    Its driver gives up the GIL for each statement, and must then queue to get it back. It is also
    slow to bind None and booleans, so a value that all rows share is bound once a block.
    """
    first, *others = columns
    shared = {name: columns[name][0] for name in others if _is_constant(columns[name])}
    varied = [name for name in columns if name not in shared]
    values = list(chain.from_iterable(zip(*(columns[name] for name in varied), strict=True)))
    # The transaction is rolled back as a whole on an error, so statements need no undo log.
    head = (
        f"INSERT OR FAIL INTO {table} ({_listed([*shared, *varied])}) SELECT {'?,' * len(shared)}"
    )
    slots, count = f"({','.join('?' * len(varied))})", len(columns[first])
    whole = count - count % _BLOCK_ROWS
    for start, stop, rows in ((0, whole, _BLOCK_ROWS), (whole, count, 1)):
        statement = f"{head} * FROM (VALUES {','.join([slots] * rows)}) WHERE true {on_conflict}"
        step = rows * len(varied)
        places = range(start * len(varied), stop * len(varied), step)
        with connection.wrap_database_errors:
            connection.connection.executemany(
                statement, ([*shared.values(), *values[at : at + step]] for at in places)
            )


def _is_constant(values: Sequence[Any]) -> bool:
    return values[0] == values[-1] and values.count(values[0]) == len(values)


def _copy(columns: Mapping[str, Sequence[Any]]) -> None:
    given = {
        name: values
        for name, values in columns.items()
        if values[0] is not None or not _is_constant(values)
    }
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {_TABLE} ({_listed(list(given))}) FROM STDIN") as copy,
    ):
        for row in zip(*given.values(), strict=True):
            copy.write_row(row)


def _fetch(sql: str, parameters: list[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def _is_listed(kind: str = "text") -> str:
    """A test against a list, given as one JSON parameter so that it may be of any size."""
    if _on_sqlite():
        return "IN (SELECT value FROM json_each(%s))"
    return f"= ANY(ARRAY(SELECT jsonb_array_elements_text(%s::jsonb)::{kind}))"


def _json(values: Sequence[object]) -> str:
    return msgspec.json.encode(values).decode()


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def _on_sqlite() -> bool:
    return connection.vendor == "sqlite"
