"""Real Chromium that may talk to loopback only."""

import shutil
from urllib.parse import urlsplit

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def chromium_path():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS)


def watch(page):
    """A list that collects the page's console errors, exceptions and outside requests."""
    problems = []

    def on_request(request):
        address = urlsplit(request.url)
        if address.scheme in ("http", "https") and address.hostname not in (
            "127.0.0.1",
            "localhost",
        ):
            problems.append(f"outside request: {request.url}")

    page.on("request", on_request)
    page.on("pageerror", lambda error: problems.append(f"exception: {error}"))
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    return problems
