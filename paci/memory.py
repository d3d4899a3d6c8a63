"""When freed memory is kept, and when it is handed back. What glibc is told matters only there."""

import ctypes
import gc
import sys
from functools import cache

_M_ARENA_MAX = -8


@cache
def reuse_memory(megabytes: int) -> None:
    """Once a block this large has been freed, up to twice as much is kept for the next arrays.

    Otherwise they go back to the system, and faulting them in again is a third of the time.
    """
    bytes(megabytes * 10**6)


def share_one_heap() -> None:
    """With a heap each, threads would keep for good as much as each had ever needed."""
    _call("mallopt", _M_ARENA_MAX, 1)


def freeze_libraries() -> None:
    """Or their objects, by their number, put off collecting the garbage of each piece of work."""
    gc.collect()
    gc.freeze()


def release_memory() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
