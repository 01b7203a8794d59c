"""Phases 01 and 03: the cases to test, then tests that compile and fail for the stated reason."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from reviewer.domain.paths import is_ci, is_code, is_docs
from reviewer.repair.edits import Proposal, attempt
from reviewer.repair.junit import Case
from reviewer.repair.prompts import Criteria, Kind
from reviewer.repair.records import Record
from reviewer.repair.request import ATTEMPTS
from reviewer.repair.run import TaskRun
from reviewer.repair.scope import is_runnable
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import SuiteRun, named, rejection
from reviewer.repair.tasks import Task

_FOR_AN_AGENT = (
    "normal: the stated behaviour holds for ordinary input",
    "failure: input that must be refused is refused",
    "boundary: the empty, smallest and largest inputs that bear on it",
    "regression: the exact trigger that was reported, and what worked before",
)
SHORTEST_REASON = 3
_NOT_LOADED = re.compile(
    r"\b(?:SyntaxError|IndentationError|COMPILATION ERROR|Compilation failed|cannot find symbol|error TS\d+"
    r"|errors? during collection|ERROR collecting|Failed to import test module|Test suite failed to run"
    r"|Failed Suites|could not compile|build failed\]|NoClassDefFoundError)"
)
_SLIP = re.compile(r"\b(?:NameError|UnboundLocalError|ReferenceError|SyntaxError|NoClassDefFoundError)\b")
_MISSING_CODE = re.compile(r"\b(?:ImportError|ModuleNotFoundError|Cannot find module|ERR_MODULE_NOT_FOUND)\b")


def design_cases(job: TaskRun) -> str | None:
    """The cases, one to a line. None if no test can show the finding."""
    run, task = job.run, job.task
    run.begin(Record.CRITERIA, task.name)
    if is_docs(task.path) or is_ci(task.path):
        run.records.say("Unproven: no test can show a finding in documentation or a workflow.")
        return None
    if run.fixer:
        if task.finding and _needs_no_proof(task):
            run.records.say("Unproven: it is not about the behaviour of code.")
            return None
        run.records.items("The outside agent designs the tests, for these cases (see record 03)", _FOR_AN_AGENT)
        return "\n".join(_FOR_AN_AGENT)
    evidence: dict[str, str] = {}
    for _ in range(ATTEMPTS):
        answer = job.ask("criteria", Criteria, evidence)
        if answer.proof == "none" and _needs_no_proof(task):
            run.records.say(f"Unproven: {answer.reason}")
            return None
        if answer.proof == "test" and answer.cases:
            for kind in get_args(Kind):
                cases = (f"Given {case.given}, expect {case.expect}" for case in answer.cases if case.kind == kind)
                run.records.items(f"{kind.capitalize()} cases", cases)
            return "\n".join(map(str, answer.cases))
        run.records.say(f"Rejected, as it gives no case: {answer.reason}")
        evidence = {"Why your last answer was rejected": "This is about behaviour, so it needs at least one case."}
    raise Stop("the test designer gave no case to test; state the behaviour that is wanted more exactly")


def _needs_no_proof(task: Task) -> bool:
    """A model's word alone never excuses the behaviour of code from RED."""
    if (finding := task.finding) is None:
        return False
    by_a_linter = bool(finding.members) and all(claim.source in ("analyzer", "tool") for claim in finding.members)
    return not is_code(finding.path) or finding.category == "complexity" or by_a_linter


@dataclass(frozen=True)
class NewTests:
    tree: str
    files: list[str]
    """Those to hand to the test command."""
    names: list[str]
    """Empty where there is no report."""
    failure: str
    """What the run printed. Empty if the tests pass."""


def write_tests(job: TaskRun, cases: str, heading: str, *, may_pass: bool = False) -> NewTests:
    """Tests that pass are corrected like any other fault, unless `may_pass`, and are returned if nothing else comes."""
    job.run.begin(Record.RED, heading)
    passing: list[NewTests] = []

    def judge(proposal: Proposal) -> NewTests:
        tests = _judge(job, proposal)
        if not (tests.failure or may_pass):
            passing.append(tests)
            raise Rejected("the new tests pass on the code as it is, so they show nothing")
        return tests

    try:
        return attempt(job, "test-designer", {"Cases to test": cases}, judge)
    except Rejected as last:
        if passing:
            return passing[-1]
        raise Stop(f"RED was not reached: {last}") from None


def _judge(job: TaskRun, proposal: Proposal) -> NewTests:
    suite, records = job.run.suite, job.run.records
    files = list(filter(is_runnable, proposal.paths))
    trial = suite.run(proposal.tree, files)
    if trial.ran.code is None:
        raise rejection(trial, f"the {'test' if trial.built else 'build'} command {trial.ran.ending}")
    if not trial.built or (suite.known and trial.cases is None and trial.ran.code):
        raise rejection(trial, "the new tests do not compile")
    if trial.cases is None:
        names, failures = [], _by_exit_code(trial, proposal)
    else:
        new = {name: case for name, case in trial.cases.items() if name not in (suite.known or {})}
        names, failures = list(new), _by_report(trial, new)
    if not failures:
        records.say("The new tests pass.")
        return NewTests(proposal.tree, files, names, "")
    _demand_reason(job, trial, proposal.expected_failure, failures)
    reason = (
        f"for the stated reason, `{proposal.expected_failure}`" if proposal.expected_failure else "(no reason stated)"
    )
    records.items("RED: they compile, collect and fail", [reason, *trial.having("failed")])
    return NewTests(proposal.tree, files, names, rejection(trial, "").output or trial.ran.ending)


def _by_report(trial: SuiteRun, new: Mapping[str, Case]) -> list[str]:
    if errors := trial.having("error"):
        raise rejection(trial, f"the new tests do not compile, collect or set up: {named(errors)}")
    if old := [name for name in trial.having("failed") if name not in new]:
        raise rejection(trial, f"the edit makes existing tests fail: {named(old)}")
    if skipped := [name for name in trial.having("skipped") if name in new]:
        raise rejection(trial, f"new tests were skipped: {named(skipped)}")
    failures = [case.detail or "failed" for case in new.values() if case.is_bad]
    if trial.ran.code and not failures:
        raise rejection(
            trial, f"the new tests do not compile or collect: no test failed, yet the command {trial.ran.ending}"
        )
    if not new:
        raise rejection(trial, "no new test ran; put it where the test command finds it, under a name of its own")
    return failures


def _by_exit_code(trial: SuiteRun, proposal: Proposal) -> list[str]:
    if trial.ran.code == 0:
        return []
    if proposal.unparsable or _NOT_LOADED.search(trial.ran.output) or not 0 < (trial.ran.code or 0) < 126:
        raise rejection(trial, "the new tests do not compile or collect")
    return [trial.ran.output]


def _demand_reason(job: TaskRun, trial: SuiteRun, stated: str, failures: list[str]) -> None:
    # A requirement may well be about code that does not exist yet. A finding is not.
    slips = (_SLIP, _MISSING_CODE) if job.task.finding else (_SLIP,)
    for found in (found for slip in slips for failure in failures if (found := slip.search(failure))):
        if found[0] not in stated and found[0] not in job.task.text:
            raise rejection(trial, f"a new test fails by a mistake of its own ({found[0]}), not for the stated reason")
    if not stated and job.run.fixer:
        return
    if len(stated) < SHORTEST_REASON:
        raise rejection(trial, "`expected_failure` does not say how the tests fail")
    if not any(_squeezed(stated) in _squeezed(failure) for failure in failures):
        raise rejection(trial, f"the new tests fail, but not for the stated reason (`{stated}`)")


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())
