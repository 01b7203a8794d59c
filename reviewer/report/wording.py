"""The sentences that several reports share. They are plain text: each report escapes them in its own way."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC

from reviewer.domain.blocking import is_untied
from reviewer.domain.findings import Dissent, Finding
from reviewer.domain.issues import tally
from reviewer.domain.plural import counted, first_few
from reviewer.domain.result import Result, Usage, Waiver
from reviewer.report.escaping import shorten
from reviewer.report.outline import FindingGroup, ReportOutline

_MOST_NAMED = 20


def reading_order(result: Result, outline: ReportOutline) -> list[tuple[str, str]]:
    """Each file with what a person should know before opening it. One file needs no order."""
    found = Counter(finding.path for group in outline.actionable for finding in group.findings)
    steps = result.reading_order if len(result.reading_order) > 1 else ()
    return [(s.path, s.reason + (f", {counted(found[s.path], 'finding')}" if found[s.path] else "")) for s in steps]


def blind_spots(result: Result) -> list[tuple[str, str]]:
    """The roles that share a reason, and that reason, failures first."""
    roles: dict[str, list[str]] = {}
    for spot in sorted(result.team_lead_report.blind_spots, key=lambda spot: not spot.failed):
        roles.setdefault(spot.reason, []).append(spot.label)
    return [(", ".join(labels), reason) for reason, labels in roles.items()]


def issues_heading(result: Result) -> str:
    unread = sum(bool(issue.unread) for issue in result.issues)
    facts = [tally(result.issues), f"{counted(unread, 'issue')} not read" if unread else ""]
    return f"Linked issues: {', '.join(filter(None, facts)) or 'no criteria apply'}"


def in_head(finding: Finding) -> bool:
    """Whether the finding's lines exist at the head, so that they can be linked to."""
    return finding.placed and finding.side == "head" and finding.line >= 1


def place(finding: Finding) -> str:
    if not finding.placed or finding.line < 1:
        return finding.path
    return f"{finding.path}:{finding.line}" + (f"-{finding.end_line}" if finding.end_line > finding.line else "")


def labels(finding: Finding) -> list[str]:
    """What sets a finding apart from the usual open one on an added line."""
    unplaced = "not tied to the change" if is_untied(finding) else "quoted code not found"
    found = [
        "regressed" if finding.status == "regressed" else "",
        unplaced if not finding.placed else "removed code" if finding.side == "base" else "",
        "pre-existing" if finding.scope == "pre-existing" else "",
        finding.tag or "",
        finding.cwe,
    ]
    return [label for label in found if label]


def standing(group: FindingGroup, outline: ReportOutline) -> str:
    return "blocking" if outline.group_blocks(group) else "overridden" if group.blocking else ""


def triage_class(finding: Finding) -> str:
    """The finding's class if it decides something (triage is enforced, or a person set it), and otherwise empty."""
    record = finding.triage_record
    return finding.triage or "" if record and (record.enforced or record.corrected_to) else ""


def agreement(*findings: Finding) -> str:
    """Who reported them, by name."""
    models, roles, tools = _voices(findings)
    panel = f"{counted(len(models), 'model')} ({', '.join(models)}) as {', '.join(roles)}" if models else ""
    survived = any(claim.is_open and claim.survived_challenge for each in findings for claim in each.members)
    found = ", and by ".join(filter(None, [panel, ", ".join(tools)]))
    return f"Found by {found}" + ("; survived a challenge" if survived else "")


def brief_agreement(*findings: Finding) -> str:
    """Who reported them, in numbers. Two models in one role are two models, and one model in two roles is one."""
    models, roles, tools = _voices(findings)
    panel = counted(len(models), "model") + (f" in {len(roles)} roles" if len(roles) > 1 else "") if models else ""
    return f"found by {' and '.join(filter(None, [panel, first_few(tools, 2)]))}"


def _voices(findings: Iterable[Finding]) -> tuple[list[str], list[str], list[str]]:
    """The models, the roles that they played, and the analyzers, tools and bots."""
    models, roles, tools = set[str](), set[str](), set[str]()
    for finding in findings:
        names = {*(finding.agreement or [finding.reviewer_role])}
        outside = {claim.role for claim in finding.members if claim.source != "model"} if finding.providers else names
        models.update(finding.providers)
        roles |= names - outside
        tools |= names & outside
    return sorted(models), sorted(roles), sorted(tools)


def dissent(opinion: Dissent) -> str:
    cited = f" (citing {opinion.path})" if opinion.path else ""
    return f"{opinion.provider}{', upheld' if opinion.upheld else ''}: {opinion.reason}{cited}"


def waiver_act(waiver: Waiver) -> str:
    return {"override": "Overridden", "dismiss": "Dismissed", "outage": "Outage allowed"}[waiver.kind]


def waiver_time(waiver: Waiver) -> str:
    return f"{waiver.at.astimezone(UTC) if waiver.at.tzinfo else waiver.at:%Y-%m-%d %H:%M} UTC"


