"""What a verifier's verdict does to a claim. Code that nobody touched is not fixed on a model's word alone."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from reviewer.consensus.fingerprint import squeezed
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Place
from reviewer.consensus.quotes import is_comment
from reviewer.domain.findings import Claim
from reviewer.domain.tracking import Basis, Citation, ClaimEvent, ClaimState
from reviewer.tracking.follow import Tracker, regressed
from reviewer.tracking.head import could_fix

MOST_CITED_LINES = 20


class Verification(NamedTuple):
    """A verdict, and the code that it quotes: the fix, or where the problem is now."""

    status: Literal["open", "eased", "resolved", "regressed"]
    reason: str = ""
    path: str = ""
    line: int = 0
    evidence: str = ""


def verified(claim: Claim, verdict: Verification | None, tracker: Tracker) -> Claim:
    """After an answer that gave this verdict, or none. A fix that had to be cited and was not is no verdict."""
    if verdict and verdict.status != "resolved":
        return _standing(claim, verdict, tracker)
    if verdict and claim.is_due:
        fix = next(_fixes(claim, verdict, tracker), None)
        if fix or claim.tracking.state is ClaimState.TO_JUDGE:
            return claim.after(ClaimEvent.FIXED, detail=verdict.reason, citation=fix, asked="")
    return claim.tracked(asked=tracker.evidence.question_digest(claim)) if claim.is_due else claim


def _standing(claim: Claim, verdict: Verification, tracker: Tracker) -> Claim:
    head, then = tracker.head, claim.tracking.judged
    if not claim.placed and (now := head.locator.find(verdict.evidence, verdict.path or claim.path, verdict.line)):
        tie = "code" if now.changed else "cause" if head.cause_of(claim) else "unknown"
        claim = head.anchored(at(claim, now).but(tie=tie, suggestion=None))
    same_code = then is not None and not tracker.evidence.basis(claim).differs_from(then)
    claim = claim.after(ClaimEvent.STANDS, judged=None, reheard=claim.tracking.reheard if same_code else ())
    if verdict.status == "eased" and not same_code and claim.severity == "high":
        # That lifts nothing: the editor and the challenger must both agree, as for a new finding.
        claim = claim.tracked(challenge="none", rated=False)
    return regressed(claim) if verdict.status == "regressed" else claim


def _fixes(claim: Claim, verdict: Verification, tracker: Tracker) -> Iterator[Citation]:
    """What the verdict quotes, where that is live code which can have fixed this claim since it was last judged."""
    head, push = tracker.head, tracker.evidence.push
    then = claim.tracking.judged or Basis()
    bearing = tracker.evidence.bearing(claim, head.place_of(claim))
    known = {then.own, then.around_cause, *(then.related or ())}
    different = [region for region in bearing.regions if region.digest not in known]
    # Once it has been closed, its fix may be of any age.
    closed_before = claim.tracking.rests_on is not None or claim.tracking.citation is not None

    def is_new(place: Place) -> bool:
        if push.wrote(place.path, place.side, place.line, place.end_line) or push.took_back_from(place.path):
            return True
        region = head.region_of(place)
        # A guard can be old, and only the call to it new.
        holding = [each for each in bearing.related or () if each.path == place.path and place.head_line in each.lines]
        if different and (holding or region in (bearing.related or ())):
            return True
        return region in different and (then.merge_base != head.change.merge_base_sha or push.lost_from(place.path))

    named = head.locator.current_path(verdict.path)
    paths = dict.fromkeys([named, claim.path, *(region.path for region in bearing.regions), *push.paths])
    if closed_before:
        paths |= dict.fromkeys(file.path for file in head.change.reviewable)
    for place in _quoted(verdict, [path for path in paths if path and could_fix(claim, path)], tracker):
        itself = claim.tracking.state is ClaimState.TO_VERIFY and squeezed(place.code) in squeezed(claim.evidence)
        if itself or not (closed_before or is_new(place)):
            continue
        if code := head.live_code(place):
            yield head.cite(place.path, code, removed_at=place if place.side == "base" else None)
    # A line that the change added and has now dropped is in neither the diff nor the head. It must then stay out.
    if not closed_before and could_fix(claim, named) and tracker.evidence.dropped_lines_of(named):
        dropped = head.cite(named, verdict.evidence)
        if not (dropped.copies or is_comment(dropped.code) or squeezed(dropped.code) in squeezed(claim.evidence)):
            yield dropped.but(absent=True)
    if (earlier := claim.tracking.citation) and earlier.within is not None and head.holds(earlier):
        yield earlier


def _quoted(verdict: Verification, paths: list[str], tracker: Tracker) -> Iterator[Place]:
    """Where the whole quote stands, or else where its lines do: a model may run old and new lines together."""
    locator = tracker.head.locator
    places = locator.occurrences(paths, verdict.evidence, verdict.line)
    lines = () if places else verdict.evidence.split("\n")[:MOST_CITED_LINES]
    places = places or [place for line in lines for place in locator.occurrences(paths, line) if place.whole]
    yield from sorted(places, key=lambda place: (paths.index(place.path), place.distance))
