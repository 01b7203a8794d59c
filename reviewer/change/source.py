"""Where a change comes from: three trees and their history, before any configuration is applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reviewer.change.diff import Delta, deltas
from reviewer.change.files import read_files
from reviewer.change.objects import TreeEntry
from reviewer.change.tree import GitTree
from reviewer.config.model import Config
from reviewer.domain.change import Change, Subject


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
        change = replace(self.history, files=read_files(self.base, config, changed, whole))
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
