"""An issue in which the Action keeps something for the whole repository."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from reviewer.action.state.markers import Kind, Markers
from reviewer.github.client import Client
from reviewer.github.payloads import Issue, User

PAGES_UNLABELLED = 5


@dataclass(frozen=True)
class OwnIssue:
    client: Client
    markers: Markers
    kind: Kind
    label: str
    trusts: Callable[[User], bool]

    def find(self) -> Issue | None:
        """The issue, found by its label in one request. A closed one still counts, and of several the oldest does."""
        return self._oldest(each for each in self.client.labelled_issues(self.label) if self._is_marked(each))

    def search(self) -> Issue | None:
        """As `find`, but also among the latest issues, in case the label has been taken off."""
        pages = islice(self.client.recent_issue_pages(), PAGES_UNLABELLED)
        marked = ([each for each in page if self.payload(each) is not None] for page in pages)
        return self.find() or next(filter(None, map(self._oldest, marked)), None)

    def payload(self, issue: Issue) -> str | None:
        return self.markers.closing(issue.body, self.kind)

    def write(self, issue: Issue | None, title: str, text: str, payload: str) -> Issue | None:
        """Edits `issue` and gives it its label back, or opens one. Returns the issue, if GitHub has shown it."""
        body = self.markers.appended(text, self.kind, payload)
        if issue is None:
            return self.client.add_issue(title, body, [self.label], lambda: self.search() is not None)
        labels = issue.label_names
        self.client.edit_issue(issue.number, body, None if self.label in labels else [*labels, self.label])
        return issue.but(body=body)

    def _is_marked(self, issue: Issue) -> bool:
        """Whether any line is our marker, so that a note added below it does not lose the issue."""
        return any(self.markers.closing(line, self.kind) is not None for line in issue.body.split("\n"))

    def _oldest(self, issues: Iterable[Issue]) -> Issue | None:
        """The oldest that we opened. Anyone can type the marker, and an issue template can add the label."""
        ours = (each for each in issues if each.pull_request is None and self.trusts(each.user))
        return min(ours, key=lambda each: each.number, default=None)
