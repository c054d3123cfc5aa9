"""Gives a table's anonymous rows the ids under which they are stored already.

A row with no id, time or run is known only by its values. So a table that was saved again or has
grown is recognised by holding every row of an earlier one. Any other overlap may as well be a
second run of the same tasks, and only a person can say which.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from ingest.importing.row_pairs import Likeness, Row, RowPairs
from ingest.record import Attempt
from ingest.record.ids import values_hash
from ingest.record.overlap import Choice, EarlierImport, EarlierTables, NewTable, Overlap

_ROWS_A_WRITE = 2_000
_ROWS_A_QUESTION = 200_000


class _EarlierTable(NamedTuple):
    made_by: EarlierImport
    name: str


class TableMatcher:
    """Matches one import's tables to earlier imports, and to copies among its own files.

    For each table, call `begin`, `add` for each anonymous row, `match`, and `renaming`.
    """

    def __init__(
        self, earlier: EarlierTables | None, choice: Choice | None, on_progress: Callable[[], None]
    ) -> None:
        self._earlier, self._choice, self._on_progress = earlier, choice, on_progress
        self._pairs, self._numbers = RowPairs(), count(1)
        self._imports_read: set[int] = set()
        self._tables: dict[int, _EarlierTable] = {}
        self._own_by_content: dict[int, int] = {}
        self.begin()

    def close(self) -> None:
        self._pairs.close()

    def begin(self) -> None:
        self._pairs.new = next(self._numbers)
        self._unwritten: list[Row] = []
        self._rows = self._content = 0

    def add(self, attempt: Attempt) -> None:
        values = values_hash(attempt)
        self._rows += 1
        # A sum, so that the order of the rows does not matter.
        self._content += hash(f"{values}{attempt.passed}")
        self._unwritten.append((self._pairs.new, str(attempt.id), values, attempt.passed))
        if len(self._unwritten) == _ROWS_A_WRITE:
            self._write()

    def match(self, name: str) -> Overlap | None:
        """Finds the rows' stored ids, or returns the overlap on which somebody must decide."""
        if not self._rows:
            return None
        self._write()
        self._pairs.forget_pairs()
        if original := self._own_by_content.get(self._content):
            self._pairs.pair(original, any_outcome=False)
        elif (tables := self._earlier_tables(name)) and (undecided := self._pair(name, tables)):
            return undecided
        self._pairs.take_paired_ids()
        self._own_by_content.setdefault(self._content, self._pairs.new)
        return None

    def renaming(self) -> Callable[[Attempt], Attempt]:
        """Returns a function that sets the ids of the table's attempts, if given them in order."""
        changes = self._pairs.changed_ids()
        change = next(changes, None)

        def renamed(attempt: Attempt) -> Attempt:
            nonlocal change
            if change and attempt.id == change[0]:
                attempt.id, change = change[1], next(changes, None)
            return attempt

        return renamed

    def removed_ids(self) -> Iterator[str]:
        """Yields the ids of the rows that replaced tables had, and their replacements lack."""
        return self._pairs.removed_ids(list(self._own_by_content.values()))

    def _write(self) -> None:
        self._pairs.add(self._unwritten)
        self._unwritten.clear()

    def _earlier_tables(self, name: str) -> list[int]:
        """Reads each import that shares a row with the table. Returns all that are candidates."""
        if self._earlier is None:
            return []
        found: dict[int, EarlierImport] = {}
        for values in self._pairs.hashes(_ROWS_A_QUESTION):
            question = NewTable(values, [*self._imports_read, *found])
            found |= {each.number: each for each in self._earlier.find_imports(question)}
        for each in found.values():
            self._read(self._earlier, each)
        return [
            number
            for number, table in self._tables.items()
            if not table.made_by.resumed or table.name == name
        ]

    def _read(self, earlier: EarlierTables, made_by: EarlierImport) -> None:
        numbers: dict[str, int] = {}
        cursor: str | None = made_by.cursor
        while cursor:
            page = earlier.read_rows(cursor)
            for row in page.results:
                if row.table not in numbers:
                    numbers[row.table] = next(self._numbers)
            self._pairs.add((numbers[r.table], r.id, r.values, r.passed) for r in page.results)
            cursor = page.cursor
            self._on_progress()
        self._tables |= {number: _EarlierTable(made_by, name) for name, number in numbers.items()}
        self._imports_read.add(made_by.number)

    def _pair(self, name: str, tables: list[int]) -> Overlap | None:
        pairs = self._pairs
        # Rows stored under their own id came from these very bytes, so they are settled.
        unsettled = self._rows - pairs.pair_same_ids(tables)
        paired = 0
        contained = [each for each in pairs.likeness(tables) if each.agreeing == each.rows]
        for each in sorted(contained, key=lambda e: (e.rows, self._recency(e)), reverse=True):
            paired += pairs.pair_whole(each)
        if self._choice == "add":
            if paired < unsettled:
                pairs.forget_pairs()
            return None
        replaced: list[int] = []
        while alike := pairs.likeness(tables):
            closest = max(alike, key=lambda each: self._rank(name, each))
            # A few rows that are left over may resemble an unrelated table by chance.
            few = closest.shared < min(paired, closest.rows / 2)
            if few and not self._tables[closest.table].made_by.grown:
                break
            paired += pairs.pair(closest.table, any_outcome=True)
            replaced.append(closest.table)
        superseded = set(replaced).union(*(self._additions(each, name) for each in replaced))
        if replaced and self._choice is None:
            removed = sum(map(pairs.count_unpaired, superseded))
            return Overlap(self._tables[replaced[0]].name, paired, removed)
        for table in superseded:
            pairs.remove_unpaired(table)
        return None

    def _additions(self, original: int, new_name: str) -> Iterator[int]:
        """Yields the tables of the rows that later imports added to a table as it grew."""
        assert self._earlier
        made_by, name = self._tables[original]
        for later in self._earlier.find_imports(NewTable([], grown_from=made_by.cursor)):
            if later.resumed:
                continue
            if later.number not in self._imports_read:
                self._read(self._earlier, later)
            for number, table in self._tables.items():
                # A file of another name may be a run of its own, or a collection of runs.
                if table.made_by.number == later.number and table.name in (name, new_name):
                    yield number

    def _rank(self, name: str, likeness: Likeness) -> tuple[object, ...]:
        """Ranks by shared rows. Runs of the same tasks tie, and then name and outcomes decide."""
        is_namesake = self._tables[likeness.table].name == name
        return likeness.shared, is_namesake, likeness.agreeing, self._recency(likeness)

    def _recency(self, likeness: Likeness) -> tuple[int, str]:
        table = self._tables[likeness.table]
        return table.made_by.number, table.name
