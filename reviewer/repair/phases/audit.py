"""07: cases that the tests miss return to RED, a bounded number of times."""

from reviewer.repair.answers import Audit
from reviewer.repair.job import Job
from reviewer.repair.order import ATTEMPTS
from reviewer.repair.phases import green, red
from reviewer.repair.records import Record
from reviewer.repair.stops import Rejected, Stop


def audit(job: Job, cases: str | None) -> None:
    shop = job.shop
    for number in range(1, ATTEMPTS + 1):
        shop.begin(Record.AUDIT, f"{job.task.name}, audit {number}")
        if cases is None or not shop.has_model:
            shop.records.say(f"Not audited, as {'there is no model' if cases else 'the fix is unproven'}.")
            return
        answer = job.ask("test-auditor", Audit, {"Acceptance criteria": cases})
        shop.records.say(answer.reason)
        shop.records.items("Missing cases", map(str, answer.missing))
        if not answer.missing:
            return
        if number < ATTEMPTS:
            _cover(job, "\n".join(map(str, answer.missing)), f"{job.task.name}, for audit {number}")
    raise Stop(f"the audit still misses cases after {ATTEMPTS - 1} returns to RED; the tests need a human review")


def _cover(job: Job, missing: str, heading: str) -> None:
    tests = red.write_tests(job, missing, heading, may_pass=True)
    if tests.failure:
        green.implement(job, heading, {"Cases to meet": missing}, tests)
        return
    try:
        green.accept(job, tests.tree, tests)
    except Rejected as why:
        raise Stop(f"the tests for the missing cases break the suite: {why}") from None
    job.shop.records.say("The code already meets these cases, so their tests are kept against regressions.")
