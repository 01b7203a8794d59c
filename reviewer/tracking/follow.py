"""Carries an earlier run's findings to this head.

Each claim is found again, and keeps those of its judgements whose keys still hold. A question that has no judgement
is asked again by the stage that it belongs to, so a call that failed needs no special case.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from reviewer.consensus.checklist import with_members
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Place
from reviewer.domain.blocking import can_block, is_grave, is_undecided
from reviewer.domain.change import Skipped, Unread
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.result import Policy, Result
from reviewer.domain.tracking import (
    CLOSED_BY_A_MODEL,
    GRANTED,
    OUT_OF_THE_CHANGE,
    Baseline,
    ClaimState,
    Enclosing,
    Judgement,
)
from reviewer.planning.plan import Plan
from reviewer.planning.push import Push, line_mark
from reviewer.tracking.absorb import absorb, says_no_more
from reviewer.tracking.dismissals import Exposures, has_strayed, revised
from reviewer.tracking.head import HeadCode
from reviewer.tracking.locate import Relocation


class Keys(Protocol):
    """Digests of what a judge of a claim would be shown now."""

    def key(self, claim: Claim, judgement: Judgement) -> str: ...

    def mark(self, claim: Claim) -> str:
        """Stands for the claim's code in a judgement's `beside`."""

    def baseline(self, claim: Claim, diff: str) -> Baseline: ...


@dataclass(frozen=True)
class Tracker:
    """One run's tracking: `findings` first, `absorb` for what the run reports, and `recorded` at the end."""

    previous: Result
    plan: Plan
    head: HeadCode
    keys: Keys
    policy: Policy
    tools_run: Collection[str] = ()
    open_threads: Collection[str] = ()
    """The addresses of the comments that other bots still stand by."""

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The earlier findings, in the state that this head puts them in."""
        return tuple(
            _updated(finding, map(self._followed, finding.members, located))
            for finding, located in zip(self.previous.findings, self._located, strict=True)
        )

    def entered(self, claim: Claim) -> Claim:
        """A claim of this run, tied to its definition. It has just been read, so it needs no verification yet."""
        if self._earlier and claim.tie == "code" and (cause := self.head.cause_of(claim)) and not self._is_new(cause):
            # A finding that is repeated with a cause is heard again, but only a new cause deserves that.
            claim = claim.but(caused_by="")
        claim = self.head.anchored(claim)
        return self.upheld(claim) if claim.is_open and claim.is_contestable else claim

    def absorb(self, findings: Sequence[Finding], claims: Sequence[Claim]) -> list[Finding]:
        return absorb(findings, claims, self.dismissed)

    @cached_property
    def dismissed(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in self.previous.findings if finding.status == "dismissed"}

    def upheld(self, claim: Claim, judgement: Judgement | None = None) -> Claim:
        """On record as standing against the present code."""
        judgement = judgement or Judgement(kind="verify", outcome="stands")
        claim = claim.judged(judgement.but(key=self.keys.key(claim, judgement)))
        return claim.tracked(baseline=self.keys.baseline(claim, self.plan.pushes.diff))

    def recorded(self, findings: Sequence[Finding]) -> list[Finding]:
        """With what has become of each since people last saw it."""
        exposures = Exposures(self.head, self.policy, _claims(findings), self._is_unread)

        def recorded(finding: Finding) -> Finding:
            earlier = self._earlier.get(finding.id)
            stored = len(earlier.members) if earlier else 0
            members = (exposures.updated(claim, is_new=n >= stored) for n, claim in enumerate(finding.members))
            finding = _updated(finding, members)
            return _compared(finding, earlier) if earlier else finding

        return list(map(recorded, findings))

    def push_since(self, claim: Claim) -> Push:
        """What is new in the diff since the claim was last held to stand."""
        return self.plan.pushes.since((claim.tracking.baseline or Baseline()).diff)

    def was_read_before(self, finding: Finding) -> bool:
        """Whether all that it says was placed by the editor before, or is about lines that its reporters had read."""

        def is_on_old_lines(claim: Claim) -> bool:
            if claim.source != "model" or not (place := self.head.cause_of(claim) or self.head.place_of(claim)):
                return False
            is_new = any(map(self._is_new, filter(None, (place, self.head.place_of(claim)))))
            return (claim.role, place.path) in self.plan.read_before and not is_new

        if earlier := self._earlier.get(finding.id):
            return finding.rank is not None and all(map(is_on_old_lines, finding.members[len(earlier.members) :]))
        was_cut_short = any(gap.kind in ("answers", "limit") for gap in self.previous.receipt.gaps)
        return bool(self.plan.read_before) and not was_cut_short and all(map(is_on_old_lines, finding.members))

    def _is_unread(self, path: str, line: int) -> bool:
        """Whether the change adds this line, and the earlier run's panel did not read it."""
        return (path, line) in self._unread_lines

    @cached_property
    def _unread_lines(self) -> set[tuple[str, int]]:
        read = {id for reading in self.previous.state.readings for id in reading.passages}
        unread = (passage for passage in self.plan.passages if passage.id not in read)
        return {(passage.file.path, line.new) for passage in unread for line in passage.lines if line.kind == "+"}

    def _is_new(self, place: Place) -> bool:
        """Whether the last push added one of its lines, or removed one that it quotes or that stood beside it."""
        file = self.head.change.by_path.get(place.path)
        for line in (line for hunk in (file.shown if file else ()) for line in hunk.lines if line.kind != " "):
            number = line.old if place.side == "base" else line.new
            is_there = place.line <= number <= place.end_line + (line.kind == "-")
            if is_there and self.plan.pushes.last.wrote(place.path, line.kind, line.text):
                return True
        return False

    @cached_property
    def _earlier(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in self.previous.findings}

    @cached_property
    def _located(self) -> list[list[tuple[Claim, Place | None]]]:
        """For each finding, its claims at their lines in this head, with their places. Gone code has none."""
        relocation = Relocation(self.head, self.plan.pushes.last, _claims(self.previous.findings))

        def located(claim: Claim) -> tuple[Claim, Place | None]:
            claim = relocation.renamed(claim)
            if not claim.is_contestable or _is_final(claim):
                return claim, None
            if place := relocation.find(claim):
                return self.head.anchored(at(claim, place)), place
            where = claim.tracking.where
            return claim.tracked(where=where.but(body="")) if where else self.head.anchored(claim), None

        return [list(map(located, finding.members)) for finding in self.previous.findings]

    def _followed(self, stored: Claim, located: tuple[Claim, Place | None]) -> Claim:
        claim, place = located
        if not claim.is_contestable:
            return self._reported_by_a_tool(claim) if claim.is_open else claim
        if _is_final(claim):
            return claim
        if claim.is_open and not claim.is_trusted and claim.url not in self.open_threads:
            return claim.closed(ClaimState.THREAD_CLOSED)
        file = self.head.change.by_path.get(claim.path)
        if file and file.excluded == Skipped("ignored"):
            return claim.closed(ClaimState.SKIPPED) if claim.is_open else claim
        is_unreadable = file and file.excluded and file.status != "deleted" and not self.head.locator.lines(file.path)
        if not place and (is_unreadable or self.head.is_withheld(claim.evidence)):
            # No model can look for a fix, so it stays as it is.
            return claim.reopened() if claim.tracking.state is ClaimState.SKIPPED else claim
        if not claim.is_open and self._stays_closed(claim, place):
            return claim
        return self._while_open(stored, claim if claim.is_open else claim.reopened(), place)

    def _reported_by_a_tool(self, claim: Claim) -> Claim:
        """Closed, until `absorb` finds its fingerprint among this run's reports.

        If its tool has not run, or could not read the file, it stays open while the change holds its code.
        """
        file = self.head.change.by_path.get(claim.path)
        is_there = self.head.has_lines(claim.path, claim.evidence)
        if claim.role not in self.tools_run or (file and isinstance(file.excluded, Unread)):
            if file and (is_there or (file.excluded and file.status != "deleted")):
                return claim
            pushed = self.plan.pushes.last.paths & self.head.change.by_path.keys()
            if moved_to := next((path for path in sorted(pushed) if self.head.has_lines(path, claim.evidence)), None):
                return claim.but(path=moved_to)
        return claim.but(placed=is_there).closed(ClaimState.UNREPORTED)

    def _stays_closed(self, claim: Claim, place: Place | None) -> bool:
        if claim.tracking.state in OUT_OF_THE_CHANGE:
            has_cause = claim.tie != "cause" or self.head.cause_of(claim)
            return not (place and has_cause and self.head.change.files)
        closing = next((each for each in claim.tracking.judgements if each.outcome == "closed"), None)
        if closing is None:
            return False
        if place is None:
            # The faulted code is gone. Only losing what was cited in its place brings the claim back.
            citation = closing.citation
            if not citation or not self.head.has_home(claim) or bool(self.head.cited(citation)) != citation.absent:
                return True
        return self._stands(claim, closing)

    def _while_open(self, stored: Claim, claim: Claim, place: Place | None) -> Claim:
        if claim.scope == "pre-existing" and claim.placed and not place:
            return claim.closed(ClaimState.CODE_GONE)
        if not self.head.change.files or (claim.scope == "in-diff" and self._left_the_change(claim, place)):
            return claim.unjudged("verify").closed(ClaimState.REVERTED)
        if (claim.placed and not place) or has_strayed(stored, claim):
            claim = revised(claim)
        if not place:
            claim = claim.but(placed=False, suggestion_applies=False)
        return self._without_lapsed_judgements(claim)

    def _left_the_change(self, claim: Claim, place: Place | None) -> bool:
        """Whether the changed code that it rests on is no longer in the diff, and nothing can have taken its place."""
        if claim.tie == "unknown" or (self.head.cause_of(claim) if claim.tie == "cause" else place):
            return False
        where, push = claim.tracking.where or Enclosing(), self.push_since(claim)
        code, path, definition = claim.evidence, claim.path, where.definition
        if claim.tie == "cause":
            code, path, definition = claim.caused_by, where.cause_path or claim.path, where.cause_definition
        now_the_bases = self._base_gained(claim)
        if definition and self.head.has_changes(path, definition) and not now_the_bases:
            return False
        paths = self.head.change.by_path if claim.tie == "cause" else [path]
        lines = code.split("\n")
        is_partly_there = any(self.head.locator.within(paths, line, changed=True, whole=True) for line in lines)
        unread = (file for file in self.head.change.files if file.excluded and file.path in push.paths)
        has_news = bool(push.written) or any(self.head.locator.lines(file.path) for file in unread)
        return not is_partly_there and (now_the_bases or not has_news)

    def _base_gained(self, claim: Claim) -> bool:
        """Whether its quote has left the diff by entering the base: its definition is as it was, or is the base's."""
        then, where = claim.tracking.baseline, claim.tracking.where
        if not then or not where or claim.tie != "code" or then.merge_base == self.head.change.merge_base_sha:
            return False
        if claim.path not in self.head.change.by_path and claim.side == "head":
            return self.head.has_lines(claim.path, claim.evidence)
        return self.keys.baseline(claim, "").definitions == then.definitions

    def _without_lapsed_judgements(self, claim: Claim) -> Claim:
        judgements = claim.tracking.judgements
        lapsed = {each.kind for each in judgements if each.outcome == "closed" or not self._stands(claim, each)}
        if self._is_due_a_verification(claim) or (lapsed and can_block(claim, self.policy)):
            lapsed.add("verify")
        if any(each.kind == "challenge" and each.is_lenient for each in judgements) and "challenge" in lapsed:
            # What a dispute won is open again, so it can be disputed again.
            lapsed.add("dispute")
        is_left_to_the_editor = claim.outcome("challenge") == "overrated" and claim.outcome("edit") == "omitted"
        if is_left_to_the_editor or is_undecided(claim, self.policy):
            lapsed.add("edit")
        if is_grave(claim, self.policy) and not can_block(claim, self.policy):
            # Only its rating keeps it from blocking. One voice is enough for that unless it was reported as a blocker.
            by_one_voice = not claim.suspected and claim.outcome("challenge") != "overrated"
            if by_one_voice or not lapsed.isdisjoint(("edit", "challenge")):
                claim = claim.tracked(severity=None, confirmed=False)
                lapsed |= {"edit", "challenge"}
        return claim.unjudged(*lapsed)

    def _is_due_a_verification(self, claim: Claim) -> bool:
        """Whatever its key says, a fix is sought in each push to its file, and for a blocker in any push."""
        is_blocker, last = can_block(claim, self.policy), claim.judgement("verify")
        if last is None or last.key == GRANTED:
            return False
        if is_blocker and (self.plan.rediscover or claim.path in self.plan.read_again):
            return True
        if last.outcome == "unproven":
            return self.plan.rediscover or bool(self.plan.pushes.last.paths)
        pushed = self.push_since(claim).paths
        return bool(pushed) if is_blocker else claim.path in pushed

    def _stands(self, claim: Claim, judgement: Judgement) -> bool:
        if judgement.key == GRANTED:
            return True
        return judgement.key == self.keys.key(claim, judgement) and all(map(self._is_present, judgement.beside))

    def _is_present(self, mark: str) -> bool:
        return mark in self._line_marks or mark in self._claim_marks

    @cached_property
    def _line_marks(self) -> set[str]:
        return {line_mark(line.kind, line.text) for passage in self.plan.passages for line in passage.lines}

    @cached_property
    def _claim_marks(self) -> set[str]:
        return {self.keys.mark(claim) for members in self._located for claim, _ in members if claim.is_contestable}


