"""The response that each command gets: a reaction, or one reply in the place where it was given."""

from contextlib import suppress
from dataclasses import dataclass

from reviewer.action.commands.issued import IssuedCommand
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.markers import ReplyKind
from reviewer.github.api import GitHubError
from reviewer.github.payloads import Comment, LineComment, ReviewBody


@dataclass(frozen=True)
class Responder:
    page: PullPage
    conversation: Conversation
    issued: IssuedCommand

    @property
    def is_answered(self) -> bool:
        return self.issued.key in self.conversation.answers("answered")

    def acknowledge(self, reaction: str = "+1") -> None:
        with suppress(GitHubError):
            if isinstance(self.issued.comment, ReviewBody):
                # A review takes no reaction.
                self.answer("Reviewing the change again. The summary will have the result.")
            else:
                self.page.client.react(self.issued.comment, reaction)

    def refuse(self, why: str) -> None:
        """The reply is also the record: a refused command stays refused, whatever changes later."""
        self.reply("refused", f"Refused: {why}.")

    def answer(self, markdown: str) -> None:
        """Replies once, however often the job is run."""
        self.reply("answered", markdown)

    def reply(self, kind: ReplyKind, text: str) -> None:
        """A command gets at most one reply of each kind."""
        page, key, comment = self.page, self.issued.key, self.issued.comment
        if key in self.conversation.answers(kind):
            return
        body = f"{text}\n\n{page.markers.line(kind, key)}"
        if isinstance(comment, LineComment):
            thread = comment.in_reply_to_id or comment.id
            page.client.add_reply(page.pull.number, thread, body, lambda: bool(self._replies(kind)))
        else:
            page.add_comment(self.conversation, body)
        # The review's workflow and the repair's can both be answering this comment. Both keep the older reply.
        with suppress(GitHubError):
            for twin in self._replies(kind)[1:]:
                page.client.delete(twin)

    def _replies(self, kind: ReplyKind) -> list[Comment]:
        """The replies that the command has now, oldest first."""
        client, in_thread = self.page.client, isinstance(self.issued.comment, LineComment)
        listed = (client.line_comments if in_thread else client.comments)(self.page.pull.number)
        return [reply for reply, key in self.conversation.own(listed, kind) if key == self.issued.key]
