"""What a file's hunks do to its definitions."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from reviewer.change.grammars import family_of
from reviewer.context.outline import MAX_LINE, Definition, FileOutline
from reviewer.context.spans import ContextSpan, Kind
from reviewer.context.syntax import only_gains_annotations
from reviewer.domain.change import FileChange

_MAX_FUNCTION_LINES = 120
_MAX_TYPE_LINES = 40
_MAX_VERSIONS = 30
_OPTIONAL_TAIL = re.compile(r"(?:,?(?:\*,)?[\w$]++(?:\?:|(?::[^,()=]++)?=(?!>))[^,()]++)+(?=\))")
"""Without spaces: the last parameters, if each has a default or a `?`."""


class EditedDefinition(NamedTuple):
    definition: Definition
    """As the old file had it, when it is removed or moved."""
    how: Literal["removed", "moved", "signature", "body"]

    @property
    def is_gone(self) -> bool:
        return self.how in ("removed", "moved")


def _changed_lines(file: FileChange) -> list[int]:
    """The added lines, and for lines that were only removed, the line before them."""
    return sorted(file.added | {line.new - 1 for line in file.lines("-") if line.new not in file.added})


def edits_of(file: FileChange, new: FileOutline, old_outline: Callable[[str], FileOutline]) -> list[EditedDefinition]:
    """The changed definitions that other code may rely on."""
    if file.status == "added":
        return []
    touched = dict.fromkeys(filter(None, map(new.around, _changed_lines(file))))
    if file.status == "whole":
        return [EditedDefinition(definition, "body") for definition in touched]
    old = old_outline(file.old_path)
    removed = {line.old for line in file.lines("-")}
    edits = [
        EditedDefinition(before, "removed")
        for before in old.definitions
        if before.line in removed and not before.local and not _namesakes(new, before)
    ]
    for definition in touched:
        if versions := _namesakes(old, definition):
            edits.append(_edit(definition, new, versions, old))
    if file.status == "renamed":
        edits += (
            EditedDefinition(before, "moved") for before in old.definitions if not before.owner and not before.local
        )
    return edits


def _edit(definition: Definition, new: FileOutline, versions: list[Definition], old: FileOutline) -> EditedDefinition:
    header = new.header(definition)
    same_calls = definition.kind == "type" or any(_takes_same_calls(new.path, old.header(v), header) for v in versions)
    return EditedDefinition(definition, "body" if same_calls else "signature")


def _takes_same_calls(path: str, before: str, after: str) -> bool:
    """Whether a header changed only in layout, by optional parameters at its end or by its first annotations."""
    old, new = ("".join(header.split()).replace(",)", ")") for header in (before, after))
    if old == new or any(new[: tail.start()] + new[tail.end() :] == old for tail in _optional_tails(new)):
        return True
    return family_of(path) == "python" and only_gains_annotations(before, after)


def _optional_tails(header: str) -> Iterator[re.Match[str]]:
    starts = (at.start() for at in re.finditer(r",|(?<=\()", header[:MAX_LINE]))
    return filter(None, (_OPTIONAL_TAIL.match(header, start) for start in starts))


def _namesakes(file: FileOutline, definition: Definition) -> list[Definition]:
    """The nearest definitions of that name in that type: a script may assign one name thousands of times."""
    namesakes = file.members.get((definition.owner, definition.name), [])
    middle = bisect_left(namesakes, definition.start, key=lambda other: other.start)
    return namesakes[max(0, middle - _MAX_VERSIONS) : middle + _MAX_VERSIONS]


def enclosing_spans(file: FileChange, new: FileOutline) -> Iterator[ContextSpan]:
    """The whole function around each changed line. Of a very long one, or a callback, the lines near the change."""
    given: set[int] = set()
    for line in _changed_lines(file):
        around = new.around(line)
        is_indented = new.code_at(line).startswith((" ", "\t")) and line not in new.import_lines
        if not (around or is_indented) or given.issuperset((line - 1, line, line + 1)):
            continue
        # A class is worth showing whole only if it is little more than its fields.
        longest = _MAX_TYPE_LINES if around and around.kind == "type" else _MAX_FUNCTION_LINES
        lines, turn = new.function_around(line, longest), len(given) // _MAX_FUNCTION_LINES
        if around and lines == around.lines:
            yield ContextSpan(Kind.ENCLOSING, file.path, lines, f"encloses the change: {around.title}", turn)
        else:
            why = f"near the change, in {around.title}" if around else "near the change"
            yield ContextSpan(Kind.NEAR, file.path, lines, why, turn)
        if owner := new.type_around(line):
            yield ContextSpan(Kind.SIGNATURE, file.path, owner.header, f"encloses the change: {owner.title}")
        given.update(lines)
