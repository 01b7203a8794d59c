"""Which files are left out by rule. Every rule comes from the base commit, so a change cannot write its own."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from reviewer.change.content import is_binary, passes_for_source
from reviewer.change.diff import Delta
from reviewer.change.objects import Blob, TreeEntry, path_of, text_of
from reviewer.change.tree import GitTree
from reviewer.config.model import CONFIG_PATH, Config
from reviewer.domain.change import Skipped, Unread
from reviewer.domain.globs import matches
from reviewer.domain.paths import is_lockfile

Marks = dict[tuple[str, str], bool]
"""By path and `generated` or `vendored`. A path that no pattern covers is absent."""


def linguist_marks(base: GitTree, names: Iterable[bytes]) -> Marks:
    files = [base.entries[path] for path in base.paths() if path.rpartition("/")[2] == ".gitattributes"]
    if not files:
        return {}
    listing = b"".join(b"100644 %s\t%s\0" % (_without_bom(base, entry).encode(), entry.name) for entry in files)
    asked = b"".join(name + b"\0" for name in names)
    with TemporaryDirectory(dir=base.objects.git.cwd) as directory:
        git = base.objects.git.with_environ(GIT_INDEX_FILE=str(Path(directory, "index")))
        git.run("update-index", "-z", "--index-info", stdin=listing)
        answer = git.run(
            "check-attr", "--cached", "-z", "--stdin", "linguist-generated", "linguist-vendored", stdin=asked
        )
    fields = answer.split(b"\0")[:-1]
    return {
        (path_of(name), attribute.decode().removeprefix("linguist-")): value.lower() not in (b"unset", b"false")
        for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        if value != b"unspecified"
    }


def _without_bom(base: GitTree, entry: TreeEntry) -> str:
    """Git drops the mark when it reads a working tree's attributes, but not an index's."""
    content = base.objects.blob(entry.oid).content
    if not content.startswith(codecs.BOM_UTF8):
        return entry.oid
    return base.objects.git.text("hash-object", "-w", "--stdin", stdin=content.removeprefix(codecs.BOM_UTF8))


_VENDOR_DIRECTORY = re.compile(
    r"(?:^|(?<=/))(?:_?vendor|vendored|third[_-]?party|3rdparty|node_modules|bower_components|Pods"
    r"|\.yarn/(?:releases|plugins|sdks))/"
)
# Elsewhere such a name may be the project's own word, so a new directory is not taken at its name.
_ALWAYS_VENDORED = re.compile(r"^(?:vendor|third_party)/|(?:^|/)node_modules/")
_BUILT_NAME = re.compile(r"\.(min\.([cm]?js|css)|([cm]?js|css)\.map)$")
_HEADER_LINES = 30
_COMMENT_MARKS = ("#", "//", "/*", "*", "<!--", "--", ";", "%", '"""', "'''", "(*")
_GENERATED = re.compile(
    r"^\W*@generated\b|<auto-?generated\b|^\W*(this (file|code) (is|was|has been) |code )?(auto-?|automatically )?"
    r"(@?generated)\b.{0,200}\b(do not|don't) (edit|modify)|^\W*(do not|don't) (edit|modify)\b.{0,80}generated\b"
    r"|^\W*this (file|code) (is|was|has been) (auto-?|automatically )@?generated\b",
    re.IGNORECASE,
)


class Exclusion(NamedTuple):
    excluded: Skipped | Unread | None = None
    unseen: bool = False
    """The old version was out of review's sight, so all of the new one is shown as added."""


class Rules:
    def __init__(self, config: Config, base: GitTree, marks: Marks) -> None:
        self._config = config
        self._base = base
        self._marks = marks
        self._vendored = {directory for path in base.entries for directory in _vendor_directories(path)}

    def judge(self, delta: Delta, old: Blob | None, new: Blob | None) -> Exclusion:
        """`old` and `new` are the contents, where that side is a regular file."""
        if withheld := self._withheld(delta):
            return Exclusion(withheld)
        before = after = None
        if CONFIG_PATH not in (delta.path, delta.old_path):
            before = self._skipped(delta.old_path, old) if delta.old else None
            after = self._skipped(delta.path, new) if delta.new else before
        if after and (before or not delta.old):
            return Exclusion(after)
        if (latest := new if delta.new else old) and is_binary(delta.path, latest):
            return Exclusion(_binary(delta, old, latest))
        was_binary = old is not None and is_binary(delta.old_path, old)
        return Exclusion(unseen=delta.new is not None and (before is not None or was_binary))

    def _withheld(self, delta: Delta) -> Skipped | Unread | None:
        before, after = (matches(self._config.never_send, path) for path in (delta.old_path, delta.path))
        if before != after:
            direction = "out of" if before else "into"
            return Unread(f"renamed {direction} `never_send`, so no model may read it; check it by hand and override")
        if after and CONFIG_PATH in (delta.path, delta.old_path):
            return Unread("`never_send` covers the reviewer's own configuration; check it by hand and override")
        return Skipped("never_send") if after else None

    def _skipped(self, path: str, blob: Blob | None) -> Skipped | None:
        if matches(self._config.ignore, path):
            return Skipped("ignored")
        by_name = bool(_ALWAYS_VENDORED.search(path)) or not self._vendored.isdisjoint(_vendor_directories(path))
        if self._marks.get((path, "vendored"), by_name):
            return Skipped("vendored")
        # Every lockfile is generated, and is reviewed all the same.
        if is_lockfile(path):
            return None
        marked = self._marks.get((path, "generated"))
        return Skipped("generated") if marked or (marked is None and self._generated(path, blob)) else None

    def _generated(self, path: str, blob: Blob | None) -> bool:
        """The base's version must say so, and this one too: a file that drops its header is now written by hand."""
        entry = self._base.entries.get(path)
        if blob is None or entry is None or entry.is_submodule:
            return False
        if _BUILT_NAME.search(path):
            return True
        return _has_header(blob) and _has_header(self._base.objects.blob(entry.oid))


def _binary(delta: Delta, old: Blob | None, latest: Blob) -> Skipped | Unread | None:
    if not passes_for_source(delta.path, latest) and (old is None or not _was_source(delta, old)):
        return Skipped("binary")
    if delta.new is None:
        return None
    return Unread("looks like source but holds NUL bytes or is UTF-16; save it as UTF-8, or list it under `ignore`")


def _was_source(delta: Delta, old: Blob) -> bool:
    """A rename cannot turn a reviewed file into a skipped one."""
    return delta.old_path != delta.path and not is_binary(delta.old_path, old)


def _vendor_directories(path: str) -> Iterator[str]:
    return (path[: found.end()] for found in _VENDOR_DIRECTORY.finditer(path))


def _has_header(blob: Blob) -> bool:
    """Only the opening comments count: a generator's own source holds the same words further down."""
    for line in text_of(blob.content[:4000]).split("\n")[:_HEADER_LINES]:
        line = line.strip()[:300]
        if line.startswith(_COMMENT_MARKS):
            if _GENERATED.search(line):
                return True
        elif line and not line.startswith(("<?", "package ")):
            break
    return False
