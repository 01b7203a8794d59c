"""One run's work on a pull request: set it pending, review it, publish, and conclude the status if that fails."""

from dataclasses import replace
from functools import partial
from typing import Any

from reviewer.action.cancellation import RunInterrupted, cancellable, ignore_further_signals, reason_for
from reviewer.action.governor import Governor
from reviewer.action.inputs import Inputs, unknown_inputs
from reviewer.action.publish.publisher import Contribution, Published, Publisher
from reviewer.action.publish.status import Status
from reviewer.action.runner import Runner
from reviewer.action.shared_status import held_back, merge_group_result
from reviewer.action.spending import JobSpending
from reviewer.action.state.conversation import Conversation, PullPage, Superseded
from reviewer.action.state.lessons import LessonsInForce, LessonStore
from reviewer.action.state.markers import Markers
from reviewer.action.state.memory import lost_state_notice, read_for_review, restore_state
from reviewer.action.state.model import PullState
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.domain.options import DisputeRequest, Options
from reviewer.domain.result import Result
from reviewer.github.api import is_token
from reviewer.github.clock import Clock
from reviewer.llm.endpoints import credentials_in
from reviewer.privacy.masking import Masker
from reviewer.verdict.gate import failed

FROM_FORK = (
    "A fork's own run cannot review it or set the status. A maintainer must start the review by commenting "
    "`/reviewer review`, and again after each push."
)
READ_ONLY = "This run's token cannot set the status; give the job `statuses: write`, or comment `/reviewer review`."


def review_pull(number: int, inputs: Inputs, runner: Runner, clock: Clock, *, head_sha: str = "") -> Result | None:
    """Reviews a pull request and publishes the result, as the Action does for a push. Call it on the main thread.

    A review that fails returns a degraded result. A cancellation or a crash is raised, after the status is set.
    None means that nothing was reviewed: the pull request is closed, a draft, or no longer at `head_sha`.
    """
    run = ActionRun(inputs, runner, clock)
    with cancellable():
        try:
            run.review_head(number, head_sha)
        except (Exception, RunInterrupted) as error:
            ignore_further_signals()
            run.give_up(error)
            if run.published is None or not isinstance(error, ReviewerError):
                raise
    return run.published.result if run.published and not run.superseded else None


