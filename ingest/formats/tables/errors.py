"""What goes wrong with one cell, and how a message shows it."""

from ingest.formats.base import FormatError

_SHOWN_CHARACTERS = 60
# A spreadsheet may save all of its 1,048,576 rows.
_MOST_EMPTY_ROWS = 1_100_000
MOST_EMPTY_LISTS = 50_000


class CellError(ValueError):
    """One cell cannot be read. The rest of the table still can."""


class AmbiguityError(ValueError):
    """A cell has two readings and the file does not settle it, so the table cannot be read."""


def shown(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def check_padding(rows: int, records: int) -> None:
    """The limit on records does not bound the work that empty rows make."""
    if rows - 4 * records > _MOST_EMPTY_ROWS:
        raise FormatError(f"More than {_MOST_EMPTY_ROWS:,} rows are empty. Remove them.")


def too_many_empty_lists() -> FormatError:
    return FormatError(f"More than {MOST_EMPTY_LISTS:,} lists of records are empty. Remove them.")
