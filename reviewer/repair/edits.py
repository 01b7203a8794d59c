"""How a role changes the worktree: a model or an outside agent proposes edits, which are checked and retried."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from reviewer.domain.globs import matches
from reviewer.repair import dependencies
from reviewer.repair.ownership import Role, unparsable, vet
from reviewer.repair.prompts import Edit, Edits, TestEdits
from reviewer.repair.request import ATTEMPTS
from reviewer.repair.run import RepairRun, TaskRun
from reviewer.repair.shell import CommandRunner
from reviewer.repair.stops import Rejected, Stop

T = TypeVar("T")
LOOKUPS = 2
_LONGEST_DIFF = 20_000
_STATED = re.compile(r"^EXPECTED FAILURE:(.*)$", re.MULTILINE)
_LONGEST_SUMMARY = 2000


@dataclass(frozen=True)
class Proposal:
    tree: str
    paths: list[str]
    unparsable: list[str]
    expected_failure: str


def attempt(
    job: TaskRun, role: Role, evidence: dict[str, str], judge: Callable[[Proposal], T], times: int = ATTEMPTS
) -> T:
    """What `judge` makes of the first proposal that it does not reject. Raises the last rejection."""
    run, worktree = job.run, job.run.worktree
    read: list[str] = []
    seen: set[tuple[str, str]] = set()
    feedback: dict[str, str] = {}
    for number in range(1, times + 1):
        run.records.say(f"Attempt {number} of {times}.")
        diff = ""
        try:
            proposal = _propose(job, role, evidence | feedback, read)
            diff = run.store.patch(worktree.tree, proposal.tree).decode(errors="replace")
            diff = run.records.mask(diff)[:_LONGEST_DIFF]
            run.records.block(diff, "diff")
            if (proposal.tree, proposal.expected_failure) in seen:
                run.records.say("It repeats an earlier attempt, so there is no progress.")
                break
            seen.add((proposal.tree, proposal.expected_failure))
            return judge(proposal)
        except Rejected as rejection:
            last = rejection
        run.records.say(f"Rejected: {last}.")
        run.progress(run.records.mask(f"attempt {number} was rejected: {last}"))
        feedback = {"Your last attempt, now undone": diff, "Why it was rejected": f"{last}\n\n{last.output}".strip()}
    raise last


def _propose(job: TaskRun, role: Role, evidence: dict[str, str], read: list[str]) -> Proposal:
    run, worktree, ownership = job.run, job.run.worktree, job.run.ownership(job.task)
    worktree.restore()
    answer = delegate(job, run.fixer, role, evidence) if run.fixer else _ask(job, role, evidence, read)
    if answer.summary and not run.fixer:
        run.records.say(f"The {role} says: {answer.summary}")
    written = apply(answer.edits, worktree.path, partial(ownership.objection, role))
    tree = worktree.capture()
    with run.store.source(run.base, worktree.tree, tree) as source:
        paths = vet(source, role, ownership, run.models.secrets)
        broken = unparsable(source, paths)
    if ignored := [path for path in written if path not in paths]:
        raise Rejected(f"git ignores {ignored[0]}, so it could not be committed")
    if not paths:
        raise Rejected(f"the {role} changed no file")
    if complaint := run.store.check(worktree.tree, tree):
        raise Rejected("`git diff --check` finds whitespace errors or conflict markers", complaint)
    return Proposal(tree, paths, broken, answer.expected_failure.strip() if isinstance(answer, TestEdits) else "")


def _ask(job: TaskRun, role: Role, evidence: dict[str, str], read: list[str]) -> Edits:
    """`read` gathers the files that the model asks for, which later attempts are shown too."""
    for _ in range(LOOKUPS + 1):
        answer = job.ask(role, TestEdits if role == "test-designer" else Edits, evidence, read)
        if answer.edits or set(answer.read) <= set(read):
            break
        read += answer.read
    return answer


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


def delegate(job: TaskRun, fixer: CommandRunner, role: Role, evidence: dict[str, str]) -> TestEdits:
    run, worktree = job.run, job.run.worktree
    related = {"Related files": "\n".join((*job.scope.code, *job.scope.tests))}
    brief = run.records.mask(f"{job.instructions(role, agent=True)}\n\n{job.brief(related | evidence)}\n")
    file = run.store.git.cwd.parent / "prompt.md"
    file.write_text(brief, encoding="utf-8", errors="replace")
    surroundings, installed = worktree.surroundings(), dependencies.fingerprint(worktree)
    with worktree.without(list(_withheld(run))):
        variables = {"REVIEWER_ROLE": role, "REVIEWER_PROMPT_FILE": str(file)}
        ran = fixer.run(run.request.fixer_command, variables, stdin=brief)
    if dependencies.fingerprint(worktree) != installed:
        raise Stop("the fixer command changed installed dependencies, so no test result could be trusted; forbid that")
    if worktree.surroundings() != surroundings:
        raise Stop("the fixer command changed .git or wrote outside the worktree; forbid that")
    if ran.code is None:
        raise Stop(f"the fixer command {ran.ending}; raise --command-timeout if it needs longer")
    if ran.code != 0:
        raise Rejected(f"the fixer command {ran.ending}", ran.output)
    stated = "".join(_STATED.findall(ran.output)[-1:]).strip("`\"' \r")
    return TestEdits(summary=ran.output[-_LONGEST_SUMMARY:], edits=[], expected_failure=stated)


def _withheld(run: RepairRun) -> Iterator[str]:
    """What the agent must not read, and the links through which it could write outside the worktree."""
    root = run.worktree.path
    with run.work() as source:
        entries = source.head.entries
    for path, entry in entries.items():
        leads_out = entry.is_symlink and (root / path).exists() and not (root / path).resolve().is_relative_to(root)
        dangles = entry.is_symlink and not (root / path).exists()
        if leads_out or dangles or (matches(run.config.never_send, path) and not entry.is_submodule):
            yield path
