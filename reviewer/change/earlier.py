"""The versions of files that a change's commits wrote, and that only its history still holds."""

from collections.abc import Iterator, Sequence

from reviewer.change.git import Git
from reviewer.change.objects import path_of, text_of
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

    def text(mode: str, oid: str) -> str:
        blob = head.objects.blob(oid) if mode in _REGULAR else None
        return "" if blob is None or blob.too_large or blob.looks_binary else text_of(blob.content)

    # With `-c`, a merge lists only the files that differ from all of its parents.
    options = ("--stdin", "--root", "-r", "-c", "-z", "--raw", "--no-renames")
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    listed = head.objects.git.run("diff-tree", *options, "--", *filter(None, paths), stdin=asked)
    fields, commit = iter(listed.split(b"\0")[:-1]), ""
    for field in map(bytes.decode, fields):
        if not field.startswith(":"):
            commit = field
            continue
        # A mode for each parent and the commit itself, then their blobs, then a status.
        sides, details, path = field.count(":") + 1, field.lstrip(":").split(), path_of(next(fields))
        *before, after = zip(details[:sides], details[sides:-1], strict=True)
        kept = head.entries.get(path)
        if (kept is None or kept.oid != after[1]) and (written := text(*after)):
            yield EarlierVersion(commit, path, written, "\n".join(text(*parent) for parent in before))
