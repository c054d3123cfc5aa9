"""The files that a patch touches, and paths compared across working directories."""

import posixpath
import re
from collections.abc import Collection

_HEADER = re.compile(
    r'^(?:diff --git (?:"a/[^\n]*?"|a/[^\n]*?) (?P<git>"b/.*"|b/.*)'
    r"|--- (?P<old>[^\t\n]+).*\n\+\+\+ (?P<new>[^\t\n]+).*\n@@"
    r"|\*\*\* (?:(?:Add|Update|Delete) File|Move to): (?P<envelope>.+))",
    re.MULTILINE,
)
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/")


def patch_files(patch: str) -> list[str]:
    """The paths in a git diff, a unified diff or an `apply_patch` envelope, in order."""
    paths = []
    for header in _HEADER.finditer(patch.replace("\r\n", "\n")):
        if header["envelope"]:
            paths.append(header["envelope"].strip())
            continue
        path = header["git"] or (header["old"] if header["new"] == "/dev/null" else header["new"])
        path = _unquoted(path.strip())
        paths.append(path[2:] if path.startswith(("a/", "b/")) else path)
    return list(dict.fromkeys(filter(None, map(relative_path, paths))))


def _unquoted(path: str) -> str:
    """Git quotes a path that is not plain ASCII, with C escapes for its bytes."""
    if len(path) < 2 or path[0] != '"' or path[-1] != '"':
        return path
    escapes = {b"t": b"\t", b"n": b"\n"}
    return re.sub(
        rb"\\(?:([0-3][0-7]{2})|(.))",
        lambda found: bytes([int(found[1], 8)]) if found[1] else escapes.get(found[2], found[2]),
        path[1:-1].encode("utf-8", "replace"),
    ).decode("utf-8", "replace")


def is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def relative_path(path: str, root: str = "") -> str:
    """`path` in its plainest form, relative to `root` if it lies inside."""
    if not path:
        return ""
    path = posixpath.normpath(path.replace("\\", "/"))
    root = root.replace("\\", "/").rstrip("/")
    return path.removeprefix(root + "/") if root else path


class PathSet:
    """A patch's paths. A log does not always say which directory a command ran in."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = set(paths)
        self._tails = {tail for path in paths for tail in _tails(path)}

    def __contains__(self, path: str) -> bool:
        if is_absolute(path):
            return path in self._paths or not self._paths.isdisjoint(_tails(path))
        return path in self._tails


def _tails(path: str) -> list[str]:
    parts = path.split("/")[-64:]
    return ["/".join(parts[start:]) for start in range(len(parts))]
