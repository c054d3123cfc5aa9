import gzip
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from ingest.importing import documents
from ingest.models import Upload, UploadChunk
from ingest.models.leases import Lease, LeaseLostError
from ingest.storage.removal import undo_import
from ingest.uploads import reading, storage, work
from ingest.uploads.storage import SentFile

TABLE = ("task_id,context_tokens,passed\n" + "same,8000,yes\n" * 10).encode()


def hold(project, data=TABLE, name="runs.csv"):
    pieces = [data[:20], data[20:]]
    return storage.hold(project, [SentFile(name, len(data), pieces)], options={}, made_by="ada")


def lapse():
    Upload.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))


@pytest.fixture
def confirmed(project, monkeypatch):
    """An upload that waits for a worker, which will store it in chunks of 4, 4 and 2."""
    monkeypatch.setattr(documents, "CHUNK_ATTEMPTS", 4)
    monkeypatch.setattr(work, "REQUEST_BYTES", 0)
    upload = hold(project)
    work.read_waiting()
    work.confirm(upload, partial=False)
    return upload


def before_second_chunk(monkeypatch, event):
    store, calls = reading.Reading._store, []

    def interrupted(self, attempts):
        calls.append(attempts)
        if len(calls) == 2:
            event()
        return store(self, attempts)

    monkeypatch.setattr(reading.Reading, "_store", interrupted)


def test_an_outage_leaves_the_upload_to_be_resumed_and_counts_nothing_twice(
    project, confirmed, monkeypatch
):
    def outage():
        raise OperationalError("the database is away")

    before_second_chunk(monkeypatch, outage)
    with pytest.raises(OperationalError):
        work.read_waiting()
    work.read_waiting()
    assert project.attempts.count() == 4
    lapse()
    work.read_waiting()
    made = project.imports.get()
    assert (made.created, made.updated, made.unchanged) == (10, 0, 0)
    assert undo_import(made).removed == 10
    assert not UploadChunk.objects.exists()


def test_a_resumed_upload_goes_on_filling_in_an_earlier_tables_outcomes(project, monkeypatch):
    def outage():
        raise OperationalError("the database is away")

    waiting = hold(project, TABLE.replace(b"yes", b""))
    work.read_if_small(waiting)
    work.confirm(waiting, partial=False)
    monkeypatch.setattr(documents, "CHUNK_ATTEMPTS", 4)
    graded = hold(project)
    work.read_if_small(graded)
    before_second_chunk(monkeypatch, outage)
    with pytest.raises(OperationalError):
        work.confirm(graded, partial=False)
    assert project.attempts.filter(passed=True).count() == 4
    lapse()
    work.read_waiting()
    assert list(project.attempts.values_list("passed", flat=True)) == [True] * 10


def test_a_worker_that_was_overtaken_stores_no_more(project, confirmed, monkeypatch):
    before_second_chunk(monkeypatch, lambda: (lapse(), Lease(work.waiting(), confirmed.pk)))
    work.read_waiting()
    assert project.attempts.count() == 4
    assert UploadChunk.objects.exists()
    with pytest.raises(LeaseLostError):
        Lease(work.waiting(), confirmed.pk)


def test_stopping_keeps_what_was_stored_as_an_import(project, confirmed, monkeypatch):
    before_second_chunk(monkeypatch, lambda: storage.stop(confirmed, "Stopped."))
    work.read_waiting()
    assert project.imports.get().created == project.attempts.count() == 4
    assert Upload.objects.get().state == "stopped"


def test_an_upload_that_keeps_killing_workers_is_given_up(project, confirmed):
    for _ in range(work.MOST_TRIES):
        Lease(work.waiting(), confirmed.pk)
        lapse()
    work.read_waiting()
    assert "interrupted 5 times" in Upload.objects.get().error
    assert not UploadChunk.objects.exists()


def test_a_small_file_that_unpacks_to_many_rows_goes_to_the_job(project, monkeypatch):
    monkeypatch.setattr(reading, "REQUEST_ROWS", 5)
    work.read_if_small(hold(project, gzip.compress(TABLE), "runs.csv.gz"))
    assert Upload.objects.get().state == "checking"
    work.read_waiting()
    assert Upload.objects.get().state == "preview"


def test_files_that_nobody_confirms_are_deleted_after_a_day(project):
    old, new = hold(project), hold(project)
    work.read_waiting()
    project.uploads.filter(pk=old.pk).update(changed_at=timezone.now() - timedelta(hours=25))
    work.read_waiting()
    assert set(UploadChunk.objects.values_list("upload", flat=True)) == {new.pk}


@given(st.lists(st.text("aA./\\ \0é(2)", max_size=8), min_size=1, max_size=5))
@example(["../../up.csv", "/top.csv", "é" * 300 + ".csv", "a/" * 3000])
@example(["a", "a/b", "A", "(2)", "(3)/A"])
def test_any_names_give_separate_files_inside_the_folder(project, tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("upload")
    files = [SentFile(name, 1, [b"%d" % n], 10**9) for n, name in enumerate(names)]
    storage.write_files(storage.hold(project, files, options={}, made_by=""), folder)
    written = [path for path in (folder / "files").rglob("*") if path.is_file()]
    assert sorted(int(path.read_text()) for path in written) == list(range(len(names)))
    assert {path.stat().st_mtime for path in written} == {10**9}
