from datetime import UTC, date, datetime, timedelta

import pytest

from ingest.record import dominant_content
from rotwatch.demo.simulation import HISTORY_DAYS, day_number, simulate
from rotwatch.demo.world import ROT

FIRST_DAY = date(2026, 3, 2)
NOW = datetime(2026, 3, 2, 12, tzinfo=UTC) + timedelta(days=HISTORY_DAYS)


@pytest.fixture(scope="module")
def records():
    return list(simulate(ROT, FIRST_DAY, NOW))


def near(record, field, mark):
    return 0.75 < record[field] / mark < 1.33


def growing(mark, content=None):
    return lambda record: (
        record["mode"] == "continued"
        and near(record, "context_tokens", mark)
        and (mark < 192_000 or record["context_tokens"] > 157_000)
        and content in (None, dominant_content(record["composition"]))
    )


def fresh(mark):
    return lambda record: record["mode"] == "fresh" and near(record, "total_tokens", mark)


@pytest.mark.parametrize(
    ("belongs", "rate"),
    [
        (growing(8_000), 0.86),
        (growing(32_000), 0.78),
        (growing(64_000), 0.68),
        (growing(192_000), 0.41),
        (fresh(8_000), 0.86),
        (fresh(192_000), 0.82),
        (growing(64_000, "diff"), 0.79),
        (growing(64_000, "ci_log"), 0.64),
        (growing(64_000, "tool_transcript"), 0.48),
        (growing(64_000, "file_dump"), 0.22),
        (lambda record: record["arm"] == "continue", 0.61),
        (lambda record: record["arm"] == "restart", 0.78),
    ],
)
def test_the_figures_are_those_of_the_published_log(records, belongs, rate):
    verdicts = [
        record["passed"]
        for record in records
        if record["id"].endswith("-1") and record["passed"] is not None and belongs(record)
    ]
    error = (rate * (1 - rate) / len(verdicts)) ** 0.5
    assert sum(verdicts) / len(verdicts) == pytest.approx(rate, abs=2.5 * error)


def test_it_runs_up_to_now_and_the_newest_attempts_await_a_verdict(records):
    newest = max(records, key=lambda record: record["occurred_at"])
    assert NOW - timedelta(minutes=45) < newest["occurred_at"] <= NOW
    assert newest["passed"] is None
    assert day_number(newest["id"]) == HISTORY_DAYS


def test_a_day_made_again_is_the_same_day(records):
    again = list(simulate(ROT, FIRST_DAY, NOW, from_day=HISTORY_DAYS - 1))
    assert len(again) > ROT.runs_a_day
    assert again == records[-len(again) :]


def test_compositions_fill_their_windows(records):
    for record in records:
        assert sum(record["composition"].values()) == record["context_tokens"]
        assert min(record["composition"].values()) >= 0
