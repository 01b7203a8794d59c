"""Merges one exact commit whose gate has passed, if GitHub's own protections let it.

GitHub's auto-merge is not used: it stays armed after later pushes, and takes an overridden gate for a green one.
"""

from reviewer.action.state.memory import recall
from reviewer.domain.result import Result
from reviewer.github.api import Refused
from reviewer.repair.pull.remote import RemotePull

_SECONDS_TO_SETTLE = 30
"""GitHub works out whether a new head can be merged only once it is asked."""
_MERGEABLE = ("clean", "unstable", "has_hooks")


def merge(remote: RemotePull, result: Result, method: str, minutes: float) -> str:
    """Why it was not merged. Empty if it was."""
    if result.receipt.gate_status != "passed":
        return f"the gate is {result.receipt.gate_status}, and only a passed one is merged"
    why = ""

    def settled() -> bool:
        nonlocal why
        why, final = _try(remote, result.receipt.head_sha, method)
        return final

    remote.wait_for(settled, max(minutes * 60, _SECONDS_TO_SETTLE))
    return why


def _try(remote: RemotePull, head: str, method: str) -> tuple[str, bool]:
    """Why it is not merged, and whether waiting would be in vain."""
    client = remote.client
    pull = client.pull(remote.pull.number)
    if (pull.head.sha, pull.base.ref) != (head, remote.pull.base.ref):
        return "the head or the base moved after the review", True
    if pull.state != "open":
        return "" if pull.merged else "the pull request was closed", True
    # An administrator's token could merge past a rule, so GitHub is asked first.
    if pull.mergeable_state not in _MERGEABLE:
        return f"GitHub gives its state as {pull.mergeable_state}", pull.mergeable_state in ("dirty", "behind")
    status, stored = client.status(head, remote.page.markers.status_name), recall(remote.conversation()).result
    if not (status and status.state == "success" and stored and stored.receipt.gate_status == "passed"):
        return "the gate no longer stands as passed", True
    try:
        merged = client.merge(pull.number, head, method)
    except Refused as refusal:
        return str(refusal), refusal.status != 405
    return "" if merged else "GitHub did not merge it", True
