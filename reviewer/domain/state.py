"""What a later run needs, beyond the findings, to carry on from a result."""

from typing import Literal

from reviewer.domain.values import Value


class Reading(Value):
    """Passages of the change that the same roles have read with the same providers."""

    readers: dict[str, tuple[str, ...]]
    """Role to providers."""
    passages: tuple[str, ...]


class Reliance(Value):
    """What the passages relied on when they were read."""

    stamps: tuple[str, ...] = ()
    """For each passage of source code, digests of it and its definition: with what that calls, and with its callers."""
    growth: dict[str, int] = {}
    """By file mark, the live lines that the change adds less those that it removes."""
    guards: tuple[str, ...] | None = None
    """A token for each guard that the change adds or removes."""


class State(Value):
    version: Literal[1] = 1
    diff: str = ""
    """A digest of the change's content, blind to line numbers and commits."""
    settings: str = ""
    """A digest of everything else that shapes what the panel is asked."""
    readings: tuple[Reading, ...] = ()
    """Every passage of the change, also those that nobody has read."""
    reliance: Reliance | None = None
    lessons: dict[str, tuple[str, ...]] = {}
    """By id, the paths of each lesson under which the panel has read. It may have kept quiet because of one."""
    unweighed: tuple[str, ...] = ()
    """Passages that came or went, and that a verification which got no answer was to weigh."""
    verification_failed: bool = False

    @property
    def seen(self) -> set[str]:
        return {passage for reading in self.readings for passage in reading.passages}
