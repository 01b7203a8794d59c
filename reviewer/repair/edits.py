"""How a role changes the worktree: a model or an outside agent proposes edits, which are checked and retried."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from reviewer.change.objects import text_of
from reviewer.domain.paths import is_code
from reviewer.privacy.secret_files import holds_secrets, secret_values
from reviewer.repair.ownership import CheckedEdits, RepairRole, check_edits
from reviewer.repair.prompts import Edit, ExistingTest, SourceEdits, TestEdits
from reviewer.repair.request import ATTEMPTS
from reviewer.repair.run import RepairRun, TaskRun
from reviewer.repair.shell import CommandRunner
from reviewer.repair.stops import Rejected, Stop
from reviewer.repair.weakening import TEST
from reviewer.report.escaping import one_line, shorten

T = TypeVar("T")
_LONGEST_DIFF = 20_000
_LONGEST_SUMMARY = 2000
_LONGEST_QUOTE = 600


@dataclass(frozen=True)
class Proposal:
    tree: str
    edits: CheckedEdits
    expected_failure: str
    subject: str
    """What its author would call the commit."""
    reasons: dict[str, str]
    """For each existing test that it changes, and each file with new code outside the chosen place."""


def attempt(
    job: TaskRun, role: RepairRole, evidence: dict[str, str], judge: Callable[[Proposal], T], times: int = ATTEMPTS
) -> T:
    """What `judge` makes of the first proposal that it does not reject. Raises the last rejection."""
    run, worktree = job.run, job.run.worktree
    seen: set[tuple[str, str]] = set()
    feedback: dict[str, str] = {}
    last = Rejected("nothing was proposed")
    for number in range(1, times + 1):
        run.records.say(f"Attempt {number} of {times}.")
        diff = ""
        try:
            proposal = _propose(job, role, evidence | feedback)
            diff = run.store.patch(worktree.tree, proposal.tree).decode(errors="replace")
            diff = run.runner.redact(diff)[:_LONGEST_DIFF]
            run.records.block(diff, "diff")
            if (proposal.tree, proposal.expected_failure) in seen:
                run.records.say("It repeats an earlier attempt, so there is no progress.")
                break
            seen.add((proposal.tree, proposal.expected_failure))
            if proposal.reasons:
                run.records.items("Reasons", (f"{what}: {why}" for what, why in proposal.reasons.items()))
            return judge(proposal)
        except Rejected as rejection:
            last = rejection
        run.records.say(f"Rejected: {last}.")
        if last.final:
            break
        run.progress(run.records.mask(f"attempt {number} was rejected: {last}"))
        feedback = {"Your last attempt, now undone": diff, "Why it was rejected": f"{last}\n\n{last.output}".strip()}
    raise last


def _propose(job: TaskRun, role: RepairRole, evidence: dict[str, str]) -> Proposal:
    run, worktree, ownership = job.run, job.run.worktree, job.run.ownership(job.task)
    worktree.restore()
    answer: TestEdits | SourceEdits
    if run.fixer:
        answer = _delegate(job, run.fixer, role, evidence)
    else:
        answer = job.ask(role, TestEdits, evidence) if role == "test-designer" else job.ask(role, SourceEdits, evidence)
        if answer.summary:
            run.records.say(f"The {role} says: {answer.summary}")
    written = apply(answer.edits, worktree.path, partial(ownership.objection, role))
    tree, said = worktree.capture(), answer.summary.strip()
    edits = check_edits(run.store.source(run.base, worktree.tree, tree), role, ownership, run.models.secrets)
    if ignored := [path for path in written if path not in edits.paths]:
        raise Rejected(f"git ignores {ignored[0]}, so it could not be committed")
    if not edits.paths and said and not answer.edits:
        # An agent's reason is at the end of what it printed.
        quote = one_line(said)[-_LONGEST_QUOTE:] if run.fixer else shorten(one_line(said), _LONGEST_QUOTE)
        raise Rejected(f'the {role} changed nothing, and says: "{quote}"', final=True)
    if not edits.paths:
        raise Rejected(f"the {role} changed no file")
    if complaint := run.store.check(worktree.tree, tree):
        raise Rejected("`git diff --check` finds whitespace errors or conflict markers", complaint)
    # All that an agent printed is no summary.
    summary = "" if run.fixer else said
    if isinstance(answer, TestEdits):
        return Proposal(tree, edits, answer.expected_failure.strip(), "", _update_reasons(edits, answer, summary))
    outside = [path for path in edits.new_code if not job.scope.admits(path)]
    reason = answer.placement_reason.strip() or summary
    if outside and not reason:
        raise Rejected(f"{outside[0]} has new code outside the chosen place; put it there, or give the reason")
    reasons = {f"New code in {path}, outside the chosen place": reason for path in outside}
    return Proposal(tree, edits, "", answer.subject.strip() or summary, reasons)


def _update_reasons(edits: CheckedEdits, answer: TestEdits, summary: str) -> dict[str, str]:
    """The reason for each existing test that the edit changes. One that names no test serves any test."""
    given = [each for each in answer.updated_tests if each.reason.strip()]
    general = next((each.reason for each in given if not each.test), summary)
    reasons = {}
    for path, part in edits.changed_tests:
        name = part.removeprefix(TEST)
        own = (each.reason for each in given if each.test and (name in each.test or each.test in name))
        # An import or a helper changes for the sake of the tests, and so shares their reason.
        fallback = general or ("" if part.startswith(TEST) else next((each.reason for each in given), ""))
        if not (reason := next(own, fallback)):
            raise Rejected(f"the edit changes the existing {part} in {path}, and gives no reason")
        reasons[f"Changed {part} in {path}"] = reason
    return reasons


def apply(edits: Sequence[Edit], root: Path, objection: Callable[[str], str]) -> list[str]:
    """The paths that changed. `root` has no symlink in it, and `objection` refuses any path that is not plain."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for edit in edits:
        path = edit.path.strip().removeprefix("./")
        if why := objection(path):
            raise Rejected(f"{path} {why}")
        file = root / path
        try:
            if file.resolve() != file:
                raise Rejected(f"{path} is, or lies behind, a symlink")
            # Bytes that are not UTF-8 are written back as they were.
            text = file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""
            before.setdefault(path, text)
            after[path] = _edited(text, edit)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(after[path].encode(errors="surrogateescape"))
        except (OSError, RuntimeError) as error:
            raise Rejected(f"{path} cannot be written ({getattr(error, 'strerror', 'a loop of links')})") from None
    return [path for path in after if after[path] != before[path]]


