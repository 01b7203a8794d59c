"""Where a change comes from (three trees and their history), and its files as the values that a review reads."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from reviewer.change.content import is_binary
from reviewer.change.diff import DIFF_BYTES, DIFF_LINES, Delta, compare_rows, deltas, read_hunks
from reviewer.change.exclusion import SkipRules, linguist_marks
from reviewer.change.notebooks import NotebookError, Row
from reviewer.change.objects import FILE_BYTES, Blob, Objects, TreeEntry, text_of
from reviewer.change.readable import plain_rows, readable_rows
from reviewer.change.tree import GitTree
from reviewer.config.model import Config
from reviewer.domain.change import Change, FileChange, Hunk, Skipped, Subject, Unread
from reviewer.domain.paths import is_lockfile, is_notebook

LINE_CHARACTERS = 100_000
_IGNORE_IT = "list it under `ignore` on the base branch"
_NOTEBOOK_NOTE = (
    "shown as the source of its cells, each under a `# %%` line that is not in the file. Left out: outputs, "
    "attachments and most metadata"
)
_MODES = {"100644": "regular file", "100755": "executable file", "120000": "symlink", "160000": "submodule"}


@dataclass(frozen=True)
class Source:
    base: GitTree
    merge_base: GitTree
    head: GitTree
    history: Change
    """Everything about the change but its files."""
    paths: Sequence[str] = ()
    """Files and directories to keep to, from the root, which is the empty path. None means all that changed."""

    def subject(self, config: Config) -> Subject:
        changed = list(deltas(self.head.objects.git, self.merge_base.oid, self.head.oid))
        changed, whole = self._select(changed) if self.paths else (changed, [])
        change = replace(self.history, files=_read_files(self.base, config, changed, whole))
        return Subject(change, head=self.head, merge_base=self.merge_base, base=self.base)

    def _select(self, changed: Sequence[Delta]) -> tuple[list[Delta], list[TreeEntry]]:
        """The changes under the named paths, and the files of each named path that has none."""
        named = set(self.paths)
        places = {delta: ancestry(delta.path) | ancestry(delta.old_path) for delta in changed}
        unchanged = named.difference(*places.values())
        return (
            [delta for delta in changed if named & places[delta]],
            [entry for path, entry in self.head.entries.items() if unchanged and unchanged & ancestry(path)],
        )


def ancestry(path: str) -> set[str]:
    """The path and every directory above it."""
    parts = path.split("/")
    return {"/".join(parts[:depth]) for depth in range(len(parts) + 1)}


class _Draft(NamedTuple):
    file: FileChange
    compared: Delta | None = None
    """The two versions whose lines are still to be read."""
    size: int = 0
    rows: tuple[Sequence[Row], Sequence[Row]] | None = None
    """What a model reads of each version, where that is not simply its lines."""


def _read_files(
    base: GitTree, config: Config, changed: Sequence[Delta], whole: Sequence[TreeEntry]
) -> tuple[FileChange, ...]:
    deltas = [*changed, *(Delta(entry, entry) for entry in whole)]
    marks = linguist_marks(base, {entry.name for delta in deltas for entry in delta if entry})
    rules = SkipRules(config, base, marks)
    drafts = [_draft(base.objects, rules, delta) for delta in deltas]
    files = [draft.file for draft in drafts if not draft.compared]
    # Reviewable and small files first, so that a huge one cannot use up the limits for the rest.
    waiting = sorted(
        ((draft, draft.compared) for draft in drafts if draft.compared),
        key=lambda item: (item[0].file.excluded is not None, item[0].size),
    )
    read = read_hunks(base.objects.git, [compared for _, compared in waiting])
    digests = iter(compare_rows(base.objects.git, [draft.rows for draft, _ in waiting if draft.rows]))
    for (draft, compared), hunks in zip(waiting, read, strict=True):
        file = replace(draft.file, digest=next(digests)) if draft.rows else draft.file
        fits = not draft.rows or file.digest is not None
        files.append(_with_hunks(base.objects, file, compared, hunks if fits else None))
    return tuple(sorted(files, key=lambda file: file.path))


def _draft(objects: Objects, rules: SkipRules, delta: Delta) -> _Draft:
    old, new = _content(objects, delta.old), _content(objects, delta.new)
    excluded, unseen = rules.judge(delta, old, new)
    notes = tuple(_notes(delta, old, new))
    file = FileChange(delta.path, delta.old_path, _status(delta), kind=_kind(delta), notes=notes, excluded=excluded)
    if (latest := new if delta.new else old) and is_binary(delta.path, latest):
        return _Draft(file if excluded else replace(file, notes=(*notes, "lines not shown: not UTF-8 text")))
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
    if size > FILE_BYTES:
        cure = "clear its outputs" if file.kind == "notebook" else "split it"
        return _Draft(_past_limit(file, f"larger than {FILE_BYTES // 10**6} MB", f"{cure}, or {_IGNORE_IT}"))
    if file.excluded or file.kind not in ("text", "notebook"):
        return _Draft(file, delta, size)
    try:
        rows = _rows(file, old if delta.old else None, new)
    except NotebookError as error:
        # Its lines are still scanned for credentials.
        unread = _past_limit(file, f"is a notebook that {error}", f"repair it or clear its outputs, or {_IGNORE_IT}")
        return _Draft(unread, delta if unread.excluded else None, size)
    return _Draft(file, delta, size, rows)


def _rows(file: FileChange, old: Blob | None, new: Blob | None) -> tuple[Sequence[Row], Sequence[Row]] | None:
    before, after = (text_of(blob.content) if blob else "" for blob in (old, new))
    new_rows = readable_rows(file.path, after)
    try:
        old_rows = readable_rows(file.old_path, before)
    except NotebookError:
        if new is None:
            raise
        # A repaired notebook is read whole.
        old_rows = []
    if old_rows is None and new_rows is None:
        return None
    return plain_rows(before) if old_rows is None else old_rows, plain_rows(after) if new_rows is None else new_rows


def _content(objects: Objects, entry: TreeEntry | None) -> Blob | None:
    return None if entry is None or not entry.is_regular else objects.blob(entry.oid)


def _status(delta: Delta) -> Literal["added", "modified", "deleted", "renamed", "whole"]:
    if not delta.old:
        return "added"
    if not delta.new:
        return "deleted"
    if delta.old == delta.new:
        return "whole"
    return "modified" if delta.old.name == delta.new.name else "renamed"


def _kind(delta: Delta) -> Literal["text", "symlink", "submodule", "lockfile", "notebook"]:
    if delta.latest.is_symlink:
        return "symlink"
    if delta.latest.is_submodule:
        return "submodule"
    return "lockfile" if is_lockfile(delta.path) else "notebook" if is_notebook(delta.path) else "text"


def _with_hunks(objects: Objects, file: FileChange, compared: Delta, hunks: tuple[Hunk, ...] | None) -> FileChange:
    if hunks is None:
        cause = f"the whole diff is past {DIFF_LINES:,} lines or {DIFF_BYTES // 10**6} MB"
        return _past_limit(file, cause, f"split the change, or {_IGNORE_IT}")
    file = replace(file, hunks=hunks)
    if file.kind == "lockfile" and hunks and not file.excluded:
        file = _digested(objects, file, compared)
    if file.kind == "notebook" and file.digest is not None:
        if not file.digest and file.status == "modified":
            return replace(file, excluded=Skipped("outputs"))
        file = replace(file, notes=(*file.notes, _NOTEBOOK_NOTE))
    if not file.excluded and any(len(line.text) > LINE_CHARACTERS for hunk in file.shown for line in hunk.lines):
        return _past_limit(file, f"has a line of over {LINE_CHARACTERS:,} characters", f"wrap it, or {_IGNORE_IT}")
    return file


def _digested(objects: Objects, file: FileChange, compared: Delta) -> FileChange:
    from reviewer.change.lockfiles.digest import NOTE, digest

    old, new = (text_of(blob.content) if (blob := _content(objects, entry)) else "" for entry in compared)
    shown = digest(file.path, old, new, file.hunks)
    return replace(file, digest=shown, notes=(*file.notes, NOTE)) if shown else file


def _past_limit(file: FileChange, cause: str, cure: str) -> FileChange:
    """The file without its lines, as unread. A deletion is still reviewed, and a skipped file stays skipped."""
    if file.excluded or file.status == "deleted":
        return replace(file, hunks=(), digest=None, notes=(*file.notes, f"lines not shown: {cause}"))
    return replace(file, excluded=Unread(f"{cause}; {cure}"))


def _notes(delta: Delta, old: Blob | None, new: Blob | None) -> Iterator[str]:
    """What a file's diff lines do not show."""
    if delta.old and delta.new and delta.old.mode != delta.new.mode:
        before, after = delta.old.mode, delta.new.mode
        yield f"mode changed from {before} ({_MODES[before]}) to {after} ({_MODES[after]})"
    elif not delta.old and delta.latest.mode == "100755":
        yield "executable"
    if (latest := new if delta.new else old) and not latest.size:
        yield "empty file"
    if not new or new.too_large or new.looks_binary:
        return
    if old and old.size and new.size and not (old.too_large or old.looks_binary):
        yield from _differences(old.content, new.content)
    if new.content.count(b"\r") > new.content.count(b"\r\n"):
        yield "holds a lone carriage return, which some languages read as the end of a line"
    if new.content.decode(errors="replace").encode() != new.content:
        yield "not UTF-8: bytes that cannot be decoded are shown as \ufffd"


def _differences(old: bytes, new: bytes) -> Iterator[str]:
    before, after = _line_endings(old), _line_endings(new)
    if before and after and before != after:
        yield f"line endings changed from {before} to {after}"
    if old.endswith(b"\n") != new.endswith(b"\n"):
        yield "final newline added" if new.endswith(b"\n") else "final newline removed"
    if old.startswith(codecs.BOM_UTF8) != new.startswith(codecs.BOM_UTF8):
        yield "byte order mark added" if new.startswith(codecs.BOM_UTF8) else "byte order mark removed"


def _line_endings(content: bytes) -> str:
    crlf = content.count(b"\r\n")
    return " and ".join(name for name, count in (("LF", content.count(b"\n") - crlf), ("CRLF", crlf)) if count)
