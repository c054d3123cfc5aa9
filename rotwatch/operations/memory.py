"""Gives the memory that an analysis used back to the system."""

import ctypes
import gc
import platform
import threading
import time

_ARENA_MAX = -8
_TICK_SECONDS = 1
_BUSY_SECONDS = 0.05
_collection_due = threading.Event()


def keep_memory_low() -> None:
    """Call it once in a process, before it starts threads."""
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        # With a heap for each thread, each would stay as large as the largest analysis made it.
        glibc.mallopt(_ARENA_MAX, 1)
    threading.Thread(target=_tidy, args=(glibc,), name="memory", daemon=True).start()


def collect_soon() -> None:
    """A rendered template is a reference cycle, and keeps the arrays in its context alive."""
    _collection_due.set()


def _tidy(glibc: ctypes.CDLL | None) -> None:
    untidy = True
    while True:
        before = time.process_time()
        if _collection_due.wait(_TICK_SECONDS):
            _collection_due.clear()
            gc.collect()
            untidy = True
        elif time.process_time() - before > _BUSY_SECONDS:
            # A busy process would only have to ask for the pages again.
            untidy = True
        elif untidy:
            gc.collect()
            if glibc:
                glibc.malloc_trim(0)
            untidy = False
