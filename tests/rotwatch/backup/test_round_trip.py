import gzip
import io
import json
import threading

import pytest
from django.contrib.auth.models import User
from django.db import connection

from ingest.models import Project
from rotwatch.backup import archive, schema
from rotwatch.backup.archive import BackupError
from rotwatch.backup.restoring import check, restore
from rotwatch.backup.saving import save
from tests.support.api import store_records
from tests.support.furnishing import ROW_ID, everything, furnish

pytestmark = pytest.mark.django_db(transaction=True)


def backed_up():
    stream = io.BytesIO()
    save(stream)
    return stream


def test_every_table_comes_back_and_a_running_reader_sees_it(project, api, owner):
    furnish(project)
    api.get("pass-rate")
    kept = ("ingest.project", *schema.TRANSIENT)
    before, stream = everything(*kept), backed_up()
    assert all(before.values())
    # The same revision as the backup's, with other attempts.
    project.attempts.update(passed=False)
    Project.objects.update(generation="changed")
    assert api.get("pass-rate").json()["rows"][0]["passed"] == 0
    Project.objects.update(generation=project.generation)
    Project.objects.create(slug="later")

    with pytest.raises(BackupError, match=r"projects: 2, attempts: 1.*--replace"):
        restore(stream, replace=False)
    restore(stream, replace=True)
    assert everything(*kept) == before
    assert Project.objects.get().generation != project.generation
    assert not any(rows for label, rows in everything().items() if label in schema.TRANSIENT)
    assert api.get("pass-rate").json()["rows"][0]["passed"] == 1
    assert owner.get("/p/acme/").status_code == 302
    assert User.objects.create(username="next").pk > ROW_ID


def test_a_backup_is_one_moment_and_holds_up_no_writer(project):
    def write():
        store_records(Project.objects.create(slug="late"), [{}])
        store_records(project, [{}])
        connection.close()

    class Interrupted(io.BytesIO):
        def write(self, data):
            if self.tell() and not writer.ident:
                writer.start()
                writer.join()
            return super().write(data)

    store_records(project, [{}])
    writer = threading.Thread(target=write)
    counts = save(Interrupted())
    assert Project.objects.count() == project.attempts.count() == 2
    assert counts["ingest.project"] == counts["ingest.storedattempt"] == 1


def edited(data, change):
    lines = [json.loads(line) for line in gzip.decompress(data).splitlines()]
    change(lines)
    return gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode())


def with_cell(model, column, value):
    def change(lines):
        at = next(n for n, line in enumerate(lines) if "model" in line and line["model"] == model)
        lines[at + 1][lines[at]["columns"].index(column)] = value

    return change


def test_a_damaged_backup_changes_nothing(project, api):
    store_records(project, [{"id": str(n)} for n in range(50)])
    whole = backed_up().getvalue()
    store_records(project, [{"id": "since"}])
    before = everything()
    damaged = [
        ("not a file from", b""),
        ("not a file from", gzip.compress(b"task_id,passed\n")),
        ("gzip it again", gzip.decompress(whole)),
        ("cut off", whole[: len(whole) * 3 // 4]),
        ("cut off", whole[:-1]),
        ("CRC", whole[:-8] + bytes(4) + whole[-4:]),
        ("damaged", whole + whole),
        ("last line is missing", edited(whole, lambda lines: lines.pop())),
        ("damaged", edited(whole, lambda lines: lines.pop(-20))),
        ("format 2", edited(whole, lambda lines: lines[0].update(version=2))),
        ("later release", edited(whole, lambda lines: lines[0]["migrations"].append(["a", "b"]))),
        ("does not match", edited(whole, lambda lines: lines[1]["columns"].append("new"))),
        ("refuses", edited(whole, with_cell("ingest.apikey", "project_id", 999_999))),
        ("refuses", edited(whole, with_cell("ingest.apikey", "created_at", "soon"))),
        ("refuses", edited(whole, with_cell("ingest.storedattempt", "key", "1"))),
    ]
    for message, data in damaged:
        with pytest.raises(BackupError, match=message):
            restore(io.BytesIO(data), replace=True)
        assert everything() == before


def test_an_earlier_releases_backup_is_migrated_on_its_way_in(project, tmp_path):
    """Django's own history stands in for ours: a content type once had a column `name`."""
    earlier = [
        ("contenttypes", "0001_initial"),
        ("auth", "0001_initial"),
        ("ingest", "0001_initial"),
    ]
    with schema.scratch_database(tmp_path / "earlier"):
        schema.migrate(earlier)
        models = schema.Schema.of_database().models
        models["contenttypes.contenttype"].objects.create(name="n", app_label="a", model="m")
        models["ingest.project"].objects.create(slug="old", name="Old", window_limits={"m": 1})
        stream = backed_up()
    assert set(check(stream)[0].migrations) == set(earlier)
    assert (
        "name"
        in next(b.table for b in archive.read(stream)[1] if "contentt" in b.table.model).columns
    )
    restore(stream, replace=True)
    assert Project.objects.values_list("slug", "window_limits").get() == ("old", {"m": 1})
