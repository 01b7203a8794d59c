"""What stands on a pull request at one moment, and which of it is the Action's own."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from reviewer.action.state.codec import Unreadable, decode
from reviewer.action.state.markers import Kind, Markers
from reviewer.action.state.model import Moment, Trace, Traces
from reviewer.github.payloads import Comment, LineComment, Post, User

P = TypeVar("P", bound=Post)


@dataclass(frozen=True)
class Conversation:
    markers: Markers
    is_me: Callable[[User], bool]
    comments: tuple[Comment, ...] = ()
    line_comments: tuple[LineComment, ...] = ()
    reviews: tuple[Post, ...] = ()

    @property
    def now(self) -> Moment:
        return Moment.after(self.comments, self.line_comments)

    def own(self, posts: Iterable[P], kind: Kind) -> Iterator[tuple[P, str]]:
        """The Action's posts of one kind, oldest first, with their payloads. Anyone can type a marker."""
        for post in sorted(posts, key=lambda post: post.id):
            if (payload := self.markers.closing(post.body, kind)) is not None and self.is_me(post.user):
                yield post, payload

    @cached_property
    def summaries(self) -> tuple[Comment, ...]:
        """Oldest first. There are several only after a race."""
        marked = (each for each in self.comments if self.markers.opens(each.body, "summary"))
        return tuple(sorted((each for each in marked if self.is_me(each.user)), key=lambda each: each.id))

    @cached_property
    def posted(self) -> tuple[tuple[LineComment, Trace], ...]:
        """Every line comment that stands for a finding, oldest first."""
        found = []
        for comment, payload in self.own(self.line_comments, "finding"):
            with suppress(Unreadable):
                found.append((comment, decode(payload, Trace)))
        return tuple(found)

    @cached_property
    def threads(self) -> dict[str, LineComment]:
        """By finding id."""
        return {trace.id: comment for comment, trace in reversed(self.posted)}

    @cached_property
    def all_traces(self) -> tuple[Trace, ...]:
        """Those in reviews, which stay as they were posted, then those in line comments, which are kept true."""
        carried: list[Trace] = []
        for _, payload in self.own(self.reviews, "review"):
            with suppress(Unreadable):
                carried += decode(payload, Traces).traces
        return *carried, *(trace for _, trace in reversed(self.posted))

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """The best of each finding's, by its id."""
        return {trace.id: trace for trace in self.all_traces}

    def answers(self, kind: Kind) -> set[str]:
        """The keys of the commands that have had this kind of reply."""
        return {key for posts in (self.comments, self.line_comments) for _, key in self.own(posts, kind)}
