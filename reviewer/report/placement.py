"""Decides which findings deserve a comment on their line. The rest stay in the summary."""

from reviewer.domain.findings import RANK, Finding
from reviewer.domain.result import Result
from reviewer.report.outline import ReportOutline

CONFIDENT = 0.8


def inline_findings(result: Result) -> tuple[Finding, ...]:
    """Most important first. The cap never costs a blocker its comment."""
    unsaid = [
        finding
        for finding in ReportOutline.of(result).current
        if finding.placed and not any(member.source == "bot" for member in finding.members)
    ]
    blockers = [finding for finding in unsaid if finding.blocking]
    others = [finding for finding in unsaid if not finding.blocking and _worth_saying(finding)]
    return (*blockers, *others[: result.receipt.policy.max_inline_comments])


def _worth_saying(finding: Finding) -> bool:
    # A linter has already shown its own findings in its own check.
    only_tools = {member.source for member in finding.members if member.is_open} == {"tool"}
    trusted = finding.consensus_level != "single" or (finding.confidence or 0) >= CONFIDENT
    return RANK[finding.severity] >= RANK["medium"] and trusted and not only_tools
