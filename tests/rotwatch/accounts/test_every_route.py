"""Walks the whole URLconf, so a new route is covered without anybody remembering to list it."""

import re
from contextlib import contextmanager
from html.parser import HTMLParser

import pytest
from django.test import Client
from django.urls import get_resolver, resolve

from ingest.models import ApiKey, Project
from tests.support.api import Api
from tests.support.furnishing import ROW_ID, SECRET, TOKEN, everything, furnish

WRITES = ("POST", "PUT", "PATCH", "DELETE")
METHODS = ("GET", *WRITES)
PUBLIC = re.compile(r"/(api/schema|api/docs|sign-in/.*|sign-out/|invitation/.*|assets/.*)")
OWNERS_ONLY = re.compile(r".*/settings/(members|keys|invitations|changes|delete)/.*")
# What a viewer may send: these change nothing of the project's.
VIEWERS_MAY_POST = {"/p/acme/settings/leave/"}
READ_KEYS_MAY_POST = {"/api/v1/alerts/backtest"}
SENT = ("attempts", "threads", "withdrawals", "overlaps", "relatives", "probe-runs")
INGEST_KEYS_MAY = {
    "GET": {"/api/v1/project", "/api/v1/budget", "/api/v1/overlaps"},
    "POST": {*(f"/api/v1/{name}" for name in SENT), "/v1/traces", "/v1/logs"},
    "PATCH": {"/api/v1/attempts", "/api/v1/attempts/named"},
}


def routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, route)
        elif choice := re.fullmatch(r"/\^(.*)\(\?P<\w+>([\w|]+)\)/\?\$", route):
            yield from (f"/{choice[1]}{word}" for word in choice[2].split("|"))
        else:
            yield route


def addresses(slug="acme"):
    """An address for each route, naming the furnished project's rows."""

    def fill(parameter):
        by_kind = {"int": str(ROW_ID), "uuid": str(TOKEN)}
        return slug if parameter[2] == "slug" else by_kind.get(parameter[1], "named")

    found = [re.sub(r"<(?:(\w+):)?(\w+)>", fill, route) for route in routes()]
    for address in found:
        resolve(address)
    return found


def is_api(address):
    return address.startswith(("/api/v1/", "/v1/"))


def walk(client, places, methods=METHODS):
    for address in places:
        for method in methods:
            body = "" if method == "GET" else "{}" if is_api(address) else "name=x"
            kind = "application/json" if is_api(address) else "application/x-www-form-urlencoded"
            reply = client.generic(method, address, body, kind)
            text = b"".join(reply) if reply.streaming else reply.content
            yield (method, address), reply, text.decode(errors="replace")


def guarded():
    return [each for each in addresses() if not PUBLIC.fullmatch(each)]


def pages(slug="acme"):
    return [each for each in addresses(slug) if each.startswith("/p/")]


def api_routes():
    return list(filter(is_api, addresses()))


@contextmanager
def changing_nothing():
    """Apart from the last use of keys other than the furnished one."""
    key = list(ApiKey.objects.filter(pk=ROW_ID).values())
    before = everything("ingest.apikey")
    yield
    assert everything("ingest.apikey") == before
    assert list(ApiKey.objects.filter(pk=ROW_ID).values()) == key


@pytest.fixture(autouse=True)
def furnished(project):
    project.name = SECRET
    project.save()
    furnish(project)


def test_the_walk_reaches_the_data_that_it_guards(owner, api):
    assert len(addresses()) > 50
    assert SECRET in owner.get("/projects/").text
    shown = {
        address
        for client, places in ((owner, pages()), (api.client, api_routes()))
        for (_, address), reply, text in walk(client, places, ["GET"])
        if reply.status_code == 200 and SECRET in text
    }
    assert shown >= {
        "/p/acme/",
        "/p/acme/settings/changes/",
        "/api/v1/metrics",
        f"/p/acme/import/{ROW_ID}/undo/",
        f"/p/acme/import/upload/{TOKEN}/",
        "/api/v1/attempts/named",
        f"/api/v1/alerts/rules/{ROW_ID}",
    }


def test_without_signing_in_nothing_opens():
    with changing_nothing():
        for case, reply, text in walk(Client(), guarded()):
            if is_api(case[1]):
                assert reply.status_code in (401, 405), case
            else:
                assert reply.status_code == 405 or reply["Location"].startswith("/sign-in/"), case
            assert SECRET not in text, case


