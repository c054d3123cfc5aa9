"""A log cut down to its first failure."""

import re
from collections.abc import Sequence

from rotwatch.harness.logs.builds import notable_lines, read_compiler
from rotwatch.harness.logs.clean import clean_lines
from rotwatch.harness.logs.failure import Failure
from rotwatch.harness.logs.java import read_junit
from rotwatch.harness.logs.javascript import read_jest, read_mocha, read_tap, read_vitest
from rotwatch.harness.logs.native import read_cargo, read_go
from rotwatch.harness.logs.python import read_pytest, read_traceback, read_unittest

MAX_LINES = 10
MAX_WIDTH = 400
OTHERS_NAMED = 3

# A failing test outranks a compiler error, which tests also print; a bare traceback comes last.
_READERS = (
    (
        read_pytest,
        read_unittest,
        read_jest,
        read_vitest,
        read_mocha,
        read_tap,
        read_go,
        read_cargo,
        read_junit,
    ),
    (read_compiler,),
    (read_traceback,),
)
_TALLY = re.compile(
    r"(?:=+ )?(\d+ (?:failed|passed|errors?)\b.* in [\d.]+ ?s)"
    r"|(FAILED \(.*\))$"
    r"| *(Tests:? +\d+ failed.*)"
    r"|(test result: FAILED.*? failed)"
    r"|(?:\[ERROR\] )?(Tests run: \d+, +Failures: \d+(?:, Errors: \d+, Skipped: \d+)?)$"
)


def summarize_log(log: str) -> str:
    """At most ten lines: the first failing test, its error and its location."""
    return "\n".join(summary_lines(log, MAX_LINES))


def summary_lines(log: str, limit: int) -> list[str]:
    lines = clean_lines(log)
    failure = first_failure(lines)
    chosen = _describe(failure, lines, limit) if failure else notable_lines(lines, limit)
    return [clip(line, MAX_WIDTH) for line in chosen]


def first_failure(lines: Sequence[str]) -> Failure | None:
    for readers in _READERS:
        if found := [failure for read in readers if (failure := read(lines))]:
            # A line that only resembles another tool's heading has no error under it.
            return min(found, key=lambda failure: (not failure.error, failure.position))
    return None


def clip(text: str, width: int) -> str:
    """`text` on one line of at most `width` characters."""
    text = " ".join(text.splitlines())
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _describe(failure: Failure, lines: Sequence[str], limit: int) -> list[str]:
    head = [f"FAILED {failure.test.removeprefix('ERROR ')}"] if failure.test else []
    tail = [f"at {location}" for location in failure.locations[:2]]
    if others := list(dict.fromkeys(failure.others)):
        named = "; ".join(clip(other.rpartition(".py::")[2], 80) for other in others[:OTHERS_NAMED])
        more = f"; and {len(others) - OTHERS_NAMED} more" if len(others) > OTHERS_NAMED else ""
        tail.append(f"Also failing: {named}{more}")
    error = failure.error or notable_lines(lines, 4)
    summary = [*head, *error[: min(6, limit - len(head) - len(tail))], *tail]
    tally = next((match for line in reversed(lines) if (match := _TALLY.match(line))), None)
    if tally and len(summary) < limit:
        summary.append(" ".join(next(filter(None, tally.groups())).split()))
    return summary
