"""A status belongs to a commit, and a review to a pull request. This keeps one's green from standing for another's.

Pull requests with the same head commit share one status, and a merge queue's group commit needs a status of its own.
"""

from reviewer.action.publish.status import STATES
from reviewer.action.state.conversation import PullPage
from reviewer.action.state.markers import Markers
from reviewer.action.state.storage import stored_states
from reviewer.domain.result import Result
from reviewer.github.api import Refused
from reviewer.github.client import Client
from reviewer.verdict.gate import failed


def merge_group_result(client: Client, number: int | None, group_sha: str, markers: Markers) -> Result:
    """Green only if both the head's status and this pull request's own stored result are."""
    if number is None:
        return _blocked("The merge group's ref names no pull request; queue it again.", group_sha)
    pull = client.pull(number)
    head = f"{pull.head.sha[:7]}, the head of pull request {number}"
    status = client.status(pull.head.sha, markers.status_name)
    state = status.state if status else "missing"
    stored = _stored_result(PullPage(client, pull, markers)) if state in STATES.values() else None
    if stored and (state == STATES[stored.receipt.gate_status] or not _is_green(stored)):
        return stored
    if state == "success":
        return _blocked(f"No review is stored for {head}; comment `/reviewer review`, then queue it again.", group_sha)
    reason = f"The status is {state} on {head}; get it green, then queue it again."
    return failed(reason, group_sha, None) if state == "error" else _blocked(reason, group_sha)


def held_back(page: PullPage, result: Result) -> str:
    """Why a green result must not turn the status green: another pull request with this head has not passed."""
    pull, client = page.pull, page.client
    try:
        others = [other for other in client.pulls_with_head(pull.head.sha) if other.number != pull.number]
    except Refused as refusal:
        if not refusal.forbidden:
            raise
        return ""
    for other in others:
        stored = _stored_result(PullPage(client, other, page.markers))
        if stored is None and not other.draft and not (result.observed and _is_green(result)):
            # If its review is only under way, that run sets the status when it ends.
            return f"Pull request {other.number} has the same head commit and no review yet. Review it or close it."
        if stored and not stored.observed and not _is_green(stored):
            cure = "Get it green or close it, then run this review again."
            return f"Pull request {other.number} has the same head commit and is {stored.receipt.gate_status}. {cure}"
    return ""


def _stored_result(page: PullPage) -> Result | None:
    """The result for its present head and base. After a race there are several, and a red one counts."""
    states = stored_states(page.with_comments(page.blank()))
    results = [state.result for state in states if state.result and state.is_current(page.pull)]
    return min(results, key=_is_green, default=None)


def _is_green(result: Result) -> bool:
    return STATES[result.receipt.gate_status] == "success"


def _blocked(reason: str, group_sha: str) -> Result:
    """Blocked by no finding of its own: running the job again would not help, so it is not degraded."""
    result = failed(reason, group_sha, None)
    return result.but(receipt=result.receipt.but(gate_status="blocked"))
