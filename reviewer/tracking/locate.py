"""Finds each earlier claim's code at the head. A claim belongs to a definition, so that it keeps to its own copy."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from reviewer.consensus.locator import Place
from reviewer.domain.findings import Claim
from reviewer.domain.tracking import Enclosing
from reviewer.planning.push import Push
from reviewer.tracking.head import HeadCode

Definition = tuple[str, str]
"""A path and the name of a definition."""


class Relocation:
    """Made for all claims at once, since a copy of some code that is one claim's cannot be another's."""

    def __init__(self, head: HeadCode, push: Push, claims: Sequence[Claim]) -> None:
        self._head, self._push = head, push
        self._open_by_fingerprint: dict[str, list[Claim]] = defaultdict(list)
        self._taken: set[tuple[str, Definition]] = set()
        """Each fingerprint with the definitions whose copy of that code is some claim's."""
        self._moves: dict[tuple[str, Definition], Definition] = {}
        lost: dict[tuple[str, Definition], Claim] = {}
        for claim in sorted(claims, key=lambda claim: not claim.is_open):
            if claim.is_open:
                self._open_by_fingerprint[claim.fingerprint].append(claim)
            if _was_gone(claim):
                continue
            if (definition := self._definition_of(claim)) and head.regions.named(*definition):
                self._taken.add((claim.fingerprint, definition))
            elif definition and claim.side == "head" and claim.tracking.where and claim.tracking.where.body:
                lost.setdefault((claim.fingerprint, definition), claim)
        self._follow_definitions(lost)

    def renamed(self, claim: Claim) -> Claim:
        """Under the names that its file and its definition have now."""
        where, definition = claim.tracking.where, self._definition_of(claim)
        if (
            where
            and definition
            and not _was_gone(claim)
            and (moved := self._moves.get((claim.fingerprint, definition)))
        ):
            return claim.but(path=moved[0]).tracked(where=where.but(definition=moved[1]))
        path = self._head.locator.current_path(claim.path)
        return claim if path == claim.path else claim.but(path=path)

    def find(self, claim: Claim) -> Place | None:
        """Its quote, in its own definition. Code outside any is also sought in the other files of this push."""
        if _was_gone(claim) and (claim.fingerprint, self._definition_of(claim)) in self._taken:
            return None
        head, where = self._head, claim.tracking.where
        here = head.copies_of(claim, [claim.path])
        if where and claim.side == "head":
            here = [place for place in here if head.region_of(place).name == where.definition]
        is_bound = self._definition_of(claim) and claim.side == "head"
        if (place := self._best(claim, here)) or not claim.is_open or is_bound:
            return place
        moved = filter(self._was_just_pushed, head.copies_of(claim, sorted(self._push.paths)))
        return self._best(claim, [place for place in moved if self._is_free(claim, place)])

    def _is_free(self, claim: Claim, place: Place) -> bool:
        """Whether no claim has the copy of this claim's code that stands there."""
        return (claim.fingerprint, self._definition_at(place)) not in self._taken

    def _was_just_pushed(self, place: Place) -> bool:
        """Whether this push can have put the code there: it wrote it, or its file has just joined the change."""
        kind = "-" if place.side == "base" else "+"
        lines = place.code.split("\n")
        return place.path in self._push.joined or any(self._push.wrote(place.path, kind, line) for line in lines)

    def _definition_of(self, claim: Claim) -> Definition | None:
        where = claim.tracking.where
        return (self._head.locator.current_path(claim.path), where.definition) if where and where.definition else None

    def _definition_at(self, place: Place) -> Definition:
        return place.path, self._head.region_of(place).name

    def _follow_definitions(self, lost: dict[tuple[str, Definition], Claim]) -> None:
        """A definition that is gone has moved if its name is in another file, or else if its body has a new name."""

        def has_name(where: Enclosing, place: Place) -> bool:
            return self._head.region_of(place).name == where.definition

        def has_body(where: Enclosing, place: Place) -> bool:
            return self._head.region_of(place).digest == where.body

        copies: dict[tuple[str, str, str], list[Place]] = {}
        for is_the_same in (has_name, has_body):
            for (fingerprint, definition), claim in lost.items():
                if (fingerprint, definition) in self._moves or not (where := claim.tracking.where):
                    continue
                if (key := (fingerprint, definition[0], claim.tie)) not in copies:
                    copies[key] = self._copies_anywhere(claim)
                free = (place for place in copies[key] if self._is_free(claim, place) and is_the_same(where, place))
                if place := max(free, key=partial(_shared_neighbours, claim), default=None):
                    self._moves[fingerprint, definition] = self._definition_at(place)
                    self._taken.add((fingerprint, self._definition_at(place)))

    def _copies_anywhere(self, claim: Claim) -> list[Place]:
        paths = [self._head.locator.current_path(claim.path), *(file.path for file in self._head.change.files)]
        if claim.tie == "cause":
            paths += self._head.locator.files_holding(claim.evidence)
        return self._head.copies_of(claim, dict.fromkeys(paths))

    def _best(self, claim: Claim, places: Sequence[Place]) -> Place | None:
        """Of several copies, the one among the same lines, and never one that suits another claim better."""
        if not places:
            return None
        rivals = [other for other in self._open_by_fingerprint[claim.fingerprint] if _can_be_confused(claim, other)]
        own = [
            place
            for place in places
            if all(_shared_neighbours(rival, place) <= _shared_neighbours(claim, place) for rival in rivals)
        ]
        # A closed claim was last seen beside its fix. A copy with its neighbours from before that is the bug come back.
        before_fix = claim.tracking.baseline.neighbours if claim.tracking.baseline and not claim.is_open else None

        def order(place: Place) -> tuple[bool, int, int]:
            return place.neighbours[:2] != before_fix, -_shared_neighbours(claim, place), place.distance

        return min(own, key=order, default=None)


def _was_gone(claim: Claim) -> bool:
    """Whether it is closed, and its code was gone when last sought. A later claim's copy is then not its own."""
    return not claim.is_open and claim.tracking.where is not None and not claim.tracking.where.body


def _can_be_confused(claim: Claim, other: Claim) -> bool:
    """Whether they quote different copies of the same code, and no definition's name tells which is whose."""
    mine, theirs = claim.tracking.where, other.tracking.where
    is_named = mine and theirs and claim.side == "head" and (mine.definition or theirs.definition)
    if is_named and mine and theirs and (claim.path, mine.definition) != (other.path, theirs.definition):
        return False
    return (other.line, other.neighbours) != (claim.line, claim.neighbours)


def _shared_neighbours(claim: Claim, place: Place) -> int:
    """How many of the lines around that place are those that stood around the claim's quote."""
    return sum(then == now for then, now in zip(claim.neighbours, place.neighbours, strict=False))
