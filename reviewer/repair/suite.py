"""The project's build and tests, run on a tree, and what is known to pass."""

import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reviewer.config.model import Repair
from reviewer.domain.plural import first_few
from reviewer.repair import junit
from reviewer.repair.junit import Case
from reviewer.repair.shell import CommandResult, CommandRunner
from reviewer.repair.stops import Rejected

TESTS, REPORT = "{tests}", "{junit}"
_NAMED = 3
_PYTEST_FOUND_NO_TESTS = 5


@dataclass(frozen=True)
class SuiteRun:
    ran: CommandResult
    """The test command, or the build if that failed."""
    built: bool
    cases: Mapping[str, Case] | None = None
    """None if no report was written."""
    altered: Sequence[str] = ()

    def having(self, *outcomes: str) -> list[str]:
        return [name for name, case in (self.cases or {}).items() if case.outcome in outcomes]

    @property
    def problem(self) -> str:
        """Why it is not green. A report outranks an exit code of 0."""
        if not self.built:
            return f"the build {self.ran.ending}"
        if self.ran.code is not None and (bad := self.having("failed", "error")):
            return f"these tests fail: {named(bad)}"
        empty = self.cases == {} and self.ran.code == _PYTEST_FOUND_NO_TESTS
        return "" if self.ran.code == 0 or empty else f"the test command {self.ran.ending}"


class Suite:
    def __init__(self, runner: CommandRunner, commands: Repair, reports: Path) -> None:
        self.commands = commands
        self.known: Mapping[str, Case] | None = None
        """The cases of the accepted tree. None while exit codes are all there is."""
        self._runner, self._reports = runner, reports
        reports.mkdir()

    @property
    def can_select(self) -> bool:
        return TESTS in str(self.commands.test_command)

    def command(self, files: Sequence[str], report: str) -> str:
        selection = shlex.join(f"./{file}" if file.startswith("-") else file for file in files)
        command = str(self.commands.test_command).replace(REPORT, shlex.quote(report))
        return command.replace(TESTS, selection).strip()

    def run(self, tree: str, files: Sequence[str] = ()) -> SuiteRun:
        """Builds, then runs the tests in `files` if the command can select any, and otherwise all."""
        runner, worktree = self._runner, self._runner.worktree
        worktree.restore(tree)
        if self.commands.build_command and (build := runner.run(self.commands.build_command)).code != 0:
            return SuiteRun(build, built=False)
        report, before = str(self._reports / "junit.xml"), self._stamps()
        # pytest can be asked for a report without a change to the command, whose own options still win.
        options = f"{runner.environ.get('PYTEST_ADDOPTS', '')} --junitxml={shlex.quote(report)}"
        asking = {} if self.commands.junit or "no:junitxml" in self.command((), "") else {"PYTEST_ADDOPTS": options}
        ran = runner.run(self.command(files, report), asking)
        cases = junit.read_cases(path for path, stamp in self._stamps().items() if before.get(path) != stamp)
        trial = SuiteRun(
            ran, True, cases and {n: self._redacted(case) for n, case in cases.items()}, worktree.altered()
        )
        if cases is not None:
            counts = Counter(case.outcome for case in cases.values())
            runner.records.say(f"JUnit: {', '.join(f'{n} {outcome}' for outcome, n in counts.items()) or 'no tests'}.")
        if trial.altered:
            runner.records.say(f"The commands altered tracked files, which is undone: {named(trial.altered)}.")
        return trial

    def demand_green(self, tree: str, new: Collection[str] = ()) -> SuiteRun:
        """The whole suite passes, and no test that passed, nor any in `new`, has been skipped or lost."""
        trial = self.run(tree)
        passed = [name for name, case in (self.known or {}).items() if case.outcome == "passed"]
        lost = sorted({*passed, *new}.difference(trial.having("passed")))
        if trial.problem or lost:
            raise rejection(trial, trial.problem or f"these tests no longer run: {named(lost)}")
        return trial

    def _redacted(self, case: Case) -> Case:
        return replace(case, detail=self._runner.redact(case.detail)) if case.detail else case

    def _stamps(self) -> junit.Stamps:
        return {**junit.stamps(self._runner.worktree.path, self.commands.junit), **junit.stamps(self._reports, None)}


def rejection(trial: SuiteRun, why: str) -> Rejected:
    """With the report's failures too, since a runner that writes a report often prints nothing."""
    bad = [f"{name}\n{case.detail[:2000]}" for name, case in (trial.cases or {}).items() if case.is_bad]
    return Rejected(why, "\n\n".join([trial.ran.output, *bad[:_NAMED]]).strip())


def named(names: Sequence[str]) -> str:
    return first_few(names, _NAMED)
