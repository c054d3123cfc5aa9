"""Tables that are imported again, and imports that share attempts."""

import random

import pytest
from click.testing import CliRunner
from django.utils import timezone

from ingest.importing import overlap as matching
from ingest.models import Import, Project, StoredAttempt
from ingest.record.ids import values_hash
from ingest.storage import overlap as stored_rows
from ingest.storage.removal import undo_import
from ingest.storage.store import set_verdicts, store
from rotwatch.cli.group import rotwatch
from tests.support.api import Api, attempt

HEADER = "task_id,context_tokens,passed"
TEN = [f"t{number // 2},8000,{number % 3 > 0}" for number in range(10)]


@pytest.fixture(params=["in one part", "in many parts"])
def load(request, db, tmp_path, monkeypatch):
    if request.param == "in many parts":
        monkeypatch.setattr(stored_rows, "_PAGE_ROWS", 2)
        monkeypatch.setattr(matching, "_ROWS_A_QUESTION", 3)
        monkeypatch.setattr(matching, "_ROWS_A_WRITE", 4)

    def run(rows, *flags, name="runs.csv", end="\n", header=HEADER):
        (tmp_path / name).write_text(end.join([header, *rows, ""]), newline="")
        return CliRunner().invoke(rotwatch, ["import", str(tmp_path / name), *flags])

    return run


def stored():
    rows = StoredAttempt.objects.values_list("task_id", "context_tokens", "passed")
    return sorted(",".join(map(str, row)) for row in rows)


def test_a_table_saved_again_or_grown_adds_only_its_new_rows(load):
    grown = [*TEN, TEN[0]]
    for rows, options in [
        (TEN, {}),
        (TEN, {"end": "\r\n"}),
        (TEN[::-1], {"name": "sorted.csv"}),
        (grown, {}),
        (grown, {}),
        ([*grown, "new,1,True"], {"end": "\r\n"}),
    ]:
        assert load(rows, **options).exit_code == 0
        assert stored() == sorted(rows)


def test_outcomes_filled_in_later_update_their_rows(load):
    load([row.rpartition(",")[0] + "," for row in TEN])
    assert "0 created, 10 updated" in load(TEN).stdout


@pytest.mark.parametrize("edited", [TEN[:6], [*TEN[:9], "t4,8000,True"], [*TEN[5:], "x,1,True"]])
def test_any_other_overlap_waits_for_a_choice_that_can_be_undone(load, edited):
    load(TEN)
    asked = load(edited)
    assert (asked.exit_code, stored()) == (1, sorted(TEN))
    assert "--overlap replace" in asked.stderr
    for choice, expected in (("replace", edited), ("add", TEN + edited)):
        earlier = list(Import.objects.values_list("pk", flat=True))
        for _ in range(2):
            assert load(edited, "--overlap", choice).exit_code == 0
            assert stored() == sorted(expected)
        for each in Import.objects.exclude(pk__in=earlier):
            undo_import(each)
        assert stored() == sorted(TEN)


def test_files_of_one_import_are_separate_runs_unless_they_are_copies(db, tmp_path):
    for name, rows, end in (("a", TEN, "\n"), ("b", TEN[1:], "\n"), ("copy", TEN, "\r\n")):
        (tmp_path / f"{name}.csv").write_text(end.join([HEADER, *rows]), newline="")
    for _ in range(2):
        assert CliRunner().invoke(rotwatch, ["import", str(tmp_path)]).exit_code == 0
        assert stored() == sorted(TEN + TEN[1:])


def test_two_runs_cannot_both_fill_in_the_same_waiting_rows(load, tmp_path):
    load([f"t{n},8000," for n in range(4)])
    first, second = ([f"t{n},8000,{passed}" for n in range(4)] for passed in (True, False))
    (tmp_path / "second.csv").write_text("\n".join([HEADER, *second]))
    assert load(first, str(tmp_path / "second.csv")).exit_code == 0
    assert stored() == sorted(first + second)


