"""Takes signals in and keeps the stored attempts in step with them.

A delivery is one transaction under the project's lock, and safe to repeat.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
from django.utils import timezone

from ingest.chunks import chunked
from ingest.formats.otlp.facts import Fact
from ingest.formats.otlp.joining import Claim, join, standing
from ingest.formats.otlp.reasons import Reason, explain, problem_text
from ingest.formats.otlp.reducing import Reducer
from ingest.formats.otlp.rule import Rule
from ingest.formats.otlp.signals import Signal
from ingest.formats.otlp.tree import Tree, place_of
from ingest.formats.window_limits import window_limit
from ingest.limits import LimitError, current_limits
from ingest.metrics import count_attempts
from ingest.models import Project
from ingest.otlp import sql
from ingest.otlp.models import Receiver, Trace
from ingest.otlp.waiting import MOST_LINKED_TRACES, MOST_SPANS, Batch, trace_id
from ingest.record import Attempt
from ingest.record.receipts import Stored
from ingest.record.validation import validate
from ingest.storage import table
from ingest.storage.removal import delete_attempts
from ingest.storage.store import store

_MOST_MESSAGES = 5
# The first letter of a stored attempt's digest.
_PENDING, _JUDGED = "p", "j"
_TRACES_A_TRANSACTION = 200
_encode = msgspec.json.Encoder(order="deterministic").encode


@dataclass
class Receipt:
    rejected: int = 0
    messages: list[str] = field(default_factory=list)

    def reject(self, count: int, message: str) -> None:
        self.rejected += count
        if count and len(self.messages) < _MOST_MESSAGES:
            self.messages.append(message)

    @property
    def message(self) -> str:
        return " ".join(self.messages)


class Joined:
    """A batch's attempts, and for each of its traces how far it has come."""

    def __init__(self, batch: Batch, rule: Rule) -> None:
        self._batch, self._rule = batch, rule
        self.tree = Tree(batch.facts(), rule)
        self.claims: dict[str, list[Claim]] = defaultdict(list)
        valid: dict[Claim, Attempt] = {}
        self._used: set[str] = set()
        limits, zone = current_limits(), batch.project.zone
        conversations = set()
        for claim in join(self.tree, rule):
            self.claims[claim.fact.trace].append(claim)
            if claim.problems:
                continue
            # The task may yet arrive on another span, but other faults are worth telling now.
            checked = validate({"task_id": "?"} | claim.values, limits, zone)
            if isinstance(checked, list):
                claim.problems = checked
            elif claim.task is not None:
                if checked.window_limit is None:
                    peak = checked.peak_tokens or checked.context_tokens
                    checked.window_limit = window_limit(
                        checked.model, peak, batch.project.window_limits
                    )
                valid[claim] = checked
                if claim.found:
                    self._used.add(claim.found.call.fact.trace)
                    conversations.add(claim.conversation)
        self.attempts = [(claim, valid[claim]) for claim in standing(valid)]
        if conversations := conversations - {None}:
            self._used |= {c.fact.trace for c in self.tree.calls if c.conversation in conversations}

    def reason(self, trace: str) -> Reason:
        facts, claims = self._batch.held[trace].facts, self.claims.get(trace, ())
        return explain(facts, claims, self._rule, trace in self._used)


def receive(project: Project, signals: Iterable[Signal]) -> Receipt:
    limits = current_limits()
    reducer = Reducer(Rule.of(project.evaluation), limits)
    receipt = Receipt()
    facts = []
    spans = log_records = without_ids = 0
    for signal in signals:
        spans += signal.is_span
        log_records += not signal.is_span
        if spans + log_records > limits.max_request_records:
            limit = limits.cite("max_request_records")
            raise LimitError(f"The request has more spans or log records than {limit}.")
        if signal.is_span and not (signal.trace and signal.span):
            without_ids += 1
        elif fact := reducer.fact(signal):
            facts.append(fact)
    if not spans + log_records:
        return receipt
    receipt.reject(without_ids, "A span needs a trace id of 16 bytes and a span id of 8.")
    with table.locked(project) as revision:
        # The rule may have changed since the key was looked up.
        project.refresh_from_db(fields=["evaluation"])
        batch = Batch(project, {fact.trace for fact in facts}, facts)
        joined = Joined(batch, Rule.of(project.evaluation))
        stored = _write(batch, joined, facts, revision)
        _report(batch, joined, facts, receipt)
        receipt.messages += reducer.warnings
        sql.count_signals(project.pk, spans, log_records, timezone.now())
        if receipt.messages:
            note_complaint(project, receipt.message)
    count_attempts(stored, receipt.rejected)
    return receipt