def waiver_covers(waiver: Waiver) -> str:
    findings = [f"finding{'s' if len(waiver.findings) > 1 else ''} {_some(waiver.findings)}"] if waiver.findings else []
    rows = [f"TRUST 5 {_some(waiver.requirements)}"] if waiver.requirements else []
    return "; ".join([*findings, *rows, *waiver.degraded_reasons])


def receipt_rows(result: Result) -> list[tuple[str, str]]:
    receipt, decision = result.receipt, result.receipt.decision
    commits = f"{(receipt.merge_base_sha or receipt.base_sha)[:7]}..{receipt.head_sha[:7]}".strip(".")
    failed = dict.fromkeys(receipt.failed_providers, "") | receipt.provider_errors
    return _filled(
        ("Verdict", f"{result.verdict} (analysis {receipt.analysis_verdict}, gate {receipt.gate_status})"),
        *_governance(result),
        ("Commits", commits),
        _risk(result),
        ("Providers", ", ".join(receipt.usable_providers) or "none answered" if receipt.quorum else "none"),
        *(("Provider failure", f"{name}: {error}" if error else name) for name, error in failed.items()),
        ("Strategy", f"{receipt.strategy}, quorum {receipt.quorum}" if receipt.quorum else ""),
        ("Roles", ", ".join(result.auto_selection.selected) if receipt.quorum else ""),
        _gaps(result),
        ("Analyzers", ", ".join(receipt.analyzers)),
        ("Blocks on", f"{receipt.policy.block_on} and above"),
        ("Correctness/security action", decision.correctness_action),
        ("Complexity action", decision.complexity_action),
        ("Unsafe simplifications skipped", "; ".join(decision.unsafe_simplifications_skipped)),
        ("Least verification", decision.least_verification),
        ("Design context", receipt.design_context.removeprefix("Design context: ")),
        ("Usage", f"{_usage(result.usage)}, {result.usage.seconds:.1f} s"),
        ("Usage of all runs", _usage(result.total_usage) if result.total_usage.calls > result.usage.calls else ""),
        *(("Note", note) for note in receipt.notes),
    )


def plan_rows(result: Result) -> list[tuple[str, str]]:
    plan, roles, receipt = result.plan, result.auto_selection, result.receipt
    size = f"{counted(len(result.coverage.read), 'file')} in {counted(plan.chunks, 'chunk')}"
    spend = f"{plan.max_tokens:,} tokens" if plan.estimate.cost_usd == "unknown" else _money(plan.max_cost)
    return _filled(
        *_governance(result),
        _risk(result),
        ("Change", size),
        ("Providers", ", ".join(plan.providers) or "none, so no model would read this change"),
        ("Stand-by", ", ".join(plan.standby)),
        ("Strategy", f"{receipt.strategy}, quorum {receipt.quorum}" if receipt.quorum else ""),
        *(("Role", _with_reason(role, roles.reasons.get(role, ""))) for role in roles.selected),
        ("Roles skipped", ", ".join(roles.skipped)),
        _gaps(result),
        ("Design context", receipt.design_context.removeprefix("Design context: ")),
        ("Estimate", _usage(plan.estimate)),
        ("Caps", f"{spend}, {plan.timeout_minutes:g} minutes"),
        *(("Warning", warning) for warning in dict.fromkeys(plan.warnings + receipt.degraded_reasons)),
        *(("Warning", sentence) for sentence in receipt.governance.ignored),
        *(("Note", note) for note in receipt.notes if note not in plan.warnings),
    )


def _filled(*rows: tuple[str, str]) -> list[tuple[str, str]]:
    return [(label, shorten(text, 1000)) for label, text in rows if text]


def _governance(result: Result) -> list[tuple[str, str]]:
    governance = result.receipt.governance
    return [
        ("Mode", "observe, so the gate only reports" if result.observed else ""),
        ("Policy", governance.policy),
        *(("Rule", rule) for rule in governance.rules),
    ]


def _risk(result: Result) -> tuple[str, str]:
    return "Risk tier", _with_reason(result.risk_tier, _some(result.risk_reasons, "; "))


def _gaps(result: Result) -> tuple[str, str]:
    return "Signals with no role", ", ".join(result.auto_selection.gaps)


def _with_reason(name: str, reason: str) -> str:
    return f"{name} ({reason})" if reason else name


def _some(items: Iterable[str], separator: str = ", ") -> str:
    every = list(items)
    return separator.join(every[:_MOST_NAMED]) + (
        f" and {len(every) - _MOST_NAMED:,} more" if len(every) > _MOST_NAMED else ""
    )


def _usage(usage: Usage) -> str:
    if not usage.calls:
        return "no model calls"
    cost = "unknown" if usage.cost_usd == "unknown" else _money(usage.cost_usd)
    tokens = f"{usage.input_tokens:,} input tokens ({usage.cached_tokens:,} cached), {usage.output_tokens:,} output"
    return f"{counted(usage.calls, 'model call')}, {tokens}, cost {cost}"


def _money(dollars: float) -> str:
    """Dollars as text. A small cost never rounds to nothing."""
    return f"${max(dollars, 0.0001):.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"
