"""The answer that each command gets: a reaction, or one line."""

from contextlib import suppress

from reviewer.action.commands.issued import IssuedCommand
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.markers import Kind
from reviewer.github.api import GitHubError
from reviewer.github.payloads import LineComment

HELP = """\
| Command | What it does |
|---|---|
| `/reviewer review [SHA] [--risk-tier TIER] [--roles A,B] [--strategy NAME]` | Reads the whole change again. \
It adds findings and clears none. |
| `/reviewer dismiss ID REASON` | Closes one finding until its code changes. In its thread, leave out the id. |
| `/reviewer override SHA REASON` | Lets this commit past what fails the gate now. A push voids it. |
| `/reviewer triage ID fix\\|skip\\|defer` | Corrects what the repair loop does with a finding. |
| `/reviewer fix` | Starts a test-first repair, where that workflow is installed. |

Commands need write access. The author may lift a block only as a repository admin."""


def acknowledge(page: PullPage, issued: IssuedCommand) -> None:
    with suppress(GitHubError):
        page.client.react(issued.comment, "+1")


def refuse(page: PullPage, conversation: Conversation, issued: IssuedCommand, why: str) -> None:
    """The reply is also the record: a refused command stays refused, whatever changes later."""
    _reply(page, conversation, issued, "refused", f"Refused: {why}.")


def explain(page: PullPage, conversation: Conversation, issued: IssuedCommand) -> None:
    _reply(page, conversation, issued, "answered", HELP)


def _reply(page: PullPage, conversation: Conversation, issued: IssuedCommand, kind: Kind, text: str) -> None:
    if issued.key in conversation.answers(kind):
        return
    body, comment = f"{text}\n\n{page.markers.line(kind, issued.key)}", issued.comment
    if isinstance(comment, LineComment):
        thread = comment.in_reply_to_id or comment.id
        page.client.add_reply(
            page.pull.number, thread, body, lambda: issued.key in page.with_line_comments(conversation).answers(kind)
        )
    else:
        page.add_comment(conversation, body)
