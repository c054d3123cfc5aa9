"""What an import and its project tell each other about tables of anonymous rows.

A row with no id, time or run is known only by its values.
"""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

Choice = Literal["replace", "add"]
ValuesHash = Annotated[
    str, Meta(min_length=24, max_length=24, description="A hash of what a derived id is made of.")
]


class NewTable(msgspec.Struct):
    """Some of the rows of a table that is being imported."""

    values: list[ValuesHash]
    known: Annotated[list[int], Meta(description="Numbers of imports to leave out.")] = []
    grown_from: Annotated[
        str | None, Meta(description="An import's cursor: finds those that hold all its rows too.")
    ] = None


class AnonymousRow(msgspec.Struct, array_like=True, frozen=True, gc=False):
    table: str
    id: str
    values: ValuesHash
    passed: bool | None


class EarlierImport(msgspec.Struct):
    """An import that stored a row with the values of one in the new table."""

    number: int
    grown: Annotated[bool, Meta(description="Whether it added to a table before it.")]
    resumed: Annotated[bool, Meta(description="Whether it is the one that asks, begun again.")]
    cursor: Annotated[str, Meta(description="Where its rows begin.")]


class EarlierImports(msgspec.Struct):
    results: list[EarlierImport]


class AnonymousRows(msgspec.Struct):
    results: list[AnonymousRow]
    cursor: Annotated[str | None, Meta(description="Where to go on; null on the last page.")]


class EarlierTables(NamedTuple):
    """Reads the anonymous rows that a project holds, here or on a server."""

    find_imports: Callable[[NewTable], Iterable[EarlierImport]]
    read_rows: Callable[[str], AnonymousRows]


class Overlap(msgspec.Struct):
    """What `replace` would do to an earlier table."""

    earlier: str
    shared: int
    removed: int
