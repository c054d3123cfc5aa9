"""Pairs a new table's anonymous rows with other tables' rows of the same values.

The rows lie in a temporary database, which keeps an import's memory flat at any size. A stored
row may stand in several tables, and is paired once.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from ingest.chunks import chunked

_SCHEMA = """
CREATE TABLE rows (source INT, id TEXT, hash TEXT, result TEXT, removable INT, derived_id TEXT);
CREATE INDEX rows_in_order ON rows (source);
CREATE TABLE pairs (new INTEGER PRIMARY KEY, old TEXT UNIQUE);
CREATE TABLE removed (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE VIEW unpaired AS SELECT rowid AS row, * FROM rows
    WHERE rowid NOT IN (SELECT new FROM pairs) AND id NOT IN (SELECT old FROM pairs);
CREATE VIEW partners AS
    SELECT old.rowid AS row, old.*, pairs.new, new.id AS new_id, new.result AS new_result
    FROM pairs CROSS JOIN rows new ON new.rowid = pairs.new
    CROSS JOIN rows old ON (old.hash, old.id) = (new.hash, pairs.old) AND old.source != new.source;
"""
_TABLES = "(SELECT value FROM json_each(:tables))"
_PAIR_SAME_IDS = f"""
INSERT OR IGNORE INTO pairs SELECT new.rowid, old.id
FROM rows new CROSS JOIN rows old INDEXED BY rows_by_values USING (hash, id)
WHERE new.source = :new AND old.source IN {_TABLES}
"""
# Rows that are alike are paired in order: the first with the first, and so on.
_PAIR = """
WITH old AS (
    SELECT id, {alike} AS kind, hash, row_number() OVER (PARTITION BY {alike} ORDER BY row) AS turn
    FROM unpaired WHERE source = :table AND {which}
), new AS (
    SELECT row, {alike} AS kind, row_number() OVER (PARTITION BY {alike} ORDER BY row) AS turn
    FROM unpaired WHERE hash IN (SELECT hash FROM old) AND +source = :new
)
INSERT INTO pairs SELECT new.row, old.id FROM new JOIN old USING (kind, turn)
"""
_PAIR_EQUAL = _PAIR.format(alike="hash || coalesce(result, '')", which="TRUE")
_PAIR_PENDING = _PAIR.format(alike="hash", which="result IS NULL")
_PAIR_ANY = _PAIR.format(alike="hash", which="TRUE")
_LIKENESS = f"""
WITH new AS (
    SELECT hash, result, count(*) AS rows FROM unpaired WHERE source = :new GROUP BY hash, result
), old AS (
    SELECT source, hash, result, room, count(*) AS rows, sum(result IS NULL) AS pending
    FROM (SELECT hash, sum(rows) AS room FROM new GROUP BY hash) CROSS JOIN unpaired USING (hash)
    WHERE +source IN {_TABLES} GROUP BY source, hash, result
), by_values AS (
    SELECT source, min(room, sum(old.rows)) AS shared, sum(pending) AS pending,
        min(room, sum(pending + min(old.rows, coalesce(new.rows, 0)))) AS agreeing
    FROM old LEFT JOIN new USING (hash, result) GROUP BY source, hash
)
SELECT source, (SELECT count(*) FROM unpaired WHERE source = by_values.source),
    sum(shared), sum(agreeing), sum(pending)
FROM by_values GROUP BY source
"""

# Its table, id, hash of values, hash of its result, and whether replacing its table removes it.
Row = tuple[int, str, str, str | None, bool]


class Likeness(NamedTuple):
    """How the unpaired rows of a table compare with those of the new one."""

    table: int
    rows: int
    shared: int
    # The shared rows that have the same result, or had none; and those that had none.
    agreeing: int
    pending: int

    @property
    def is_contained(self) -> bool:
        return self.agreeing == self.rows


class RowPairs:
    """Tables are known by number. `new` is the one whose rows are being paired."""

    def __init__(self) -> None:
        self.new = 0
        # A nameless database is a temporary file.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def add(self, rows: Iterable[Row]) -> None:
        self._database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, NULL)", rows)

    def drop_repeats(self, tables: Collection[int]) -> None:
        """Keeps one row for each id in each of these tables."""
        firsts = f"SELECT min(rowid) FROM rows WHERE source IN {_TABLES} GROUP BY source, id"
        self._run(f"DELETE FROM rows WHERE source IN {_TABLES} AND rowid NOT IN ({firsts})", tables)

    def hashes(self, at_a_time: int) -> Iterator[list[str]]:
        found = self._run("SELECT hash FROM rows WHERE source = :new")
        return (list({hash for (hash,) in part}) for part in chunked(found, at_a_time))

    def pair_same_ids(self, tables: Collection[int]) -> None:
        self._index()
        self._run(_PAIR_SAME_IDS, tables)

    def pair(self, table: int, *, any_result: bool) -> None:
        """Pairs rows by equal result first, then with those that had none."""
        self._index()
        for statement in (_PAIR_EQUAL, _PAIR_PENDING, _PAIR_ANY)[: 3 if any_result else 2]:
            self._database.execute(statement, {"new": self.new, "table": table})

    def pair_whole(self, tables: Iterable[int], least: int) -> None:
        """Pairs all or none of each table's rows, and none at all if that makes under `least`."""
        before = self.count_pairs()
        self._run("SAVEPOINT tables")
        for table in tables:
            self._run("SAVEPOINT one")
            self.pair(table, any_result=False)
            if self._count(f"SELECT count(*) FROM unpaired WHERE source IN {_TABLES}", [table]):
                self._run("ROLLBACK TO one")
            self._run("RELEASE one")
        if self.count_pairs() - before < least:
            self._run("ROLLBACK TO tables")
        self._run("RELEASE tables")

    def unpair_blanked(self) -> None:
        """Parts rows that have lost their outcome from the stored ones, which would keep it."""
        self._run(
            "DELETE FROM pairs WHERE new IN (SELECT new FROM partners"
            " WHERE new_result IS NULL AND result IS NOT NULL AND removable AND id != new_id)"
        )

    def forget_pairs(self) -> None:
        self._run("DELETE FROM pairs")

    def likeness(self, tables: Collection[int]) -> list[Likeness]:
        """Leaves out the tables whose unpaired rows have none in common with the new one's."""
        return list(map(Likeness._make, self._run(_LIKENESS, tables))) if tables else []

    def tables_with_pairs(self) -> set[int]:
        return {table for (table,) in self._run("SELECT DISTINCT source FROM partners")}

    def count_pairs(self) -> int:
        return self._count("SELECT count(*) FROM pairs")

    def count_paired(self, tables: Collection[int]) -> int:
        query = f"SELECT count(DISTINCT id) FROM partners WHERE +source IN {_TABLES}"
        return self._count(query, tables)

    def count_removable(self, tables: Collection[int]) -> int:
        query = f"SELECT count(DISTINCT id) FROM unpaired WHERE source IN {_TABLES} AND removable"
        return self._count(query, tables)

    def remove_unpaired(self, tables: Collection[int]) -> None:
        self._run(
            "INSERT OR IGNORE INTO removed"
            f" SELECT id FROM unpaired WHERE source IN {_TABLES} AND removable",
            tables,
        )

    def take_paired_ids(self) -> None:
        """Gives each new row its partner's id. A partner that this changes is used up."""
        self._run(
            "DELETE FROM rows WHERE rowid IN (SELECT row FROM partners"
            " WHERE new_result IS NOT NULL AND result IS NOT new_result AND id != new_id)"
        )
        self._run(
            "UPDATE rows SET derived_id = id, id = old FROM pairs"
            " WHERE rows.rowid = pairs.new AND id != old"
        )

    def changed_ids(self) -> Iterator[tuple[str, str]]:
        """Yields, in order, the derived and the stored id of each new row for which they differ."""
        return self._run(
            "SELECT derived_id, id FROM rows"
            " WHERE source = :new AND derived_id IS NOT NULL ORDER BY rowid"
        )

    def removed_ids(self, kept_tables: Collection[int]) -> Iterator[str]:
        """Yields the ids of the removed rows, but for those that one of `kept_tables` has."""
        kept = f"SELECT id FROM rows WHERE source IN {_TABLES}"
        found = self._run(f"SELECT id FROM removed WHERE id NOT IN ({kept})", kept_tables)
        return (id for (id,) in found)

    def _index(self) -> None:
        # Not from the start, since most imports have nothing to be compared with.
        self._run("CREATE INDEX IF NOT EXISTS rows_by_values ON rows (hash, id)")

    def _run(self, statement: str, tables: Collection[int] = ()) -> Iterator[Any]:
        listed = msgspec.json.encode(list(tables)).decode()
        return self._database.execute(statement, {"new": self.new, "tables": listed})

    def _count(self, query: str, tables: Collection[int] = ()) -> int:
        return int(next(self._run(query, tables))[0])
