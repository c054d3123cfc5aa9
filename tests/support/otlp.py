"""Spans and log records in OTLP's JSON, from a few words each."""

import base64
import hashlib
import io
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ingest.formats.base import ReadOptions
from ingest.formats.otlp import OtlpExports

RULE = {"name": "tests", "pass_labels": ["pass"], "task_attribute": "task.id"}
START = 1_750_000_000


def hex_id(name, size=8):
    return hashlib.sha256(name.encode()).hexdigest()[: 2 * size] if name else ""


def nanoseconds(seconds):
    return str(int((START + seconds) * 1_000) * 1_000_000)


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(each) for each in value]}}
    kind = {bool: "bool", int: "int", float: "double", str: "string"}[type(value)]
    return {f"{kind}Value": str(value) if kind == "int" else value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in (attributes or {}).items()]


def span(name, parent="", start=0, end=None, attributes=None, trace="trace", **more):
    return {
        "traceId": hex_id(trace, 16),
        "spanId": hex_id(name),
        "parentSpanId": hex_id(parent),
        "name": name,
        "startTimeUnixNano": nanoseconds(start),
        "endTimeUnixNano": nanoseconds(start + 0.5 if end is None else end),
        "attributes": pairs(attributes),
        **more,
    }


def call(name, parent, start, tokens, attributes=None, **more):
    usage = {"gen_ai.usage.input_tokens": tokens, "gen_ai.request.model": "model-a"}
    return span(name, parent, start, attributes=usage | (attributes or {}), **more)


def fields(**values):
    return {f"rotwatch.{name}": value for name, value in values.items()}


