"""06: each of the review's findings is ACCEPTED, REJECTED or DEFERRED, and accepted ones are applied one at a time."""

from collections.abc import Sequence

from reviewer.domain.findings import Finding
from reviewer.domain.paths import is_test
from reviewer.domain.result import Result
from reviewer.repair.answers import Decisions, RefactorDecision
from reviewer.repair.checklist import statement
from reviewer.repair.job import Job
from reviewer.repair.phases import green, red
from reviewer.repair.records import Record
from reviewer.repair.stops import Rejected, Stop

MOST_APPLIED = 5


def decide_and_apply(job: Job, reviewed: Result) -> list[Finding]:
    """The findings that would block the gate and are left in the code, because no test reproduced them."""
    shop, findings = job.shop, [finding for finding in reviewed.findings if finding.is_open]
    shop.begin(Record.DECISION, job.task.name)
    decisions = _decide(job, findings)
    shop.records.items("Decisions", (f"{d.decision} {f.id} {f.title}: {d.reason}" for f, d in decisions))
    unshown = []
    for finding, decision in decisions:
        if decision.decision != "ACCEPTED":
            continue
        if not decision.changes_behaviour:
            _restructure(job, finding)
        elif not _return_to_red(job, finding) and finding.blocking:
            unshown.append(finding)
    return unshown


def _decide(job: Job, findings: Sequence[Finding]) -> list[tuple[Finding, RefactorDecision]]:
    decided = {finding.id: decision for finding in findings if (decision := _by_rule(job, finding))}
    undecided = [finding for finding in findings if finding.id not in decided][:MOST_APPLIED]
    if undecided:
        listed = "\n\n".join(f"id {finding.id}\n{statement(finding)}" for finding in undecided)
        answer = job.ask("refactor-decision", Decisions, {"The review's findings": listed})
        asked = {finding.id for finding in undecided}
        decided |= {each.id.strip(): each for each in answer.decisions if each.id.strip() in asked}
    return [
        (f, decided.get(f.id) or RefactorDecision(id=f.id, decision="DEFERRED", reason="No decision was given."))
        for f in findings
    ]


def _by_rule(job: Job, finding: Finding) -> RefactorDecision | None:
    if finding.blocking and is_test(finding.path):
        raise Stop(f"the review blocks the new tests ({finding.path}: {finding.title}); they need a human review")
    if finding.blocking:
        # No model may wave through what would block the gate. A model's claim has to be shown by a test first.
        claimed = any(claim.source == "model" for claim in finding.members) and finding.category != "complexity"
        return RefactorDecision(
            id=finding.id, decision="ACCEPTED", reason="It would block the gate.", changes_behaviour=claimed
        )
    if finding.scope == "pre-existing":
        return RefactorDecision(
            id=finding.id, decision="DEFERRED", reason="It is about code that this repair did not change."
        )
    if is_test(finding.path):
        return RefactorDecision(
            id=finding.id, decision="DEFERRED", reason="Tests stay as they were when they proved RED."
        )
    if not job.shop.has_model:
        return RefactorDecision(
            id=finding.id, decision="DEFERRED", reason="It does not block, and no model can weigh it."
        )
    return None


def _restructure(job: Job, finding: Finding) -> None:
    job.shop.begin(Record.DECISION, f"Applying {finding.id}")
    try:
        green.change_source(job, {"Refactoring to apply": statement(finding)}, times=1)
    except Rejected as why:
        if finding.blocking:
            raise Stop(f"the review blocks the repair ({finding.title}), and mending that failed: {why}") from None
        job.shop.records.say(f"Reverted: {why}.")
    else:
        job.shop.records.say("Applied, and the tests pass.")


def _return_to_red(job: Job, finding: Finding) -> bool:
    """Whether it was reproduced, and so mended."""
    heading, problem = f"{job.task.name}, for the review's {finding.id}", statement(finding)
    tests = red.write_tests(job, problem, heading)
    if tests.failure:
        green.implement(job, heading, {"Problem to mend": problem}, tests)
    job.shop.records.open(Record.DECISION)
    ending = "and was mended test first" if tests.failure else "where it was not reproduced, so nothing was changed"
    job.shop.records.say(f"{finding.id} changes behaviour, so it returned to RED, {ending}.")
    return bool(tests.failure)
