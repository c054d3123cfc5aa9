from ingest.formats.base import Document, FormatError, Row, Unreadable
from ingest.importing import documents
from ingest.importing.documents import run_import
from ingest.record.receipts import Stored
from tests.support.api import record


def table(name, *records):
    rows = [Row(record(**fields), f"row {n}") for n, fields in enumerate(records, 2)]
    return Document(name, "csv", rows, digest=name)


def run(*sources, **options):
    chunks = []

    def collect(attempts):
        chunks.append([each.task_id for each in attempts])
        return Stored(created=len(attempts))

    return run_import(sources, collect, **options), chunks


def test_a_bad_last_row_keeps_its_whole_table_out_but_no_other(monkeypatch):
    monkeypatch.setattr(documents, "CHUNK_ATTEMPTS", 2)
    bad = table("bad.csv", *[{}] * 5, {"context_tokens": -1})
    summary, chunks = run(bad, table("good.csv", *({"task_id": name} for name in "abc")))
    assert chunks == [["a", "b"], ["c"]]
    assert (summary.rejected, summary.withheld, summary.sent) == (1, 5, 3)
    (row,) = summary.bad_rows
    assert (row.file, row.place, row.field) == ("bad.csv", "row 7", "context_tokens")


def test_partial_keeps_the_good_rows():
    summary, chunks = run(table("t.csv", {}, {"passed": "perhaps"}), partial=True)
    assert (chunks, summary.rejected, summary.withheld) == ([["task"]], 1, 0)


def test_a_file_that_breaks_half_way_stores_nothing_even_if_partial():
    def rows():
        yield Row(record())
        raise FormatError("Cut short.")

    summary, chunks = run(Document("cut", "csv", rows()), Unreadable("x", "Unknown."), partial=True)
    assert chunks == []
    assert [note.message for note in summary.unreadable] == ["Cut short.", "Unknown."]
