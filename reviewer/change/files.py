"""Turns git's list of changed files into the values that a review reads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from reviewer.change import limits
from reviewer.change.attributes import linguist_marks
from reviewer.change.binary import is_binary
from reviewer.change.diff import Delta, read_hunks
from reviewer.change.exclusion import Rules
from reviewer.change.notes import notes_on
from reviewer.change.objects import Blob, Objects, TreeEntry, text_of
from reviewer.change.tree import GitTree
from reviewer.config.model import Config
from reviewer.domain.change import FileChange, Hunk, Unread
from reviewer.domain.lockfiles import is_lockfile

_IGNORE_IT = "list it under `ignore` on the base branch"


class _Draft(NamedTuple):
    file: FileChange
    compared: Delta | None = None
    """The two versions whose lines are still to be read."""
    size: int = 0


def read_files(
    base: GitTree, config: Config, changed: Sequence[Delta], whole: Sequence[TreeEntry]
) -> tuple[FileChange, ...]:
    deltas = [*changed, *(Delta(entry, entry) for entry in whole)]
    rules = Rules(config, base, linguist_marks(base, {entry.name for delta in deltas for entry in delta if entry}))
    drafts = [_draft(base.objects, rules, delta) for delta in deltas]
    files = [draft.file for draft in drafts if not draft.compared]
    # Reviewable and small files first, so that a huge one cannot use up the limits for the rest.
    waiting = sorted(
        ((draft, draft.compared) for draft in drafts if draft.compared),
        key=lambda item: (item[0].file.excluded is not None, item[0].size),
    )
    read = read_hunks(base.objects.git, [compared for _, compared in waiting])
    for (draft, compared), hunks in zip(waiting, read, strict=True):
        files.append(_with_hunks(base.objects, draft.file, compared, hunks))
    return tuple(sorted(files, key=lambda file: file.path))


def _draft(objects: Objects, rules: Rules, delta: Delta) -> _Draft:
    old, new = _content(objects, delta.old), _content(objects, delta.new)
    excluded, unseen = rules.judge(delta, old, new)
    notes = tuple(notes_on(delta, old, new))
    file = FileChange(delta.path, delta.old_path, _status(delta), kind=_kind(delta), notes=notes, excluded=excluded)
    if (latest := new if delta.new else old) and is_binary(delta.path, latest):
        return _Draft(file if excluded else _past_limit(file, "not UTF-8 text"))
    if unseen:
        file = replace(file, notes=(*notes, "shown whole, since the earlier version was left out of review"))
    if unseen or file.status == "whole" or (old and is_binary(delta.old_path, old)):
        delta, old = Delta(None, delta.new), None
    if delta.old and delta.new and delta.old.oid == delta.new.oid and delta.old.is_symlink == delta.new.is_symlink:
        return _Draft(file)
    if delta.old and delta.new and delta.old.oid == delta.new.oid:
        # The same bytes mean something else as a link than as a file.
        delta = Delta(None, delta.new)
    size = max(blob.size if blob else 0 for blob in (old, new))
    if size > limits.FILE_BYTES:
        return _Draft(_past_limit(file, f"larger than {limits.FILE_BYTES // 10**6} MB", f"split it, or {_IGNORE_IT}"))
    return _Draft(file, delta, size)


def _content(objects: Objects, entry: TreeEntry | None) -> Blob | None:
    return None if entry is None or entry.is_symlink or entry.is_submodule else objects.blob(entry.oid)


def _status(delta: Delta) -> Literal["added", "modified", "deleted", "renamed", "whole"]:
    if not delta.old:
        return "added"
    if not delta.new:
        return "deleted"
    if delta.old == delta.new:
        return "whole"
    return "modified" if delta.old.name == delta.new.name else "renamed"


def _kind(delta: Delta) -> Literal["text", "symlink", "submodule", "lockfile"]:
    if delta.latest.is_symlink:
        return "symlink"
    if delta.latest.is_submodule:
        return "submodule"
    return "lockfile" if is_lockfile(delta.path) else "text"


def _with_hunks(objects: Objects, file: FileChange, compared: Delta, hunks: tuple[Hunk, ...] | None) -> FileChange:
    if hunks is None:
        cause = f"the whole diff is past {limits.DIFF_LINES:,} lines or {limits.DIFF_BYTES // 10**6} MB"
        return _past_limit(file, cause, f"split the change, or {_IGNORE_IT}")
    file = replace(file, hunks=hunks)
    if file.kind == "lockfile" and hunks and not file.excluded:
        file = _digested(objects, file, compared)
    if not file.excluded and any(len(line.text) > limits.LINE_CHARACTERS for hunk in file.shown for line in hunk.lines):
        return _past_limit(
            file, f"has a line of over {limits.LINE_CHARACTERS:,} characters", f"wrap it, or {_IGNORE_IT}"
        )
    return file


def _digested(objects: Objects, file: FileChange, compared: Delta) -> FileChange:
    from reviewer.change.lockfiles.digest import NOTE, digest

    old, new = (text_of(blob.content) if (blob := _content(objects, entry)) else "" for entry in compared)
    shown = digest(file.path, old, new, file.hunks)
    return replace(file, digest=shown, notes=(*file.notes, NOTE)) if shown else file


def _past_limit(file: FileChange, cause: str, cure: str = _IGNORE_IT) -> FileChange:
    """A deletion is reviewed without its old lines, and a skipped file stays skipped. Any other is unread."""
    if file.excluded or file.status == "deleted":
        return replace(file, hunks=(), digest=None, notes=(*file.notes, f"lines not shown: {cause}"))
    return replace(file, excluded=Unread(f"{cause}; {cure}"))
