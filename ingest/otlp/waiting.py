"""Traces in the database: loading those that belong together, saving them and expiring them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import TypeVar

import msgspec
from django.utils import timezone

from ingest import table
from ingest.formats.otlp.facts import Fact, digest, links
from ingest.models import Project
from ingest.otlp.models import Link, Trace

KEPT_FOR = timedelta(days=7)
MOST_SPANS = 200_000
MOST_LINKED_TRACES = 1_000
_CHUNK = 900

Item = TypeVar("Item")


class Held(msgspec.Struct, omit_defaults=True):
    facts: list[Fact] = []
    # Id -> digest of each attempt that this trace has stored.
    attempts: dict[str, str] = {}


_decode = msgspec.json.Decoder(Held).decode


def chunked(items: Iterable[Item], size: int = _CHUNK) -> Iterator[list[Item]]:
    items = list(items)
    return (items[start : start + size] for start in range(0, len(items), size))


def trace_id(row_id: str) -> str:
    return row_id.partition(":")[2]


class Batch:
    """Some traces of a project, with every other trace that bears on their attempts."""

    def __init__(self, project: Project, traces: Collection[str], arrived: Iterable[Fact] = ()):
        self.project = project
        self.rows: dict[str, Trace] = {}
        self.held: dict[str, Held] = {}
        self.overflowing: set[str] = set()
        self.crowded = False
        self._new_links: list[Link] = []
        self._load(traces)
        self._merge(arrived)
        followed: set[str] = set()
        while traces:
            traces = self._linked(traces, followed) - self.held.keys()
            self._load(traces)

    def facts(self) -> Iterator[Fact]:
        return chain.from_iterable(held.facts for held in self.held.values())

    def _row_id(self, trace: str) -> str:
        return f"{self.project.pk}:{trace}"

    def _load(self, traces: Collection[str]) -> None:
        for chunk in chunked(map(self._row_id, traces)):
            for row in Trace.objects.filter(pk__in=chunk):
                self.rows[trace_id(row.pk)] = row
                self.held[trace_id(row.pk)] = _decode(row.held)
        for trace in traces:
            self.held.setdefault(trace, Held())

    def _merge(self, arrived: Iterable[Fact]) -> None:
        by_trace = defaultdict(list)
        for fact in arrived:
            by_trace[fact.trace].append(fact)
        for trace, facts in by_trace.items():
            held = self.held[trace]
            merged = {fact.key: fact for fact in (*held.facts, *facts)}
            if len(merged) > MOST_SPANS:
                self.overflowing.add(trace)
            else:
                held.facts = list(merged.values())

    def _linked(self, traces: Collection[str], followed: set[str]) -> set[str]:
        found: set[str] = set()
        holders: dict[str, set[str]] = defaultdict(set)
        for trace in traces:
            facts = self.held[trace].facts
            for key in set().union(*map(links, facts)):
                holders[digest((self.project.pk, key))].add(trace)
            found.update(e.target[0] for fact in facts for e in fact.evaluations if e.target)
        judges = {digest((self.project.pk, f"trace {trace}")) for trace in traces}
        members: dict[str, set[str]] = defaultdict(set)
        for chunk in chunked((holders.keys() | judges) - followed):
            for key, row_id in Link.objects.filter(key__in=chunk).values_list("key", "trace_id"):
                members[key].add(trace_id(row_id))
        for key in (holders.keys() | members.keys()) - followed:
            ours, theirs = holders[key], members[key]
            # A session id that never changes would otherwise make each request load everything.
            if len(theirs) >= MOST_LINKED_TRACES and key not in judges and not ours <= theirs:
                self.crowded = True
                if ours.isdisjoint(theirs):
                    continue
            else:
                self._new_links += [
                    Link(project_id=self.project.pk, key=key, trace_id=self._row_id(trace))
                    for trace in ours - theirs
                ]
            found |= theirs
            followed.add(key)
        return found

    def save(self, states: dict[str, str], changed: set[str], arrived: set[str]) -> None:
        """Traces that belong together get one expiry time, so that none outlives the others."""
        now = timezone.now()
        expires_at = (now + KEPT_FOR + timedelta(hours=1)).replace(
            minute=0, second=0, microsecond=0
        )
        written, touched = [], []
        for trace, held in self.held.items():
            row = self.rows.get(trace)
            if not held.facts:
                continue
            if row and trace not in changed and trace not in arrived and row.state == states[trace]:
                if arrived and row.expires_at != expires_at:
                    touched.append(row.pk)
                continue
            written.append(
                Trace(
                    id=self._row_id(trace),
                    project_id=self.project.pk,
                    held=msgspec.json.encode(held),
                    state=states[trace],
                    has_evaluations=any(fact.evaluations for fact in held.facts),
                    received_at=row.received_at if row and trace not in arrived else now,
                    expires_at=row.expires_at if row and not arrived else expires_at,
                )
            )
        Trace.objects.bulk_create(
            written,
            batch_size=_CHUNK,
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=["held", "state", "has_evaluations", "received_at", "expires_at"],
        )
        Link.objects.bulk_create(self._new_links, batch_size=_CHUNK, ignore_conflicts=True)
        for chunk in chunked(touched):
            Trace.objects.filter(pk__in=chunk).update(expires_at=expires_at)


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
