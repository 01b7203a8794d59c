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
from reviewer.repair.checklist import is_high, tasks_from
from reviewer.repair.conclusion import Conclusion, conclude
from reviewer.repair.job import Workshop
from reviewer.repair.local import finish, nothing_in, review_for_tasks
from reviewer.repair.order import Task
from reviewer.repair.outcome import RepairOutcome
from reviewer.repair.pipeline import repair
from reviewer.repair.pull.merging import merge
from reviewer.repair.pull.remote import Remote
from reviewer.repair.pull.rereview import await_bots, review_head
from reviewer.repair.pull.rounds import TRAILER, Rounds, report
from reviewer.repair.pull.wishes import Wishes
from reviewer.repair.site import Site
from reviewer.repair.stops import Stop
from reviewer.triage.safeguards import open_to_unasked_repair


def fix_pull(site: Site, wishes: Wishes) -> Conclusion:
    if wishes.push and not site.pool.providers:
        raise UsageError("--push has the new head reviewed, which needs a model; set a vendor's key or give --models")
    remote = Remote.open(wishes, os.environ, Clock())
    pull = remote.pull
    if pull.from_fork:
        raise Stop("a repair runs the project's code, so it is only for branches of this repository, not for forks")
    if pull.state != "open" or (pull.draft and wishes.push):
        raise Stop(f"the pull request is {'a draft' if pull.state == 'open' else 'closed'}, so it is not repaired")

    comparison, talk = remote.client.compare(pull), remote.conversation()
    ledger, rounds = recall(talk), Rounds.of(comparison.messages, talk)
    stored = ledger.result if ledger.is_current(pull) and ledger.reviewed else None
    remote.fetch(site.store, pull.base.sha, pull.head.sha)
    found = tasks_from(stored.findings) if stored else []
    if wishes.automatic:
        found, why_not = _unasked(remote, site.config(pull.base.sha), stored, rounds, wishes)
        if why_not:
            return Conclusion([f"No repair starts unasked: {why_not}."])
    if stored and not found:
        return nothing_in(stored)

    request = f"repair the FIX findings of pull request {pull.number}."
    with site.workshop(pull.base.sha, pull.head.sha, request) as shop:
        tasks = found or partial(review_for_tasks, shop, comparison.merge_base_commit.sha)
        return _push(shop, tasks, remote, wishes, rounds.pushed) if wishes.push else finish(site, shop, tasks, "fix")


def _unasked(
    remote: Remote, config: Config, stored: Result | None, rounds: Rounds, wishes: Wishes
) -> tuple[list[Task], str]:
    """The tasks, or why there are none."""
    if not config.repair.automatic:
        return [], "repair.automatic is off"
    if config.triage.mode == "collect":
        return [], "triage is in collection mode"
    if remote.pull.head.sha in rounds.tried or rounds.pushed >= wishes.max_rounds:
        return [], "this head has been tried, or the rounds are used up"
    final = open_to_unasked_repair(stored, config.triage, remote.clock.now()) if stored else ()
    if not any(map(is_high, final)):
        return [], "this head has no high finding whose class is final"
    # Dependabot pushes to this repository too, and nobody has vouched for the code that it brings.
    if remote.client.permission(remote.pull.user.login) not in WRITERS:
        return [], "the pull request's author has no write access"
    return tasks_from(final), ""


def _push(
    shop: Workshop, tasks: Sequence[Task] | Callable[[], Sequence[Task]], remote: Remote, wishes: Wishes, pushed: int
) -> Conclusion:
    try:
        if pushed >= wishes.max_rounds:
            raise Stop(f"{pushed} repairs have been pushed to this pull request already; it needs a human review")
        outcomes = repair(shop, tasks, trailers=[f"{TRAILER}: {pushed + 1}"])
        lines, shortfall = ["Nothing was pushed."], ""
        if shop.worktree.commit != shop.start:
            remote.push(shop.store, shop.worktree.commit)
            pushed += 1
            lines, shortfall = _follow_up(shop.worktree.commit, outcomes, remote, wishes)
    except Stop as stop:
        report(remote, pushed, [shop.records.mask(f"Stopped: {stop}.")])
        raise
    conclusion = conclude(shop, outcomes, lines, shortfall)
    report(remote, pushed, [*conclusion.lines, *filter(None, [conclusion.shortfall])])
    return conclusion


def _follow_up(head: str, outcomes: Sequence[RepairOutcome], remote: Remote, wishes: Wishes) -> tuple[list[str], str]:
    """What there is to say, and why that is no success."""
    repaired = [each.task.finding for each in outcomes if each.is_repaired and each.task.finding]
    lines, result = [], review_head(remote, wishes, head)
    bots = {claim.role for finding in repaired for claim in finding.members if claim.source == "bot"}
    if bots and wishes.wait_minutes and result.receipt.gate_status != "degraded":
        silent = await_bots(remote, bots, head, wishes.wait_minutes)
        lines += [f"{bot} gave no new review within {wishes.wait_minutes:g} minutes." for bot in silent]
        result = review_head(remote, wishes, head)
    gate = result.receipt.gate_status
    lines.insert(0, f"Pushed {head[:7]}, whose gate is {gate}.")
    if result.exit_code:
        return lines, f"the new head's gate is {gate}: {result.next_step}"
    if still_open := {each.id for each in repaired} & {each.id for each in result.findings if each.is_open}:
        return lines, f"the new head's review holds {', '.join(sorted(still_open))} open; it needs a human review"
    if wishes.merge_method is None or not all(each.is_repaired for each in outcomes):
        return lines, ""
    if why := merge(remote, result, wishes.merge_method, wishes.wait_minutes):
        return lines, f"not merged: {why}"
    return [*lines, f"Merged {head[:7]}."], ""