def set_rule(project: Project, rule: Rule) -> Stored:
    """Saves the rule and applies it to the evaluations that are still held."""
    with table.locked(project):
        project.evaluation = rule.setting()
        project.save(update_fields=["evaluation"])
    total = Stored()
    rows = Trace.objects.filter(project=project, has_evaluations=True)
    for chunk in chunked(rows.values_list("pk", flat=True), _TRACES_A_TRANSACTION):
        with table.locked(project) as revision:
            batch = Batch(project, set(map(trace_id, chunk)))
            stored = _write(batch, Joined(batch, rule), (), revision)
        total.created += stored.created
        total.updated += stored.updated
    return total


def note_complaint(project: Project, message: str) -> None:
    """Exporters log what they are told, if at all, where nobody looks."""
    complaint = {"complaint": message.replace("\0", "")[:2_000], "complained_at": timezone.now()}
    Receiver.objects.update_or_create(project=project, defaults=complaint)


def _write(batch: Batch, joined: Joined, arrived: Sequence[Fact], revision: int) -> Stored:
    places = set(map(place_of, arrived))
    current: dict[str, dict[str, str]] = defaultdict(dict)
    news = []
    for claim, attempt in joined.attempts:
        key, trace = str(attempt.id), claim.fact.trace
        mark = hashlib.sha256(_encode(attempt)).hexdigest()[:12]
        current[trace][key] = mark = (_PENDING if attempt.passed is None else _JUDGED) + mark
        # An attempt that someone has deleted comes back only if it changes or is sent again.
        if batch.held[trace].attempts.get(key) != mark or place_of(claim.fact) in places:
            news.append(attempt)
    # A new rule deletes nothing.
    if arrived:
        _retract(batch, current.values())
    changed = {trace for trace, held in batch.held.items() if held.attempts != current[trace]}
    for trace in changed:
        batch.held[trace].attempts = current[trace]
    states = {trace: joined.reason(trace).state.value for trace in batch.held}
    batch.save(states, changed, {trace for trace, _ in places})
    return store(batch.project, news, revision=revision)


def _retract(batch: Batch, current: Iterable[dict[str, str]]) -> None:
    """A late span can show that two verdicts were one, or that a verdict was another patch's.

    Storing never erases a verdict, so an attempt that loses its own is deleted and made again.
    """
    now = {key: mark for marks in current for key, mark in marks.items()}
    stale = [
        key
        for held in batch.held.values()
        for key, mark in held.attempts.items()
        if key not in now or (mark[0], now[key][0]) == (_JUDGED, _PENDING)
    ]
    for chunk in chunked(stale):
        rows = batch.project.attempts.filter(key__in=chunk)
        delete_attempts(batch.project, list(rows.values_list("pk", flat=True)), logged=False)


def _report(batch: Batch, joined: Joined, arrived: Sequence[Fact], receipt: Receipt) -> None:
    places = set(map(place_of, arrived))
    for trace in batch.overflowing:
        count = sum(fact.trace == trace for fact in arrived)
        receipt.reject(count, f"Trace {trace} has more than {MOST_SPANS:,} spans.")
    for claims in joined.claims.values():
        for claim in claims:
            fact = claim.fact
            # A root outside any conversation has no other span to wait for.
            alone = not (claim.evaluation or fact.parent or claim.conversation)
            if (claim.problems or (alone and claim.task is None)) and place_of(fact) in places:
                places.remove(place_of(fact))
                why = problem_text(claim) or "task_id: Required. Set rotwatch.task_id."
                what = f"Span {fact.key}" if fact.is_span else "A log record"
                receipt.reject(1, f"{what} in trace {fact.trace}: {why}")
    if batch.crowded:
        receipt.messages.append(
            f"A conversation or response id is shared by {MOST_LINKED_TRACES:,} traces, and joins"
            " no more. Give each run its own."
        )
