"""Repairs of the repository where the command is run.

They start from a commit. Uncommitted changes stay where they are and take no part, unless they are asked for.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reviewer.change import revisions
from reviewer.change.diff import Delta, deltas
from reviewer.change.local import local_source
from reviewer.change.snapshot import snapshot
from reviewer.domain.errors import UsageError
from reviewer.domain.options import Options
from reviewer.domain.paths import is_code
from reviewer.domain.result import Result
from reviewer.privacy.secret_files import holds_secrets, secret_values
from reviewer.repair.delivery import Conclusion, conclude, deliver, left_open
from reviewer.repair.launch import Launcher
from reviewer.repair.phases.prepare import run_baseline
from reviewer.repair.pipeline import repair
from reviewer.repair.records import DIRECTORY, OUTPUTS, Record
from reviewer.repair.run import RepairRun, require_complete
from reviewer.repair.stops import Stop
from reviewer.repair.suite import first_names
from reviewer.repair.tasks import Selection, Task, select
from reviewer.report.escaping import one_line, shorten

NOTHING_TO_FIX = "No open finding is classed FIX, so there is nothing to repair."
LEFT_OUT = "Uncommitted changes take no part in this repair; commit them, or give --uncommitted."
LONGEST_REQUIREMENT = 20_000
_RECORDS = frozenset(f"{DIRECTORY}/{name}" for name in OUTPUTS)


def build(launcher: Launcher, requirement: str) -> Conclusion:
    if not 0 < len(requirement.strip()) <= LONGEST_REQUIREMENT:
        raise UsageError(f"state the requirement in 1 to {LONGEST_REQUIREMENT:,} characters")
    start, notes = _start(launcher)
    task = Task(shorten(one_line(requirement), 200), requirement.strip())
    base = revisions.default_span(launcher.user, required=False).base
    with launcher.start(base, start, start, task.title, notes) as run:
        return finish(launcher, run, Selection([task]), "tdd")


def fix_result(launcher: Launcher, result: Result, ids: Sequence[str]) -> Conclusion:
    if not (selection := select(result.findings, ids)).tasks:
        return nothing_to_repair(result, selection)
    start, notes = _start(launcher)
    default, receipt = revisions.default_span(launcher.user, required=False), result.receipt
    base = (receipt.base_sha and revisions.find_commit(launcher.user, receipt.base_sha)) or default.base
    before = (
        receipt.merge_base_sha and revisions.find_commit(launcher.user, receipt.merge_base_sha)
    ) or default.merge_base
    with launcher.start(base, before, start, "repair the findings of a result file.", notes) as run:
        return finish(launcher, run, selection, "fix")


def fix_reviewed(launcher: Launcher, targets: Sequence[str], ids: Sequence[str], previous: Result | None) -> Conclusion:
    start, notes = _start(launcher)
    with local_source(Path.cwd(), targets) as source:
        span, paths = source.history, source.paths
    if span.head_sha != revisions.find_commit(launcher.user, "HEAD"):
        start, notes = span.head_sha, []
    before = span.merge_base_sha or launcher.store.git.text("mktree")
    with launcher.start(span.base_sha or start, before, start, "review the change, then repair it.", notes) as run:
        if notes and not launcher.request.uncommitted and before == start and not paths:
            raise Stop("the whole change is uncommitted; commit it, or give --uncommitted")
        return finish(launcher, run, review_and_select(run, ids, paths, previous), "fix")


def review_and_select(
    run: RepairRun, ids: Sequence[str], paths: Sequence[str] = (), previous: Result | None = None
) -> Selection:
    """Finds the work with a review, which is paid for only once the baseline holds."""
    run_baseline(run)
    run.begin(Record.INTAKE, "The review that finds the work")
    result = run.models.try_review(run.subject(replace(run.reviewed(), paths=paths)), Options(), previous)
    run.records.items("What the review lacks", result.receipt.degraded_reasons)
    selection = select(result.findings, ids)
    # What an incomplete review found is worth repairing, but its silence means nothing.
    if not selection.tasks:
        require_complete(result)
    if blockers := [f"{finding.id} {finding.title}" for finding in selection.passed_over if finding.blocking]:
        why = f"the review still blocks on {first_names(blockers)}; give --finding to repair that too"
        return replace(selection, shortfall=why)
    reasons = result.receipt.degraded_reasons
    return replace(selection, shortfall=f"the review is incomplete: {reasons[0]}" if reasons else "")


def nothing_to_repair(result: Result, selection: Selection) -> Conclusion:
    """The conclusion when no finding is selected. It is no success if the review was incomplete."""
    reasons = result.receipt.degraded_reasons
    return Conclusion([NOTHING_TO_FIX, *selection.lines], f"that review is incomplete: {reasons[0]}" if reasons else "")


def _start(launcher: Launcher) -> tuple[str, list[str]]:
    """The commit to start from, and a note if the checkout has uncommitted changes."""
    user, store = launcher.user, launcher.store
    if not (head := revisions.find_commit(user, "HEAD")):
        raise UsageError("this repository has no commit yet; commit the project first")
    tree = snapshot(user, store.git, staged=False)
    changed = [delta for delta in deltas(store.git, head, tree) if delta.path not in _RECORDS]
    if not changed:
        return head, []
    if not launcher.request.uncommitted:
        return head, [LEFT_OUT]
    private = _private(launcher, head, tree, changed)
    notes = [f"These may hold secrets, so their changes take no part: {first_names(private)}."] if private else []
    tree = store.grafted(tree, head, {*private, *_RECORDS}.__contains__, removing=True)
    if tree == store.tree_of(head):
        return head, notes
    commit = store.commit(tree, head, "chore: uncommitted changes from before the repair\n")
    added = [delta.path for delta in changed if delta.old is None and delta.path not in private]
    new = f", with these new files: {first_names(added)}" if added else ""
    return commit, [f"The uncommitted changes are taken in as commit {commit[:7]}{new}.", *notes]


def _private(launcher: Launcher, head: str, tree: str, changed: Sequence[Delta]) -> list[str]:
    """The uncommitted files that must not get into a commit. Code stays, since the repair may need it."""
    withheld = launcher.store.withheld(head, tree, launcher.config(head), on_disk=True)
    source = launcher.store.source(head, head, tree)

    def gains_secrets(delta: Delta) -> bool:
        old, new = source.base.read(delta.old_path) or "", source.head.read(delta.path) or ""
        return bool(secret_values(delta.path, new) - secret_values(delta.old_path, old))

    def is_private(delta: Delta) -> bool:
        if delta.path in withheld.paths or holds_secrets(delta.path) or holds_secrets(delta.old_path):
            return True
        return not is_code(delta.path) and ((delta.old is None and delta.path in withheld) or gains_secrets(delta))

    return sorted({path for delta in changed if is_private(delta) for path in (delta.old_path, delta.path)})


def finish(launcher: Launcher, run: RepairRun, selection: Selection, kind: str) -> Conclusion:
    """Repairs the tasks and delivers the branch."""
    outcomes = repair(run, selection.tasks)
    lines = [*([] if outcomes else [NOTHING_TO_FIX]), *selection.lines]
    if run.worktree.commit != run.start:
        lines.append(deliver(run, launcher.user, kind))
    return conclude(run, outcomes, lines, left_open(outcomes) or selection.shortfall)
