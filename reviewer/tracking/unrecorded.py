"""Stands in for the evidence that a claim was stored without, as all were by the first release."""

from dataclasses import dataclass
from functools import cached_property

from reviewer.domain.digests import digest
from reviewer.domain.findings import Claim
from reviewer.domain.result import Result
from reviewer.domain.tracking import OVERRULED, Basis, Citation, ClaimState
from reviewer.planning.passages import diff_digest
from reviewer.planning.push import Push
from reviewer.tracking.head import HeadCode

UNKNOWN = "?"
"""Stands for a digest that was never stored, where the code is known or must be assumed to differ."""


@dataclass(frozen=True)
class Unrecorded:
    previous: Result
    head: HeadCode
    push: Push

    @cached_property
    def is_unmoved(self) -> bool:
        """The stored result is of this very change, or does not say of which."""
        return self.previous.state.diff in ("", diff_digest(self.head.passages))

    def with_citation(self, claim: Claim) -> Claim:
        """The first release did not record whether it cited live code or a removal. This adds that, if it can."""
        citation = claim.tracking.citation
        placed = self._placed(claim, citation) if citation and citation.within is None else None
        return claim.tracked(citation=placed) if placed else claim

    def _placed(self, claim: Claim, citation: Citation) -> Citation | None:
        head, path = self.head, self.head.locator.current_path(citation.path)
        places = [place for place in head.locator.occurrences([path], citation.code, line=1) if head.live_code(place)]
        if claim.tracking.state in OVERRULED:
            places = [place for place in places if place.side == "head"]
        elif not self.is_unmoved and (path in self.push.paths or self.push.lost_from(path)):
            # This push may have removed the line, or put it back.
            places = [place for place in places if place.side == "head" and place.line in head.added(path)]
        if len(places) < max(citation.copies, 1):
            return None
        removed = next((place for place in places if place.side == "base"), None)
        return head.cite(path, head.live_code(removed or places[0]), removed_at=removed)

    def basis(self, claim: Claim, moved: Claim, now: Basis) -> Basis:
        """For a claim stored with none: the head's, but for what the stored result shows to have changed since."""
        remembers = bool(self.previous.state.diff)
        pushed = claim.path in self.push.paths or self.push.lost_from(claim.path)
        disturbed = remembers and (pushed or claim.neighbours != moved.neighbours)
        lost_cause = claim.placed and claim.caused_by and claim.tie != "unknown" and not now.cause
        quote = digest(claim.evidence) if claim.placed else now.quote
        return now.but(
            quote=UNKNOWN if claim.tracking.state is ClaimState.TO_JUDGE else quote,
            neighbours=claim.neighbours[:2],
            cause=UNKNOWN if lost_cause else now.cause,
            own=UNKNOWN if claim.is_due or not claim.is_open or disturbed else now.own,
            change=UNKNOWN if remembers and self.push.ids else now.change,
            merge_base=self.previous.receipt.merge_base_sha if disturbed and not pushed else now.merge_base,
        )
