"""Reads the stored state and the line comments of a repository's recent pull requests, in few requests."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain, islice, takewhile
from typing import TypeVar

from reviewer.action.spending import charged, charges_of
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import Markers, is_marked
from reviewer.action.state.storage import stored_states
from reviewer.domain.result import Result
from reviewer.github.api import GitHubError
from reviewer.github.client import ACTIONS_BOT, Client
from reviewer.github.payloads import Comment, ListedPull, User
from reviewer.triage.stats.figures import PostedComment, ReviewedPull, Survey

C = TypeVar("C", bound=Comment)

PULLS_PER_LISTED_PAGE = 5
"""Listing the whole repository's comments is given up at a fifth of what asking each pull request would cost."""
MOST_LISTED_PAGES, MOST_SINGLE_REQUESTS = 100, 520
"""Together they leave a third of the job token's 1,000 an hour to reviews."""
MOST_STATUS_CHECKS = 3
"""Pull requests on which an unknown bot's claim to be the reviewer is checked."""


class ReviewAuthors:
    """Who writes the reviews, which need not be who asks for their statistics."""

    def __init__(self, client: Client, markers: Markers) -> None:
        self._client, self._name = client, markers.status_name
        self._trusted = {ACTIONS_BOT}
        self._status_checks: Counter[str] = Counter()

    def trusts(self, user: User, head_sha: str = "") -> bool:
        """The workflow's token, this token's owner, or an App that has set the status of one of its pull requests."""
        if not user.is_bot:
            return self._client.is_me(user, head_sha, self._name)
        if user.login not in self._trusted and head_sha and self._status_checks[user.login] < MOST_STATUS_CHECKS:
            self._status_checks[user.login] += 1
            status = self._client.status(head_sha, self._name)
            if status and status.creator.login == user.login:
                self._trusted.add(user.login)
        return user.login in self._trusted


class _OutOfRequests(Exception):
    pass


class Surveyor:
    """It first lists the whole repository's comments, which is cheapest, and asks single pull requests for the rest."""

    def __init__(self, client: Client, markers: Markers, since: datetime) -> None:
        self.authors = ReviewAuthors(client, markers)
        self._client, self._markers, self._since = client, markers, since
        self._reviewed: dict[int, ReviewedPull] = {}
        self._comments: list[PostedComment] = []
        self._unreadable: list[int] = []
        self._commented: list[ListedPull] = []
        self._pages_left, self._requests_left = MOST_LISTED_PAGES, MOST_SINGLE_REQUESTS

    def survey(self, limit: int) -> Survey:
        """Reads up to `limit` pull requests, the last updated first."""
        recent = takewhile(lambda pull: (pull.updated_at or self._since) >= self._since, self._client.recent_pulls())
        listed = list({pull.number: pull for pull in islice(recent, limit + 1)}.values())
        cut_short = len(listed) > limit
        try:
            self._read_states(listed[:limit])
            self._read_line_comments(self._commented)
        except _OutOfRequests:
            cut_short = True
        return Survey(list(self._reviewed.values()), self._comments, self._unreadable, cut_short)

    def _read_states(self, pulls: Sequence[ListedPull]) -> None:
        listed, complete = self._list_marked(self._client.repository_comment_pages(self._since), len(pulls))
        for pull in pulls:
            conversation = replace(self._blank(pull), comments=tuple(listed[pull.number].values()))
            if complete and not conversation.summaries:
                continue
            state = next(stored_states(conversation), None)
            if state is None:
                # Either the listing did not reach it, or part of its state is older than the listing.
                conversation = self._blank(pull)
                for page in self._within_limit(self._client.comment_pages(pull.number)):
                    conversation = replace(conversation, comments=(*conversation.comments, *page))
                    if state := next(stored_states(conversation), None):
                        break
            if state and state.result:
                stored_at = max([conversation.summaries[0].updated_at or self._since, *state.history.reviewed.values()])
                enforced = state.triage.rules.mode == "enforce"
                result = _with_answers(state.result, conversation)
                self._reviewed[pull.number] = ReviewedPull(
                    pull.number, result, state.history, enforced, stored_at, pull.fate
                )
                if state.placed:
                    self._commented.append(pull)
            elif conversation.summaries:
                self._unreadable.append(pull.number)

    def _read_line_comments(self, pulls: Sequence[ListedPull]) -> None:
        listed, complete = self._list_marked(self._client.repository_line_comment_pages(self._since), len(pulls))
        for pull in pulls:
            if complete:
                comments = tuple(listed[pull.number].values())
            else:
                comments = tuple(chain.from_iterable(self._within_limit(self._client.line_comment_pages(pull.number))))
            conversation = replace(self._blank(pull), line_comments=comments)
            reviewed = self._reviewed[pull.number]
            self._reviewed[pull.number] = replace(reviewed, result=_with_answers(reviewed.result, conversation))
            for comment, trace in conversation.posted:
                at = comment.created_at or self._since
                self._comments.append(PostedComment(pull.number, trace.ids, at, comment.thumbs_down > 0))

    def _list_marked(self, pages: Iterator[list[C]], pulls: int) -> tuple[dict[int, dict[int, C]], bool]:
        """The whole repository's marked comments, by pull request and id, and whether those are all of them."""
        marked: dict[int, dict[int, C]] = defaultdict(dict)
        pages_left = min(pulls // PULLS_PER_LISTED_PAGE, self._pages_left)
        try:
            # They come by creation, so a comment that is edited meanwhile does not move to a page that has been read.
            for page in islice(pages, pages_left):
                pages_left, self._pages_left = pages_left - 1, self._pages_left - 1
                for comment in filter(lambda each: is_marked(each.body), page):
                    marked[comment.number][comment.id] = comment
        except GitHubError:
            return marked, False
        return marked, pages_left > 0

    def _within_limit(self, pages: Iterable[list[C]]) -> Iterator[list[C]]:
        for page in pages:
            if not self._requests_left:
                raise _OutOfRequests
            self._requests_left -= 1
            yield page

    def _blank(self, pull: ListedPull) -> Conversation:
        return Conversation(self._markers, partial(self.authors.trusts, head_sha=pull.head_sha))


def _with_answers(result: Result, conversation: Conversation) -> Result:
    """With the cost of the questions that were answered since the result was stored."""
    return charged(result, charges_of(result, conversation))
