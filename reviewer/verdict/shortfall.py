"""How far a run fell short of reading the whole change with the panel that its risk demands."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from reviewer.domain.blocking import blockers, is_undecided
from reviewer.domain.change import Change, Skipped, Unread
from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted
from reviewer.domain.result import BlindSpot, Coverage, FileNote, Gap, Policy
from reviewer.domain.roles import LEAD, role_label
from reviewer.llm.model import Pool
from reviewer.planning.ledger import Attempts, Ledger
from reviewer.planning.plan import Plan

NO_MODEL = (
    "No model read the change: set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY (in the Action, the input of "
    "that name in lower case), or choose analyzers alone by setting models to none."
)


def obstacles(pool: Pool) -> list[str]:
    return [f"{name}: {obstacle.rstrip('.')}." for name, obstacle in pool.unavailable.items()]


def panel_gaps(plan: Plan) -> list[Gap]:
    """Why the pool or the strategy cannot reach the quorum, which is known before any call."""
    pool = plan.pool
    if not plan.passages or not plan.quorum:
        return []
    missing, needs = " ".join(obstacles(pool)), f"A {plan.tier}-risk change needs {plan.quorum} providers"
    if not pool.providers and pool.keys_withheld:
        text = f"No model read the change: {pool.keys_withheld}."
    elif not pool.providers:
        text = f"No model read the change. {missing}" if missing else NO_MODEL
    elif len(pool.providers) < plan.quorum:
        cure = missing or f"Add a second model to {'providers' if pool.exact else 'models'}, of any vendor."
        text = f"{needs}, and only {pool.providers[0].name} is available. {cure}"
    elif plan.attainable < plan.quorum:
        text = f"{needs}, and the strategy fastest takes one answer: choose another strategy."
    else:
        return []
    return [Gap(kind="panel", text=text, subject=plan.tier if pool.providers else "No model")]


def unfinished_roles(plan: Plan, ledger: Ledger) -> list[str]:
    """The roles that have not read all of their passages."""
    roles = plan.roles.selected if plan.quorum else ()
    return [role for role in roles if not all(ledger.providers(each, role) for each in plan.passages_for(role))]


def short_roles(plan: Plan, ledger: Ledger, wanted: int) -> list[str]:
    """The unfinished roles. With none, the lead if some passage has been read by fewer providers than `wanted`."""
    if not wanted:
        return []
    is_short = any(len(ledger.providers(passage)) < wanted for passage in plan.passages)
    return unfinished_roles(plan, ledger) or ([LEAD] if is_short else [])


def reading_gaps(change: Change, plan: Plan, ledger: Ledger, attempts: Attempts, limits: Collection[str]) -> list[Gap]:
    gaps = [*panel_gaps(plan), *(Gap(kind="limit", text=limit) for limit in sorted(limits))]
    roles = ", ".join(short_roles(plan, ledger, plan.attainable))
    if roles and (attempts.errors or not limits):
        failures = "; ".join(f"{name} ({error})" for name, error in sorted(attempts.errors.items()))
        text = f"Too few providers answered for {roles}. Check {failures or 'the providers'} and run again."
        gaps.append(Gap(kind="answers", text=text, subject=roles))
    if unread := _excluded(change, Unread):
        first, others = unread[0], len(unread) - 1
        more = f" {counted(others, 'other file')} went unread too." if others else ""
        text = f"{first.path} was not read: {first.reason.rstrip('.')}.{more}"
        gaps.append(Gap(kind="unread", text=text, subject=f"{first.path} {others:,}" if others else first.path))
    return gaps


def unjudged(findings: Sequence[Finding], policy: Policy, change: Change) -> Iterator[Gap]:
    """A gap for each finding that may turn out to block, and whose judge gave no answer."""
    for finding in findings:
        undecided = [claim for claim in finding.members if is_undecided(claim, policy)]
        if blockers(finding, policy) or not undecided or finding.path in change.withheld:
            continue
        if undecided[0].source == "bot":
            what = f"Another bot's finding {finding.id} could not be challenged"
        else:
            what = f"Nobody has judged the suspected {finding.severity} finding {finding.id} at {finding.path}"
        yield Gap(kind="unjudged", text=f"{what}: check the provider, then run again.")


def missed(plan: Plan, ledger: Ledger) -> dict[str, Collection[str]]:
    """For each file, the roles that no provider answered for."""
    absent: dict[str, dict[str, None]] = {}
    for role in plan.roles.selected if plan.quorum else ():
        for passage in plan.passages_for(role):
            if not ledger.providers(passage, role):
                absent.setdefault(passage.file.path, {})[role] = None
    return dict(absent)


def coverage(change: Change, missed: Mapping[str, Collection[str]]) -> Coverage:
    return Coverage(
        read=tuple(file.path for file in change.reviewable if file.path not in missed),
        skipped=_excluded(change, Skipped),
        unread=(
            *_excluded(change, Unread),
            *(FileNote(path=path, reason=f"not read by {', '.join(absent)}") for path, absent in missed.items()),
        ),
    )


def blind_spots(plan: Plan, ledger: Ledger) -> tuple[BlindSpot, ...]:
    roles = plan.roles
    short = short_roles(plan, ledger, plan.quorum)
    unfinished = unfinished_roles(plan, ledger)
    reasons = [
        *((role, "did not read it all" if role in unfinished else "short of its quorum", True) for role in short),
        *((role, "analyzers alone were chosen", False) for role in roles.selected if not plan.quorum),
        *((role, roles.reasons.get(role, "not selected"), False) for role in roles.skipped),
    ]
    return tuple(
        BlindSpot(role=role, label=role_label(role), reason=why, failed=failed) for role, why, failed in reasons
    )


def _excluded(change: Change, kind: type[Skipped] | type[Unread]) -> tuple[FileNote, ...]:
    return tuple(FileNote(path=f.path, reason=f.excluded.reason) for f in change.files if isinstance(f.excluded, kind))
