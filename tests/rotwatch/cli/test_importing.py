import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from ingest.models import Import, Project
from rotwatch.cli.group import rotwatch
from tests.support.logs import Session
from tests.support.server import Server

GOOD = "task_id,context_tokens,passed,run_id\na,8000,true,1\nb,9000,false,2\n"


def run(*arguments):
    return CliRunner().invoke(rotwatch, ["import", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    def write(text=GOOD, name="runs.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_a_real_table_imports_once(db, samples):
    path = samples / "tables/locodiff/locodiff.csv"
    assert "5,792 created" in run(path).stdout
    assert "0 created, 0 updated, 5,792 unchanged" in run(path).stdout
    assert Project.objects.get(slug="default").attempts.count() == 5792


def test_a_bad_row_is_named_and_stores_nothing_unless_partial(db, table):
    path = table(GOOD + "c,lots,true,3\n")
    refused = run(path, "--project", "team")
    assert refused.exit_code == 1
    assert "runs.csv, row 4, context_tokens: " in refused.stderr
    assert "--partial" in refused.stderr
    assert not Import.objects.exists()
    kept = run(path, "--project", "team", "--partial")
    assert (kept.exit_code, Import.objects.get().created) == (1, 2)
    assert "2 created, 0 updated, 0 unchanged, 1 rejected" in kept.stdout


def test_a_file_name_cannot_steer_the_terminal(db, table):
    result = run(table("task_id,context_tokens,passed\na,x,true\n", "\x1b]0;x\x07.csv"))
    assert "\\x1b]0;x\\x07.csv" in result.stderr


def test_a_dry_run_prints_records_and_touches_no_data_folder(tmp_path, table):
    install = Server(tmp_path / "data", "postgres://127.0.0.1:1/none")
    printed = install.run("import", table(), "--dry-run", "--set", "model=m").stdout
    records = [json.loads(line) for line in printed.splitlines()]
    assert [(each["task_id"], each["model"]) for each in records] == [("a", "m"), ("b", "m")]
    assert list(install.folder.iterdir()) == []


def test_importing_over_http_gives_the_same_attempts(server, table):
    sent = run(table(), "--url", server.url, "--key", server.key)
    assert f"Dashboard: {server.url}/p/default/" in sent.stdout
    assert "0 created, 0 updated, 2 unchanged" in server.run("import", table()).stdout
    refused = run(table(), "--url", server.url, "--key", "wrong")
    assert refused.exit_code == 1
    assert "401: This key is unknown" in refused.stderr


@pytest.mark.slow
def test_a_request_that_is_too_large_is_sent_in_parts_and_a_copy_is_known(tmp_path):
    long = Session("long")
    for _ in range(40):
        long.edit().run("pytest", "1 passed in 0.1s")
    short = Session("short").edit().run("pytest", "1 failed in 0.1s")
    with closing(Server(tmp_path / "data", ROTWATCH_MAX_REQUEST_BYTES="6000")) as server:
        server.key = server.run("key", "create", "default").stdout.strip()
        server.start()
        remote = ["--url", server.url, "--key", server.key, "--infer-outcomes"]
        result = run(long.save(tmp_path), short.save(tmp_path), *remote)
        assert result.exit_code == 1
        assert "default: 41 created" in result.stdout
        assert "long.jsonl: A thread was left out" in result.stderr
        assert "ROTWATCH_MAX_REQUEST_BYTES" in result.stderr
        assert (
            "default: 0 created, 0 updated" in run(short.copy("c").save(tmp_path), *remote).stdout
        )
        assert [each["run_id"] for each in server.get("threads")["results"]] == ["short"]


@pytest.mark.slow
def test_a_table_larger_than_any_request_is_known_again_over_http(tmp_path, table):
    rows = ["task_id,context_tokens,passed", *(f"t{n},8000,true" for n in range(400))]
    with closing(Server(tmp_path / "data", ROTWATCH_MAX_REQUEST_BYTES="6000")) as server:
        key = server.run("key", "create", "default", "--scope", "ingest").stdout.strip()
        remote = ["--url", server.start().url, "--key", key]
        assert "default: 400 created" in run(table("\n".join(rows)), *remote).stdout
        grown = table("\r\n".join([*rows, "new,1,false"]))
        assert "default: 1 created, 0 updated, 400 unchanged" in run(grown, *remote).stdout
        cut = table("\n".join(rows[:-5]))
        assert "removes 6 attempts" in run(cut, *remote).stderr
        assert "6 withdrawn" in run(cut, *remote, "--overlap", "replace").stdout
