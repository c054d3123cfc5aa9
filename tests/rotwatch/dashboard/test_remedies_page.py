import pytest

from rotwatch.columns.loader import load_columns
from rotwatch.remedies.models import SetBudget, TrialPlan
from rotwatch.remedies.services import budget_for, set_budget, start_trial
from rotwatch.remedies.warnings import deletion_warning
from tests.support.accounts import member
from tests.support.api import store_records

URL = "/p/acme/remedies/"
START = {"action": "start", "trial-restart_at": "48K", "trial-planned_runs": 400, "trial-share": 25}


@pytest.fixture
def editor(project):
    return member(project, "editor")


def test_the_forms_open_on_the_chosen_model_and_its_own_budget(project, editor):
    set_budget(project, model="small", restart_at=12_000)
    shown = editor.get(URL, {"model": "small"}).context
    assert shown["trial_form"].initial == {"model": "small", "restart_at": 12_000}
    assert shown["budget_form"].initial == {"model": "small"}


def test_an_editor_starts_stops_resumes_and_deletes_a_trial(project, editor):
    assert "No run has entered yet" in editor.post(URL, START, follow=True).text
    assert (budget_for(project).restart_at, budget_for(project).trial_share) == (48_000, 0.25)
    for action, share in (("stop", 0), ("resume", 0.25), ("delete", 0)):
        editor.post(URL, {"action": action, "target": "restart-48k"})
        assert budget_for(project).trial_share == share
    assert not TrialPlan.objects.exists()


def test_a_button_that_would_change_the_budget_says_so_first(project, editor):
    warning = "The budget that harnesses receive will change from 48K to 32K for the whole project."
    assert editor.post(URL, START, follow=True).text.count(warning) == 2
    stopped = editor.post(URL, {"action": "stop", "target": "restart-48k"}, follow=True).text
    assert "Resume this trial? The budget that harnesses receive will change from 32K" in stopped
    assert "No budget will change." in stopped


def store_a_budget_of_64k(project):
    rates = {32_000: 9, 64_000: 9, 128_000: 4}
    store_records(
        project,
        [
            {"task_id": f"t{task}", "assigned_tokens": size, "passed": turn < rate, "model": "m"}
            for task in range(12)
            for size, rate in rates.items()
            for turn in range(10)
        ],
    )


def test_a_setting_that_moves_the_budget_says_so_first(project, owner):
    store_a_budget_of_64k(project)
    url, settings = "/p/acme/settings/", {"name": "New", "time_zone": "UTC", "budget_share": 85}
    assert owner.post(url, settings | {"retention_days": 30}).status_code == 302
    asked = owner.post(url, settings | {"budget_share": 30})
    assert "will change from 64K to" in asked.text
    assert budget_for(project).restart_at == 64_000
    owner.post(
        url, settings | {"budget_share": 30, "agreed_budget": asked.context["budget_warning"]}
    )
    project.refresh_from_db()
    assert project.budget_share == 0.3
    assert budget_for(project).restart_at != 64_000


def test_deleting_the_attempts_behind_a_budget_says_so_first(project):
    store_a_budget_of_64k(project)
    columns = load_columns(project)
    assert deletion_warning(project, columns.pk[:1]) == ""
    assert deletion_warning(project, columns.pk[columns.assigned == 128_000]) == (
        "Without these attempts, the budget that harnesses receive will change from 64K to 32K"
        " for the whole project and m."
    )


def test_the_warning_covers_a_model_that_many_others_outnumber(project):
    store_a_budget_of_64k(project)
    doomed = load_columns(project).pk[load_columns(project).assigned == 128_000]
    store_records(project, [{"model": f"busy{n % 9}"} for n in range(9 * 400)])
    assert deletion_warning(project, doomed).endswith(" m.")


def test_a_second_trial_is_refused_beside_its_field(editor):
    editor.post(URL, START)
    reply = editor.post(URL, START)
    assert reply.status_code == 400
    assert "restart-48k is still running" in reply.text


@pytest.mark.parametrize(
    ("typed", "tokens"),
    [
        ("64,000", 64_000),
        ("64 k", 64_000),
        ("1.5M", 1_500_000),
        ("6,4k", 6_400),
        ("6,4", None),
        ("64", None),
    ],
)
def test_a_budget_is_set_as_people_type_it(project, editor, typed, tokens):
    reply = editor.post(URL, {"action": "set", "budget-model": "m", "budget-restart_at": typed})
    assert reply.status_code == (302 if tokens else 400)
    assert budget_for(project, "m").restart_at == (tokens or 32_000)
    editor.post(URL, {"action": "clear", "target": "m"})
    assert not SetBudget.objects.exists()


def test_a_viewer_sees_results_but_changes_nothing(project):
    start_trial(project, restart_at=32_000, name="t")
    runs = [
        {"id": str(run), "arm": arm, "passed": run % 10 < rate, "cost_usd": 2, "model": "<b>m</b>"}
        | {"tags": {"trial": "t", "scope_gate": "on" if run % 2 else "off"}}
        for start, arm, rate in ((0, "restart", 9), (100, "continue", 4))
        for run in range(start, start + 100)
    ]
    store_records(project, runs)
    viewer = member(project, "viewer")
    text = viewer.get(URL).text
    for expected in ("Restarting won", "90% against 40%", "$5.00", "Observational", "&lt;b&gt;m"):
        assert expected in text
    assert 'name="action"' not in text
    assert viewer.post(URL, {"action": "stop", "target": "t"}).status_code == 403
    assert b"Runs,z,Boundary" in viewer.get(URL, {"csv": "looks-1"}).getvalue()
