"""What a checkout has and a fresh worktree lacks: installed packages, submodules, and the way to its own source."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from reviewer.change.git import Git
from reviewer.domain.templating import render
from reviewer.repair.worktree import Worktree

_COPIED = ("node_modules", "vendor")
_CACHES = (".cache", ".vite", ".vite-temp", ".tmp", "__pycache__")


def carry(user: Git, worktree: Worktree, submodules: Iterable[str], *, installed: bool) -> list[str]:
    """Copies and not links: a workspace's links would lead back to the user's source, and so would writes."""
    untracked = os.fsdecode(user.run("ls-files", "-z", "--others", "--directory")).split("\0") if installed else []
    carried = []
    for name in (name.rstrip("/") for name in untracked if name):
        theirs, ours = user.cwd / name, worktree.path / name
        if os.path.lexists(ours) or not ours.parent.is_dir() or ours.parent.resolve() != ours.parent:
            continue
        if theirs.name in _COPIED and theirs.is_dir():
            shutil.copytree(theirs, ours, symlinks=True, ignore=shutil.ignore_patterns(*_CACHES))
        elif _is_venv(theirs):
            # A virtual environment cannot be moved.
            ours.symlink_to(theirs)
        else:
            continue
        carried.append(name)
    for name in (name for name in submodules if (user.cwd / name / ".git").exists()):
        without_git = shutil.ignore_patterns(".git")
        shutil.copytree(user.cwd / name, worktree.path / name, symlinks=True, ignore=without_git, dirs_exist_ok=True)
        carried.append(name)
    worktree.keep(carried)
    return carried


def redirection(root: Path, worktree: Worktree, directory: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Variables that make any Python import the worktree's source, where an editable install points at the user's."""
    directory.mkdir()
    hook = render("repair/sitecustomize.py.j2", checkout=ascii(str(root)), worktree=ascii(str(worktree.path)))
    (directory / "sitecustomize.py").write_text(hook)
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(directory), environ.get("PYTHONPATH")])),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    # `uv run` would point the user's environment at a worktree that is about to vanish.
    return variables | ({"UV_NO_SYNC": "1"} if (worktree.path / ".venv").is_symlink() else {})


def fingerprint(worktree: Worktree) -> int:
    """Changes when a dependency does. Git cannot tell, and tests must not pass by an edit that nobody gets."""
    kept = (worktree.path / name for name in worktree.kept)
    installed = (path for path in kept if path.name in _COPIED or _is_venv(path))
    return hash(frozenset(stamp for directory in installed for stamp in _stamps(directory)))


def _is_venv(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")  # noqa: PTH113 - Path.is_file raises on an unreadable directory


def _stamps(directory: Path) -> Iterator[tuple[str, str, int]]:
    for folder, folders, files in os.walk(directory):
        folders[:] = (name for name in folders if name not in _CACHES)
        # Not ctime, which also moves when uv links the same cached file into another environment.
        yield from ((folder, name, os.lstat(f"{folder}/{name}").st_mtime_ns) for name in files)
