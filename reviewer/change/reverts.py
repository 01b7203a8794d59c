"""Tells from git whether a change exactly undoes a commit of its base branch. No message or title is believed."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from reviewer.change.git import Git
from reviewer.change.tree import GitTree
from reviewer.domain.errors import ReviewerError

MOST_COMMITS = 100
MOST_CANDIDATES = 3

Past = Callable[[str, int, bool], AbstractContextManager[Git]]
"""Gives a repository that holds a commit and its ancestors to some depth, with or without their files' contents."""

_POSITIONS = re.compile(rb"^(?:index |@@ ).*\n", re.MULTILINE)


def reverted_commit(past: Past, merge_base: GitTree, head: GitTree, merge_base_sha: str) -> str:
    """The recent commit whose patch is this change's, reversed. Empty if there is none, or it cannot be told."""
    git = head.objects.git
    try:
        names = _names(git, head.oid, merge_base.oid)
        with past(merge_base_sha, MOST_COMMITS + 1, False) as history:
            listed = history.text("rev-list", "--parents", f"--max-count={MOST_COMMITS}", merge_base_sha, "--")
            pairs = [line.split()[:2] for line in listed.split("\n") if " " in line]
            changed = _names_by_commit(history, pairs)
        undone = _patch(git, head.oid, merge_base.oid)
        for commit, parent in [pair for pair in pairs if changed.get(pair[0]) == names][:MOST_CANDIDATES]:
            with past(commit, 2, True) as history:
                if _patch(history, parent, commit) == undone:
                    return commit
    except ReviewerError:
        # The review then blocks as it does for any other change.
        return ""
    return ""


def _names(git: Git, old: str, new: str) -> list[bytes]:
    return git.run("diff-tree", "-r", "-z", "--no-renames", "--name-only", old, new).split(b"\0")[:-1]


def _names_by_commit(git: Git, pairs: list[list[str]]) -> dict[str, list[bytes]]:
    asked = "".join(f"{commit} {parent}\n" for commit, parent in pairs).encode()
    fields = iter(git.run("diff-tree", "--stdin", "-r", "-z", "--no-renames", "--raw", stdin=asked).split(b"\0")[:-1])
    names: dict[str, list[bytes]] = {}
    current: list[bytes] = []
    for field in fields:
        if field.startswith(b":"):
            current.append(next(fields))
        else:
            current = names[field.decode()] = []
    return names


def _patch(git: Git, old: str, new: str) -> bytes:
    """Without line numbers and object ids, so that later edits elsewhere in its files make no difference."""
    return _POSITIONS.sub(b"", git.run("diff-tree", "-r", "-p", "--binary", "--no-renames", old, new))
