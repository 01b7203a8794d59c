"""The versions of files that a change's commits wrote, and that only its history still holds."""

from collections.abc import Iterator, Sequence

from reviewer.change.diff import files_written
from reviewer.change.git import Git
from reviewer.change.objects import TreeEntry
from reviewer.change.tree import GitTree
from reviewer.domain.change import EarlierVersion

_REGULAR = ("100644", "100755")


def own_commits(git: Git, head: str, *bases: str) -> tuple[str, ...]:
    """The commits that `head` has and the bases lack, oldest first, merges included."""
    excluded = (f"^{base}" for base in bases if base)
    return tuple(git.text("rev-list", "--reverse", head, *excluded, "--").split()) if head else ()


def earlier_versions(head: GitTree, commits: Sequence[str], paths: Sequence[str] = ()) -> Iterator[EarlierVersion]:
    """Each text that one of the commits wrote under `paths`, unless the head has the same."""
    if not commits:
        return

    def text(entry: TreeEntry) -> str:
        return (head.objects.blob(entry.oid).text or "") if entry.mode in _REGULAR else ""

    for commit, entry, in_parents in files_written(head.objects.git, commits, [path for path in paths if path]):
        kept = head.entries.get(entry.path)
        if (kept is None or kept.oid != entry.oid) and (written := text(entry)):
            yield EarlierVersion(commit, entry.path, written, "\n".join(map(text, in_parents)))
