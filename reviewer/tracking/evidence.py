"""Compares the code that a claim was judged against with the code at the head. It changes no claim's state."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from reviewer.consensus.locator import Place
from reviewer.domain.blocking import can_block, is_grave
from reviewer.domain.digests import digest
from reviewer.domain.findings import Claim
from reviewer.domain.result import Policy, Result
from reviewer.domain.tracking import OVERRULED, Basis, ClaimEvent, ClaimState, Whereabouts
from reviewer.planning.passages import diff_digest, file_mark
from reviewer.planning.push import Push
from reviewer.planning.reliance import growth_of
from reviewer.tracking.head import Bearing, HeadCode
from reviewer.tracking.unrecorded import Unrecorded

FEW_FINDINGS = 8


@dataclass(frozen=True)
class Evidence:
    """A `place` is where the claim's quote stands at the head, or None if it is gone."""

    previous: Result
    head: HeadCode
    policy: Policy
    rules: Collection[str] = ()
    """The ids of the team's rules and lessons that are in force."""

    @cached_property
    def push(self) -> Push:
        """What verification is to weigh: this push, and earlier ones on which it gave no verdict."""
        seen, unweighed = self.previous.state.seen, set(self.previous.state.unweighed)
        # A push that undoes an unweighed one still counts: another claim may have been judged between the two.
        push = Push.since(seen - unweighed, self.head.passages)
        return Push(push.fresh, push.gone | unweighed.difference(passage.id for passage in self.head.passages))

    @cached_property
    def unrecorded(self) -> Unrecorded:
        return Unrecorded(self.previous, self.head, self.push)

    def bearing(self, claim: Claim, place: Place | None) -> Bearing:
        """Callers and callees bear only on a grave claim, and on a closed one only while its quote is there."""
        widely = is_grave(claim, self.policy) and (claim.is_open or place is not None)
        return self.head.bearing(claim, place, widely=widely)

    def basis_at(self, claim: Claim, place: Place | None) -> Basis:
        return self.head.basis(claim, self.bearing(claim, place))

    def basis(self, claim: Claim) -> Basis:
        return self.basis_at(claim, self.head.place_of(claim))

    def question_digest(self, claim: Claim) -> str:
        """A digest of all that a verification of this claim would be shown."""
        return digest(self.basis(claim).model_dump_json(exclude={"merge_base"}), self._diff)

    def search_for(self, claims: Sequence[Claim]) -> None:
        """Looks up the callers and callees of all these claims together, which spares a search for each."""
        grave = (claim for claim in claims if claim.source in ("model", "bot") and is_grave(claim, self.policy))
        bearings = (self.head.bearing(claim, None) for claim in grave if claim.tracking.where)
        self.head.regions.related([region for bearing in bearings for region in bearing.regions])

    def dropped_lines_of(self, path: str) -> bool:
        """Whether this push deleted, or commented out, lines that the change had added to this file."""
        then, file = self.previous.state.reliance, self.head.change.by_path.get(path)
        now = growth_of(file, self.head.regions) if file else 0
        shrank = then is not None and now < then.growth.get(file_mark(path), 0)
        return self.push.took_back_from(path) or (shrank and self.push.lost_from(path))

    def is_in_the_change(self, claim: Claim, place: Place | None) -> bool:
        return bool(place and self.head.change.files and (claim.tie != "cause" or self.head.cause_of(claim)))

    def closure_holds(self, claim: Claim, place: Place | None) -> bool:
        """Whether all that a closed claim's closure rests on is still so."""
        match claim.tracking.state:
            case ClaimState.REVERTED | ClaimState.CODE_GONE | ClaimState.SKIPPED:
                return not self.is_in_the_change(claim, place)
            case ClaimState.RULED_OUT:
                in_force = claim.tracking.rule in self.rules
                return not self.is_in_the_change(claim, place) or (in_force and self._judgement_holds(claim, place))
            case _:
                return self._judgement_holds(claim, place)

    def _judgement_holds(self, claim: Claim, place: Place | None) -> bool:
        """The code that a model cited is there, and the code that it judged is the same."""
        tracking = claim.tracking
        if place is None and not self.head.has_home(claim):
            return True
        # A citation of the first release that could not be placed has no `within`.
        if tracking.citation and (tracking.citation.within is None or not self.head.holds(tracking.citation)):
            return False
        if place is None:
            return True
        if (then := tracking.rests_on) is None:
            return bool(tracking.citation) or tracking.state in OVERRULED or self.unrecorded.is_unmoved
        now, stood = self.basis_at(claim, place), tracking.judged
        if now.differs_from(then) or now.cited != then.cited:
            return False
        if tracking.state is ClaimState.RULED_OUT or now.change == then.change:
            return True
        # With nothing cited the fix may have been anywhere, and a citation that was beside the point can outlast it.
        is_back = stood is not None and not now.differs_from(stood) and now.change == stood.change
        return bool(tracking.citation) and not (is_back and tracking.state is ClaimState.FIXED)

    def difference(self, claim: Claim, then: Basis, now: Basis) -> ClaimEvent:
        """How the code differs from that against which an open claim was last held to stand."""
        if (now.quote, now.cause) != (then.quote, then.cause):
            return ClaimEvent.CODE_CHANGED
        if not now.differs_from(then) and (now.change == then.change or not self._seeks_distant_fix(claim)):
            return ClaimEvent.STANDS
        return ClaimEvent.CONTEXT_CHANGED if self._fix_is_citable(claim, then, now) else ClaimEvent.CODE_CHANGED

    def _fix_is_citable(self, claim: Claim, then: Basis, now: Basis) -> bool:
        """Whether some line of the push could be expected to show a fix, if there is one."""
        citation = claim.tracking.citation
        moved = bool(then.neighbours) and all(a != b for a, b in zip(then.neighbours, now.neighbours, strict=False))
        rewritten = now.own != then.own and (moved or not now.quote or claim.tracking.rests_on is not None)
        merged_in = now.merge_base != then.merge_base and (now.own, now.around_cause) != (then.own, then.around_cause)
        shrank = now.lines < then.lines and (now.related is None) == (then.related is None)
        adrift = not now.quote and not self.head.has_home(claim)
        still_cited = citation and citation.within is not None and self.head.holds(citation)
        return not (rewritten or merged_in or shrank or adrift or still_cited)

    def _seeks_distant_fix(self, claim: Claim) -> bool:
        """Whether a push to unrelated code is searched for its fix. On a long list only a blocker is worth that."""
        pushed = claim.path in self.push.paths or self.push.took_back_from(claim.path)
        return can_block(claim, self.policy) or pushed or (self._has_few_findings and bool(self.push.ids))

    def left_the_change(self, claim: Claim, place: Place | None) -> bool:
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

    @cached_property
    def _whole_change(self) -> Push:
        return Push.since((), self.head.passages)

    @cached_property
    def _diff(self) -> str:
        return diff_digest(self.head.passages)

    @cached_property
    def _has_few_findings(self) -> bool:
        return sum(finding.is_open for finding in self.previous.findings) <= FEW_FINDINGS
