"""Counts what happened in a period."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from reviewer.domain.findings import RANK, Finding
from reviewer.domain.options import TrustRowName
from reviewer.domain.result import Result
from reviewer.domain.tracking import ClaimState
from reviewer.triage.safeguards import RECENT, Rate
from reviewer.triage.stats.history import GrantedWaiver, History
from reviewer.triage.stats.log import LogEntry, entries_of, rate_of

WEEK = timedelta(days=7)
OUTCOMES = ("fixed", "dismissed", "refuted", "open", "dropped")
BlockOutcome = Literal[
    "merged unfixed", "still open", "closed unmerged", "overridden", "dismissed", "withdrawn", "removed", "fixed"
]
"""What followed a block. A pull request has the first of these that one of its causes has."""
_UNFIXED: dict[str, BlockOutcome] = {
    "merged": "merged unfixed",
    "open": "still open",
    "closed unmerged": "closed unmerged",
}


@dataclass(frozen=True)
class ReviewedPull:
    """One pull request's stored state."""

    number: int
    result: Result
    history: History
    enforced: bool
    """Whether `triage.mode` is `enforce`."""
    stored_at: datetime
    fate: Literal["open", "merged", "closed unmerged"] = "open"

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in self.result.findings}


class PostedComment(NamedTuple):
    """One of the review's line comments."""

    pull_request: int
    findings: tuple[str, ...]
    at: datetime
    thumbs_down: bool


@dataclass(frozen=True)
class Survey:
    pulls: Sequence[ReviewedPull]
    comments: Sequence[PostedComment] = ()
    unreadable: Sequence[int] = ()
    cut_short: bool = False
    """More pull requests were active than were read."""


@dataclass(frozen=True)
class ClosedBug:
    pull_request: int
    finding: Finding
    fixed: bool
    """A verification found the fix. Otherwise its code was reverted, or its tool or bot no longer reports it."""


class WouldBeBlock(NamedTuple):
    """A pull request that failed a gate that was only observing."""

    pull_request: int
    outcome: BlockOutcome
    causes: list[tuple[str, BlockOutcome]]


