import pytest

from tests.support.api import store_records


@pytest.fixture(autouse=True)
def attempts(project):
    """In the second week, a new harness fills windows with CI logs and fails half of the tasks."""
    store_records(
        project,
        [
            {
                "task_id": f"task-{task}",
                "harness": f"v{week}",
                "occurred_at": f"2026-08-{3 + 7 * week:02}",
                "composition": {"ci_log" if week == 2 else "diff": 8_000},
                "passed": week == 1 or task % 2 == 1,
            }
            for task in range(40)
            for week in (1, 2)
        ],
    )


@pytest.mark.parametrize(
    ("by", "a", "b"), [("harness", "v1", "v2"), ("week", "2026-W33", "2026-W34")]
)
def test_compare_gives_b_minus_a(api, by, a, b):
    reply = api.get("compare", by=by, a=a, b=b).json()
    assert reply["raw"]["points"] == reply["same_task"]["points"] == pytest.approx(-50)
    assert reply["same_task"]["low"] < -50 < reply["same_task"]["high"] < 0
    assert (reply["a"]["value"], reply["b"]["rate"], reply["caveats"]) == (a, 0.5, [])


def test_the_other_views_see_the_same_fall(api):
    assert api.get("content").json()["types"][0]["effect"]["points"] == pytest.approx(-50)
    assert api.get("weeks").json()["changes"][0]["like_for_like"]["points"] == pytest.approx(-50)
    tasks = api.get("tasks", order="hardest", offset=19, limit=2).json()
    assert (tasks["tasks"], [row["rate"]["rate"] for row in tasks["rows"]]) == (40, [0.5, 1])


@pytest.mark.parametrize(
    ("route", "parameters", "field"),
    [
        ("compare", {}, "by"),
        ("compare", {"by": "model", "a": "x"}, "b"),
        ("tasks", {"order": "best"}, "order"),
        ("tasks", {"limit": "0"}, "limit"),
        ("content", {"since": "soon"}, "since"),
    ],
)
def test_a_bad_parameter_is_named(api, route, parameters, field):
    reply = api.get(route, parameters)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)
