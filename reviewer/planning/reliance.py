"""Which passages must be read again though they are unchanged, because code that they rely on is not."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from reviewer.context.regions import Region, Regions
from reviewer.domain.change import FileChange, Subject
from reviewer.domain.digests import digest
from reviewer.domain.paths import is_code, is_test, stem
from reviewer.domain.result import Result
from reviewer.domain.state import Reliance
from reviewer.planning.passages import MARK_LENGTH, Passage, diff_digest, file_mark
from reviewer.planning.push import Push

STAMP_LENGTH = 8
MOST_CALLED = 100
"""Passages whose callers are watched."""


@dataclass(frozen=True)
class Rereading:
    subject: Subject
    regions: Regions
    passages: Sequence[Passage]
    previous: Result

    @cached_property
    def record(self) -> Reliance:
        """For the next run to compare with."""
        if self._is_same_code and self.previous.state.reliance:
            return self.previous.state.reliance
        files = self.subject.change.reviewable
        return Reliance(
            stamps=(*self._stamps.values(), *self._caller_stamps.values()),
            growth={file_mark(f.path): self._growth(f) for f in files},
        )

    @cached_property
    def stale(self) -> set[str]:
        """The ids of the passages whose earlier reading no longer counts."""
        state, push = self.previous.state, self._push
        if self._is_same_code or not any(reading.readers for reading in state.readings):
            return set()
        # With no trace of what was taken back, nothing tells what relied on it.
        vanished = push.taken_back - set(map(file_mark, push.paths))
        if vanished and (self.previous.risk_tier == "critical" or state.reliance is None):
            return {passage.id for passage in self.passages}
        stale = {passage.id for passage in self.passages if passage.id[:MARK_LENGTH] in vanished}
        if state.reliance:
            # A caller that a push changes is read as part of that push. One that the base branch changes is not.
            rebased = self.previous.receipt.merge_base_sha != self.subject.change.merge_base_sha
            stamps = [*self._stamps.items(), *(self._caller_stamps.items() if rebased else ())]
            stored = set(state.reliance.stamps)
            stale |= {id for id, stamp in stamps if stamp not in stored}
        return stale | self._near_a_removal()

    @cached_property
    def _is_same_code(self) -> bool:
        stored = self.previous.state.diff, self.previous.receipt.merge_base_sha
        return stored == (diff_digest(self.passages), self.subject.change.merge_base_sha)

    @cached_property
    def _push(self) -> Push:
        return Push.since(self.previous.state.seen, self.passages)

    @cached_property
    def _holding(self) -> dict[Passage, list[Region]]:
        """For each passage of source code, the definitions that it touches, and its own lines outside them."""
        holding = {}
        for passage in self.passages:
            if passage.lines and is_code(path := passage.file.path) and not is_test(path):
                numbers = {x.new if x.kind == "+" else x.new - 1 for x in passage.lines}
                named = [self.regions.at(path, n) for n in sorted(numbers) if self.regions.name_at(path, n)]
                loose = [x.new for x in passage.lines if x.kind == "+" and not self.regions.name_at(path, x.new)]
                definitions = {region.definition: region for region in named}.values()
                holding[passage] = [*definitions, *([self.regions.of_lines(path, loose)] if loose else [])]
        return holding

    @cached_property
    def _stamps(self) -> dict[str, str]:
        """By passage, a digest of it, of the definitions that it is in, and of those that they call."""
        return _stamped(self._holding, self.regions.callees)

    @cached_property
    def _caller_stamps(self) -> dict[str, str]:
        """The same with the callers, for passages in files that the base branch knows."""
        known = ((passage, regions) for passage, regions in self._holding.items() if passage.file.status != "added")
        return _stamped(dict(islice(known, MOST_CALLED)), self.regions.callers)

    def _near_a_removal(self) -> set[str]:
        """What a push removes may have been a guard, also for its callees and for files that name its file."""
        push, then = self._push, self.previous.state.reliance
        if then is None:
            weakened = set(map(file_mark, push.paths))
        else:
            weakened = {mark for mark, lines in self.record.growth.items() if lines < then.growth.get(mark, 0)}
        if not (weakened := weakened | push.taken_back):
            return set()
        read = {passage: regions for passage, regions in self._holding.items() if passage.id not in push.ids}
        related = self.regions.related([region for regions in read.values() for region in regions])
        paths = self.subject.head.paths() if push.taken_back else ()
        names = {stem(path) for path in paths if push.took_back_from(path)}
        naming = {path for path in {passage.file.path for passage in read} if names and names & self._words(path)}
        return {
            passage.id
            for passage, regions in read.items()
            if passage.file.path in naming
            or any(file_mark(each.path) in weakened for region in regions for each in related[region])
        }

    def _growth(self, file: FileChange) -> int:
        live = self.regions.live(file.path)
        return sum(number in live for number in file.added) - sum(1 for line in file.lines("-") if line.text.strip())

    def _words(self, path: str) -> set[str]:
        return {
            word
            for line in self.regions.live(path).values()
            for word in re.findall(r"\w+", line.lower().replace("_", ""))
        }


def _stamped(
    holding: Mapping[Passage, Sequence[Region]], neighbours_of: Callable[[Sequence[Region]], dict[Region, list[Region]]]
) -> dict[str, str]:
    neighbours = neighbours_of([region for regions in holding.values() for region in regions])

    def stamp(passage: Passage) -> str:
        digests = {each.digest for region in holding[passage] for each in (region, *neighbours[region])}
        return digest(passage.id, *sorted(digests))[:STAMP_LENGTH]

    return {passage.id: stamp(passage) for passage in holding}
