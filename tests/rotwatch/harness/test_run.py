import pytest

from benchmarks.log_summaries.record import load
from rotwatch.harness import Budget
from tests.support.harness import Agent, diff

LOG, RERUN = load()["pytest.equal"]
EDIT = "sed -i s/a/b/ cart.py"


@pytest.fixture
def start(client, receiver):
    def make(budget=None, **options):
        receiver.budget |= budget or {}
        client.budget("m", wait=30)
        return Agent(client.run("task", model="m", **options))

    return make


SET = {"restart_at": 30_000, "source": "set"}
TRIAL = SET | {"trial_share": 0.5, "trial": "t"}
IN_ARM = {Budget(**TRIAL).arm(f"run-{n}"): f"run-{n}" for n in range(20)}


@pytest.mark.parametrize("source", ["set", "measured"])
def test_a_known_budget_restarts_the_thread_that_crosses_it(start, source):
    agent = start(SET | {"source": source})
    assert [agent.turn(size) for size in (20_000, 30_000, 30_001)] == [False, False, True]


def test_the_default_counts_from_the_first_call_and_restarts_only_when_asked(start):
    windows = (25_000, 57_000, 57_001)
    asked, unasked = start(restart=True), start()
    assert [asked.turn(size) for size in windows] == [False, False, True]
    assert [unasked.turn(size) for size in windows] == [False, False, False]
    assert unasked.run.over_budget


def test_an_opening_over_budget_cannot_loop(start):
    agent = start(SET)
    assert not any(agent.turn(size) for size in range(40_000, 70_001, 5_000))
    assert agent.turn(70_001)


def test_an_opening_just_under_budget_gets_room_to_work(start):
    agent = start(SET)
    assert [agent.turn(29_000), agent.turn(31_000)] == [False, True]
    agent.restart()
    assert [agent.turn(size) for size in (29_500, 31_000, 37_001)] == [False, False, True]


def test_restarts_are_limited(start):
    agent = start(SET, max_restarts=2)
    for _ in range(5):
        agent.turn(1_000)
        if agent.turn(50_000):
            agent.restart()
    assert agent.run.restarts == 2


def test_records_carry_mode_totals_numbers_and_costs(start, sent):
    agent = start(SET)
    run = agent.run
    agent.turn(10_000, EDIT, cost=1)
    run.record(diff("cart.py"), passed=False)
    agent.turn(20_000, EDIT, cost=2)
    run.verdict(False)
    agent.turn(35_000, cost=4)
    run.observe(cost_usd=3)
    agent.restart()
    agent.turn(6_000, EDIT, cost=5)
    run.record(diff("cart.py"))
    run.verdict(False)
    run.verdict(True)  # a correction
    run.finish()
    names = ("mode", "patch_number", "context_tokens", "total_tokens", "peak_tokens", "cost_usd")
    assert [(*map(record.get, names), record["passed"]) for record in sent()] == [
        (None, 1, 10_000, 10_000, 10_000, 1, False),
        (None, 2, 20_000, 20_000, 20_000, 2, False),
        ("restarted", 1, 6_000, 41_000, 35_000, 12, True),
    ]
    assert {record["run_id"] for record in sent()} == {run.run_id}


def test_calls_after_the_last_patch_are_added_to_its_cost(start, sent):
    agent = start()
    agent.turn(1_000, EDIT, cost=1)
    agent.run.record()
    agent.run.verdict(False)
    agent.turn(2_000, cost=2)
    agent.run.finish()
    agent.run.finish()
    [record] = sent()
    assert (record["cost_usd"], record["context_tokens"], record["passed"]) == (3, 1_000, False)


def test_the_window_is_that_of_the_last_edit_not_of_the_submission(start, sent):
    agent = start()
    agent.turn(1_000, "cat rates.py", "x" * 8_000)
    agent.turn(3_100, EDIT)
    agent.turn(3_200, "echo 1 > reproduce.py && pytest", LOG)
    agent.turn(4_000, "git diff")
    agent.run.record(diff("cart.py"))
    [record] = sent()
    assert (record["context_tokens"], record["peak_tokens"]) == (3_100, 4_000)
    assert sum(record["composition"].values()) == 3_100
    assert "ci_log" not in record["composition"]


