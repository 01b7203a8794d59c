"""00: the scope, related code and tests, who owns which files, and where new code goes."""

from collections.abc import Sequence

from reviewer.consensus.locator import Locator
from reviewer.context.rules import Rulebook
from reviewer.domain.paths import is_test
from reviewer.privacy.masking import MARK
from reviewer.repair.job import Job, Workshop
from reviewer.repair.order import Task
from reviewer.repair.outcome import RepairOutcome
from reviewer.repair.records import Record
from reviewer.repair.scope import find_scope, placement


def introduce(shop: Workshop, request: str, notes: Sequence[str]) -> None:
    shop.begin(Record.INTAKE)
    shop.records.say(f"Request: {request}")
    shop.records.say(f"It starts from commit {shop.start[:12]}, with the configuration of {shop.base[:12]}.")
    for note in notes:
        shop.records.say(note)
        shop.progress(note)
    shop.records.items(
        "Ownership, which code enforces",
        [
            "test-designer: test files only, and it only adds to them",
            "implementer: source files only",
            "refactor-reviewer and test-auditor: no files",
            f"all within: {', '.join(f'`{glob}`' for glob in shop.order.allow) or 'the repository'}",
            "nobody: git's files, the reviewer's configuration, never_send files, symlinks",
            "only if --allow names them: workflows, manifests, the test runner's settings",
        ],
    )
    shop.records.open(Record.CRITERIA)
    shop.records.say(f"Test command: `{shop.suite.commands.test_command}`")
    shop.records.say("Cases are designed once the baseline has passed.")


def take_in(shop: Workshop, task: Task) -> Job | RepairOutcome:
    """An outcome if the task cannot be taken on."""
    shop.records.open(Record.INTAKE, task.name)
    with shop.concealed_work() as subject:
        if why := _obstacle(shop, task, Locator(subject)):
            shop.records.say(f"Set aside: {why}.")
            return RepairOutcome(task, "set aside", why)
        scope = find_scope(task, subject.head)
        places = tuple(placement(scope, Rulebook(subject.base, shop.config).for_paths(scope.code)))
    shop.records.block(task.text)
    shop.records.items("Related code", (f"`{path}`" for path in scope.code))
    shop.records.items("Related tests", (f"`{path}`" for path in scope.tests))
    shop.records.items("Where new code goes", places)
    return Job(shop, task, scope, places)


def _obstacle(shop: Workshop, task: Task, locator: Locator) -> str:
    finding = task.finding
    if finding is None:
        return ""
    if is_test(finding.path):
        return f"{finding.path} is a test, and a repair changes no existing test"
    if MARK in finding.evidence and finding.category == "security":
        return "it quotes a credential, which a person has to revoke"
    why = shop.ownership(task).objection("implementer", finding.path)
    # A caller that the change broke can be mended at the cause, in a file that is allowed.
    if why and not (why.endswith("outside --allow") and any(claim.caused_by for claim in finding.members)):
        return f"{finding.path} {why}"
    quotes_head = finding.placed and finding.side == "head" and finding.evidence
    if quotes_head and not locator.occurrences([finding.path], finding.evidence, finding.line):
        return f"the code that it quotes is not in {finding.path} at {shop.start[:7]}; commit it, or review again"
    return ""
