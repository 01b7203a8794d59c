"""One repair: intake → baseline → for each task: criteria → RED → GREEN → review → refactor → audit → final."""

from collections.abc import Callable, Sequence

from reviewer.repair.checklist import statement
from reviewer.repair.job import Job, Workshop
from reviewer.repair.messages import commit_message
from reviewer.repair.order import ATTEMPTS, Task
from reviewer.repair.outcome import RepairOutcome
from reviewer.repair.phases import audit, baseline, criteria, final, green, intake, red, refactor, review
from reviewer.repair.phases.shared_cause import mended_earlier
from reviewer.repair.phases.verification import verify
from reviewer.repair.stops import Stop
from reviewer.repair.suite import named


def repair(
    shop: Workshop, tasks: Sequence[Task] | Callable[[], Sequence[Task]], trailers: Sequence[str] = ()
) -> list[RepairOutcome]:
    """Commits each repaired task in the store. Tasks that cost a review to find are asked for after the baseline."""
    taken = [] if callable(tasks) else [intake.take_in(shop, task) for task in tasks]
    baseline.establish(shop)
    if callable(tasks):
        taken = [intake.take_in(shop, task) for task in tasks()]
    outcomes = []
    try:
        for job in taken:
            outcomes.append(job if isinstance(job, RepairOutcome) else _carry_out(job, trailers))
    except Stop as stop:
        if still_open := [each.task.name for each in taken if each.task.finding]:
            shop.records.items("Open checklist, for a human review", still_open)
            raise Stop(f"{stop}. Open for a human review: {named(still_open)}") from None
        raise
    return outcomes


def _carry_out(job: Job, trailers: Sequence[str]) -> RepairOutcome:
    shop, task = job.shop, job.task
    cases = criteria.design(job)
    tests = None if cases is None else red.write_tests(job, cases, task.name)
    doubts: list[str] = []
    if tests is None or tests.failure:
        doubts = _loop(job, cases, tests)
    elif mended_earlier(job, tests):
        final.validate(job, 1)
    else:
        shop.records.say("Not reproduced: nothing is changed, and it stays open.")
        return RepairOutcome(task, "not reproduced", "its tests pass on the unfixed code, so it is left as it is")

    proof = "Shown by a test that failed before this change." if tests else "Unproven: no test can show this."
    message = shop.records.mask(commit_message(task, proof, trailers))
    shop.worktree.commit = commit = shop.store.commit(shop.worktree.tree, shop.worktree.commit, message)
    shop.records.say(f"Committed as {commit}. {proof}")
    doubted = f"; its review objects, though no test reproduced that: {named(doubts)}" if doubts else ""
    return RepairOutcome(task, "repaired" if tests else "repaired, unproven", f"commit {commit[:7]}{doubted}")


def _loop(job: Job, cases: str | None, tests: red.NewTests | None) -> list[str]:
    """Repair, validate, verify; and again while the finding stands and there is progress.

    Returns what the last review would block on, but no test could reproduce.
    """
    heading, evidence = job.task.name, {"Acceptance criteria": cases or ""}
    for round in range(1, ATTEMPTS + 1):
        green.implement(job, heading, evidence, tests)
        reviewed = review.review(job)
        unshown = refactor.decide_and_apply(job, reviewed)
        audit.audit(job, cases)
        final.validate(job, round)
        if (standing := verify(job, reviewed)) is None:
            return [finding.title for finding in unshown]
        heading = f"{job.task.name}, round {round + 1}"
        remains = f"A verification finds that this can still happen, despite the work so far:\n{statement(standing)}"
        evidence = {"What remains": remains}
        if tests and round < ATTEMPTS and not (tests := red.write_tests(job, remains, heading)).failure:
            raise Stop("no progress: the verification holds the finding open, and no further test can show it")
    raise Stop(f"the finding is still open after {ATTEMPTS} rounds")
