"""08: the full tests and build on a clean worktree, `git diff --check`, the status and the changed files."""

from reviewer.repair.job import Job
from reviewer.repair.records import Record
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import named


def validate(job: Job, round: int) -> None:
    shop, records, store = job.shop, job.shop.records, job.shop.store
    commit, tree = shop.worktree.commit, shop.worktree.tree
    shop.begin(Record.FINAL, f"{job.task.name}, round {round}")
    stat = store.stat(commit, tree)
    records.say("`git diff --stat`")
    records.block(stat)
    for line in stat.split("\n"):
        shop.progress(line)
    try:
        trial = shop.suite.demand_green(tree)
    except Rejected as why:
        raise Stop(f"what passed before does not pass again, as {why}; look for a flaky test") from None
    changed = store.changed(commit, tree)
    if rewritten := [path for path in trial.altered if path in changed]:
        raise Stop(
            f"the commands rewrite {named(rewritten)}, so what was tested is not the repair; make them only check"
        )
    if complaint := store.check(commit, tree):
        records.block(complaint)
        raise Stop("`git diff --check` finds whitespace errors or conflict markers")
    records.say("`git diff --check` finds nothing.")
    records.say("The status of the changed files, by `git diff --name-status`:")
    records.block(store.git.text("diff", "--name-status", commit, tree))
