"""One run of the Action: what it does for each kind of arrival, and how it ends when that fails."""

from dataclasses import replace

from reviewer.action.commands import replies
from reviewer.action.commands.issued import IssuedCommand, objection, order_in, standing_orders
from reviewer.action.commands.parse import Dismiss, Fix, Help, Override, Reclassify, Review
from reviewer.action.events import Arrival, BotReviewed, Changed, Commented, Queued
from reviewer.action.inputs import Inputs
from reviewer.action.publish.publisher import Contribution, Published, Publisher
from reviewer.action.publish.status import Status
from reviewer.action.queue import inherited
from reviewer.action.runner import Runner
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import Markers
from reviewer.action.state.memory import loss, recall
from reviewer.action.state.model import PullState
from reviewer.action.state.page import PullPage, Superseded
from reviewer.domain.errors import UsageError
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.github.api import Api, is_token
from reviewer.github.client import Client
from reviewer.github.clock import Clock
from reviewer.privacy.masking import Masker
from reviewer.verdict.gate import failed

READ_ONLY = (
    "This run's token cannot set the status, as on a pull request from a fork. "
    "A maintainer's `/reviewer review` comment completes the review. Elsewhere, give the job `statuses: write`."
)


class ActionRun:
    def __init__(self, runner: Runner, clock: Clock) -> None:
        self.inputs, self._bad_inputs = Inputs.read(runner.environ, runner.workspace, clock.now())
        if not is_token(self.inputs.token):
            raise UsageError("github_token is empty or not a token; leave the input out to use the job's own")
        self.mask = Masker(self.inputs.secrets)
        self.published: Published | None = None
        """What the job should show: the latest result, whether or not it reached the pull request."""
        self.status: Status | None = None
        """Set once this run answers for a commit's status."""
        self.superseded = False
        self._runner, self._clock, self._markers = runner, clock, Markers(self.inputs.status_name)
        api = Api(runner.api_url, runner.graphql_url, self.inputs.token, clock)
        self._client = Client(api, runner.require("GITHUB_REPOSITORY"))
        self._page: PullPage | None = None
        self._talk: Conversation | None = None
        self._ours = Contribution(PullState())

    def perform(self, arrival: Arrival) -> None:
        match arrival:
            case Changed():
                self._changed(arrival)
            case _ if self.inputs.dry_run:
                self._runner.log("a dry run answers no command and no merge group")
            case Commented():
                self._commented(arrival)
            case BotReviewed():
                self._bot_reviewed(arrival)
            case Queued():
                self._queued(arrival)

    def give_up(self, reason: str, *, hurry: bool) -> None:
        """Concludes the status first, since nothing after that is sure to happen."""
        if self.status is None:
            return
        if hurry:
            self._client.api.hurry()
        self.published = Published(failed(reason, self.status.sha, self._ours.result or self._ours.start.result))
        self.status.conclude(self.published.result)
        if self._page:
            self._ours = replace(self._ours, failure=reason)
            self._publish(self._page, self._talk or self._page.read())

    def _changed(self, arrival: Changed) -> None:
        # If GitHub cannot even be asked about the pull request, the event's head still gets its error.
        self.status = self._status_of(arrival.head_sha) if arrival.head_sha and not self.inputs.dry_run else None
        page = self._open(arrival.number)
        self.status, pull = None, page.pull
        if pull.state != "open":
            self._runner.log("the pull request is closed, so nothing was reviewed")
        elif arrival.head_sha not in ("", pull.head.sha):
            self._runner.log(f"superseded by {pull.head.sha[:7]}, which gets a review of its own")
        elif pull.draft:
            self._runner.log("the pull request is a draft; it gets its review and status once it is marked ready")
        elif self.inputs.dry_run:
            self._plan(page)
        else:
            self._begin(page)
            self._review(page, page.read(), self.inputs.options(self._runner.workspace))

    def _commented(self, arrival: Commented) -> None:
        page = self._open(arrival.number)
        talk = page.read()
        ledger = recall(talk)
        order = order_in(arrival.comment, talk, ledger)
        if order is None or page.pull.state != "open" or not _still_stands(order, talk, ledger):
            self._runner.log("the comment holds no command that is still to be answered")
        elif why := objection(order, self._client.permission(order.by), page.pull, ledger):
            self._runner.log(f"refused: {why}")
            replies.refuse(page, talk, order, why)
        elif isinstance(order.command, Help):
            replies.explain(page, talk, order)
        else:
            replies.acknowledge(page, order)
            self._obey(page, talk, ledger, order)

    def _obey(self, page: PullPage, talk: Conversation, ledger: PullState, order: IssuedCommand) -> None:
        self._ours = Contribution(ledger, handled=order.record)
        match order.command:
            case Review() as asked:
                options = self.inputs.options(self._runner.workspace)
                self._begin(page)
                # Running the same job again finishes the work; it does not buy another discovery.
                self._review(page, talk, replace(asked.widen(options), rediscover=order.key not in ledger.handled))
            case Fix():
                self._runner.output(command="fix")
            case Override() | Dismiss() | Reclassify() if ledger.is_current(page.pull) and not page.pull.draft:
                # No pending: until this writes a status, the one that stands is still an earned one.
                self._publish(page, talk)
            case _:
                self._runner.log("the command takes effect with the next review")

    def _bot_reviewed(self, arrival: BotReviewed) -> None:
        from reviewer.triage.bots.known import author, named

        page = self._open(arrival.number)
        talk, pull, bot = page.read(), page.pull, author(arrival.author.login, arrival.author.type)
        ledger = recall(talk)
        if pull.state != "open" or pull.draft or bot is None or bot not in map(named, ledger.triage.bots):
            self._runner.log("no review here listens to this bot")
        elif pull.from_fork or not (ledger.result and ledger.reviewed and ledger.is_current(pull)):
            # A fork's run has no keys, and a review that is under way listens again before it posts.
            self._runner.log("this bot's review joins the next review")
        else:
            self._begin(page)
            self._review(page, talk, _as_before(self.inputs.options(self._runner.workspace), ledger.result))

    def _queued(self, arrival: Queued) -> None:
        self.status = self._status_of(arrival.group_sha)
        result = inherited(self._client, arrival.number, arrival.group_sha, self._markers)
        self.status.conclude(result)
        self.published = Published(result)

    def _open(self, number: int) -> PullPage:
        return PullPage(self._client, self._client.pull(number), self._markers)

    def _status_of(self, sha: str) -> Status:
        return Status(self._client, sha, self.inputs.status_name, self._runner.run_url)

    def _begin(self, page: PullPage) -> None:
        self.status, self._page = self._status_of(page.pull.head.sha), page
        self.status.begin()

    def _plan(self, page: PullPage) -> None:
        self._examine(page, page.read(), self.inputs.options(self._runner.workspace))
        self.published = Published(self._ours.result) if self._ours.result else None

    def _review(self, page: PullPage, talk: Conversation, options: Options) -> None:
        self._examine(page, talk, options)
        self._publish(page, talk)

    def _examine(self, page: PullPage, talk: Conversation, options: Options) -> None:
        # Commands that only decide again never load git, the analyzers or the model clients.
        from reviewer.action.reviewing import review

        start = recall(talk)
        self._talk, self._ours = talk, replace(self._ours, start=start, notices=tuple(filter(None, [loss(talk)])))
        if self._bad_inputs:
            raise UsageError(self._bad_inputs)
        result, terms, notices = review(page, self._runner, self.inputs, options, start, self._clock)
        self._ours = replace(self._ours, result=result, terms=terms, notices=(*self._ours.notices, *notices))

    def _publish(self, page: PullPage, talk: Conversation) -> None:
        status, sha = self.status or self._status_of(page.pull.head.sha), page.pull.head.sha
        until = self.inputs.allow_degraded_until
        publisher = Publisher(page, status, self._clock, self.mask, self._runner.blob_url(sha), until)
        try:
            self.published = publisher.publish(talk, self._ours)
        except Superseded as moved:
            self._runner.log(str(moved))
            self.superseded = True
            if status.touched:
                self.published = Published(failed(str(moved), sha, None))
                status.conclude(self.published.result)
        finally:
            self.status = status if status.touched else None
        if self.published and status.forbidden:
            self.published = replace(self.published, notices=(READ_ONLY, *self._ours.notices))


def _as_before(options: Options, last: Result) -> Options:
    """With whatever a command had added, so that nothing is read again and the panel does not shrink."""
    roles = last.auto_selection.selected
    return replace(options, strategy=last.receipt.strategy, least_tier=last.risk_tier, extra_roles=roles)


def _still_stands(order: IssuedCommand, talk: Conversation, ledger: PullState) -> bool:
    """The event holds the comment as it was written; it may have been refused, edited or deleted since."""
    listed = standing_orders(talk, ledger.but(handled=ledger.handled | order.record))
    if isinstance(order.command, Override | Dismiss | Reclassify):
        return any(each.key == order.key for each in listed)
    return order.key not in talk.answers("refused")
