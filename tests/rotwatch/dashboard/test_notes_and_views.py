import pytest

from tests.support.api import store_records


@pytest.fixture(autouse=True)
def _attempts(project):
    store_records(project, [{"model": "a", "occurred_at": "2026-03-04T10:00:00Z"}])


def marks(reply):
    traces = reply.context["trend"].figure["data"]
    return [text for trace in traces if trace.get("name") == "Note" for text in trace["hovertext"]]


def test_a_note_is_marked_on_the_chart_until_it_is_deleted(editor, project):
    note = {"day": "2026-03-03", "text": "harness 2.3 shipped", "query": "model=a"}
    reply = editor.post("/p/acme/notes/", note, follow=True)
    assert reply.redirect_chain == [("/p/acme/weeks/?model=a", 302)]
    assert marks(reply) == ["<b>Note · 3 Mar</b><br>harness 2.3 shipped"]
    assert not marks(editor.post(f"/p/acme/notes/{project.notes.get().pk}/delete/", follow=True))


def test_a_bad_note_is_refused_with_its_reason(editor, project):
    reply = editor.post("/p/acme/notes/", {"day": "soon", "text": "x"}, follow=True)
    assert "Day: Enter a valid date." in reply.text
    assert not project.notes.exists()


def test_a_saved_view_is_shared_replaced_by_name_and_deleted(editor, viewer, project):
    for query in ("model=b", "model=a&split=model"):
        editor.post("/p/acme/views/", {"name": "Mine", "section": "context", "query": query})
    link = 'href="/p/acme/context/?model=a&amp;split=model" title="Mine"'
    assert link in viewer.get("/p/acme/").text
    editor.post(f"/p/acme/views/{project.saved_views.get().pk}/delete/")
    assert link not in viewer.get("/p/acme/").text


def test_a_view_leads_only_to_the_projects_own_pages(editor, project):
    view = {"name": "Away", "section": "https://example.org/", "query": "a=\r\nb"}
    assert editor.post("/p/acme/views/", view).url == "/p/acme/?a=%0D%0Ab"
    assert not project.saved_views.exists()


def test_a_viewer_is_offered_neither_and_can_do_neither(viewer):
    text = viewer.get("/p/acme/weeks/").text
    assert "Add note" not in text
    assert "Save this view" not in text
    assert {viewer.post(f"/p/acme/{path}/").status_code for path in ("notes", "views")} == {403}
