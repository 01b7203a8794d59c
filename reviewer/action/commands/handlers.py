"""Carries out the command in a new comment.

To add a command: give it a type and a row of `VERBS` in parse.py, a row in templates/comments/help.md.j2, a case in
`_carry_out` here, and a case in `issued.refusal_reason` if there are times to refuse it.
"""

from dataclasses import replace

from reviewer.action.commands.dispute import dispute
from reviewer.action.commands.issued import WRITERS, IssuedCommand, command_in, refusal_reason, standing_commands
from reviewer.action.commands.parse import (
    Ask,
    Dismiss,
    Dispute,
    Fix,
    Forget,
    Help,
    Malformed,
    Misplaced,
    Override,
    Reclassify,
    Remember,
    Review,
)
from reviewer.action.commands.replies import Responder
from reviewer.action.commands.teach import forget, offer_to_remember, remember
from reviewer.action.run import ActionRun
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.memory import restore_state
from reviewer.action.state.model import PullState
from reviewer.domain.templating import render
from reviewer.github.payloads import Comment, ReviewBody


def handle_comment(run: ActionRun, number: int, comment: Comment) -> None:
    page = run.open(number)
    conversation = page.read()
    state = restore_state(conversation)
    issued = command_in(comment, conversation, state)
    # A lesson is the repository's, so it can still be taught or ended once the pull request is merged.
    in_time = page.pull.state == "open" or (issued and isinstance(issued.command, Remember | Forget))
    if issued is None or not in_time or not _still_stands(issued, conversation, state):
        run.runner.log("the comment holds no command that is still to be answered")
        return
    if isinstance(comment, ReviewBody) and page.pull.from_fork:
        run.runner.annotate("warning", "on a fork's pull request, write the command as a comment in the conversation")
        return
    respond, permission = Responder(page, conversation, issued), run.client.permission(issued.by)
    if (issued.is_plain_reply or isinstance(issued.command, Misplaced)) and permission not in WRITERS:
        run.runner.log("the comment gives no command, and its author has no write access")
    elif isinstance(issued.command, Dispute) and respond.is_answered and not issued.was_heard(page.pull, state):
        run.runner.log("the dispute has its answer")
    elif why := refusal_reason(issued, permission, page.pull, state):
        run.runner.log(f"refused: {why}")
        respond.refuse(why)
    else:
        run.record_command(state, issued.record)
        _carry_out(run, respond, state)


def _carry_out(run: ActionRun, respond: Responder, state: PullState) -> None:
    page, conversation, issued = respond.page, respond.conversation, respond.issued
    match issued.command:
        case Help():
            respond.answer(render("comments/help.md.j2"))
        case Misplaced(verb):
            respond.answer(
                f"Nothing was run. To give `/reviewer {verb}`, put it at the start of a line in a new comment, "
                "with nothing above it."
            )
        case Review() as asked:
            respond.acknowledge()
            # Running the same job again finishes the work; it does not buy another discovery.
            options = replace(asked.widen(run.options), rediscover=issued.key not in state.handled)
            run.review(page, options, conversation)
        case Fix(findings):
            # Most commands need neither git nor a model, and are quicker for not importing them.
            from reviewer.action.commands.fix import start_repair

            ids = (state.still_open(findings) or findings) if findings == issued.thread else findings
            if why_not := start_repair(run, page.pull, state, issued.comment, ids):
                respond.answer(why_not)
            else:
                respond.acknowledge()
        case Ask() as question:
            from reviewer.action.commands.ask import answer_question

            answer_question(run, respond, state, question)
        case Dispute() as disputed:
            dispute(run, respond, state, disputed)
        case Remember(text):
            remember(run, respond, state, text)
        case Forget(lesson):
            forget(run, respond, state, lesson)
        case Override() | Dismiss() | Reclassify():
            respond.acknowledge()
            if isinstance(issued.command, Dismiss):
                offer_to_remember(respond, issued.command.findings)
            if state.is_current(page.pull):
                # No pending: until this writes a status, the one that stands is still an earned one.
                run.publish(page, conversation)
            else:
                run.runner.log("the command takes effect with the next review")


def _still_stands(issued: IssuedCommand, conversation: Conversation, state: PullState) -> bool:
    """Whether the command has not been refused, edited or deleted since the event."""
    leaves_nothing = isinstance(issued.command, Review | Fix | Help | Malformed | Misplaced)
    if leaves_nothing or isinstance(issued.comment, ReviewBody):
        return issued.key not in conversation.answers("refused")
    listed = standing_commands(conversation, state.but(handled=state.handled | issued.record))
    return any(each.key == issued.key for each in listed)
