"""Runs git with a deadline, and with nothing switched on that a repository could use to run code or hide a change."""

import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from reviewer.domain.errors import ReviewerError, UsageError

_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "submodule.recurse=false", "gc.auto=0")
_ENVIRONMENT = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_GLOB_PATHSPECS": "0",
    "GIT_ICASE_PATHSPECS": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitError(ReviewerError):
    """Git failed or ran out of time."""

    def __init__(self, command: str, cause: str) -> None:
        super().__init__(f"git {command} failed: {cause}")
        self.cause = cause


@dataclass(frozen=True)
class Git:
    cwd: Path
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    timeout: float = 120

    def with_environ(self, **variables: str) -> "Git":
        return replace(self, environ={**self.environ, **variables})

    def with_config(self, settings: Mapping[str, str]) -> "Git":
        """Passes the settings through the environment, so that they reach neither argv nor a file."""
        first = int(self.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.with_environ(**variables)

    def run(self, *arguments: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> bytes:
        with self.stream(*arguments, stdin=stdin, ok=ok) as output:
            return output.read()

    def text(self, *arguments: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> str:
        return self.run(*arguments, stdin=stdin, ok=ok).decode(errors="replace").strip()

    @contextmanager
    def stream(
        self, *arguments: str, stdin: bytes = b"", ok: Sequence[int] = (0,), strict: bool = False
    ) -> Iterator[IO[bytes]]:
        """Git's output as it comes. Leaving early stops git. With `strict`, an error that git survives fails too."""
        # Files instead of pipes, so that neither side can block on the other.
        with TemporaryFile() as given, TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            with (
                self.start(*arguments, stdin=given, stderr=errors) as process,
                self.watch(process, arguments[0]) as watchdog,
                watchdog.timed(),
            ):
                assert process.stdout
                yield process.stdout
                code = None if process.stdout.read(1) else process.wait()
            errors.seek(0)
            said = errors.read(20_000).decode(errors="replace").splitlines()
        complaints = [line.partition(": ")[2] for line in said if line.startswith(("fatal: ", "error: "))]
        if (code is not None and code not in ok) or (strict and complaints):
            raise GitError(arguments[0], (complaints or said or [f"exit status {code}"])[0][:300])

    @contextmanager
    def start(
        self, *arguments: str, stdin: IO[bytes] | int, stderr: IO[bytes] | int
    ) -> Iterator[subprocess.Popen[bytes]]:
        """A process that does not outlive the block, however that is left."""
        logging.getLogger(__name__).debug("git %s", arguments[0])
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        try:
            process = subprocess.Popen(
                ["git", *settings, *arguments],
                cwd=self.cwd,
                env={**self.environ, **_ENVIRONMENT},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            if error.filename == "git" or self.cwd.is_dir():
                raise UsageError("git cannot be run; install git 2.34 or later and put it on PATH") from error
            raise UsageError(f"{self.cwd} is not a directory; run this inside a git repository") from error
        with process:
            try:
                yield process
            finally:
                _kill(process)

    @contextmanager
    def watch(self, process: subprocess.Popen[bytes], command: str) -> Iterator["Watchdog"]:
        watchdog, closed = Watchdog(process, command, self.timeout), threading.Event()
        threading.Thread(target=watchdog.patrol, args=(closed,), daemon=True).start()
        try:
            yield watchdog
        finally:
            closed.set()


class Watchdog:
    """Kills a process when a timed block outlasts the timeout. One thread serves any number of blocks in turn."""

    def __init__(self, process: subprocess.Popen[bytes], command: str, timeout: float) -> None:
        self._process, self._command, self._timeout = process, command, timeout
        self._due = math.inf
        self._expired = False

    @contextmanager
    def timed(self) -> Iterator[None]:
        self._due = time.monotonic() + self._timeout
        try:
            yield
        finally:
            self._due = math.inf
            if self._expired:
                raise GitError(self._command, f"no answer within {self._timeout:g} s")

    def patrol(self, closed: threading.Event) -> None:
        while (left := self._due - time.monotonic()) > 0:
            if closed.wait(min(left, self._timeout)):
                return
        self._expired = True
        _kill(self._process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        process.kill()
    else:
        # The whole group, since a fetch leaves the network to a child.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def isolated_git(directory: Path) -> Git:
    """Git in an empty directory. It sees no configuration, attributes, hooks or refs: the user's or the change's."""
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(("GIT_SSL_", "GIT_EXEC"))
    }
    git = Git(directory, inherited).with_environ(
        GIT_DIR=str(directory), GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", GIT_ATTR_NOSYSTEM="1"
    )
    return git.with_config({"core.attributesFile": os.devnull})


def scratch_repository(directory: Path, object_format: str) -> Git:
    """A new bare repository, isolated in the same way."""
    git = isolated_git(directory)
    git.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
    return git


def commit_messages(git: Git, since: str, head: str) -> tuple[str, ...]:
    """The messages of `since..head`, oldest first, without merges. An empty `since` is the start of history."""
    options = ("--no-merges", "--reverse", "--encoding=UTF-8", "--no-commit-header", "--format=%x00%B")
    listed = git.text("rev-list", *options, head, *([f"^{since}"] if since else []), "--")
    return tuple(message.strip() for message in listed.split("\0")[1:])
