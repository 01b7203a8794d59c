"""Applies a model's search-and-replace operations to the worktree."""

from collections.abc import Callable, Sequence
from pathlib import Path

from reviewer.repair.answers import Edit
from reviewer.repair.stops import Rejected


def apply(edits: Sequence[Edit], root: Path, objection: Callable[[str], str]) -> list[str]:
    """The paths that changed. `root` has no symlink in it, and `objection` refuses any path that is not plain."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for edit in edits:
        path = edit.path.strip().removeprefix("./")
        if why := objection(path):
            raise Rejected(f"{path} {why}")
        file = root / path
        try:
            if file.resolve() != file:
                raise Rejected(f"{path} is, or lies behind, a symlink")
            # Bytes that are not UTF-8 are written back as they were.
            text = file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""
            before.setdefault(path, text)
            after[path] = _edited(text, edit)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(after[path].encode(errors="surrogateescape"))
        except (OSError, RuntimeError) as error:
            raise Rejected(f"{path} cannot be written ({getattr(error, 'strerror', 'a loop of links')})") from None
    return [path for path in after if after[path] != before[path]]


def _edited(text: str, edit: Edit) -> str:
    newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    search, replace = (part.replace("\r\n", "\n").replace("\n", newline) for part in (edit.search, edit.replace))
    if not search:
        return text + (newline if text and not text.endswith("\n") else "") + replace
    first = text.find(search)
    if first < 0:
        raise Rejected(f"a `search` text is not in {edit.path}; copy it exactly, without line numbers", edit.search)
    if text.find(search, first + 1) >= 0:
        raise Rejected(f"a `search` text is in {edit.path} more than once; include more lines", edit.search)
    return text.replace(search, replace)
