"""JSON values to records. One that is already as the record declares it passes untouched."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from ingest.formats.base import FormatError, ReadOptions, Row
from ingest.formats.tables.cells import (
    LABELS,
    CellReader,
    deeper_than,
    fill,
    is_clean_label,
    overlay,
    too_deep_message,
    typed_values,
)
from ingest.formats.tables.dates import SMALLEST_EPOCH
from ingest.formats.tables.errors import MOST_EMPTY_LISTS, shown, too_many_empty_lists
from ingest.formats.tables.json_values import Broken
from ingest.formats.tables.names import MOST_COLUMNS, Naming, listing
from ingest.record import FIELDS, Attempt, Problem

Values = Callable[[], Iterable[tuple[str, Any]]]

# Keys under which an object may hold the list of records, as a page of `GET attempts` does.
_LIST_KEYS = ("attempts", "results", "records", "rows", "data", "items")
_JSON_NAMES = {list: "an array", str: "text", bool: "true or false", type(None): "null"}
CleanTime = datetime | Annotated[float, msgspec.Meta(ge=SMALLEST_EPOCH)] | None
_Clean = msgspec.defstruct(
    "_Clean",
    [
        (field.name, CleanTime if field.name == "occurred_at" else field.type, None)
        for field in msgspec.structs.fields(Attempt)
    ],
    forbid_unknown_fields=True,
    gc=False,
)


class JsonReader:
    def __init__(
        self, values: Values, naming: Naming, options: ReadOptions, warnings: list[str]
    ) -> None:
        self._values, self._naming, self._options = values, naming, options
        self._warnings = warnings
        self._fixed = typed_values(options)
        cells = CellReader(options, self._survey, warnings, exact_text=True)
        self._parser = lru_cache(1_000)(cells.parser)
        self._targets = lru_cache(1_000)(naming.targets)
        self._paths = {field: name for field, name in naming.mapped.items() if "." in name}
        self._unmet = {field for field, name in naming.mapped.items() if name}

    def rows(self) -> Iterator[Row]:
        fixed, plain = self._fixed, not self._naming.mapped
        levels = self._options.limits.max_depth
        first_keys = None
        for place, record in self._records():
            if (
                plain
                and _is_clean(record)
                and not ("usage" in record and deeper_than(record, levels))
            ):
                row = Row(record, place)
            else:
                row = self._row(place, record)
                if first_keys is None and type(record) is dict:
                    first_keys = list(record)
            if fixed:
                overlay(row.values, fixed)
            yield row
        if self._unmet and first_keys is not None:
            field = min(self._unmet)
            raise FormatError(
                f"--map {field}: no record has the key {shown(self._naming.mapped[field])}."
                f" The first record's keys are {listing(first_keys)}."
            )

    def _records(self) -> Iterator[tuple[str, Any]]:
        empty = 0
        for place, value in self._values():
            if type(value) is dict and "task_id" not in value and (key := self._list_key(value)):
                if (empty := empty + (not value[key])) > MOST_EMPTY_LISTS:
                    raise too_many_empty_lists()
                others = [name for name in value if name != key and value[name] is not None]
                warning = f"Only the list under {key!r} was read, not {listing(others)}."
                if others and warning not in self._warnings and len(self._warnings) < 20:
                    self._warnings.append(warning)
                for number, record in enumerate(value[key], 1):
                    yield f"record {number} of {key!r}", record
            else:
                yield place, value

    def _list_key(self, value: dict[str, Any]) -> str | None:
        keys = [key for key in _LIST_KEYS if type(value.get(key)) is list]
        if len(keys) != 1 or len(value) > MOST_COLUMNS:
            return None
        given = {field for name in value for field in self._targets(name) or ()}
        return None if given & {"task_id", "context_tokens"} else keys[0]

    def _row(self, place: str, record: Any) -> Row:
        if type(record) is Broken:
            return Row({}, place, [Problem(None, record.reason)])
        limits = self._options.limits
        if deeper_than(record, limits.max_depth):
            return Row({}, place, [Problem(None, too_deep_message(limits))])
        if type(record) is not dict:
            found = _JSON_NAMES.get(type(record), "a number")
            return Row({}, place, [Problem(None, f"A record is a JSON object, not {found}.")])
        if len(record) > MOST_COLUMNS:
            return Row({}, place, [Problem(None, f"A record has at most {MOST_COLUMNS:,} keys.")])
        values: dict[str, Any] = {}
        cells: dict[str, Any] = {}
        problems = []
        for field, cell in self._cells(record, values):
            if field in cells and cells[field] != cell:
                problems.append(Problem(field, "Two keys give this field different values."))
            cells[field] = cell
        self._unmet.difference_update(cells)
        parsed = [(field, self._parser(field), cell) for field, cell in cells.items()]
        return Row(values, place, problems + fill(values, parsed, place))

    def _cells(self, record: dict[str, Any], unknown: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, cell in record.items():
            fields = self._targets(name)
            if fields is None:
                unknown[name] = cell
            for field in fields or ():
                yield field, cell
        for field, path in self._paths.items():
            inner: Any = record
            for name in path.split("."):
                inner = inner.get(name, ...) if type(inner) is dict else ...
            if inner is not ...:
                if (outer := path.partition(".")[0]) not in FIELDS:
                    unknown.pop(outer, None)
                yield field, inner

    def _survey(self) -> Iterator[tuple[str, Any]]:
        for _, record in self._records():
            if type(record) is dict:
                yield from self._cells(record, {})


def _is_clean(record: Any) -> bool:
    try:
        msgspec.convert(record, _Clean)
    except ValueError:
        return False
    return all(map(is_clean_label, filter(None, map(record.get, LABELS))))
