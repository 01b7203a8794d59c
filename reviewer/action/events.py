"""What an event asks of the Action."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import AliasPath, Field, ValidationError

from reviewer.action.commands.own_words import is_acknowledgement
from reviewer.action.commands.parse import parse
from reviewer.domain.errors import UsageError
from reviewer.domain.values import Value
from reviewer.github.payloads import Comment, LineComment, ReviewBody, Sha, User

NEW_CODE = ("opened", "reopened", "synchronize", "ready_for_review")
NUMBER_INPUTS = ("pull_request", "pr", "number", "pr_number", "pull_number", "pull_request_number")
QUEUE_REF = re.compile(r"/pr-(\d{1,10})-[0-9a-f]+$")


@dataclass(frozen=True)
class Unrelated:
    why: str


@dataclass(frozen=True)
class Changed:
    """A pull request to review."""

    number: int
    head_sha: str = ""
    """The head that the event is about; empty for whichever is current."""


@dataclass(frozen=True)
class Relabelled:
    number: int
    head_sha: str
    base_ref: str
    label: str


@dataclass(frozen=True)
class Commented:
    number: int
    comment: Comment


@dataclass(frozen=True)
class BotReviewed:
    number: int
    author: User


@dataclass(frozen=True)
class Queued:
    number: int | None
    group_sha: str


Arrival = Changed | Relabelled | Commented | BotReviewed | Queued


class Pull(Value):
    number: int
    head_sha: str = Field(default="", validation_alias=AliasPath("head", "sha"))
    base_ref: str = Field(default="", validation_alias=AliasPath("base", "ref"))


class EventIssue(Value):
    number: int
    pull_request: Any = None


class MergeGroup(Value):
    head_sha: Sha
    head_ref: str


class Event(Value):
    action: str | None = None
    pull_request: Pull | None = None
    issue: EventIssue | None = None
    comment: dict[str, Any] | None = None
    review: ReviewBody | None = None
    changes: dict[str, Any] | None = None
    label: str = Field(default="", validation_alias=AliasPath("label", "name"))
    merge_group: MergeGroup | None = None
    inputs: dict[str, Any] | None = None


def route(name: str, payload: bytes) -> Arrival | Unrelated:
    if name not in ROUTES:
        return Unrelated(f"the event {name} is not about a pull request's review")
    try:
        return ROUTES[name](Event.model_validate_json(payload)) or Unrelated(f"this {name} event asks for nothing")
    except ValidationError:
        raise UsageError(f"GITHUB_EVENT_PATH does not hold a {name} event; leave it as the runner sets it") from None


def _pull_request(event: Event) -> Changed | Relabelled | None:
    if (pull := event.pull_request) and event.action in ("labeled", "unlabeled") and event.label:
        return Relabelled(pull.number, pull.head_sha, pull.base_ref, event.label)
    retargeted = event.action == "edited" and "base" in (event.changes or {})
    if event.pull_request and (event.action in NEW_CODE or retargeted):
        return Changed(event.pull_request.number, event.pull_request.head_sha)
    return None


def _comment(event: Event) -> Commented | None:
    comment: Comment
    if event.action != "created":
        return None
    if event.pull_request:
        number, comment = event.pull_request.number, LineComment.model_validate(event.comment)
    elif event.issue and event.issue.pull_request is not None:
        number, comment = event.issue.number, Comment.model_validate(event.comment)
    else:
        return None
    # Whether a reply is in a finding's thread takes a request to find out.
    may_ask = isinstance(comment, LineComment) and comment.in_reply_to_id and not is_acknowledgement(comment.body)
    return Commented(number, comment) if not comment.user.is_bot and (may_ask or parse(comment.body)) else None


def _review(event: Event) -> BotReviewed | Commented | None:
    if event.action != "submitted" or not event.pull_request or not event.review:
        return None
    if event.review.user.is_bot:
        return BotReviewed(event.pull_request.number, event.review.user)
    return Commented(event.pull_request.number, event.review) if parse(event.review.body) else None


def _merge_group(event: Event) -> Queued | None:
    if event.merge_group is None or event.action == "destroyed":
        return None
    found = QUEUE_REF.search(event.merge_group.head_ref)
    return Queued(int(found[1]) if found else None, event.merge_group.head_sha)


def _dispatch(event: Event) -> Changed:
    given = event.inputs or {}
    text = next((str(given[name]) for name in NUMBER_INPUTS if given.get(name)), "").strip().removeprefix("#")
    if not re.fullmatch(r"[0-9]{1,10}", text):
        raise UsageError("workflow_dispatch names no pull request; give its number in the input pull_request")
    return Changed(int(text))


ROUTES = {
    "pull_request": _pull_request,
    "pull_request_target": _pull_request,
    "issue_comment": _comment,
    "pull_request_review_comment": _comment,
    "pull_request_review": _review,
    "merge_group": _merge_group,
    "workflow_dispatch": _dispatch,
}
