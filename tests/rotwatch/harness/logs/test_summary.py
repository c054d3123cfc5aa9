import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.log_summaries.cases import cases
from benchmarks.log_summaries.record import load
from benchmarks.log_summaries.score import has_location
from rotwatch.harness import summarize_log

RECORDED = load()
PREFIXES = {
    "github": "2026-03-02T10:00:00.1234567Z ",
    "gh": "test (3.12)\tRun tests\t2026-03-02T10:00:00.1234567Z ",
    "gitlab": "2026-03-02T10:00:00.123456Z 01O ",
    "jenkins": "[2026-03-02T10:00:00.123Z] ",
    "clock": "10:00:07 ",
    "buildkit": "#12 3.456 ",
    "buildkite": "\x1b_bk;t=1772445600000\x07",
    "compose": "\x1b[36mweb-1  |\x1b[0m ",
    "turborepo": "@shop/cart:test: ",
    "act": "[CI/test]   | ",
}


def summary_of(name):
    return summarize_log(RECORDED[name][0]).splitlines()


def test_every_recorded_log_keeps_its_first_failing_test_and_error():
    missed = {}
    for case in cases():
        summary = summarize_log(RECORDED[case.name][0])
        wanted = [*filter(None, [case.test]), *case.errors]
        if len(summary.splitlines()) > 10 or not all(part in summary for part in wanted):
            missed[case.name] = summary
    assert missed == {}


def test_the_location_is_kept_wherever_the_log_gives_it():
    logs = [(case, RECORDED[case.name][0]) for case in cases()]
    lost = [
        case.name
        for case, log in logs
        if has_location(case, log) and not has_location(case, summarize_log(log))
    ]
    assert lost == []


def test_a_chained_exception_gives_the_last_error_and_both_ends_of_its_trace():
    assert summary_of("pytest.chained")[:5] == [
        "FAILED test_cart.py::CartTests::test_b_discount",
        "RuntimeError: no rate for vat",
        "at test_cart.py:23: lookup('vat')  # HERE",
        'at test_cart.py:15: raise RuntimeError(f"no rate for {name}") from error',
        "Also failing: CartTests::test_c_rounding; CartTests::test_d_refund",
    ]


def test_a_long_diff_keeps_both_sides():
    assert summary_of("jest.equal")[1:4] == [
        "expect(received).toEqual(expected) // deep equality",
        "-     19,",
        "+     7,",
    ]


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
@pytest.mark.parametrize("name", ["pytest-colour.key", "go.panic", "maven.equal", "vitest.be"])
def test_ci_prefixes_and_line_endings_change_nothing(name, prefix):
    log = RECORDED[name][0]
    prefixed = "".join(f"{prefix}{line}\r\n" for line in log.splitlines())
    assert summarize_log(prefixed) == summarize_log(log)


def test_carriage_returns_overwrite_a_line_unless_they_are_the_only_line_ends():
    log = RECORDED["go.errorf"][0]
    assert summarize_log(f"10%\r90%\r{log}") == summarize_log(log)
    assert summarize_log(log.replace("\n", "\r")) == summarize_log(log)


def test_a_failure_that_a_passing_test_printed_is_not_the_first():
    noise = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nOSError: logged\n'
    assert summarize_log(noise + RECORDED["unittest.key"][0]).splitlines()[1] == "KeyError: 'gross'"


def test_the_tail_of_a_log_still_names_the_failure():
    pytest_tail = "\n".join(RECORDED["pytest.key"][0].splitlines()[-5:])
    assert summarize_log(pytest_tail).splitlines()[:2] == [
        "FAILED test_cart.py::CartTests::test_b_discount",
        "KeyError: 'gross'",
    ]
    maven_tail = RECORDED["maven.equal"][0].partition("Results:")[2]
    assert summarize_log(maven_tail).splitlines()[:2] == [
        "FAILED CartTest.bDiscount:7",
        "expected: <60> but was: <5>",
    ]


@pytest.mark.parametrize(
    ("log", "wanted"),
    [
        (
            "CartTest > discount() FAILED\n    java.lang.AssertionError at CartTest.java:7\n\n"
            "2 tests completed, 1 failed\n",
            ["FAILED CartTest > discount()", "java.lang.AssertionError at CartTest.java:7"],
        ),
        (
            "test a ... FAILED\n\nfailures:\n\n---- a stdout ----\n"
            "thread 'a' panicked at 'bad coupon', src/lib.rs:8:9\n",
            ["FAILED a", "bad coupon", "at src/lib.rs:8:9"],
        ),
        (
            "--- FAIL: TestA (0.00s)\n    a_test.go:9: \n        \tError Trace:\t/src/a_test.go:9\n"
            "        \tError:      \tNot equal: \n        \t            \texpected: 60\n"
            "        \t            \tactual  : 5\n        \tTest:       \tTestA\nFAIL\n",
            ["FAILED TestA", "a_test.go:9:", "Error: Not equal:", "expected: 60", "actual : 5"],
        ),
    ],
    ids=["gradle", "old-rust", "testify"],
)
def test_other_layouts(log, wanted):
    assert summarize_log(log).splitlines() == wanted


def test_an_unknown_tool_keeps_its_first_error_and_its_last_line():
    steps = [f"step {n}: 0 errors" for n in range(200)]
    log = "\n".join([*steps[:100], "FATAL: disk is full", *steps[100:], "exit status 3"])
    summary = summarize_log(log).splitlines()
    assert "FATAL: disk is full" in summary
    assert (len(summary), summary[-1]) == (10, "exit status 3")


LINES = sorted({line for logs in RECORDED.values() for line in logs[0].split("\n")})


@given(st.lists(st.sampled_from(LINES) | st.text(), max_size=40))
def test_any_mixture_of_lines_gives_at_most_ten_short_ones(lines):
    summary = summarize_log("\n".join(lines)).splitlines()
    assert len(summary) <= 10
    assert all(len(line) <= 400 and "\x1b" not in line for line in summary)
