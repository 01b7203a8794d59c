"""04: the least change, to source files only. The new tests pass, then the related ones, then all."""

from reviewer.domain.paths import is_code, is_test
from reviewer.repair.attempts import Proposal, attempt
from reviewer.repair.job import Job
from reviewer.repair.order import ATTEMPTS
from reviewer.repair.phases.red import NewTests
from reviewer.repair.records import Record
from reviewer.repair.scope import is_runnable
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import rejection


def implement(job: Job, heading: str, evidence: dict[str, str], tests: NewTests | None = None) -> None:
    job.shop.begin(Record.GREEN, heading)
    if tests:
        job.shop.worktree.tree = tests.tree
        evidence = evidence | {"How the new tests fail": tests.failure}
    try:
        change_source(job, evidence, tests)
    except Rejected as last:
        raise Stop(f"GREEN was not reached: {last}") from None
    job.shop.records.say("GREEN: the new tests pass, and so do all the others." if tests else "The tests still pass.")


def change_source(job: Job, evidence: dict[str, str], tests: NewTests | None = None, times: int = ATTEMPTS) -> None:
    """Accepts the implementer's change if everything passes. Otherwise nothing of it is kept."""
    suite = job.shop.suite
    new_files = tests.files if tests else []
    related = [path for path in job.scope.tests if is_runnable(path) and path not in new_files]

    def judge(proposal: Proposal) -> None:
        # A finding in a document is excused from RED. The code beside it is not.
        if (code := next(filter(is_code, proposal.paths), "")) and not (tests or _is_about_code(job)):
            raise Rejected(f"{code} is code, which may not change without a failing test; mend {job.task.path} itself")
        for files in (new_files, related) if suite.can_select else ():
            if files and (trial := suite.run(proposal.tree, files)).problem:
                raise rejection(trial, trial.problem)
        accept(job, proposal.tree, tests)

    attempt(job, "implementer", evidence, judge, times)


def _is_about_code(job: Job) -> bool:
    """Also once a test has shown the task, as that of a finding in a settings file may."""
    worktree = job.shop.worktree
    return is_code(job.task.path) or any(map(is_test, job.shop.store.changed(worktree.commit, worktree.tree)))


def accept(job: Job, tree: str, tests: NewTests | None) -> None:
    suite = job.shop.suite
    suite.known = suite.demand_green(tree, tests.names if tests else ()).cases
    job.shop.worktree.tree = tree
