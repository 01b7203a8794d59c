"""Phase 04: the least change to the source. The new tests pass, then the related ones, then all."""

from reviewer.domain.paths import is_code, is_test
from reviewer.repair.edits import Proposal, attempt
from reviewer.repair.phases.red import NewTests
from reviewer.repair.records import Record
from reviewer.repair.request import ATTEMPTS
from reviewer.repair.run import TaskRun
from reviewer.repair.scope import is_runnable
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import rejection


def implement(job: TaskRun, heading: str, evidence: dict[str, str], tests: NewTests | None = None) -> None:
    job.run.begin(Record.GREEN, heading)
    if tests:
        job.run.worktree.tree = tests.tree
        evidence = evidence | {"How the new tests fail": tests.failure}
    try:
        change_source(job, evidence, tests)
    except Rejected as last:
        raise Stop(f"GREEN was not reached: {last}") from None
    job.run.records.say("GREEN: the new tests pass, and so do all the others." if tests else "The tests still pass.")


def change_source(job: TaskRun, evidence: dict[str, str], tests: NewTests | None = None, times: int = ATTEMPTS) -> None:
    """Accepts the implementer's change if everything passes. Otherwise nothing of it is kept."""
    suite = job.run.suite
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


def _is_about_code(job: TaskRun) -> bool:
    """Also once a test has shown the task, as that of a finding in a settings file may."""
    worktree = job.run.worktree
    return is_code(job.task.path) or any(map(is_test, job.run.store.changed(worktree.commit, worktree.tree)))


def accept(job: TaskRun, tree: str, tests: NewTests | None) -> None:
    suite = job.run.suite
    suite.known = suite.demand_green(tree, tests.names if tests else ()).cases
    job.run.worktree.tree = tree


def fixed_earlier(job: TaskRun, tests: NewTests) -> bool:
    """If the passing tests fail on the code that the run started from, they are accepted as the finding's proof."""
    run = job.run
    if run.worktree.commit == run.start or not tests.names:
        return False
    run.records.say("The same tests, on the code from before this run's first commit:")
    unfixed = run.store.with_tests_of(tests.tree, run.start)
    if not set(tests.names) & set(run.suite.run(unfixed, tests.files).having("failed")):
        return False
    try:
        accept(job, tests.tree, tests)
    except Rejected:
        return False
    run.records.say("They fail there, so an earlier commit of this run mended this finding too.")
    return True
