"""Repairs of the repository where the command is run.

They start from a commit. Uncommitted changes stay where they are and take no part, unless they are asked for.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from reviewer.change import revisions
from reviewer.change.local import local_source
from reviewer.change.snapshot import snapshot
from reviewer.domain.errors import UsageError
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.repair.delivery import Conclusion, conclude, deliver
from reviewer.repair.launch import Launcher
from reviewer.repair.pipeline import repair
from reviewer.repair.records import Record
from reviewer.repair.run import RepairRun, complete
from reviewer.repair.stops import Stop
from reviewer.repair.tasks import Task, tasks_from
from reviewer.report.escaping import one_line, shorten

NOTHING_TO_FIX = "No open finding is classed FIX, so there is nothing to repair."
LEFT_OUT = "Uncommitted changes take no part in this repair; commit them, or give --uncommitted."
LONGEST_REQUIREMENT = 20_000


def build(launcher: Launcher, requirement: str, *, uncommitted: bool) -> Conclusion:
    if not 0 < len(requirement.strip()) <= LONGEST_REQUIREMENT:
        raise UsageError(f"state the requirement in 1 to {LONGEST_REQUIREMENT:,} characters")
    start, notes = _start(launcher, uncommitted)
    task = Task(shorten(one_line(requirement), 200), requirement.strip())
    with launcher.start(revisions.default_span(launcher.user, required=False).base, start, task.title, notes) as run:
        return finish(launcher, run, [task], "tdd")


def fix_result(launcher: Launcher, result: Result, *, uncommitted: bool) -> Conclusion:
    if not (tasks := tasks_from(result.findings)):
        return nothing_in(result)
    start, notes = _start(launcher, uncommitted)
    base = revisions.find_commit(launcher.user, result.receipt.base_sha) if result.receipt.base_sha else ""
    base = base or revisions.default_span(launcher.user, required=False).base
    with launcher.start(base, start, "repair the FIX findings of a result file.", notes) as run:
        return finish(launcher, run, tasks, "fix")


def fix_reviewed(launcher: Launcher, targets: Sequence[str], *, uncommitted: bool) -> Conclusion:
    start, notes = _start(launcher, uncommitted)
    with local_source(Path.cwd(), targets) as source:
        span, paths = source.history, source.paths
    if span.head_sha != revisions.find_commit(launcher.user, "HEAD"):
        start, notes = span.head_sha, []
    with launcher.start(
        span.base_sha or start, start, "review the change, then repair its FIX findings.", notes
    ) as run:
        before = span.merge_base_sha or launcher.store.git.text("mktree")
        if notes == [LEFT_OUT] and before == start and not paths:
            return finish(launcher, run, _nothing_committed, "fix")
        return finish(launcher, run, partial(review_for_tasks, run, before, paths), "fix")


def review_for_tasks(run: RepairRun, before: str, paths: Sequence[str] = ()) -> list[Task]:
    run.begin(Record.INTAKE, "The review that finds the work")
    with run.store.source(run.base, before, run.start) as source:
        result = run.models.survey(replace(source, paths=paths), Options())
    run.records.items("What the review lacks", result.receipt.degraded_reasons)
    # What an incomplete review found is worth repairing, but its silence means nothing.
    return tasks_from(result.findings) or tasks_from(complete(result).findings)


def nothing_in(result: Result) -> Conclusion:
    """An incomplete review with no findings does not show that there is nothing to repair."""
    reasons = result.receipt.degraded_reasons
    return Conclusion([NOTHING_TO_FIX], f"that review is incomplete: {reasons[0]}" if reasons else "")


def _nothing_committed() -> list[Task]:
    raise Stop("the whole change is uncommitted; commit it, or give --uncommitted")


def _start(launcher: Launcher, uncommitted: bool) -> tuple[str, list[str]]:
    user, store = launcher.user, launcher.store
    if not (head := revisions.find_commit(user, "HEAD")):
        raise UsageError("this repository has no commit yet; commit the project first")
    if (tree := snapshot(user, store.git, staged=False)) == store.tree_of(head):
        return head, []
    if not uncommitted:
        return head, [LEFT_OUT]
    commit = store.commit(tree, head, "chore: uncommitted changes from before the repair\n")
    return commit, [f"The uncommitted changes are taken in as commit {commit[:7]}."]


def finish(
    launcher: Launcher, run: RepairRun, tasks: Sequence[Task] | Callable[[], Sequence[Task]], kind: str
) -> Conclusion:
    outcomes = repair(run, tasks)
    repaired = run.worktree.commit != run.start
    return conclude(
        run, outcomes, [deliver(run, launcher.user, kind)] if repaired else [] if outcomes else [NOTHING_TO_FIX]
    )
