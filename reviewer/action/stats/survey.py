"""Reads the stored state of recent pull requests, in few requests."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice, takewhile

from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import Markers, is_marked
from reviewer.action.state.storage import stored_states
from reviewer.github.api import Refused
from reviewer.github.client import ACTIONS_BOT, Client
from reviewer.github.payloads import Comment, ListedPull, User
from reviewer.triage.stats.figures import ReviewedPull, Survey

PULLS_PER_SWEPT_PAGE = 5
"""The sweep gives up at a fifth of what asking each pull request would cost."""
MOST_SINGLE_REQUESTS = 520
"""With the sweep's 100, this leaves a third of the token's 1,000 an hour to reviews."""
MOST_STATUS_CHECKS = 3
"""Pull requests on which an unknown bot's claim to be the reviewer is checked."""


class ReviewAuthors:
    """Who writes the reviews, which need not be who asks for their statistics."""

    def __init__(self, client: Client, markers: Markers) -> None:
        self._client, self._name = client, markers.status_name
        self._trusted = {ACTIONS_BOT}
        self._doubted: Counter[str] = Counter()

    def trusts(self, user: User, head_sha: str = "") -> bool:
        """The workflow's token, this token's owner, or an App that has set the status of one of its pull requests."""
        if not user.is_bot:
            return self._client.is_me(user, head_sha, self._name)
        if user.login not in self._trusted and head_sha and self._doubted[user.login] < MOST_STATUS_CHECKS:
            self._doubted[user.login] += 1
            status = self._client.status(head_sha, self._name)
            if status and status.creator.login == user.login:
                self._trusted.add(user.login)
        return user.login in self._trusted


def recent_pulls(client: Client, since: datetime, most: int) -> list[ListedPull]:
    """The latest first."""
    recent = takewhile(lambda pull: (pull.updated_at or since) >= since, client.recent_pulls())
    return list({pull.number: pull for pull in islice(recent, most)}.values())


def survey(
    client: Client, markers: Markers, authors: ReviewAuthors, pulls: Sequence[ListedPull], since: datetime
) -> Survey:
    swept, complete = _sweep(client, since, len(pulls) // PULLS_PER_SWEPT_PAGE)
    found: list[ReviewedPull] = []
    unreadable: list[int] = []
    asked = 0
    for pull in pulls:
        is_me = partial(authors.trusts, head_sha=pull.head_sha)
        conversation = Conversation(markers, is_me, tuple(swept.get(str(pull.number), ())))
        if complete and not conversation.summaries:
            continue
        if (state := next(stored_states(conversation), None)) is None:
            # Either the sweep did not reach it, or part of its state is older than the sweep.
            conversation = Conversation(markers, is_me)
            for page in client.comment_pages(pull.number):
                if (asked := asked + 1) > MOST_SINGLE_REQUESTS:
                    return Survey(found, unreadable, cut_short=True)
                conversation = replace(conversation, comments=(*conversation.comments, *page))
                if state := next(stored_states(conversation), None):
                    break
        if state and state.result:
            stored_at = max([conversation.summaries[0].updated_at or since, *state.history.reviewed.values()])
            enforced = state.triage.rules.mode == "enforce"
            found.append(ReviewedPull(pull.number, state.result, state.history, enforced, stored_at, pull.abandoned))
        elif conversation.summaries:
            unreadable.append(pull.number)
    return Survey(found, unreadable)


def _sweep(client: Client, since: datetime, most_pages: int) -> tuple[dict[str, Iterable[Comment]], bool]:
    """The marked comments of the whole repository by issue number, and whether those are all of them."""
    marked: dict[str, dict[int, Comment]] = defaultdict(dict)
    read = 0
    try:
        # They come by creation, so a summary that is edited meanwhile does not move to a page that has been read.
        for page in islice(client.repository_comment_pages(since), most_pages):
            read += 1
            for comment in filter(lambda each: is_marked(each.body), page):
                marked[comment.issue_url.rpartition("/")[2]][comment.id] = comment
    except Refused:
        read = most_pages
    return {number: comments.values() for number, comments in marked.items()}, read < most_pages
