"""Gives a table's anonymous rows the ids under which they are stored already.

A row with no id, time or run is known only by its values. So a table that was saved again or has
grown is recognised by holding every row of an earlier one. Any other overlap may as well be a
second run of the same tasks, and only a person can say which.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from ingest.importing.row_pairs import Likeness, Row, RowPairs
from ingest.record import Attempt
from ingest.record.ids import result_hash, values_hash
from ingest.record.overlap import Choice, EarlierImport, EarlierTables, NewTable, Overlap

_ROWS_A_WRITE = 2_000
_ROWS_A_QUESTION = 200_000


class _Table(NamedTuple):
    name: str
    # None for one of this import's own files.
    made_by: EarlierImport | None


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
        self._tables: dict[int, _Table] = {}
        self._own_by_content: dict[int, int] = {}
        self.begin("")

    def close(self) -> None:
        self._pairs.close()

    def begin(self, name: str) -> None:
        self.name = name
        self._pairs.new = next(self._numbers)
        self._unwritten: list[Row] = []
        self._rows = self._content = 0

    def add(self, attempt: Attempt) -> None:
        values, result = values_hash(attempt), result_hash(attempt)
        self._rows += 1
        # A sum, so that the order of the rows does not matter.
        self._content += hash(f"{values}{result}")
        self._unwritten.append((self._pairs.new, str(attempt.id), values, result, True))
        if len(self._unwritten) == _ROWS_A_WRITE:
            self._write()

    def match(self) -> Overlap | None:
        """Finds the rows' stored ids, or returns the overlap on which somebody must decide."""
        if not self._rows:
            return None
        self._write()
        self._pairs.forget_pairs()
        if original := self._own_by_content.get(self._content):
            self._pairs.pair(original, any_result=False)
        elif tables := self._candidates():
            if undecided := self._pair(tables):
                return undecided
            # Files of one import are runs of their own, unless they go back to one earlier table.
            if self._pairs.count_pairs():
                self._tables[self._pairs.new] = _Table(self.name, None)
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
        """Yields the ids of the rows that replaced tables had, and no table of the import has."""
        return self._pairs.removed_ids(list(self._own_by_content.values()))

    def _write(self) -> None:
        self._pairs.add(self._unwritten)
        self._unwritten.clear()

    def _candidates(self) -> list[int]:
        """Reads each import that shares a row with the table. Returns the tables to compare."""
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
            if not self._is_resumed(number) or table.name == self.name
        ]

    def _read(self, earlier: EarlierTables, made_by: EarlierImport) -> None:
        numbers = defaultdict[str, int](self._numbers.__next__)
        cursor = made_by.cursor
        while cursor:
            page = earlier.read_rows(cursor)
            self._pairs.add(
                (numbers[row.table], row.id, row.values, row.result, row.removable)
                for row in page.results
            )
            cursor = page.cursor
            self._on_progress()
        self._pairs.drop_repeats(numbers.values())
        self._tables |= {number: _Table(name, made_by) for name, number in numbers.items()}
        self._imports_read.add(made_by.number)

    def _pair(self, tables: list[int]) -> Overlap | None:
        pairs = self._pairs
        # Rows stored under their own id came from these very bytes, so they are settled.
        pairs.pair_same_ids(tables)
        if pairs.count_pairs() == self._rows and self._choice != "replace":
            return None
        namesakes = list(filter(self._is_namesake, tables))
        self._pair_contained(namesakes, tables)
        if self._choice == "add":
            # A table of another name is taken for this one only if nothing is left over.
            if pairs.count_pairs() < self._rows:
                pairs.forget_pairs()
                pairs.pair_same_ids(tables)
                self._pair_contained(namesakes, [])
            return None
        replaced = self._pair_overlapping([each for each in tables if self._tables[each].made_by])
        if not replaced:
            return None
        shared = pairs.count_paired(replaced)
        pairs.unpair_blanked()
        if self._choice is None:
            names = dict.fromkeys(self._tables[each].name for each in replaced)
            return Overlap(" and ".join(names), shared, pairs.count_removable(replaced))
        pairs.remove_unpaired(replaced)
        return None

    def _pair_contained(self, namesakes: list[int], tables: list[int]) -> None:
        """Pairs the tables of which the new one holds every row, those of its name first."""
        self._pair_whole(each for each in self._pairs.likeness(namesakes) if each.is_contained)
        alike = self._pairs.likeness(tables)
        # Any run of the same tasks would fill in a table that waits for its outcomes.
        contained = [
            each
            for each in alike
            if each.is_contained and not (self._choice == "add" and each.pending)
        ]
        # A corrected table may hold a smaller run, and yet be more like its own earlier version.
        rivals = (e.agreeing + self._is_namesake(e.table) for e in alike if not e.is_contained)
        self._pair_whole(contained, least=max(rivals, default=0))

    def _pair_whole(self, tables: Iterable[Likeness], least: int = 0) -> None:
        in_order = sorted(tables, key=lambda e: (e.rows, self._recency(e.table)), reverse=True)
        self._pairs.pair_whole([each.table for each in in_order], least)

    def _pair_overlapping(self, tables: list[int]) -> list[int]:
        """Pairs the tables that the new one would replace, and returns them."""
        pairs, replaced = self._pairs, list[int]()
        while alike := self._replaceable(tables):
            closest = max(alike, key=self._rank).table
            pairs.pair(closest, any_result=True)
            replaced.append(closest)
        versions = filter(self._is_namesake, pairs.tables_with_pairs().intersection(tables))
        return [*replaced, *(each for each in sorted(versions) if pairs.count_removable([each]))]

    def _replaceable(self, tables: list[int]) -> list[Likeness]:
        """Returns the tables that the unpaired rows resemble by more than chance."""
        paired, related = self._pairs.count_pairs(), self._pairs.tables_with_pairs()
        is_later_version = any(
            self._is_namesake(each) and not self._is_resumed(each) for each in related
        )

        def resembles(other: Likeness) -> bool:
            if other.table in related:
                is_own = not is_later_version or self._is_namesake(other.table)
                return is_own or other.shared >= other.rows / 2
            # A run that grows comes to cover the tasks of other runs.
            return not is_later_version and other.shared >= min(paired, other.rows / 2)

        return list(filter(resembles, self._pairs.likeness(tables)))

    def _rank(self, other: Likeness) -> tuple[object, ...]:
        """Ranks by name, then by the share of rows in common, then by their results."""
        is_half = other.shared >= min(other.rows, self._rows) / 2
        return (
            # A harness may write every run under one name.
            1 + other.agreeing / other.shared if is_half and self._is_namesake(other.table) else 0,
            other.shared / (other.rows + self._rows - other.shared),
            other.agreeing,
            self._recency(other.table),
        )

    def _is_namesake(self, table: int) -> bool:
        """Whether the names agree, in the folder too if both have one."""
        one, other = f"/{self.name}", f"/{self._tables[table].name}"
        return one.endswith(other) or other.endswith(one)

    def _is_resumed(self, table: int) -> bool:
        made_by = self._tables[table].made_by
        return made_by is not None and made_by.resumed

    def _recency(self, table: int) -> tuple[float, str]:
        name, made_by = self._tables[table]
        return made_by.number if made_by else math.inf, name
