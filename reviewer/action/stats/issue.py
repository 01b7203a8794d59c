"""The tracking issue: the weekly report, and under it the correction rate that reviews read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from reviewer.action.state.conversation import PullPage
from reviewer.action.state.markers import BODY_LIMIT, Markers, Unreadable, decode, encode
from reviewer.config.model import TriageSettings
from reviewer.domain.values import Value
from reviewer.github.api import GitHubError
from reviewer.github.client import ACTIONS_BOT, Client
from reviewer.github.payloads import Issue, User
from reviewer.triage.safeguards import Rate

LABEL = "quorum-review-stats"
PAGES_UNLABELLED = 5


class Tracked(Value):
    recent: Rate
    collecting_since: datetime | None = None
    """When the first class was given, which may be before the period of any one report."""


@dataclass(frozen=True)
class Tracker:
    client: Client
    markers: Markers
    trusts: Callable[[User], bool]

    def find(self) -> Issue | None:
        """One request. A closed issue still counts, and of several the oldest does."""
        return self._ours(self.client.labelled_issues(LABEL))

    def search(self) -> Issue | None:
        """Also among the latest issues, in case the label has been taken off."""
        pages = self.client.recent_issue_pages()
        return self.find() or next(filter(None, map(self._ours, islice(pages, PAGES_UNLABELLED))), None)

    def read(self, issue: Issue | None) -> Tracked | None:
        try:
            return decode(self.markers.closing(issue.body, "stats") or "", Tracked) if issue else None
        except Unreadable:
            return None

    def write(self, issue: Issue | None, report: str, tracked: Tracked) -> None:
        marker = self.markers.line("stats", encode(tracked))
        body = f"{report[: BODY_LIMIT - len(marker) - 2]}\n\n{marker}"
        if issue is None:
            title = f"{self.markers.status_name}: weekly report"
            self.client.add_issue(title, body, [LABEL], lambda: self.search() is not None)
        else:
            labels = issue.label_names
            self.client.edit_issue(issue.number, body, None if LABEL in labels else [*labels, LABEL])

    def _ours(self, issues: Iterable[Issue]) -> Issue | None:
        """Anyone can type the marker, and an issue template can add the label."""
        marked = (each for each in issues if self.markers.closing(each.body, "stats") is not None)
        ours = (each for each in marked if each.pull_request is None and self.trusts(each.user))
        return min(ours, key=lambda each: each.number, default=None)


def recent_rate(page: PullPage, rules: TriageSettings, last: Rate | None) -> tuple[Rate | None, tuple[str, ...]]:
    """The rate in the tracking issue, and notices. A failure to read it does not end a fallback."""
    if rules.mode == "collect":
        return None, ()
    is_me = page.blank().is_me
    tracker = Tracker(page.client, page.markers, lambda user: user.login == ACTIONS_BOT or is_me(user))
    try:
        issue = tracker.find()
    except GitHubError as error:
        return last, (f"Triage could not read its correction rate, which needs `issues: read`: {error}.",)
    if tracked := tracker.read(issue):
        return tracked.recent, ()
    return (
        (last, ("The tracking issue's correction rate cannot be read; run `reviewer stats`.",)) if issue else (None, ())
    )