@dataclass(frozen=True)
class Totals:
    """The figures that add up across repositories."""

    pulls: int = 0
    dollars: float = 0
    unpriced: int = 0
    """Pull requests on which a model with no price was called. `dollars` lacks those calls."""
    would_block: int = 0
    comments: int = 0
    fixed: int = 0
    dismissed: int = 0
    thumbs_down: int = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Figures:
    survey: Survey
    since: datetime
    now: datetime

    @cached_property
    def pulls(self) -> list[ReviewedPull]:
        return [pull for pull in self.survey.pulls if pull.stored_at >= self.since]

    @cached_property
    def all_entries(self) -> list[LogEntry]:
        """Also those from before the period, which the log and the correction rate need."""
        return [entry for pull in self.survey.pulls for entry in entries_of(pull.number, pull.result, self.now)]

    @cached_property
    def entries(self) -> list[LogEntry]:
        return [entry for entry in self.all_entries if entry.given_at >= self.since]

    @property
    def recent(self) -> Rate:
        """The correction rate that reviews go by."""
        return rate_of(entry for entry in self.all_entries if entry.given_at >= self.now - RECENT)

    @property
    def first_class_at(self) -> datetime | None:
        return min((entry.given_at for entry in self.all_entries), default=None)

    @property
    def enforced(self) -> bool:
        """As the latest review was configured."""
        return bool(self.survey.pulls) and max(self.survey.pulls, key=lambda pull: pull.stored_at).enforced

    @cached_property
    def closed_bugs(self) -> list[ClosedBug]:
        """The gravest first. Findings with one root cause are one bug, which is closed when all of them are."""
        groups: dict[tuple[int, str], list[Finding]] = defaultdict(list)
        for pull in self.pulls:
            for finding in pull.result.findings:
                if _is_bug(finding) and pull.fate != "closed unmerged":
                    groups[pull.number, finding.group or finding.id].append(finding)
        bugs = []
        for (number, _), group in groups.items():
            if all(finding.status == "resolved" for finding in group):
                fixed = [finding for finding in group if ClaimState.FIXED in _states(finding)]
                bugs.append(ClosedBug(number, max(fixed or group, key=lambda f: RANK[f.severity]), bool(fixed)))
        return sorted(bugs, key=lambda bug: (-RANK[bug.finding.severity], -bug.pull_request))

    @cached_property
    def would_be_blocks(self) -> list[WouldBeBlock]:
        """Those that were merged unfixed come first."""
        blocks, order = [], get_args(BlockOutcome).index
        for pull in self.pulls:
            causes = [_followed_up(pull, cause) for cause, at in pull.history.would_block.items() if at >= self.since]
            if causes := sorted(causes, key=lambda cause: order(cause[1])):
                blocks.append(WouldBeBlock(pull.number, causes[0][1], causes))
        return sorted(blocks, key=lambda block: (order(block.outcome), -block.pull_request))

    @cached_property
    def totals(self) -> Totals:
        """A comment can stand for several findings. It is fixed or dismissed once none of them is open."""
        findings = {pull.number: pull.findings for pull in self.survey.pulls}
        comments = [comment for comment in self.survey.comments if comment.at >= self.since]
        outcomes = [
            {_outcome(finding) for id in comment.findings if (finding := findings[comment.pull_request].get(id))}
            for comment in comments
        ]
        closed = [each for each in outcomes if "open" not in each]
        return Totals(
            pulls=len(self.pulls),
            dollars=sum(charge.dollars for pull in self.pulls for charge in pull.result.charges.values()),
            unpriced=sum(pull.result.total_usage.cost_usd == "unknown" for pull in self.pulls),
            would_block=len(self.would_be_blocks),
            comments=len(comments),
            fixed=sum("fixed" in each and "dismissed" not in each for each in closed),
            dismissed=sum("dismissed" in each for each in closed),
            thumbs_down=sum(comment.thumbs_down for comment in comments),
        )

    def waivers(self) -> list[tuple[int, GrantedWaiver]]:
        """Each with its pull request, the latest first."""
        granted = ((pull.number, waiver) for pull in self.pulls for waiver in pull.history.granted(pull.result))
        return sorted((each for each in granted if each[1].at >= self.since), key=lambda each: each[1].at, reverse=True)

    def classes(self) -> dict[str, Counter[str]]:
        """The rules' classes by severity."""
        counts: dict[str, Counter[str]] = {name: Counter() for name in ("critical", "high", "medium", "low")}
        for finding in self._findings():
            if record := finding.triage_record:
                counts[finding.severity][record.by_rule] += 1
        return counts

    def weeks(self) -> list[tuple[str, int, int]]:
        """Each week's last day, its medium findings and how many of those were corrected, oldest first."""
        count = math.ceil((self.now - self.since) / WEEK)
        ends = [self.now - weeks_ago * WEEK for weeks_ago in reversed(range(count))]
        weeks = {end: [entry for entry in self.entries if end - WEEK < entry.given_at <= end] for end in ends}
        return [(f"{end:%Y-%m-%d}", len(entries), rate_of(entries).corrected) for end, entries in weeks.items()]

    def patterns(self) -> dict[tuple[str, str], Rate]:
        """By pattern and the class that it gave, most corrected first."""
        groups = defaultdict(list)
        for entry in self.entries:
            groups[entry.pattern, str(entry.by_rule)].append(entry)
        rates = {key: rate for key in sorted(groups) if (rate := rate_of(groups[key])).classes}
        return dict(sorted(rates.items(), key=lambda item: (-item[1].corrected, -item[1].classes)))

    def outcomes(self, names: Callable[[Finding], Iterable[str]]) -> dict[str, Counter[str]]:
        """A finding counts once under each of its names; the busiest come first."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for finding in self._findings():
            if outcome := _outcome(finding):
                for name in names(finding):
                    counts[name][outcome] += 1
        return dict(sorted(counts.items(), key=lambda item: (-item[1].total(), item[0])))

    def commits(self, kind: Literal["reviewed", "degraded"]) -> Counter[int]:
        """How many such commits each pull request had."""
        times = ((pull.number, at) for pull in self.pulls for at in getattr(pull.history, kind).values())
        return Counter(number for number, at in times if at >= self.since)

    def _findings(self) -> Iterator[Finding]:
        for pull in self.pulls:
            for finding in pull.result.findings:
                record = finding.triage_record
                if ((record and record.given_at) or pull.stored_at) >= self.since:
                    yield finding


def _followed_up(pull: ReviewedPull, cause: str) -> tuple[str, BlockOutcome]:
    """The title of a finding or TRUST 5 row that would have blocked, and what became of it."""
    result, finding = pull.result, pull.findings.get(cause)
    is_row = cause in get_args(TrustRowName)
    if finding:
        title, still_fails = finding.title, finding.is_open and finding.blocking
    else:
        title = f"The required row {cause.title()}" if is_row else f"Finding {cause}"
        still_fails = cause in result.failing_rows
    if still_fails and result.receipt.gate_status == "overridden":
        return title, "overridden"
    if still_fails:
        return title, _UNFIXED[pull.fate]
    if finding is None:
        return title, "fixed" if is_row else "removed"
    if finding.status == "resolved":
        return title, "fixed" if _outcome(finding) == "fixed" else "removed"
    return title, "dismissed" if finding.status == "dismissed" else "withdrawn"


def _is_bug(finding: Finding) -> bool:
    """A defect that the change brought, was put to its author, and is more than a remark or a missing test."""
    stood = finding.status not in ("refuted", "ungrounded", "rejected") and finding.placement != "drop"
    matters = RANK[finding.severity] >= RANK["medium"] or finding.placement == "comment"
    defects = (
        claim.scope == "in-diff" and claim.category != "complexity" and claim.role != "test-gap"
        for claim in finding.members
        if not claim.is_unconfirmed
    )
    return stood and matters and any(defects)


def _states(finding: Finding) -> set[ClaimState]:
    return {claim.tracking.state for claim in finding.members}


def _outcome(finding: Finding) -> str:
    """One of OUTCOMES, or nothing for a finding that counts under none."""
    if finding.placement == "drop":
        return "dropped"
    if finding.is_open:
        return "open"
    if finding.status == "resolved":
        # A revert, or another bot's thread being closed, does not say that anyone fixed anything.
        return "fixed" if _states(finding) & {ClaimState.FIXED, ClaimState.UNREPORTED} else ""
    return finding.status if finding.status in OUTCOMES else ""
