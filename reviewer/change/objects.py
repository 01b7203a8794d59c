"""Git's names and blobs as Python values."""

import codecs
import json
import os
import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

from reviewer.change.git import Git, GitError, Watchdog
from reviewer.domain.change import MissingObject

FILE_BYTES = 20_000_000
"""A larger file is unread, never cut short."""
SNIFFED_BYTES = 8000
"""How far git itself looks for the NUL that makes a file binary."""
_KEPT_BYTES = 16_000_000
_FEW_BLOBS = 20
"""This many round trips cost less than another process."""
_STOPPED = "it stopped early; check the repository with `git fsck`"
UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# Hiragana in UTF-16 has a `0` in every second byte.
_ASCII_RUN = re.compile(rb"[ -/1-~]{24}")
_LIKE_AN_ESCAPE = re.compile(rb"\\(?=x[0-9a-f]{2})")


def path_of(name: bytes) -> str:
    """A file name as valid Unicode. Stray bytes read `\\xe9`, and no two names give the same path."""
    return _LIKE_AN_ESCAPE.sub(lambda _: rb"\x5c", name).decode(errors="backslashreplace")


def text_of(content: bytes) -> str:
    """UTF-8, or what its byte order mark says. Any other byte reads `\\x8b`, so that no difference is lost."""
    # Despite its module, this looks only at the first four bytes, and not for JSON.
    return content.decode(json.detect_encoding(content), errors="backslashreplace")


class TreeEntry(NamedTuple):
    """One version of a file, as a tree lists it."""

    name: bytes
    mode: str
    oid: str

    @property
    def path(self) -> str:
        return path_of(self.name)

    @property
    def is_symlink(self) -> bool:
        return self.mode == "120000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"

    @property
    def is_regular(self) -> bool:
        return not (self.is_symlink or self.is_submodule)


class Blob(NamedTuple):
    size: int
    content: bytes
    """Only the start of it, if it is too large."""

    @property
    def too_large(self) -> bool:
        return self.size > FILE_BYTES

    @property
    def is_utf16(self) -> bool:
        return self.content.startswith(UTF16_MARKS)

    @property
    def looks_binary(self) -> bool:
        start = self.content[:SNIFFED_BYTES]
        if not self.is_utf16:
            return b"\0" in start
        # A shell would run plain ASCII behind the mark, which a model would be shown as Chinese.
        return "\0" in text_of(start) or _ASCII_RUN.search(self.content) is not None

    @property
    def text(self) -> str | None:
        """None if it is binary or too large."""
        return None if self.too_large or self.looks_binary else text_of(self.content)


class Objects:
    """A repository's blobs, read through `git cat-file --batch`. Threads may share it."""

    def __init__(self, git: Git, process: subprocess.Popen[bytes], watchdog: Watchdog) -> None:
        self.git = git
        self._process = process
        self._watchdog = watchdog
        self._lock = threading.Lock()
        self._kept: dict[str, Blob] = {}
        self._room = _KEPT_BYTES

    def blobs(self, oids: Sequence[str]) -> Iterator[Blob | None]:
        """Many in one pass, None for a missing one. Some are kept, since asking for one alone is a round trip."""
        with ExitStack() as stack:
            answers = None
            if len(oids) > _FEW_BLOBS:
                asked = "".join(f"{oid}\n" for oid in oids).encode()
                answers = stack.enter_context(self.git.stream("cat-file", "--batch", "--buffer", stdin=asked))
            for oid in oids:
                try:
                    blob = _next_blob(answers) if answers else self.blob(oid)
                except MissingObject:
                    yield None
                    continue
                if oid not in self._kept and len(blob.content) <= self._room:
                    self._kept[oid] = blob
                    self._room -= len(blob.content)
                yield blob

    def blob(self, oid: str) -> Blob:
        if oid in self._kept:
            return self._kept[oid]
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        with self._lock, self._watchdog.timed():
            # Past the buffer, so that closing has nothing left to flush. A dead process shows when it is read.
            with suppress(BrokenPipeError):
                os.write(requests.fileno(), f"{oid}\n".encode())
            return _next_blob(answers)


def _next_blob(answers: IO[bytes]) -> Blob:
    """One answer of `git cat-file --batch`."""
    if not (header := answers.readline().split()):
        raise GitError("cat-file", _STOPPED)
    if header[-1] == b"missing":
        raise MissingObject(f"git object {header[0][:12].decode()} is missing; review from a full clone")
    size = int(header[-1])
    content = answers.read(size if size <= FILE_BYTES else SNIFFED_BYTES)
    remaining = size - len(content) + 1
    while remaining:
        if not (dropped := answers.read(min(remaining, 1 << 20))):
            raise GitError("cat-file", _STOPPED)
        remaining -= len(dropped)
    return Blob(size, content)


@contextmanager
def open_objects(git: Git) -> Iterator[Objects]:
    with (
        git.start("cat-file", "--batch", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
        git.watch(process, "cat-file") as watchdog,
    ):
        yield Objects(git, process, watchdog)