def test_a_key_that_only_sends_reads_no_table_but_one_whose_row_it_knows(load):
    load(TEN)
    api = Api(Project.objects.get(slug="default"), "ingest")
    stranger = Api(Project.objects.create(slug="other", name="Other"), "ingest")
    known, unknown = (values_hash(attempt(task_id=task)) for task in ("t0", "x"))
    assert api.post("overlaps", {"values": [unknown]}).json() == {"results": []}
    [found] = api.post("overlaps", {"values": [known]}).json()["results"]
    assert api.get("overlaps", cursor=found["cursor"]).json()["results"][0][2] == known
    for asker, cursor in ((api, ""), (api, "x" + found["cursor"]), (stranger, found["cursor"])):
        assert asker.get("overlaps", cursor=cursor).status_code == 400


def test_rows_with_a_time_are_never_taken_for_anonymous_ones(load):
    now = timezone.now().isoformat()
    load([f"{row},{now}" for row in TEN], header=f"{HEADER},occurred_at")
    assert load(TEN).exit_code == 0
    assert stored() == sorted(TEN * 2)


@pytest.mark.parametrize("seed", range(12))
def test_after_any_undo_the_remaining_imports_decide_what_is_stored(project, seed):
    rng, imports = random.Random(seed), {}
    for _ in range(5):
        source = project.imports.create(source="file")
        imports[source] = {key: rng.choice([1, 2]) for key in rng.sample("abcdef", 4)}
        rows = imports[source].items()
        store(project, [attempt(id=key, context_tokens=size) for key, size in rows], source)
    for source in rng.sample(list(imports), 5):
        undo_import(source)
        del imports[source]
        expected = {key: size for rows in imports.values() for key, size in rows.items()}
        assert dict(project.attempts.values_list("key", "context_tokens")) == expected


def test_part_of_a_table_that_had_grown_waits_for_a_choice(load):
    grown = [*TEN, *(f"new{number},1,True" for number in range(5))]
    load(TEN)
    load(grown)
    assert (load(grown[:11]).exit_code, stored()) == (1, sorted(grown))
    load(grown[:11], "--overlap", "replace")
    assert stored() == sorted(grown[:11])


@pytest.mark.parametrize("name", ["runs.csv", "renamed.csv"])
def test_replacing_a_table_takes_the_rows_that_were_added_to_it_too(load, name):
    other = ["elsewhere,1,True"]
    load(TEN)
    load([*TEN, "new,1,True"], name=name)
    load(other)
    load([*TEN, "new,1,True", "newer,1,True"], name=name)
    assert "removes 3 attempts" in load(TEN[:9], name=name).stderr
    load(TEN[:9], "--overlap", "replace", name=name)
    assert stored() == sorted(TEN[:9] + other)
    undo_import(Import.objects.latest("pk"))
    assert stored() == sorted([*TEN, "new,1,True", "newer,1,True", *other])


def test_replacing_a_table_leaves_the_runs_that_were_imported_with_it(load, tmp_path):
    load(TEN)
    load(["elsewhere,1,True"], str(tmp_path / "runs.csv"), name="other.csv")
    load([*TEN, "collected,1,True"], name="all.csv")
    load(TEN[:9], "--overlap", "replace")
    assert stored() == sorted([*TEN[:9], "elsewhere,1,True", "collected,1,True"])


def test_replacing_removes_no_row_that_another_file_of_the_import_has(load, tmp_path):
    load(TEN, name="whole.csv")
    load(TEN[:9], str(tmp_path / "whole.csv"), "--overlap", "replace", name="cut.csv")
    assert stored() == sorted(TEN)


