"""Writes up a run: what was planned, who answered, what is missing. The gate then decides it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten

from reviewer.config.model import Config
from reviewer.context.design import design_context
from reviewer.domain.change import Change, Subject
from reviewer.domain.findings import Finding
from reviewer.domain.lessons import Lesson
from reviewer.domain.measurements import Measurements
from reviewer.domain.result import Gap, PlanSummary, Policy, Receipt, Result, TeamLeadReport, Usage
from reviewer.domain.state import State
from reviewer.domain.tracking import ClaimState
from reviewer.llm.prices import assumed_price
from reviewer.planning.ledger import Attempts
from reviewer.planning.plan import Plan
from reviewer.verdict import shortfall
from reviewer.verdict.team_lead import reading_order
from reviewer.verdict.trust5 import scorecard


@dataclass(frozen=True)
class RunOutcome:
    findings: Sequence[Finding]
    attempts: Attempts
    usage: Usage
    limits_reached: Collection[str]
    notes: Sequence[str]
    failures: Collection[str]


def policy_of(config: Config) -> Policy:
    return Policy(**config.model_dump(include=set(Policy.model_fields)))


def planned(subject: Subject, plan: Plan, summary: PlanSummary, config: Config, policy: Policy) -> Result:
    change, pool = subject.change, plan.pool
    design = design_context(subject, config, checked="frontend-reviewer" in plan.roles.selected)
    receipt = Receipt(
        base_sha=change.base_sha,
        merge_base_sha=change.merge_base_sha,
        head_sha=change.head_sha,
        strategy=plan.strategy,
        quorum=plan.quorum,
        requested_providers=pool.requested,
        configured_providers=pool.configured,
        resolved_providers=summary.providers,
        policy=policy,
        design_context=design.status,
        notes=(
            *change.notices,
            *pool.notes,
            *filter(None, (assumed_price(provider, config.prices) for provider in pool.providers)),
            *plan.rule_warnings,
            *(_in_force(lesson) for lesson in subject.lessons if lesson.id in plan.rules),
            *change.folds,
            *(f"No role answers to the signal {gap}." for gap in plan.roles.gaps),
        ),
    )
    return Result(
        risk_tier=plan.tier, risk_reasons=plan.reasons, auto_selection=plan.roles, plan=summary, receipt=receipt
    )


def _in_force(lesson: Lesson) -> str:
    """A lesson can make reviewers leave something out, which would otherwise leave no trace."""
    return f"Lesson {lesson.id} is in force, taught by {lesson.by}: {shorten(lesson.text, 120, placeholder='…')}"


def dry_run(result: Result, change: Change, plan: Plan) -> Result:
    gaps = [gap.text for gap in shortfall.panel_gaps(plan)] or shortfall.obstacles(plan.pool)
    return result.but(
        dry_run=True,
        next_step=gaps[0] if gaps else "Run it without the dry run to review the change.",
        plan=result.plan.but(warnings=(*gaps, *result.plan.warnings)),
        coverage=shortfall.coverage(change, {}),
    )


def written_up(
    result: Result, change: Change, plan: Plan, outcome: RunOutcome, ran: Measurements, config: Config
) -> Result:
    attempts, pool, policy = outcome.attempts, plan.pool, result.receipt.policy
    ledger = plan.ledger.plus(attempts)
    findings = tuple(outcome.findings)
    unfinished = shortfall.unfinished_roles(plan, ledger)
    rows = scorecard(
        change,
        findings,
        [role for role in plan.roles.selected if role not in unfinished and plan.quorum],
        ran,
        config.trust5,
        result.issues,
    )
    gaps = [
        *shortfall.reading_gaps(change, plan, ledger, attempts, outcome.limits_reached),
        *(Gap(kind="analyzer", text=failure) for failure in ran.failures),
        *(Gap(kind="failure", text=failure) for failure in sorted(outcome.failures)),
        *(shortfall.unjudged(findings, policy, change) if plan.quorum else ()),
        *(
            Gap(kind="unmeasured", text=f"The required TRUST 5 row {name.title()} was not measured: {row.evidence}.")
            for name, row in rows.items()
            if row.required and not row.measured and plan.passages
        ),
    ]
    readers = {reading.provider for reading in ledger.readings}
    baselines = (claim.tracking.baseline for finding in findings for claim in finding.members)
    names = [provider.name for provider in pool.providers]
    errors = {**pool.unavailable, **{name: attempts.errors[name] for name in names if name in attempts.errors}}
    receipt = result.receipt.but(
        attempted_providers=tuple(name for name in names if name in readers | attempts.attempted),
        usable_providers=tuple(name for name in names if name in readers),
        failed_providers=tuple(errors),
        provider_errors=errors,
        analyzers=tuple(ran.analyzers),
        gaps=gaps,
        notes=(*result.receipt.notes, *sorted({*outcome.notes, *_closed_by_rule(findings)})),
    )
    return result.but(
        findings=findings,
        team_lead_report=TeamLeadReport(blind_spots=shortfall.blind_spots(plan, ledger)),
        coverage=shortfall.coverage(change, shortfall.missed(plan, ledger)),
        reading_order=reading_order(change, config),
        trust5=rows,
        usage=outcome.usage,
        receipt=receipt,
        state=State(
            diff=plan.pushes.diff,
            files=plan.pushes.files,
            earlier=plan.pushes.remembering(baseline.diff for baseline in baselines if baseline),
            settings=plan.settings,
            readings=ledger.readings,
            security_asked_for=plan.security_asked_for,
            rules=plan.rules,
        ),
    )


def _closed_by_rule(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        for claim in () if finding.is_open else finding.members:
            if claim.tracking.state is ClaimState.RULED_OUT:
                yield f"Finding {finding.id} is closed by {claim.tracking.by}."
