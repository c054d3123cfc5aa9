"""Tables of attempts: CSV, TSV, JSON, JSON Lines and .xlsx."""

from ingest.formats.tables.reading import read_table, recognises

__all__ = ["read_table", "recognises"]