def test_public_routes_show_no_data():
    with changing_nothing():
        for case, _, text in walk(Client(), filter(PUBLIC.fullmatch, addresses()), ["GET"]):
            assert case[1].startswith("/assets/") or not re.search(rf"\b{SECRET}\b", text), case


def test_to_an_outsider_the_project_does_not_exist(outsider):
    with changing_nothing():
        for case, reply, text in walk(outsider, guarded()):
            if case[1].startswith("/p/"):
                assert reply.status_code in (404, 405), case
            assert SECRET not in text, case


def test_rows_cannot_be_reached_through_ones_own_project(outsider):
    def names_a_row(address):
        return re.search(rf"{ROW_ID}|{TOKEN}|named", address)

    with changing_nothing():
        for case, reply, text in walk(outsider, filter(names_a_row, pages("elsewhere"))):
            assert reply.status_code in (404, 405), case
            assert SECRET not in text, case
    for case, _, text in walk(outsider, pages("elsewhere"), ["GET"]):
        assert SECRET not in text, case


def test_another_projects_key_sees_and_changes_nothing_here(project):
    before = everything()
    stranger = Api(Project.objects.create(slug="elsewhere")).client
    for case, reply, text in walk(stranger, guarded()):
        assert SECRET not in text, case
        if not is_api(case[1]):
            assert reply.status_code in (302, 405), case
        elif re.search(rf"{ROW_ID}|named", case[1]):
            assert reply.status_code in (400, 404, 405), case
    after = everything()
    assert {label: rows - after[label] for label, rows in before.items()} == {
        label: set() for label in before
    }


def test_a_viewer_changes_nothing(viewer):
    with changing_nothing():
        for case, reply, _ in walk(viewer, set(pages()) - VIEWERS_MAY_POST, WRITES):
            assert reply.status_code in (403, 405), case
        assert viewer.post("/projects/new/", {"name": "x", "time_zone": "UTC"}).status_code == 403


def test_an_editor_cannot_do_what_takes_an_owner(editor):
    places = list(filter(OWNERS_ONLY.fullmatch, pages()))
    assert len(places) >= 6
    with changing_nothing():
        for case, reply, _ in walk(editor, places):
            assert reply.status_code == 403, case
        assert editor.post("/p/acme/settings/", {"name": "x"}).status_code == 403


def test_a_key_keeps_to_its_scope(project):
    reader, sender = Api(project, "read").client, Api(project, "ingest").client
    with changing_nothing():
        for case, reply, _ in walk(reader, set(api_routes()) - READ_KEYS_MAY_POST, WRITES):
            assert reply.status_code in (403, 405), case
    for case, reply, _ in walk(sender, api_routes()):
        allowed = case[1] in INGEST_KEYS_MAY.get(case[0], ())
        assert (reply.status_code in (403, 405)) != allowed, case


def test_a_revoked_key_and_a_session_open_no_api_route(project, api, owner):
    project.keys.update(revoked_at=project.created_at)
    for client in (api.client, owner):
        for case, reply, _ in walk(client, api_routes()):
            assert reply.status_code in (401, 405), case


def test_no_page_takes_a_form_from_another_site(owner):
    forger = Client(enforce_csrf_checks=True)
    forger.force_login(owner.user)
    places = [each for each in addresses() if not is_api(each) and not each.startswith("/api/")]
    with changing_nothing():
        for case, reply, _ in walk(forger, places, ["POST"]):
            assert reply.status_code in (403, 405), case


class ScriptFinder(HTMLParser):
    """Collects what the content security policy would block."""

    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        values = dict(attrs)
        self.found += [name for name in values if name.startswith(("on", "hx-on"))]
        if tag in ("script", "link") and values.get("type") != "application/json":
            source = values.get("src") or values.get("href") or "inline"
            self.found += [] if re.match("/[^/]", source) else [f"{tag}: {source}"]


def test_every_page_has_the_policy_and_keeps_to_it(owner):
    for case, reply, text in walk(owner, addresses(), ["GET"]):
        policy = dict(part.split(" ", 1) for part in reply["Content-Security-Policy"].split("; "))
        assert policy["script-src"] == policy["default-src"] == "'self'", case
        if reply["Content-Type"].startswith("text/html"):
            assert ScriptFinder(text).found == [], case
