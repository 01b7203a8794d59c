"""The commit status: the one thing that a branch rule can require."""

from collections.abc import Callable

from reviewer.domain.result import GateStatus, Result
from reviewer.github.api import GitHubError, Refused
from reviewer.github.client import Client
from reviewer.github.payloads import StatusState
from reviewer.report.headline import headline

STATES: dict[GateStatus, StatusState] = {
    "passed": "success",
    "overridden": "success",
    "blocked": "failure",
    "degraded": "error",
}


def status_state(result: Result) -> StatusState:
    return "success" if result.observed else STATES[result.receipt.gate_status]


class Status:
    def __init__(
        self,
        client: Client,
        sha: str,
        context: str,
        run_url: str,
        held_back: Callable[[Result], str] = lambda result: "",
    ) -> None:
        """`held_back` says why a green result may not be shown as green, if it may not."""
        self.sha = sha
        self.forbidden = False
        """The token may not set it, as on a fork."""
        self.touched = False
        self.why_held_back = ""
        self._held_back = held_back
        self._client, self._context, self._run_url = client, context, run_url
        self._shown: tuple[StatusState, str] | None = None

    def begin(self) -> None:
        """Sets the status to pending. A transient failure is ignored, since the status can still be concluded."""
        try:
            self._set("pending", "Reviewing.")
        except Refused:
            raise
        except GitHubError:
            return

    def conclude(self, result: Result) -> None:
        state = status_state(result)
        self.why_held_back = self._held_back(result) if state == "success" and not self.forbidden else ""
        if self.why_held_back:
            self._set("failure", self.why_held_back)
        else:
            self._set(state, headline(result))

    def _set(self, state: StatusState, description: str) -> None:
        if self.forbidden or self._shown == (state, description):
            return
        self._shown, self.touched = None, True
        try:
            self._client.set_status(self.sha, self._context, state, description, self._run_url)
        except Refused as refusal:
            if not refusal.forbidden:
                raise
            self.forbidden = True
        self._shown = state, description
