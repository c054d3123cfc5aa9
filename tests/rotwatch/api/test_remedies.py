import pytest

from ingest.models import Project
from ingest.storage.pruning import delete_unchanged
from rotwatch.columns.loader import load_columns
from tests.support.api import Api, store_records

DEFAULT = {"restart_at": 32_000, "source": "default", "trial_share": 0, "trial": None}


def curve(**fields):
    rates = {8_000: 9, 32_000: 8, 64_000: 8, 128_000: 4}
    return [
        {"task_id": f"t{task}", "context_tokens": size, "passed": turn < rate, **fields}
        for task in range(12)
        for size, rate in rates.items()
        for turn in range(10)
    ]


def runs(count, trial, model="m", rates=(9, 4)):
    return [
        {
            "task_id": f"{model}{run}",
            "run_id": f"{model}{run}",
            "model": model,
            "arm": ("restart", "continue")[run % 2],
            "passed": run // 2 % 10 < rates[run % 2],
            "tags": {"trial": trial},
        }
        for run in range(count)
    ]


def budget(api, **model):
    answer = api.get("budget", model).json()
    return answer["restart_at"], answer["source"]


def test_rot_has_its_public_fields_even_when_empty(api):
    found = api.get("rot").json()
    public = {"raw": None, "same_task": None, "curve": [], "budget_tokens": None, "caveats": []}
    assert found.items() >= {"verdict": "too_little_data", "budget_range": None, **public}.items()
    assert api.get("rot", modle="m").status_code == 400


def test_only_proven_rot_gives_a_measured_budget(api, project):
    store_records(project, curve(model="m"))
    assert api.get("rot").json()["budget_tokens"] == 64_000
    assert api.get("budget", model="m").json() == DEFAULT
    store_records(project, curve(model="m", size_assigned=True))
    assert budget(api, model="m") == budget(api) == (64_000, "measured")
    assert budget(api, model="other") == (32_000, "default")
    project.budget_share = 0.95
    project.save()
    assert budget(api, model="m") == (8_000, "measured")


def test_a_models_set_budget_comes_before_the_one_for_all(api, project):
    store_records(project, curve(model="m", size_assigned=True))
    api.put("budget", {"restart_at": 50_000})
    assert api.put("budget?model=m", {"restart_at": 90_000}).json()["restart_at"] == 90_000
    assert budget(api, model="other") == (50_000, "set")
    assert api.delete("budget?model=m").json()["restart_at"] == 50_000
    api.delete("budget")
    assert budget(api, model="m") == (64_000, "measured")


def test_an_ingest_key_reads_the_budget_and_changes_nothing(project):
    sender = Api(project, "ingest")
    assert sender.get("budget").json() == DEFAULT
    assert sender.put("budget", {"restart_at": 50_000}).status_code == 403
    assert sender.post("trials", {"restart_at": 50_000}).status_code == 403
    assert sender.get("rot").status_code == 403


def test_a_trial_assigns_until_it_is_decided_and_then_sets_the_budget(api, project):
    reply = api.post("trials", {"restart_at": 48_000})
    assert (reply.status_code, reply.json()["name"]) == (201, "restart-48k")
    running = {"restart_at": 48_000, "source": "set", "trial_share": 0.5, "trial": "restart-48k"}
    assert api.get("budget", model="m").json() == running
    store_records(project, runs(200, "restart-48k") + runs(20, "restart-48k", "rare", (6, 5)))
    done = DEFAULT | {"restart_at": 48_000, "source": "measured"}
    assert api.get("budget", model="m").json() == api.get("budget", model="rare").json() == done
    assert api.get("budget", model="absent").json() == DEFAULT
    assert api.get("rot").json()["verdict"] == "rot"
    report = api.get("trials/restart-48k").json()
    assert (report["result"], report["continue"]["runs"]) == ("restart", 110)
    assert api.post("trials", {"restart_at": 48_000}).json()["name"] == "restart-48k-2"


