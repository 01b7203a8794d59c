"""Merges one exact commit whose gate has passed, if every other check has too and GitHub's protections let it.

GitHub's auto-merge is not used: it stays armed after later pushes, and takes an overridden gate for a green one.
"""

from collections.abc import Callable

from reviewer.action.state.memory import restore_state
from reviewer.domain.plural import first_few
from reviewer.domain.result import Result
from reviewer.github.api import GitHubError, Refused
from reviewer.github.payloads import CheckRun
from reviewer.repair.pull.remote import RemotePull
from reviewer.repair.stops import Stop

_SECONDS_TO_SETTLE = 30
"""GitHub works out whether a new head can be merged only once it is asked."""
_MERGEABLE = ("clean", "has_hooks")
_PASSED = ("success", "neutral", "skipped")
_AWAITS_APPROVAL = "waits for approval"
_APPROVAL_CURE = (
    "; after a push with the job's token every workflow does, so approve and merge by hand, "
    "or set GITHUB_TOKEN to an App's or a person's token"
)


def merge(remote: RemotePull, result: Result, method: str, minutes: float) -> str:
    """Why it was not merged. Empty if it was. It waits only for checks that are running, never for a person."""
    if result.receipt.gate_status != "passed":
        return f"the gate is {result.receipt.gate_status}, and only a passed one is merged"
    head = result.receipt.head_sha
    if why := _rule_in_the_way(remote):
        return why

    def checks_are_over() -> bool:
        stopped, running = _other_checks(remote, head)
        return bool(stopped) or not running

    def settled() -> bool:
        nonlocal why
        why, final = _try(remote, head, method)
        return final

    remote.wait_for(checks_are_over, minutes * 60)
    remote.wait_for(settled, _SECONDS_TO_SETTLE)
    return why


def _rule_in_the_way(remote: RemotePull) -> str:
    try:
        rules = remote.client.merge_rules(remote.pull.number)
    except GitHubError:
        return ""  # GitHub still enforces them, and only the message is less exact.
    if rules.has_queue:
        return f"{remote.pull.base.ref} has a merge queue, which --auto-merge does not use; add the pull request to it"
    if rules.review_decision in ("REVIEW_REQUIRED", "CHANGES_REQUESTED"):
        return "a branch rule requires a person's approval; merge it once that is given"
    return ""


def _try(remote: RemotePull, head: str, method: str) -> tuple[str, bool]:
    """Why it is not merged, and whether waiting would be in vain."""
    client = remote.client
    pull = client.pull(remote.pull.number)
    if (pull.head.sha, pull.base.ref) != (head, remote.pull.base.ref):
        return "the head or the base moved after the review", True
    if pull.state != "open":
        return "" if pull.merged else "the pull request was closed", True
    stopped, running = _other_checks(remote, head)
    if stopped or running:
        why = first_few(stopped or running, 3)
        return why + (_APPROVAL_CURE if _AWAITS_APPROVAL in why else ""), bool(stopped)
    # An administrator's token could merge past a rule, so GitHub is asked first.
    if pull.mergeable_state not in _MERGEABLE:
        return f"GitHub gives its state as {pull.mergeable_state}", pull.mergeable_state in ("dirty", "behind")
    status, stored = client.status(head, remote.page.markers.status_name), restore_state(remote.conversation()).result
    if not (status and status.state == "success" and stored and stored.receipt.gate_status == "passed"):
        return "the gate no longer stands as passed", True
    try:
        merged = client.merge(pull.number, head, method)
    except Refused as refusal:
        return str(refusal), refusal.status != 405
    return "" if merged else "GitHub did not merge it", True


def _other_checks(remote: RemotePull, head: str) -> tuple[list[str], list[str]]:
    """What has failed or waits for a person, and what is still running, whether or not a branch rule requires it."""
    client, stopped, running = remote.client, [], []
    for run in (*_listed(client.check_runs, head, "checks"), *_listed(client.workflow_runs, head, "actions")):
        if "action_required" in (run.status, run.conclusion) or run.status == "waiting":
            stopped.append(f"{run.name} {_AWAITS_APPROVAL}")
        elif run.status != "completed":
            running.append(f"{run.name} is still running")
        elif run.conclusion not in _PASSED:
            stopped.append(f"{run.name} ended as {run.conclusion}")
    for status in client.statuses(head):
        if status.state == "pending":
            running.append(f"{status.context} is still running")
        elif status.state != "success":
            stopped.append(f"{status.context} ended as {status.state}")
    return list(dict.fromkeys(stopped)), list(dict.fromkeys(running))


def _listed(runs_of: Callable[[str], list[CheckRun]], head: str, permission: str) -> list[CheckRun]:
    try:
        return runs_of(head)
    except Refused as refusal:
        # A server on which the feature is switched off has no such runs.
        if refusal.status == 404:
            return []
        raise Stop(f"not merged: the checks could not be read ({refusal}); give the job `{permission}: read`") from None
