"""Installs the wheel, and the last commit by its git URL, into empty environments, and uses each.

It downloads every dependency twice, so CI runs it apart from `make test`.
"""

import re
import subprocess
import sys
import tempfile
import venv
from contextlib import closing
from pathlib import Path

import requests

from tests.support.server import ROOT, Server
from tests.support.services import Postgres


def install(folder, *requirement):
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *requirement], check=True)
    return folder / "bin/python"


def check_server(python, folder, database_url=None):
    with closing(Server(folder, database_url, python=python)) as server:
        server.start("--demo")
        server.key = server.run("key", "create", "default").stdout.strip()
        server.post("attempts", {"id": "a", "task_id": "t", "context_tokens": 8000, "passed": True})
        assert server.get("attempts/a")["task_id"] == "t"
        assert server.get("pass-rate", by="context")["rows"][0]["rate"] == 1
        with requests.Session() as browser:
            browser.trust_env = False
            browser.get(server.run("sign-in-link").stdout.strip()).raise_for_status()
            for path in ("/p/demo/", "/p/default/", "/api/docs"):
                page = browser.get(server.url + path, allow_redirects=False)
                assert page.status_code == 200, path
                assets = re.findall(r'(?:src|href)="(/[^"]+\.(?:js|css)[^"]*)"', page.text)
                assert assets, path
                for asset in assets:
                    browser.get(server.url + asset).raise_for_status()
        (folder / "runs.csv").write_text("task_id,context_tokens,passed\nt,8000,true\n")
        server.run("report", folder / "runs.csv", "-o", folder / "rot.html")
        assert "Plotly" in (folder / "rot.html").read_text()


def check_harness_kit(python):
    """The kit and its commands need none of the dependencies."""
    subprocess.run([python, "-c", "import rotwatch.harness"], cwd=python.parent, check=True)
    log = "FAILED tests/test_a.py::test_b - assert 1 == 2\n"
    summary = subprocess.check_output(
        [python.parent / "rotwatch", "summarize"], input=log, text=True
    )
    assert "test_b" in summary


def main():
    with tempfile.TemporaryDirectory() as name, closing(Postgres()) as cluster:
        folder = Path(name)
        build = [sys.executable, "-m", "build", "--outdir", folder, ROOT]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        (wheel,) = folder.glob("*.whl")
        check_harness_kit(install(folder / "bare", "--no-deps", wheel))
        print("The harness kit works without dependencies.")
        python = install(folder / "wheel", wheel)
        check_server(python, folder / "wheel-sqlite")
        check_server(python, folder / "wheel-postgres", cluster.new_database())
        print("The wheel serves on SQLite and on PostgreSQL.")
        check_server(install(folder / "git", f"git+{ROOT.as_uri()}"), folder / "git-sqlite")
        print("The install from git serves.")


if __name__ == "__main__":
    main()
