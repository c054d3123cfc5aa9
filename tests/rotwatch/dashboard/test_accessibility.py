"""Every page that a link leads to: no serious axe-core finding, and no label out of place."""

from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from tests.support.api import record
from tests.support.pages import awkward_records, layout_faults

WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
CHART_PAGES = ("", "context/?split=model", "content/", "weeks/", "compare/", "tasks/", "attempts/")
SCREEN_RULES = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "link-name"]
_LINKS = (
    """() => [...document.querySelectorAll("a[href^='/']:not([download])")].map((a) => a.href)"""
)


@pytest.fixture(scope="module")
def site(make_server):
    with make_server() as server:
        yield server.start("--demo")


def serious_findings(page, **options):
    # The drawing is one image to assistive technology, and costs most of the time to walk.
    scope = {"exclude": [".plot > *"]}
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    run = "(given) => axe.run(...given).then((found) => found.violations)"
    found = page.evaluate(run, [scope, {"resultTypes": ["violations"], **options}])
    return [
        f"{each['id']}: {each['nodes'][0]['html'][:200]}"
        for each in found
        if each["impact"] in ("serious", "critical")
    ]


def faults_of(page, address):
    """Light on a wide screen and dark on a narrow one, beginning with the one that is set."""

    def faults():
        only = {"runOnly": SCREEN_RULES} if page.viewport_size == NARROW else {}
        return layout_faults(page) + serious_findings(page, **only)

    page.goto(address)
    first = faults()
    change_screen(page)
    return first + faults()


def change_screen(page, narrow=None):
    narrow = page.viewport_size != NARROW if narrow is None else narrow
    page.set_viewport_size(NARROW if narrow else WIDE)
    page.emulate_media(color_scheme="dark" if narrow else "light")


def test_every_page_in_both_themes_and_at_both_widths(page, site, sign_in):
    change_screen(page, narrow=False)
    faults = {}
    for path in ("/sign-in/", "/nowhere"):
        faults[path] = faults_of(page, site.url + path)
    assert ["404" in problem for problem in page.problems] == [True]
    page.problems.clear()
    sign_in(page, site)
    waiting, seen = [f"{site.url}/p/demo/"], {"api-docs", "home"}
    while waiting:
        address = waiting.pop(0)
        path = urlsplit(address).path
        name = resolve(path).url_name
        if name in seen or (path.startswith("/p/") and not path.startswith("/p/demo/")):
            continue
        seen.add(name)
        faults[path] = faults_of(page, address)
        waiting += page.evaluate(_LINKS)
    assert {"overview", "attempt", "tasks", "remedies", "keys", "upload", "account"} <= seen
    assert {path: found for path, found in faults.items() if found} == {}


def test_labels_fit_with_one_attempt_and_with_long_names(page, site, sign_in):
    change_screen(page, narrow=False)
    sign_in(page, site)
    faults = {"empty": faults_of(page, f"{site.url}/p/default/")}
    for days in (0, 9, 10, 40, 150):
        day = datetime.now(UTC).date() - timedelta(days=days)
        site.post("notes", {"text": "w" * 200, "day": day.isoformat()})
    for records, paths in (([record()], ("", "weeks/")), (awkward_records(), CHART_PAGES)):
        page.goto("about:blank")
        site.post("attempts", records)
        for path in paths:
            page.goto(f"{site.url}/p/default/{path}")
            faults[path, len(records)] = layout_faults(page)
            change_screen(page)
            faults[path, len(records)] += layout_faults(page)
    assert {path: found for path, found in faults.items() if found} == {}
