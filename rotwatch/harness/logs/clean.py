"""A log as a terminal would show it, without what a CI service puts before each line."""

import json
import re
from collections import Counter

# No reader needs more of a line, and the cut bounds the work of every pattern.
MAX_LINE = 2_000

_ESCAPES = re.compile(
    r"(?:\x1b|\ufffd|\^\[)\[[0-9;?]*[A-Za-z]"  # some log viewers replace the escape character
    r"|\x1b[\]_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b\([AB0]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]"
)
_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIX = re.compile(
    r"(?:[^\t]{1,200}\t[^\t]{1,200}\t)?"  # the job and step that `gh run view --log` adds
    r"\d{4}-\d\d-\d\dT[\d:.]+Z(?: \d\d[OE][ +]| |$)"  # GitHub, GitLab, Azure
    rf"|\[{_STAMP}\](?: |$)"  # Jenkins, Buildkite
    r"|\[\d\d:\d\d:\d\d(?:\.\d+)?\](?:[ WEi]?:\t? ?(?:\[Step \d+/\d+\])?)?(?: |$)"  # TeamCity
    r"|\d\d:\d\d:\d\d(?:\.\d+)?(?:  ?|$)"
    r"|#\d+ \d+\.\d+(?: |$)"  # BuildKit
    r"|##\[(?:error|warning|group|endgroup|section)\]"
    r"|INTERNALERROR> "
)
# These could be a log's own text, so they go only when most lines carry the same one.
_LABEL = re.compile(
    r"[\w.-]+[-_]\d+ +\|(?: |$)"  # Compose
    r"|[A-Za-z][\w.-]+ +\|(?: |$)"
    r"|[@\w./-]+[: ](?:test|build|lint|check)[\w:-]*:(?: |$)"  # Turborepo, pnpm
    r"|\[(?!INFO|ERROR|WARN|DEBUG)[\w ./@:-]{1,60}\](?: +\|)?(?: |$)"  # act, concurrently, Ant
)


def clean_lines(log: str, width: int | None = MAX_LINE) -> list[str]:
    lines: list[str] = []
    for line in _ESCAPES.sub("", log).split("\n" if "\n" in log.rstrip() else "\r"):
        line = line.rstrip("\r\n").rpartition("\r")[2]
        for _ in range(3):
            if not (prefix := _PREFIX.match(line)):
                break
            line = line[prefix.end() :]
        if line.startswith('{"Time":') and '"Action":' in line:
            lines += (each[:width] for each in _go_event_output(line))
        else:
            lines.append(line[:width].rstrip())
    return _without_label(lines)


def _go_event_output(line: str) -> list[str]:
    """What one event of `go test -json` printed."""
    try:
        return str(json.loads(line).get("Output", "")).splitlines()
    except (ValueError, RecursionError):
        return [line]


def _without_label(lines: list[str]) -> list[str]:
    labels = [match[0].rstrip() if (match := _LABEL.match(line)) else "" for line in lines]
    counts = Counter(filter(None, labels))
    if counts.total() < 3 or counts.total() * 2 < sum(map(bool, lines)):
        return lines
    # Parallel jobs interleave, so each one's lines are brought together.
    groups: dict[str, list[str]] = {}
    for label, line in zip(labels, lines, strict=True):
        groups.setdefault(label, []).append(line[len(label) + 1 :] if label else line)
    return [line for group in groups.values() for line in group]
