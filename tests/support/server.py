"""rotwatch as real processes, with a data folder and a database of their own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests

from tests.support.services import free_port, wait_for

ROOT = Path(__file__).resolve().parents[2]


class Server:
    """`key` is a full key of the project `default`. The address stays the same over restarts."""

    def __init__(self, folder, database_url=None, key=None, python=sys.executable, **settings):
        self.python = python
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = key
        self.process = None
        self._spawned = []
        dropped = ("ROTWATCH_", "CELERY_", "DATABASE_URL", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: text for name, text in os.environ.items() if not name.startswith(dropped)}
        self.env |= {"ROTWATCH_DATA_DIR": str(self.folder), "DATABASE_URL": database_url or ""}
        self.env |= {"NO_PROXY": "127.0.0.1,localhost", **settings}

    def run(self, *arguments, check=True, **options):
        """A `rotwatch` command on this server's data."""
        command = [self.python, "-m", "rotwatch", *map(str, arguments)]
        options = {"env": self.env, "cwd": self.folder, **options}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def spawn(self, module, *arguments, **options):
        """`python -m MODULE` in a process group of its own, writing to `log`."""
        command = [self.python, "-m", module, *map(str, arguments)]
        options = {"env": self.env, "cwd": self.folder, **options}
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **options
            )
        self._spawned.append(process)
        return process

    def start(self, *arguments, **options):
        self.process = self.spawn("rotwatch", "serve", "--port", self.port, *arguments, **options)
        return self.when_healthy()

    def start_gunicorn(self, *arguments):
        address = f"127.0.0.1:{self.port}"
        self.process = self.spawn(
            "gunicorn", "-c", "python:rotwatch.gunicorn", "--bind", address, *arguments
        )
        return self.when_healthy()

    def kill(self, process=None):
        """`kill -9` for the web server, or for a process from `spawn`, and its children."""
        process = process or self.process
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        for process in self._spawned:
            self.kill(process)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def api(self, method, route, **options):
        headers = {"Authorization": f"Bearer {self.key}", **options.pop("headers", {})}
        with requests.Session() as session:
            session.trust_env = False
            address = self.url + (route if route.startswith("/") else f"/api/v1/{route}")
            return session.request(method, address, headers=headers, timeout=120, **options)

    def get(self, route, **parameters):
        return _answer(self.api("GET", route, params=parameters))

    def post(self, route, body, **parameters):
        return _answer(self.api("POST", route, json=body, params=parameters))

    def when_healthy(self):
        def healthy():
            assert self.process.poll() is None, self.log
            with suppress(requests.ConnectionError):
                return self.api("GET", "/healthz").ok

        wait_for(healthy, "the server")
        return self


def _answer(reply):
    assert reply.ok, f"{reply.status_code}: {reply.text}"
    return reply.json()
