import gzip
import json
import subprocess
import sys

from tests.support.api import record
from tests.support.server import Server

FURNISH = (
    "from tests.support.furnishing import furnish; furnish(Project.objects.create(slug='full'))"
)


def rows(data):
    """All but the header and the projects' generations."""
    lines = [json.loads(line) for line in gzip.decompress(data).splitlines()[1:]]
    columns = []
    for line in lines:
        if isinstance(line, dict):
            columns = line.get("columns")
        elif "generation" in columns:
            line[columns.index("generation")] = None
    return lines


def test_from_a_running_server_through_the_other_database_and_back(server, postgres, tmp_path):
    odd = record(id="tab\t\\N", task_id='"é"\n😀', cost_usd=0.1, tags={"a": "\\"}, passed=None)
    server.post("attempts", [odd, record(id="plain")])
    server.run("manage", "shell", "-c", FURNISH)
    exported = server.get("attempts")

    printed = server.run("backup", tmp_path)
    (first,) = tmp_path.iterdir()
    assert printed.stdout == f"{first}\n"
    assert "2 projects, 3 attempts, 2 users" in printed.stderr
    assert first.stat().st_mode & 0o777 == 0o600
    assert "--overwrite" in server.run("backup", first, check=False).stderr

    other_kind = None if server.env["DATABASE_URL"] else postgres.new_database()
    other = Server(tmp_path / "other", other_kind)
    other.run("restore", first)
    command = [sys.executable, "-m", "rotwatch"]
    piped = subprocess.check_output([*command, "backup", "-"], env=other.env)
    assert rows(piped) == rows(first.read_bytes())

    server.api("DELETE", "attempts/plain")
    server.post("attempts", record(id="since"))
    assert "Nothing was changed" in server.run("restore", first, check=False).stderr
    subprocess.run([*command, "restore", "-", "--replace"], input=piped, env=server.env, check=True)
    assert server.get("attempts") == exported
    assert server.post("attempts", record(id="after"))["created"] == 1