def test_a_models_own_trial_comes_first_and_stopping_ends_assignment(api):
    api.post("trials", {"restart_at": 20_000, "name": "own", "model": "m", "share": 0.25})
    api.post("trials", {"restart_at": 40_000, "name": "all"})
    assert api.get("budget", model="m").json()["trial_share"] == 0.25
    assert api.get("budget").json()["trial"] == "all"
    assert "still running" in api.post("trials", {"restart_at": 9_000}).json()["message"]
    assert api.patch("trials/all", {"stopped": True}).json()["result"] == "stopped"
    assert api.get("budget", model="other").json() == DEFAULT
    api.post("trials", {"restart_at": 9_000})
    assert api.patch("trials/all", {"stopped": False}).status_code == 400


def test_a_plan_is_fixed_once_a_run_has_entered(api, project):
    api.post("trials", {"restart_at": 20_000, "name": "t"})
    assert api.patch("trials/t", {"planned_runs": 800}).json()["runs_needed"] == 800
    store_records(project, runs(2, "t"))
    assert "plan is fixed" in api.patch("trials/t", {"planned_runs": 40}).json()["message"]
    assert api.delete("trials/t").status_code == 204
    assert [each["registered"] for each in api.get("trials").json()["results"]] == [False]
    assert api.delete("trials/t").status_code == 404


def changes(api, action):
    found = api.get("trials/t/preview").json()[action]
    return {e["model"]: (e["before"]["restart_at"], e["after"]["restart_at"]) for e in found}


def test_deleting_a_won_trial_leaves_its_threshold_as_the_budget(api, project):
    api.post("trials", {"restart_at": 48_000, "name": "t", "planned_runs": 100})
    store_records(project, runs(100, "t"))
    assert changes(api, "delete") == {}
    assert api.delete("trials/t").status_code == 204
    assert budget(api) == budget(api, model="m") == (48_000, "measured")
    report = api.get("trials/t").json()
    assert (report["registered"], report["planned_runs"]) == (False, 100)
    assert api.post("trials", {"restart_at": 48_000, "name": "t"}).json()["registered"]


def test_deleting_a_stopped_trial_does_not_let_a_smaller_plan_declare_a_winner(api, project):
    api.post("trials", {"restart_at": 48_000, "name": "t", "planned_runs": 40_000})
    store_records(project, runs(400, "t"))
    api.patch("trials/t", {"stopped": True})
    api.delete("trials/t")
    assert api.get("trials/t").json()["result"] == "stopped"
    assert api.get("budget", model="m").json() == DEFAULT


def test_a_decision_outlives_its_attempts_until_it_is_withdrawn(api, project):
    api.post("trials", {"restart_at": 48_000, "name": "t"})
    store_records(project, runs(200, "t"))
    assert budget(api, model="m") == (48_000, "measured")
    delete_unchanged(Project.objects.get(), load_columns(project).pk)
    report = api.get("trials/t").json()
    assert (report["result"], report["runs"], report["revised"]) == ("restart", 200, True)
    assert "now hold 0 runs" in report["caveats"][0]["message"]
    assert budget(api) == budget(api, model="m") == (48_000, "measured")
    assert budget(api, model="other") == (32_000, "default")
    assert changes(api, "delete")[None] == (48_000, 32_000)
    api.delete("trials/t")
    assert (budget(api), api.get("trials").json()["results"]) == ((32_000, "default"), [])


def test_late_outcomes_may_still_bring_a_winner(api, project):
    api.post("trials", {"restart_at": 48_000, "name": "t", "planned_runs": 100})
    sent = [
        each | {"id": each["run_id"], "occurred_at": 1_700_000_000 + turn}
        for turn, each in enumerate(runs(160, "t"))
    ]
    store_records(project, [e | {"passed": None} if n % 3 == 0 else e for n, e in enumerate(sent)])
    report = api.get("trials/t").json()
    assert (report["result"], report["withheld"]) == ("no_difference", "missing_outcomes")
    store_records(project, sent)
    assert budget(api) == (48_000, "measured")