@pytest.mark.parametrize("name", ["first.csv", "renamed.csv"])
def test_a_corrected_run_replaces_itself_and_not_a_later_run_of_its_tasks(load, name):
    first, second = ([f"t{n},8000,{passed}" for n in range(4)] for passed in (True, False))
    load(first, name="first.csv")
    load(second, "--overlap", "add", name="second.csv")
    corrected = [*first[:3], second[3]]
    load(corrected, "--overlap", "replace", name=name)
    assert stored() == sorted(corrected + second)


@pytest.mark.parametrize("step", [1, -1])
def test_nothing_stays_of_two_undone_imports_that_wrote_by_turns(project, step):
    watch, other = (project.imports.create(source=name) for name in ("watch", "file"))
    for size, source in enumerate([watch, other, watch], 1):
        store(project, [attempt(id="a", context_tokens=size)], source)
    for source in (watch, other)[::step]:
        undo_import(source)
    assert not project.attempts.exists()


def revised(rng, rows, fresh):
    """The rows after one of the things that people do to a table, and whether it only grew."""
    place = rng.randrange(len(rows))
    task, size, passed = rows[place].split(",")
    edit = rng.choice(["grow", "grow", "sort", "cut", "flip", "resize"])
    if edit in ("grow", "sort"):
        return (rows + fresh, True) if edit == "grow" else (rng.sample(rows, len(rows)), True)
    changed = {
        "cut": [],
        "flip": [f"{task},{size},{passed != 'True'}"],
        "resize": [f"{task},{int(size) + 1},{passed}"],
    }
    return rows[:place] + changed[edit] + rows[place + 1 :], False


@pytest.mark.parametrize("seed", range(4))
def test_runs_of_the_same_tasks_stay_equal_to_their_files_through_any_edits(load, tmp_path, seed):
    rng = random.Random(seed)

    def drawn(first, count):
        return [f"t{n},8000,{rng.random() < 0.6}" for n in range(first, first + count)]

    files = {name: drawn(0, 12) for name in ("a.csv", "b.csv")}
    for name, rows in files.items():
        load(rows, "--overlap", "add", name=name)
    for step in range(8):
        name, before = rng.choice(list(files)), stored()
        files[name], only_grew = revised(rng, files[name], drawn(len(files[name]), 7))
        others = [str(tmp_path / each) for each in files if each != name and rng.random() < 0.5]
        # The header differs, since a file that returns to its earlier bytes is taken for a copy.
        saved = {"name": name, "header": HEADER + " " * (step + 1)}
        assert load(files[name], *others, **saved).exit_code == (0 if only_grew else 1)
        if not only_grew:
            assert stored() == before
            load(files[name], *others, "--overlap", "replace", **saved)
        assert stored() == sorted(files["a.csv"] + files["b.csv"])


@pytest.mark.parametrize("choice", ["add", "replace"])
def test_a_choice_that_is_always_passed_does_not_touch_a_run_that_only_grew(load, choice):
    first, second = ([f"t{n},8000,{passed}" for n in range(4)] for passed in (False, True))
    load(first, name="first.csv")
    load(second[:2], "--overlap", "add")
    load(second, "--overlap", choice)
    assert stored() == sorted(first + second)


def test_a_run_with_the_same_outcomes_at_other_costs_waits_for_a_choice(load):
    header = f"{HEADER},cost_usd,composition.diff,files_patched,tags.team"
    monday, tuesday = ([f"{row},{cost},700,a.py,é" for row in TEN] for cost in (0.1, 2))
    load(monday, header=header)
    assert "10 unchanged" in load(monday[::-1], header=header).stdout
    assert load(tuesday, header=header).exit_code == 1
    load(tuesday, "--overlap", "add", header=header)
    assert sorted(StoredAttempt.objects.values_list("cost_usd", flat=True)) == [0.1] * 10 + [2] * 10