def result(label, name="tests"):
    return {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.label": label}


def event(time, attributes):
    name = "gen_ai.evaluation.result"
    return {"name": name, "timeUnixNano": nanoseconds(time), "attributes": pairs(attributes)}


def log(parent, time, attributes, trace="trace", name="gen_ai.evaluation.result"):
    return {
        "traceId": hex_id(trace, 16),
        "spanId": hex_id(parent),
        "eventName": name,
        "timeUnixNano": nanoseconds(time),
        "attributes": pairs(attributes),
    }


def requests(signals, resource=None):
    """("traces" or "logs", request) for each kind among the signals."""
    resource = {"attributes": pairs(resource)}
    if spans := [each for each in signals if "name" in each]:
        yield (
            "traces",
            {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]},
        )
    if logs := [each for each in signals if "name" not in each]:
        yield (
            "logs",
            {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": logs}]}]},
        )


def protobuf(kind, request):
    def with_base64_ids(holder):
        for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
            holder[key] = base64.b64encode(bytes.fromhex(holder[key])).decode()
        return holder

    message = ExportTraceServiceRequest() if kind == "traces" else ExportLogsServiceRequest()
    converted = json.loads(json.dumps(request), object_hook=with_base64_ids)
    return ParseDict(converted, message).SerializeToString()


def send(api, signals, resource=None, binary=False):
    """The last reply."""
    for kind, request in requests(signals, resource):
        body, encoding = (protobuf(kind, request), "x-protobuf") if binary else (request, "json")
        reply = api.client.post(f"/v1/{kind}", body, f"application/{encoding}")
        assert reply.status_code == 200, reply.content
    return reply


def export(*files, rule=RULE):
    exports = OtlpExports(ReadOptions(evaluation=rule))
    for number, content in enumerate(files):
        exports.add(io.BytesIO(content), f"file{number}")
    return exports.document()


def joined(signals, resource=None, rule=RULE):
    """The records that these signals make."""
    files = [json.dumps(request).encode() for _, request in requests(signals, resource)]
    return [row.values for row in export(*files, rule=rule).rows]


def _runs():
    task = {"task.id": "a"}
    session = {"gen_ai.conversation.id": "c1"}
    agent = {"gen_ai.operation.name": "invoke_agent"}
    root = span("run", "", 0, 20, task)
    passes = span("run", "", 0, 20, task, events=[event(19, result("pass"))])
    yield (
        "one span",
        [span("s", attributes=fields(task_id="a", passed=True, context_tokens=9))],
        [("a", 9, True, 1)],
    )
    yield (
        "the last call before the verdict",
        [
            root,
            call("c1", "run", 1, 900),
            call("c2", "run", 2, 700),
            call("c3", "run", 5, 999),
            span("check", "run", 3, attributes=fields(passed=False)),
        ],
        [("a", 700, False, 1)],
    )
    yield (
        "one call on three spans",
        [
            passes,
            call("agent", "run", 1, 5_000, agent, end=9),
            call("c0", "agent", 1, 2_000),
            call("outer", "agent", 2, 3_000),
            call("middle", "outer", 2, 3_000),
            call("inner", "middle", 2, 3_000),
        ],
        [("a", 3_000, True, 1)],
    )
    yield (
        "an agent's sum is no window",
        [passes, call("agent", "run", 1, 5_000, agent)],
        [("a", None, True, 1)],
    )
    yield (
        "a retry",
        [
            root,
            call("c1", "run", 1, 100),
            log("run", 2, result("fail")),
            call("c2", "run", 3, 200),
            log("run", 4, result("pass")),
            log("run", 4, result("pass", "style")),
        ],
        [("a", 100, False, 1), ("a", 200, True, 2)],
    )
    yield (
        "retries that name their calls",
        [
            root,
            call("c1", "run", 1, 100, {"gen_ai.response.id": "r1"}),
            call("c2", "run", 3, 200, {"gen_ai.response.id": "r2"}),
            log("", 31, result("fail") | {"gen_ai.response.id": "r1"}, trace=""),
            log("", 30.5, result("pass") | {"gen_ai.response.id": "r2"}, trace=""),
        ],
        [("a", 100, False, 1), ("a", 200, True, 2)],
    )
    sample = fields(task_id="a", passed=True)
    yield (
        "samples of one span each",
        [
            span("batch", "", 0, 9),
            call("c1", "batch", 1, 100, sample),
            call("c2", "batch", 2, 200, sample),
        ],
        [("a", 100, True, 1), ("a", 200, True, 1)],
    )
    yield (
        "graded twice",
        [
            span("run", "", 0, 20, task, events=[event(2, result("fail"))]),
            call("c1", "run", 1, 100),
            log("run", 2, result("fail")),
            log("run", 9, result("pass")),
        ],
        [("a", 100, True, 1)],
    )
    yield (
        "samples side by side",
        [
            span("batch", "", 0, 30),
            span("one", "batch", 0, 9, task),
            span("two", "batch", 0, 9, task),
            call("c1", "one", 1, 100),
            call("c2", "two", 2, 200),
            log("one", 5, result("fail")),
            log("two", 6, result("pass")),
        ],
        [("a", 100, False, 1), ("a", 200, True, 1)],
    )
    yield (
        "a run without a call takes no neighbour's",
        [
            span("batch", "", 0, 30),
            call("c1", "one", 1, 100),
            span("one", "batch", 0, 4, events=[event(3, result("pass") | task)]),
            span("two", "batch", 5, 9, events=[event(8, result("fail") | {"task.id": "b"})]),
        ],
        [("a", 100, True, 1), ("b", None, False, 1)],
    )
    yield (
        "judges, tools and embeddings",
        [
            root,
            call("c1", "run", 1, 100),
            span("search", "run", 2, 3, {"gen_ai.operation.name": "execute_tool"}),
            call("c2", "search", 2, 7),
            call("c3", "run", 4, 8, {"gen_ai.operation.name": "embeddings"}),
            span("llm_judge", "run", 5, 8, events=[event(7, result("pass"))]),
            call("c4", "llm_judge", 6, 9),
        ],
        [("a", 100, True, 1)],
    )
    yield (
        "a run that is named like a judge",
        [
            span("evaluate", "", 0, 9, task, events=[event(8, result("pass"))]),
            call("c1", "evaluate", 1, 100),
        ],
        [("a", 100, True, 1)],
    )
    yield (
        "a conversation over several traces",
        [
            span("turn", "", 0, 2, session | task, trace="t1"),
            call("c1", "turn", 1, 100, trace="t1"),
            call("c2", "", 3, 200, session, trace="t2"),
            call("c3", "", 9, 300, session, trace="t3"),
            span("check", "", 5, attributes=session | fields(passed=True), trace="t4"),
        ],
        [("a", 200, True, 1)],
    )
    yield (
        "an OpenInference judge that links to its span",
        [
            span("run", "", 0, 5, {"metadata": '{"task.id": "x"}', "task.id": "a"}),
            span("c1", "run", 1, attributes={"llm.token_count.prompt": 100}),
            span(
                "review",
                "",
                50,
                60,
                {
                    "openinference.span.kind": "EVALUATOR",
                    "evaluations.0.evaluation.name": "tests",
                    "evaluations.0.evaluation.label": "PASS",
                },
                trace="later",
                links=[{"traceId": hex_id("trace", 16), "spanId": hex_id("run")}],
            ),
            call("c2", "review", 51, 9, trace="later"),
        ],
        [("a", 100, True, 1)],
    )
    yield (
        "a record and its evaluation are one attempt",
        [
            span("run", "", 0, 9, fields(id="mine", task_id="a", context_tokens=5)),
            log("run", 3, result("pass") | task),
        ],
        [("a", 5, True, 1)],
    )
    yield (
        "a record's own verdict stands",
        [
            span("run", "", 0, 9, fields(task_id="a", context_tokens=5, passed=False)),
            log("run", 3, result("pass") | task),
        ],
        [("a", 5, False, 1)],
    )
    yield (
        "spans that share an id",
        [
            span(
                "s",
                "",
                number,
                attributes=fields(id="x", task_id="a", context_tokens=number, passed=number == 2),
                trace=f"t{number}",
            )
            for number in (1, 2)
        ],
        [("a", 2, True, 1)],
    )
    counts = {
        "session.id": "s",
        "input_tokens": 3,
        "cache_read_tokens": 90,
        "cache_creation_tokens": 7,
    }
    yield (
        "Claude Code's events",
        [
            log("", 1, counts, trace="", name="claude_code.api_request"),
            log(
                "",
                2,
                counts | {"input_tokens": 1, "query_source": "compact"},
                trace="",
                name="claude_code.api_request",
            ),
            span("check", "", 5, attributes={"session.id": "s"} | fields(task_id="a", passed=True)),
        ],
        [("a", 100, True, 1)],
    )


# Name -> the signals, and (task, window, passed, patch number) of each attempt that they make.
RUNS = {name: (signals, expected) for name, signals, expected in _runs()}


def outline(records):
    return [
        (r["task_id"], r["context_tokens"], r["passed"], r.get("patch_number", 1)) for r in records
    ]
