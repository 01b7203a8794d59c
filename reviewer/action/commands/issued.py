"""The commands that stand on a pull request, and whether each may be obeyed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reviewer.action.commands.parse import (
    Ask,
    Command,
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
    parse,
)
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import is_marked
from reviewer.action.state.model import PullState
from reviewer.config.model import BUILT_IN_ROLES
from reviewer.config.spellings import role_name
from reviewer.domain.digests import digest
from reviewer.domain.findings import Finding, contestable, is_disputable
from reviewer.github.payloads import Comment, LineComment, PullRequest, ReviewBody
from reviewer.report.escaping import code_span

WRITERS = ("admin", "maintain", "write")
IN_A_REVIEW = (Review, Ask, Help, Misplaced)
"""What a review's body may hold. GitHub does not show that one was edited, so nothing lasting can rest on it."""
AUTHOR_RULE = "the pull request's author may lift a block only as a repository admin; ask another maintainer"


@dataclass(frozen=True)
class IssuedCommand:
    comment: Comment
    command: Command
    thread: tuple[str, ...] = ()
    """The findings in whose thread it stands: the open ones, if there are any."""

    @property
    def by(self) -> str:
        return self.comment.user.login

    @property
    def key(self) -> str:
        kind = {LineComment: "line", ReviewBody: "review"}.get(type(self.comment), "comment")
        return f"{kind}-{self.comment.id}"

    @property
    def record(self) -> dict[str, str]:
        return {self.key: digest(self.comment.body)}

    @property
    def is_plain_reply(self) -> bool:
        return isinstance(self.command, Ask) and self.command.is_reply

    def is_unedited(self, handled: Mapping[str, str]) -> bool:
        """Whether the comment is as its author wrote it. Anyone with write access can edit anyone's comment."""
        # The event shows the text as it was posted, which settles it whatever the dates say.
        if self.key in handled:
            return handled[self.key] == digest(self.comment.body)
        return not self.comment.was_edited

    def may_override(self, permission: str, pull: PullRequest) -> bool:
        return may_override(self.by, permission, pull)

    def was_heard(self, pull: PullRequest, state: PullState) -> bool:
        """Whether this head's result holds this dispute. Running its job again then only rewrites status and reply."""
        disputes = (each for finding in state.findings.values() for each in finding.disputes)
        return state.is_current(pull) and any(each.command == self.key for each in disputes)

    def is_authors(self, pull: PullRequest) -> bool:
        return self.by.casefold() == pull.user.login.casefold()


def may_override(login: str, permission: str, pull: PullRequest) -> bool:
    """Whether this person may lift a block: an admin, or a writer other than the pull request's author."""
    return permission == "admin" or (permission in WRITERS and login.casefold() != pull.user.login.casefold())


def command_in(comment: Comment, conversation: Conversation, state: PullState) -> IssuedCommand | None:
    if comment.user.is_bot or not comment.user.login or is_marked(comment.body):
        return None
    parent = comment.in_reply_to_id if isinstance(comment, LineComment) else None
    thread = next((trace.ids for first, trace in conversation.posted if first.id == parent), ())
    thread = tuple(id for id in thread if id in state.sightings) or thread
    command = parse(comment.body, state.findings, thread)
    return IssuedCommand(comment, command, thread) if command else None


def standing_commands(conversation: Conversation, state: PullState) -> list[IssuedCommand]:
    """The unedited commands that were not refused, oldest first.

    They are read in every run, so one whose own run was lost counts.
    """
    commands = (
        command_in(comment, conversation, state) for comment in (*conversation.comments, *conversation.line_comments)
    )
    refused = conversation.answers("refused")
    standing = [
        issued for issued in commands if issued and issued.is_unedited(state.handled) and issued.key not in refused
    ]
    return sorted(standing, key=lambda issued: str(issued.comment.created_at))