def _edited(text: str, edit: Edit) -> str:
    newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    search, replace = (part.replace("\r\n", "\n").replace("\n", newline) for part in (edit.search, edit.replace))
    if not search:
        return text + (newline if text and not text.endswith("\n") else "") + replace
    first = text.find(search)
    if first < 0:
        raise Rejected(f"a `search` text is not in {edit.path}; copy it exactly, without line numbers", edit.search)
    if text.find(search, first + 1) >= 0:
        raise Rejected(f"a `search` text is in {edit.path} more than once; include more lines", edit.search)
    return text.replace(search, replace)


def _delegate(
    job: TaskRun, fixer: CommandRunner, role: RepairRole, evidence: dict[str, str]
) -> TestEdits | SourceEdits:
    """Runs the outside agent, which gets its brief on standard input and changes the worktree itself."""
    run, worktree = job.run, job.run.worktree
    related = {"The project's rules": job.rules, "Related files": "\n".join((*job.scope.code, *job.scope.tests))}
    brief = run.records.mask(f"{job.instructions(role, agent=True)}\n\n{job.brief(related | evidence)}\n")
    file = run.store.git.cwd.parent / "prompt.md"
    file.write_text(brief, encoding="utf-8", errors="replace")
    around, installed = worktree.fingerprint(), run.dependencies.fingerprint()
    with worktree.without(list(_withheld(run))):
        variables = {"REVIEWER_ROLE": role, "REVIEWER_PROMPT_FILE": str(file)}
        ran = fixer.run(run.request.fixer_command, variables, stdin=brief)
    if run.dependencies.fingerprint() != installed:
        raise Stop("the fixer command changed installed dependencies, so no test result could be trusted; forbid that")
    if worktree.fingerprint() != around:
        raise Stop("the fixer command changed .git or wrote outside the worktree; forbid that")
    if ran.code is None:
        raise Stop(f"the fixer command {ran.ending}; raise --command-timeout if it needs longer")
    if ran.code != 0:
        raise Rejected(f"the fixer command {ran.ending}", ran.output)
    summary = ran.output[-_LONGEST_SUMMARY:]

    def stated(label: str) -> str:
        return "".join(re.findall(rf"^{label}:(.*)$", ran.output, re.MULTILINE)[-1:]).strip("`\"' \r")

    if role == "implementer":
        return SourceEdits(summary=summary, edits=[], placement_reason=stated("PLACEMENT"), subject=stated("SUBJECT"))
    updated = [ExistingTest(reason=stated("UPDATED TESTS"))]
    return TestEdits(summary=summary, edits=[], updated_tests=updated, expected_failure=stated("EXPECTED FAILURE"))


def _withheld(run: RepairRun) -> Iterator[str]:
    """What the agent must not read, and the links through which it could write outside the worktree."""
    root = run.worktree.path
    for path, entry in run.work().head.entries.items():
        file = root / path
        leads_out = entry.is_symlink and not (file.exists() and file.resolve().is_relative_to(root))
        if leads_out or (not entry.is_submodule and (path in run.withheld or holds_secrets(path))):
            yield path
    for name in run.worktree.kept:
        if (root / name).is_file() and not is_code(name) and secret_values(name, text_of((root / name).read_bytes())):
            yield name
