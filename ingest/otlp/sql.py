"""Plain SQL for traces and links. The ORM would take longer over them than all the rest does."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from ingest.otlp.models import Link, Trace

_TRACES, _LINKS = Trace._meta.db_table, Link._meta.db_table


class TraceRow(NamedTuple):
    id: str
    held: bytes
    state: str
    has_evaluations: bool


def traces_by_id(ids: Collection[str]) -> list[TraceRow]:
    rows = _matching(", ".join(TraceRow._fields), _TRACES, "id", ids)
    return [TraceRow(*row) for row in rows]


def links_by_key(keys: Collection[str]) -> list[tuple[str, str]]:
    return _matching('"key", trace_id', _LINKS, '"key"', keys)


def put_traces(
    project_id: int, rows: Sequence[TraceRow], received_at: datetime, expires_at: datetime
) -> None:
    times = [connection.ops.adapt_datetimefield_value(each) for each in (received_at, expires_at)]
    columns = (*TraceRow._fields, "received_at", "expires_at")
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns[1:])
    _insert(
        f"{_TRACES} ({', '.join(columns)}, project_id)",
        rows,
        ("text", "bytea", "text", "boolean"),
        [*times, project_id],
        f"ON CONFLICT (id) DO UPDATE SET {changes}",
    )


def add_links(project_id: int, links: Sequence[tuple[str, str]]) -> None:
    target = f'{_LINKS} ("key", trace_id, project_id)'
    _insert(target, links, ("text", "text"), [project_id], "ON CONFLICT DO NOTHING")


def _matching(columns: str, table: str, key: str, values: Collection[str]) -> list[Any]:
    if not values:
        return []
    if connection.vendor == "sqlite":
        sql = f"SELECT {columns} FROM {table} WHERE {key} IN (SELECT value FROM json_each(%s))"
    else:
        # OFFSET keeps this to one index probe a value, whatever size the planner takes it for.
        sql = (
            "SELECT found.* FROM jsonb_array_elements_text(%s::jsonb) AS wanted,"
            f" LATERAL (SELECT {columns} FROM {table} WHERE {key} = wanted OFFSET 0) AS found"
        )
    with connection.cursor() as cursor:
        cursor.execute(sql, [msgspec.json.encode(list(values)).decode()])
        return list(cursor.fetchall())


def _insert(
    target: str, rows: Sequence[Sequence[Any]], types: Sequence[str], shared: list[Any], then: str
) -> None:
    """`shared` are the last columns, which are the same in every row."""
    if not rows:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            marks = ", ".join(["%s"] * (len(types) + len(shared)))
            sql = f"INSERT INTO {target} VALUES ({marks}) {then}"
            cursor.executemany(sql, [(*row, *shared) for row in rows])
        else:
            arrays = ", ".join(f"%s::{name}[]" for name in types)
            sql = (
                f"INSERT INTO {target} SELECT *{', %s' * len(shared)} FROM unnest({arrays}) {then}"
            )
            cursor.execute(sql, [*shared, *map(list, zip(*rows, strict=True))])
