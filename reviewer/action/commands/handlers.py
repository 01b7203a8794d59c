"""Carries out the command in a new comment."""

from dataclasses import replace

from reviewer.action.commands import replies
from reviewer.action.commands.issued import IssuedCommand, command_in, objection, standing_commands
from reviewer.action.commands.parse import Dismiss, Fix, Help, Override, Reclassify, Review
from reviewer.action.run import ActionRun
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.memory import recall
from reviewer.action.state.model import PullState
from reviewer.github.payloads import Comment


def handle_comment(run: ActionRun, number: int, comment: Comment) -> None:
    page = run.open(number)
    conversation = page.read()
    state = recall(conversation)
    issued = command_in(comment, conversation, state)
    if issued is None or page.pull.state != "open" or not _still_stands(issued, conversation, state):
        run.runner.log("the comment holds no command that is still to be answered")
    elif why := objection(issued, run.client.permission(issued.by), page.pull, state):
        run.runner.log(f"refused: {why}")
        replies.refuse(page, conversation, issued, why)
    elif isinstance(issued.command, Help):
        replies.explain(page, conversation, issued)
    else:
        replies.acknowledge(page, issued)
        _obey(run, page, conversation, state, issued)


def _obey(run: ActionRun, page: PullPage, conversation: Conversation, state: PullState, issued: IssuedCommand) -> None:
    run.record_command(state, issued.record)
    match issued.command:
        case Review() as asked:
            run.review(
                page, replace(asked.widen(run.options), rediscover=issued.key not in state.handled), conversation
            )
        case Fix():
            run.runner.output(command="fix")
        case Override() | Dismiss() | Reclassify() if state.is_current(page.pull) and not page.pull.draft:
            run.publish(page, conversation)
        case _:
            run.runner.log("the command takes effect with the next review")


def _still_stands(issued: IssuedCommand, conversation: Conversation, state: PullState) -> bool:
    """The event holds the comment as it was written; it may have been refused, edited or deleted since."""
    listed = standing_commands(conversation, state.but(handled=state.handled | issued.record))
    if isinstance(issued.command, Override | Dismiss | Reclassify):
        return any(each.key == issued.key for each in listed)
    return issued.key not in conversation.answers("refused")
