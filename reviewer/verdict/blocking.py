"""Which claims stand in the way of a merge."""

from reviewer.findings import RANK, Claim, Finding
from reviewer.result import Policy


def serious(claim: Claim, policy: Policy) -> bool:
    """Open, caused by the change, and grave enough to block."""
    counts = claim.category != "complexity" or policy.complexity_blocks
    return claim.is_open and claim.scope == "in-diff" and counts and RANK[claim.severity] >= RANK[policy.block_on]


def blockers(finding: Finding, policy: Policy) -> list[Claim]:
    """Another bot's text is untrusted, so it blocks only once it has survived the challenge."""
    return [c for c in finding.members if serious(c, policy) and (c.source != "bot" or c.challenge == "survived")]


def vetoes(finding: Finding, policy: Policy) -> bool:
    return any(claim.severity == "critical" and claim.category != "complexity" for claim in blockers(finding, policy))
