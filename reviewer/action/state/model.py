"""A pull request's stored state: its last result, and when each thing in it became known."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from reviewer.domain.digests import digest
from reviewer.domain.findings import Claim, Finding, Status
from reviewer.domain.result import DegradedReason, Result, gap_of
from reviewer.domain.values import Value
from reviewer.github.payloads import Comment, LineComment, PullRequest
from reviewer.triage.safeguards import TriageTerms
from reviewer.triage.stats.history import History


class Moment(Value):
    """A point in the conversation, as the highest comment ids that existed. Ids only grow, so no clock is needed."""

    comment: int = 0
    line_comment: int = 0

    @classmethod
    def after(cls, comments: Iterable[Comment], line_comments: Iterable[LineComment]) -> Self:
        return cls(
            comment=max((comment.id for comment in comments), default=0),
            line_comment=max((comment.id for comment in line_comments), default=0),
        )

    def precedes(self, comment: Comment) -> bool:
        return comment.id > (self.line_comment if isinstance(comment, LineComment) else self.comment)


class Sighting(Value):
    """Since when a finding has been on show with its present code."""

    fingerprint: str
    since: Moment
    blocking_since: Moment | None = None


class EarlierHead(Value):
    sha: str
    until: Moment


class Trace(Value):
    """What a finding leaves in its own comment, so that it outlives the summary."""

    id: str
    status: Status
    members: tuple[Claim, ...]
    sighting: Sighting | None = None
    others: tuple[str, ...] = ()
    """The further findings that the comment stands for."""

    @property
    def ids(self) -> tuple[str, ...]:
        return self.id, *self.others

    @property
    def standing(self) -> str:
        """A digest that changes when the comment has to, and not when the code merely moves."""
        # With its disputes, so that deleting the summary does not buy another.
        disputes = sorted({key for claim in self.members for key in claim.tracking.reheard})
        return digest(self.model_dump_json(include={"id", "status", "sighting"}), *disputes)


class Traces(Value):
    traces: tuple[Trace, ...] = ()


class GateFailures(NamedTuple):
    findings: dict[str, str]
    degraded_reasons: tuple[str, ...]
    requirements: tuple[str, ...]


class PullState(Value):
    result: Result | None = None
    head_sha: str = ""
    base_ref: str = ""
    reviewed: bool = False
    """The review ran, as opposed to failing before it could."""
    head_since: Moment = Moment()
    earlier_heads: tuple[EarlierHead, ...] = ()
    """The heads that were on show before this one, oldest first, if anything was written meanwhile."""
    sightings: dict[str, Sighting] = {}
    shortfalls: dict[DegradedReason, Moment] = {}
    """Since when each degraded reason and failing TRUST 5 row has been on show for this head."""
    placed: dict[str, Literal["offered", "folded"]] = {}
    """Findings that were offered a line comment, and those left to the summary. Neither is posted again."""
    traced: tuple[str, ...] = ()
    """The standing of each trace that this state has taken into account."""
    threads_due: tuple[str, ...] = ()
    """Findings whose threads could not be resolved or reopened, for a cause that may pass."""
    handled: dict[str, str] = {}
    """Commands that were carried out, to a digest of their text."""
    triage: TriageTerms = TriageTerms()
    history: History = History()

    @property
    def findings(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in self.result.findings} if self.result else {}

    def still_open(self, ids: Iterable[str]) -> tuple[str, ...]:
        """Without those that are closed or dismissed."""
        findings = self.findings
        return tuple(id for id in ids if id in findings and findings[id].is_open)

    def trace(self, finding: Finding) -> Trace:
        sighting = self.sightings.get(finding.id)
        return Trace(id=finding.id, status=finding.status, members=finding.members, sighting=sighting)

    def known_to(self, comment: Comment) -> GateFailures:
        """What fails the gate now and was already on show, for this head, when the comment was written."""
        if self.result is None or not self.head_since.precedes(comment):
            return GateFailures({}, (), ())
        shown = {gap_of(name) for name, since in self.shortfalls.items() if since.precedes(comment)}
        return GateFailures(
            self.blocking_for(comment),
            tuple(reason for reason in self.result.receipt.degraded_reasons if gap_of(reason) in shown),
            tuple(row for row in self.result.failing_rows if row in shown),
        )

    def blocking_for(self, comment: Comment) -> dict[str, str]:
        """The findings, with their fingerprints, that were already on show as blockers when the comment was written."""
        return {
            name: sighting.fingerprint
            for name, sighting in self.sightings.items()
            if sighting.blocking_since and sighting.blocking_since.precedes(comment)
        }

    def head_at(self, comment: Comment) -> str:
        """The commit whose review was on show when the comment was written."""
        return next((head.sha for head in self.earlier_heads if not head.until.precedes(comment)), self.head_sha)

    def is_current(self, pull: PullRequest) -> bool:
        return self.result is not None and (self.head_sha, self.base_ref) == (pull.head.sha, pull.base.ref)

    def showing(self, result: Result, pull: PullRequest, now: Moment) -> Self:
        """The state once `result`, decided without waivers, is on show."""
        moved = bool(self.head_sha) and not self.is_current(pull)
        left = [EarlierHead(sha=self.head_sha, until=now)] if moved and now != self.head_since else []
        shortfalls = dict.fromkeys((*result.receipt.degraded_reasons, *result.failing_rows), now)
        return self.but(
            result=result,
            head_sha=pull.head.sha,
            base_ref=pull.base.ref,
            head_since=now if moved else self.head_since,
            earlier_heads=(*self.earlier_heads, *left),
            sightings={finding.id: self._sighting(finding, now) for finding in result.findings if finding.is_open},
            shortfalls=shortfalls if moved else shortfalls | self.shortfalls,
        )

    def _sighting(self, finding: Finding, now: Moment) -> Sighting:
        known = self.sightings.get(finding.id)
        if known is None or known.fingerprint != finding.fingerprint:
            known = Sighting(fingerprint=finding.fingerprint, since=now)
        return known.but(blocking_since=(known.blocking_since or now) if finding.blocking else None)
