"""Turns other bots' review comments and review bodies into claims."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import AliasPath, Field

from reviewer.domain.findings import Claim, Severity
from reviewer.domain.plural import counted
from reviewer.domain.values import Text, Value
from reviewer.triage import patterns
from reviewer.triage.bots import Bot, bot_of_account
from reviewer.triage.markup import LONGEST_BODY, prose_of
from reviewer.triage.remarks import BotRemark, Spot

UNRATED: Severity = "medium"
"""Neither dropped as a nit nor grave enough to block by default."""
SECURITY = ("sql injection", "xss", "csrf", "command injection", "path traversal", "ssrf", "vulnerability")

_Number = Annotated[int, Field(ge=0, lt=1 << 31)]


class Posting(Value):
    """A review comment, which has a path, or a review, as the REST API gives it."""

    id: int | None = None
    login: Text = Field(default="", validation_alias=AliasPath("user", "login"))
    account: Text = Field(default="", validation_alias=AliasPath("user", "type"))
    body: Text = ""
    html_url: Text = ""
    commit_id: Text = ""
    state: Text = ""
    path: Text = ""
    line: _Number | None = None
    start_line: _Number | None = None
    original_line: _Number | None = None
    side: Text = ""
    start_side: Text = ""
    subject_type: Text = ""
    diff_hunk: Text = ""
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None

    @property
    def bot(self) -> Bot | None:
        return bot_of_account(self.login, self.account)

    @property
    def is_standing_review(self) -> bool:
        return not self.path and self.state not in ("PENDING", "DISMISSED")

    @property
    def starts_thread(self) -> bool:
        return bool(self.path) and self.in_reply_to_id is None


def claims_in(postings: Iterable[Posting], bots: Collection[Bot]) -> Iterator[tuple[Posting, Claim]]:
    """Leaves out replies, outdated comments, dismissed reviews, and whatever anyone else wrote."""
    theirs = [(posting, bot) for posting in dict.fromkeys(postings) if (bot := posting.bot) and bot in bots]
    reviews = [(each, bot) for each, bot in theirs if each.is_standing_review]
    ratings: dict[tuple[Bot, int | None], Severity] = {
        (bot, id): severity for review, bot in reviews for id, severity in bot.ratings(review.body)
    }
    for posting, bot in theirs:
        if posting.starts_thread and (claim := _of_comment(posting, bot, ratings)):
            yield posting, claim
    for review, bot in reviews:
        yield from ((review, claim) for claim in _of_review(review, bot))


def unread_findings(postings: Collection[Posting], bots: Collection[Bot]) -> Iterator[tuple[Posting, str]]:
    """Each review that states more findings than could be read, with a sentence that says so."""
    threads = Counter((each.bot, each.pull_request_review_id) for each in set(postings) if each.starts_thread)
    for review in dict.fromkeys(postings):
        if (bot := review.bot) and bot in bots and review.is_standing_review and (stated := bot.count(review.body)):
            read = threads[bot, review.id] + threads[bot, None] + len(_of_review(review, bot))
            if read < stated:
                said = f"A review by `{bot.logins[-1]}` states {counted(stated, 'finding')}, and {read} could be read"
                yield review, f"{said}. The rest are not counted here: read that review itself."


def _of_review(review: Posting, bot: Bot) -> list[Claim]:
    remarks = bot.review(review.body[:LONGEST_BODY])
    return [_claim(review, bot, found, found.spot) for found in remarks if found.title and found.spot]


def _of_comment(posting: Posting, bot: Bot, ratings: Mapping[tuple[Bot, int | None], Severity]) -> Claim | None:
    found = bot.comment(posting.body)
    if found is None:
        return None
    found = replace(
        found, severity=ratings.get((bot, posting.id), found.severity), title=found.title or "A suggested change"
    )
    if posting.subject_type == "file":
        return _claim(posting, bot, found, found.spot or Spot(posting.path, 0, 0))
    if posting.line:
        # A range that starts on the diff's other side has line numbers of another file version.
        start = posting.start_line if posting.start_side in ("", posting.side) else None
        spot = Spot(posting.path, min(start or posting.line, posting.line), posting.line)
        side = "base" if posting.side == "LEFT" else "head"
        return _claim(posting, bot, found, spot).but(side=side, evidence=_quoted(posting, spot))
    if found.spot:
        return _claim(posting, bot, found, found.spot)
    # GitHub nulls the line of a comment whose code has changed since.
    if "line" in posting.model_fields_set:
        return None
    return _claim(posting, bot, found, Spot(posting.path, posting.original_line or 0, posting.original_line or 0))


def _quoted(posting: Posting, spot: Spot) -> str:
    """The lines that a comment is about, which are the last of its hunk."""
    own = (" ", "-" if posting.side == "LEFT" else "+")
    lines = [line[1:].removesuffix("\r") for line in posting.diff_hunk.split("\n") if line.startswith(own)]
    count = spot.end_line - spot.line + 1
    return "\n".join(lines[-count:])


def _claim(posting: Posting, bot: Bot, found: BotRemark, spot: Spot) -> Claim:
    security = patterns.first_match(SECURITY, prose_of(f"{found.title}\n{found.text}"))
    return Claim(
        source="bot",
        role=bot.name,
        path=spot.path,
        line=spot.line,
        end_line=spot.end_line,
        severity=found.severity or UNRATED,
        category=found.category or ("security" if security else "correctness"),
        title=found.title,
        body=found.text,
        confidence=found.confidence,
        # The address is also what tells one comment from another.
        url=posting.html_url or f"#{posting.id}",
    )