def regressed(claim: Claim) -> Claim:
    """Marked as back after a fix, or as made worse by an attempt at one."""
    return claim.tracked(regressed=True) if claim.is_open and not claim.tracking.regressed else claim


def _is_final(claim: Claim) -> bool:
    """Closed on grounds that no later head can take away."""
    return not claim.is_open and claim.tracking.state not in OUT_OF_THE_CHANGE | CLOSED_BY_A_MODEL


def _claims(findings: Iterable[Finding]) -> list[Claim]:
    return [claim for finding in findings for claim in finding.members]


def _updated(finding: Finding, members: Iterable[Claim]) -> Finding:
    members = tuple(members)
    return finding if members == finding.members else with_members(finding, members)


def _compared(finding: Finding, earlier: Finding) -> Finding:
    """One that was fixed has regressed. One that now says more than people saw is no longer what they dismissed."""
    if not finding.is_open or not finding.members:
        return finding
    seen = [now for now, then in zip(finding.members, earlier.members, strict=False) if then.is_open]
    gravest = max(RANK[claim.severity] for claim in earlier.members) if earlier.members else RANK[earlier.severity]

    def compared(claim: Claim) -> Claim:
        is_graver = RANK[claim.severity] > gravest
        if seen and claim.is_open and (is_graver if claim in seen else not says_no_more(claim, seen)):
            claim = revised(claim)
        return regressed(claim) if earlier.status in ("resolved", "regressed") else claim

    return _updated(finding, map(compared, finding.members))
