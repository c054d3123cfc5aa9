"""What a command's output shows by itself: an exit status, a diff, a test run and its result."""

import re

_EXIT_STATUS = re.compile(
    r"<returncode>(-?\d{1,4})</returncode>"
    r"|^(?:Exit code:?|Process exited with code|Error: Exit code) (-?\d{1,4})\b"
    r"|\[(?:The command completed|Command finished) with exit code (-?\d{1,4})"
    r'|"(?:exit_code|returncode)": ?(-?\d{1,4})\b',
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FAILED = re.compile(
    r"\b[1-9]\d{0,6} (?:failed|failing|failures?|errors? in \d)\b|^FAILED[ (]|^--- FAIL|^FAIL\b"
    r"|test result: FAILED|^# fail [1-9]|Tests run: \d+, (?:Failures: [1-9]|.{0,20}Errors: [1-9])"
    r"|\b[1-9]\d{0,6} errors? in [\d.]+ ?s|DO \*NOT\* COMMIT|^ *[1-9]\d{0,6} fail$",
    re.MULTILINE,
)
_PASSED = re.compile(
    r"\b[1-9]\d{0,6} (?:passed|passing)\b|^Ran [1-9]\d* tests? in .*\s+OK\b|^ok +\t\S+|^PASS$"
    r"|test result: ok|^# fail 0|\b[1-9]\d{0,6} (?:tests?|examples?), 0 failures|^OK \(\d+ test"
    r"|Tests run: [1-9]\d*, Failures: 0|100% tests passed|^ *0 fail$",
    re.MULTILINE,
)
_TEST_RUN = re.compile(
    r"= test session starts =|= short test summary info =|^Ran \d+ tests? in \d|^FAILED \S+::"
    r"|\b\d{1,7} (?:passed|failed)\b.{0,80} in [\d.]+ ?s|^Tests?(?: Files| Suites)?:? +\d+ [pf]a"
    r"|^test result: |^--- (?:FAIL|PASS): |^Tests run: \d|^##\[(?:group|error)\]"
    r"|^BUILD (?:FAILED|SUCCESSFUL)|^error\[E\d+\]|: error TS\d+|^make(?:\[\d+\])?: \*\*\*",
    re.MULTILINE,
)
# Every match of the pattern above holds one of these, which are far quicker to look for.
_RUN_HINTS = ["= test", "= short", "Ran ", "FAIL", "PASS", " passed", " failed", "test result"]
_RUN_HINTS += ["Tests run", "##[", "BUILD", "error[", "error TS", ": ***"]
_NEVER_RAN = re.compile(
    r"command not found|No module named '?pytest|no tests ran|No tests found|Missing script"
    r"|running in background|Process running with session|timed out|doesn't want to proceed"
    r"|[Pp]ermission to use|requires approval|interrupted by user|<tool_use_error>|^Ran 0 tests",
    re.MULTILINE,
)
_DIFF = re.compile(r"^diff --git a/|^--- \S.*\n\+\+\+ \S.*\n@@ ", re.MULTILINE)
_REFUSED_EDIT = re.compile(
    r"\s*(?:OBSERVATION:\s*)?(?:ERROR:|Error:|<tool_use_error>|No replacement was performed"
    r"|\[?Your proposed edit has introduced|apply_patch verification failed|Invalid `"
    r'|\{"success": false|\{"error":|\[No exact match)'
)
_REFUSED_REPLY = re.compile(
    r"^(?:Please always provide EXACTLY ONE|Format error|Tool call error|Your output was not form)"
)
# Runners announce themselves at the start of their output and sum up at its end.
_ENDS = 1500


def _ends(text: str, size: int = _ENDS) -> str:
    ends = text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"
    return _COLOUR.sub("", ends).replace("\r\n", "\n")


def exit_status(text: str) -> int | None:
    """The status that a harness wrote around a command's output."""
    found = _EXIT_STATUS.search(text[:200]) or _EXIT_STATUS.search(text[-200:])
    return int(found[found.lastindex or 0]) if found else None


def shows_tests(text: str) -> bool:
    ends = _ends(text, 600)
    return any(hint in ends for hint in _RUN_HINTS) and _TEST_RUN.search(ends) is not None


def shows_diff(text: str) -> bool:
    return _DIFF.search(text[:600]) is not None


def refuses_edit(text: str) -> bool:
    return _REFUSED_EDIT.match(text[:300]) is not None


def refuses_reply(text: str) -> bool:
    """Whether the harness ran nothing, because the reply broke its format."""
    return _REFUSED_REPLY.search(text[:100]) is not None


def result_of_tests(text: str, status: int | None) -> bool | None:
    """Whether a test command passed; None if it never ran or does not say.

    `status` is the test command's own exit status, where no pipe or later command hides it.
    """
    ends = _ends(text)
    failed, passed = _FAILED.search(ends), _PASSED.search(ends)
    if not failed and not passed and (_NEVER_RAN.search(ends) or status in (124, 126, 127)):
        return None
    if status is not None:
        return status == 0
    return False if failed else True if passed else None
