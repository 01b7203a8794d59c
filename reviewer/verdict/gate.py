"""The gate: from findings, degraded reasons and waivers to one status."""

from collections.abc import Sequence

from reviewer.consensus.checklist import with_members
from reviewer.domain.blocking import blockers, vetoes
from reviewer.domain.findings import RANK, Finding
from reviewer.domain.result import GateStatus, Policy, Receipt, Result, Usage, Waiver
from reviewer.verdict.team_lead import decision, next_step, team_lead_report


def decide(result: Result, waivers: Sequence[Waiver] = ()) -> Result:
    """Decides afresh under exactly these waivers, whatever was decided before."""
    receipt = result.receipt
    in_force = [w for w in waivers if w.kind != "override" or w.commit == receipt.head_sha]
    findings = sorted((_judged(finding, receipt.policy, in_force) for finding in result.findings), key=_reading_order)

    lifting = [w for w in in_force if w.kind != "outage" and w.may_lift_blockers]
    by_finding = {f.id: [w for w in lifting if _covers(w, f)] for f in findings if f.blocking}
    by_row = {row: [w for w in lifting if row in w.requirements] for row in result.failing_rows}
    by_reason = {
        reason: [w for w in in_force if w.kind != "dismiss" and reason in w.degraded_reasons]
        for reason in receipt.degraded_reasons
    }
    causes = [*by_finding.values(), *by_row.values(), *by_reason.values()]
    used = [waiver for waiver in in_force if any(waiver in cause for cause in causes)]

    fails = bool(by_finding or by_row)
    status: GateStatus = (
        "overridden" if causes and all(causes) else "blocked" if fails else "degraded" if causes else "passed"
    )
    receipt = receipt.but(
        critical_veto=any(vetoes(finding, receipt.policy) for finding in findings),
        analysis_verdict="fail" if fails else "incomplete" if causes else "pass",
        gate_status=status,
        override=used[-1] if used else None,
        waivers=tuple(w for w in in_force if w in used or any(_covers(w, finding) for finding in findings)),
    )
    to_fix = [finding for finding in findings if finding.blocking and not by_finding[finding.id]]
    rows = {row: result.trust5[row] for row, covering in by_row.items() if not covering}
    reasons = [reason for reason, covering in by_reason.items() if not covering]
    return result.but(
        verdict="APPROVE" if status in ("passed", "overridden") else "REQUEST_CHANGES",
        next_step=next_step(to_fix, rows, reasons),
        findings=tuple(findings),
        team_lead_report=team_lead_report(findings, result.team_lead_report.blind_spots),
        receipt=receipt.but(decision=decision(findings, to_fix, receipt.policy)),
    )


def failed(reason: str, head_sha: str, previous: Result | None) -> Result:
    """The result of a run that could not review. It keeps the checklist, so that a failure loses no finding."""
    earlier = previous or Result()
    receipt = Receipt(head_sha=head_sha, degraded_reasons=(reason,), policy=earlier.receipt.policy, quorum=1)
    lasting = ("risk_tier", "risk_reasons", "change_summary", "findings", "state", "total_usage")
    kept = {name: getattr(earlier, name) for name in lasting}
    return decide(Result(receipt=receipt, usage=Usage()).but(**kept))


def _covers(waiver: Waiver, finding: Finding) -> bool:
    return waiver.findings.get(finding.id) == finding.fingerprint


def _judged(finding: Finding, policy: Policy, waivers: Sequence[Waiver]) -> Finding:
    if finding.status == "dismissed":
        finding = with_members(finding, finding.members)
    finding = finding.but(blocking=bool(blockers(finding, policy)))
    for waiver in waivers:
        entitled = waiver.may_lift_blockers or not finding.blocking
        if waiver.kind == "dismiss" and finding.is_open and entitled and _covers(waiver, finding):
            return finding.but(status="dismissed", reason=f"Dismissed by {waiver.by}: {waiver.reason}")
    return finding


def _reading_order(finding: Finding) -> tuple[object, ...]:
    weight = (not finding.is_open, not finding.blocking, finding.scope != "in-diff", -RANK[finding.severity])
    return (*weight, -len(finding.agreement), finding.path, finding.line, finding.id)
