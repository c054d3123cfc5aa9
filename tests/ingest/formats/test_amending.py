import pytest

from tests.support.logs import TASK, Read, write, write_run


@pytest.fixture
def runs(tmp_path):
    for name in "ab":
        write_run(tmp_path / "runs" / name)
    return tmp_path / "runs"


def test_a_verdict_that_fits_several_runs_is_given_to_none(runs, tmp_path):
    table = write(tmp_path / "o.csv", f"task_id,passed\n{TASK},true\n")
    read = Read(runs, outcomes=table)
    assert read.by_run() == {"a": None, "b": None}
    assert [warning[:37] for warning in read.warnings] == ["Several runs tried the task in row 2,"]
    assert Read(runs / "a", outcomes=table).by_run() == {"a": True}


def test_the_runs_name_tells_runs_apart(runs, tmp_path):
    table = write(tmp_path / "o.csv", f"task_id,tag.run,passed\n{TASK},a,true\n{TASK},b,false\n")
    assert Read(runs, outcomes=table).by_run() == {"a": True, "b": False}


def test_outcomes_may_be_a_swe_bench_report(runs, tmp_path):
    report = write(tmp_path / "elsewhere/model.b.json", {"resolved_ids": [TASK]})
    assert Read(runs, outcomes=report).by_run() == {"a": None, "b": True}
