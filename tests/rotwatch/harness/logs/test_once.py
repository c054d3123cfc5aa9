import pytest

from benchmarks.log_summaries.record import load
from rotwatch.harness import LogFilter

RECORDED = load()
PADDING = "collecting\n" * 30


def is_repeat(first, second):
    logs = LogFilter()
    assert logs.read(PADDING + first) == PADDING + first
    return logs.read(PADDING + second) != PADDING + second


def test_every_fault_is_raw_once_and_its_rerun_is_ten_lines():
    by_tool = {}
    for name, (log, rerun) in RECORDED.items():
        logs = by_tool.setdefault(name.partition(".")[0], LogFilter())
        assert logs.read(log) == log, name
        assert len(logs.read(rerun).splitlines()) <= 10, name


def test_a_repeat_says_so_and_keeps_the_failure():
    log, rerun = RECORDED["pytest.address"]
    logs = LogFilter()
    logs.read(log)
    notice, test, error, place, *_ = logs.read(rerun).splitlines()
    assert "Same log" in notice
    assert test.endswith("test_b_discount")
    assert error.endswith("is not None")
    assert place.startswith("at test_cart.py:23")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("===== 1 failed in 9.98s =====", "==== 1 failed in 61.02s (0:01:01) ===="),
        ("✕ rounds (12 ms)", "✕ rounds"),
        ("Total time:  01:02 min", "Total time:  9.120 s"),
        ("at Mon Mar  2 10:00:00 2026", "at Tue Mar  3 09:10:11 2026"),
        ("<Cart at 0x7f3a2c1d0e50>", "<Cart at 0x000001D2A3B4C5D0>"),
        ("shop.Cart@1b6d3586", "shop.Cart@4554617c"),
        ("<Mock id='1402'>", "<Mock id='1399'>"),
        ("/tmp/pytest-of-ci/pytest-3/test_a0/x.csv", "/tmp/pytest-of-ci/pytest-14/test_a0/x.csv"),
        ("/var/folders/ab/cd/T/tmpa1b2c3d4/x", "/var/folders/ab/cd/T/tmpz9y8x7w6/x"),
        (r"C:\Users\ci\AppData\Local\Temp\tmpab12cd34", r"C:\Users\ci\AppData\Local\Temp\tmpq_1"),
        ("random seed:   22649654", "random seed:   99763007"),
        ("refused: 127.0.0.1:41234", "refused: 127.0.0.1:53001"),
    ],
)
def test_times_addresses_and_temporary_paths_do_not_make_a_new_log(first, second):
    assert is_repeat(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("E   assert 5 == 60", "E   assert 6 == 60"),
        ("E   assert 0.5 == 0.25", "E   assert 0.75 == 0.25"),
        ("E   assert 0xff == 0x10", "E   assert 0xfe == 0x10"),
        ("E   assert '2026-03-01' == '2026-03-02'", "E   assert '2026-03-03' == '2026-03-02'"),
        ("E   assert 'a  b' == 'ab'", "E   assert 'a b' == 'ab'"),
        ("E   assert '90s' == '1m30s'", "E   assert '30s' == '1m30s'"),
        ("E   assert '10:00:00' == '12:00:00'", "E   assert '11:00:00' == '12:00:00'"),
        ("Received: 0xdeadbeef", "Received: 0xdeadbeee"),
        ("a_test.go:8: got 2s, want 5s", "a_test.go:8: got 3s, want 5s"),
        ("FAILED a.py::test_one", "FAILED a.py::test_two"),
        ("/tmp/work/cart.py:8: KeyError", "/tmp/work/till.py:8: KeyError"),
        ("/tmp/cart.py:8: KeyError", "/tmp/till.py:8: KeyError"),
        ("cart.py:8: KeyError", "cart.py:80: KeyError"),
        ("x" * 5_000 + "a", "x" * 5_000 + "b"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_new_failure_is_raw(first, second):
    assert not is_repeat(first, second)


def test_a_log_shorter_than_its_summary_is_left_alone():
    logs = LogFilter()
    assert [logs.read("error: no"), logs.read("error: no")] == ["error: no", "error: no"]
