"""Who has read what: the record behind "green means reviewed", and behind never paying twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reviewer.domain.roles import LEAD
from reviewer.domain.state import Reading
from reviewer.domain.tracking import GRANTED, CodeQuery
from reviewer.planning.chunks import Chunk
from reviewer.planning.passages import Passage

ReadingKey = Callable[[str, Chunk, Sequence[CodeQuery]], str]
"""The key that a role's reading of a chunk would have now, with these look-ups."""


@dataclass(frozen=True)
class Turnout:
    """Who was asked in this run's discovery, and with what outcome."""

    attempted: set[str] = field(default_factory=set)
    readings: list[Reading] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    readings: tuple[Reading, ...] = ()
    """Those that stand."""

    def plus(self, turnout: Turnout) -> "Ledger":
        """With this run's readings, each in place of an earlier one of the same passages by the same reader."""
        latest = {(each.passages, each.role, each.provider): each for each in (*self.readings, *turnout.readings)}
        return Ledger(tuple(latest[name] for name in sorted(latest)))

    def providers(self, passage: Passage, role: str = "") -> frozenset[str]:
        """Those that have read the passage in that role, or in any."""
        return frozenset(self._readers.get((passage.id, role), ()))

    @cached_property
    def _readers(self) -> dict[tuple[str, str], set[str]]:
        readers = defaultdict(set)
        for reading in self.readings:
            for passage in reading.passages:
                readers[passage, reading.role].add(reading.provider)
                readers[passage, ""].add(reading.provider)
        return readers


def standing(stored: Iterable[Reading], chunks: Sequence[Chunk], key: ReadingKey) -> Iterator[Reading]:
    """The stored readings whose keys still hold. `chunks` are those that the lead would be given now.

    The lead's reading is of one whole chunk. A specialist's is kept for those of its passages that are still there.
    """
    by_ids = {chunk.ids: chunk for chunk in chunks}
    passages = {passage.id: passage for chunk in chunks for passage in chunk.passages}
    for reading in stored:
        if reading.role == LEAD and reading.key != GRANTED:
            chunk = by_ids.get(reading.passages)
        else:
            chunk = Chunk(tuple(passages[id] for id in reading.passages if id in passages))
        if chunk and chunk.passages and reading.key in (GRANTED, key(reading.role, chunk, reading.requests)):
            yield reading.but(passages=chunk.ids)
