"""What people have decided by command: waivers and triage corrections. They are never taken from stored state."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from reviewer.action.commands.issued import WRITERS, IssuedCommand
from reviewer.action.commands.parse import Dismiss, Override, Reclassify
from reviewer.action.state.model import GateFailures, PullState
from reviewer.domain.plural import first_few
from reviewer.domain.result import Result, Waiver
from reviewer.github.payloads import PullRequest
from reviewer.triage.classify import Correction


def waivers(
    commands: Iterable[IssuedCommand],
    state: PullState,
    pull: PullRequest,
    permission_of: Callable[[str], str],
    now: datetime,
) -> Iterator[Waiver]:
    for issued in commands:
        if not isinstance(command := issued.command, Override | Dismiss):
            continue
        for causes, was_blocking in _covered(issued, command, state):
            permission = permission_of(issued.by)
            entitled = issued.may_override(permission, pull)
            if entitled or (isinstance(command, Dismiss) and permission in WRITERS):
                yield Waiver(
                    kind="override" if isinstance(command, Override) else "dismiss",
                    by=issued.by,
                    at=issued.comment.created_at or now,
                    reason=command.reason,
                    commit=state.head_at(issued.comment),
                    diff=state.result.state.diff if state.result and state.reviewed else "",
                    may_lift_blockers=entitled and was_blocking,
                    url=issued.comment.html_url,
                    **causes._asdict(),
                )


def _covered(
    issued: IssuedCommand, command: Override | Dismiss, state: PullState
) -> Iterator[tuple[GateFailures, bool]]:
    """What the command covers, and whether that already blocked when it was written.

    A dismissal's findings come one by one, since dismissing a lesser finding does not lift a later blocker.
    """
    if isinstance(command, Override):
        if any(causes := state.known_to(issued.comment, command.sha)):
            yield causes, True
        return
    for id in command.findings:
        if (sighting := state.sightings.get(id)) and sighting.since.precedes(issued.comment):
            yield GateFailures({id: sighting.fingerprint}, (), ()), id in state.blocking_for(issued.comment)


def override_notice(commands: Iterable[IssuedCommand], state: PullState, result: Result) -> str:
    """Why the latest override no longer lets the pull request pass. Empty if it does, or if there was none."""
    accepted = [(each, each.command.sha) for each in commands if isinstance(each.command, Override)]
    accepted = [(issued, sha) for issued, sha in accepted if issued.key in state.handled]
    if not accepted or result.verdict == "APPROVE" or not state.reviewed:
        return ""
    issued, sha = accepted[-1]
    override = f"The override of `{sha[:7]}` by `{issued.by}`"
    if state.still_shows(sha, issued.comment):
        return f"{override} has ended, because something new fails the gate."
    return f"{override} has ended, because the pull request's own diff or its base branch has changed."


def dismissal_notice(commands: Iterable[IssuedCommand], state: PullState, result: Result) -> str:
    """Which blockers stand in the way again though someone had dismissed them. Empty if none does."""
    accepted = (each.command for each in commands if each.key in state.handled)
    dismissed = {id for command in accepted if isinstance(command, Dismiss) for id in command.findings}
    ended = [f"`{each.id}`" for each in result.findings if each.id in dismissed and each.is_open and each.blocking]
    if not ended or result.verdict == "APPROVE":
        return ""
    return f"The dismissal of {first_few(ended, 5)} has ended, because the code, its uses or the finding has changed."


def outage_waiver(until: datetime | None, state: PullState, now: datetime) -> Iterator[Waiver]:
    """The waiver that `allow_degraded_until` gives, if any.

    A run that failed outright is not covered: its analyzers never looked.
    """
    if until and now < until and state.reviewed and state.result and state.result.receipt.gaps:
        yield Waiver(
            kind="outage",
            by="allow_degraded_until",
            at=now,
            reason=f"Degraded reviews are allowed until {until.isoformat(timespec='minutes')}.",
            commit=state.head_sha,
            gaps=state.result.receipt.gaps,
        )


def corrections(commands: Iterable[IssuedCommand], permission_of: Callable[[str], str]) -> dict[str, Correction]:
    """By finding id. `commands` are oldest first, so the latest word holds."""
    return {
        id: Correction(issued.command.to, issued.by)
        for issued in commands
        if isinstance(issued.command, Reclassify) and permission_of(issued.by) in WRITERS
        for id in issued.command.findings
    }
