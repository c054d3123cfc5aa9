"""Cuts a stream of items into lists."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

# Older builds of SQLite take 999 parameters in a statement.
_QUERY_PARAMETERS = 900

Item = TypeVar("Item")


def chunked(items: Iterable[Item], size: int = _QUERY_PARAMETERS) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
