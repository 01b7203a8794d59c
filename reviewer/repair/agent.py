"""Edits by an outside coding agent. It gets the brief on standard input, and changes the worktree itself."""

import re
from collections.abc import Iterator

from reviewer.domain.globs import matches
from reviewer.repair import dependencies
from reviewer.repair.answers import TestEdits
from reviewer.repair.job import Job, Workshop
from reviewer.repair.ownership import Role
from reviewer.repair.runner import CommandRunner
from reviewer.repair.stops import Rejected, Stop

_STATED = re.compile(r"^EXPECTED FAILURE:(.*)$", re.MULTILINE)
_LONGEST_SUMMARY = 2000


def delegate(job: Job, fixer: CommandRunner, role: Role, evidence: dict[str, str]) -> TestEdits:
    shop, worktree = job.shop, job.shop.worktree
    related = {"Related files": "\n".join((*job.scope.code, *job.scope.tests))}
    brief = shop.records.mask(f"{job.instructions(role, agent=True)}\n\n{job.brief(related | evidence)}\n")
    file = shop.store.git.cwd.parent / "prompt.md"
    file.write_text(brief, encoding="utf-8", errors="replace")
    surroundings, installed = worktree.surroundings(), dependencies.fingerprint(worktree)
    with worktree.without(list(_withheld(shop))):
        variables = {"REVIEWER_ROLE": role, "REVIEWER_PROMPT_FILE": str(file)}
        ran = fixer.run(shop.order.fixer_command, variables, stdin=brief)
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


def _withheld(shop: Workshop) -> Iterator[str]:
    """What the agent must not read, and the links through which it could write outside the worktree."""
    root = shop.worktree.path
    with shop.work() as source:
        entries = source.head.entries
    for path, entry in entries.items():
        leads_out = entry.is_symlink and (root / path).exists() and not (root / path).resolve().is_relative_to(root)
        dangles = entry.is_symlink and not (root / path).exists()
        if leads_out or dangles or (matches(shop.config.never_send, path) and not entry.is_submodule):
            yield path
