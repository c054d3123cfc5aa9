from datetime import datetime

import pytest

from ingest.models import Project
from tests.support.api import Api


def test_a_note_is_stored_once_listed_and_deleted(api):
    body = {"text": "harness 2.3 shipped", "day": "2026-03-04"}
    note = api.post("notes", body).json()
    assert api.post("notes", body).json() == note == {"id": note["id"], **body}
    assert api.get("notes").json() == {"results": [note]}
    assert api.delete(f"notes/{note['id']}").status_code == 204
    assert api.get("notes").json() == {"results": []}


def test_the_day_is_today_in_the_projects_zone(api, project):
    project.time_zone = "Pacific/Kiritimati"
    project.save()
    before = datetime.now(project.zone).date()
    day = api.post("notes", {"text": "shipped"}).json()["day"]
    assert day in {str(before), str(datetime.now(project.zone).date())}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"text": " "}, "text"),
        ({"text": "a\0b"}, "text"),
        ({"text": "x" * 201}, "text"),
        ({"text": "x", "day": "tomorrow"}, "day"),
        ({"text": "x", "day": "0001-01-01"}, "day"),
        ({"text": "x", "date": "2026-03-04"}, "body"),
    ],
)
def test_a_bad_note_names_its_field(api, project, body, field):
    reply = api.post("notes", body)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)
    assert not project.notes.exists()


def test_notes_take_a_full_key_of_their_own_project(api, project):
    note = api.post("notes", {"text": "ours"}).json()
    other = Api(Project.objects.create(slug="other"))
    assert other.get("notes").json() == {"results": []}
    assert other.delete(f"notes/{note['id']}").status_code == 404
    assert api.delete(f"notes/{10**30}").status_code == 404
    assert Api(project, "read").post("notes", {"text": "x"}).status_code == 403
