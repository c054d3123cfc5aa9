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


class AnonymousRow(msgspec.Struct, array_like=True, frozen=True, gc=False):
    table: str
    id: str
    values: ValuesHash
    result: Annotated[str | None, Meta(description="A hash of the rest; null without an outcome.")]
    removable: Annotated[bool, Meta(description="Whether a table that lacks it may replace it.")]


class EarlierImport(msgspec.Struct):
    """An import that brought a row with the values of one in the new table."""

    number: int
    resumed: Annotated[bool, Meta(description="Whether it is the one that asks, begun again.")]
    cursor: Annotated[
        str | None, Meta(description="Where its rows begin; null if later imports hold its tables.")
    ]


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
