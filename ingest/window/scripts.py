"""The files that a short Python or JavaScript program writes or prints.

Agents without an edit tool often patch a file by writing such a program and running it.
"""

import re

_TARGET = r"""(?:[rf]?["'](?P<literal>[^"'\n]{1,300})["']|(?P<name>[\w.]{1,80}))"""
_WRITES = [
    re.compile(rf"""open\(\s*{_TARGET}\s*,\s*(?:mode\s*=\s*)?["'](?:[wax]|r\+)[bt+]*["']"""),
    re.compile(rf"""(?:Path\(\s*|(?<![\w.])){_TARGET}\s*\)?\.write_(?:text|bytes)\("""),
    re.compile(rf"""(?:writeFileSync|edit_file\w*|append_file|create_file)\(\s*{_TARGET}"""),
    re.compile(rf"""(?:insert_content_at_line|write_file|fileinput\.input)\(\s*{_TARGET}"""),
]
_WRITE_HINTS = ("write", "edit_file", "_file(", "insert_content", "inplace", "print(", "dump(")
_OPENS = re.compile(rf"""\b(?:open_file|read_file)\(\s*{_TARGET}""")
_PATH_LITERAL = re.compile(r"""["']([\w./-]{1,300}\.\w{1,8})["']""")
# Each write is resolved by a search of the program, so their number is bounded.
_MOST_WRITES = 50


def written_paths(code: str) -> list[str]:
    if not any(hint in code for hint in _WRITE_HINTS):
        return []
    paths: list[str] = []
    for pattern, hint in zip(_WRITES, ("open(", ".write_", "ile", ""), strict=True):
        if hint in code:
            for found in list(pattern.finditer(code))[:_MOST_WRITES]:
                paths += _resolved(found, code)
    return list(dict.fromkeys(paths))


def opened_paths(code: str) -> list[str]:
    """The files shown by the viewing helpers of OpenHands' and Hermes' notebooks."""
    return [found["literal"] for found in _OPENS.finditer(code) if found["literal"]]


def _resolved(found: re.Match[str], code: str) -> list[str]:
    if found["literal"]:
        return [found["literal"]]
    assignments = re.findall(
        rf"""\b{re.escape(found["name"])}\s*=\s*(?:[\w.]*Path\(\s*)?r?["']([^"'\n]+)["']""",
        code[: found.start()],
    )
    if assignments:
        return assignments[-1:]
    # A loop variable or a parameter: any path spelled out with its folder is a candidate.
    return [path for path in _PATH_LITERAL.findall(code) if "/" in path]
