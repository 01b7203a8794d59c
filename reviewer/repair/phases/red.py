"""03: test files only. They compile and collect, they fail, and they fail for the stated reason."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from reviewer.repair.attempts import Proposal, attempt
from reviewer.repair.job import Job
from reviewer.repair.junit import Case
from reviewer.repair.records import Record
from reviewer.repair.scope import is_runnable
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.suite import Trial, named, rejection

SHORTEST_REASON = 3
_NOT_LOADED = re.compile(
    r"\b(?:SyntaxError|IndentationError|COMPILATION ERROR|Compilation failed|cannot find symbol|error TS\d+"
    r"|errors? during collection|ERROR collecting|Failed to import test module|Test suite failed to run"
    r"|Failed Suites|could not compile|build failed\]|NoClassDefFoundError)"
)
_SLIP = re.compile(r"\b(?:NameError|UnboundLocalError|ReferenceError|SyntaxError|NoClassDefFoundError)\b")
_MISSING_CODE = re.compile(r"\b(?:ImportError|ModuleNotFoundError|Cannot find module|ERR_MODULE_NOT_FOUND)\b")


@dataclass(frozen=True)
class NewTests:
    tree: str
    files: list[str]
    """Those to hand to the test command."""
    names: list[str]
    """Empty where there is no report."""
    failure: str
    """What the run printed. Empty if the tests pass."""


def write_tests(job: Job, cases: str, heading: str, *, may_pass: bool = False) -> NewTests:
    """Tests that pass are corrected like any other fault, unless `may_pass`, and are returned if nothing else comes."""
    job.shop.begin(Record.RED, heading)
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


def _judge(job: Job, proposal: Proposal) -> NewTests:
    suite, records = job.shop.suite, job.shop.records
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


def _by_report(trial: Trial, new: Mapping[str, Case]) -> list[str]:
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


def _by_exit_code(trial: Trial, proposal: Proposal) -> list[str]:
    if trial.ran.code == 0:
        return []
    if proposal.unparsable or _NOT_LOADED.search(trial.ran.output) or not 0 < (trial.ran.code or 0) < 126:
        raise rejection(trial, "the new tests do not compile or collect")
    return [trial.ran.output]


def _demand_reason(job: Job, trial: Trial, stated: str, failures: list[str]) -> None:
    # A requirement may well be about code that does not exist yet. A finding is not.
    slips = (_SLIP, _MISSING_CODE) if job.task.finding else (_SLIP,)
    for found in (found for slip in slips for failure in failures if (found := slip.search(failure))):
        if found[0] not in stated and found[0] not in job.task.text:
            raise rejection(trial, f"a new test fails by a mistake of its own ({found[0]}), not for the stated reason")
    if not stated and job.shop.fixer:
        return
    if len(stated) < SHORTEST_REASON:
        raise rejection(trial, "`expected_failure` does not say how the tests fail")
    if not any(_squeezed(stated) in _squeezed(failure) for failure in failures):
        raise rejection(trial, f"the new tests fail, but not for the stated reason (`{stated}`)")


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())
