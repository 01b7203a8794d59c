"""One repair: intake → baseline → for each task: criteria → RED → GREEN → review → refactor → audit → final."""

from collections.abc import Callable, Sequence

from reviewer.repair.delivery import commit_message
from reviewer.repair.phases import green, prepare, red, review, verify
from reviewer.repair.phases.green import fixed_earlier
from reviewer.repair.request import ATTEMPTS
from reviewer.repair.run import RepairRun, TaskRun
from reviewer.repair.stops import Stop
from reviewer.repair.suite import named
from reviewer.repair.tasks import RepairOutcome, Task, statement


def repair(
    run: RepairRun, tasks: Sequence[Task] | Callable[[], Sequence[Task]], trailers: Sequence[str] = ()
) -> list[RepairOutcome]:
    """Commits each repaired task in the store. Tasks that cost a review to find are asked for after the baseline."""
    taken = [] if callable(tasks) else [prepare.take_in(run, task) for task in tasks]
    prepare.run_baseline(run)
    if callable(tasks):
        taken = [prepare.take_in(run, task) for task in tasks()]
    outcomes = []
    try:
        for job in taken:
            outcomes.append(job if isinstance(job, RepairOutcome) else _carry_out(job, trailers))
    except Stop as stop:
        if still_open := [each.task.name for each in taken if each.task.finding]:
            run.records.items("Open checklist, for a human review", still_open)
            raise Stop(f"{stop}. Open for a human review: {named(still_open)}") from None
        raise
    return outcomes


def _carry_out(job: TaskRun, trailers: Sequence[str]) -> RepairOutcome:
    run, task = job.run, job.task
    cases = red.design_cases(job)
    tests = None if cases is None else red.write_tests(job, cases, task.name)
    doubts: list[str] = []
    if tests is None or tests.failure:
        doubts = _loop(job, cases, tests)
    elif fixed_earlier(job, tests):
        verify.validate(job, 1)
    else:
        run.records.say("Not reproduced: nothing is changed, and it stays open.")
        return RepairOutcome(task, "not reproduced", "its tests pass on the unfixed code, so it is left as it is")

    proof = "Shown by a test that failed before this change." if tests else "Unproven: no test can show this."
    message = run.records.mask(commit_message(task, proof, trailers))
    run.worktree.commit = commit = run.store.commit(run.worktree.tree, run.worktree.commit, message)
    run.records.say(f"Committed as {commit}. {proof}")
    doubted = f"; its review objects, though no test reproduced that: {named(doubts)}" if doubts else ""
    return RepairOutcome(task, "repaired" if tests else "repaired, unproven", f"commit {commit[:7]}{doubted}")


def _loop(job: TaskRun, cases: str | None, tests: red.NewTests | None) -> list[str]:
    """Repair, validate, verify; and again while the finding stands and there is progress.

    Returns what the last review would block on, but no test could reproduce.
    """
    heading, evidence = job.task.name, {"Acceptance criteria": cases or ""}
    for round in range(1, ATTEMPTS + 1):
        green.implement(job, heading, evidence, tests)
        reviewed = review.review(job)
        unshown = review.decide_and_apply(job, reviewed)
        review.audit(job, cases)
        verify.validate(job, round)
        if (standing := verify.verify(job, reviewed)) is None:
            return [finding.title for finding in unshown]
        heading = f"{job.task.name}, round {round + 1}"
        remains = f"A verification finds that this can still happen, despite the work so far:\n{statement(standing)}"
        evidence = {"What remains": remains}
        if tests and round < ATTEMPTS and not (tests := red.write_tests(job, remains, heading)).failure:
            raise Stop("no progress: the verification holds the finding open, and no further test can show it")
    raise Stop(f"the finding is still open after {ATTEMPTS} rounds")
