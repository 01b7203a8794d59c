"""A pull request's repair: choose the findings → repair → push → review the new head → merge."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from reviewer.action.commands.issued import WRITERS
from reviewer.action.state.memory import recall
from reviewer.config.model import Config
from reviewer.domain.errors import UsageError
from reviewer.domain.result import Result
from reviewer.github.clock import Clock
from reviewer.repair.delivery import Conclusion, conclude
from reviewer.repair.launch import Launcher
from reviewer.repair.local import finish, nothing_in, review_for_tasks
from reviewer.repair.pipeline import repair
from reviewer.repair.pull.merging import merge
from reviewer.repair.pull.remote import TRAILER, RemotePull, Rounds, await_bots, report, review_head
from reviewer.repair.request import PullOptions
from reviewer.repair.run import RepairRun
from reviewer.repair.stops import Stop
from reviewer.repair.tasks import RepairOutcome, Task, is_high, tasks_from
from reviewer.triage.safeguards import open_to_unasked_repair


def fix_pull(launcher: Launcher, options: PullOptions) -> Conclusion:
    if options.push and not launcher.pool.providers:
        raise UsageError("--push has the new head reviewed, which needs a model; set a vendor's key or give --models")
    remote = RemotePull.open(options, os.environ, Clock())
    pull = remote.pull
    if pull.from_fork:
        raise Stop("a repair runs the project's code, so it is only for branches of this repository, not for forks")
    if pull.state != "open" or (pull.draft and options.push):
        raise Stop(f"the pull request is {'a draft' if pull.state == 'open' else 'closed'}, so it is not repaired")

    comparison, talk = remote.client.compare(remote.base_sha, pull.head.sha), remote.conversation()
    ledger, rounds = recall(talk), Rounds.of(comparison.messages, talk)
    stored = ledger.result if ledger.is_current(pull) and ledger.reviewed else None
    remote.fetch(launcher.store, remote.base_sha, pull.head.sha)
    found = tasks_from(stored.findings) if stored else []
    if options.automatic:
        found, why_not = _unasked(remote, launcher.config(remote.base_sha), stored, rounds, options)
        if why_not:
            return Conclusion([f"No repair starts unasked: {why_not}."])
    if stored and not found:
        return nothing_in(stored)

    request = f"repair the FIX findings of pull request {pull.number}."
    with launcher.start(remote.base_sha, pull.head.sha, request) as run:
        tasks = found or partial(review_for_tasks, run, comparison.merge_base_commit.sha)
        return (
            _push(run, tasks, remote, options, rounds.pushed) if options.push else finish(launcher, run, tasks, "fix")
        )


def _unasked(
    remote: RemotePull, config: Config, stored: Result | None, rounds: Rounds, options: PullOptions
) -> tuple[list[Task], str]:
    """The tasks, or why there are none."""
    if not config.repair.automatic:
        return [], "repair.automatic is off"
    if config.triage.mode == "collect":
        return [], "triage is in collection mode"
    if remote.pull.head.sha in rounds.tried or rounds.pushed >= options.max_rounds:
        return [], "this head has been tried, or the rounds are used up"
    final = open_to_unasked_repair(stored, config.triage, remote.clock.now()) if stored else ()
    if not any(map(is_high, final)):
        return [], "this head has no high finding whose class is final"
    # Dependabot pushes to this repository too, and nobody has vouched for the code that it brings.
    if remote.client.permission(remote.pull.user.login) not in WRITERS:
        return [], "the pull request's author has no write access"
    return tasks_from(final), ""


def _push(
    run: RepairRun,
    tasks: Sequence[Task] | Callable[[], Sequence[Task]],
    remote: RemotePull,
    options: PullOptions,
    pushed: int,
) -> Conclusion:
    try:
        if pushed >= options.max_rounds:
            raise Stop(f"{pushed} repairs have been pushed to this pull request already; it needs a human review")
        outcomes = repair(run, tasks, trailers=[f"{TRAILER}: {pushed + 1}"])
        lines, shortfall = ["Nothing was pushed."], ""
        if run.worktree.commit != run.start:
            remote.push(run.store, run.worktree.commit)
            pushed += 1
            lines, shortfall = _follow_up(run.worktree.commit, outcomes, remote, options)
    except Stop as stop:
        report(remote, pushed, [run.records.mask(f"Stopped: {stop}.")])
        raise
    conclusion = conclude(run, outcomes, lines, shortfall)
    report(remote, pushed, [*conclusion.lines, *filter(None, [conclusion.shortfall])])
    return conclusion


def _follow_up(
    head: str, outcomes: Sequence[RepairOutcome], remote: RemotePull, options: PullOptions
) -> tuple[list[str], str]:
    """What there is to say, and why that is no success."""
    repaired = [each.task.finding for each in outcomes if each.is_repaired and each.task.finding]
    lines, result = [], review_head(remote, options, head)
    bots = {claim.role for finding in repaired for claim in finding.members if claim.source == "bot"}
    if bots and options.wait_minutes and result.receipt.gate_status != "degraded":
        silent = await_bots(remote, bots, head, options.wait_minutes)
        lines += [f"{bot} gave no new review within {options.wait_minutes:g} minutes." for bot in silent]
        result = review_head(remote, options, head)
    gate = result.receipt.gate_status
    lines.insert(0, f"Pushed {head[:7]}, whose gate is {gate}.")
    if result.exit_code:
        return lines, f"the new head's gate is {gate}: {result.next_step}"
    if still_open := {each.id for each in repaired} & {each.id for each in result.findings if each.is_open}:
        return lines, f"the new head's review holds {', '.join(sorted(still_open))} open; it needs a human review"
    if options.merge_method is None or not all(each.is_repaired for each in outcomes):
        return lines, ""
    if why := merge(remote, result, options.merge_method, options.wait_minutes):
        return lines, f"not merged: {why}"
    return [*lines, f"Merged {head[:7]}."], ""
