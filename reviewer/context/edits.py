"""What a file's hunks do to its definitions."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from reviewer.change.grammars import family_of
from reviewer.context.outline import Definition, FileOutline
from reviewer.context.spans import ContextSpan, Rank
from reviewer.context.syntax import without_annotations
from reviewer.domain.change import FileChange

_NEAR_LINES = 12
_FAR_LINES = 120
_MAX_HEADER_LINES = 30
_MAX_VERSIONS = 30


class EditedDefinition(NamedTuple):
    definition: Definition
    """As the old file had it, when it is removed or moved."""
    how: Literal["removed", "moved", "signature", "annotations", "body"]

    @property
    def is_gone(self) -> bool:
        return self.how in ("removed", "moved")


def _touched(file: FileChange, new: FileOutline) -> Iterator[tuple[int, Definition]]:
    for line in sorted(file.added):
        if definition := new.around(line):
            yield line, definition
    for line in sorted({line.new for line in file.lines("-")} - file.added):
        # Removed lines lay between this line and the one before it.
        if definition := new.around(line - 1):
            yield line - 1, definition


def edits_of(file: FileChange, new: FileOutline, old_outline: Callable[[str], FileOutline]) -> list[EditedDefinition]:
    """The changed definitions that other code may rely on."""
    if file.status == "added":
        return []
    touched = dict.fromkeys(definition for _, definition in _touched(file, new))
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
    header, before = new.header(definition), list(map(old.header, versions))
    if "".join(header.split()) in ("".join(other.split()) for other in before):
        return EditedDefinition(definition, "body")
    # Elsewhere a type is part of the signature, but Python runs a call the same whatever the annotations say.
    bare = without_annotations(header) if family_of(new.path) == "python" else None
    return EditedDefinition(
        definition, "annotations" if bare and bare in map(without_annotations, before) else "signature"
    )


def _namesakes(file: FileOutline, definition: Definition) -> list[Definition]:
    """The nearest definitions of that name in that type: a script may assign one name thousands of times."""
    namesakes = file.members.get((definition.owner, definition.name), [])
    middle = bisect_left(namesakes, definition.start, key=lambda other: other.start)
    return namesakes[max(0, middle - _MAX_VERSIONS) : middle + _MAX_VERSIONS]


def enclosing_spans(file: FileChange, new: FileOutline) -> Iterator[ContextSpan]:
    reached: dict[Definition, int] = {}
    for line, definition in _touched(file, new):
        path, why = file.path, f"encloses the change: {definition.title}"
        if definition not in reached:
            owners = [found for found in new.named.get(definition.owner, ()) if found.start <= line <= found.end]
            # In a sweeping change, a header for every hunk would take the whole budget.
            rank = Rank.ENCLOSING_HEADER if reached else Rank.FIRST_ENCLOSING_HEADER
            for found in (definition, *owners):
                end = min(found.header_end, found.start + _MAX_HEADER_LINES)
                yield ContextSpan(rank, 0, path, found.start, end, f"encloses the change: {found.title}")
        elif abs(line - reached[definition]) < _NEAR_LINES:
            continue
        reached[definition] = line
        for rank, reach in ((Rank.ENCLOSING_NEAR, _NEAR_LINES), (Rank.ENCLOSING_REST, _FAR_LINES)):
            yield ContextSpan(
                rank, 0, path, max(definition.start, line - reach), min(definition.end, line + reach), why
            )
