"""Who has read what: the record behind "green means reviewed", and behind never paying twice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from reviewer.domain.result import Reading
from reviewer.planning.passages import Passage

Readers = frozenset[tuple[str, str]]
"""Pairs of role and provider."""


@dataclass(frozen=True)
class Turnout:
    """Who was asked in this run's discovery, and with what outcome."""

    attempted: set[str] = field(default_factory=set)
    answers: list[tuple[str, str, Sequence[Passage]]] = field(default_factory=list)
    """A role, a provider, and the passages that they read."""
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    readers: dict[str, Readers]
    """For every passage of the change."""

    @classmethod
    def carried(cls, passages: Sequence[Passage], readings: Iterable[Reading], pool: Collection[str]) -> "Ledger":
        """What earlier runs read of these passages, with providers that are still in the pool."""
        earlier: dict[str, Readers] = {}
        for reading in readings:
            pairs = frozenset((role, name) for role, names in reading.readers.items() for name in names if name in pool)
            earlier.update(dict.fromkeys(reading.passages, pairs))
        return cls({passage.id: earlier.get(passage.id, frozenset()) for passage in passages})

    def plus(self, turnout: Turnout) -> "Ledger":
        readers = dict(self.readers)
        for role, provider, passages in turnout.answers:
            for passage in passages:
                readers[passage.id] |= {(role, provider)}
        return Ledger(readers)

    def without(self, passages: Iterable[str]) -> "Ledger":
        return Ledger(self.readers | dict.fromkeys(passages, frozenset()))

    def providers(self, passage: Passage, role: str) -> frozenset[str]:
        return frozenset(provider for reader, provider in self.readers[passage.id] if reader == role)

    def readings(self) -> tuple[Reading, ...]:
        groups: dict[Readers, list[str]] = defaultdict(list)
        for passage, readers in self.readers.items():
            groups[readers].append(passage)
        return tuple(Reading(readers=_by_role(readers), passages=tuple(ids)) for readers, ids in groups.items())


def _by_role(readers: Readers) -> dict[str, tuple[str, ...]]:
    pairs = sorted(readers)
    return {role: tuple(provider for reader, provider in pairs if reader == role) for role, _ in pairs}
