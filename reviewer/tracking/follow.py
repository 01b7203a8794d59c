"""Follows an earlier run's findings to the new head, by their content, and says which need a model's verification."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from reviewer.consensus.checklist import with_members
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Locator, Place
from reviewer.domain.blocking import serious
from reviewer.domain.change import Unread
from reviewer.domain.findings import Claim, Finding
from reviewer.domain.result import Result
from reviewer.domain.tracking import OVERRULED, RESOLVED, ClaimEvent, ClaimState
from reviewer.planning.plan import Plan
from reviewer.planning.push import Push

FEW_FINDINGS = 8


@dataclass(frozen=True)
class Followed:
    findings: tuple[Finding, ...]
    to_verify: tuple[Finding, ...]
    push: Push
    """What verification is to weigh: this push, and earlier ones about which it got no answer."""

    @property
    def standing(self) -> list[Claim]:
        """One claim for each of the panel's findings that is still where it was."""
        return [claim for finding in self.findings for claim in verifiable(finding)[:1] if claim.placed]

    def unweighed(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """The passages that the next run has to weigh, should any of these findings still await its verification."""
        return tuple(sorted(self.push.ids)) if any(map(awaits_verification, findings)) else ()


def follow(
    previous: Result, plan: Plan, locator: Locator, tools_run: Collection[str], outside: Sequence[Claim]
) -> Followed:
    state = previous.state
    push = Push.since(state.seen, plan.passages)
    earlier = [claim for finding in previous.findings for claim in finding.members if claim.is_open]
    few = sum(finding.is_open for finding in previous.findings) <= FEW_FINDINGS
    tracker = _Tracker(
        locator,
        push,
        Push.since((), plan.passages),
        earlier,
        bool(state.diff),
        lambda c: few or serious(c, previous.receipt.policy),
    )
    threads = {claim.url for claim in outside}
    # Calls that got no answer are missing work after a run that fell short. Otherwise a re-run asks nothing again.
    fell_short = bool(previous.receipt.degraded_reasons)

    def followed(claim: Claim) -> Claim:
        if claim.source in ("analyzer", "tool"):
            return tracker.settle_report(claim, claim.role in tools_run)
        if claim.is_open and not claim.is_trusted and claim.url not in threads:
            return claim.after(ClaimEvent.THREAD_CLOSED)
        return tracker.follow(claim.tracked(challenge="none") if fell_short and claim.challenge == "failed" else claim)

    findings = tuple(with_members(f, map(followed, f.members)) if f.members else f for f in previous.findings)
    due = push.ids or not state.diff or fell_short or state.verification_failed or plan.rediscover
    to_verify = tuple(finding for finding in findings if due and awaits_verification(finding))
    return Followed(findings, to_verify, Push.since(state.seen ^ set(state.unweighed), plan.passages))


def verifiable(finding: Finding) -> list[Claim]:
    """Analyzers and tools settle their own claims by running again."""
    return [c for c in finding.members if c.is_open and c.source in ("model", "bot") and c.scope == "in-diff"]


def awaits_verification(finding: Finding) -> bool:
    return any(claim.awaiting for claim in verifiable(finding))


@dataclass(frozen=True)
class _Tracker:
    locator: Locator
    push: Push
    whole: Push
    """All of the change, as if it were new."""
    earlier: Sequence[Claim]
    remembers: bool
    """Without stored state nothing is known to be new, and deleting the state must not buy a second opinion."""
    looks_afar: Callable[[Claim], bool]
    """Whether a push to other files is searched for its fix: on a long checklist, only a blocker is worth the calls."""

    def settle_report(self, claim: Claim, ran_again: bool) -> Claim:
        """Closed for now; if the tool reports it again in this run, that reopens it."""
        path = self.locator.current_path(claim.path)
        file = self.locator.subject.change.by_path.get(path)
        place = self._relocate(claim)
        claim = claim.but(path=path, line=place.line, end_line=place.end_line) if place else claim.but(path=path)
        unseen = file is not None and file.excluded is not None and not file.hunks
        settled = file is None or (ran_again and not isinstance(file.excluded, Unread)) or not (place or unseen)
        if claim.is_open and settled:
            return claim.but(placed=bool(place)).after(ClaimEvent.UNREPORTED)
        return claim

    def follow(self, was: Claim) -> Claim:
        change = self.locator.subject.change
        claim = was.but(path=self.locator.current_path(was.path))
        if (file := change.by_path.get(claim.path)) and file.excluded:
            return claim
        if claim.is_open and not change.files:
            return _reverted(claim)
        if place := self._relocate(was):
            # An edit that was undone before its verification has left nothing to judge.
            undone = was.edits and was.awaiting and not was.placed
            claim = at(claim.after(ClaimEvent.CONTEXT_CHANGED) if undone else claim, place)
        if not self.push.ids:
            return claim
        if not claim.is_open:
            return self._reopened(claim) if place and change.files else claim
        if not place and self._edit_was_taken_back(claim):
            return _reverted(claim)
        if place or not claim.placed:
            return self._undisturbed(was, claim)
        if claim.scope == "pre-existing":
            return claim.after(ClaimEvent.CODE_GONE)
        if self._left_the_change(claim):
            return _reverted(claim)
        return claim.but(placed=False, suggestion_applies=False).after(ClaimEvent.CODE_CHANGED, edits=claim.edits + 1)

    def _undisturbed(self, was: Claim, claim: Claim) -> Claim:
        """Its quote is as it was. But respacing or moving a line can be the fix, and an unplaced claim has no quote."""
        took_back = self.push.took_back_from(claim.path)
        if claim.tie == "code" and claim.caused_by and not self.locator.find_changed(claim.caused_by):
            return claim.but(caused_by="").after(ClaimEvent.CODE_CHANGED)
        if not self.remembers or not (self.push.fresh or took_back):
            return claim
        moved = bool(was.neighbours) and all(a != b for a, b in zip(was.neighbours[:2], claim.neighbours, strict=False))
        in_question = not claim.placed or moved or was.evidence != claim.evidence
        if in_question and (took_back or claim.path in self.push.paths):
            return claim.after(ClaimEvent.CODE_CHANGED)
        if self.looks_afar(claim) or took_back or claim.path in self.push.paths:
            return claim if claim.is_due else claim.after(ClaimEvent.CONTEXT_CHANGED)
        return claim

    def _reopened(self, claim: Claim) -> Claim:
        """Its code is here, so it stays closed only while what closed it does."""
        cited = claim.closed_by
        if cited:
            paths = (self.locator.current_path(cited.path), claim.path)
            if any(self.locator.cite(path, cited.code).copies >= cited.copies for path in paths):
                return claim
        if claim.tracking.state in RESOLVED - {ClaimState.THREAD_CLOSED}:
            claim = claim.after(ClaimEvent.LAPSED, regressed=True)
            return claim.after(ClaimEvent.CONTEXT_CHANGED) if cited else claim
        if claim.tracking.state in OVERRULED and cited:
            return claim.after(ClaimEvent.LAPSED, challenge="none")
        return claim

    def _relocate(self, claim: Claim) -> Place | None:
        """Where the very same code stands now, provided that it is still tied to the change as it was."""
        if claim.tie == "cause" and not self.locator.find_changed(claim.caused_by):
            return None
        here = self.locator.occurrences([self.locator.current_path(claim.path)], claim.evidence, claim.line)
        return self._best(claim, here) or self._best(
            claim, [place for place in self.locator.occurrences(self.push.paths, claim.evidence) if place.changed]
        )

    def _best(self, claim: Claim, places: Sequence[Place]) -> Place | None:
        """Of several copies, the one in the same surroundings, and never one that is another claim's."""
        twins = [
            other
            for other in self.earlier
            if other.fingerprint == claim.fingerprint and (other.path, other.line) != (claim.path, claim.line)
        ]
        same = [
            place
            for place in places
            if place.whole and place.side == claim.side and (place.changed or claim.tie != "code")
            if all(_kinship(twin, place) <= _kinship(claim, place) for twin in twins)
        ]
        return min(same, key=lambda place: (-_kinship(claim, place), place.distance), default=None)

    def _edit_was_taken_back(self, claim: Claim) -> bool:
        """An edit cost it its place. Now its whole file has left the change, and nothing like its code is in it."""
        lost = claim.tie == "code" and claim.edits > 0 and not claim.placed
        left = claim.path not in self.locator.subject.change.by_path and self.push.took_back_from(claim.path)
        return lost and left and not self.push.fresh and not self.whole.resembles(claim.evidence)

    def _left_the_change(self, claim: Claim) -> bool:
        """No line of the changed code that it rests on is in the diff, and nothing new stands in for that code."""
        code = claim.caused_by if claim.tie == "cause" else claim.evidence
        paths = self.locator.subject.change.by_path if claim.tie == "cause" else [claim.path]
        remains = any(self.locator.within(paths, line, changed=True, whole=True) for line in code.split("\n"))
        return not (claim.tie == "unknown" or remains or claim.path in self.push.paths or self.push.resembles(code))


def _kinship(claim: Claim, place: Place) -> int:
    return sum(a == b for a, b in zip(claim.neighbours, place.neighbours, strict=False))


def _reverted(claim: Claim) -> Claim:
    return claim.after(ClaimEvent.REVERTED)