def test_a_rewritten_history_falls_back_to_the_last_reported_window(start, sent):
    agent = start()
    agent.turn(1_000, "cat a.py", "first")
    agent.turn(2_000, "cat b.py", "second")
    agent.turn(3_000, EDIT, "third")
    del agent.messages[1:3]
    agent.turn(2_500)
    agent.run.record(diff("cart.py"))
    assert (sent()[0]["context_tokens"], sent()[0].get("estimated")) == (2_500, None)


def test_a_call_without_usage_is_sized_from_the_last_one_with_it(start):
    agent = start()
    agent.turn(20_000, "cat a.py", "x" * 4_000)
    agent.turn(None)
    assert 21_000 <= agent.run.window <= 21_050


def test_the_control_keeps_its_mode_and_adds_up_its_threads(start, sent):
    agent = start(TRIAL, mode="fresh")
    for _ in range(2):
        agent.turn(1_000)
        assert not agent.turn(40_000)
        agent.restart()
    agent.turn(8_000, EDIT)
    agent.run.record()
    [record] = sent()
    assert (record["mode"], record["total_tokens"], record.get("arm")) == ("fresh", 88_000, None)


def test_the_opening_holds_only_the_failure_the_files_and_three_lines(start, tmp_path):
    (tmp_path / "cart.py").write_text("RATE = '```'\n")
    agent = start(SET, root=tmp_path)
    agent.turn(1_000, "cat rates.py", "DUMPED\n" * 500)
    agent.turn(2_000, EDIT, words="Round the total.")
    agent.turn(3_000, "pytest", LOG)
    agent.turn(40_000)
    prompts = []
    opening = agent.restart(summary=lambda prompt: prompts.append(prompt) or "1\n\n2\n3\n4th")
    assert "FAILED test_cart.py::CartTests::test_b_discount\nAssertionError: 5 != 60" in opening
    assert "cart.py\n````\nRATE = '```'\n````" in opening
    assert opening.endswith("## Tried so far\n1\n2\n3")
    assert "DUMPED" not in opening
    assert "test session starts" not in opening
    assert "Round the total." in prompts[0]
    assert len(prompts[0]) < 2_000


@pytest.mark.parametrize("summary", [None, lambda _: 1 / 0, lambda _: None, lambda _: " "])
def test_without_a_models_summary_it_is_drawn_from_the_thread(start, summary):
    agent = start(SET)
    agent.turn(1_000, EDIT, words="Round the total.")
    agent.turn(40_000, words="That did not help.")
    assert agent.restart(summary=summary).splitlines()[-2:] == [
        "Edited cart.py: Round the total.",
        "Last note: That did not help.",
    ]


def test_a_second_restart_remembers_the_first_threads_files_and_failure(start):
    agent = start(SET)
    agent.turn(1_000, f"{EDIT}; pytest", LOG)
    agent.turn(40_000)
    agent.restart()
    agent.turn(1_000, "sed -i s/a/b/ rates.py")
    opening = agent.restart()
    assert "cart.py\nrates.py" in opening
    assert "5 != 60" in opening


def test_files_too_long_or_outside_the_repository_are_only_named(start, tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "secret").write_text("SECRET")
    (tmp_path / "repo/long.py").write_text("x" * 100_000)
    agent = start(SET, root=tmp_path / "repo")
    opening = agent.restart(failing="test_a", files=["../secret", "long.py", "gone.py"])
    assert opening.endswith("test_a\n```\n\n## Files touched so far\n../secret\nlong.py\ngone.py")


def test_a_fresh_thread_reads_a_log_raw_again(start):
    run = start().run
    assert run.read_log(LOG) == LOG
    assert len(run.read_log(RERUN).splitlines()) <= 10
    run.restart()
    assert run.read_log(RERUN) == RERUN


