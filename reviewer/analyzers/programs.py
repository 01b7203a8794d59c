"""Runs a bundled linter on copies of files, where nothing from the change can configure or replace it."""

import subprocess
from collections.abc import Container, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

TIME_LIMIT = 60.0


class AnalyzerError(Exception):
    """The analyzer gave no usable result. The message is the same on every run: no paths, times or program output."""


class Output(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


def installed(name: str) -> Path:
    """The program that the package of that name installed. PATH could lead into the workspace."""
    try:
        files = metadata.files(name) or []
    except metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name in (name, f"{name}.exe"):
            return Path(file.locate())
    raise AnalyzerError("it is not installed; reinstall the reviewer with its dependencies")


def run_on(
    files: Mapping[str, str], program: Path, arguments: Sequence[str], *, codes: Container[int], seconds: float
) -> Output:
    """Runs `program` in a folder that holds only `files`, whose names the caller made up, with an empty environment."""
    try:
        with TemporaryDirectory(prefix="reviewer-") as folder:
            for name, text in files.items():
                copy = Path(folder, name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(text.encode(errors="replace"))
            done = subprocess.run(
                [program, *arguments],
                cwd=folder,
                env={"HOME": folder, "NO_COLOR": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
    except subprocess.TimeoutExpired:
        raise AnalyzerError("it ran past its time limit; split the change or `ignore` its largest files") from None
    except OSError as error:
        raise AnalyzerError(f"it could not be started ({error.strerror})") from None
    if done.returncode not in codes:
        raise AnalyzerError(f"it crashed with exit code {done.returncode}")
    return Output(done.returncode, done.stdout, done.stderr)
