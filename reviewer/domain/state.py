"""What a later run needs, beyond the findings, to carry on from a result."""

from typing import Literal

from reviewer.domain.tracking import CodeQuery
from reviewer.domain.values import Value


class Reading(Value):
    """One role's answer about some passages, from one provider. Like a judgement, it stands while its key holds."""

    role: str
    provider: str
    passages: tuple[str, ...]
    key: str = ""
    requests: tuple[CodeQuery, ...] = ()


class FileMarks(Value):
    """One file's diff, in a form that a later diff can be compared with."""

    stamp: str
    """A digest of all of it."""
    lines: str | None = ""
    """A short mark for each changed line, run together. None where the change is too large for that."""


class State(Value):
    version: Literal[2] = 2
    diff: str = ""
    """A digest of the pull request's own diff, blind to line numbers and commits."""
    files: dict[str, FileMarks] = {}
    earlier: dict[str, dict[str, FileMarks | None]] = {}
    """By digest, each earlier diff against which a claim was last judged: the files in which it differs from this."""
    settings: str = ""
    """A digest of the settings that shape what the panel is asked."""
    readings: tuple[Reading, ...] = ()
    security_asked_for: bool = False
    """The lead has asked for security-scanner, which holds for the rest of the pull request's life."""
    rules: tuple[str, ...] = ()
    """The ids of the rules and lessons that were in force for the change."""
