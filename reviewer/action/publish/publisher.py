"""Decides the gate against the pull request as it stands now, and puts the outcome on it.

Runs race, and GitHub cannot make a write conditional. So each run merges what is stored just before it writes, and
looks again afterwards: whichever writes last sees everything, and restores what it may have overwritten.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from reviewer.action.commands import decisions
from reviewer.action.commands.decisions import corrections
from reviewer.action.commands.issued import standing_commands
from reviewer.action.other_bots import unlisted_notice
from reviewer.action.publish import inline
from reviewer.action.publish.status import Status
from reviewer.action.state import storage
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.memory import has_unchecked_claims, reconcile, restore_state, stored_result
from reviewer.action.state.model import PullState
from reviewer.domain.result import Result
from reviewer.github.api import GitHubError, Refused
from reviewer.github.clock import Clock
from reviewer.privacy.masking import Masker
from reviewer.report.markdown import summary
from reviewer.triage.classify import triaged
from reviewer.triage.safeguards import TriageTerms, fallback_notice
from reviewer.verdict.gate import decide, failed

ROUNDS = 3
RECHECKS = 2
CANNOT_COMMENT = "The token may not comment, so nothing was posted or stored; give the job `pull-requests: write`."


@dataclass(frozen=True)
class Contribution:
    """What one run brings. With neither a result nor a failure, it only decides the stored result again."""

    start: PullState
    result: Result | None = None
    terms: TriageTerms | None = None
    failure: str = ""
    handled: Mapping[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Published:
    result: Result
    links: Mapping[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Publisher:
    page: PullPage
    status: Status
    clock: Clock
    mask: Masker
    blob_url: str
    allow_degraded_until: datetime | None
    recheck: Callable[[Conversation, PullState, Result], Contribution]
    """Reviews this head again, in that state, carrying on from that result. Nothing is read twice."""
    stamp: Callable[[Result, Result | None, Conversation], Result]
    """Gives a result this run's mode, and all that the pull request has cost."""

    def publish(self, conversation: Conversation, ours: Contribution) -> Published:
        for _ in range(ROUNDS):
            conversation, ours = self._up_to_date(conversation, ours)
            state, result = self._decide(conversation, ours)
            try:
                after, notices = self._write(conversation, state, result, ours)
            except Refused as refusal:
                if not refusal.forbidden:
                    raise
                self.status.conclude(result)
                return Published(result, _links(conversation), (*ours.notices, CANNOT_COMMENT))
            self.status.conclude(result)
            published = Published(result, _links(after), notices)
            if (
                unsettled := self._changed_meanwhile(after, ours, result, just_listed=after is not conversation)
            ) is None:
                return published
            conversation = unsettled
        if result.verdict == "APPROVE":
            raise GitHubError("other runs kept changing this review while it was published; run the job again")
        return published

    def _up_to_date(self, conversation: Conversation, ours: Contribution) -> tuple[Conversation, Contribution]:
        """Reads what stands now. Another run's findings may be of another head, so they are checked against this one.

        Any that still come in after the last check count as open.
        """
        for checks_left in range(RECHECKS, -1, -1):
            # Without a review, no time has passed since the conversation was read.
            if ours.result or ours.failure:
                conversation = self.page.with_line_comments(self.page.with_comments(conversation))
            self.page.ensure_current()
            state = restore_state(conversation, ours.start)
            is_reviewed = state.reviewed and state.is_current(self.page.pull)
            checked = ours.result or (stored_result(conversation) if is_reviewed else None)
            if not checks_left or ours.failure or checked is None:
                break
            merged = reconcile(ours.start.result if ours.result else None, checked, state.result)
            if not has_unchecked_claims(checked, merged):
                break
            ours = self.recheck(conversation, state, merged)
        return conversation, ours

    def _decide(self, conversation: Conversation, ours: Contribution) -> tuple[PullState, Result]:
        pull, now = self.page.pull, self.clock.now()
        state = restore_state(conversation, ours.start)
        # A command has no result of its own. It falls back on the one that it read, if another head's is stored now.
        own = ours.result or (None if state.is_current(pull) or ours.failure else ours.start.result)
        found = reconcile(ours.start.result, own, state.result) if own else state.result
        if ours.failure or found is None:
            found = failed(ours.failure, pull.head.sha, found)
        found = self.stamp(found, state.result, conversation)
        handled = {**state.handled, **ours.handled}
        terms, commands = ours.terms or state.triage, standing_commands(conversation, state.but(handled=handled))
        corrected = corrections(commands, self.page.client.permission)
        unwaived = triaged(decide(found), terms.rules, now=now, corrections=corrected, recent=terms.recent)
        reviewed = not ours.failure and (ours.result is not None or state.reviewed)
        state = state.showing(unwaived, pull, conversation.now, reviewed=reviewed).but(handled=handled, triage=terms)
        granted = [
            *decisions.outage_waiver(None if self.status.forbidden else self.allow_degraded_until, state, now),
            *decisions.waivers(commands, state, pull, self.page.client.permission, now),
        ]
        result = decide(unwaived, [waiver.but(reason=self.mask(waiver.reason)) for waiver in granted])
        return state.but(history=state.history.including(result, now)), result

    def _write(
        self, conversation: Conversation, state: PullState, result: Result, ours: Contribution
    ) -> tuple[Conversation, tuple[str, ...]]:
        fallback = fallback_notice(state.triage.rules, state.triage.recent)
        unlisted = unlisted_notice(conversation, state.triage.bots, self.page.pull.head.sha) if state.reviewed else ""
        commands = standing_commands(conversation, state)
        ended = decisions.override_notice(commands, state, result), decisions.dismissal_notice(commands, state, result)
        notices = tuple(filter(None, [*ended, *ours.notices, fallback, unlisted]))
        try:
            if ours.result:
                conversation, offered = inline.post_new(self.page, conversation, state, result)
                folded = {finding.id: "folded" for finding in result.findings if finding.is_open}
                state = state.but(
                    placed=folded | state.placed | dict.fromkeys([*offered, *conversation.threads], "offered")
                )
            state = state.but(threads_due=inline.bring_up_to_date(self.page, conversation, state, result))
        except GitHubError as error:
            # The summary explains in full each finding that has no comment, and the next run tries again.
            notices += (f"Line comments could not be brought up to date: {error}.",)

        def text(limit: int) -> str:
            return summary(result, links=_links(conversation), blob_url=self.blob_url, notices=notices, limit=limit)

        state = state.but(result=result, traced=tuple(sorted({trace.standing for trace in conversation.all_traces})))
        storage.store(self.page, conversation, storage.lay_out(state, self.page.markers, text))
        return conversation, notices

    def _changed_meanwhile(
        self, conversation: Conversation, ours: Contribution, result: Result, *, just_listed: bool
    ) -> Conversation | None:
        """The conversation, if another run or a new command has made what was just written untrue."""
        try:
            conversation = self.page.with_comments(conversation)
            if not just_listed:
                conversation = self.page.with_reviews(self.page.with_line_comments(conversation))
            stored = [state.result for state in storage.stored_states(conversation)]
            results = [*stored, self._decide(conversation, ours)[1]]
        except GitHubError:
            return None
        agreed = len(conversation.summaries) < 2 and all(
            each and _comparable(each) == _comparable(result) for each in results
        )
        return None if agreed else conversation


def _links(conversation: Conversation) -> dict[str, str]:
    return {name: comment.html_url for name, comment in conversation.threads.items() if comment.html_url}


def _comparable(result: Result) -> tuple[object, ...]:
    return result.receipt.gate_status, {(f.id, f.status, f.blocking, f.triage) for f in result.findings}
