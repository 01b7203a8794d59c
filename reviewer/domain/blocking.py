"""Which claims stand in the way of a merge."""

from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.result import Policy


def serious(claim: Claim, policy: Policy) -> bool:
    """Open, caused by the change, and grave enough to block."""
    return claim.is_open and can_block(claim, policy)


def can_block(claim: Claim, policy: Policy) -> bool:
    """Whether it is serious when it is open."""
    return is_grave(claim, policy) and not claim.is_unconfirmed and RANK[claim.severity] >= RANK[policy.block_on]


def is_grave(claim: Claim, policy: Policy) -> bool:
    """Whether it can block, or could had the editor confirmed it and not lowered it."""
    counts = claim.scope == "in-diff" and (claim.category != "complexity" or policy.complexity_blocks)
    return counts and max(RANK[claim.severity], RANK[claim.reported_severity]) >= RANK[policy.block_on]


def blockers(finding: Finding, policy: Policy) -> list[Claim]:
    return [claim for claim in finding.members if serious(claim, policy) and claim.is_trusted]


def vetoes(finding: Finding, policy: Policy) -> bool:
    return any(claim.severity == "critical" and claim.category != "complexity" for claim in blockers(finding, policy))


def is_untied(finding: Finding) -> bool:
    """A tool gave no line, and it could not be told whether the change brought it. It is shown, and never blocks."""
    return bool(finding.members) and all(claim.source == "tool" and claim.suspected for claim in finding.members)
