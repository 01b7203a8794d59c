"""Follows an earlier run's findings to the new head, by their content, and says which need a model's verification."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from reviewer.change.model import Unread
from reviewer.consensus.checklist import with_members
from reviewer.consensus.fingerprint import fingerprint, squeezed
from reviewer.consensus.grounding import THREAD_CLOSED, at
from reviewer.consensus.locator import Locator, Place
from reviewer.findings import Claim, Finding
from reviewer.planning.passages import Passage, diff_digest
from reviewer.result import Result

SIMILAR = 0.7


@dataclass(frozen=True)
class Followed:
    findings: tuple[Finding, ...]
    fresh: tuple[Passage, ...]
    """The passages that the earlier run had not seen."""
    to_verify: frozenset[str]

    @property
    def standing(self) -> list[Claim]:
        """One claim for each of the panel's findings that is still where it was."""
        return [claim for finding in self.findings for claim in verifiable(finding)[:1] if claim.placed]


def follow(
    previous: Result,
    passages: Sequence[Passage],
    locator: Locator,
    tools_run: Collection[str],
    outside: Sequence[Claim],
) -> Followed:
    state = previous.state
    seen = {passage for reading in state.readings for passage in reading.passages} - set(state.unweighed)
    fresh = tuple(passage for passage in passages if passage.id not in seen)
    push = _Push(locator, fresh, moved=state.diff != diff_digest(passages))
    threads = {claim.url for claim in outside}

    def followed(claim: Claim) -> Claim:
        if claim.source in ("analyzer", "tool"):
            return push.settle_report(claim, claim.role in tools_run)
        if claim.source == "bot" and claim.is_open and claim.challenge != "survived" and claim.url not in threads:
            return claim.but(status="resolved", reason=THREAD_CLOSED)
        return push.follow(claim)

    findings = tuple(with_members(f, map(followed, f.members)) if f.members else f for f in previous.findings)

    def needs_verification(finding: Finding) -> bool:
        claims = verifiable(finding)
        if any(not claim.placed for claim in claims):
            return push.moved or finding.id in state.unverified
        # Without stored state nothing is known to be new, and deleting the state must not buy a second opinion.
        return bool(claims and fresh and state.diff)

    return Followed(findings, fresh, frozenset(finding.id for finding in findings if needs_verification(finding)))


def verifiable(finding: Finding) -> list[Claim]:
    """Analyzers and tools settle their own claims by running again."""
    return [c for c in finding.members if c.is_open and c.source in ("model", "bot") and c.scope == "in-diff"]


@dataclass(frozen=True)
class _Push:
    locator: Locator
    fresh: Sequence[Passage]
    moved: bool
    """The diff is not the one that the earlier run saw."""

    def settle_report(self, claim: Claim, ran_again: bool) -> Claim:
        """Closed for now; if the tool reports it again in this run, that reopens it."""
        path = self.locator.current_path(claim.path)
        file = self.locator.subject.change.by_path.get(path)
        place = self._relocate(claim)
        claim = claim.but(path=path, line=place.line, end_line=place.end_line) if place else claim.but(path=path)
        unseen = file is not None and file.excluded is not None and not file.hunks
        if claim.is_open and (
            file is None or (ran_again and not isinstance(file.excluded, Unread)) or not (place or unseen)
        ):
            return claim.but(status="resolved", reason=f"{claim.role} no longer reports it.", placed=bool(place))
        return claim

    def follow(self, claim: Claim) -> Claim:
        change = self.locator.subject.change
        claim = claim.but(path=self.locator.current_path(claim.path))
        if (file := change.by_path.get(claim.path)) and file.excluded:
            return claim
        if place := self._relocate(claim):
            claim = at(claim, place)
            if self.moved and claim.status == "resolved" and not self._fix_stands(claim) and change.files:
                return claim.but(status="regressed", reason="", fixed_by="")
            if change.files or not claim.is_open:
                return claim
        if not claim.is_open or not self.moved:
            return claim
        if claim.scope == "pre-existing":
            return claim.but(status="resolved", reason="Its code is gone.")
        if not change.files or (claim.placed and self._reverted(claim)):
            return claim.but(status="resolved", reason="The change that caused it was reverted.")
        # A new fingerprint ends any dismissal, which was for the code as it stood.
        return claim.but(placed=False, suggestion_applies=False, fingerprint=fingerprint(f"was {claim.evidence}"))

    def _relocate(self, claim: Claim) -> Place | None:
        """Where the very same code stands now, provided that it is still tied to the change as it was."""
        if claim.tie == "cause" and not self.locator.find_changed(claim.caused_by):
            return None
        path = self.locator.current_path(claim.path)
        here = self.locator.occurrences([path], claim.evidence, claim.line)
        if place := self._best(claim, here):
            return place
        others = dict.fromkeys(passage.file.path for passage in self.fresh)
        return self._best(claim, [p for p in self.locator.occurrences(others, claim.evidence) if p.changed])

    @staticmethod
    def _best(claim: Claim, places: Sequence[Place]) -> Place | None:
        same = [p for p in places if p.whole and p.side == claim.side and (p.changed or claim.tie != "code")]
        return min(
            same, key=lambda place: (claim.scope == "in-diff" and not place.changed, place.distance), default=None
        )

    def _fix_stands(self, claim: Claim) -> bool:
        return claim.source == "bot" or bool(claim.fixed_by and self.locator.find_changed(claim.fixed_by))

    def _reverted(self, claim: Claim) -> bool:
        """Its code has left the change, and nothing new stands in its file or resembles it elsewhere."""
        if any(passage.file.path == claim.path for passage in self.fresh):
            return False
        new = [squeezed(line.text) for passage in self.fresh for line in passage.lines]
        longest = max(map(squeezed, (claim.caused_by if claim.tie == "cause" else claim.evidence).split("\n")), key=len)
        return not get_close_matches(longest[:200], [line[:200] for line in new], n=1, cutoff=SIMILAR)
