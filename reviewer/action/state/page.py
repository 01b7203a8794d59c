"""One pull request as one review sees it: whether it is still the same, and what has been said on it."""

from dataclasses import dataclass, replace

from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import Markers
from reviewer.github.client import Client
from reviewer.github.payloads import PullRequest, User


class Superseded(Exception):
    """The pull request has moved on, and another run answers for it."""


@dataclass(frozen=True)
class PullPage:
    client: Client
    pull: PullRequest
    markers: Markers

    def blank(self) -> Conversation:
        return Conversation(self.markers, self._is_me)

    def read(self) -> Conversation:
        talk = self.with_reviews(self.with_comments(self.blank()))
        # Every line comment belongs to a review.
        return self.with_line_comments(talk) if talk.reviews else talk

    def with_comments(self, talk: Conversation) -> Conversation:
        return replace(talk, comments=tuple(self.client.comments(self.pull.number)))

    def with_line_comments(self, talk: Conversation) -> Conversation:
        return replace(talk, line_comments=tuple(self.client.line_comments(self.pull.number)))

    def with_reviews(self, talk: Conversation) -> Conversation:
        return replace(talk, reviews=tuple(self.client.reviews(self.pull.number)))

    def add_comment(self, talk: Conversation, body: str) -> None:
        def arrived() -> bool:
            comments = self.client.comments(self.pull.number)
            return any(each.body == body and talk.now.precedes(each) and self._is_me(each.user) for each in comments)

        self.client.add_comment(self.pull.number, body, arrived)

    def ensure_current(self) -> None:
        latest = self.client.pull(self.pull.number)
        if latest.head.sha != self.pull.head.sha:
            raise Superseded(f"Superseded by {latest.head.sha[:7]}, which gets a review of its own.")
        if latest.base.ref != self.pull.base.ref:
            raise Superseded("The base branch changed during the review; run it again.")

    def _is_me(self, user: User) -> bool:
        return self.client.is_me(user, self.pull.head.sha, self.markers.status_name)
