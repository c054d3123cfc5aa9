"""The kit against a real server."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rotwatch.harness import Budget, Client
from tests.support.harness import Agent
from tests.support.services import wait_for

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def live(make_server):
    with make_server() as made:
        yield made.start()


def stored(server, **filters):
    reply = server.api("GET", "attempts", params={"format": "jsonl", **filters})
    return [json.loads(line) for line in reply.iter_lines()]


def test_ten_thousand_attempts_across_a_server_kill_all_arrive_once(live, state):
    with Client(live.url, live.key, harness="killed") as client:
        ids = [client.record(f"task-{n}", context_tokens=n) for n in range(5_000)]
        wait_for(lambda: live.get("attempts", harness="killed", limit=1)["results"], "a batch")
        live.kill()
        ids += [client.record(f"task-{n}", context_tokens=n) for n in range(5_000, 10_000)]
        for attempt in ids[::5]:
            client.verdict(attempt, True)
        assert not client.flush(0.1)
        live.start()
        assert client.flush(120)
    records = stored(live, harness="killed")
    assert sorted(record["id"] for record in records) == sorted(ids)
    assert {record["id"] for record in records if record["passed"]} == set(ids[::5])
    assert not list(state.glob("*/refused.jsonl"))


def test_refused_records_are_kept_with_the_reason_and_the_rest_are_stored(live, state, caplog):
    with Client(live.url, live.key, harness="refusals") as client:
        client.record("good", context_tokens=1, modle="m")
        client.record("negative", id="n", context_tokens=-1)
        client.record("half a character \ud83d")
        client.verdict("unknown", True)
        client.record("also good")
        assert client.flush()
    assert sorted(r["task_id"] for r in stored(live, harness="refusals")) == ["also good", "good"]
    [file] = state.glob("*/refused.jsonl")
    negative, _, verdict = map(json.loads, file.read_text().splitlines())
    assert negative["record"]["context_tokens"] == -1
    assert negative["reason"].startswith("context_tokens: ")
    assert verdict["verdict"]["id"] == "unknown"
    assert f"The record 'n' was refused: {negative['reason']}" in caplog.text
    assert "modle" in caplog.text


def test_a_trial_counts_each_assigned_run_once_in_its_own_arm(live):
    live.post("trials", {"name": "t", "model": "tried", "restart_at": 30_000})
    arms = []
    with Client(live.url, live.key) as client:
        assert client.budget("tried", wait=60) == Budget(30_000, "set", 0.5, "t")
        for n in range(40):
            with client.run(f"task-{n}", model="tried", run_id=f"run-{n}") as run:
                agent = Agent(run)
                agent.turn(5_000, cost=1)
                run.verdict(False)
                if n < 30 and agent.turn(31_000, cost=1):
                    agent.restart()
                    agent.turn(6_000, cost=1)
                    run.verdict(True)
                arms.append(run.arm)
        assert client.flush()
    report = live.get("trials/t")
    assert (report["restart"]["runs"], report["restart"]["rate"]) == (arms.count("restart"), 1)
    assert (report["continue"]["runs"], report["continue"]["rate"]) == (arms.count("continue"), 0)
    assert arms.count(None) == 10


def test_the_example_takes_mini_swe_agent_through_all_three_remedies(live, tmp_path, state):
    environment = live.env | {
        "ROTWATCH_URL": live.url,
        "ROTWATCH_KEY": live.key,
        "ROTWATCH_STATE_DIR": str(state),
        "MSWEA_GLOBAL_CONFIG_DIR": str(tmp_path),
    }
    command = [sys.executable, DOCS / "examples/scripted_run.py"]
    shown = subprocess.check_output(command, env=environment, text=True)
    assert shown.count("Traceback (most recent call last)") == 1
    assert "[Same log as before, summarised]\nFAILED test_discount_is_a_percentage" in shown
    opening = shown.partition("An earlier thread")[2].partition("\n--- ")[0]
    assert "AssertionError: 190 != 180" in opening
    assert "return round(sum(prices) - discount)" in opening
    assert "Rounding the total changed nothing." in opening
    assert "- settings.py: your summary does not name it" in shown

    [record] = stored(live, model="scripted")
    assert (record["passed"], record["mode"], record["estimated"]) == (True, "restarted", True)
    assert record["context_tokens"] < 1_000
    assert record["total_tokens"] == record["peak_tokens"] + record["context_tokens"] > 32_000
    assert record["files_patched"] == ["cart.py"]
    assert record["tags"] == {"log_summary": "on", "scope_gate": "on"}


def test_the_manuals_examples_run(live, monkeypatch):
    monkeypatch.setenv("ROTWATCH_URL", live.url)
    monkeypatch.setenv("ROTWATCH_KEY", live.key)
    scope = {
        "response": {"model": "manual", "usage": {"prompt_tokens": 9_000}},
        "messages": [{"role": "user", "content": "Fix it."}],
        "prompt": [{"role": "user", "content": "Fix it."}],
        "patch": "--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-a\n+b\n",
        "ask_model": lambda prompt: "Tried rounding.",
        "run_tests": lambda patch: (True, "1 passed"),
    }
    scope["call_model"] = lambda messages: (scope["response"], scope["patch"], "Fixed.")
    for example in re.findall(r"```python\n(.*?)```", (DOCS / "harness-kit.md").read_text(), re.S):
        exec(example, scope)
        scope["client"].close()
    records = stored(live, task_id="cart-discount", min_tokens=9_000)
    assert [(record["context_tokens"], record["passed"]) for record in records] == [
        (9_000, True)
    ] * 2
