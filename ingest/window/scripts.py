"""The files that a short Python or JavaScript program writes or prints.

Agents without an edit tool often patch a file by writing such a program and running it.
"""

import re

_TARGET = r"""(?:[rf]?["'](?P<literal>[^"'\n]{1,300})["']|(?P<name>[\w.]{1,80}))"""
# Each pattern is tried only where its key occurs, which is far quicker to find out.
_WRITES = {
    "open(": re.compile(
        rf"""open\(\s*{_TARGET}\s*,\s*(?:mode\s*=\s*)?["'](?:[wax]|r\+)[bt+]*["']"""
    ),
    ".write_": re.compile(rf"(?:Path\(\s*|(?<![\w.])){_TARGET}\s*\)?\.write_(?:text|bytes)\("),
    "_file": re.compile(rf"\b(?:edit|append|create|write)_file\w{{0,20}}\(\s*{_TARGET}"),
    "writeFile": re.compile(rf"writeFile(?:Sync)?\(\s*{_TARGET}"),
    "insert_content": re.compile(rf"insert_content_at_line\(\s*{_TARGET}"),
    "inplace": re.compile(rf"(?:input|FileInput)\(\s*{_TARGET}\s*,\s*inplace"),
}
_OPENS = re.compile(rf"""\b(?:open_file|read_file)\(\s*{_TARGET}""")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.])([\w.]++) *= *(?:[\w.]{0,9}Path\(\s*)?r?["']([^"'\n]{1,300})["']"""
)
_PATH_LITERAL = re.compile(r"""["']([\w./-]{1,300}\.\w{1,8})["']""")
# Each write is resolved by a search of the program, so their number is bounded.
_MOST_WRITES = 50


def written_paths(code: str) -> list[str]:
    paths: list[str] = []
    for hint, pattern in _WRITES.items():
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
    if assigned := dict(_ASSIGNMENT.findall(code, 0, found.start())).get(found["name"]):
        return [assigned]
    # A loop variable or a parameter: any path spelled out with its folder is a candidate.
    return [path for path in _PATH_LITERAL.findall(code) if "/" in path]