def refusal_reason(issued: IssuedCommand, permission: str, pull: PullRequest, state: PullState) -> str:
    """Why a new command is refused, in Markdown that repeats nothing from it. Empty if it is accepted."""
    if isinstance(issued.command, Dispute) and (permission in WRITERS or issued.is_authors(pull)):
        return _dispute_refusal(issued, issued.command, permission, pull, state)
    if permission not in WRITERS and isinstance(issued.command, Review):
        return "only someone with write access can start a review; ask a maintainer to comment `/reviewer review`"
    if permission not in WRITERS:
        return "commands need write access to this repository"
    head = f"`{pull.head.sha[:7]}`"
    match issued.command:
        case Malformed(why):
            return why
        case command if isinstance(issued.comment, ReviewBody) and not isinstance(command, IN_A_REVIEW):
            return "a review's summary takes only `review`, `ask` and `help`; write this command as a comment"
        case Remember() | Forget() if not issued.may_override(permission, pull):
            return "the pull request's author may change lessons only as a repository admin; ask another maintainer"
        case Fix() if pull.draft:
            return "this pull request is a draft; mark it ready for review first"
        case Review(sha) | Override(sha) if not pull.head.sha.startswith(sha):
            return f"that SHA is not the current head, which is {head}"
        case Review(roles=roles) if not set(map(role_name, roles)) <= set(known := _roles(state)):
            return f"the roles are {', '.join(map(code_span, known))}"
        case Override() if not issued.may_override(permission, pull):
            return AUTHOR_RULE
        case Override() if not state.is_current(pull):
            return f"no review of {head} has been published; wait for it, or ask with `/reviewer review`"
        case Dismiss(findings=ids) | Reclassify(findings=ids) if not set(ids) <= set(state.sightings):
            return "no open finding has that id"
        case Dismiss(findings=ids):
            return _dismissal_refusal(issued, ids, permission, pull, state)
        case Override() if not any(state.known_to(issued.comment)):
            return "nothing that fails the gate had been published when it was written"
        case Fix() if pull.from_fork:
            return "a repair runs the project's code, so it is only for branches of this repository"
        case Fix(findings) if not set(findings) <= set(state.sightings):
            return "no open finding has that id" if len(findings) == 1 else "one of those ids is no open finding's"
    return ""


def _dismissal_refusal(
    issued: IssuedCommand, ids: tuple[str, ...], permission: str, pull: PullRequest, state: PullState
) -> str:
    """Why a dismissal is refused, if it is. A thread's findings are dismissed all together or not at all."""
    blockers = [id for id in ids if state.sightings[id].blocking_since]
    if blockers and not issued.may_override(permission, pull):
        return f"{'that finding' if len(ids) == 1 else code_span(blockers[0])} blocks, and {AUTHOR_RULE}"
    if not all(state.sightings[id].since.precedes(issued.comment) for id in ids):
        return "that finding's code has changed since this comment; read it again, then repeat the command"
    return ""


def _dispute_refusal(
    issued: IssuedCommand, dispute: Dispute, permission: str, pull: PullRequest, state: PullState
) -> str:
    if not state.is_current(pull):
        return f"no review of `{pull.head.sha[:7]}` has been published; wait for it, then repeat the command"
    if issued.was_heard(pull, state):
        return ""
    if permission not in WRITERS and (state.result is None or state.result.receipt.degraded_reasons):
        return "the review is incomplete; ask a maintainer to comment `/reviewer review` first"
    findings = [finding for id in dispute.findings if (finding := state.findings.get(id)) and finding.is_open]
    if not findings:
        return "no open finding has that id; write `/reviewer dispute ID ARGUMENT`, or leave the id out in its thread"
    if not any(map(contestable, findings)):
        return f"an analyzer or tool reported that finding, and no model can lift it. {who_can_dismiss(findings)}"
    if not any(map(is_disputable, findings)):
        spent = "that finding has had its one dispute, and gets another when its code changes"
        return f"{spent}. {who_can_dismiss(findings)}"
    return ""


def who_can_dismiss(findings: Sequence[Finding]) -> str:
    """A sentence without its full stop."""
    who = "Anyone with write access"
    if any(finding.blocking for finding in findings):
        who = "A maintainer with write access other than the author, or a repository admin,"
    id, them = (findings[0].id, "it") if len(findings) == 1 else ("ID", "each")
    return f"{who} can close {them} with `/reviewer dismiss {id} REASON`"


def _roles(state: PullState) -> tuple[str, ...]:
    """The roles that a command may name: the built-in ones and the last review's.

    A typo must not turn the status red.
    """
    return tuple(dict.fromkeys((*BUILT_IN_ROLES, *(state.result.auto_selection.reasons if state.result else ()))))
