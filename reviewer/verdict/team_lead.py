"""What a tech lead would tell a reviewer, at no model call: the top three, and the order in which to read the files."""

from collections import Counter
from collections.abc import Sequence

from reviewer.config.model import Config
from reviewer.domain import paths
from reviewer.domain.change import Change, FileChange
from reviewer.domain.findings import RANK, Finding
from reviewer.domain.result import BlindSpot, ConsensusSummary, FileNote, TeamLeadReport
from reviewer.planning.tier import file_tier
from reviewer.report.outline import grouped, is_dropped, top_three

_MOST_TO_READ = 25
_KINDS = ("source", "configuration", "dependencies", "tests", "documentation")


def team_lead_report(findings: Sequence[Finding], blind_spots: tuple[BlindSpot, ...]) -> TeamLeadReport:
    levels = Counter(finding.consensus_level for finding in findings if finding.is_open and not is_dropped(finding))
    return TeamLeadReport(
        top3=tuple(group.lead.but(members=()) for group in top_three(grouped(findings))),
        blind_spots=blind_spots,
        consensus_summary=ConsensusSummary(
            consensus=levels["consensus"], multi=levels["multi"], single=levels["single"], total=levels.total()
        ),
    )


def reading_order(change: Change, config: Config) -> tuple[FileNote, ...]:
    """The riskiest files first, then by kind and by size. A test follows the source file that it is named after."""
    tiers = {file.path: file_tier(file, config) for file in change.reviewable}
    sizes = {file.path: Counter(line.kind for hunk in file.hunks for line in hunk.lines) for file in change.reviewable}

    def weight(path: str) -> tuple[int, int, int, str]:
        return -RANK[tiers[path]], _KINDS.index(_kind(path)), -sizes[path]["+"] - sizes[path]["-"], path

    sources = {paths.stem(path): path for path in sorted(tiers, key=weight, reverse=True) if _kind(path) == "source"}

    def position(file: FileChange) -> tuple[object, ...]:
        subject = sources.get(paths.stem(file.path), file.path) if _kind(file.path) == "tests" else file.path
        return weight(subject), subject != file.path, weight(file.path)

    def described(file: FileChange) -> FileNote:
        tier, size = tiers[file.path], sizes[file.path]
        risk = f"{tier} risk" if RANK[tier] >= RANK["high"] else ""
        status = file.status if file.status in ("added", "deleted", "renamed") else ""
        facts = [_kind(file.path), risk, status, f"+{size['+']} −{size['-']}"]
        return FileNote(path=file.path, reason=", ".join(filter(None, facts)))

    return tuple(map(described, sorted(change.reviewable, key=position)[:_MOST_TO_READ]))


def _kind(path: str) -> str:
    if paths.is_docs(path):
        return "documentation"
    if paths.is_test(path):
        return "tests"
    if paths.is_manifest(path):
        return "dependencies"
    return "source" if paths.is_code(path) or paths.is_ui(path) else "configuration"
