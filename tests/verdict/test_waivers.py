from datetime import UTC, datetime

import pytest

from reviewer.consensus.checklist import finding_from
from reviewer.domain.findings import Claim
from reviewer.domain.result import Gap, Receipt, Result, TrustRow, Waiver
from reviewer.verdict.gate import decide, failed

HEAD = "a" * 40
OUTAGE = Gap(kind="answers", text="outage", subject="bug-hunter")


def finding(id="f1", *more, **overrides):
    fields = {"source": "model", "role": "bug-hunter", "path": "a.py", "line": 1, "end_line": 1, "title": id}
    claim = Claim(**fields | {"severity": "critical", "category": "security", "fingerprint": "code"} | overrides)
    return finding_from([claim, *(claim.but(role=role) for role in more)], id)


def result(*findings, gaps=(), **fields):
    return Result(findings=findings, receipt=Receipt(head_sha=HEAD, gaps=gaps), **fields)


def waiver(kind="override", **fields):
    base = {"by": "maintainer", "at": datetime(2026, 1, 1, tzinfo=UTC), "reason": "accepted", "commit": HEAD}
    return Waiver(kind=kind, **base | fields)


def test_an_override_changes_the_status_and_nothing_on_the_record():
    covering = waiver(findings={"f1": "code"}, gaps=(OUTAGE,))
    decided = decide(result(finding(), gaps=(OUTAGE,)), [covering])
    receipt = decided.receipt
    assert (decided.verdict, decided.exit_code, receipt.gate_status) == ("APPROVE", 0, "overridden")
    assert (receipt.analysis_verdict, receipt.critical_veto, receipt.degraded_reasons) == ("fail", True, ("outage",))
    assert receipt.override == covering


@pytest.mark.parametrize(
    "short",
    [
        waiver(findings={"f1": "code"}),
        waiver(gaps=(OUTAGE,)),
        waiver(findings={"f1": "older code"}, gaps=(OUTAGE,)),
        waiver(findings={"f1": "code"}, gaps=(OUTAGE,), commit="b" * 40),
        waiver("outage", findings={"f1": "code"}, gaps=(OUTAGE,)),
        waiver("dismiss", findings={"f1": "code"}, gaps=(OUTAGE,)),
    ],
)
def test_a_waiver_must_cover_every_cause(short):
    assert decide(result(finding(), gaps=(OUTAGE,)), [short]).receipt.gate_status == "blocked"


@pytest.mark.parametrize(
    ("severity", "entitled", "status", "gate"),
    [
        ("high", True, "dismissed", "overridden"),
        ("high", False, "open", "blocked"),
        ("medium", False, "dismissed", "passed"),
    ],
)
def test_dismissing_a_blocker_is_an_override(severity, entitled, status, gate):
    dismissal = waiver("dismiss", findings={"f1": "code"}, may_lift_blockers=entitled, commit="b" * 40)
    decided = decide(result(finding(severity=severity)), [dismissal])
    assert (decided.findings[0].status, decided.receipt.gate_status) == (status, gate)
    assert decide(decided, [dismissal]) == decided
    assert decide(decided) == decide(result(finding(severity=severity)))


def test_the_next_step_is_what_no_waiver_covers():
    decided = decide(result(finding("f1"), finding("f2", severity="high")), [waiver(findings={"f1": "code"})])
    assert decided.next_step.startswith("Fix “f2” at a.py (id f2).")


def test_a_required_row_fails_the_gate_until_it_is_overridden():
    failing = result(trust5={"tested": TrustRow(status="fail", evidence="40%", required=True)})
    assert decide(failing).receipt.gate_status == "blocked"
    assert decide(failing, [waiver(requirements=("tested",))]).receipt.gate_status == "overridden"


def test_a_run_that_could_not_review_is_never_green_and_keeps_the_checklist():
    assert failed("no network", HEAD, decide(result())).receipt.gate_status == "degraded"
    assert failed("no network", HEAD, decide(result(finding()))).receipt.critical_veto


def test_the_top_three_go_by_consensus_then_severity_then_scope():
    findings = (
        finding("lone critical"),
        finding("old high", "test-gap", severity="high", scope="pre-existing"),
        finding("new high", "test-gap", severity="high"),
        finding("agreed low", "test-gap", "security-scanner", severity="low"),
        finding("closed", "test-gap", "security-scanner", tracking={"state": "refuted"}),
    )
    report = decide(result(*findings)).team_lead_report
    assert [finding.id for finding in report.top3] == ["agreed low", "new high", "old high"]
    assert report.consensus_summary.model_dump() == {"consensus": 1, "multi": 2, "single": 1, "total": 4}