def test_the_question_counts_what_replacing_then_removes(load):
    rows = [f"t{n},8000,True" for n in range(6)]
    load(rows)
    project = Project.objects.get(slug="default")
    set_verdicts(project, [(project.attempts.get(task_id="t5").key, {"passed": False})])
    edited = ["t0,8000,", *rows[1:3]]
    assert "removes 3 attempts" in load(edited).stderr
    assert "3 withdrawn" in load(edited, "--overlap", "replace").stdout
    assert stored() == ["t0,8000,None", *rows[1:3], "t5,8000,False"]
    assert load(edited, end="\r\n").exit_code == 0


def test_files_of_one_name_in_one_import_stay_apart(load, tmp_path):
    for model, passed in (("m1", True), ("m2", False)):
        (tmp_path / model / "eval").mkdir(parents=True)
        (tmp_path / model / "eval/runs.csv").write_text(f"{HEADER}\na,1,{passed}\nb,1,{passed}")
    CliRunner().invoke(rotwatch, ["import", str(tmp_path)])
    load(["a,1,True"], "--overlap", "replace", name="m1/eval/runs.csv")
    assert stored() == ["a,1,False", "a,1,True", "b,1,False"]


def test_rows_of_several_files_that_were_stored_without_names_are_never_removed(load, tmp_path):
    load(["other,1,True"], name="other.csv")
    undo_import(Import.objects.get())
    load(TEN, str(tmp_path / "other.csv"))
    StoredAttempt.objects.update(source_file=None)
    load([*TEN, "new,1,True"], "--overlap", "replace")
    assert stored() == sorted([*TEN, "new,1,True", "other,1,True"])


def test_only_the_last_version_of_a_table_that_grows_daily_is_read(load):
    for days in range(1, 5):
        load(TEN[: 2 * days])
    api = Api(Project.objects.get(slug="default"))
    found = api.post("overlaps", {"values": [values_hash(attempt(task_id="t0"))]}).json()
    assert [bool(each["cursor"]) for each in found["results"]] == [False, False, False, True]


@pytest.mark.parametrize("order", [(2, 0), (0, 2)])
def test_undoing_a_replacement_and_the_first_version_leaves_the_grown_table(load, order):
    grown = [*TEN, "new,1,True"]
    load(TEN)
    load(grown)
    load(grown[5:], "--overlap", "replace")
    imports = list(Import.objects.order_by("pk"))
    for position in order:
        undo_import(imports[position])
    assert stored() == sorted(grown)
    undo_import(imports[1])
    assert stored() == []


@pytest.mark.parametrize("name", ["runs.csv", "renamed.csv"])
def test_a_corrected_table_is_not_taken_for_a_smaller_run_that_it_holds(load, name):
    corrected = [*TEN[:9], "t4,8000,True"]
    load(TEN)
    for copy in ("smoke.csv", "copy.csv"):
        load(TEN[:6], "--overlap", "add", name=copy)
    assert load(corrected, name=name).exit_code == 1
    load(corrected, "--overlap", "replace", name=name)
    assert stored() == sorted(corrected + TEN[:6])


def test_a_folder_with_a_table_and_its_corrected_copy_counts_it_once(load, tmp_path):
    corrected = [*TEN[:9], "t4,8000,True"]
    load(TEN, name="v1.csv")
    load(corrected, "--overlap", "replace", name="v2.csv")
    for _ in range(2):
        assert CliRunner().invoke(rotwatch, ["import", str(tmp_path)]).exit_code == 0
        assert stored() == sorted(corrected)


def test_of_several_runs_under_one_name_the_one_with_the_same_outcomes_is_replaced(load):
    first, second = [f"t{n},1,{n > 1}" for n in range(4)], [f"t{n},1,True" for n in range(6)]
    load(first)
    load(second, "--overlap", "add")
    load(second[:4], "--overlap", "replace")
    assert stored() == sorted(first + second[:4])


def test_a_new_run_may_hold_a_smaller_one_of_another_name(load):
    load(TEN[:2], name="smoke.csv")
    load(TEN, "--overlap", "add")
    assert stored() == sorted(TEN[:2] + TEN)
