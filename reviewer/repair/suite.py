"""Runs the project's build and tests on a tree, and remembers which tests pass and which failed from the start."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reviewer.config.model import Repair
from reviewer.context.runners import TESTS, expand
from reviewer.domain.plural import first_few
from reviewer.repair import reports
from reviewer.repair.reports import CaseResult
from reviewer.repair.shell import CommandResult, CommandRunner
from reviewer.repair.stops import Rejected

_NAMED = 3
_PYTEST_FOUND_NO_TESTS = 5
_LONGEST_OUTPUT = 6000
# With these options Go and Cargo tell each test's result, and go on after a failure.
# Output that is piped or redirected is left in the form that its reader expects.
_GO = re.compile(r"\bgo +test(?!\S)(?!.*(?:\s--?json\b|[|>]))")
_CARGO = re.compile(r"\bcargo +(?:\+\S+ +)?test(?!\S)(?![^;&|]*--no-fail-fast)")


@dataclass(frozen=True)
class KnownFailures:
    """The tests that failed before the repair began, and the exit code that they gave."""

    names: frozenset[str] = frozenset()
    code: int | None = 0


@dataclass(frozen=True)
class SuiteRun:
    ran: CommandResult
    """The test command, or the build if that failed."""
    built: bool
    cases: Mapping[str, CaseResult] | None = None
    """None if the run gave no result for each test."""
    altered: Sequence[str] = ()
    excused: KnownFailures = KnownFailures()

    def having(self, *outcomes: str) -> list[str]:
        """The tests with one of these outcomes, less the known failures."""
        found = (name for name, case in (self.cases or {}).items() if case.outcome in outcomes)
        return [name for name in found if name not in self.excused.names]

    @property
    def exit_is_explained(self) -> bool:
        """Whether the command exited 0, found no test, or exited as it did for the known failures alone."""
        known = any(case.is_bad and name in self.excused.names for name, case in (self.cases or {}).items())
        empty = self.cases == {} and self.ran.code == _PYTEST_FOUND_NO_TESTS
        return self.ran.code == 0 or empty or (known and self.ran.code == self.excused.code)

    @property
    def problem(self) -> str:
        """Why it is not green. A report outranks an exit code of 0."""
        if not self.built:
            return f"the build {self.ran.ending}"
        if self.ran.code is not None and (bad := self.having("failed", "error")):
            return f"these tests fail: {first_names(bad)}"
        return "" if self.exit_is_explained else f"the test command {self.ran.ending}"

    @property
    def details(self) -> str:
        """What went wrong, for a model. A runner that writes a report often prints nothing."""
        output, cases = self.ran.output, self.cases or {}
        bad = [f"{name}\n{cases[name].detail[:2000]}" for name in self.having("failed", "error")]
        if bad and len(output) > _LONGEST_OUTPUT:
            output = output[-_LONGEST_OUTPUT:].partition("\n")[2]
        excused = f"These failed before the change and are not yours to fix: {first_names(sorted(self.excused.names))}"
        return "\n\n".join(filter(None, [output, *bad[:_NAMED], excused if self.excused.names else ""]))


class TestsFail(Rejected):
    """An attempt was rejected for what a run of the tests showed."""

    def __init__(self, trial: SuiteRun, why: str = "") -> None:
        super().__init__(why or trial.problem, trial.details)
        self.trial = trial


class Suite:
    def __init__(self, runner: CommandRunner, commands: Repair, directory: Path) -> None:
        self.commands = commands
        self.known: Mapping[str, CaseResult] | None = None
        """The cases of the accepted tree. None while exit codes are all there is."""
        self.excused = KnownFailures()
        self.can_narrow = TESTS in str(commands.test_command)
        self._runner, self._reports = runner, directory
        directory.mkdir()

    def command(self, files: Sequence[str] = (), report: str = "junit.xml") -> str:
        return expand(str(self.commands.test_command), files if self.can_narrow else (), report)

    def run(self, tree: str, files: Sequence[str] = ()) -> SuiteRun:
        """Builds, then runs the tests in `files` if the command can be narrowed, and otherwise all."""
        runner, worktree = self._runner, self._runner.worktree
        worktree.restore(tree)
        if self.commands.build_command and (build := runner.run(self.commands.build_command)).code != 0:
            return SuiteRun(build, built=False)
        report, before = str(self._reports / "junit.xml"), self._stamps()
        command = _CARGO.sub(r"\g<0> --no-fail-fast", _GO.sub(r"\g<0> -json", self.command(files, report)))
        # pytest can be asked for a report without a change to the command, whose own options still win.
        options = f"{runner.environ.get('PYTEST_ADDOPTS', '')} --continue-on-collection-errors"
        if not (self.commands.junit or "no:junitxml" in command):
            options += f" --junitxml={shlex.quote(report)}"
        ran = runner.run(command, {"PYTEST_ADDOPTS": options}, readable=reports.readable)
        cases = reports.from_junit(path for path, stamp in self._stamps().items() if before.get(path) != stamp)
        if cases is None:
            cases = reports.from_output(ran.log)
        # A name can hold a test's parameters.
        cases = cases and {runner.redact(name): self._redacted(case) for name, case in cases.items()}
        trial = SuiteRun(ran, True, cases, worktree.altered(), self.excused)
        if cases is not None:
            counts = Counter(case.outcome for case in cases.values())
            runner.records.say(f"Tests: {', '.join(f'{n} {outcome}' for outcome, n in counts.items()) or 'none'}.")
        if trial.altered:
            runner.records.say(f"The commands altered tracked files, which is undone: {first_names(trial.altered)}.")
        return trial

    def demand_green(self, tree: str, new: Collection[str] = (), removed: Collection[str] = ()) -> SuiteRun:
        """The whole suite passes, and no test that passed, nor any in `new`, is skipped or lost, but for `removed`."""
        trial = self.run(tree)
        passed = {name for name, case in (self.known or {}).items() if case.outcome == "passed"} - self.excused.names
        lost = sorted(passed.difference(removed).union(new).difference(trial.having("passed")))
        if trial.problem or lost:
            raise TestsFail(trial, trial.problem or f"these tests no longer run: {first_names(lost)}")
        return trial

    def _redacted(self, case: CaseResult) -> CaseResult:
        return replace(case, detail=self._runner.redact(case.detail)) if case.detail else case

    def _stamps(self) -> reports.Stamps:
        return {
            **reports.stamps(self._runner.worktree.path, self.commands.junit),
            **reports.stamps(self._reports, None),
        }


def first_names(names: Sequence[str]) -> str:
    return first_few(names, _NAMED)
