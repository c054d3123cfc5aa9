"""go test, cargo test and cargo nextest."""

import re
from collections.abc import Sequence

from rotwatch.harness.logs.failure import Failure, essentials, find_all, own_ends, until

_GO_FAIL = re.compile(r" *--- FAIL: (\S+)")
_GO_TURN = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)")
_GO_END = re.compile(r" *--- (?:FAIL|PASS|SKIP): |=== [A-Z]+ |(?:FAIL|PASS|ok)(?:\s|$)")
_GO_MESSAGE = re.compile(r"\s+(\S+\.go:\d+):(?: (.*))?$")
_GO_PANIC = re.compile(r"panic: |fatal error: ")
_GO_FRAME = re.compile(r"\t(\S+\.go:\d+)")
_GO_TEST_FRAME = re.compile(r"(?:\S+\.|\t\t)(Test\w+) ?\(")
_TESTIFY_NOISE = re.compile(r"\s*(?:Error Trace:|Test:|Diff:|--- Expected|\+\+\+ Actual|@@ )")

_CARGO_FAIL = re.compile(
    r"test (.+) \.\.\. FAILED$|(\S+) --- FAILED$|---- (.+) stdout ----$"
    r"| +FAIL \[[^\]]*\] (?:\(.*?\) )?\S+ (\S+)$"
)
_CARGO_PANIC = re.compile(r"\s*thread '(.+?)' (?:\(\d+\) )?panicked at (.*)")
_CARGO_END = re.compile(
    r"---- .+ ----$|failures:$|FAILED$|test .* \.\.\. |test result:|\s*stack backtrace:"
    r"|\s*note: run with `RUST_BACKTRACE"
)


def read_go(lines: Sequence[str]) -> Failure | None:
    heads = find_all(_GO_FAIL, lines)
    panics = find_all(_GO_PANIC, lines)
    if not heads:
        return _go_panic(lines, panics[0][0], None) if panics else None
    names = list(dict.fromkeys(match[1] for _, match in heads))
    parents = {name[:cut] for name in names for cut, mark in enumerate(name) if mark == "/"}
    name, *others = [name for name in names if name not in parents]
    start = next(index for index, match in heads if match[1] == name)
    output = [
        line
        for index, turn in find_all(_GO_TURN, lines)
        if turn[1] == name
        for line in until(_GO_END, lines, index + 1)
    ]
    after = until(_GO_END, lines, start + 1)
    if panicked := find_all(_GO_PANIC, after):
        failure = _go_panic(lines, start + 1 + panicked[0][0], name)
        return failure and Failure(start, name, failure.error, failure.locations, others)
    output += after
    messages = find_all(_GO_MESSAGE, output)
    if not messages:
        return Failure(start, name, essentials(output), [], others)
    # t.Log and t.Error print alike. testify marks its own; otherwise errors tend to come last.
    traces = [at for at, _ in messages if "Error Trace:" in "".join(output[at + 1 : at + 2])]
    shown = output[traces[0] if traces else messages[-4:][0][0] :]
    error = essentials(" ".join(line.split()) for line in shown if not _TESTIFY_NOISE.match(line))
    return Failure(start, name, error, [], others)


def _go_panic(lines: Sequence[str], start: int, name: str | None) -> Failure | None:
    trace = lines[start:]
    frames = [match[1] for _, match in find_all(_GO_FRAME, trace)]
    if not frames:
        return None
    if name is None and (tests := find_all(_GO_TEST_FRAME, trace)):
        name = tests[0][1][1]
    own = [frame for frame in reversed(frames) if not frame.startswith("_testmain")]
    return Failure(start, name, [lines[start]], own_ends(own))


def read_cargo(lines: Sequence[str]) -> Failure | None:
    successes = lines.index("successes:") if "successes:" in lines else len(lines)
    failures = lines.index("failures:") if "failures:" in lines else len(lines)
    heads = [
        (index, next(filter(None, match.groups())).removesuffix(" - should panic"))
        for index, match in find_all(_CARGO_FAIL, lines)
        if not successes < index < failures  # --show-output prints passing tests' output too
    ]
    if not heads:  # under --nocapture only the closing list names the failures
        listed = [index for index, line in enumerate(lines) if line == "failures:"]
        names = until(re.compile(r"(?!    \S)"), lines, listed[-1] + 1) if listed else []
        heads = [(failures, name.strip()) for name in names]
    if not heads:
        return None
    start, name = heads[0]
    others = [other for _, other in heads if other != name]
    for index, panic in find_all(_CARGO_PANIC, lines):
        if panic[1] == name:
            return _cargo_panic(lines, index, Failure(start, name, [], [], others))
    for opening in (f"---- {name} stdout ----", f"test {name} ... "):
        for index, line in enumerate(lines):
            if line.startswith(opening):
                output = until(_CARGO_END, lines, index + 1)
                if panics := find_all(_CARGO_PANIC, output):
                    failure = Failure(start, name, [], [], others)
                    return _cargo_panic(output, panics[0][0], failure)
                errors = find_all(re.compile(r"[Ee]rror\b"), output)
                error = output[errors[0][0] :] if errors else output[-5:]
                return Failure(start, name, essentials(error), [], others)
    return Failure(start, name, [], [], others)


def _cargo_panic(lines: Sequence[str], index: int, failure: Failure) -> Failure:
    report = [lines[index].partition(" panicked at ")[2], *until(_CARGO_END, lines, index + 1)]
    if report[0].startswith("'"):  # before Rust 1.73 the message came first
        message, _, place = "\n".join(report).strip().rpartition("', ")
        report = [place.partition("\n")[0], *message[1:].split("\n")]
    failure.locations = [report[0].rstrip(":")]
    failure.error = essentials(report[1:])
    return failure
