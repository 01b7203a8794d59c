"""Tells from git whether a change exactly undoes a commit of its base branch."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from reviewer.change.diff import files_written
from reviewer.change.git import Git
from reviewer.change.tree import GitTree
from reviewer.domain.errors import ReviewerError

MOST_COMMITS = 100
MOST_CANDIDATES = 4

OpenHistory = Callable[[str, int, bool], AbstractContextManager[Git]]
"""Gives a repository that holds a commit and its ancestors to some depth, with or without their files' contents."""

_POSITIONS = re.compile(rb"^(?:index |@@ ).*\n", re.MULTILINE)


def reverted_commit(open_history: OpenHistory, merge_base: GitTree, head: GitTree, merge_base_sha: str) -> str:
    """The recent commit whose patch is this change's, reversed. Empty if there is none, or it cannot be told."""
    git = head.objects.git
    try:
        names = _changed_names(git, head.oid, merge_base.oid)
        with open_history(merge_base_sha, MOST_COMMITS + 1, False) as history:
            listed = history.text("rev-list", "--parents", f"--max-count={MOST_COMMITS}", merge_base_sha, "--")
            parents = {shas[0]: shas[1] for shas in map(str.split, listed.split("\n")) if len(shas) > 1}
            names_by_commit: dict[str, list[bytes]] = {}
            for file in files_written(history, [f"{commit} {parent}" for commit, parent in parents.items()]):
                names_by_commit.setdefault(file.commit, []).append(file.entry.name)
        same_files = [commit for commit in parents if names_by_commit.get(commit) == names]
        undone, redone = _patch(git, head.oid, merge_base.oid), _patch(git, merge_base.oid, head.oid)
        reverted = ""
        for commit in same_files[:MOST_CANDIDATES]:
            with open_history(commit, 2, True) as history:
                patch = _patch(history, parents[commit], commit)
            if patch == redone:
                # This very change has landed before and was reverted, so it is reviewed like any other.
                return ""
            reverted = reverted or (commit if patch == undone else "")
    except ReviewerError:
        # The review then blocks as it does for any other change.
        return ""
    return reverted


def _changed_names(git: Git, old: str, new: str) -> list[bytes]:
    return git.run("diff-tree", "-r", "-z", "--no-renames", "--name-only", old, new).split(b"\0")[:-1]


def _patch(git: Git, old: str, new: str) -> bytes:
    """Without line numbers and object ids, so that later edits elsewhere in its files make no difference."""
    return _POSITIONS.sub(b"", git.run("diff-tree", "-r", "-p", "--binary", "--no-renames", old, new))
