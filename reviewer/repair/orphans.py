"""Ends the processes that left a command's process group, as a build daemon does. Only Linux can find them."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reviewer.repair.stops import undisturbed

_PR_SET_CHILD_SUBREAPER = 36


@contextmanager
def no_orphans() -> Iterator[None]:
    """Whatever is orphaned inside the block becomes this process's child, and is killed at its end."""
    earlier = _children()
    _adopt(True)
    try:
        yield
    finally:
        with undisturbed():
            while orphans := _children() - earlier:
                for pid in orphans:
                    try:
                        os.kill(pid, signal.SIGKILL)
                        os.waitpid(pid, 0)
                    except OSError:
                        earlier.add(pid)
            _adopt(False)


def _adopt(wanted: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)


def _children() -> set[int]:
    with suppress(OSError):
        return set(map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()))
    return set()
