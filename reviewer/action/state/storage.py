"""The ledger's place: the last line of the summary comment, and further comments once it outgrows that."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from reviewer.action.state.codec import Unreadable, decode, encode
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import BODY_LIMIT, Markers
from reviewer.action.state.model import PullState
from reviewer.action.state.page import PullPage
from reviewer.domain.errors import ReviewerError
from reviewer.github.payloads import Comment

TEXT_ROOM = 40_000
"""What the readable summary may keep, however large the state."""
PIECE = BODY_LIMIT - 500
MAX_PIECES = 40
OVERFLOW_TEXT = "<sub>This comment holds more of the review's state. Deleting it brings a full review.</sub>"


@dataclass(frozen=True)
class Layout:
    summary: str
    overflow: tuple[str, ...]


def lay_out(ledger: PullState, markers: Markers, text_within: Callable[[int], str]) -> Layout:
    state = encode(ledger)
    text = text_within(max(TEXT_ROOM, PIECE - len(state)))
    room = PIECE - len(text)
    pieces = [state[start : start + PIECE] for start in range(room, len(state), PIECE)]
    if len(pieces) > MAX_PIECES:
        raise ReviewerError("the review's state is too large to store in comments; split the pull request")
    return Layout(
        f"{markers.line('summary')}\n{text}\n\n{markers.line('state', f'{len(pieces)} {state[:room]}')}",
        tuple(f"{OVERFLOW_TEXT}\n\n{markers.line('overflow', f'{n} {piece}')}" for n, piece in enumerate(pieces)),
    )


def load(summary: Comment, talk: Conversation) -> PullState:
    count, _, state = (talk.markers.closing(summary.body, "state") or "").partition(" ")
    if count not in map(str, range(MAX_PIECES + 1)):
        raise Unreadable("is corrupt")
    pieces = dict(reversed([payload.partition(" ")[::2] for _, payload in talk.own(talk.comments, "overflow")]))
    # A piece that is missing, or is another write's, fails the checksum.
    return decode(state + "".join(pieces.get(str(n), "") for n in range(int(count))), PullState)


def ledgers(talk: Conversation) -> Iterator[PullState]:
    for summary in talk.summaries:
        with suppress(Unreadable):
            yield load(summary, talk)


def store(page: PullPage, talk: Conversation, layout: Layout) -> None:
    """Edits in place. Of several summaries the oldest stays, so that racing runs agree on which to delete."""
    overflow = [comment for comment, _ in talk.own(talk.comments, "overflow")]
    _write(page, talk, talk.summaries[:1], (layout.summary,))
    _write(page, talk, tuple(overflow), layout.overflow)
    for comment in (*talk.summaries[1:], *overflow[len(layout.overflow) :]):
        page.client.delete(comment)


def _write(page: PullPage, talk: Conversation, standing: tuple[Comment, ...], bodies: tuple[str, ...]) -> None:
    for index, body in enumerate(bodies):
        if index >= len(standing) or not page.client.edit(standing[index], body):
            page.add_comment(talk, body)
