"""The files of one commit, read from git's objects."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from reviewer.change.objects import UTF16_MARKS, Objects, TreeEntry, path_of, text_of

_WORDS_ONLY = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))


class GitTree:
    def __init__(self, objects: Objects, oid: str) -> None:
        self.objects = objects
        self.oid = oid

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        """By path, symlinks and submodules included."""
        entries = {}
        for record in self.objects.git.run("ls-tree", "-r", "-z", self.oid).split(b"\0")[:-1]:
            details, _, name = record.partition(b"\t")
            mode, _, oid = details.decode().split()
            entries[path_of(name)] = TreeEntry(name, mode, oid)
        return entries

    @cached_property
    def _files(self) -> tuple[str, ...]:
        return tuple(path for path, entry in self.entries.items() if entry.is_regular)

    def paths(self) -> Sequence[str]:
        return self._files

    def has(self, path: str) -> bool:
        return path in self.entries

    def version(self, path: str) -> str:
        entry = self.entries.get(path)
        return f"{entry.mode} {entry.oid}" if entry else ""

    def links(self) -> Mapping[str, str]:
        links = [entry for entry in self.entries.values() if entry.is_symlink]
        blobs = self.objects.blobs([entry.oid for entry in links])
        return {entry.path: path_of(blob.content) for entry, blob in zip(links, blobs, strict=True) if blob}

    def read(self, path: str) -> str | None:
        entry = self.entries.get(path)
        return self.objects.blob(entry.oid).text if entry and entry.is_regular else None

    def holding(self, text: str, *, strict: bool = True) -> Sequence[str]:
        # Git would split the text at a line break, and an empty one matches everything.
        if not text or {"\n", "\0"} & set(text):
            return []
        found = self._grep(text.encode(errors="replace"), "-I", "-F", strict=strict)
        return sorted({*found, *(path for path in self._in_utf16 if text in (self.read(path) or ""))})

    @cached_property
    def _in_utf16(self) -> list[str]:
        """The files that git takes for binary, and cannot search, though they are text."""
        marked = self._grep(b"^(%s|%s)" % UTF16_MARKS, "-E", strict=False)
        return [path for path in marked if self.objects.blob(self.entries[path].oid).is_utf16]

    def _grep(self, pattern: bytes, *options: str, strict: bool) -> list[str]:
        grep = ("grep", "-l", "-z", *options, "-f", "-", self.oid, "--")
        with self.objects.git.stream(*grep, stdin=pattern, ok=(0, 1), strict=strict) as found:
            return [path_of(name[len(self.oid) + 1 :]) for name in found.read().split(b"\0")[:-1]]

    def mentions(self, words: Collection[str], paths: Sequence[str]) -> Mapping[str, Sequence[str]]:
        # `git grep` takes one pass per word, which a large change in a large repository cannot afford.
        wanted = {word.encode() for word in words}
        found: dict[str, list[str]] = {}
        for path, blob in zip(paths, self.objects.blobs([self.entries[path].oid for path in paths]), strict=True):
            if blob is None:
                continue
            content = text_of(blob.content).encode() if blob.is_utf16 else blob.content
            for word in wanted.intersection(content.translate(_WORDS_ONLY).split()):
                found.setdefault(word.decode(), []).append(path)
        return found


def ancestry(path: str) -> set[str]:
    """The path and every directory above it, up to the root, which is the empty path."""
    parts = path.split("/")
    return {"/".join(parts[:depth]) for depth in range(len(parts) + 1)}