class ActionRun:
    """One job. Events and commands call `review` or `publish`; if either raises, `give_up` shows the failure."""

    def __init__(self, inputs: Inputs, runner: Runner, clock: Clock, *, bad_inputs: str = "") -> None:
        """`bad_inputs` fails a review only once there is a status to say so on."""
        if not is_token(inputs.token):
            raise UsageError("github_token is empty or not a token; leave the input out to use the job's own")
        self.inputs, self.runner, self.clock = inputs, runner, clock
        self.client = runner.connect(runner.require("GITHUB_REPOSITORY"), inputs.token, clock)
        self.markers = Markers(inputs.status_name)
        self.mask = Masker([*inputs.secrets, *credentials_in(runner.environ)])
        self.governor = Governor(inputs, runner)
        self.spending = JobSpending(runner.log)
        self.published: Published | None = None
        """What the job should show: the latest result, whether or not it reached the pull request."""
        self.superseded = False
        self.known_lessons: LessonsInForce | None = None
        """Read once a run, or set by a command that has just changed them, as GitHub's listing of issues may lag."""
        self._bad_inputs = bad_inputs
        self._status: Status | None = None
        """Set once this run answers for a commit's status."""
        self._page: PullPage | None = None
        self._conversation: Conversation | None = None
        """With `_page`, where a failure is published. Set once a review has begun."""
        self._contribution = Contribution(PullState(), notices=unknown_inputs(runner.environ))
        """What this run has to publish so far."""

    @property
    def options(self) -> Options:
        return self.inputs.options(self.runner.workspace)

    def open(self, number: int) -> PullPage:
        """The pull request as it stands now."""
        return PullPage(self.client, self.client.pull(number), self.markers)

    def answer_for(self, sha: str) -> Status:
        """From now on, a failure of this run is shown as an error on that commit."""
        self._status = Status(self.client, sha, self.inputs.status_name, self.runner.run_url)
        return self._status

    def review_head(self, number: int, head_sha: str = "") -> None:
        """Reviews the pull request, unless it is closed, a draft, or has moved on from `head_sha`."""
        # If GitHub cannot even be asked about the pull request, the event's head still gets its error.
        if head_sha and not self.inputs.dry_run:
            self.answer_for(head_sha)
        page = self.open(number)
        self._status, pull = None, page.pull
        if pull.state != "open":
            self.runner.log("the pull request is closed, so nothing was reviewed")
        elif head_sha not in ("", pull.head.sha):
            self.runner.log(f"superseded by {pull.head.sha[:7]}, which gets a review of its own")
        elif pull.draft:
            self.runner.log("the pull request is a draft; it gets its review and status once it is marked ready")
        elif self.inputs.dry_run:
            result = self._review_from_stored(page, page.read(), self.options)
            self.published = Published(result, notices=self._contribution.notices)
        else:
            self.review(page, self.options)

    def review_relabelled(self, number: int, head_sha: str, base_ref: str, label: str) -> None:
        """Reviews the pull request again if a `when` rule names the label that has come or gone."""
        if self.governor.may_name(label, base_ref):
            self.review_head(number, head_sha)
        else:
            self.runner.log("nothing to do: no `when` rule names that label")

    def answer_merge_group(self, number: int | None, group_sha: str) -> None:
        """Gives the group's commit the pull request's outcome, under the mode that applies now."""
        status = self.answer_for(group_sha)
        # A bad policy is an error here too.
        _ = self.governor.policy
        result = merge_group_result(self.client, number, group_sha, self.markers)
        if number is not None and result.exit_code:
            result = self.governor.in_present_mode(self.open(number), result)
        status.conclude(result)
        self.published = Published(result)

    def review(self, page: PullPage, options: Options, conversation: Conversation | None = None) -> None:
        """Sets the status to pending, reviews and publishes. Pass `conversation` if it has just been read."""
        self._page, self._status = page, self._status_of(page)
        self._status.begin()
        conversation = conversation or read_for_review(page)
        self._review_from_stored(page, conversation, options)
        self.publish(page, conversation)
        if not self.superseded and self.governor.is_relabelled(page):
            # The label's own run may have finished first, and this one has just written over it.
            self.review(self.open(page.pull.number), replace(options, rediscover=False, dispute=None))

    def review_again(
        self, page: PullPage, state: PullState, conversation: Conversation, dispute: DisputeRequest | None = None
    ) -> None:
        """Carries on with whatever a command had added, so that nothing is read again and the panel does not shrink."""
        options = replace(self.options, dispute=dispute)
        self.review(page, _same_panel(options, state.result) if state.reviewed else options, conversation)

    def lessons_in_force(self, conversation: Conversation, state: PullState) -> LessonsInForce:
        """The repository's lessons. A refusal to show them is reported only where one has closed a finding."""
        expected = any(claim.tracking.by_lesson for finding in state.findings.values() for claim in finding.members)
        self.known_lessons = self.known_lessons or LessonStore(self.client, conversation.is_me).read(expected=expected)
        return self.known_lessons

    def record_command(self, state: PullState, record: dict[str, str]) -> None:
        """What this run publishes will also store that the command was carried out."""
        self._contribute(start=state, handled=record)

    def publish(self, page: PullPage, conversation: Conversation) -> None:
        """Decides the gate and writes it. With no review in this run, the stored result is decided again."""
        status, sha = self._status or self._status_of(page), page.pull.head.sha
        until = self.inputs.allow_degraded_until
        recheck = partial(self._recheck, page, status)
        stamp = partial(self.stamp, page)
        publisher = Publisher(page, status, self.clock, self.mask, self.runner.blob_url(sha), until, recheck, stamp)
        try:
            self.published = publisher.publish(conversation, self._contribution)
        except Superseded as moved:
            self.runner.log(str(moved))
            self.superseded = True
            self.spending.record(page)
            if status.touched:
                # The mode was that of the base branch, and says nothing of a new one.
                same_base = (self.client.latest_pull or page.pull).base.ref == page.pull.base.ref
                result = failed(str(moved), sha, None)
                self.published = Published(self._with_known_mode(result) if same_base else result)
                status.conclude(self.published.result)
        finally:
            self._status = status if status.touched else None
        if self.published and status.forbidden:
            why = FROM_FORK if page.pull.from_fork else READ_ONLY
            self.published = replace(self.published, notices=(why, *self._contribution.notices))
        elif self.published and status.why_held_back:
            self.published = replace(self.published, notices=(status.why_held_back, *self.published.notices))

    def stamp(self, page: PullPage, result: Result, stored: Result | None, conversation: Conversation) -> Result:
        """The result with this job's mode and rules, and with all that the pull request has cost."""
        return self.spending.with_total(self.governor.governed(page, result), stored, conversation)

    def give_up(self, error: BaseException) -> None:
        """Publishes the failure. The status comes first, since nothing after that is sure to happen."""
        if self._status is None:
            return
        if isinstance(error, RunInterrupted):
            self.client.hurry()
        reason = reason_for(error, self.mask)
        result = failed(reason, self._status.sha, self._contribution.result or self._contribution.start.result)
        self.published = Published(self._with_known_mode(result))
        self._status.conclude(self.published.result)
        if self._page:
            self._contribute(failure=reason)
            self.publish(self._page, self._conversation or self._page.read())

    def _with_known_mode(self, failure: Result) -> Result:
        """A failure is observed only if this run got as far as reading that it is."""
        return failure.governed(self.governor.terms.governance) if self.governor.terms else failure

    def _status_of(self, page: PullPage) -> Status:
        name, url = self.inputs.status_name, self.runner.run_url
        return Status(self.client, page.pull.head.sha, name, url, partial(held_back, page))

    def _review_from_stored(self, page: PullPage, conversation: Conversation, options: Options) -> Result:
        self._conversation = conversation
        self._add_notices(lost_state_notice(conversation))
        self._contribute(start=restore_state(conversation))
        return self._run_pipeline(page, conversation, self._contribution.start, options)

    def _recheck(
        self, page: PullPage, status: Status, conversation: Conversation, state: PullState, merged: Result
    ) -> Contribution:
        """Checks the findings that another run has stored against this head, within this run's limits."""
        self.runner.log("another run has stored findings meanwhile; checking them against this head")
        if not status.touched:
            self._page = page
            status.begin()
        earlier = self._contribution.result
        self._contribute(start=state, result=merged)
        result = self._run_pipeline(page, conversation, state.but(result=merged), _same_panel(self.options, merged))
        if earlier:
            self._contribute(result=result.but(plan=earlier.plan, usage=earlier.usage + result.usage))
        return self._contribution

    def _run_pipeline(self, page: PullPage, conversation: Conversation, start: PullState, options: Options) -> Result:
        """Reviews the head, carrying on from `start`, and keeps the result for `publish`."""
        # Commands that only decide again never load git, the analyzers or the model clients.
        from reviewer.action.review import run_review

        if self._bad_inputs:
            raise UsageError(self._bad_inputs)
        taught = self.lessons_in_force(conversation, start)
        found = run_review(self, page, conversation, start, taught.lessons, options)
        self._contribute(result=found.result, terms=found.terms)
        self._add_notices(*taught.notices, *found.notices)
        return found.result

    def _contribute(self, **changes: Any) -> None:
        self._contribution = replace(self._contribution, **changes)

    def _add_notices(self, *notices: str) -> None:
        self._contribute(notices=tuple(dict.fromkeys(filter(None, (*self._contribution.notices, *notices)))))


def _same_panel(options: Options, last: Result | None) -> Options:
    """With at least the tier and roles of the last review, and its strategy."""
    if last is None:
        return options
    roles, strategy = last.auto_selection.selected, last.receipt.strategy
    return replace(options, strategy=strategy, least_tier=last.risk_tier, extra_roles=roles)
