"""The repository's lessons, kept as comments on one issue that the Action opened.

GitHub shows who wrote a comment and whether it was edited, so only the Action's own unedited ones count. Forgetting
edits the comment, which leaves a record and cannot be undone. A review reads one page of comments, so when that fills
up, the lessons are copied into a few large comments and the issue's marker says where the page now starts.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from reviewer.action.state.markers import BODY_LIMIT, OPENING, Markers, Unreadable, decode, encode
from reviewer.action.state.own_issue import OwnIssue
from reviewer.domain.lessons import Lesson
from reviewer.domain.options import DEFAULT_STATUS_NAME
from reviewer.domain.plural import first_few
from reviewer.domain.values import Value
from reviewer.github.api import PAGE_SIZE, GitHubError, Refused
from reviewer.github.client import Client
from reviewer.github.payloads import Comment, Issue, User
from reviewer.report import entries

LABEL = "quorum-review-lessons"
MOST_LESSONS = 500
MARKERS = Markers(DEFAULT_STATUS_NAME)
"""Lessons belong to the repository, so reviews under every status name share them."""
TITLE = "Quorum Review: lessons"
INTRODUCTION = (
    "What this team has taught Quorum Review. On a pull request, `/reviewer remember TEXT` adds a lesson and "
    "`/reviewer forget ID` ends one.\n\n"
    "Only the reviewer's own comments count, and an edited one is ignored. Keep the label; the issue may be closed."
)


class LessonEntry(Value):
    """What one comment holds."""

    lessons: tuple[Lesson, ...]


class LessonPage(Value):
    """What the issue's own marker holds."""

    since: datetime | None = None
    """Every lesson is in a comment that is no older than this."""


class StoreFull(Exception):
    pass


@dataclass(frozen=True)
class LessonsInForce:
    lessons: tuple[Lesson, ...] = ()
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Listing:
    issue: Issue
    comments: Sequence[Comment]

    @cached_property
    def own(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.user.login == self.issue.user.login]

    @cached_property
    def forgotten(self) -> dict[int, str]:
        """The id of the lesson that each comment records the end of."""
        return {each.id: id for each in self.own if (id := MARKERS.closing(each.body, "forgotten")) is not None}

    @cached_property
    def entries(self) -> list[tuple[Comment, tuple[Lesson, ...]]]:
        found = []
        for comment in self.own:
            if not comment.was_edited:
                with suppress(Unreadable):
                    found.append((comment, decode(MARKERS.closing(comment.body, "lesson") or "", LessonEntry).lessons))
        return found

    @cached_property
    def lessons(self) -> dict[str, Lesson]:
        ended = set(self.forgotten.values())
        return {lesson.id: lesson for _, held in self.entries for lesson in held if lesson.id not in ended}

    def in_force(self, *further_notices: str) -> LessonsInForce:
        sound = {*self.forgotten, *(comment.id for comment, _ in self.entries)}
        ignored = [comment for comment in self.own if comment.id not in sound and _was_an_entry(comment)]
        edited = [str(comment.id) for comment in ignored if comment.was_edited]
        unreadable = [str(comment.id) for comment in ignored if not comment.was_edited]
        notices = []
        for comment_ids, problem, cure in (
            (edited, "was edited", "Delete the comment, and teach the lesson again"),
            (unreadable, "cannot be read by this version", "Update the Action, or delete the comment"),
        ):
            if comment_ids:
                entry = f"its entry in issue {self.issue.number} {problem} (comment {first_few(comment_ids, 5)})"
                notices.append(f"A lesson was ignored because {entry}. {cure}.")
        return LessonsInForce(tuple(self.lessons.values()), (*notices, *further_notices))


