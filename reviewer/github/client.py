"""One repository's endpoints, and who the token is."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from urllib.parse import quote

from reviewer.domain.values import Value
from reviewer.github.api import Api, GitHubError, Refused
from reviewer.github.payloads import (
    ChangedFile,
    Comment,
    CommitStatus,
    Comparison,
    LineComment,
    Permission,
    Post,
    PullRequest,
    StatusState,
    User,
    Viewer,
)

ACTIONS_BOT = "github-actions[bot]"
VIEWER = "query { viewer { login } }"


def is_repository_name(text: str) -> bool:
    return re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", text, re.ASCII) is not None


class Client:
    def __init__(self, api: Api, repository: str) -> None:
        self.api = api
        self.repository = repository
        self.root = f"/repos/{repository}"
        self._writer = ""
        self._permissions: dict[str, str] = {}

    def pull(self, number: int) -> PullRequest:
        return self.api.get(f"{self.root}/pulls/{number}", PullRequest)

    def compare(self, pull: PullRequest) -> Comparison:
        return self.api.get(f"{self.root}/compare/{pull.base.sha}...{pull.head.sha}", Comparison)

    def files(self, number: int) -> list[ChangedFile]:
        return self.api.pages(f"{self.root}/pulls/{number}/files", ChangedFile)

    def comments(self, number: int) -> list[Comment]:
        return self.api.pages(f"{self.root}/issues/{number}/comments", Comment)

    def line_comments(self, number: int) -> list[LineComment]:
        return self.api.pages(f"{self.root}/pulls/{number}/comments", LineComment)

    def reviews(self, number: int) -> list[Post]:
        return self.api.pages(f"{self.root}/pulls/{number}/reviews", Post)

    def permission(self, login: str) -> str:
        """`admin`, `write`, `read` or `none`, asked once a run."""
        if login not in self._permissions:
            try:
                reply = self.api.get(f"{self.root}/collaborators/{quote(login, safe='')}/permission", Permission)
            except Refused as refusal:
                if not refusal.forbidden:
                    raise
                reply = Permission(permission="none")
            self._permissions[login] = reply.permission
        return self._permissions[login]

    def status(self, sha: str, context: str) -> CommitStatus | None:
        listed = self.api.pages(f"{self.root}/commits/{sha}/statuses", CommitStatus)
        named = (status for status in listed if status.context.casefold() == context.casefold())
        return max(named, key=lambda status: status.id, default=None)

    def set_status(self, sha: str, context: str, state: StatusState, description: str, url: str = "") -> None:
        body = {"state": state, "context": context, "description": description} | ({"target_url": url} if url else {})
        self._wrote_as(self.api.write("POST", f"{self.root}/statuses/{sha}", body, CommitStatus).creator)

    def add_comment(self, number: int, body: str, arrived: Callable[[], bool]) -> None:
        if comment := self.api.create(f"{self.root}/issues/{number}/comments", {"body": body}, Post, arrived):
            self._wrote_as(comment.user)

    def add_reply(self, number: int, thread: int, body: str, arrived: Callable[[], bool]) -> None:
        self.api.create(f"{self.root}/pulls/{number}/comments/{thread}/replies", {"body": body}, Post, arrived)

    def add_review(
        self, pull: PullRequest, body: str, comments: Sequence[Mapping[str, object]], arrived: Callable[[], bool]
    ) -> None:
        request = {"commit_id": pull.head.sha, "event": "COMMENT", "body": body, "comments": list(comments)}
        if review := self.api.create(f"{self.root}/pulls/{pull.number}/reviews", request, Post, arrived):
            self._wrote_as(review.user)

    def edit(self, comment: Comment, body: str) -> bool:
        """False if it has been deleted since it was read."""
        try:
            if body != comment.body:
                self.api.write("PATCH", self._address(comment), {"body": body}, Value)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return False
        return True

    def delete(self, comment: Comment) -> None:
        self.api.delete(self._address(comment))

    def react(self, comment: Comment, content: str) -> None:
        self.api.write("POST", f"{self._address(comment)}/reactions", {"content": content}, Value)

    def _address(self, comment: Comment) -> str:
        return f"{self.root}/{'pulls' if isinstance(comment, LineComment) else 'issues'}/comments/{comment.id}"

    def is_me(self, user: User, sha: str, context: str) -> bool:
        """Whether the token writes as `user`. The status `context` on `sha` may bear witness."""
        if user.login and user.login == self._writer:
            return True
        if not user.is_bot:
            return bool(user.login) and user.login == self._person
        if not self._writer:
            # An App's token cannot call /user. A bot that can set our status could set it green anyway.
            status = None if self._person else self._status_if_readable(sha, context)
            setter = status.creator.login if status and status.creator.is_bot else ""
            self._writer = self._person or setter or self._app()
        return user.login == self._writer

    def _wrote_as(self, user: User) -> None:
        self._writer = user.login or self._writer

    def _status_if_readable(self, sha: str, context: str) -> CommitStatus | None:
        try:
            return self.status(sha, context)
        except Refused:
            return None

    def _app(self) -> str:
        """For a head that has no status yet. GraphQL may write a bot's login without its suffix."""
        try:
            return self.api.graphql(VIEWER, Viewer).login.removesuffix("[bot]") + "[bot]"
        except GitHubError:
            return ACTIONS_BOT

    @cached_property
    def _person(self) -> str:
        """The owner of a personal access token; nobody for any other kind."""
        try:
            return self.api.get("/user", User).login
        except Refused:
            return ""
