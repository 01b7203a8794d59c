"""Sorts a result's findings into the groups and sections that every report shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from reviewer.domain.findings import RANK, Finding, Severity
from reviewer.domain.result import Result, Waiver

_CONSENSUS_ORDER = ("consensus", "multi", "single")


@dataclass(frozen=True)
class FindingGroup:
    """Open findings with one root cause. The lead's title and body speak for them all."""

    lead: Finding
    others: tuple[Finding, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.lead, *self.others)

    @property
    def blocking(self) -> bool:
        return any(finding.blocking for finding in self.findings)

    @property
    def severity(self) -> Severity:
        return max((finding.severity for finding in self.findings), key=RANK.__getitem__)

    @property
    def is_note(self) -> bool:
        return not self.blocking and self.lead.placement == "note"

    @property
    def is_complexity(self) -> bool:
        return all(finding.category == "complexity" for finding in self.findings)

    @property
    def is_current(self) -> bool:
        """Caused by this change."""
        return any(finding.blocking or finding.scope == "in-diff" for finding in self.findings)


def is_dropped(finding: Finding) -> bool:
    """Whether the editor dropped this open finding. It cannot drop a blocker."""
    return finding.is_open and finding.placement == "drop" and not finding.blocking


def grouped(findings: Iterable[Finding]) -> tuple[FindingGroup, ...]:
    """The open findings that were not dropped, most important first. A closed lead gives way to the next member."""
    members: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=_importance):
        if finding.is_open and not is_dropped(finding):
            members.setdefault(finding.group or finding.id, []).append(finding)
    leads = {key: next((each for each in group if each.id == key), group[0]) for key, group in members.items()}
    return tuple(
        FindingGroup(leads[key], tuple(each for each in group if each is not leads[key]))
        for key, group in members.items()
    )


def top_three(groups: Iterable[FindingGroup]) -> list[FindingGroup]:
    """The first three by consensus, then by severity, then by whether this change caused them."""

    def order(group: FindingGroup) -> tuple[int, int, bool]:
        consensus = min(_CONSENSUS_ORDER.index(finding.consensus_level) for finding in group.findings)
        return consensus, -RANK[group.severity], not group.is_current

    return sorted(groups, key=order)[:3]


@dataclass(frozen=True)
class ReportOutline:
    """Each section holds its most important entry first."""

    groups: tuple[FindingGroup, ...]
    """Open, and caused by this change."""
    pre_existing: tuple[FindingGroup, ...]
    dropped: tuple[Finding, ...]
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
        groups = grouped(findings)
        return cls(
            groups=tuple(group for group in groups if group.is_current),
            pre_existing=tuple(group for group in groups if not group.is_current),
            dropped=tuple(filter(is_dropped, findings)),
            closed=tuple(finding for finding in findings if not finding.is_open),
            waivers=tuple(waivers),
            waived=frozenset(finding.id for finding in findings if (finding.id, finding.fingerprint) in covered),
        )

    @property
    def current(self) -> tuple[Finding, ...]:
        """Every finding of `groups`."""
        return tuple(finding for group in self.groups for finding in group.findings)

    @property
    def actionable(self) -> list[FindingGroup]:
        """What the author is asked to act on, which is all but the notes."""
        return [group for group in self.groups if not group.is_note]

    @property
    def notes(self) -> list[FindingGroup]:
        return [group for group in self.groups if group.is_note and not group.is_complexity]

    @property
    def highlights(self) -> list[FindingGroup]:
        """What a reader sees first: every blocker, and the top three of the defects to act on."""
        top = top_three(group for group in self.actionable if not group.is_complexity)
        return [group for group in self.groups if group.blocking or group in top]

    @property
    def other_defects(self) -> list[FindingGroup]:
        shown = {group.lead.id for group in self.highlights}
        return [group for group in self.actionable if not group.is_complexity and group.lead.id not in shown]

    @property
    def simplifications(self) -> list[FindingGroup]:
        """The complexity findings that do not block."""
        return [group for group in self.groups if group.is_complexity and not group.blocking]

    def blocks(self, finding: Finding) -> bool:
        return finding.is_open and finding.blocking and finding.id not in self.waived

    def group_blocks(self, group: FindingGroup) -> bool:
        return any(map(self.blocks, group.findings))


def line_comments(result: Result) -> list[FindingGroup]:
    """The groups that get a comment on their line, most important first. The cap never costs a blocker its own."""
    unsaid = [
        group
        for group in ReportOutline.of(result).groups
        if group.lead.placed and not any(member.source == "bot" for member in group.lead.members)
    ]
    others = [group for group in unsaid if not group.blocking and group.lead.placement == "comment"]
    return [*(group for group in unsaid if group.blocking), *others[: result.receipt.policy.max_inline_comments]]


def _importance(finding: Finding) -> tuple[object, ...]:
    """Blockers go by severity. The rest go in the editor's order, and then by severity and agreement."""
    severity = -RANK[finding.severity]
    standing = (not finding.blocking, severity if finding.blocking else 0, finding.placement == "note")
    ranked = (finding.rank is None, finding.rank or 0, severity, -len(finding.agreement))
    return (*standing, *ranked, finding.path, finding.line, finding.id)
