"""How the change differs from the one that an earlier run saw."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from reviewer.planning.passages import MARK_LENGTH, Passage, file_mark

SIMILAR = 0.5


@dataclass(frozen=True)
class Push:
    fresh: tuple[Passage, ...]
    gone: frozenset[str]
    """The ids of the passages that have left the change."""

    @classmethod
    def since(cls, seen: Collection[str], passages: Sequence[Passage]) -> "Push":
        fresh = tuple(passage for passage in passages if passage.id not in seen)
        return cls(fresh, frozenset(seen) - {passage.id for passage in passages})

    @cached_property
    def ids(self) -> frozenset[str]:
        return self.gone | {passage.id for passage in self.fresh}

    @cached_property
    def paths(self) -> Counter[str]:
        """The number of fresh passages in each file that has any."""
        return Counter(passage.file.path for passage in self.fresh)

    @cached_property
    def taken_back(self) -> set[str]:
        """The marks of the files that had a change undone. An edit only swaps one passage for another."""
        return set(self._losses - Counter(passage.id[:MARK_LENGTH] for passage in self.fresh))

    def took_back_from(self, path: str) -> bool:
        return file_mark(path) in self.taken_back

    def lost_from(self, path: str) -> bool:
        """Whether any of the file's passages was edited or undone."""
        return file_mark(path) in self._losses

    def wrote(self, path: str, side: str, line: int, end_line: int) -> bool:
        """Whether a fresh passage adds one of these lines of the head, or removes one of these lines of the base."""
        lines = (x for passage in self.fresh if passage.file.path == path for x in passage.lines)
        if side == "base":
            return any(x.kind == "-" and line <= x.old <= end_line for x in lines)
        return any(x.kind == "+" and line <= x.new <= end_line for x in lines)

    def resembles(self, code: str) -> bool:
        """Whether a fresh line is much like the longest line of this code."""
        wanted = _trigrams(max(code.split("\n"), key=len))
        return any(len(wanted & line) > SIMILAR * len(wanted | line) for line in self._lines)

    @cached_property
    def _losses(self) -> Counter[str]:
        return Counter(id[:MARK_LENGTH] for id in self.gone)

    @cached_property
    def _lines(self) -> set[frozenset[str]]:
        return {_trigrams(line.text) for passage in self.fresh for line in passage.lines}


def _trigrams(line: str) -> frozenset[str]:
    text = line.strip()[:200]
    return frozenset(text[n : n + 3] for n in range(len(text)))
