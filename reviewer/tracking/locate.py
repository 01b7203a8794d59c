"""Finds each earlier claim's code at the head. A claim belongs to a definition, so that it keeps to its own copy."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from reviewer.consensus.locator import Place
from reviewer.domain.findings import Claim
from reviewer.planning.push import Push
from reviewer.tracking.head import HeadCode

Home = tuple[str, str]
"""A path and the name of a definition."""


class Relocation:
    """Made for all claims at once, since a copy of some code that is one claim's cannot be another's."""

    def __init__(self, head: HeadCode, push: Push, claims: Sequence[Claim]) -> None:
        self._head, self._push = head, push
        self._alike: dict[str, list[Claim]] = defaultdict(list)
        self._taken: set[tuple[str, Home]] = set()
        """Each fingerprint with the definitions whose copy of that code is some claim's."""
        self._moves: dict[tuple[str, Home], Home] = {}
        lost: dict[tuple[str, Home], Claim] = {}
        for claim in sorted(claims, key=lambda claim: not claim.is_open):
            if claim.is_open:
                self._alike[claim.fingerprint].append(claim)
            if _was_gone(claim):
                continue
            if (home := self._home(claim)) and head.regions.named(*home):
                self._taken.add((claim.fingerprint, home))
            elif home and claim.side == "head" and claim.tracking.where and claim.tracking.where.body:
                lost.setdefault((claim.fingerprint, home), claim)
        self._follow_definitions(lost)

    def renamed(self, claim: Claim) -> Claim:
        """Under the names that its file and its definition have now."""
        where, home = claim.tracking.where, self._home(claim)
        if where and home and not _was_gone(claim) and (moved := self._moves.get((claim.fingerprint, home))):
            return claim.but(path=moved[0]).tracked(where=where.but(definition=moved[1]))
        path = self._head.locator.current_path(claim.path)
        return claim if path == claim.path else claim.but(path=path)

    def find(self, claim: Claim) -> Place | None:
        """In its own definition. One that has none may have been moved to another file by this push."""
        if _was_gone(claim) and (claim.fingerprint, self._home(claim)) in self._taken:
            return None
        head, where = self._head, claim.tracking.where
        here = head.copies_of(claim, [claim.path])
        if where and claim.side == "head":
            here = [place for place in here if head.region_of(place).name == where.definition]
        if (place := self._best(claim, here)) or not claim.is_open or (self._home(claim) and claim.side == "head"):
            return place
        moved = (place for place in head.copies_of(claim, sorted(self._push.paths)) if self._is_fresh(place))
        return self._best(claim, [p for p in moved if (claim.fingerprint, self._home_of(p)) not in self._taken])

    def _is_fresh(self, place: Place) -> bool:
        """Whether this push can have put the code there: it wrote it, or its file has just joined the change."""
        kind = "-" if place.side == "base" else "+"
        lines = place.code.split("\n")
        return place.path in self._push.joined or any(self._push.wrote(place.path, kind, line) for line in lines)

    def _home(self, claim: Claim) -> Home | None:
        where = claim.tracking.where
        return (self._head.locator.current_path(claim.path), where.definition) if where and where.definition else None

    def _home_of(self, place: Place) -> Home:
        return place.path, self._head.region_of(place).name

    def _follow_definitions(self, lost: dict[tuple[str, Home], Claim]) -> None:
        """A definition that is gone has moved if its name is in another file, or else if its body has a new name."""

        def has_name(claim: Claim, place: Place) -> bool:
            where = claim.tracking.where
            return bool(where and self._home_of(place)[1] == where.definition)

        def has_body(claim: Claim, place: Place) -> bool:
            return bool(claim.tracking.where and self._head.region_of(place).digest == claim.tracking.where.body)

        copies: dict[tuple[str, str, str], list[Place]] = {}
        signs: tuple[Callable[[Claim, Place], bool], ...] = (has_name, has_body)
        for sign in signs:
            for (fingerprint, home), claim in lost.items():
                if (fingerprint, home) in self._moves:
                    continue
                if (key := (fingerprint, home[0], claim.tie)) not in copies:
                    copies[key] = self._copies_anywhere(claim)
                free = (place for place in copies[key] if (fingerprint, self._home_of(place)) not in self._taken)
                if place := max(
                    (p for p in free if sign(claim, p)), key=lambda p: _shared_neighbours(claim, p), default=None
                ):
                    self._moves[fingerprint, home] = self._home_of(place)
                    self._taken.add((fingerprint, self._home_of(place)))

    def _copies_anywhere(self, claim: Claim) -> list[Place]:
        paths = [self._head.locator.current_path(claim.path), *(file.path for file in self._head.change.files)]
        if claim.tie == "cause":
            paths += self._head.locator.files_holding(claim.evidence)
        return self._head.copies_of(claim, dict.fromkeys(paths))

    def _best(self, claim: Claim, places: Sequence[Place]) -> Place | None:
        """Of several copies, the one among the same lines, and never one that suits another claim better."""
        if not places:
            return None
        twins = [other for other in self._alike[claim.fingerprint] if _are_twins(claim, other)]
        own = [
            place
            for place in places
            if all(_shared_neighbours(twin, place) <= _shared_neighbours(claim, place) for twin in twins)
        ]
        # A closed claim was last seen beside its fix. A copy that stands as it did before that is the bug come back.
        stood = claim.tracking.baseline.neighbours if claim.tracking.baseline and not claim.is_open else None
        return min(
            own, key=lambda p: (p.neighbours[:2] != stood, -_shared_neighbours(claim, p), p.distance), default=None
        )


def _was_gone(claim: Claim) -> bool:
    """Whether it is closed, and its code was gone when last looked for.

    A copy that a later claim has is then not its own.
    """
    return not claim.is_open and claim.tracking.where is not None and not claim.tracking.where.body


def _are_twins(claim: Claim, other: Claim) -> bool:
    """Whether they quote different copies of the same code, and no definition's name tells which is whose."""
    mine, theirs = claim.tracking.where, other.tracking.where
    named = mine and theirs and claim.side == "head" and (mine.definition or theirs.definition)
    if named and mine and theirs and (claim.path, mine.definition) != (other.path, theirs.definition):
        return False
    return (other.line, other.neighbours) != (claim.line, claim.neighbours)


def _shared_neighbours(claim: Claim, place: Place) -> int:
    """How many of the lines around that place are those that stood around the claim's quote."""
    return sum(a == b for a, b in zip(claim.neighbours, place.neighbours, strict=False))
