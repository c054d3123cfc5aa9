import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ingest.models import Project
from rotwatch.dashboard.listing import ranked_between
from tests.support.api import store_records

PATH = "/p/acme/attempts/"


def ids(client, query=""):
    return [attempt.id for _, attempt in client.get(PATH + query).context["rows"]]


@given(st.lists(st.integers(-3, 3), max_size=30), st.integers(0, 30), st.integers(0, 10))
def test_a_page_is_a_slice_of_the_stable_order(keys, start, size):
    keys = np.array(keys, np.int64)
    expected = np.argsort(keys, kind="stable")[start : start + size]
    assert ranked_between(keys, start, start + size).tolist() == expected.tolist()


def test_pages_show_each_attempt_once_newest_first(viewer, project):
    store_records(project, [{"id": f"a{n}", "occurred_at": 1.7e9 + n // 40} for n in range(120)])
    shown = [each for page in (1, 2, 3) for each in ids(viewer, f"?page={page}")]
    assert sorted(shown) == sorted(f"a{n}" for n in range(120))
    assert [int(each[1:]) // 40 for each in shown] == [2] * 40 + [1] * 40 + [0] * 40
    assert ids(viewer, "?page=99") == shown[100:]
    assert ids(viewer, "?page=x") == shown[:50]


def test_unknown_sizes_sort_last_both_ways(viewer, project):
    sizes = {"none": None, "large": 9_000, "zero": 0}
    store_records(project, [{"id": key, "context_tokens": size} for key, size in sizes.items()])
    assert ids(viewer, "?sort=context") == ["zero", "large", "none"]
    assert ids(viewer, "?sort=-context") == ["large", "zero", "none"]


def test_an_export_holds_what_the_page_lists(editor, project):
    store_records(
        project,
        [
            {"id": "wanted", "model": "a", "passed": False},
            {"id": "passed", "model": "a"},
            {"id": "other", "model": "b", "passed": False},
        ],
    )
    query = "?model=a&outcome=failed"
    assert ids(editor, query) == ["wanted"]
    assert json.loads(editor.get(f"{PATH}{query}&format=jsonl").getvalue())["id"] == "wanted"
    lines = editor.get(f"{PATH}{query}&format=csv").getvalue().decode("utf-8-sig").splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", "wanted"]
    # Deleting knows no outcome, so it would take more than the page shows.
    assert "Delete…" not in editor.get(PATH + query).text
    assert "Delete…" in editor.get(f"{PATH}?model=a").text


def test_the_detail_page_shows_the_window_the_scope_and_the_run(viewer, project):
    project.time_zone = "Asia/Tokyo"
    project.save()
    first = {
        "id": "first",
        "run_id": "run",
        "occurred_at": "2026-01-01T20:00:00Z",
        "composition": {"diff": 6_000, "ci_log": 2_000},
        "files_patched": ["a.py", "b.py"],
        "files_retrieved": ["a.py"],
        "url": "https://ci.example/1",
    }
    store_records(project, [first, {"id": "retry", "run_id": "run", "patch_number": 2}])
    reply = viewer.get(f"{PATH}{project.attempts.get(key='first').pk}/")
    assert "2 January 2026 at 05:00:00" in reply.text
    assert "75.0%" in reply.text
    assert 'href="https://ci.example/1"' in reply.text
    assert reply.context["files"] == [("a.py", False), ("b.py", True)]
    assert [attempt.id for _, attempt in reply.context["rows"]] == ["first", "retry"]


def test_a_script_address_is_shown_but_not_linked(viewer, project):
    store_records(project, [{"url": "javascript:alert(1)"}])
    text = viewer.get(f"{PATH}{project.attempts.get().pk}/").text
    assert "javascript:alert(1)" in text
    assert 'href="javascript' not in text


def test_another_projects_attempt_is_not_found(viewer):
    other = Project.objects.create(slug="other")
    store_records(other, [{}])
    for pk in (other.attempts.get().pk, 10**30):
        assert viewer.get(f"{PATH}{pk}/").status_code == 404
