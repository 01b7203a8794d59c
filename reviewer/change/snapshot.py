"""The index or the working tree as a git tree, written to a scratch repository and never to the user's."""

import os
import shutil
from pathlib import Path

from reviewer.change.git import Git, GitError
from reviewer.domain.errors import UsageError

_CHECKOUT_SETTINGS = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|trustctime|checkstat)$"
# This outranks every `.gitattributes`. Each of the three could rewrite what the review is shown.
_ATTRIBUTES = "* -filter -ident -working-tree-encoding\n"


def snapshot(user: Git, scratch: Git, *, staged: bool) -> str:
    """The id of a tree that holds the index or the working tree. `user` must be at the working tree's root."""
    git = _with_copied_index(user, scratch)
    try:
        if not staged:
            _add_working_tree(user, git)
        elif git.run("ls-files", "--unmerged"):
            raise UsageError("the index has unresolved conflicts; resolve them and `git add` the files")
        return git.text("write-tree", "--missing-ok")
    except GitError as error:
        raise UsageError(
            f"cannot read the working tree ({error.cause}); fix that, or name a range of commits"
        ) from error
    finally:
        # Git falls back on an index for attributes, and this one holds the change's own.
        (scratch.cwd / "snapshot").unlink(missing_ok=True)


def git_path(user: Git, name: str) -> Path:
    return Path(os.fsdecode(user.run("rev-parse", "--path-format=absolute", "--git-path", name).removesuffix(b"\n")))


def _with_copied_index(user: Git, scratch: Git) -> Git:
    index, copy = git_path(user, "index"), scratch.cwd / "snapshot"
    if index.exists():
        # With its time, which is how git knows whose cached state to distrust.
        shutil.copy2(index, copy)
    for shared in index.parent.glob("sharedindex.*"):
        shutil.copy2(shared, scratch.cwd)
    (scratch.cwd / "info").mkdir(exist_ok=True)
    (scratch.cwd / "info" / "attributes").write_text(_ATTRIBUTES)
    listed = user.text("config", "--get-regexp", _CHECKOUT_SETTINGS, ok=(0, 1)).splitlines()
    settings = {key: value or "true" for key, _, value in (line.partition(" ") for line in listed)}
    environ = scratch.with_config(settings).with_environ(GIT_WORK_TREE=str(user.cwd), GIT_INDEX_FILE=str(copy)).environ
    return Git(user.cwd, environ)


def _add_working_tree(user: Git, git: Git) -> None:
    """What `git add -A` does, without its look inside each submodule."""
    fields = git.run("diff-files", "-z", "--name-status", "--ignore-submodules=dirty").split(b"\0")[:-1]
    touched = list(zip(fields[::2], fields[1::2], strict=True))
    deleted = b"".join(name + b"\0" for status, name in touched if status == b"D")
    present = b"".join(name + b"\0" for status, name in touched if status != b"D")
    if deleted:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=deleted)
    untracked = user.run("ls-files", "-z", "--others", "--exclude-standard")
    if present or untracked:
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=present + untracked)
