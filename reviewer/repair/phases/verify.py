"""Phase 08: the full tests on a clean worktree, then a model's verification that the finding is gone."""

from reviewer.consensus.locator import Locator
from reviewer.domain.findings import Finding, awaits_verification
from reviewer.domain.result import Result
from reviewer.repair.phases.review import PANEL, described
from reviewer.repair.records import Record
from reviewer.repair.run import TaskRun
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import first_names
from reviewer.repair.tasks import for_verification


def validate(job: TaskRun, round: int) -> None:
    run, records, store = job.run, job.run.records, job.run.store
    commit, tree = run.worktree.commit, run.worktree.tree
    run.begin(Record.FINAL, f"{job.task.name}, round {round}")
    stat = store.stat(commit, tree)
    records.say("`git diff --stat`")
    records.block(stat)
    for line in stat.split("\n"):
        run.progress(line)
    try:
        trial = run.suite.demand_green(tree)
    except Rejected as why:
        raise Stop(f"what passed before does not pass again, as {why}; look for a flaky test") from None
    changed = store.changed(commit, tree)
    if rewritten := [path for path in trial.altered if path in changed]:
        raise Stop(
            f"the commands rewrite {first_names(rewritten)}, so what was tested is not the repair; make them only check"
        )
    if complaint := store.check(commit, tree):
        records.block(complaint)
        raise Stop("`git diff --check` finds whitespace errors or conflict markers")
    records.say("`git diff --check` finds nothing.")
    records.say("The status of the changed files, by `git diff --name-status`:")
    records.block(store.git.text("diff", "--name-status", commit, tree))


def verify(job: TaskRun, reviewed: Result) -> Finding | None:
    """The first of the task's findings that is still open, as it stands now."""
    run, findings = job.run, job.task.findings
    if findings and not run.has_model:
        run.records.say("No model verified the finding: the tests are the only evidence.")
    checklist = tuple(for_verification(each, Locator(run.concealed(run.work()))) for each in findings if run.has_model)
    if not checklist and reviewed.receipt.head_sha == run.worktree.tree:
        return None
    # What phase 05 read is not read again, but all of it is new to the checklist.
    result = run.models.review(job.work(), PANEL, previous=reviewed.but(findings=checklist))
    ours = [each for each in result.findings if each.id in {finding.id for finding in checklist}]
    run.records.items("Verification of the frozen checklist", described(ours))
    if len(ours) < len(checklist) or any(map(awaits_verification, ours)):
        raise Stop(
            " ".join(["the verification gave no verdict, or quoted no real fix.", *result.receipt.notes]).rstrip(".")
        )
    if blockers := [each for each in result.findings if each.blocking and each not in ours]:
        run.records.items("New since the review", described(blockers))
        raise Stop(f"the repair brings a blocking finding ({blockers[0].title}); it needs a human review")
    # A challenger's doubt about the finding says nothing of the repair.
    return next((each for each in ours if each.status != "resolved"), None)
