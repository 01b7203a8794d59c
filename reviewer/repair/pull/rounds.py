"""Counts repairs across runs, so that they cannot loop. Commits and comments each keep the count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.action.state.conversation import Conversation
from reviewer.repair.pull.remote import Remote
from reviewer.report.escaping import inline, shorten

TRAILER = "Repair-Round"
_IN_A_COMMIT = re.compile(rf"^{TRAILER}: (\d{{1,6}})$", re.MULTILINE)
_IN_A_COMMENT = re.compile(r"([0-9a-f]+) (\d{1,6})")
_MOST_LINES = 40


@dataclass(frozen=True)
class Rounds:
    pushed: int
    tried: frozenset[str]
    """The heads on which a repair has been tried."""

    @classmethod
    def of(cls, messages: Sequence[str], talk: Conversation) -> "Rounds":
        """A squash loses the commits' count and a deletion the comments', so the higher one holds."""
        noted = [found for _, text in talk.own(talk.comments, "repair") if (found := _IN_A_COMMENT.fullmatch(text))]
        counts = [*(found[2] for found in noted), *(n for message in messages for n in _IN_A_COMMIT.findall(message))]
        return cls(max(map(int, counts), default=0), frozenset(found[1] for found in noted))


def report(remote: Remote, pushed: int, lines: Sequence[str]) -> None:
    """Tells the pull request how the repair of its head went."""
    page, head = remote.page, remote.pull.head.sha
    items = "\n".join(f"- {inline(shorten(line, 1000))}" for line in lines[:_MOST_LINES])
    body = f"**Repair of `{head[:7]}`**\n\n{items}\n\n{page.markers.line('repair', f'{head} {pushed}')}"
    page.add_comment(page.blank(), body)
