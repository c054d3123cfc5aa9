"""Keeps the kit's own failures out of the agent."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("rotwatch")


@contextmanager
def shielded(task: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("Could not %s", task)
