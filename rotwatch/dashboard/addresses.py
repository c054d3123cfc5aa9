from collections.abc import Mapping
from typing import Any

from django.http import QueryDict


def changed(parameters: QueryDict, changes: Mapping[str, Any]) -> QueryDict:
    """A copy without empty values. A list gives a parameter several values; `None` removes it."""
    result = QueryDict(mutable=True)
    for name, given in {**dict(parameters.lists()), **changes}.items():
        values = given if isinstance(given, list | tuple) else [given]
        if kept := [str(value) for value in values if value not in (None, "")]:
            result.setlist(name, kept)
    return result
