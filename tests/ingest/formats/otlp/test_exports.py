import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.formats.base import FormatError
from ingest.formats.otlp import recognises
from tests.support.otlp import RUNS, call, export, joined, protobuf, requests

SIGNALS = RUNS["a retry"][0]
REQUESTS = dict(requests(SIGNALS, {"service.name": "harness"}))
BINARY = [protobuf(kind, request) for kind, request in REQUESTS.items()]
TEXT = json.dumps(list(REQUESTS.values()))
SAVED = {
    "array": [TEXT.encode()],
    "lines": ["".join(json.dumps(request) + "\n" for request in REQUESTS.values()).encode()],
    "utf-16": [TEXT.encode("utf-16")],
    "snake case": [
        TEXT.replace("resourceSpans", "resource_spans").replace("traceId", "trace_id").encode()
    ],
    "protobuf": BINARY,
    "the Collector's protobuf": [b"".join(len(body).to_bytes(4) + body for body in BINARY)],
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_attempts(name):
    assert all(recognises(content, "saved") for content in SAVED[name])
    assert [row.values for row in export(*SAVED[name]).rows] == joined(SIGNALS)


@pytest.mark.parametrize(
    "head", [b'{"batches": [1]}', b"\n\n\ntask_id,passed\n", b'{"task_id": "a"}']
)
def test_other_files_are_left_alone(head):
    assert not recognises(head, "file.json")


def test_without_a_rule_a_run_is_pending_and_the_evaluations_are_named():
    document = export(TEXT.encode(), rule={})
    (row,) = document.rows
    assert (row.values["passed"], row.values["context_tokens"]) == (None, 200)
    assert "'tests'" in document.warnings[0]


@pytest.mark.parametrize("name", ["a retry", "one call on three spans"])
def test_importing_again_under_a_rule_completes_the_pending_attempt(name):
    [pending] = joined(RUNS[name][0], rule={})
    judged = joined(RUNS[name][0])[-1]
    assert (pending["id"], pending["passed"], judged["passed"]) == (judged["id"], None, True)


def test_the_window_limit_comes_from_the_catalogue():
    [record] = joined([call("c", "", 1, 900, {"gen_ai.response.model": "gpt-4o"})])
    assert record["window_limit"] == 128_000


@given(
    st.sampled_from(sorted(SAVED)), st.integers(0, 10_000), st.binary(max_size=3), st.integers(0, 9)
)
def test_damage_never_raises_anything_but_a_reason(name, position, inserted, removed):
    content = SAVED[name][0]
    position %= len(content)
    with suppress(FormatError):
        assert len(export(content[:position] + inserted + content[position + removed :]).rows) < 5


def test_real_exports_give_their_windows(samples):
    lines = [
        line for path in samples.glob("expected*.jsonl") for line in path.read_text().splitlines()
    ]
    cases = [case for case in map(json.loads, lines) if case.get("format") == "otlp"]
    binary = next(case for case in cases if "constructed" in case["file"])
    assert len(cases) >= 5
    for case in [*cases, binary | {"file": binary["file"].replace(".json", ".pb")}]:
        content = (samples / case["file"]).read_bytes()
        assert recognises(content[:65_536], case["file"])
        found = [
            (r.values["context_tokens"], r.values["peak_tokens"], r.values["model"])
            for r in export(content).rows
        ]
        expected = (case["last_window_tokens"], case["peak_window_tokens"], case["model"])
        assert found == ([expected] if case["calls"] else [])
