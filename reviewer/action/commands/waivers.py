"""Waivers, derived from the commands that stand and never taken from stored state."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from reviewer.action.commands.issued import WRITERS, IssuedCommand
from reviewer.action.commands.parse import Dismiss, Override
from reviewer.action.state.model import Causes, PullState
from reviewer.domain.result import Waiver
from reviewer.github.payloads import PullRequest


def commanded(
    orders: Iterable[IssuedCommand],
    ledger: PullState,
    pull: PullRequest,
    permission_of: Callable[[str], str],
    now: datetime,
) -> Iterator[Waiver]:
    for order in orders:
        command = order.command
        if not isinstance(command, Override | Dismiss) or not any(causes := _covered(order, command, ledger)):
            continue
        permission = permission_of(order.by)
        entitled = order.may_override(permission, pull)
        if entitled or (isinstance(command, Dismiss) and permission in WRITERS):
            yield Waiver(
                kind="override" if isinstance(command, Override) else "dismiss",
                by=order.by,
                at=order.comment.created_at or now,
                reason=command.reason,
                commit=ledger.head_sha,
                may_lift_blockers=entitled and _saw_it_block(order, command, ledger),
                url=order.comment.html_url,
                **causes._asdict(),
            )


def outage(until: datetime | None, ledger: PullState, now: datetime) -> Iterator[Waiver]:
    """A run that failed outright is not covered: its analyzers never looked."""
    if until and now < until and ledger.reviewed and ledger.result and ledger.result.receipt.degraded_reasons:
        yield Waiver(
            kind="outage",
            by="allow_degraded_until",
            at=now,
            reason=f"Degraded reviews are allowed until {until.isoformat(timespec='minutes')}.",
            commit=ledger.head_sha,
            degraded_reasons=ledger.result.receipt.degraded_reasons,
        )


def _covered(order: IssuedCommand, command: Override | Dismiss, ledger: PullState) -> Causes:
    if isinstance(command, Override):
        return ledger.known_to(order.comment) if ledger.head_sha.startswith(command.sha) else Causes({}, (), ())
    sighting = ledger.sightings.get(command.finding)
    known = {command.finding: sighting.fingerprint} if sighting and sighting.since.precedes(order.comment) else {}
    return Causes(known, (), ())


def _saw_it_block(order: IssuedCommand, command: Override | Dismiss, ledger: PullState) -> bool:
    """Who dismissed a lesser finding has not judged the blocker that it later became."""
    return isinstance(command, Override) or command.finding in ledger.blocking_for(order.comment)
