"""The effect of a tool call. Harnesses name their tools freely, so arguments count as well."""

import re
import shlex
from collections.abc import Mapping

from ingest.window.commands import ShellSession
from ingest.window.effects import Effect
from ingest.window.patches import patch_files
from ingest.window.scripts import opened_paths, written_paths
from ingest.window.thread import Action
from ingest.window.values import first, get, items, string

_PATH_KEYS = ["path", "file_path", "filePath", "filepath", "notebook_path", "file", "filename"]
_PATH_KEYS += ["target_file", "absolute_path", "file_name", "relative_path", "abs_path"]
_EDITOR_COMMANDS = {"create", "str_replace", "insert", "undo_edit", "write", "edit"}
_EDIT_WORDS = {"edit", "multiedit", "editor", "write", "patch", "replace", "create", "insert"}
_EDIT_WORDS |= {"append", "apply", "update", "save"}
_VIEW_WORDS = {"read", "view", "open", "cat", "get", "show", "goto", "scroll"}
_TEST_WORDS = {"test", "tests", "pytest", "ci"}
_BUILD_WORDS = {"build", "lint", "compile", "typecheck"}
_SPEAKING = {"think", "finish", "todo_write", "update_plan", "task_tracker", "exit_plan_mode"}
_SPEAKING |= {"mark_task_complete", "todowrite", "task_create", "task_update", "todo"}
_NAMELESS_EDITS = {"apply_patch", "edit", "multi_edit", "write", "apply_diff", "submit_patch"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def tool_effect(action: Action, shell: ShellSession) -> Effect:
    words = [word.lower() for word in _WORD.findall(action.tool.rpartition("__")[2])]
    name = "_".join(words)
    arguments = action.arguments
    path = string(first(arguments, *_PATH_KEYS))
    command = _command_line(first(arguments, "command", "cmd", "keystrokes", "commands"))
    if name in _SPEAKING:
        return Effect(speaks=True)
    if name == "memory":
        return Effect()
    if path and command == "view":
        listing = "files and directories" in (action.output or "")[:100]
        return Effect(viewed=[] if listing else [path])
    if path and (command in _EDITOR_COMMANDS or _EDIT_WORDS.intersection(words)):
        shell.remember(path, string(first(arguments, "file_text", "content")))
        return Effect(by_edit_tool=True).edit(path)
    if _VIEW_WORDS.intersection(words) and not {"dir", "directory"}.intersection(words):
        paths = [path, *map(string, items(first(arguments, "paths", "file_paths")))]
        if any(paths):
            return Effect(viewed=list(filter(None, paths)))
    if _EDIT_WORDS.intersection(words):
        patch = string(first(arguments, "patch", "diff", "input", "patchText")) or command
        if (named := patch_files(patch) or _operation_paths(arguments)) or name in _NAMELESS_EDITS:
            return Effect().edit(*named)
    if not command and {"bash", "shell", "terminal"}.intersection(words):
        command = string(first(arguments, "input", "script", "code"))
    if command:
        return shell.effect(command, string(first(arguments, "workdir", "cwd")))
    if code := string(get(arguments, "code")):
        return _code_effect(code, shell)
    if _TEST_WORDS.intersection(words):
        return Effect().test()
    if named := patch_files(string(get(arguments, "input")).replace("\\n", "\n")):
        return Effect().edit(*named)
    return Effect(builds=bool(_BUILD_WORDS.intersection(words)), shows_diff="diff" in words)


def _command_line(command: object) -> str:
    return string(command) or shlex.join(map(string, items(command)))


def _operation_paths(arguments: Mapping[str, object]) -> list[str]:
    path = string(get(arguments, "operation", "path"))
    return [path] if path else []


def _code_effect(code: str, shell: ShellSession) -> Effect:
    escapes = [line[1:] for line in code.splitlines() if line.startswith("!")]
    effect = shell.effect("\n".join(escapes))
    effect.viewed += opened_paths(code)
    written = written_paths(code)
    return effect.edit(*written) if written else effect