def test_the_preview_of_deleting_attempts_gives_the_budget_that_follows(api, project):
    rates = {32_000: 9, 64_000: 9, 128_000: 4}
    records = [
        {"id": f"{size}/{n}", "task_id": f"t{n % 12}", "assigned_tokens": size}
        | {"passed": n // 12 < rate}
        for size, rate in rates.items()
        for n in range(120)
    ]
    store_records(project, records)
    longest = [f"128000/{n}" for n in range(120)]
    assert api.get("budget/preview", without=longest[0]).json() == {"results": []}
    [change] = api.get("budget/preview", without=longest).json()["results"]
    assert api.get("budget").json() == change["before"] != change["after"]
    for each in longest:
        api.delete(f"attempts/{each}")
    assert api.get("budget").json() == change["after"]
    for unknown in ([], ["32000/1", longest[0]], ["\0"]):
        assert api.get("budget/preview", without=unknown).status_code == 400


def test_a_preview_says_what_would_change_and_changes_nothing(api):
    api.post("trials", {"restart_at": 20_000, "name": "t", "model": "m"})
    assert changes(api, "stop") == changes(api, "delete") == {"m": (20_000, 32_000)}
    assert changes(api, "resume") == {}
    assert api.get("budget", model="m").json()["trial"] == "t"
    assert api.get("trials/other/preview").status_code == 404


@pytest.mark.parametrize(
    ("short", "long", "served"),
    [(2_000, 110_000, (32_000, "default")), (64_000, 512_000, (64_000, "measured"))],
)
def test_two_sizes_far_apart_give_only_a_range(api, project, short, long, served):
    sizes = {8_000: short, 128_000: long}
    kept = [each for each in curve() if each["context_tokens"] in sizes]
    store_records(project, [e | {"assigned_tokens": sizes[e["context_tokens"]]} for e in kept])
    found = api.get("rot").json()
    assert (found["verdict"], found["budget_tokens"]) == ("rot", None)
    assert found["budget_range"] == [short, long]
    assert "--sizes " in found["next_steps"][0]["command"]
    assert budget(api) == served


def test_an_alias_gets_its_models_budget_and_trial(api, project):
    api.put("budget?model=m-0801", {"restart_at": 50_000})
    project.model_aliases = {"m-0801": "m", "m-0901": "m"}
    project.save()
    assert budget(api, model="m") == budget(api, model="m-0901") == (50_000, "set")
    api.delete("budget?model=m")
    assert budget(api, model="m-0801") == (32_000, "default")
    api.post("trials", {"restart_at": 20_000, "name": "t", "model": "m-0801"})
    assert api.get("budget", model="m-0901").json()["trial"] == "t"
    assert api.post("trials", {"restart_at": 9_000, "model": "m"}).status_code == 400


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("restart_at", 32),
        ("share", 1),
        ("planned_runs", 5),
        ("name", "a/b"),
        ("name", "a\0"),
        ("name", "taken"),
        ("model", "m\0"),
        ("model", "m" * 501),
    ],
)
def test_a_bad_plan_names_its_field(api, field, value):
    api.post("trials", {"restart_at": 20_000, "name": "taken", "model": "other"})
    reply = api.post("trials", {"restart_at": 32_000, field: value})
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)


def test_another_projects_key_sees_no_trial_or_budget(api):
    api.post("trials", {"restart_at": 20_000, "name": "t"})
    api.put("budget", {"restart_at": 50_000})
    other = Api(Project.objects.create(slug="other"))
    assert other.patch("trials/t", {"stopped": True}).status_code == 404
    assert other.get("budget").json() == DEFAULT


def test_remedies_are_compared_with_and_without(api, project):
    records = curve(tags={"log_summary": "off"}) + curve(passed=True, tags={"log_summary": "on"})
    store_records(project, records)
    logs, scope = api.get("remedies").json()["results"]
    assert (logs["tag"], logs["same_task"]["points"]) == ("log_summary", pytest.approx(27.5))
    assert (scope["on"]["attempts"], scope["raw"]) == (0, None)
