"""Carries an earlier run's findings to this head, and records at the end what each judgement of this run rests on.

A claim's state follows from what is stored with it and from the head's tree. Which commits led there plays no part.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from reviewer.consensus.checklist import with_members
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Place
from reviewer.domain.blocking import can_block, is_grave, serious
from reviewer.domain.change import Skipped, Unread
from reviewer.domain.findings import Claim, Finding
from reviewer.domain.result import Policy, Result
from reviewer.domain.tracking import OVERRULED, REVOCABLE, Basis, ClaimEvent, ClaimState
from reviewer.tracking.absorb import absorb, says_no_more
from reviewer.tracking.evidence import Evidence
from reviewer.tracking.head import HeadCode
from reviewer.tracking.locate import Relocation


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
    exposed: Collection[str] = ()
    """The files that may have relied on a guard or a lesson which is now gone."""
    ask_again: bool = False
    """A person has asked for the review, so a verification that gave no verdict is repeated."""

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.previous, self.head, self.policy, self.rules)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The earlier findings, in the state that this head puts them in."""
        earlier = self.previous.findings
        self.evidence.search_for(_claims(earlier))
        return tuple(_updated(finding, map(self._followed, finding.members)) for finding in earlier)

    @property
    def standing(self) -> list[Claim]:
        """One claim of each finding that the panel need not report again. A mere suspicion is still worth proving."""
        settled = ([claim for claim in verifiable(finding) if not claim.is_unconfirmed] for finding in self.findings)
        return [claim for claims in settled for claim in claims[:1] if claim.placed]

    @property
    def to_verify(self) -> list[Finding]:
        """A question that was answered without a verdict is not put again about the same code."""

        def is_asked(claim: Claim) -> bool:
            again = self.ask_again or self._was_degraded
            return claim.is_due and (again or claim.tracking.asked != self.evidence.question_digest(claim))

        return [finding for finding in self.findings if any(map(is_asked, verifiable(finding)))]

    def absorb(self, findings: Sequence[Finding], claims: Sequence[Claim]) -> list[Finding]:
        """With this run's claims, which `head.anchored` has tied to their definitions."""
        dismissed = {finding.id for finding in self.previous.findings if finding.status == "dismissed"}
        return absorb(findings, claims, dismissed)

    def rated(self, findings: Sequence[Finding]) -> set[str]:
        """The ids of the earlier findings that the editor is not asked about again.

        It is asked where its rating could decide the gate and was not given for this code. A blocker that has
        survived its challenge gets no second try. A suspicion that it missed waits for more than a plain re-run.
        """
        is_new_work = self.ask_again or self._was_degraded or bool(self.evidence.push.ids)

        def is_rated(finding: Finding) -> bool:
            claims = [claim for claim in finding.members if claim.is_open and is_grave(claim, self.policy)]
            upheld = any(serious(claim, self.policy) and claim.challenge == "survived" for claim in claims)
            missed = is_new_work and finding.rank is None and any(claim.is_unconfirmed for claim in claims)
            return upheld or (not missed and all(c.tracking.rated or c.challenge == "failed" for c in claims))

        earlier = {finding.id for finding in self.previous.findings}
        return {finding.id for finding in findings if finding.id in earlier and is_rated(finding)}

    def recorded(self, findings: Sequence[Finding]) -> list[Finding]:
        """With the code behind each of this run's judgements on record."""
        self.evidence.search_for(_claims(findings))
        return [_updated(finding, map(self._recorded, finding.members)) for finding in findings]

    def compared(self, findings: Sequence[Finding]) -> list[Finding]:
        """With what has become of each since people last saw it."""
        earlier = {finding.id: finding for finding in self.previous.findings}
        return [_compared(finding, earlier[finding.id]) if finding.id in earlier else finding for finding in findings]

    def unweighed(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """The passages that the next run has to weigh, should any of these findings still await its verification."""
        return tuple(sorted(self.evidence.push.ids)) if any(map(awaits_verification, findings)) else ()

    def _followed(self, claim: Claim) -> Claim:
        claim = self._relocation.renamed(claim)
        if claim.source in ("analyzer", "tool"):
            return self._tools_report(claim) if claim.is_open else claim
        if _is_final(claim):
            return claim
        if claim.is_open and not claim.is_trusted and claim.url not in self._open_threads:
            return claim.after(ClaimEvent.THREAD_CLOSED)
        if (file := self.head.change.by_path.get(claim.path)) and file.excluded:
            by_rule = isinstance(file.excluded, Skipped) and file.excluded.reason not in ("binary", "outputs")
            return claim.after(ClaimEvent.SKIPPED) if claim.is_open and by_rule else claim
        place = self._relocation.find(claim)
        moved = self._moved(claim, place)
        return self._while_open(claim, moved, place) if claim.is_open else self._while_closed(claim, moved, place)

    def _tools_report(self, claim: Claim) -> Claim:
        """Closed for now. If its tool reports it again in this run, `absorb` puts that report in its place."""
        file = self.head.change.by_path.get(claim.path)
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

    def _while_closed(self, stored: Claim, claim: Claim, place: Place | None) -> Claim:
        completed = self.evidence.unrecorded.with_citation(claim)
        if self.evidence.closure_holds(completed, place):
            return completed
        if claim.tracking.state not in OVERRULED:
            return self._while_open(stored, claim.after(ClaimEvent.LAPSED), place)
        stood = claim.tracking.judged
        as_rated = stood is not None and not self.evidence.basis_at(claim, place).differs_from(stood)
        claim = claim.after(ClaimEvent.LAPSED, challenge="none", rated=claim.tracking.rated and as_rated)
        if can_block(claim, self.policy) and self.evidence.is_in_the_change(claim, place):
            # Its new challenge judges it, so it needs no verification.
            return claim.tracked(judged=None)
        return self._while_open(stored, claim, place)

    def _while_open(self, stored: Claim, claim: Claim, place: Place | None) -> Claim:
        if not self.head.change.files:
            return claim.after(ClaimEvent.REVERTED)
        if claim.scope == "pre-existing":
            return claim if place or not claim.placed else claim.after(ClaimEvent.CODE_GONE)
        now = self.evidence.basis_at(claim, place)
        then = claim.tracking.judged or self.evidence.unrecorded.basis(stored, claim, now)
        if self._rating_has_lapsed(claim, then, now):
            claim = claim.tracked(severity=None, confirmed=False, challenge="none", rated=False)
        event = self.evidence.difference(claim, then, now)
        if event is ClaimEvent.CODE_CHANGED and self.evidence.left_the_change(claim, place):
            return claim.after(ClaimEvent.REVERTED)
        lost_cause = claim.tie == "cause" and then.cause and not now.cause and claim.tracking.state is ClaimState.OPEN
        edits = claim.edits + bool((claim.placed and not place) or lost_cause or _has_strayed(stored, claim))
        if not place:
            claim = claim.but(placed=False, suggestion_applies=False)
        # A challenge that got no answer is missing work. Only a plain re-run of a whole review leaves it at that.
        retried = self._was_degraded or claim.tracking.rests_on or event is not ClaimEvent.STANDS
        if claim.challenge == "failed" and retried:
            claim = claim.tracked(challenge="none")
        return claim.after(event, judged=then, edits=edits)

    def _rating_has_lapsed(self, claim: Claim, then: Basis, now: Basis) -> bool:
        """Whether only the editor's rating keeps it from blocking, and what that rating rested on has changed."""
        if not is_grave(claim, self.policy) or can_block(claim, self.policy):
            return False
        # The editor lowered it alone, as it may what does not block, and `block_on` has been tightened since.
        unchallenged = not claim.suspected and claim.challenge != "survived"
        return now.differs_from(then) or claim.path in self.exposed or unchallenged

    def _recorded(self, claim: Claim) -> Claim:
        if claim.source in ("analyzer", "tool") or _is_final(claim):
            return claim
        claim = claim if claim.tracking.where else self.head.anchored(claim)
        tracking = claim.tracking
        if not claim.is_open:
            return claim if tracking.rests_on else claim.tracked(rests_on=self.evidence.basis(claim))
        # The editor lowers no blocker alone, so it is asked again beside a challenge that is still to come.
        if not tracking.rated and (claim.challenge == "survived" or not can_block(claim, self.policy)):
            claim = claim.tracked(rated=True)
        # One that has come to be grave was recorded without its callers and callees.
        on_record = tracking.judged and (tracking.judged.related is not None or not is_grave(claim, self.policy))
        # A lapsed closure stays on record until the claim has been judged anew.
        if claim.is_due or (on_record and (not tracking.rests_on or claim.challenge == "failed")):
            return claim
        if claim.challenge != "failed":
            claim = claim.tracked(rests_on=None, citation=None, by="", detail="", rule="")
        return claim.tracked(judged=self.evidence.basis(claim), asked="")

    @cached_property
    def _relocation(self) -> Relocation:
        return Relocation(self.head, self.evidence.push, _claims(self.previous.findings))

    @cached_property
    def _open_threads(self) -> set[str]:
        return {claim.url for claim in self.outside}

    @property
    def _was_degraded(self) -> bool:
        return bool(self.previous.receipt.degraded_reasons)


def verifiable(finding: Finding) -> list[Claim]:
    """Analyzers and tools settle their own claims by running again."""
    return [c for c in finding.members if c.is_open and c.source in ("model", "bot") and c.scope == "in-diff"]


def awaits_verification(finding: Finding) -> bool:
    return any(claim.is_due for claim in verifiable(finding))


def regressed(claim: Claim) -> Claim:
    """Marked as back after a fix, or as made worse by an attempt at one."""
    return claim.tracked(regressed=True) if claim.is_open and not claim.tracking.regressed else claim


def _has_strayed(stored: Claim, claim: Claim) -> bool:
    """Whether its quote now stands between other lines, such as in another branch, and not where people saw it."""
    then, now = stored.tracking.where, claim.tracking.where
    same_body = then and now and now.body and now.body == then.body
    pairs = list(zip(stored.neighbours[:2], claim.neighbours, strict=False))
    return bool(pairs) and not same_body and all(old != new for old, new in pairs)


def _is_final(claim: Claim) -> bool:
    """Closed on grounds that no later head can take away."""
    return not claim.is_open and claim.tracking.state not in REVOCABLE


def _claims(findings: Iterable[Finding]) -> list[Claim]:
    return [claim for finding in findings for claim in finding.members]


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
