"""A scratch repository that borrows the user's objects. All of a repair's commits are made here."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reviewer.change.git import Git, scratch_repository
from reviewer.change.objects import open_objects, path_of
from reviewer.change.snapshot import git_path
from reviewer.change.source import Source
from reviewer.change.tree import GitTree
from reviewer.domain.change import Change
from reviewer.domain.paths import is_test

_STAND_IN = {"name": "Quorum Review", "email": "quorum-review@noreply.invalid"}


@dataclass(frozen=True)
class Store:
    git: Git

    @classmethod
    def borrowing(cls, user: Git, directory: Path) -> "Store":
        directory.mkdir()
        git = scratch_repository(directory, user.text("rev-parse", "--show-object-format"))
        lend(git_path(user, "objects").parent, directory)
        tags = user.run("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
        git.run("update-ref", "--stdin", stdin=tags)
        identity = {
            f"user.{part}": user.text("config", f"user.{part}", ok=(0, 1)) or stand_in
            for part, stand_in in _STAND_IN.items()
        }
        return cls(git.with_config(identity | {"core.whitespace": "cr-at-eol", "core.quotePath": "false"}))

    @contextmanager
    def source(self, base: str, before: str, after: str) -> Iterator[Source]:
        """The change between two commits or trees, with `base` as the home of the configuration."""
        with open_objects(self.git) as objects:
            home, old, new = (GitTree(objects, oid) for oid in (base, before, after))
            yield Source(home, old, new, Change((), base, before, after))

    def tree_of(self, commit: str) -> str:
        return self.git.text("rev-parse", f"{commit}^{{tree}}")

    def with_tests_of(self, tree: str, commit: str) -> str:
        """The commit's tree, with the other tree's test files."""
        git = self.git.with_environ(GIT_INDEX_FILE=str(self.git.cwd / "graft-index"))
        git.run("read-tree", commit)
        entries = git.run("ls-tree", "-r", "-z", tree).split(b"\0")[:-1]
        tests = (entry + b"\0" for entry in entries if is_test(path_of(entry.partition(b"\t")[2])))
        git.run("update-index", "-z", "--index-info", stdin=b"".join(tests))
        return git.text("write-tree")

    def commit(self, tree: str, parent: str, message: str) -> str:
        return self.git.text("commit-tree", tree, "-p", parent, stdin=message.encode(errors="replace"))

    def patch(self, before: str, after: str) -> bytes:
        return self.git.run("diff", "--binary", before, after)

    def changed(self, before: str, after: str) -> list[str]:
        return self.git.text("diff", "--name-only", "--no-renames", "-z", before, after).split("\0")

    def stat(self, before: str, after: str) -> str:
        return self.git.run("diff", "--stat=110", before, after).decode(errors="replace").rstrip()

    def check(self, before: str, after: str) -> str:
        """What `git diff --check` objects to."""
        return self.git.text("diff", "--check", before, after, ok=(0, 2))


def lend(lender: Path, borrower: Path) -> None:
    """Lets one git directory read another's objects."""
    (borrower / "objects/info/alternates").write_bytes(os.fsencode(lender / "objects") + b"\n")
    if (lender / "shallow").exists():
        shutil.copyfile(lender / "shallow", borrower / "shallow")
