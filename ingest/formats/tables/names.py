"""Column names to the record's fields, whatever their case and spacing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from ingest.formats.base import FormatError
from ingest.formats.tables.errors import shown
from ingest.record import FIELDS, KINDS
from ingest.spelling import nearest_name

_SEPARATORS = re.compile(r"[\W_]+")
_NESTED = re.compile(r"(tags?|composition|usage)\s*[.:/]\s*(.+)", re.IGNORECASE | re.DOTALL)
_LISTED_COLUMNS = 30
# As many as a spreadsheet has.
MOST_COLUMNS = 16_384


def squash(name: str) -> str:
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


_TARGETS = {squash(name): name for name in (*FIELDS, *(f"composition.{kind}" for kind in KINDS))}


def target(name: str) -> str | None:
    """The field that a column fills: `task_id`, `tags.team`, `composition.diff`, `usage.x`."""
    if len(name) > 1_000:
        return None
    if known := _TARGETS.get(squash(name)):
        return known
    if nested := _NESTED.fullmatch(name.strip()):
        parent = nested[1].lower()
        # In `TAG.TEAM` and `Tag.Team` the capitals are the header's style, not the tag's name.
        part = nested[2] if nested[1] == parent else nested[2].lower()
        return f"{'tags' if parent == 'tag' else parent}.{part}"
    return None


def option_target(option: str, name: str) -> str:
    if found := target(name):
        return found
    near = nearest_name(name, FIELDS)
    hint = f"Did you mean {near}?" if near else f"The fields are {', '.join(FIELDS)}."
    raise FormatError(f"{option} names {shown(name)}, which is not a field. {hint}")


def listing(names: Iterable[str]) -> str:
    names = [name for name in names if name]
    more = f" and {len(names) - _LISTED_COLUMNS} more" if len(names) > _LISTED_COLUMNS else ""
    return ", ".join(map(shown, names[:_LISTED_COLUMNS])) + more


class Naming:
    """Which fields a column fills, under `--map` and `--set`."""

    def __init__(self, column_map: Mapping[str, str], set_names: Iterable[str]) -> None:
        self.mapped = {option_target("--map", key): name for key, name in column_map.items()}
        self.fixed = {option_target("--set", name) for name in set_names}
        if both := sorted(self.fixed & {key for key, name in self.mapped.items() if name}):
            raise FormatError(f"{both[0]} is given by both --map and --set.")

    def targets(self, name: str, exact: Iterable[str] = ()) -> list[str] | None:
        """None for an unknown column, and no fields for one that an option has displaced.

        A `--map` column that stands in `exact` as written matches no other spelling.
        """
        squashed = squash(name) if self.mapped else ""
        if chosen := [
            key
            for key, column in self.mapped.items()
            if column
            and (
                column == name or (squashed and squashed == squash(column) and column not in exact)
            )
        ]:
            return chosen
        own = target(name)
        if own is None:
            return None
        return [] if own in self.mapped or own in self.fixed else [own]

    def missing(self, found: Iterable[str]) -> list[str]:
        """The required fields that neither a column nor `--set` gives."""
        given = {name.partition(".")[0] for name in (*found, *self.fixed)}
        if "usage" in given:
            given.add("context_tokens")
        return [name for name in ("task_id", "context_tokens", "passed") if name not in given]

    def advice(self, missing: Iterable[str], spare_columns: Iterable[str]) -> str:
        spare = {name.lower(): name for name in spare_columns if len(name) < 100}
        hints = []
        for field in missing:
            near = get_close_matches(field, spare, 1, 0.7)
            hints.append(f"--map {field}={spare[near[0]] if near else 'COLUMN'}")
        return f"Choose with {' '.join(hints)}, or give every row one value with --set FIELD=VALUE."
