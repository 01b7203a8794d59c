"""A merge queue's group commit inherits the status of the pull request's head."""

from reviewer.action.publish.status import STATES
from reviewer.action.state.conversation import PullPage
from reviewer.action.state.markers import Markers
from reviewer.action.state.storage import stored_states
from reviewer.domain.result import Receipt, Result
from reviewer.github.client import Client
from reviewer.verdict.gate import decide, failed


def inherited(client: Client, number: int | None, group_sha: str, markers: Markers) -> Result:
    if number is None:
        return _barred("The merge group's ref names no pull request; queue it again.", group_sha)
    pull = client.pull(number)
    head = f"{pull.head.sha[:7]}, the head of pull request {number}"
    status = client.status(pull.head.sha, markers.status_name)
    state = status.state if status else "missing"
    if state in STATES.values():
        page = PullPage(client, pull, markers)
        for stored in stored_states(page.with_comments(page.blank())):
            if stored.result and stored.is_current(pull) and STATES[stored.result.receipt.gate_status] == state:
                return stored.result
    if state == "success":
        return decide(Result(receipt=Receipt(head_sha=group_sha, quorum=1, notes=(f"Passed at {head}.",))))
    reason = f"The status is {state} on {head}; get it green, then queue it again."
    return failed(reason, group_sha, None) if state == "error" else _barred(reason, group_sha)


def _barred(reason: str, group_sha: str) -> Result:
    """Blocked by no finding of its own: running the job again would not help, so it is not degraded."""
    result = failed(reason, group_sha, None)
    return result.but(receipt=result.receipt.but(gate_status="blocked"))
