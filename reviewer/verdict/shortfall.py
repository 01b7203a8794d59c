"""How far a run fell short of reading the whole change with the panel that its risk demands."""

from collections.abc import Collection, Mapping

from reviewer.domain.change import Change, Skipped, Unread
from reviewer.domain.plural import counted
from reviewer.domain.result import BlindSpot, Coverage, FileNote, role_label, too_few_answers
from reviewer.llm.model import Pool
from reviewer.planning.ledger import Ledger, Turnout
from reviewer.planning.plan import Plan

NO_MODEL = (
    "No model read the change: set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY (in the Action, the input of "
    "that name in lower case), or choose analyzers alone by setting models to none."
)


def obstacles(pool: Pool) -> list[str]:
    return [f"{name}: {obstacle.rstrip('.')}." for name, obstacle in pool.unavailable.items()]


def panel_gaps(plan: Plan) -> list[str]:
    """Why the pool or the strategy cannot reach the quorum, which is known before any call."""
    pool = plan.pool
    if not plan.passages or not plan.quorum:
        return []
    missing = " ".join(obstacles(pool))
    if not pool.providers and pool.keys_withheld:
        return [f"No model read the change: {pool.keys_withheld}."]
    if not pool.providers:
        return [f"No model read the change. {missing}" if missing else NO_MODEL]
    needs = f"A {plan.tier}-risk change needs {plan.quorum} providers"
    if len(pool.providers) < plan.quorum:
        cure = missing or f"Add a second model to {'providers' if pool.exact else 'models'}, of any vendor."
        return [f"{needs}, and only {pool.providers[0].name} is available. {cure}"]
    if plan.attainable < plan.quorum:
        return [f"{needs}, and the strategy fastest takes one answer: choose another strategy."]
    return []


def short_roles(plan: Plan, ledger: Ledger, wanted: int) -> list[str]:
    return [r for r in plan.roles.selected if any(len(ledger.providers(p, r)) < wanted for p in plan.passages)]


def degraded_reasons(
    change: Change, plan: Plan, ledger: Ledger, turnout: Turnout, limits: Collection[str]
) -> list[str]:
    reasons = [*panel_gaps(plan), *sorted(limits)]
    roles = short_roles(plan, ledger, plan.attainable)
    if roles and (turnout.errors or not limits):
        failures = "; ".join(f"{name} ({error})" for name, error in sorted(turnout.errors.items()))
        reasons.append(too_few_answers(", ".join(roles), failures))
    unread = [(file.path, file.excluded.reason) for file in change.files if isinstance(file.excluded, Unread)]
    if unread:
        more = f" {counted(len(unread) - 1, 'other file')} went unread too." if unread[1:] else ""
        reasons.append(f"{unread[0][0]} was not read: {unread[0][1].rstrip('.')}.{more}")
    return reasons


def missed(plan: Plan, ledger: Ledger) -> dict[str, Collection[str]]:
    """For each file, the roles that no provider answered for."""
    absent: dict[str, dict[str, None]] = {}
    for passage in plan.passages if plan.quorum else ():
        for role in plan.roles.selected:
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
    silent = short_roles(plan, ledger, 1)
    reasons = [
        *((role, "did not read it all" if role in silent else "short of its quorum", True) for role in short),
        *((role, "analyzers alone were chosen", False) for role in roles.selected if not plan.quorum),
        *((role, roles.reasons.get(role, "not selected"), False) for role in roles.skipped),
    ]
    return tuple(
        BlindSpot(role=role, label=role_label(role), reason=why, failed=failed) for role, why, failed in reasons
    )


def _excluded(change: Change, kind: type[Skipped] | type[Unread]) -> tuple[FileNote, ...]:
    return tuple(FileNote(path=f.path, reason=f.excluded.reason) for f in change.files if isinstance(f.excluded, kind))
