"""How a role changes the worktree: propose, vet, judge, and correct itself a bounded number of times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from reviewer.repair import edits
from reviewer.repair.agent import delegate
from reviewer.repair.answers import Edits, TestEdits
from reviewer.repair.job import Job
from reviewer.repair.order import ATTEMPTS
from reviewer.repair.ownership import Role
from reviewer.repair.stops import Rejected
from reviewer.repair.vetting import unparsable, vet

T = TypeVar("T")
LOOKUPS = 2
_LONGEST_DIFF = 20_000


@dataclass(frozen=True)
class Proposal:
    tree: str
    paths: list[str]
    unparsable: list[str]
    expected_failure: str


def attempt(job: Job, role: Role, evidence: dict[str, str], judge: Callable[[Proposal], T], times: int = ATTEMPTS) -> T:
    """What `judge` makes of the first proposal that it does not reject. Raises the last rejection."""
    shop, worktree = job.shop, job.shop.worktree
    read: list[str] = []
    seen: set[tuple[str, str]] = set()
    feedback: dict[str, str] = {}
    for number in range(1, times + 1):
        shop.records.say(f"Attempt {number} of {times}.")
        diff = ""
        try:
            proposal = _propose(job, role, evidence | feedback, read)
            diff = shop.store.patch(worktree.tree, proposal.tree).decode(errors="replace")
            diff = shop.records.mask(diff)[:_LONGEST_DIFF]
            shop.records.block(diff, "diff")
            if (proposal.tree, proposal.expected_failure) in seen:
                shop.records.say("It repeats an earlier attempt, so there is no progress.")
                break
            seen.add((proposal.tree, proposal.expected_failure))
            return judge(proposal)
        except Rejected as rejection:
            last = rejection
        shop.records.say(f"Rejected: {last}.")
        shop.progress(shop.records.mask(f"attempt {number} was rejected: {last}"))
        feedback = {"Your last attempt, now undone": diff, "Why it was rejected": f"{last}\n\n{last.output}".strip()}
    raise last


def _propose(job: Job, role: Role, evidence: dict[str, str], read: list[str]) -> Proposal:
    shop, worktree, ownership = job.shop, job.shop.worktree, job.shop.ownership(job.task)
    worktree.restore()
    answer = delegate(job, shop.fixer, role, evidence) if shop.fixer else _ask(job, role, evidence, read)
    if answer.summary and not shop.fixer:
        shop.records.say(f"The {role} says: {answer.summary}")
    written = edits.apply(answer.edits, worktree.path, partial(ownership.objection, role))
    tree = worktree.capture()
    with shop.store.source(shop.base, worktree.tree, tree) as source:
        paths = vet(source, role, ownership, shop.crew.secrets)
        broken = unparsable(source, paths)
    if ignored := [path for path in written if path not in paths]:
        raise Rejected(f"git ignores {ignored[0]}, so it could not be committed")
    if not paths:
        raise Rejected(f"the {role} changed no file")
    if complaint := shop.store.check(worktree.tree, tree):
        raise Rejected("`git diff --check` finds whitespace errors or conflict markers", complaint)
    return Proposal(tree, paths, broken, answer.expected_failure.strip() if isinstance(answer, TestEdits) else "")


def _ask(job: Job, role: Role, evidence: dict[str, str], read: list[str]) -> Edits:
    """`read` gathers the files that the model asks for, which later attempts are shown too."""
    for _ in range(LOOKUPS + 1):
        answer = job.ask(role, TestEdits if role == "test-designer" else Edits, evidence, read)
        if answer.edits or set(answer.read) <= set(read):
            break
        read += answer.read
    return answer
