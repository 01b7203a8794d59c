"""Phases 00 and 02, which call no model: the scope of each task, and the baseline run of the tests."""

from collections.abc import Sequence

from reviewer.consensus.locator import Locator
from reviewer.context.rules import Rulebook
from reviewer.domain.paths import is_test
from reviewer.privacy.masking import MARK
from reviewer.repair.records import Record
from reviewer.repair.run import RepairRun, TaskRun
from reviewer.repair.scope import find_scope, placement
from reviewer.repair.stops import Stop
from reviewer.repair.tasks import RepairOutcome, Task

EXIT_CODES_ONLY = (
    "The test command wrote no JUnit XML, so only exit codes and output are judged: a test that was lost or skipped "
    "goes unseen, and a failure is told from an error by its words alone."
)


def introduce(run: RepairRun, purpose: str, notes: Sequence[str]) -> None:
    run.begin(Record.INTAKE)
    run.records.say(f"Request: {purpose}")
    run.records.say(f"It starts from commit {run.start[:12]}, with the configuration of {run.base[:12]}.")
    for note in notes:
        run.records.say(note)
        run.progress(note)
    run.records.items(
        "Ownership, which code enforces",
        [
            "test-designer: test files only, and it only adds to them",
            "implementer: source files only",
            "refactor-reviewer and test-auditor: no files",
            f"all within: {', '.join(f'`{glob}`' for glob in run.request.allow) or 'the repository'}",
            "nobody: git's files, the reviewer's configuration, never_send files, symlinks",
            "only if --allow names them: workflows, manifests, the test runner's settings",
        ],
    )
    run.records.open(Record.CRITERIA)
    run.records.say(f"Test command: `{run.suite.commands.test_command}`")
    run.records.say("Cases are designed once the baseline has passed.")


def take_in(run: RepairRun, task: Task) -> TaskRun | RepairOutcome:
    """An outcome if the task cannot be taken on."""
    run.records.open(Record.INTAKE, task.name)
    with run.concealed_work() as subject:
        if why := _obstacle(run, task, Locator(subject)):
            run.records.say(f"Set aside: {why}.")
            return RepairOutcome(task, "set aside", why)
        scope = find_scope(task, subject.head)
        places = tuple(placement(scope, Rulebook(subject.base, run.config).for_paths(scope.code)))
    run.records.block(task.text)
    run.records.items("Related code", (f"`{path}`" for path in scope.code))
    run.records.items("Related tests", (f"`{path}`" for path in scope.tests))
    run.records.items("Where new code goes", places)
    return TaskRun(run, task, scope, places)


def _obstacle(run: RepairRun, task: Task, locator: Locator) -> str:
    finding = task.finding
    if finding is None:
        return ""
    if is_test(finding.path):
        return f"{finding.path} is a test, and a repair changes no existing test"
    if MARK in finding.evidence and finding.category == "security":
        return "it quotes a credential, which a person has to revoke"
    why = run.ownership(task).objection("implementer", finding.path)
    # A caller that the change broke can be mended at the cause, in a file that is allowed.
    if why and not (why.endswith("outside --allow") and any(claim.caused_by for claim in finding.members)):
        return f"{finding.path} {why}"
    quotes_head = finding.placed and finding.side == "head" and finding.evidence
    if quotes_head and not locator.occurrences([finding.path], finding.evidence, finding.line):
        return f"the code that it quotes is not in {finding.path} at {run.start[:7]}; commit it, or review again"
    return ""


def run_baseline(run: RepairRun) -> None:
    worktree, suite = run.worktree, run.suite
    run.begin(Record.BASELINE)
    if command := run.request.setup_command:
        if (ran := run.runner.run(command)).code != 0:
            raise Stop(f"the setup command {ran.ending}; {_reproduce(run, command)}")
        worktree.keep([path for path in worktree.untracked(ignored=True) if not path.endswith("__pycache__/")])
    trial = suite.run(worktree.tree)
    if trial.problem:
        command = suite.command((), "junit.xml") if trial.built else trial.ran.command
        slow = ", or raise --command-timeout" if trial.ran.code is None else ""
        raise Stop(f"the baseline is red, as {trial.problem}; {_reproduce(run, command)}{slow}")
    suite.known = trial.cases
    # An agent that runs the tests leaves the same litter, which is no edit of its own.
    worktree.ignore(worktree.untracked())
    run.records.say("The baseline is green.")
    if trial.cases is None:
        run.records.say(EXIT_CODES_ONLY)
        run.progress("no JUnit XML was written, so only exit codes are judged, which is weaker")


def _reproduce(run: RepairRun, command: str) -> str:
    return f"reproduce it with `{command}` in a clean checkout of {run.start[:7]} and mend that first"
