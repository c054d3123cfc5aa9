"""What an action did, as far as sorting the window and finding the last edit need to know."""

from dataclasses import dataclass, field
from typing import Literal

Step = Literal["edit", "test", "stash", "unstash"]


@dataclass(slots=True)
class Effect:
    viewed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    # Files that took a program's output, or were put back or moved. These count as edits only
    # where the final patch is known to hold them.
    touched: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # An edit to files that the action does not name, such as `git apply` of a downloaded patch.
    edits_unnamed: bool = False
    by_edit_tool: bool = False
    shows_diff: bool = False
    builds: bool = False
    # A plan, a thought or a closing message, passed through a tool.
    speaks: bool = False
    steps: list[Step] = field(default_factory=list)
    # The step that the action's exit status belongs to, if any.
    status_of: Step | None = None

    def edit(self, *paths: str) -> "Effect":
        self.edited += paths
        self.edits_unnamed |= not paths
        self.steps.append("edit")
        self.status_of = "edit"
        return self

    def test(self) -> "Effect":
        self.steps.append("test")
        self.status_of = "test"
        return self
