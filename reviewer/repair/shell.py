"""Runs the project's commands: with a time limit, bounded output, and no process left behind."""

import ctypes
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile

from reviewer.privacy.conceal import Mask
from reviewer.repair.records import RepairRecords
from reviewer.repair.stops import RepairAllowance, signals_deferred
from reviewer.repair.worktree import Worktree

HEAD_BYTES = 8_000
TAIL_BYTES = 24_000
MOST_LOG_BYTES = 32 * 1024 * 1024
_POLL = 0.05
_NOT_FOUND = 127
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]")
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class CommandResult:
    command: str
    code: int | None
    """None if it was killed at its time limit."""
    output: str
    """The start and the end of what it printed."""
    seconds: float
    log: str = field(default="", repr=False)
    """All that it printed, unmasked, for reading test results from. Empty past MOST_LOG_BYTES."""

    @property
    def ending(self) -> str:
        if self.code is None:
            return f"timed out after {self.seconds:.0f} s"
        return f"exited {self.code}{' (command not found)' if self.code == _NOT_FOUND else ''}"


def run(command: str, cwd: Path, environ: Mapping[str, str], seconds: float, stdin: str = "") -> CommandResult:
    started, output = time.monotonic(), _Output()
    with TemporaryFile() as given, no_orphans():
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        with subprocess.Popen(
            command,
            shell=True,
            cwd=cwd,
            env=environ,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                code = _follow(process, output, started + seconds)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    return CommandResult(command, code, output.text(), time.monotonic() - started, output.log())


def _follow(process: subprocess.Popen[bytes], output: "_Output", deadline: float) -> int | None:
    """The command is over when its shell is, although something left in the background may hold the pipe open."""
    assert process.stdout
    pipe = process.stdout.fileno()
    while time.monotonic() < deadline:
        code = process.poll()
        if select.select([pipe], [], [], _POLL if code is None else 0)[0]:
            # No pipe holds more than this, so one read after the end gets all that was written before it.
            if not (piece := os.read(pipe, 1 << 20)):
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(deadline - time.monotonic())
            output.add(piece)
        if code is not None:
            return code
    return None


class _Output:
    """The start and the end of a stream, and all of it if it is not too long."""

    def __init__(self) -> None:
        self._head, self._tail, self._size = b"", b"", 0
        self._pieces: list[bytes] = []

    def add(self, piece: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += piece[:room]
        self._tail = (self._tail + piece[room:])[-TAIL_BYTES:]
        self._size += len(piece)
        if self._size <= MOST_LOG_BYTES:
            self._pieces.append(piece)

    def log(self) -> str:
        whole = b"".join(self._pieces) if self._size <= MOST_LOG_BYTES else b""
        return _COLOUR.sub("", whole.decode(errors="replace"))

    def text(self) -> str:
        kept = self._head + self._tail
        if self._size > len(kept):
            # Whole lines only: half a credential would not be recognised and masked.
            head, tail = self._head.rpartition(b"\n")[0], self._tail.partition(b"\n")[2]
            kept = b"%s\n[%d bytes left out]\n%s" % (head, self._size - len(head) - len(tail), tail)
        return _COLOUR.sub("", kept.decode(errors="replace")).strip()


@contextmanager
def no_orphans() -> Iterator[None]:
    """Whatever is orphaned inside the block becomes this process's child, and is killed at its end."""
    earlier = _children()
    _adopt(True)
    try:
        yield
    finally:
        with signals_deferred():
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


@dataclass(frozen=True)
class CommandRunner:
    """Runs commands within the repair's limits, and masks and records their output."""

    worktree: Worktree
    records: RepairRecords
    allowance: RepairAllowance
    seconds: float
    environ: Mapping[str, str] = field(repr=False)
    redact: Mask

    def run(
        self, command: str, variables: Mapping[str, str] = {}, stdin: str = "", readable: Callable[[str], str] = str
    ) -> CommandResult:
        """Runs a command in the worktree and records it. `readable` rewrites output that is meant for a program."""
        seconds = min(self.seconds, self.allowance.seconds())
        ran = run(command, self.worktree.path, {**self.environ, **variables}, seconds, stdin)
        shown = _Output()
        shown.add(readable(ran.log).encode(errors="replace"))
        ran = replace(ran, output=self.redact(shown.text() if ran.log else ran.output))
        self.records.command(ran.command, ran.ending, ran.output)
        self.allowance.seconds()
        return ran
