import pytest

from ingest.formats.base import FormatError, ReadOptions
from ingest.formats.tables.outcomes import read_outcomes


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "outcomes.csv").write_text(text)
        return read_outcomes(tmp_path / "outcomes.csv", ReadOptions(set_values={"model": "x"}))

    return read


def test_a_session_gets_its_task_and_verdict(read):
    outcomes = read("Session ID;Task;Resolved\ns1;t1;yes\ns2;t2;\n")
    assert outcomes.find({"run_id": "s1"}).values == {"task_id": "t1", "passed": True}
    assert outcomes.find({"run_id": "s3"}) is None
    assert outcomes.unused() == ["row 3"]


def test_a_file_is_found_by_the_end_of_its_path(read):
    outcomes = read("file,passed\nb\\run.jsonl,1\nother,0\n")
    assert outcomes.find({}, "logs/b/run.jsonl").values == {"passed": True}
    assert outcomes.find({}, "logs/other.jsonl").values == {"passed": False}
    assert outcomes.find({}, "logs/ab/run.jsonl") is None


def test_a_task_is_told_apart_by_model_and_patch(read):
    outcomes = read("task_id,model,patch_number,passed\nt,a,1,0\nt,a,2,1\nt,b,,1\n")
    assert outcomes.find({"task_id": "t", "model": "a"}).values == {"passed": False}
    assert outcomes.find({"task_id": "t", "model": "a", "patch_number": 2}).patch_number == 2
    assert outcomes.find({"task_id": "t", "model": "b"}).patch_number is None
    assert outcomes.find({"task_id": "t", "model": "c"}) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task_id,passed\nt,1\nt,0\n", "row 2 and row 3 disagree"),
        ("task_id,passed\nt,maybe\n", "row 2, passed"),
        ("name,passed\nt,1\n", "No column gives id or run_id"),
        ("task_id,score\nt,1\n", "No column gives passed"),
    ],
)
def test_a_faulty_table_is_refused_whole(read, text, message):
    with pytest.raises(FormatError, match=f"--outcomes outcomes.csv: {message}"):
        read(text)
