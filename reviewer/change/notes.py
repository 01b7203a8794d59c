"""What a file's diff lines do not show."""

import codecs
from collections.abc import Iterator

from reviewer.change.diff import Delta
from reviewer.change.objects import Blob

_MODES = {"100644": "regular file", "100755": "executable file", "120000": "symlink", "160000": "submodule"}


def notes_on(delta: Delta, old: Blob | None, new: Blob | None) -> Iterator[str]:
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