class LessonStore:
    def __init__(self, client: Client, trusts: Callable[[User], bool]) -> None:
        self._client = client
        self._issue = OwnIssue(client, MARKERS, "lessons", LABEL, trusts)

    def read(self, *, expected: bool = False) -> LessonsInForce:
        """At most two requests. What cannot be read is not in force, so whatever it had closed counts again.

        A token that may not read issues is the usual case where lessons are not used, unless some are `expected`.
        """
        try:
            if (issue := self._issue.find()) is None:
                return LessonsInForce()
            page = self._client.first_comments(issue.number, self._since(issue))
        except GitHubError as error:
            if cannot_use_issues(error) and not expected:
                return LessonsInForce()
            return LessonsInForce(
                (), (f"No lesson applies, as the lessons could not be read (`issues: read`): {error}.",)
            )
        crowded = f"Issue {issue.number} has more comments than a review reads, so lessons may be missing. "
        full = [f"{crowded}The next `/reviewer remember` brings them back."] if len(page) >= PAGE_SIZE else []
        return _Listing(issue, page).in_force(*full)

    def add(self, lesson: Lesson) -> tuple[int, LessonsInForce]:
        """The issue's number, and the lessons from now on. Adding one twice, or after its end, changes nothing."""
        listing = self._list(self._issue.search() or self._open())
        if lesson.id not in {*listing.lessons, *listing.forgotten.values()}:
            if len(listing.lessons) >= MOST_LESSONS:
                raise StoreFull
            self._post(listing.issue, [lesson])
        return listing.issue.number, self._tidy(listing.issue)

    def forget(self, id: str, record: str) -> LessonsInForce | None:
        """The lessons from now on, or None if there never was such a lesson. `record` says who ended it."""
        if (issue := self._issue.search()) is None:
            return None
        listing = self._list(issue)
        holding = [(comment, each, held) for comment, held in listing.entries for each in held if each.id == id]
        for comment, lesson, held in holding:
            self._post(issue, [each for each in held if each.id != id])
            self._client.edit(comment, f"{record}\n\n{entries.lesson(lesson)}\n\n{MARKERS.line('forgotten', id)}")
        return self._tidy(issue) if holding or id in listing.forgotten.values() else None

    def _open(self) -> Issue:
        opened = self._issue.write(None, TITLE, INTRODUCTION, encode(LessonPage()))
        # If two runs each opened one, both go on with the older.
        if issue := self._issue.find() or opened or self._issue.search():
            return issue
        raise GitHubError("GitHub does not list the lessons' issue yet; run the job again")

    def _since(self, issue: Issue) -> datetime | None:
        with suppress(Unreadable):
            return decode(self._issue.payload(issue) or "", LessonPage).since
        return None

    def _list(self, issue: Issue) -> _Listing:
        return _Listing(issue, self._client.comments(issue.number))

    def _post(self, issue: Issue, lessons: Sequence[Lesson]) -> None:
        before = max((comment.id for comment in self._list(issue).comments), default=0) if lessons else 0
        for body in _bodies(lessons):

            def arrived(body: str = body) -> bool:
                return any(each.id > before and each.body == body for each in self._list(issue).own)

            self._client.add_comment(issue.number, body, arrived)

    def _tidy(self, issue: Issue) -> LessonsInForce:
        """Sees to it that a review finds the issue, and every lesson on the one page that it reads."""
        listing, since = self._list(issue), self._since(issue)
        page = [each for each in listing.comments if not (since and each.updated_at and each.updated_at < since)]
        if overflows := len(page) >= PAGE_SIZE:
            self._post(issue, list(listing.lessons.values()))
            since = listing.comments[-1].created_at
        if overflows or LABEL not in issue.label_names:
            self._issue.write(issue, TITLE, INTRODUCTION, encode(LessonPage(since=since)))
        for comment, _ in listing.entries if overflows else ():
            self._client.delete(comment)
        return listing.in_force()


def _was_an_entry(comment: Comment) -> bool:
    """Other workflows, such as a stale bot, comment under the same login. An edit may have removed the marker."""
    return OPENING in comment.body or (comment.user.is_bot and comment.was_edited)


def cannot_use_issues(error: GitHubError) -> bool:
    """The token lacks the permission, the issue is locked, or the repository has issues switched off."""
    return isinstance(error, Refused) and (error.forbidden or error.status == 410)


def _bodies(lessons: Sequence[Lesson]) -> Iterator[str]:
    """Comments that hold these lessons, as text for people and as a marker for reviews."""
    text = "\n\n".join(map(entries.lesson, lessons))
    body = f"{text}\n\n{MARKERS.line('lesson', encode(LessonEntry(lessons=tuple(lessons))))}"
    if len(body) > BODY_LIMIT and (half := len(lessons) // 2):
        yield from (*_bodies(lessons[:half]), *_bodies(lessons[half:]))
    elif lessons:
        yield body
