"""Simulated histories for alerts, and receivers on loopback."""

import email
import email.policy
import json
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from benchmarks.alerts.worlds import HISTORY_DAYS, World, simulate
from rotwatch.alerts import channel_setup, lifecycle
from rotwatch.analysis.detection.episodes import Episode, Figures, Finding
from rotwatch.columns.calendar import day_number

BROKEN = World(weekly=200, lost=0.3)


def today():
    return day_number(datetime.now(UTC).date())


def records(world=BROKEN, days=7, ended_days_ago=0, seed=1):
    """Eight calm weeks, then `days` of the world's change, which ships as harness 2.3."""
    change = today() - ended_days_ago - days
    arrays = simulate(world, days, seed, change - HISTORY_DAYS)
    rows = zip(*(values.tolist() for values in arrays.values()), strict=True)
    return [
        {
            "id": f"{seed}-{index}",
            "task_id": f"task-{task}",
            "repo": f"repo-{repo}",
            "context_tokens": context,
            "passed": bool(passed),
            "occurred_at": time / 1e6,
            "model": model,
            "content_type": content,
            "harness": "2.3" if time >= change * 86_400e6 else "2.2",
        }
        for index, (task, repo, context, passed, time, model, content) in enumerate(rows)
    ]


def raise_alert(project, **finding):
    figures = Figures(0.7, 0.6, -10.0, -14.0, -6.0, 500)
    found = Finding(start=today() - 5, through=today() - 1, figures=figures, **finding)
    rule = project.alert_rules.get(kind="regression")
    return lifecycle.open_alert(rule, Episode(finding=found, opened=today() - 1), quiet=False)


def add_channel(project, kind="webhook", options=None, **settings):
    draft = channel_setup.ChannelDraft(kind=kind, settings=settings, **(options or {}))
    return channel_setup.create_channel(project, draft)


def allow_private(settings, allowed=True):
    settings.ROTWATCH = replace(settings.ROTWATCH, allow_private_destinations=allowed)


@contextmanager
def _serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        seen = SimpleNamespace(path=self.path, headers=dict(self.headers), body=body)
        seen.json = json.loads(body)
        self.server.requests.append(seen)
        answer = self.server.answers.pop(0) if self.server.answers else 200
        if callable(answer):
            answer(self)
            return
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *arguments):
        pass


def self_signed(folder, name):
    """A server's TLS context, whose certificate is `folder / "cert"`. `name` is as `DNS:a.test`."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    subject = f"-subj /CN=receiver -addext subjectAltName={name}"
    command = ["openssl", *request.split(), *subject.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    return tls


def http_receiver(tls=None):
    """`.answers` holds the next statuses, or functions of the handler; after them it is 200."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hook)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.requests, server.answers = [], []
    server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
    return _serving(server)


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        while line := self.rfile.readline():
            self.server.commands.append(line.decode("latin-1").strip())
            answer = {b"EHLO": b"250-hi\r\n250 AUTH PLAIN", b"AUTH": b"235 ok", b"QUIT": b"221 bye"}
            if self.server.starttls:
                answer[b"EHLO"] = b"250-hi\r\n250-STARTTLS\r\n250 AUTH PLAIN"
            if line.upper().startswith(b"STARTTLS"):
                self.wfile.write(b"220 go on\r\n")
                self.request = self.server.starttls.wrap_socket(self.request, server_side=True)
                self.setup()
                continue
            if line.upper().startswith(b"RCPT"):
                address = line.decode().partition("<")[2].rpartition(">")[0]
                if refusals := self.server.refusals.get(address):
                    self.wfile.write(f"{refusals.pop(0)} not {address}\r\n".encode())
                    continue
                self.server.reached.append(address)
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(answer.get(line[:4].upper(), b"250 ok") + b"\r\n")


def smtp_receiver(tls=None, starttls=None):
    """`.refusals` holds each address's next codes; `.reached` lists the addresses taken."""
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Smtp)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.starttls = starttls
    server.commands, server.mails, server.reached, server.refusals = [], [], [], {}
    return _serving(server)


def mail_settings(server, **changes):
    place = {"host": "127.0.0.1", "port": server.server_address[1], "security": "none"}
    return {**place, "sender": "rotwatch@example.com", "recipients": "team@example.com", **changes}


def mails(server):
    return [email.message_from_bytes(each, policy=email.policy.default) for each in server.mails]
