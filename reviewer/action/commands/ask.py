"""`/reviewer ask`, and a plain reply in a finding's thread: one short answer, and nothing else changes."""

import asyncio
import re
from collections.abc import Sequence

from reviewer import pipeline
from reviewer.action.commands.issued import WRITERS, standing_commands
from reviewer.action.commands.own_words import own_text
from reviewer.action.commands.parse import Ask
from reviewer.action.commands.replies import Responder
from reviewer.action.review import fetched_pull
from reviewer.action.run import ActionRun
from reviewer.action.state.markers import ReplyKind, is_marked
from reviewer.action.state.model import PullState
from reviewer.domain.errors import ReviewerError
from reviewer.domain.findings import is_disputable
from reviewer.domain.lessons import Lesson
from reviewer.domain.options import Options
from reviewer.github.payloads import Comment, LineComment
from reviewer.llm.budget import Allowance
from reviewer.llm.model import ProviderError
from reviewer.llm.session import LimitReached
from reviewer.panel.answer import Answered, Question, answer
from reviewer.report import entries
from reviewer.report.escaping import plain, prose, shorten

MOST_ANSWERS = 20
"""For one pull request, failed ones included."""
MOST_REPLIES = 40
"""Plain replies that a model reads on one pull request. One that wants no answer costs money and leaves no mark."""
MOST_DOLLARS = 1.0
MOST_TOKENS = 200_000
MOST_MINUTES = 5.0
LONGEST_ANSWER = 2000
MOST_EARLIER = 12
MARKER_LINE = re.compile(r"^<!-- quorum-review .*", re.MULTILINE)
DISPUTE_HINT = (
    "A reply changes no finding. If you think this one is wrong, write `/reviewer dispute ARGUMENT` to have it checked."
)


class NoModel(Exception):
    """Why no model may or can be asked."""


def answer_question(run: ActionRun, respond: Responder, state: PullState, asked: Ask) -> None:
    conversation, key = respond.conversation, respond.issued.key
    if key in conversation.answers("explained"):
        run.runner.log("the question has its answer")
        return
    question = _question(respond, state, asked)
    hint = f"\n\n<sub>{DISPUTE_HINT}</sub>" if question.path and any(map(is_disputable, question.findings)) else ""
    if limit := _limit_reached(respond, state):
        # People who merely talk in a thread are told once.
        if not asked.is_reply or not conversation.answers("limit"):
            respond.reply("limit", f"No answer: this pull request has reached its limit of {limit}.{hint}")
        return
    try:
        said = _ask(run, respond, state, question, run.lessons_in_force(conversation, state).lessons)
    except (NoModel, ProviderError, LimitReached, ReviewerError) as error:
        why = run.mask(str(error)) or "it would pass the limit on one answer's cost or time, or `max_pull_request_cost`"
        run.runner.annotate("warning", f"the question got no answer: {why}")
        if not (asked.is_reply and isinstance(error, NoModel)):
            _reply(run, respond, "unanswered", f"No answer: {entries.sentence(why.rstrip('.'))}.{hint}")
        return
    if said.text:
        _reply(
            run, respond, "explained", _answer_markdown(said, run.runner.blob_url(respond.page.pull.head.sha)) + hint
        )
    elif asked.is_reply:
        run.runner.log("the reply wants no answer")
        run.spending.record(respond.page)
    else:
        _reply(
            run, respond, "unanswered", "No answer: the model found no question about this change. Ask in other words."
        )


def _reply(run: ActionRun, respond: Responder, kind: ReplyKind, text: str) -> None:
    """Replies, with what the answer cost. A job that is run again may already have replied so."""
    if respond.issued.key in respond.conversation.answers(kind):
        run.spending.record(respond.page)
    else:
        respond.reply(kind, text + run.spending.hidden_line(respond.page.markers))


def _limit_reached(respond: Responder, state: PullState) -> str:
    """Names the pull request's limit that this question would pass, if any."""
    conversation, issued = respond.conversation, respond.issued
    if len((conversation.answers("explained") | conversation.answers("unanswered")) - {issued.key}) >= MOST_ANSWERS:
        return f"{MOST_ANSWERS} questions"
    commands = standing_commands(conversation, state) if issued.is_plain_reply else []
    earlier = [each.by for each in commands if each.is_plain_reply and each.comment.id < issued.comment.id]
    permissions = map(respond.page.client.permission, earlier if len(earlier) >= MOST_REPLIES else ())
    if sum(permission in WRITERS for permission in permissions) >= MOST_REPLIES:
        return f"{MOST_REPLIES} plain replies; `/reviewer ask QUESTION` still works"
    return ""


def _question(respond: Responder, state: PullState, asked: Ask) -> Question:
    comment, conversation = respond.issued.comment, respond.conversation
    if not isinstance(comment, LineComment):
        answers = {each.id for each, _ in conversation.own(conversation.comments, "explained")}
        people = (c for c in conversation.comments if c.id in answers or not (c.user.is_bot or is_marked(c.body)))
        # A prompt holds only so many findings, so one that the question names goes first.
        named_first = sorted(state.findings.values(), key=lambda finding: finding.id not in asked.question.lower())
        return Question(asked.question, _transcript(list(people), comment), named_first)
    first = comment.in_reply_to_id or comment.id
    thread = [each for each in conversation.line_comments if first in (each.id, each.in_reply_to_id)]
    findings = [state.findings[id] for id in respond.issued.thread if id in state.findings]
    line = comment.line or comment.original_line or 1
    return Question(asked.question, _transcript(thread, comment), findings, comment.path, line)


def _transcript(comments: Sequence[Comment], until: Comment) -> list[str]:
    """The first comment, which says what a thread is about, and the latest."""
    before = sorted((each for each in comments if each.id < until.id), key=lambda each: each.id)
    kept = [*before[:1], *before[1:][1 - MOST_EARLIER :]]
    return [f"{each.user.login}: {MARKER_LINE.sub('', own_text(each.body)).strip()}" for each in kept]


def _ask(
    run: ActionRun, respond: Responder, state: PullState, question: Question, lessons: tuple[Lesson, ...]
) -> Answered:
    with fetched_pull(run, respond.page, lessons, run.options) as (subject, terms, pool):
        if not pool.providers:
            raise NoModel(
                "this run has no keys; ask in the conversation" if pool.keys_withheld else "no model is set up"
            )
        config, options = terms.config, terms.options
        allowance = Allowance(
            min(options.max_cost, MOST_DOLLARS),
            min(config.max_tokens, MOST_TOKENS),
            min(options.timeout_minutes, MOST_MINUTES),
        )
        allowance = run.spending.limit(allowance, config.max_pull_request_cost, state.result, respond.conversation)

        async def conversation() -> Answered:
            opening = pipeline.open_change(
                subject, config, Options(), pool, secrets=run.inputs.secrets, allowance=allowance
            )
            async with opening as opened:
                if question.path and opened.hidden(question.path):
                    raise NoModel("this file is under `never_send`, so no model may see it")
                return await answer(question, opened)

        return asyncio.run(conversation())


def _answer_markdown(said: Answered, blob_url: str) -> str:
    places = [
        f"{entries.name(f'{path}:{line}')} (removed)" if removed else entries.lines(path, line, end_line, blob_url)
        for path, line, end_line, removed in said.cited
    ]
    basis = f"Relies on {', '.join(places)}." if places else "It cites no line that is in the repository, so check it."
    return f"{prose(shorten(plain(said.text), LONGEST_ANSWER))}\n\n{basis}"