@pytest.mark.parametrize(
    ("switch", "used", "tag"),
    [(True, False, "on"), (None, True, "on"), (None, False, "off"), (False, True, "off")],
)
def test_tags_say_which_remedies_were_on(start, sent, switch, used, tag):
    run = start(log_summary=switch, scope_gate=switch, retrieved=[], tags={"team": "a"}).run
    if used:
        assert (run.read_log(LOG) != run.read_log(LOG)) == (tag == "on")
        assert run.check_scope(diff("a.py")).ok == (tag == "off")
    run.record()
    assert sent()[0]["tags"] == {"log_summary": tag, "scope_gate": tag, "team": "a"}


def test_without_a_list_the_scope_is_what_the_agent_has_read(start):
    agent = start()
    agent.turn(1_000, "cat /work/cart.py", "...")
    agent.restart()
    agent.turn(1_000, "cat rates.py", "...")
    assert agent.run.check_scope(diff("cart.py", "rates.py", "b.py")).unjustified == ("b.py",)


def test_assignment_is_repeatable_and_in_the_given_share():
    budget = Budget(32_000, "set", 0.3, "t")
    arms = [budget.arm(f"run-{n}") for n in range(10_000)]
    assert 2_850 < arms.count("restart") < 3_150
    assert arms[:20] == [budget.arm(f"run-{n}") for n in range(20)]
    assert arms[:20] != [budget._replace(trial="u").arm(f"run-{n}") for n in range(20)]


@pytest.mark.parametrize("arm", ["restart", "continue"])
def test_a_run_is_counted_from_its_assignment_and_its_next_patch_takes_that_place(start, sent, arm):
    agent = start(TRIAL, run_id=IN_ARM[arm], restart=True)
    agent.turn(10_000, EDIT)
    agent.run.record(passed=False)
    assert agent.turn(31_000) is (arm == "restart")
    before, assigned = sent()
    assert before.get("arm") is None
    assert (assigned["arm"], assigned["passed"], assigned["tags"]["trial"]) == (arm, None, "t")
    if arm == "restart":
        agent.restart()
    agent.turn(33_000, EDIT)
    agent.run.record(passed=True)
    _, outcome = sent()
    assert (outcome["id"], outcome["occurred_at"]) == (assigned["id"], assigned["occurred_at"])
    assert (outcome["arm"], outcome["passed"], outcome["context_tokens"]) == (arm, True, 33_000)


@pytest.mark.parametrize("options", [{"restart": False}, {"restart_at": 20_000}])
def test_a_run_that_could_not_take_either_arm_stays_out_of_the_trial(start, options):
    agent = start(TRIAL, **options)
    agent.turn(1_000)
    assert agent.turn(50_000) is ("restart_at" in options)
    assert agent.run.arm is None


def test_a_run_that_has_passed_is_not_assigned(start, sent):
    agent = start(TRIAL)
    agent.turn(1_000, EDIT)
    agent.run.verdict(True)
    assert not agent.turn(50_000)
    agent.run.finish()
    assert [record.get("arm") for record in sent()] == [None]


@pytest.mark.parametrize(
    ("error", "passed"),
    [
        (None, False),
        (OSError("the sandbox died"), None),
        (ValueError("prompt is too long: 210000 tokens > 200000 maximum"), False),
    ],
)
def test_ending_with_no_patch_is_a_failure_unless_the_harness_broke(start, sent, error, passed):
    agent = start(TRIAL, run_id=IN_ARM["restart"])
    agent.turn(1_000)
    agent.turn(31_000)
    agent.restart()
    if error:
        with pytest.raises(type(error)), agent.run:
            raise error
    agent.run.finish()
    [record] = sent()
    assert (record["arm"], record["passed"]) == ("restart", passed)
    assert record.get("error") == (error and f"{type(error).__name__}: {error}")
