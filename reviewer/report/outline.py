"""Sorts a result's findings into the sections that every report shares."""

from dataclasses import dataclass
from typing import Self

from reviewer.domain.findings import RANK, Finding, Severity
from reviewer.domain.result import Result, Waiver


@dataclass(frozen=True)
class ReportOutline:
    """Each section holds its most important finding first."""

    current: tuple[Finding, ...]
    """Open, and caused by this change."""
    pre_existing: tuple[Finding, ...]
    closed: tuple[Finding, ...]
    waivers: tuple[Waiver, ...]
    """Those that lift something that fails the gate, which a plain dismissal does not."""
    waived: frozenset[str]

    @classmethod
    def of(cls, result: Result) -> Self:
        findings = sorted(result.findings, key=_importance)
        receipt = result.receipt
        blocking = {finding.id for finding in findings if finding.blocking}
        waivers = [
            waiver
            for waiver in receipt.waivers
            if waiver != receipt.override
            and waiver.may_lift_blockers
            and (waiver.kind != "dismiss" or blocking.intersection(waiver.findings))
        ]
        waivers = [receipt.override, *waivers] if receipt.override else waivers
        covered = {pair for waiver in waivers for pair in waiver.findings.items()}
        standing = [finding for finding in findings if finding.is_open]
        return cls(
            current=tuple(finding for finding in standing if finding.blocking or finding.scope == "in-diff"),
            pre_existing=tuple(finding for finding in standing if not finding.blocking and finding.scope != "in-diff"),
            closed=tuple(finding for finding in findings if not finding.is_open),
            waivers=tuple(waivers),
            waived=frozenset(finding.id for finding in findings if (finding.id, finding.fingerprint) in covered),
        )

    @property
    def worst(self) -> Severity | None:
        return max((finding.severity for finding in self.current), key=RANK.__getitem__, default=None)

    def blocks(self, finding: Finding) -> bool:
        return finding.is_open and finding.blocking and finding.id not in self.waived


def _importance(finding: Finding) -> tuple[bool, int, int, str, int, str]:
    voices = len(finding.agreement)
    return not finding.blocking, -RANK[finding.severity], -voices, finding.path, finding.line, finding.id
