"""Score the summariser on real failing logs.

    python -m benchmarks.log_summaries.score [--corpus FOLDER] [--misses]

A summary is right when it has at most ten lines and holds the first failing test's name and its
error line (of a very long line, the first 200 characters).
"""

import argparse
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from benchmarks.log_summaries.cases import Case, cases
from benchmarks.log_summaries.corpus import failing_logs, label
from benchmarks.log_summaries.record import load
from ingest.window.thread import estimate_tokens
from rotwatch.harness.logs.once import fingerprint
from rotwatch.harness.logs.summary import summarize_log


@dataclass
class Score:
    logs: int = 0
    right: int = 0
    raw_tokens: int = 0
    summary_tokens: int = 0

    def add(self, log: str, wanted: list[str], show_misses: bool) -> str:
        summary = summarize_log(log)
        right = len(summary.splitlines()) <= 10 and all(part in summary for part in wanted)
        self.logs += 1
        self.right += right
        self.raw_tokens += estimate_tokens(log)
        self.summary_tokens += estimate_tokens(summary)
        if show_misses and not right:
            print(f"--- wanted {wanted}\n{summary}\n")
        return summary

    def __str__(self) -> str:
        return (
            f"{self.right} of {self.logs} right ({self.right / self.logs:.1%}),"
            f" {self.raw_tokens:,} tokens to {self.summary_tokens:,}"
            f" ({1 - self.summary_tokens / self.raw_tokens:.0%} saved)"
        )


def with_ci_prefixes(log: str) -> str:
    lines = enumerate(log.splitlines())
    return "".join(f"test\tRun tests\t2026-03-02T10:00:00.{n:07}Z {line}\r\n" for n, line in lines)


def has_location(case: Case, summary: str) -> bool:
    for name, text in case.files.items():
        for number, line in enumerate(text.splitlines(), 1):
            if "HERE" in line:
                return bool(re.search(rf"{Path(name).name}(?::\[?|\(){number}\b", summary))
    return False


def score_recorded(show_misses: bool) -> None:
    plain, prefixed, located, same = Score(), Score(), 0, 0
    by_tool = defaultdict(list)
    recorded = load()
    for case in cases():
        log, again = recorded[case.name]
        wanted = [*filter(None, [case.test]), *case.errors]
        summary = plain.add(log, wanted, show_misses)
        prefixed.add(with_ci_prefixes(log), wanted, show_misses)
        located += has_location(case, summary)
        same += fingerprint(log) == fingerprint(again)
        by_tool[case.tool].append(fingerprint(log))
        if show_misses and not has_location(case, summary):
            print(f"--- no location: {case.name}")
        if show_misses and fingerprint(log) != fingerprint(again):
            print(f"--- re-run not recognised: {case.name}")
    pairs = [pair for prints in by_tool.values() for pair in itertools.combinations(prints, 2)]
    print(f"Recorded: {plain}")
    print(f"  behind CI prefixes: {prefixed.right} right")
    print(f"  the fault's file and line kept: {located}")
    print(f"  re-runs taken as the same log: {same}")
    print(f"  other faults taken as new: {sum(a != b for a, b in pairs)} of {len(pairs)} pairs")


def score_corpus(folder: Path, show_misses: bool) -> None:
    score, unlabelled = Score(), 0
    for log in failing_logs(folder):
        if wanted := label(log):
            score.add(log, list(wanted), show_misses)
        else:
            unlabelled += 1
    print(f"Corpus: {score}; {unlabelled} more could not be labelled")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="a folder of .tar.xz mini-swe-agent runs")
    parser.add_argument("--misses", action="store_true", help="print what was missed")
    arguments = parser.parse_args()
    score_recorded(arguments.misses)
    if arguments.corpus:
        score_corpus(arguments.corpus, arguments.misses)
