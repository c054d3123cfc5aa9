"""Tables of attempts: CSV, TSV, JSON, JSON Lines and .xlsx."""

from ingest.formats.tables.cells import overlay, typed_values
from ingest.formats.tables.reading import read_table, recognises

__all__ = ["overlay", "read_table", "recognises", "typed_values"]
