"""The flags that `reviewer fix` and `reviewer tdd` share."""

from typing import Annotated

from typer import Option

from reviewer.cli.flags import items
from reviewer.config import spellings as config_spellings
from reviewer.domain.errors import UsageError
from reviewer.domain.options import split_list

DEFAULT_COMMAND_TIMEOUT = 600.0
DEFAULT_TIMEOUT_MINUTES = 60.0

TestCommand = Annotated[
    str,
    Option(help="Runs the tests; detected by default. {tests} stands for chosen tests, {junit} for a report to write."),
]
BuildCommand = Annotated[str, Option(help="Runs before each run of the tests.")]
SetupCommand = Annotated[str, Option(help="Runs once in the scratch worktree, to install dependencies.")]
Junit = Annotated[str, Option(help="Glob of the JUnit XML that the tests write. By default any that a run writes.")]
Allow = Annotated[list[str] | None, Option(help="Globs of the only files that may change, tests included.")]
UpdateTests = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="Test files whose existing tests may change, for a change of behaviour."),
]
FixerCommand = Annotated[str, Option(help="An outside coding agent that makes the edits. Its brief is on stdin.")]
PassEnv = Annotated[list[str] | None, Option(help="Variables that commands keep although they look like credentials.")]
FixerEnv = Annotated[list[str] | None, Option(help="Variables that only the fixer command keeps, such as its key.")]
Uncommitted = Annotated[bool, Option("--uncommitted", help="Start from the working tree instead of HEAD.")]
CommandTimeout = Annotated[float, Option(help="Seconds that any one command may take.")]
TimeoutMinutes = Annotated[float, Option(help="For the whole repair.")]


def globs(name: str, flags: list[str] | None) -> tuple[str, ...]:
    if flags and not items(flags):
        raise UsageError(f"{name} is empty; give a glob, or leave it out")
    try:
        return config_spellings.globs(tuple(part for flag in flags or () for part in _globs_in(flag)))
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def _globs_in(flag: str) -> tuple[str, ...]:
    """In `*.{ts,tsx}` a comma is part of the glob."""
    return (flag,) if "{" in flag else split_list(flag)
