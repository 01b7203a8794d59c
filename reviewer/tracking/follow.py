"""Carries an earlier run's findings to this head, and records at the end what each judgement of this run rests on.

A claim's state follows from what is stored with it and from the head's tree. Which commits led there plays no part.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from reviewer.consensus.checklist import with_members
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Place
from reviewer.domain.blocking import can_block
from reviewer.domain.change import Unread
from reviewer.domain.digests import digest
from reviewer.domain.findings import Claim, Finding
from reviewer.domain.result import Policy, Result
from reviewer.domain.tracking import OVERRULED, REVOCABLE, Basis, ClaimEvent, ClaimState, Whereabouts
from reviewer.planning.passages import diff_digest
from reviewer.planning.push import Push
from reviewer.tracking.absorb import absorb, says_no_more
from reviewer.tracking.head import Bearing, HeadCode
from reviewer.tracking.locate import Relocation
from reviewer.tracking.unrecorded import Unrecorded

FEW_FINDINGS = 8


@dataclass(frozen=True)
class Tracker:
    """One run's tracking: `findings` first, `absorb` for what the run reports, then `recorded` and `compared`."""

    previous: Result
    head: HeadCode
    policy: Policy
    tools_run: Collection[str] = ()
    outside: Sequence[Claim] = ()
    """What other bots still stand by."""
    rules: Collection[str] = ()
    """The ids of the team's rules and lessons that are in force."""
    ask_again: bool = False
    """A person has asked for the review, so a verification that gave no verdict is repeated."""

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The earlier findings, in the state that this head puts them in."""
        earlier = self.previous.findings
        self._search_once([claim for finding in earlier for claim in finding.members])
        return tuple(_updated(finding, map(self._followed, finding.members)) for finding in earlier)

    @cached_property
    def push(self) -> Push:
        """What verification is to weigh: this push, and earlier ones on which it gave no verdict."""
        state = self.previous.state
        return Push.since(state.seen ^ set(state.unweighed), self.head.passages)

    @property
    def standing(self) -> list[Claim]:
        """One claim for each of the panel's findings that is still where it was."""
        return [claim for finding in self.findings for claim in verifiable(finding)[:1] if claim.placed]

    @property
    def to_verify(self) -> list[Finding]:
        """A question that was answered without a verdict is not put again about the same code."""
        again = self.ask_again or self._fell_short
        due = ((finding, [claim for claim in verifiable(finding) if claim.is_due]) for finding in self.findings)
        return [finding for finding, claims in due if any(again or c.tracking.asked != self.code(c) for c in claims)]

    def absorb(self, findings: Sequence[Finding], claims: Sequence[Claim]) -> list[Finding]:
        """With this run's claims, which `head.anchored` has tied to their definitions."""
        dismissed = {finding.id for finding in self.previous.findings if finding.status == "dismissed"}
        return absorb(findings, claims, dismissed)

    def recorded(self, findings: Sequence[Finding]) -> list[Finding]:
        """With the code behind each of this run's judgements on record."""
        self._search_once([claim for finding in findings for claim in finding.members])
        return [_updated(finding, map(self._recorded, finding.members)) for finding in findings]

    def compared(self, findings: Sequence[Finding]) -> list[Finding]:
        """With what has become of each since people last saw it."""
        earlier = {finding.id: finding for finding in self.previous.findings}
        return [_compared(finding, earlier[finding.id]) if finding.id in earlier else finding for finding in findings]

    def unweighed(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """The passages that the next run has to weigh, should any of these findings still await its verification."""
        return tuple(sorted(self.push.ids)) if any(map(awaits_verification, findings)) else ()

    def bearing(self, claim: Claim, place: Place | None) -> Bearing:
        """On a closed claim whose quote is gone, only its citation still bears."""
        widely = can_block(claim, self.policy) and (claim.is_open or place is not None)
        return self.head.bearing(claim, place, widely=widely)

    def basis(self, claim: Claim) -> Basis:
        return self.head.basis(claim, self.bearing(claim, self.head.place_of(claim)))

    def code(self, claim: Claim) -> str:
        """A digest of all that a verification of this claim would be shown."""
        return digest(self.basis(claim).model_dump_json(exclude={"merge_base"}), self._diff)

    def _followed(self, claim: Claim) -> Claim:
        claim = self._relocation.renamed(claim)
        if claim.source in ("analyzer", "tool"):
            return self._report(claim)
        if claim.is_open and not claim.is_trusted and claim.url not in self._threads:
            return claim.after(ClaimEvent.THREAD_CLOSED)
        file = self.head.change.by_path.get(claim.path)
        if (file and file.excluded) or not (claim.is_open or claim.tracking.state in REVOCABLE):
            return claim
        was, place = claim, self._relocation.find(claim)
        claim = self._moved(claim, place)
        if not claim.is_open:
            if closed := self._still_closed(claim, place):
                return closed
            overruled = claim.tracking.state in OVERRULED
            claim = claim.after(ClaimEvent.LAPSED, challenge="none" if overruled else claim.challenge)
            # Its challenge will judge it anew.
            if overruled and can_block(claim, self.policy) and self._is_in_the_change(claim, place):
                return claim.tracked(judged=None)
        return self._while_open(was, claim, place)

    def _report(self, claim: Claim) -> Claim:
        """Closed for now. If its tool reports it again in this run, `absorb` puts that report in its place."""
        file = self.head.change.by_path.get(claim.path)
        if not claim.is_open:
            return claim
        if file is None or (claim.role in self.tools_run and not isinstance(file.excluded, Unread)):
            return claim.but(placed=self.head.has_lines(claim.path, claim.evidence)).after(ClaimEvent.UNREPORTED)
        if file.excluded is not None and not file.hunks:
            return claim
        if place := self._relocation.find(claim):
            return claim.but(path=place.path, line=place.line, end_line=place.end_line)
        return claim.but(placed=False).after(ClaimEvent.UNREPORTED)

    def _moved(self, claim: Claim, place: Place | None) -> Claim:
        where = claim.tracking.where
        if place is None and where:
            return claim.tracked(where=where.but(body="")) if where.body else claim
        return self.head.anchored(at(claim, place) if place else claim)

    def _still_closed(self, claim: Claim, place: Place | None) -> Claim | None:
        """The claim, if all that its closure rests on holds at this head."""
        tracking = claim.tracking
        if tracking.state is ClaimState.RULED_OUT:
            if not self._is_in_the_change(claim, place):
                return claim
            if tracking.rule not in self.rules:
                return None
            if not tracking.citation:
                return claim
        if tracking.state in (ClaimState.REVERTED, ClaimState.CODE_GONE):
            return None if self._is_in_the_change(claim, place) else claim
        if place is None and not self.head.has_home(claim):
            return claim
        if tracking.citation:
            citation = self._unrecorded.citation(claim, tracking.citation)
            if not citation or not self.head.holds(citation):
                return None
            claim = claim if citation == tracking.citation else claim.tracked(citation=citation)
        if place is None:
            return claim
        if (then := tracking.rests_on) is None:
            return claim if tracking.citation or tracking.state in OVERRULED or self._unrecorded.is_unmoved else None
        now, stood = self.head.basis(claim, self.bearing(claim, place)), tracking.judged
        if now.differs_from(then) or now.cited != then.cited:
            return None
        if now.change == then.change:
            return claim
        # With nothing cited the fix may have been anywhere, and a citation that was beside the point can outlast it.
        as_it_stood = stood and not now.differs_from(stood) and now.change == stood.change
        return None if not tracking.citation or (as_it_stood and tracking.state is ClaimState.FIXED) else claim

    def _while_open(self, was: Claim, claim: Claim, place: Place | None) -> Claim:
        if not self.head.change.files:
            return claim.after(ClaimEvent.REVERTED)
        if claim.scope == "pre-existing":
            return claim if place or not claim.placed else claim.after(ClaimEvent.CODE_GONE)
        now = self.head.basis(claim, self.bearing(claim, place))
        then = claim.tracking.judged or self._unrecorded.basis(was, claim, now)
        event = self._difference(claim, then, now)
        if event is ClaimEvent.CODE_CHANGED and self._left_the_change(claim, place):
            return claim.after(ClaimEvent.REVERTED)
        lost_cause = claim.tie == "cause" and then.cause and not now.cause and claim.tracking.state is ClaimState.OPEN
        edits = claim.edits + bool((claim.placed and not place) or lost_cause)
        if not place:
            claim = claim.but(placed=False, suggestion_applies=False)
        # A challenge that got no answer is missing work. Only a plain re-run of a whole review leaves it at that.
        missing = self._fell_short or claim.tracking.rests_on or event is not ClaimEvent.STANDS
        challenge = "none" if claim.challenge == "failed" and missing else claim.challenge
        return claim.after(event, judged=then, edits=edits, challenge=challenge)

    def _difference(self, claim: Claim, then: Basis, now: Basis) -> ClaimEvent:
        """How the code differs from that against which the claim was last held to stand."""
        citation = claim.tracking.citation
        if (now.quote, now.cause) != (then.quote, then.cause):
            return ClaimEvent.CODE_CHANGED
        if not now.differs_from(then) and not (now.change != then.change and self._looks_afar(claim)):
            return ClaimEvent.STANDS
        # In these cases no line of a push can be expected to show the fix.
        moved = bool(then.neighbours) and all(a != b for a, b in zip(then.neighbours, now.neighbours, strict=False))
        rewritten = now.own != then.own and (moved or not now.quote or claim.tracking.rests_on is not None)
        merged_in = now.merge_base != then.merge_base and (now.own, now.around_cause) != (then.own, then.around_cause)
        shrank = now.lines < then.lines and (now.related is None) == (then.related is None)
        adrift = not now.quote and not self.head.has_home(claim)
        still_cited = citation and citation.within is not None and self.head.holds(citation)
        if rewritten or merged_in or shrank or adrift or still_cited:
            return ClaimEvent.CODE_CHANGED
        return ClaimEvent.CONTEXT_CHANGED

    def _looks_afar(self, claim: Claim) -> bool:
        """Whether a push to unrelated code is searched for its fix. On a long list only a blocker is worth that."""
        pushed = claim.path in self.push.paths or self.push.took_back_from(claim.path)
        return can_block(claim, self.policy) or pushed or (self._is_short and bool(self.push.ids))

    def _is_in_the_change(self, claim: Claim, place: Place | None) -> bool:
        return bool(place and self.head.change.files and (claim.tie != "cause" or self.head.cause_of(claim)))

    def _left_the_change(self, claim: Claim, place: Place | None) -> bool:
        """No line of the changed code that it rests on is in the diff, and nothing could be standing in for that."""
        if claim.tie == "unknown" or (self.head.cause_of(claim) if claim.tie == "cause" else place):
            return False
        where = claim.tracking.where or Whereabouts()
        code, path, definition = (
            (claim.caused_by, where.cause_path or claim.path, where.cause_definition)
            if claim.tie == "cause"
            else (claim.evidence, claim.path, where.definition)
        )
        locator = self.head.locator
        paths = self.head.change.by_path if claim.tie == "cause" else [path]
        return not (
            locator.current_path(path) in self.push.paths
            or (definition and self.head.has_changes(path, definition))
            or any(locator.within(paths, line, changed=True, whole=True) for line in code.split("\n"))
            or self._whole_change.resembles(code)
        )

    def _recorded(self, claim: Claim) -> Claim:
        if claim.source in ("analyzer", "tool") or not (claim.is_open or claim.tracking.state in REVOCABLE):
            return claim
        claim = claim if claim.tracking.where else self.head.anchored(claim)
        tracking = claim.tracking
        if not claim.is_open:
            return claim if tracking.rests_on else claim.tracked(rests_on=self.basis(claim))
        # A lapsed closure stays on record until the claim has been judged anew.
        if claim.is_due or (tracking.judged and (not tracking.rests_on or claim.challenge == "failed")):
            return claim
        if claim.challenge != "failed":
            claim = claim.tracked(rests_on=None, citation=None, by="", detail="", rule="")
        return claim.tracked(judged=self.basis(claim), asked="")

    def _search_once(self, claims: Sequence[Claim]) -> None:
        """Looks up the callers and callees of all these claims together, which spares a search for each."""
        blockers = (claim for claim in claims if claim.source in ("model", "bot") and can_block(claim, self.policy))
        bearings = (self.head.bearing(claim, None) for claim in blockers if claim.tracking.where)
        self.head.regions.related([region for bearing in bearings for region in bearing.regions])

    @cached_property
    def _relocation(self) -> Relocation:
        return Relocation(self.head, self.push, [c for finding in self.previous.findings for c in finding.members])

    @cached_property
    def _unrecorded(self) -> Unrecorded:
        return Unrecorded(self.previous, self.head, self.push)

    @cached_property
    def _whole_change(self) -> Push:
        return Push.since((), self.head.passages)

    @cached_property
    def _diff(self) -> str:
        return diff_digest(self.head.passages)

    @cached_property
    def _threads(self) -> set[str]:
        return {claim.url for claim in self.outside}

    @cached_property
    def _is_short(self) -> bool:
        return sum(finding.is_open for finding in self.previous.findings) <= FEW_FINDINGS

    @property
    def _fell_short(self) -> bool:
        return bool(self.previous.receipt.degraded_reasons)


def verifiable(finding: Finding) -> list[Claim]:
    """Analyzers and tools settle their own claims by running again."""
    return [c for c in finding.members if c.is_open and c.source in ("model", "bot") and c.scope == "in-diff"]


def awaits_verification(finding: Finding) -> bool:
    return any(claim.is_due for claim in verifiable(finding))


def regressed(claim: Claim) -> Claim:
    """Marked as back after a fix, or as made worse by an attempt at one."""
    return claim.tracked(regressed=True) if claim.is_open and not claim.tracking.regressed else claim


def _updated(finding: Finding, members: Iterable[Claim]) -> Finding:
    members = tuple(members)
    return finding if members == finding.members else with_members(finding, members)


def _compared(finding: Finding, earlier: Finding) -> Finding:
    """One that was fixed has regressed. One that now says more than people saw is no longer what they dismissed."""
    if not finding.is_open or not finding.members:
        return finding
    members = list(finding.members)
    if seen := [now for now, then in zip(members, earlier.members, strict=False) if then.is_open]:
        members = [
            c if not c.is_open or c in seen or says_no_more(c, seen) else c.tracked(edits=c.edits + 1) for c in members
        ]
    return _updated(finding, map(regressed, members) if earlier.status in ("resolved", "regressed") else members)
