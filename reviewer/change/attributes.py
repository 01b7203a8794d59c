"""What the base commit's `.gitattributes` say is generated or vendored. Git does the matching."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewer.change.objects import TreeEntry, path_of
from reviewer.change.tree import GitTree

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
