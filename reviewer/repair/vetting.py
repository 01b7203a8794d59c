"""The checks that a changed tree passes before any of it is run."""

from collections.abc import Sequence

from reviewer.change.source import Source
from reviewer.context.syntax import parses
from reviewer.privacy.masking import MARK
from reviewer.repair.environment import SHORTEST_COPY
from reviewer.repair.ownership import Ownership, Role
from reviewer.repair.stops import Rejected
from reviewer.repair.weakening import weakening


def vet(source: Source, role: Role, ownership: Ownership, secrets: Sequence[str]) -> list[str]:
    """The paths that changed between the source's merge base and head."""
    before, after = source.merge_base, source.head
    old, new = before.entries, after.entries
    changed = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    for path in changed:
        if any(entry and (entry.is_symlink or entry.is_submodule) for entry in (old.get(path), new.get(path))):
            raise Rejected(f"{path} is a symlink or a submodule")
        if why := ownership.objection(role, path):
            raise Rejected(f"{path} {why}")
        was, now = before.read(path), after.read(path)
        if now and now.count(MARK) > (was or "").count(MARK):
            raise Rejected(f"the edit writes a mask into {path}; leave the lines that hold one as they are")
        if now and any(len(s) >= SHORTEST_COPY and s in now and s not in (was or "") for s in secrets):
            raise Rejected(f"the edit writes a credential from the environment into {path}")
        if role == "test-designer":
            if path in old and (was is None or now is None):
                raise Rejected(f"{path} is an existing test file, which may not be deleted or replaced")
            if why := weakening(path, was or "", now or ""):
                raise Rejected(f"the edit to {path} {why}; existing tests may only be added to")
    return changed


def unparsable(source: Source, paths: list[str]) -> list[str]:
    """Those that the change has broken. A file that never parsed may use syntax that our parser lacks."""
    return [
        path
        for path in paths
        if parses(path, source.head.read(path) or "") is False
        and (not source.merge_base.has(path) or parses(path, source.merge_base.read(path) or ""))
    ]
