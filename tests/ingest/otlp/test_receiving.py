import random
from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.formats.otlp.rule import Rule
from ingest.models import Project
from ingest.otlp import waiting
from ingest.otlp.models import Link, Trace
from ingest.otlp.receiving import set_rule
from ingest.otlp.waiting import expire_traces
from tests.support.api import Api
from tests.support.otlp import RULE, RUNS, call, fields, log, outline, result, send, span


def new_api(slug):
    return Api(Project.objects.create(slug=slug, evaluation=RULE))


def stored(api):
    return sorted(
        api.get("attempts").json()["results"], key=lambda each: (each["occurred_at"], each["id"])
    )


def states(project):
    return sorted(project.traces.values_list("state", flat=True))


@pytest.mark.parametrize("name", RUNS)
def test_shuffled_and_repeated_deliveries_give_the_same_attempts(db, name):
    signals, expected = RUNS[name]
    whole = new_api("whole")
    send(whole, signals)
    assert outline(stored(whole)) == expected
    shuffle = random.Random(name)
    orders = [signals, signals[::-1], shuffle.sample(signals * 2, 2 * len(signals))]
    for number, order in enumerate(orders):
        api = new_api(f"order{number}")
        for signal in order:
            send(api, [signal], binary=number == 1)
        assert stored(api) == stored(whole)
        assert states(api.project) == states(whole.project)


def test_a_rule_applies_to_what_waits_and_another_rule_deletes_nothing(api):
    signals, expected = RUNS["a retry"]
    send(api, signals)
    assert (stored(api), states(api.project)) == ([], ["no_rule"])
    assert set_rule(api.project, Rule.of(RULE)).created == 2
    assert (outline(stored(api)), states(api.project)) == (expected, ["stored"])
    set_rule(api.project, Rule("other", ("pass",)))
    send(api, signals)
    assert outline(stored(api)) == expected


def test_no_text_is_kept(api):
    secret = "the password is hunter2"
    texts = {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": secret,
        "input.value": secret,
        "task.description": secret,
    }
    send(
        api,
        [
            call("c", "run", 1, 50, texts),
            log("run", 2, result("pass") | {"gen_ai.evaluation.explanation": secret}),
        ],
    )
    held = bytes(Trace.objects.get().held)
    assert b"composition" in held
    assert b"hunter2" not in held


def test_a_conversation_expires_as_one_and_its_attempts_stay(api):
    session = {"session.id": "s"}
    send(api, [call("c", "", 1, 50, session, trace="early"), call("c", "", 1, 60, trace="other")])
    Trace.objects.update(expires_at=timezone.now() + timedelta(days=1))
    send(api, [span("check", "", 5, attributes=session | fields(task_id="a", passed=True))])
    assert expire_traces() == 0
    assert expire_traces(timezone.now() + timedelta(days=6, hours=23)) == 1
    assert expire_traces(timezone.now() + timedelta(days=7, hours=1)) == 2
    assert not Link.objects.exists()
    assert outline(stored(api)) == [("a", 50, True, 1)]


def test_projects_do_not_share_traces(api):
    other = new_api("other")
    send(other, [call("c", "run", 1, 50, {"session.id": "s"})])
    send(api, [span("run", "", 0, 9, {"session.id": "s"} | fields(task_id="a", passed=True))])
    assert outline(stored(api)) == [("a", None, True, 1)]
    other.project.delete()
    assert Trace.objects.count() == Link.objects.count() == 1


def test_a_deleted_attempt_returns_only_when_it_is_sent_again(api):
    record = span("s", "run", attributes=fields(id="x", task_id="a", passed=True, context_tokens=9))
    send(api, [record])
    api.delete("attempts/x")
    send(api, [span("run")])
    assert stored(api) == []
    send(api, [record])
    assert len(stored(api)) == 1


def test_a_bad_span_does_not_displace_a_good_one_with_its_id(api):
    record = fields(id="x", task_id="a", passed=True, context_tokens=9)
    send(api, [span("good", attributes=record)])
    reply = send(api, [span("bad", "", 5, attributes=record | fields(context_tokens=-1))])
    assert reply.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert outline(stored(api)) == [("a", 9, True, 1)]


def test_a_session_id_that_never_changes_stops_joining(api, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_LINKED_TRACES", 2)
    replies = [send(api, [call("c", "", 1, 5, {"session.id": "s"}, trace=name)]) for name in "abca"]
    assert ["own" in reply.content.decode() for reply in replies] == [False, False, True, False]
    assert Link.objects.count() == 2


def test_a_trace_has_a_limit(api, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_SPANS", 2)
    send(api, [span("a"), span("b")])
    assert send(api, [span("c")]).json()["partialSuccess"]["rejectedSpans"] == "1"


def test_a_verdict_is_taken_back_from_the_wrong_record(db):
    api = new_api("acme")
    send(api, [span("run", "", 0, 9, fields(id="run", task_id="a", context_tokens=5))])
    send(api, [span("step", "run", 1, 5), log("step", 3, result("pass"))])
    assert outline(stored(api)) == [("a", 5, True, 1)]
    send(api, [span("step", "run", 1, 5, fields(context_tokens=6))])
    assert outline(stored(api)) == [("a", 6, True, 1), ("a", 5, None, 1)]
