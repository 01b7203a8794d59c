"""Which passages must be read again though they are unchanged, because code that they rely on is not."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from reviewer.context.regions import Region, Regions
from reviewer.domain.change import FileChange, Subject
from reviewer.domain.digests import digest
from reviewer.domain.paths import is_code, is_docs, is_test, stem
from reviewer.domain.result import Reliance, Result
from reviewer.planning.guards import disturbed_checks, guards_in, lost_guards
from reviewer.planning.passages import MARK_LENGTH, Passage, diff_digest, file_mark
from reviewer.planning.push import Push

STAMP_LENGTH = 8
MOST_CALLED = 100
"""Passages whose callers are watched."""
_DEFINED = re.compile(r"\b(?:def|class|func|function|fn|fun|interface|struct)\s+(?:\([^()]*\)\s*|self\.)?(\w+)")


@dataclass(frozen=True)
class Rereading:
    subject: Subject
    regions: Regions
    passages: Sequence[Passage]
    previous: Result

    @cached_property
    def record(self) -> Reliance:
        """What the passages rely on now, stored for the next run to compare with."""
        if self._is_same_code and self.previous.state.reliance:
            return self.previous.state.reliance
        files = self.subject.change.reviewable
        return Reliance(
            stamps=(*self._stamps.values(), *self._caller_stamps.values(), *self._removal_stamps.values()),
            growth={file_mark(f.path): growth_of(f, self.regions) for f in files},
            guards=tuple(sorted({guard for file in files for guard in guards_in(file, self.regions)})),
        )

    def lessons_after(self, read: Collection[str]) -> dict[str, tuple[str, ...]]:
        """The lessons under which the panel will have read, once it has read these files too."""
        earlier = self.previous.state.lessons
        return {x.id: x.paths for x in self.subject.lessons if x.id in earlier or any(map(x.covers, read))}

    @cached_property
    def stale(self) -> set[str]:
        """The ids of the passages whose earlier reading no longer counts."""
        return {passage.id for passage in self.exposed} | (self._disturbed() if self._can_differ else set())

    @cached_property
    def exposed(self) -> list[Passage]:
        """The passages that were read under a lesson that has ended, or under a far-reaching guard that is gone."""
        in_force = {lesson.id for lesson in self.subject.lessons}
        ended = [paths for id, paths in self.previous.state.lessons.items() if id not in in_force]
        unguarded = self._holding if self._can_differ and self._lost_a_distant_guard() else {}
        return [p for p in self.passages if p in unguarded or any(not to or p.file.path in to for to in ended)]

    @property
    def _can_differ(self) -> bool:
        return not self._is_same_code and any(reading.readers for reading in self.previous.state.readings)

    def _lost_a_distant_guard(self) -> bool:
        """Whether the push removed an ambient guard, or a check in a file that the change's other files never call."""
        then = self.previous.state.reliance
        if then is None or then.guards is None or not (lost := lost_guards(then.guards, self.record.guards or ())):
            return False
        reached = {mark for p, marks in self._related_files.items() for mark in marks if mark != p.id[:MARK_LENGTH]}
        return any(ambient or mark not in reached for mark, ambient in lost.items())

    def _disturbed(self) -> set[str]:
        """Those whose definitions, callees or callers have changed, or that stand near a removal."""
        state, push = self.previous.state, self._push
        # With no trace of what was taken back, nothing tells what relied on it.
        vanished = push.taken_back - set(map(file_mark, push.paths))
        if vanished and (self.previous.risk_tier == "critical" or state.reliance is None):
            return {passage.id for passage in self.passages}
        stale = {passage.id for passage in self.passages if passage.id[:MARK_LENGTH] in vanished}
        if state.reliance:
            # A caller that a push changes is read as part of that push. One that the base branch changes is not.
            rebased = self.previous.receipt.merge_base_sha != self.subject.change.merge_base_sha
            of_callers = (*self._caller_stamps.items(), *self._removal_stamps.items()) if rebased else ()
            stamps = [*self._stamps.items(), *of_callers]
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
        """For each passage outside tests and documents, the definitions that it touches, and its other lines."""
        holding = {}
        for passage in self.passages:
            if passage.lines and not is_docs(path := passage.file.path) and not is_test(path):
                numbers = {x.new if x.kind == "+" else x.new - 1 for x in passage.lines}
                named = [self.regions.at(path, n) for n in sorted(numbers) if self.regions.name_at(path, n)]
                loose = [x.new for x in passage.lines if x.kind == "+" and not self.regions.name_at(path, x.new)]
                definitions = {region.definition: region for region in named}.values()
                holding[passage] = [*definitions, *([self.regions.of_lines(path, loose)] if loose else [])]
        return holding

    @cached_property
    def _stamps(self) -> dict[str, str]:
        """By passage, a digest of it, of the definitions that it is in, and of those that they call."""
        return _stamped("callees", self._holding, self.regions.callees)

    @cached_property
    def _caller_stamps(self) -> dict[str, str]:
        """The same with the callers, for passages in files that the base branch knows."""
        known = ((p, held) for p, held in self._holding.items() if p.file.status != "added" and is_code(p.file.path))
        return _stamped("callers", dict(islice(known, MOST_CALLED)), self.regions.callers)

    @cached_property
    def _removal_stamps(self) -> dict[str, str]:
        """For each passage that removes or renames a definition, a digest of the files that still name it."""

        def defined(passage: Passage, kind: str) -> set[str]:
            return {name for line in passage.lines if line.kind == kind for name in _DEFINED.findall(line.text[:200])}

        gone = ((passage, defined(passage, "-") - defined(passage, "+")) for passage in self._holding)
        watched = dict(islice((pair for pair in gone if pair[1]), MOST_CALLED))
        files = self.regions.mentioning(set().union(*watched.values()))
        return {
            passage.id: digest(passage.id, "gone", *(p for name in sorted(names) for p in files[name]))[:STAMP_LENGTH]
            for passage, names in watched.items()
        }

    def _near_a_removal(self) -> set[str]:
        """The ids of the passages that are related to, or name, a file that lost code.

        That code may have been their guard.
        """
        push, then = self._push, self.previous.state.reliance
        if then is None:
            weakened = set(map(file_mark, push.paths))
        else:
            weakened = {mark for mark, lines in self.record.growth.items() if lines < then.growth.get(mark, 0)}
            if then.guards is not None:
                now = self.record.guards or ()
                weakened |= lost_guards(then.guards, now).keys() | disturbed_checks(then.guards, now)
        if not (weakened := weakened | push.taken_back):
            return set()
        read = self._related_files
        paths = self.subject.head.paths() if push.taken_back else ()
        names = {stem(path) for path in paths if push.took_back_from(path)}
        naming = {path for path in {passage.file.path for passage in read} if names and names & self._words(path)}
        return {passage.id for passage, marks in read.items() if passage.file.path in naming or marks & weakened}

    @cached_property
    def _related_files(self) -> dict[Passage, set[str]]:
        """For each passage that was read before, the marks of the files within two calls of it."""
        read = {passage: regions for passage, regions in self._holding.items() if passage.id not in self._push.ids}
        related = self.regions.related([region for regions in read.values() for region in regions])
        return {
            passage: {file_mark(each.path) for region in regions for each in related[region]}
            for passage, regions in read.items()
        }

    def _words(self, path: str) -> set[str]:
        return {
            word
            for line in self.regions.live(path).values()
            for word in re.findall(r"\w+", line.lower().replace("_", ""))
        }


def growth_of(file: FileChange, regions: Regions) -> int:
    """The live lines that the change adds to a file, less those that it removes."""
    live = regions.live(file.path)
    return sum(number in live for number in file.added) - sum(1 for line in file.lines("-") if line.text.strip())


def _stamped(
    kind: str,
    holding: Mapping[Passage, Sequence[Region]],
    neighbours_of: Callable[[Sequence[Region]], dict[Region, list[Region]]],
) -> dict[str, str]:
    neighbours = neighbours_of([region for regions in holding.values() for region in regions])

    def stamp(passage: Passage) -> str:
        digests = {each.digest for region in holding[passage] for each in (region, *neighbours[region])}
        return digest(passage.id, kind, *sorted(digests))[:STAMP_LENGTH]

    return {passage.id: stamp(passage) for passage in holding}
