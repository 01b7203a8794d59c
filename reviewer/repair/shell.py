"""Runs one of the project's commands: with a time limit, bounded output and a process group of its own."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from reviewer.repair.orphans import no_orphans

HEAD_BYTES = 8_000
TAIL_BYTES = 24_000
_POLL = 0.05
_NOT_FOUND = 127
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]")


@dataclass(frozen=True)
class Ran:
    command: str
    code: int | None
    """None if it was killed at its time limit."""
    output: str
    seconds: float

    @property
    def ending(self) -> str:
        if self.code is None:
            return f"timed out after {self.seconds:.0f} s"
        return f"exited {self.code}{' (command not found)' if self.code == _NOT_FOUND else ''}"


def run(command: str, cwd: Path, environ: Mapping[str, str], seconds: float, stdin: str = "") -> Ran:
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
    return Ran(command, code, output.text(), time.monotonic() - started)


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
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, piece: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += piece[:room]
        self._tail = (self._tail + piece[room:])[-TAIL_BYTES:]
        self._size += len(piece)

    def text(self) -> str:
        kept = self._head + self._tail
        if self._size > len(kept):
            # Whole lines only: half a credential would not be recognised and masked.
            head, tail = self._head.rpartition(b"\n")[0], self._tail.partition(b"\n")[2]
            kept = b"%s\n[%d bytes left out]\n%s" % (head, self._size - len(head) - len(tail), tail)
        return _COLOUR.sub("", kept.decode(errors="replace")).strip()
