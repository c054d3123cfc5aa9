"""Traces in the database: loading those that belong together, saving them and expiring them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain

import msgspec
from django.utils import timezone

from ingest.chunks import chunked
from ingest.formats.otlp.facts import Fact, digest, links
from ingest.models import Project
from ingest.otlp import sql
from ingest.otlp.models import Link, Trace
from ingest.storage import table

KEPT_FOR = timedelta(days=7)
MOST_SPANS = 100_000
MOST_LINKED_TRACES = 1_000
_CHUNK = 900


class Held(msgspec.Struct, omit_defaults=True):
    facts: list[Fact] = []
    # Id -> digest of each attempt that this trace has stored.
    attempts: dict[str, str] = {}


_decode = msgspec.json.Decoder(Held).decode


def trace_id(row_id: str) -> str:
    return row_id.partition(":")[2]


class Batch:
    """Some traces of a project, with every other trace that bears on their attempts."""

    def __init__(self, project: Project, traces: Collection[str], arrived: Iterable[Fact] = ()):
        self.project = project
        self._prefix = f"{project.pk}:"
        self._states: dict[str, str] = {}
        self.held: dict[str, Held] = {}
        self.overflowing: set[str] = set()
        self.crowded = False
        self._new_links: list[tuple[str, str]] = []
        self._load(traces)
        self._merge(arrived)
        followed: set[str] = set()
        while traces:
            traces = self._linked(traces, followed) - self.held.keys()
            self._load(traces)

    def facts(self) -> Iterator[Fact]:
        return chain.from_iterable(held.facts for held in self.held.values())

    def _row_id(self, trace: str) -> str:
        return self._prefix + trace

    def _load(self, traces: Collection[str]) -> None:
        for row in sql.traces_by_id([self._row_id(trace) for trace in traces]):
            self._states[trace_id(row.id)] = row.state
            self.held[trace_id(row.id)] = _decode(row.held)
        for trace in traces:
            self.held.setdefault(trace, Held())

    def _merge(self, arrived: Iterable[Fact]) -> None:
        by_trace: dict[str, dict[str, Fact]] = defaultdict(dict)
        for fact in arrived:
            by_trace[fact.trace][fact.key] = fact
        for trace, merged in by_trace.items():
            held = self.held[trace]
            if held.facts:
                merged = {fact.key: fact for fact in held.facts} | merged
            if len(merged) > MOST_SPANS:
                self.overflowing.add(trace)
            else:
                held.facts = list(merged.values())

    def _linked(self, traces: Collection[str], followed: set[str]) -> set[str]:
        found: set[str] = set()
        holders: dict[str, set[str]] = defaultdict(set)
        for trace in traces:
            keys: set[str] = set()
            for fact in self.held[trace].facts:
                keys |= links(fact)
                for evaluation in fact.evaluations:
                    if evaluation.target:
                        holders[self._row_id(evaluation.target[0])].add(trace)
                        found.add(evaluation.target[0])
            for key in keys:
                holders[digest((self.project.pk, key))].add(trace)
        # A judge's trace is filed under the id of the trace that it judges.
        judged = set(map(self._row_id, traces))
        members: dict[str, set[str]] = defaultdict(set)
        for key, row_id in sql.links_by_key((holders.keys() | judged) - followed):
            members[key].add(trace_id(row_id))
        for key in (holders.keys() | members.keys()) - followed:
            ours, theirs = holders[key], members[key]
            # A session id that never changes would otherwise make each request load everything.
            if len(theirs) >= MOST_LINKED_TRACES and not ours <= theirs:
                self.crowded = True
                if ours.isdisjoint(theirs):
                    continue
            else:
                self._new_links += [(key, self._row_id(trace)) for trace in ours - theirs]
            found |= theirs
            followed.add(key)
        return found

    def save(self, states: dict[str, str], changed: set[str], arrived: set[str]) -> None:
        """Traces that belong together get one expiry time, so that none outlives the others."""
        now = timezone.now()
        expires_at = (now + KEPT_FOR + timedelta(hours=1)).replace(
            minute=0, second=0, microsecond=0
        )
        sql.put_traces(
            self.project.pk,
            [self._row(t, states[t]) for t in arrived if self.held[t].facts],
            set(map(self._row_id, self._states)),
            now,
            expires_at,
        )
        sql.add_links(self.project.pk, self._new_links)
        others = self._states.keys() - arrived
        for trace in others:
            if trace in changed or states[trace] != self._states[trace]:
                row = self._row(trace, states[trace])
                Trace.objects.filter(pk=row.id).update(held=row.held, state=row.state)
        for chunk in chunked(map(self._row_id, others if arrived else ())):
            Trace.objects.filter(pk__in=chunk).exclude(expires_at=expires_at).update(
                expires_at=expires_at
            )

    def _row(self, trace: str, state: str) -> sql.TraceRow:
        held = self.held[trace]
        evaluated = any(fact.evaluations for fact in held.facts)
        return sql.TraceRow(self._row_id(trace), msgspec.json.encode(held), state, evaluated)


def expire_traces(now: datetime | None = None) -> int:
    """Forgets traces that nothing has joined for `KEPT_FOR`. Their attempts stay."""
    expired = Trace.objects.filter(expires_at__lte=now or timezone.now())
    removed = 0
    for project in Project.objects.filter(pk__in=expired.values("project_id")):
        while True:
            with table.locked(project):
                chunk = list(expired.filter(project=project).values_list("pk", flat=True)[:_CHUNK])
                Link.objects.filter(trace_id__in=chunk).delete()
                removed += Trace.objects.filter(pk__in=chunk).delete()[0]
            if len(chunk) < _CHUNK:
                break
    return removed
