"""The scratch worktree. Its state is a git tree, so that anything a command does to it can be seen and undone."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from reviewer.change.git import Git, scratch_repository
from reviewer.repair.stops import Stop
from reviewer.repair.store import Store, lend

# This outranks every `.gitattributes`: a file is committed with exactly the bytes that were tested.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_LITTER = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".aider*")


class Worktree:
    def __init__(self, store: Store, path: Path, commit: str) -> None:
        self.path, self.commit = path, commit
        self.tree = store.tree_of(commit)
        """What has been accepted so far. `restore` returns to it."""
        self.kept: list[str] = []
        """Untracked dependencies, which no cleaning removes."""
        self._home, self._index = store.git.cwd, store.git.cwd / "worktree-index"
        self._git = Git(path, store.git.environ).with_environ(GIT_WORK_TREE=str(path), GIT_INDEX_FILE=str(self._index))
        self._ignored = list(_LITTER)
        path.mkdir(parents=True)
        (self._home / "info").mkdir(exist_ok=True)
        (self._home / "info/attributes").write_text(_ATTRIBUTES)
        # Tools that call git get a repository of their own, which ours never reads.
        self._guest = self._home.parent / "guest"
        self._guest.mkdir()
        guest = scratch_repository(self._guest, store.git.text("rev-parse", "--show-object-format"))
        guest.run("config", "core.bare", "false")
        lend(self._home, self._guest)
        # Some builds take their version from `git describe`.
        tags = store.git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (self._guest / "packed-refs").write_bytes(tags)
        self._guest_config = (self._guest / "config").read_bytes()
        self.ignore(())
        self.restore()

    def restore(self, tree: str = "") -> None:
        """Exactly that tree and the dependencies: no stale bytecode, build output or report survives."""
        if self.path.is_symlink() or not self.path.is_dir():
            raise Stop("a command removed the scratch worktree; make it leave its working directory in place")
        self._git.run("read-tree", "--reset", "-u", tree or self.tree)
        self._git.run("clean", "-ffdxq", *(f"--exclude={literal_glob(path)}" for path in self.kept))
        for path in (self.path / ".git", self._guest / "hooks"):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        (self._guest / "hooks").mkdir()
        (self.path / ".git").write_bytes(b"gitdir: " + os.fsencode(self._guest) + b"\n")
        (self._guest / "HEAD").write_text(f"{self.commit}\n")
        (self._guest / "config").write_bytes(self._guest_config)
        shutil.copy2(self._index, self._guest / "index")

    def capture(self) -> str:
        """The tree of the files as they are now, less those that git ignores."""
        self._git.run("add", "--all")
        return self._git.text("write-tree")

    def altered(self) -> list[str]:
        """Tracked files that differ from what was last restored."""
        return _names(self._git.run("diff", "--name-only", "-z", "--ignore-submodules"))

    def untracked(self, *, ignored: bool = False) -> list[str]:
        options = () if ignored else ("--exclude-standard",)
        return _names(self._git.run("ls-files", "-z", "--others", "--directory", *options))

    def keep(self, paths: Collection[str]) -> None:
        self.kept += (path.rstrip("/") for path in paths)
        self.ignore(paths)

    def ignore(self, paths: Collection[str]) -> None:
        self._ignored += map(literal_glob, paths)
        (self._home / "info/exclude").write_bytes(os.fsencode("\n".join(self._ignored)))

    def surroundings(self) -> tuple[object, ...]:
        """The parts of `.git` through which an edit could run code, and what lies beside the worktree."""
        pointer, config = self.path / ".git", self._guest / "config"
        contents = (file.is_file() and file.read_bytes() for file in (pointer, config))
        return *contents, sorted(self._guest.glob("hooks/*")), sorted(self.path.parent.iterdir())

    @contextmanager
    def without(self, paths: Collection[str]) -> Iterator[None]:
        """Takes tracked files away for the block. Whatever is put in their place stays, and so shows as a change."""
        for path in paths:
            (self.path / path).unlink(missing_ok=True)
        yield
        if absent := [os.fsencode(path) for path in paths if not os.path.lexists(self.path / path)]:
            self._git.run("checkout-index", "--force", "-z", "--stdin", stdin=b"\0".join(absent) + b"\0")


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def literal_glob(path: str) -> str:
    """A gitignore line for this one path."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.rstrip("/")).replace("\n", "?")
