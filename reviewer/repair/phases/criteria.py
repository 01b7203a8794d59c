"""01: the normal, failure, boundary and regression cases, or the reason why no test can show the finding."""

from typing import get_args

from reviewer.domain.paths import is_ci, is_code, is_docs
from reviewer.repair.answers import Criteria, Kind
from reviewer.repair.job import Job
from reviewer.repair.order import ATTEMPTS, Task
from reviewer.repair.records import Record
from reviewer.repair.stops import Stop

_FOR_AN_AGENT = (
    "normal: the stated behaviour holds for ordinary input",
    "failure: input that must be refused is refused",
    "boundary: the empty, smallest and largest inputs that bear on it",
    "regression: the exact trigger that was reported, and what worked before",
)


def design(job: Job) -> str | None:
    """The cases, one to a line. None if no test can show the finding."""
    shop, task = job.shop, job.task
    shop.begin(Record.CRITERIA, task.name)
    if is_docs(task.path) or is_ci(task.path):
        shop.records.say("Unproven: no test can show a finding in documentation or a workflow.")
        return None
    if shop.fixer:
        if task.finding and _needs_no_proof(task):
            shop.records.say("Unproven: it is not about the behaviour of code.")
            return None
        shop.records.items("The outside agent designs the tests, for these cases (see record 03)", _FOR_AN_AGENT)
        return "\n".join(_FOR_AN_AGENT)
    evidence: dict[str, str] = {}
    for _ in range(ATTEMPTS):
        answer = job.ask("criteria", Criteria, evidence)
        if answer.proof == "none" and _needs_no_proof(task):
            shop.records.say(f"Unproven: {answer.reason}")
            return None
        if answer.proof == "test" and answer.cases:
            for kind in get_args(Kind):
                cases = (f"Given {case.given}, expect {case.expect}" for case in answer.cases if case.kind == kind)
                shop.records.items(f"{kind.capitalize()} cases", cases)
            return "\n".join(map(str, answer.cases))
        shop.records.say(f"Rejected, as it gives no case: {answer.reason}")
        evidence = {"Why your last answer was rejected": "This is about behaviour, so it needs at least one case."}
    raise Stop("the test designer gave no case to test; state the behaviour that is wanted more exactly")


def _needs_no_proof(task: Task) -> bool:
    """A model's word alone never excuses the behaviour of code from RED."""
    if (finding := task.finding) is None:
        return False
    by_a_linter = bool(finding.members) and all(claim.source in ("analyzer", "tool") for claim in finding.members)
    return not is_code(finding.path) or finding.category == "complexity" or by_a_linter
