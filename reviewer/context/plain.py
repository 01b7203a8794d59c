"""The outline of a file in a language that is not parsed, from how definitions usually look and are indented."""

import re

from reviewer.context.outline import Definition, FileOutline
from reviewer.domain.paths import suffix

_KEYWORDS = (
    "def defp defn defun defmacro defmodule fn fun func function sub subroutine proc procedure macro mixin class struct"
    " enum interface trait protocol object contract module message service view trigger table"
)
_DEFINITION = re.compile(
    rf"[\s(]*(?:[\w@]+ ){{0,4}}?@?(?:{'|'.join(_KEYWORDS.split())}) (?:if not exists )?(?:\w+[.:])*(?P<keyword>\w+)"
    r"|\s*(?:[\w<>?\[\]]+ ){0,3}(?!(?:if|for|while|switch|catch)\b)(?P<braced>\w+) ?\([^()]*\) ?(?:async )?\{"
    r"|(?P<assigned>\w+) ?(?:<-|=) ?function\b",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s*(?:#|//|--|;|\*|/\*)")
_CLOSER = re.compile(r"\s*(?:[})]|end\b|\$\$)", re.IGNORECASE)
_OPENER = re.compile(r"\s*(?:\{|\).*[{:=]|(?:begin|as|returns|declare)\b)", re.IGNORECASE)
_BARE_CALLS = (".sh", ".bash", ".zsh", ".ps1", ".clj", ".el", ".sql")
_MAX_HEADER = 300
_MAX_DEPTH = 20


def plain_outline(path: str, lines: list[str]) -> FileOutline:
    code = ["" if _COMMENT.match(line) else line for line in lines]
    found: list[Definition] = []
    open_: list[tuple[int, Definition]] = []
    previous = 0
    for number, line in enumerate(code, 1):
        if not line.strip():
            continue
        indent = len(line) - len(line.lstrip())
        while open_ and indent <= open_[-1][0] and not _OPENER.match(line[:_MAX_HEADER]):
            depth, definition = open_.pop()
            found.append(definition._replace(end=number if indent == depth and _CLOSER.match(line) else previous))
        fits = not open_ or (indent > open_[-1][0] and len(open_) < _MAX_DEPTH)
        if fits and (match := _DEFINITION.match(line[:_MAX_HEADER])):
            name = match["keyword"] or match["braced"] or match["assigned"]
            open_.append((indent, Definition(path, name, "function", number, number, number, number)))
        previous = number
    found += (definition._replace(end=previous) for _, definition in open_)
    ordered = tuple(sorted(found, key=lambda definition: definition.start))
    return FileOutline(path, lines, code, ordered, bare_calls=suffix(path) in _BARE_CALLS)
