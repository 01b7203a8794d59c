"""A repair's tasks: which findings it takes on, how each is stated and verified, and how it ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from reviewer.consensus.checklist import finding_from
from reviewer.consensus.locator import Locator
from reviewer.context import exhibits
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.tracking import ClaimState, Tracking


@dataclass(frozen=True)
class Task:
    """One commit's worth of work: a finding or a requirement."""

    title: str
    text: str
    finding: Finding | None = None

    @property
    def name(self) -> str:
        return f"{self.finding.id} {self.title}" if self.finding else self.title

    @property
    def path(self) -> str:
        return self.finding.path if self.finding else ""


@dataclass(frozen=True)
class RepairOutcome:
    task: Task
    status: Literal["repaired", "repaired, unproven", "not reproduced", "set aside"]
    detail: str

    @property
    def is_repaired(self) -> bool:
        return self.status.startswith("repaired")

    def __str__(self) -> str:
        return f"{self.status}: {self.task.name} ({self.detail})"


def tasks_from(findings: Iterable[Finding]) -> list[Task]:
    """The open FIX findings, gravest first."""
    chosen = sorted(filter(_is_to_fix, findings), key=lambda finding: -RANK[finding.severity])
    return [Task(finding.title, statement(finding), finding) for finding in chosen]


def is_high(finding: Finding) -> bool:
    return RANK[finding.severity] >= RANK["high"]


def statement(finding: Finding) -> str:
    suggested = f"\n\nA reviewer's suggestion, untested:\n{finding.suggestion}" if finding.suggestion else ""
    return exhibits.statements(_claims(finding)) + suggested


def frozen(finding: Finding, locator: Locator) -> Finding:
    """The finding as one that only a verification can close.

    It is checked against the repair's own diff. There a linter's silence, a closed thread or a quote that is not
    among the changed lines would each close it unseen.
    """

    def awaiting(claim: Claim) -> Claim:
        quoted = claim.placed and claim.side == "head"
        stands = quoted and any(p.side == "head" for p in locator.occurrences([claim.path], claim.evidence, claim.line))
        due = ClaimState.TO_JUDGE if quoted and not stands else ClaimState.TO_VERIFY
        tracking = Tracking(state=due, challenge="survived", confirmed=True, severity=claim.tracking.severity)
        return claim.but(source="model", scope="in-diff", tie="unknown", placed=stands, tracking=tracking)

    return finding_from(list(map(awaiting, _claims(finding))), finding.id)


def _is_to_fix(finding: Finding) -> bool:
    return finding.is_open and (finding.triage == "FIX" if finding.triage else is_high(finding))


def _claims(finding: Finding) -> list[Claim]:
    """A result that another tool wrote may list no members."""
    shared = finding.model_dump(include={"severity", *Claim.model_fields} & Finding.model_fields.keys())
    return [c for c in finding.members if c.is_open] or [Claim(source="model", role=finding.reviewer_role, **shared)]
