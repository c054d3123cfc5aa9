"""Pairs a new table's anonymous rows with other tables' rows of the same values.

The rows lie in a temporary database, which keeps an import's memory flat at any size.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import msgspec

_SCHEMA = """
CREATE TABLE rows (source INT, id TEXT, hash TEXT, passed INT, stored_id TEXT);
CREATE INDEX rows_in_order ON rows (source);
CREATE TABLE pairs (new INTEGER PRIMARY KEY, old INT UNIQUE);
CREATE TABLE removed (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE VIEW unpaired AS SELECT rowid AS row, * FROM rows
    WHERE rowid NOT IN (SELECT new FROM pairs) AND rowid NOT IN (SELECT old FROM pairs);
"""
_PAIR_SAME_IDS = """
INSERT OR IGNORE INTO pairs SELECT new.rowid, old.rowid
FROM rows new CROSS JOIN rows old INDEXED BY rows_by_values USING (hash, id)
WHERE new.source = :new AND old.source IN (SELECT value FROM json_each(:old))
"""
# Rows of equal values are paired in order: the first with the first, and so on.
_PAIR = """
WITH old AS (
    SELECT row, hash, row_number() OVER (PARTITION BY hash ORDER BY row) AS turn
    FROM unpaired WHERE source = :old AND passed IS :passed
), new AS (
    SELECT row, hash, row_number() OVER (PARTITION BY hash ORDER BY row) AS turn
    FROM unpaired WHERE hash IN (SELECT hash FROM old) AND +source = :new
        AND (:from_any OR passed IS :passed)
)
INSERT INTO pairs SELECT new.row, old.row FROM new JOIN old USING (hash, turn)
"""
_LIKENESS = """
WITH new AS (
    SELECT hash, count(*) AS rows, sum(passed IS 1) AS passes, sum(passed IS 0) AS failures
    FROM unpaired WHERE source = :new GROUP BY hash
), by_values AS (
    SELECT source, min(rows, count(*)) AS shared, min(rows, min(passes, sum(passed IS 1))
        + min(failures, sum(passed IS 0)) + sum(passed IS NULL)) AS agreeing
    FROM new CROSS JOIN unpaired USING (hash)
    WHERE +source IN (SELECT value FROM json_each(:old)) GROUP BY source, hash
)
SELECT source, (SELECT count(*) FROM unpaired WHERE source = by_values.source),
    sum(shared), sum(agreeing)
FROM by_values GROUP BY source
"""

Row = tuple[int, str, str, bool | None]


class Likeness(NamedTuple):
    """How the unpaired rows of a table compare with those of the new one."""

    table: int
    rows: int
    shared: int
    # The shared rows that have the same outcome, or had none.
    agreeing: int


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
        """Takes each row's table, id, hash of values and outcome."""
        self._database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, NULL)", rows)

    def hashes(self, at_a_time: int) -> Iterator[list[str]]:
        found = self._database.execute("SELECT hash FROM rows WHERE source = ?", (self.new,))
        while part := {hash for _, (hash,) in zip(range(at_a_time), found, strict=False)}:
            yield list(part)

    def pair_same_ids(self, tables: Collection[int]) -> int:
        self._index()
        given = {"new": self.new, "old": _as_json(tables)}
        return self._database.execute(_PAIR_SAME_IDS, given).rowcount

    def pair(self, table: int, *, any_outcome: bool) -> int:
        """Pairs rows by equal outcome first, then with those that had none. Returns how many."""
        self._index()
        steps = [(False, True), (False, False), (False, None), (True, None)]
        before = self._database.total_changes
        for from_any, passed in [*steps, (True, True), (True, False)] if any_outcome else steps:
            given = {"new": self.new, "old": table, "from_any": from_any, "passed": passed}
            self._database.execute(_PAIR, given)
        return self._database.total_changes - before

    def pair_whole(self, other: Likeness) -> int:
        """Pairs all of a table's rows with agreeing ones, or else none. Returns how many."""
        self._database.execute("SAVEPOINT whole")
        if not (is_whole := self.pair(other.table, any_outcome=False) == other.rows):
            self._database.execute("ROLLBACK TO whole")
        self._database.execute("RELEASE whole")
        return other.rows if is_whole else 0

    def likeness(self, tables: Collection[int]) -> list[Likeness]:
        """Leaves out the tables that share no row."""
        given = {"new": self.new, "old": _as_json(tables)}
        return list(map(Likeness._make, self._database.execute(_LIKENESS, given)))

    def count_unpaired(self, table: int) -> int:
        query = "SELECT count(*) FROM unpaired WHERE source = ?"
        return int(self._database.execute(query, (table,)).fetchone()[0])

    def remove_unpaired(self, table: int) -> None:
        for statement in (
            "INSERT OR IGNORE INTO removed SELECT id FROM unpaired WHERE source = ?",
            "DELETE FROM rows WHERE rowid IN (SELECT row FROM unpaired WHERE source = ?)",
        ):
            self._database.execute(statement, (table,))

    def take_paired_ids(self) -> None:
        """Gives each new row its partner's id. A partner whose outcome that changes is used up."""
        self._database.execute(
            "UPDATE rows SET stored_id = coalesce(old.stored_id, old.id)"
            " FROM pairs JOIN rows old ON old.rowid = pairs.old WHERE rows.rowid = pairs.new"
        )
        self._database.execute(
            "DELETE FROM rows WHERE rowid IN (SELECT old FROM pairs WHERE"
            " (SELECT passed FROM rows WHERE rowid = old) IS NOT"
            " (SELECT passed FROM rows WHERE rowid = new))"
        )

    def forget_pairs(self) -> None:
        self._database.execute("DELETE FROM pairs")

    def changed_ids(self) -> Iterator[tuple[str, str]]:
        """Yields, in order, the id and stored id of each new row for which they differ."""
        return self._database.execute(
            "SELECT id, stored_id FROM rows WHERE source = ? AND stored_id != id ORDER BY rowid",
            (self.new,),
        )

    def removed_ids(self, kept_tables: Collection[int]) -> Iterator[str]:
        """Yields the ids of the removed rows, but for those that one of `kept_tables` has."""
        found = self._database.execute(
            "SELECT id FROM removed WHERE id NOT IN (SELECT coalesce(stored_id, id) FROM rows"
            " WHERE source IN (SELECT value FROM json_each(?)))",
            (_as_json(kept_tables),),
        )
        return (id for (id,) in found)

    def _index(self) -> None:
        # Not from the start, since most imports have nothing to be compared with.
        self._database.execute("CREATE INDEX IF NOT EXISTS rows_by_values ON rows (hash, id)")


def _as_json(tables: Collection[int]) -> str:
    return msgspec.json.encode(list(tables)).decode()
