"""`--infer-verdicts`: each run of edits in a transcript, judged by the test command after it."""

from collections.abc import Iterator
from typing import NamedTuple

from ingest.window.outputs import result_of_tests
from ingest.window.sorting import Sorter
from ingest.window.thread import Action, Call


class TestedEdits(NamedTuple):
    edits: list[Action]
    last_call: Call
    passed: bool


def tested_edits(sorter: Sorter) -> Iterator[TestedEdits]:
    """A test command that never ran, or ran with the edits stashed, leaves the run open."""
    edits: list[Action] = []
    last_call = None
    stashed = False
    for call in sorter.thread.calls:
        for action in call.actions:
            effect = sorter.effects[action]
            tests_left = effect.steps.count("test")
            # Where one command tests both with and without the edits, its output is mixed.
            mixed = tests_left > 1 and "stash" in effect.steps
            for step in effect.steps:
                if step in ("stash", "unstash"):
                    stashed = step == "stash"
                elif step == "edit" and sorter.edits_patch(action):
                    edits, last_call, stashed = [*edits, action], call, False
                elif step == "test" and not (tests_left := tests_left - 1):
                    status = action.exit_code if effect.status_of == "test" else None
                    passed = (
                        result_of_tests(action.output, status)
                        if action.output is not None
                        else None
                    )
                    if edits and last_call and passed is not None and not (stashed or mixed):
                        yield TestedEdits(edits, last_call, passed)
                        edits = []
