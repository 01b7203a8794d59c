"""What a later run needs, beyond the findings, to carry on from a result."""

from typing import Literal

from reviewer.values import Value


class Reading(Value):
    """Passages of the change that the same roles have read with the same providers."""

    readers: dict[str, tuple[str, ...]]
    """Role to providers."""
    passages: tuple[str, ...]


class State(Value):
    version: Literal[1] = 1
    diff: str = ""
    """A digest of the change's content, blind to line numbers and commits."""
    settings: str = ""
    """A digest of everything else that shapes what the panel is asked."""
    readings: tuple[Reading, ...] = ()
    """Every passage of the change, also those that nobody has read."""
    unverified: tuple[str, ...] = ()
    """Findings whose verification failed to run, to be tried again."""
    unweighed: tuple[str, ...] = ()
    """The new passages that those verifications were to weigh."""
