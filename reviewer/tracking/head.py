"""What the head's tree says about a claim: where its quote and cause stand, and the code that bears on it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from reviewer.consensus.fingerprint import squeezed
from reviewer.consensus.locator import Locator, Place
from reviewer.consensus.quotes import is_comment
from reviewer.context.regions import Region, Regions
from reviewer.domain.digests import digest
from reviewer.domain.findings import RANK, Claim
from reviewer.domain.paths import is_docs, is_test
from reviewer.domain.tracking import Basis, Citation, Whereabouts
from reviewer.planning.passages import Passage, passages_of


@dataclass(frozen=True)
class Bearing:
    """The code at the head that bears on one claim."""

    place: Place | None
    cause: Place | None
    own: Sequence[Region]
    around_cause: Sequence[Region]
    related: Sequence[Region] | None = None

    @property
    def regions(self) -> list[Region]:
        return list(dict.fromkeys((*self.own, *self.around_cause, *(self.related or ()))))


class HeadCode:
    def __init__(self, locator: Locator, regions: Regions) -> None:
        self.locator, self.regions = locator, regions
        self.change = locator.subject.change
        self._changed = cache(self._changed_definitions)
        self._squeezed = cache(self._squeezed_lines)
        self._line_set = cache(lambda path: frozenset(map(squeezed, locator.lines(path))))

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        return passages_of(self.change)

    def region_of(self, place: Place) -> Region:
        if place.side == "base":
            return self._beside(place.path, place.head_line)
        return self._spanned(place.path, place.line, place.end_line)

    def anchored(self, claim: Claim) -> Claim:
        """With the definitions that hold its quote and its cause on record."""
        place = self.place_of(claim) if claim.source in ("model", "bot") else None
        region = self.region_of(place) if place else self._spanned(claim.path, claim.line, claim.end_line)
        where = claim.tracking.where or Whereabouts()
        found = bool(place) if claim.source in ("model", "bot") else claim.placed
        if found or claim.tracking.where is None:
            where = where.but(definition=region.name, body=region.digest if found and region.name else "")
        if cause := self.cause_of(claim):
            where = where.but(cause_path=cause.path, cause_definition=self.region_of(cause).name)
        return claim if where == claim.tracking.where else claim.tracked(where=where)

    def place_of(self, claim: Claim) -> Place | None:
        """Its quote, if that stands on the lines that the claim names."""
        places = self.copies_of(claim, [claim.path]) if claim.placed else ()
        return next((place for place in places if place.line == claim.line), None)

    def copies_of(self, claim: Claim, paths: Iterable[str]) -> list[Place]:
        """The very same code, where it is tied to the change as the claim's was."""
        places = self.locator.occurrences(paths, claim.evidence, claim.line)
        return [p for p in places if p.whole and p.side == claim.side and (p.changed or claim.tie != "code")]

    def cause_of(self, claim: Claim) -> Place | None:
        """The changed code that it blames. The same text in another definition is not it, while its own remains."""
        where = claim.tracking.where
        if not claim.caused_by or not where or not where.cause_definition:
            return self.locator.find_changed(claim.caused_by) if claim.caused_by else None
        path = self.locator.current_path(where.cause_path)
        if not self.regions.named(path, where.cause_definition):
            return self.locator.find_changed(claim.caused_by)
        places = (place for place in self.locator.occurrences([path], claim.caused_by) if place.changed)
        return next((place for place in places if self.region_of(place).name == where.cause_definition), None)

    def bearing(self, claim: Claim, place: Place | None, *, widely: bool = False) -> Bearing:
        """`widely` adds the callers and callees, which costs a search of the repository."""
        where, cause = claim.tracking.where or Whereabouts(), self.cause_of(claim)
        own = [self.region_of(place)] if place else self.last_seen(claim.path, where.definition)
        around_cause = [self.region_of(cause)] if cause else self.last_seen(where.cause_path, where.cause_definition)
        if not widely:
            return Bearing(place, cause, own, around_cause)
        near = list(dict.fromkeys((*own, *around_cause)))
        related = dict.fromkeys(each for found in self.regions.related(near).values() for each in found)
        return Bearing(place, cause, own, around_cause, [each for each in related if each not in near])

    def basis(self, claim: Claim, bearing: Bearing) -> Basis:
        place, cause, citation = bearing.place, bearing.cause, claim.tracking.citation
        return Basis(
            quote=digest(place.code) if place else "",
            neighbours=place.neighbours[:2] if place else (),
            own=_joint(bearing.own),
            cause=digest(cause.side, cause.code) if cause else "",
            around_cause=_joint(bearing.around_cause),
            related=None if bearing.related is None else tuple(sorted({each.digest for each in bearing.related})),
            cited=tuple(region.digest for region in self.cited_regions(citation)) if citation else (),
            lines=sum(len(region.lines) for region in bearing.regions),
            change=digest(*(ids for path, ids in self._live_changes.items() if could_fix(claim, path))),
            merge_base=self.change.merge_base_sha,
        )

    def has_home(self, claim: Claim) -> bool:
        """Whether the definition that held its quote still exists, or for code outside any, the file."""
        definition = claim.tracking.where.definition if claim.tracking.where else ""
        return bool(self.regions.named(claim.path, definition) if definition else self.regions.live(claim.path))

    def has_lines(self, path: str, code: str) -> bool:
        """Whether each line of this code is somewhere in the file. It costs the same however many copies there are."""
        return self._line_set(path).issuperset(filter(None, map(squeezed, code.split("\n"))))

    def added(self, path: str) -> Collection[int]:
        return file.added if (file := self.change.by_path.get(path)) else ()

    def has_changes(self, path: str, definition: str) -> bool:
        """Whether the change touches that definition, or with no name any code outside definitions."""
        return definition in self._changed(self.locator.current_path(path))

    def find_live(self, quote: str, path: str, line: int) -> Place | None:
        """Where a quote stands as live code, though a docstring or block comment in that file may hold it too."""
        if (found := self.locator.find(quote, path, line)) is None:
            return None
        copies = sorted(self.locator.occurrences([found.path], quote, line), key=lambda place: place.distance)
        return next((place for place in (found, *copies) if place.side == "head" and self.live_code(place)), None)

    def live_code(self, place: Place) -> str:
        """Without its comments. For removed code, the first of the removed lines that was live."""
        if place.side == "head":
            live = self.regions.live(place.path)
            return "\n".join(live[number] for number in range(place.line, place.end_line + 1) if number in live)
        removed = (x for x in self.change.by_path[place.path].lines("-") if place.line <= x.old <= place.end_line)
        return next((line.text for line in removed if not is_comment(line.text)), "")

    def cite(self, path: str, code: str, *, removed_at: Place | None = None) -> Citation:
        starts = self._starts(path, code)
        names = [self.region_of(removed_at).name] if removed_at else [self.regions.name_at(path, n) for n in starts]
        within = tuple(dict.fromkeys(names))
        return Citation(path=path, code=code, copies=len(starts), absent=bool(removed_at), within=within)

    def holds(self, citation: Citation) -> bool:
        path = self.locator.current_path(citation.path)
        starts = self._starts(path, citation.code)
        if citation.absent:
            return len(starts) <= citation.copies
        held = {self.regions.name_at(path, start) for start in starts}
        # A definition that is gone may have been renamed. Its digest then decides.
        expected = {name for name in citation.within or () if not name or self.regions.named(path, name)}
        return len(starts) >= max(citation.copies, 1) and expected <= held

    def cited_regions(self, citation: Citation) -> list[Region]:
        path = self.locator.current_path(citation.path)
        if citation.absent:
            return [region for name in citation.within or () for region in self.regions.named(path, name)]
        return list(dict.fromkeys(self.regions.at(path, start) for start in self._starts(path, citation.code)))

    def _starts(self, path: str, code: str) -> list[int]:
        """The first line of each run of live lines that is this code."""
        wanted, (numbers, texts) = list(map(squeezed, code.split("\n"))), self._squeezed(path)
        firsts = (n for n, text in enumerate(texts) if text == wanted[0])
        return [numbers[n] for n in firsts if texts[n : n + len(wanted)] == wanted]

    def _squeezed_lines(self, path: str) -> tuple[list[int], list[str]]:
        live = self.regions.live(path)
        return list(live), list(map(squeezed, live.values()))

    def _spanned(self, path: str, line: int, end_line: int) -> Region:
        live = self.regions.live(path)
        return self.regions.at(path, next((n for n in range(line, end_line + 1) if n in live), line))

    def _beside(self, path: str, line: int) -> Region:
        """The region of removed code, which lay between this line and the one before."""
        return self.regions.at(path, line - 1 if self.regions.name_at(path, line - 1) else line)

    def last_seen(self, path: str, definition: str) -> Sequence[Region]:
        """Where code that is gone used to be: its definition, or failing that its whole file."""
        if not path:
            return ()
        path = self.locator.current_path(path)
        return self.regions.named(path, definition) or [self.regions.of_lines(path, self.regions.live(path))]

    def _changed_definitions(self, path: str) -> Collection[str]:
        if not (file := self.change.by_path.get(path)):
            return ()
        added = {self.regions.name_at(path, number) for number in file.added if number in self.regions.live(path)}
        return added | {self._beside(path, number).name for number in {line.new for line in file.lines("-")}}

    @cached_property
    def _live_changes(self) -> dict[str, str]:
        """For each file, a digest of its passages that change more than comments."""
        ids: dict[str, list[str]] = {}
        for passage in self.passages:
            if not passage.lines or is_docs(passage.file.path) or not all(is_comment(x.text) for x in passage.lines):
                ids.setdefault(passage.file.path, []).append(passage.id)
        return {path: digest(*sorted(ids[path])) for path in sorted(ids)}


def could_fix(claim: Claim, path: str) -> bool:
    """A test or a document fixes or refutes no grave defect of the code."""
    is_minor = max(RANK[claim.reported_severity], RANK[claim.severity]) < RANK["high"]
    if path == claim.path or is_minor or path == claim.baseline:
        return True
    if is_test(path):
        return is_test(claim.path) or claim.role == "test-gap"
    return not is_docs(path) or is_docs(claim.path)


def _joint(regions: Sequence[Region]) -> str:
    return regions[0].digest if len(regions) == 1 else digest(*(each.digest for each in regions)) if regions else ""
