"""A document's rows to valid attempts with ids, or to the reasons why not."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, tzinfo
from typing import NamedTuple

from ingest.formats.base import Document
from ingest.ids import IdSource, is_anonymous
from ingest.limits import Limits
from ingest.record import FIELDS, Attempt, Problem
from ingest.validation import doubt, unknown_field_warnings, validate

_KNOWN = frozenset(FIELDS)
_MOST_UNKNOWN_NAMES = 50
EDITED_COPY_WARNING = (
    "Some rows have no id, occurred_at or run_id, so they are known only by this exact file:"
    " an edited copy of it will count again."
)


class Refusal(NamedTuple):
    """A row that is not an attempt. `position` counts rows from zero."""

    position: int
    place: str
    problems: Sequence[Problem]


def check_document(
    document: Document, limits: Limits, zone: tzinfo = UTC
) -> Iterator[Attempt | Refusal]:
    """One result a row. At the end, what else was noticed joins `document.warnings`."""
    unknown: set[str] = set()
    known_by_file = False
    with closing(IdSource(document.digest)) as ids:
        for position, (values, place, unread) in enumerate(document.rows):
            if not _KNOWN.issuperset(values) and len(unknown) < _MOST_UNKNOWN_NAMES:
                unknown.update(values.keys() - _KNOWN)
            result = list(unread) or validate(values, limits, zone)
            if isinstance(result, list):
                yield Refusal(position, place, result)
                continue
            if result.id is None:
                result.id = ids.derive(result)
                known_by_file = known_by_file or is_anonymous(result)
            if (warning := doubt(result)) and warning not in document.warnings:
                document.warnings.append(warning)
            yield result
    document.warnings += unknown_field_warnings(sorted(unknown)[:_MOST_UNKNOWN_NAMES])
    if known_by_file and document.digest:
        document.warnings.append(EDITED_COPY_WARNING)
