"""Which role has read which passage on which provider. What it lacks is read next, or else degrades the review."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reviewer.domain.roles import LEAD, SECURITY
from reviewer.domain.state import Reading
from reviewer.domain.tracking import GRANTED, CodeQuery
from reviewer.planning.chunks import Chunk
from reviewer.planning.passages import Passage
from reviewer.planning.push import Push

ReadingKey = Callable[[str, Chunk, Sequence[CodeQuery]], str]
"""The key that a role's reading of a chunk would have now, with these look-ups."""


@dataclass(frozen=True)
class Attempts:
    """Who was asked in this run's discovery, and with what outcome."""

    attempted: set[str] = field(default_factory=set)
    readings: list[Reading] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    readings: tuple[Reading, ...] = ()
    """Those that stand."""

    def plus(self, attempts: Attempts) -> "Ledger":
        """With this run's readings, each in place of an earlier one of the same passages by the same reader."""
        latest = {(each.passages, each.role, each.provider): each for each in (*self.readings, *attempts.readings)}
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


def ledger_of(stored: Sequence[Reading], chunks: Sequence[Chunk], key: ReadingKey, push: Push) -> Ledger:
    """The stored readings that still stand. `chunks` are those that the lead would be given now.

    The lead's reading is of one whole chunk. It is told not to miss what may be in another, so a file that leaves the
    change ends all its readings. A specialist's is kept for those of its passages that are still there.
    """
    by_ids = {chunk.ids: chunk for chunk in chunks}
    passages = {passage.id: passage for chunk in chunks for passage in chunk.passages}

    def standing(reading: Reading, ids: Iterable[str]) -> list[Reading]:
        """The reading, cut down to these passages, if its key still matches."""
        chunk = Chunk(tuple(passages[id] for id in ids if id in passages))
        if reading.role == LEAD and reading.key != GRANTED:
            chunk = by_ids.get(reading.passages, Chunk(()))
        holds = chunk.passages and reading.key in (GRANTED, key(reading.role, chunk, reading.requests))
        return [reading.but(passages=chunk.ids)] if holds else []

    leads = [each for each in stored if each.role == LEAD]
    kept = [] if push.left else [each for reading in leads for each in standing(reading, reading.passages)]
    to_scan_again = _to_scan_again(chunks, _passages_of(leads), _passages_of(kept), push)
    for reading in (each for each in stored if each.role != LEAD):
        lapsed = to_scan_again if reading.role == SECURITY else set()
        kept += standing(reading, (id for id in reading.passages if id not in lapsed))
    return Ledger(tuple(kept))


def _passages_of(readings: Iterable[Reading]) -> set[str]:
    return {id for reading in readings for id in reading.passages}


def _to_scan_again(chunks: Sequence[Chunk], ever_read: set[str], still_read: set[str], push: Push) -> set[str]:
    """The old passages that security-scanner reads again, since no new passage would show it what has changed.

    That is so where the lead must read a chunk again that has no new passage, and in a file that has only lost lines.
    """
    passages = [passage for chunk in chunks for passage in chunk.passages]
    with_new_passages = {passage.file.path for passage in passages if passage.id not in ever_read}
    only_shrunk = set(filter(push.lost_lines, push.paths - with_new_passages))
    in_old_chunks = {id for chunk in chunks if ever_read.issuperset(chunk.ids) for id in chunk.ids}
    return (in_old_chunks - still_read) | {passage.id for passage in passages if passage.file.path in only_shrunk}
