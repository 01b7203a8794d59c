"""What a run does for each kind of event."""

from reviewer.action.commands.handlers import handle_comment
from reviewer.action.events import Arrival, BotReviewed, Changed, Commented, Queued, Relabelled
from reviewer.action.run import ActionRun
from reviewer.action.state.memory import restore_state


def perform(run: ActionRun, arrival: Arrival) -> None:
    match arrival:
        case Changed():
            run.review_head(arrival.number, arrival.head_sha)
        case Relabelled():
            run.review_relabelled(arrival.number, arrival.head_sha, arrival.base_ref, arrival.label)
        case _ if run.inputs.dry_run:
            run.runner.log("a dry run answers no command and no merge group")
        case Commented():
            handle_comment(run, arrival.number, arrival.comment)
        case BotReviewed():
            _take_in_bot_review(run, arrival)
        case Queued():
            run.answer_merge_group(arrival.number, arrival.group_sha)


def _take_in_bot_review(run: ActionRun, arrival: BotReviewed) -> None:
    from reviewer.triage.bots import bot_named, bot_of_account

    page = run.open(arrival.number)
    conversation, pull, bot = page.read(), page.pull, bot_of_account(arrival.author.login, arrival.author.type)
    state = restore_state(conversation)
    if pull.state != "open" or pull.draft or bot is None or bot not in map(bot_named, state.triage.bots):
        run.runner.log("no review here listens to this bot")
    elif pull.from_fork or not (state.result and state.reviewed and state.is_current(pull)):
        # A fork's run has no keys, and a review that is under way listens again before it posts.
        run.runner.log("this bot's review joins the next review")
    else:
        run.review_again(page, state, conversation)
