"""The definitions of what changed lines call and mention."""

from collections.abc import Iterator

from reviewer.context.outline import CONSTRUCTORS, Definition, FileOutline, Use, uses_in
from reviewer.context.references import References
from reviewer.context.spans import ContextSpan, Kind
from reviewer.domain.change import FileChange

_MAX_USES = 200
_MAX_OVERLOADS = 3
_MAX_TYPE_LINES = 40
_MAX_NEARBY_LINES = 80


def changed_uses(file: FileChange, new: FileOutline) -> list[Use]:
    """Each distinct use on the added lines, and each call that was removed: the change may have dropped a check."""
    added = (use for line in sorted(file.added - new.import_lines) for use in new.uses(line))
    removed = (use for line in file.lines("-") for use in uses_in(line.text, line.new) if use.called)
    # `self.save()` means another method in each class.
    distinct: dict[object, Use] = {}
    for use in (*added, *removed):
        around = new.around(use.line)
        distinct.setdefault((use.name, use.qualifier, use.called, around and around.owner), use)
    return sorted(distinct.values(), key=lambda use: not use.called)[:_MAX_USES]


def callee_spans(references: References, file: FileChange, new: FileOutline) -> Iterator[ContextSpan]:
    """The definitions that changed lines use, and then those that are called beside the change."""
    uses = changed_uses(file, new)
    used = ((use, definition) for use in uses for definition in references.definitions(new, use)[-_MAX_OVERLOADS:])
    for turn, (use, definition) in enumerate(used):
        is_call = _is_call(new, use)
        for part in _parts(references, definition, constructed=is_call):
            why = f"definition of {part.title}"
            yield ContextSpan(Kind.DEFINITION if is_call else Kind.MENTIONED, part.path, part.lines, why, turn)
        if is_call:
            why = f"signature of {definition.title}; look it up for the rest"
            yield ContextSpan(Kind.SIGNATURE, definition.path, definition.header, why, turn)
    for turn, use in enumerate(_calls_nearby(file, new), _MAX_USES):
        for found in (references.resolver.resolve(new, use) or [])[-1:]:
            if found.kind == "function":
                yield ContextSpan(Kind.MENTIONED, found.path, found.lines, f"definition of {found.title}", turn)


def _is_call(file: FileOutline, use: Use) -> bool:
    """A tag such as `<Button>` does not count: its markup seldom decides whether it is used rightly."""
    return use.called and f"<{use.root}" not in file.code_at(use.line)


def _parts(references: References, definition: Definition, *, constructed: bool) -> list[Definition]:
    """The definition, unless it is a long class, and the constructor of a class that is called."""
    if definition.kind != "type":
        return [definition]
    names = (*CONSTRUCTORS, definition.name) if constructed else ()
    constructors = [found for name in names for found in references.resolver.member(definition, name)[-1:]]
    return [definition, *constructors] if len(definition.lines) <= _MAX_TYPE_LINES else constructors


def _calls_nearby(file: FileChange, new: FileOutline) -> Iterator[Use]:
    """The calls on the unchanged lines of the functions that changed. One of them may be the guard."""
    changed = dict.fromkeys(new.around(line.new) for hunk in file.hunks for line in hunk.lines if line.kind != " ")
    for function in (found for found in changed if found and found.kind == "function"):
        lines = (line for line in function.lines[:_MAX_NEARBY_LINES] if line not in file.added)
        yield from (use for line in lines for use in new.uses(line) if _is_call(new, use))
