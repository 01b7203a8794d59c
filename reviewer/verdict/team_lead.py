"""The tech-lead report, which costs no model call."""

from collections import Counter
from collections.abc import Sequence

from reviewer.domain.findings import RANK, Finding
from reviewer.domain.result import BlindSpot, ConsensusSummary, TeamLeadReport

_LEVELS = ("consensus", "multi", "single")


def team_lead_report(findings: Sequence[Finding], blind_spots: tuple[BlindSpot, ...]) -> TeamLeadReport:
    standing = [finding for finding in findings if finding.is_open]
    ranked = sorted(standing, key=lambda f: (_LEVELS.index(f.consensus_level), -RANK[f.severity], f.scope != "in-diff"))
    levels = Counter(finding.consensus_level for finding in standing)
    return TeamLeadReport(
        top3=tuple(finding.but(members=()) for finding in ranked[:3]),
        blind_spots=blind_spots,
        consensus_summary=ConsensusSummary(
            consensus=levels["consensus"], multi=levels["multi"], single=levels["single"], total=len(standing)
        ),
    )
