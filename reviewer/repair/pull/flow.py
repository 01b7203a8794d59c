"""A pull request's repair: choose the findings → repair → push → review the new head → again → merge."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from reviewer.action.commands.issued import WRITERS
from reviewer.action.governor import Governor
from reviewer.action.spending import JobSpending
from reviewer.action.state.lessons import LessonStore
from reviewer.action.state.memory import restore_state
from reviewer.config.model import Config
from reviewer.domain.errors import UsageError
from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted
from reviewer.domain.result import Result
from reviewer.github.clock import Clock
from reviewer.repair.delivery import Conclusion, conclude, left_open
from reviewer.repair.launch import Launcher
from reviewer.repair.local import finish, nothing_to_repair, review_and_select
from reviewer.repair.pipeline import repair
from reviewer.repair.pull.merging import merge
from reviewer.repair.pull.remote import TRAILER, RemotePull, Rounds, await_bots, report, review_head
from reviewer.repair.request import PullOptions
from reviewer.repair.run import RepairRun
from reviewer.repair.stops import Stop
from reviewer.repair.suite import first_names
from reviewer.repair.tasks import RepairOutcome, Selection, Task, select
from reviewer.triage.safeguards import automatically_repairable


def fix_pull(launcher: Launcher, options: PullOptions, ids: Sequence[str]) -> Conclusion:
    if options.push and not launcher.pool.providers:
        raise UsageError("--push has the new head reviewed, which needs a model; set a vendor's key or give --models")
    remote = RemotePull.open(options, os.environ, Clock())
    pull = remote.pull
    if options.automatic and (pull.from_fork or pull.draft or pull.state != "open"):
        return Conclusion(["No automatic repair: the pull request is closed, a draft or from a fork."])
    if pull.from_fork:
        raise Stop("a repair runs the project's code, so it is only for branches of this repository, not for forks")
    if pull.state != "open" or (pull.draft and options.push):
        raise Stop(f"the pull request is {'a draft' if pull.state == 'open' else 'closed'}, so it is not repaired")

    comparison, conversation = remote.client.compare(remote.base_sha, pull.head.sha), remote.conversation()
    state, rounds = restore_state(conversation), Rounds.of(comparison.messages, conversation)
    stored = state.result if state.is_current(pull) and state.reviewed else None
    # The repair reviews its own push and sets the status, so it must not do so under looser rules.
    policy = Governor(remote.inputs, remote.runner).policy
    if state.result and (required := state.result.receipt.governance.policy) and required != (policy and policy.name):
        raise UsageError(
            f"this pull request is reviewed under the policy {required}; give the repair that same text in "
            "REVIEWER_POLICY, or comment `/reviewer review` if the policy has changed"
        )
    remote.fetch(launcher.store, remote.base_sha, pull.head.sha)
    selection = select(stored.findings, ids) if stored else None
    if options.automatic:
        config = launcher.config(remote.base_sha)
        selection = select(automatically_repairable(stored, config.triage, remote.clock.now()) if stored else ())
        if why_not := _why_not_automatic(remote, config, selection, rounds, options):
            return Conclusion([f"No automatic repair: {why_not}."])
    if stored and selection and not selection.tasks:
        return nothing_to_repair(stored, selection)

    before, purpose = comparison.merge_base_commit.sha, f"repair the findings of pull request {pull.number}."
    with launcher.start(remote.base_sha, before, pull.head.sha, purpose) as run:
        taught = LessonStore(remote.client, conversation.is_me).read()
        run.lessons = taught.lessons
        for notice in taught.notices:
            run.tell(notice)
        if options.push:
            return PushLoop(run, remote, options, ids, rounds.pushed, JobSpending(run.tell)).conclude(selection)
        return finish(launcher, run, selection or review_and_select(run, ids), "fix")


def _why_not_automatic(
    remote: RemotePull, config: Config, selection: Selection, rounds: Rounds, options: PullOptions
) -> str:
    if not config.repair.automatic:
        return "repair.automatic is off"
    if config.triage.mode == "collect":
        return "triage is in collection mode"
    if remote.pull.head.sha in rounds.tried or rounds.pushed >= options.max_rounds:
        return "this head has been tried, or the rounds are used up"
    if not selection.tasks:
        return "this head has no high FIX finding, and no medium one whose class is final"
    # Dependabot pushes to this repository too, and nobody has vouched for the code that it brings.
    if remote.client.permission(remote.pull.user.login) not in WRITERS:
        return "the pull request's author has no write access"
    return ""


@dataclass
class PushLoop:
    """Repairs, pushes and reviews, until nothing is left to repair or the rounds are used up."""

    run: RepairRun
    remote: RemotePull
    """At the last head on which a repair was tried."""
    options: PullOptions
    ids: Sequence[str]
    pushed: int
    """Over all runs."""
    spending: JobSpending
    outcomes: list[RepairOutcome] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    bot_objection: str = ""
    """Why another bot's review of the last head, or its silence, does not allow a merge."""

    def conclude(self, selection: Selection | None) -> Conclusion:
        """Runs the loop, and tells the pull request how it went. With no `selection`, a review finds the work."""
        try:
            self._require_a_round_left(selection.tasks if selection else ())
            self._keep_within_the_cap()
            selection = selection or review_and_select(self.run, self.ids)
            result, selection = self._repair_in_rounds(selection)
            shortfall = self._judge(result) if result else left_open(self.outcomes) or selection.shortfall
        except Stop as stop:
            said = [*map(str, self.outcomes), *self.lines, f"Stopped: {stop}."]
            report(self.remote, self.pushed, list(map(self.run.records.mask, said)))
            raise
        finally:
            self.spending.record(self.remote.page)
        lines = [*(self.lines or ["Nothing was pushed."]), *selection.lines]
        conclusion = conclude(self.run, self.outcomes, lines, shortfall)
        report(self.remote, self.pushed, [*conclusion.lines, *filter(None, [conclusion.shortfall])])
        return conclusion

    def _repair_in_rounds(self, selection: Selection) -> tuple[Result | None, Selection]:
        """The review of the last head that was pushed, and the last choice of findings."""
        run, result, unwanted = self.run, None, {finding.id for finding in selection.passed_over}
        while True:
            self.outcomes += repair(run, selection.tasks, trailers=[f"{TRAILER}: {self.pushed + 1}"])
            if (head := run.worktree.commit) == run.start:
                return result, selection
            self.remote.push(run.store, head)
            self.pushed, run.start = self.pushed + 1, head
            self.spending.record(self.remote.page)
            result = self._review(head)
            self.lines.append(f"Pushed {head[:7]}, whose gate is {result.receipt.gate_status}.")
            run.tell(self.lines[-1])
            selection = self._next(result, unwanted)
            if not selection.tasks or result.receipt.gate_status == "degraded":
                return result, selection
            self._require_a_round_left(selection.tasks)
            self.remote = self.remote.at(head)
            self._keep_within_the_cap()

    def _keep_within_the_cap(self) -> None:
        """Leaves the repair no more than reviews and earlier repairs have left of `max_pull_request_cost`."""
        remote, conversation = self.remote, self.remote.conversation()
        cap = Governor(remote.inputs, remote.runner).terms_now(remote.page).config.max_pull_request_cost
        self.spending.limit(self.run.models.allowance, cap, restore_state(conversation).result, conversation)

    def _require_a_round_left(self, tasks: Sequence[Task]) -> None:
        if self.pushed >= self.options.max_rounds:
            still_open = f" for {first_names([task.name for task in tasks])}" if tasks else ""
            pushes = f"{counted(self.pushed, 'repair')} {'has' if self.pushed == 1 else 'have'} been pushed"
            raise Stop(f"{pushes} to this pull request, which is the limit; it needs a human review{still_open}")

    def _review(self, head: str) -> Result:
        """Reviews the pushed head, and again after the bots whose findings were repaired have had their say."""
        result = review_head(self.remote, head)
        # An earlier run's repair of a bot's finding needs that bot's word too.
        closed = [finding for finding in result.findings if finding.status == "resolved"]
        claims = (claim for finding in (*self._findings(repaired=True), *closed) for claim in finding.members)
        bots = {claim.role for claim in claims if claim.source == "bot"}
        self.bot_objection, minutes = "", self.options.wait_minutes
        if not bots or result.receipt.gate_status == "degraded" or not (minutes or self.options.merge_method):
            return result
        verdicts = await_bots(self.remote, bots, head, minutes)
        silent = [f"{bot} gave no new review within {minutes:g} minutes" for bot in sorted(bots - verdicts.keys())]
        self.lines += (f"{each}." for each in silent)
        result = review_head(self.remote, head) if verdicts else result
        open_claims = [claim for finding in result.findings if finding.is_open for claim in finding.members]
        objecting = {
            claim.role for claim in open_claims if claim.is_open and claim.source == "bot" and claim.severity != "low"
        }
        objecting |= {bot for bot, verdict in verdicts.items() if verdict == "CHANGES_REQUESTED"}
        reasons = [
            *(f"{each}; raise --wait-minutes" for each in silent),
            *(f"{bot} still objects" for bot in sorted(bots & objecting)),
        ]
        self.bot_objection = next(iter(reasons), "")
        return result

    def _next(self, result: Result, unwanted: set[str]) -> Selection:
        """What the new review leaves to do. A finding that could not be repaired is not tried again."""
        given_up = {finding.id for finding in self._findings(repaired=False)}
        findings = [finding for finding in result.findings if finding.is_open and finding.id not in given_up]
        if self.options.automatic:
            wanted = automatically_repairable(result, self.run.config.triage, self.remote.clock.now())
            return select([finding for finding in wanted if finding.id not in given_up])
        if not self.ids:
            return select(findings)
        # Beyond the findings that were named, only a blocker that the repair itself has brought.
        ids = [f.id for f in findings if f.id in self._repaired or (f.blocking and f.id not in unwanted)]
        return select(findings, ids) if ids else Selection((), findings)

    @property
    def _repaired(self) -> set[str]:
        return {finding.id for finding in self._findings(repaired=True)}

    def _findings(self, *, repaired: bool) -> list[Finding]:
        return [finding for each in self.outcomes if each.is_repaired == repaired for finding in each.task.findings]

    def _judge(self, result: Result) -> str:
        """Merges if that is wanted and allowed. Returns why the run is no success."""
        if result.exit_code:
            return f"the new head's gate is {result.receipt.gate_status}: {result.next_step}"
        if still_open := self._repaired & {finding.id for finding in result.findings if finding.is_open}:
            return f"the new head's review holds {', '.join(sorted(still_open))} open; it needs a human review"
        if (left := left_open(self.outcomes)) or self.options.merge_method is None:
            return left
        if why := self.bot_objection or merge(
            self.remote, result, self.options.merge_method, self.options.wait_minutes
        ):
            return f"not merged: {why}"
        self.lines.append(f"Merged {result.receipt.head_sha[:7]}.")
        return ""
