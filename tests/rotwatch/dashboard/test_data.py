from ingest.models import Project
from tests.support.api import store_records

DATA = "/p/acme/settings/data/"


def confirm(client, counted):
    address = f"{DATA}?{counted.context['selection']}"
    return client.post(address, {"counted_at": counted.context["counted_at"]}, follow=True)


def keys(project):
    return set(project.attempts.values_list("key", flat=True))


def test_only_what_was_counted_is_deleted(project, editor, api):
    bad = [{"id": "a"}, {"id": "retry", "patch_number": 2}, {"id": "regraded"}]
    store_records(project, [{"id": "good", "model": "m"}, *(r | {"model": "bad"} for r in bad)])
    counted = editor.get(DATA, {"model": "bad", "since": "30d"})
    assert "3 of 4 attempts selected" in counted.text
    late = [{"id": "late"}, {"id": "regraded", "passed": False}]
    store_records(project, [each | {"model": "bad"} for each in late])
    page = confirm(editor, counted).text
    assert "Deleted 2 attempts" in page
    assert "Kept 2" in page
    assert keys(project) == {"good", "late", "regraded"}
    assert api.get("pass-rate").json()["rows"][0]["attempts"] == 3


def test_nothing_is_deleted_without_a_count_or_by_a_mistyped_filter(project, editor):
    store_records(project, [{"id": "a"}])
    counted = editor.get(DATA)
    assert "out of date" in editor.post(DATA, follow=True).text
    token = {"counted_at": counted.context["counted_at"]}
    assert editor.post(f"{DATA}?modle=bad", token).status_code == 400
    Project.objects.update(generation="restored")
    assert "out of date" in confirm(editor, counted).text
    assert keys(project) == {"a"}
