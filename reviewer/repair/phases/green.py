"""Phase 04: the least change to the source. The new tests pass, then the related ones, then all."""

from dataclasses import replace

from reviewer.domain.paths import is_code, suffix, vocabulary
from reviewer.repair.edits import Proposal, attempt
from reviewer.repair.phases.red import NewTests, write_tests
from reviewer.repair.prompts import Criteria
from reviewer.repair.records import Record
from reviewer.repair.request import ATTEMPTS
from reviewer.repair.run import TaskRun
from reviewer.repair.scope import is_runnable
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import TestsFail, named

_COMPILED = vocabulary(".go .rs .java .kt .scala .cs .swift .c .cc .cpp .ts .tsx .dart")


def declare(job: TaskRun, criteria: Criteria) -> None:
    """Adds signatures with no behaviour, where a requirement's tests could not compile without them."""
    run, wanted = job.run, "\n".join(filter(str.strip, criteria.declarations))
    if job.task.finding or not wanted or not _COMPILED.intersection(map(suffix, job.scope.code)):
        return
    run.begin(Record.GREEN, f"{job.task.name}, declarations before RED")

    def judge(proposal: Proposal) -> None:
        if proposal.edits.unparsable:
            raise Rejected(f"{proposal.edits.unparsable[0]} does not parse")
        # The tests that use a changed signature compile again only once RED has updated them.
        if not criteria.contradicted_tests:
            run.suite.demand_green(proposal.tree)
        run.worktree.tree = proposal.tree
        job.placements |= proposal.reasons

    try:
        attempt(job, "implementer", {"Declarations to add": wanted}, judge)
    except Rejected as last:
        raise Stop(f"the declarations that the tests need could not be added: {last}") from None


def implement(job: TaskRun, heading: str, evidence: dict[str, str], tests: NewTests | None = None) -> None:
    """Reaches GREEN. If existing tests stand in the way and may be changed, they return to RED once."""
    run = job.run
    for may_update in (bool(run.request.update_tests), False):
        run.begin(Record.GREEN, heading)
        if tests:
            run.worktree.tree = tests.tree
        try:
            change_source(job, evidence | {"How the new tests fail": tests.failure if tests else ""}, tests)
            break
        except Rejected as last:
            # An existing test contradicts the task only if the new ones can pass.
            old = named(last.failing) if tests and not set(last.failing) & set(tests.names) else ""
            if not (tests and old and may_update):
                raise Stop(f"GREEN was not reached: {last}{_hint(old, last)}") from None
            tests = _with_updates(
                job, tests, f"These existing tests fail once the task is done: {old}\n{last}", heading
            )
    run.records.say("GREEN: the new tests pass, and so do all the others." if tests else "The tests still pass.")


def _hint(old: str, last: Rejected) -> str:
    if not (old or last.final):
        return ""
    return f". If {old or 'an existing test'} is meant to change, give --update-tests with a glob of its file"


def _with_updates(job: TaskRun, tests: NewTests, problem: str, heading: str) -> NewTests:
    cases = f"{problem}\nUpdate those that the task contradicts, and add nothing else."
    updated = write_tests(job, cases, f"{heading}, for the existing tests", may_pass=True)
    return replace(
        updated,
        names=list(dict.fromkeys([*tests.names, *updated.names])),
        failure=updated.failure or tests.failure,
        updates=tests.updates | updated.updates,
        removed=[*tests.removed, *updated.removed],
    )


def change_source(job: TaskRun, evidence: dict[str, str], tests: NewTests | None = None, times: int = ATTEMPTS) -> None:
    """Accepts the implementer's change if everything passes. Otherwise nothing of it is kept."""
    suite = job.run.suite
    new_files = tests.files if tests else []
    related = [path for path in job.scope.tests if is_runnable(path) and path not in new_files]

    def judge(proposal: Proposal) -> None:
        # A finding in a document is excused from RED. The code beside it is not.
        if (code := next(filter(is_code, proposal.edits.paths), "")) and not (
            tests or job.has_tests or is_code(job.task.path)
        ):
            raise Rejected(f"{code} is code, which may not change without a failing test; fix {job.task.path} itself")
        # A selection that is no narrower than another, or than the whole suite, is not run twice.
        narrowed = {suite.command(files): files for files in (new_files, related) if not (tests and tests.updates)}
        for command, files in narrowed.items():
            if command != suite.command() and (trial := suite.run(proposal.tree, files)).problem:
                raise TestsFail(trial)
        accept(job, proposal.tree, tests)
        job.subject = job.subject or proposal.subject
        job.placements |= proposal.reasons

    attempt(job, "implementer", evidence, judge, times)


def accept(job: TaskRun, tree: str, tests: NewTests | None) -> None:
    """Makes the tree the work so far, if the whole suite passes on it."""
    suite = job.run.suite
    suite.known = suite.demand_green(tree, *((tests.names, tests.removed) if tests else ())).cases
    job.run.worktree.tree = tree
    if tests:
        job.has_tests = True
        job.updates |= tests.updates
        job.removed += tests.removed


def fixed_earlier(job: TaskRun, tests: NewTests) -> bool:
    """If the passing tests fail on the code that the run started from, they are accepted as the finding's proof."""
    run = job.run
    if run.worktree.commit == run.start or not tests.names or tests.updates:
        return False
    run.records.say("The same tests, on the code from before this run's first commit:")
    unfixed = run.store.with_tests_of(tests.tree, run.start)
    if not set(tests.names) & set(run.suite.run(unfixed, tests.files).having("failed")):
        return False
    try:
        accept(job, tests.tree, tests)
    except Rejected:
        return False
    run.records.say("They fail there, so an earlier commit of this run fixed this finding too.")
    return True
