"""The code that uses what changed, and the tests that do."""

from collections.abc import Iterator
from posixpath import basename

from reviewer.change.grammars import family_of
from reviewer.context.codebase import Codebase, module_of, nearest
from reviewer.context.edits import EditedDefinition
from reviewer.context.outline import CONSTRUCTORS, Definition, FileOutline
from reviewer.context.references import References
from reviewer.context.spans import ContextSpan, Kind
from reviewer.domain.paths import is_test

_MAX_CALLS = 30
_MAX_CALLERS = 2
_MAX_LINES_PER_FILE = 100
_MAX_CALL_LINES = 12
_MAX_CALLER_LINES = 50
_WHAT_HAPPENED = {
    "removed": "which this change removes or renames",
    "moved": "whose file this change moves",
    "signature": "whose signature changes",
    "body": "which changes",
}


def search_words(definition: Definition) -> tuple[str, ...]:
    """The name that its callers write, then the words that tell them from the callers of a namesake."""
    name = definition.owner if definition.name in CONSTRUCTORS and definition.owner else definition.name
    return name, *filter(None, (definition.owner, basename(module_of(definition.path))))


def caller_spans(references: References, edit: EditedDefinition, most_files: int) -> Iterator[ContextSpan]:
    """Each call that the edit can break, and whole, the first few callers and one test."""
    files = map(references.code.outline, _files(references.code, edit.definition, most_files))
    sites = [(file, line) for file in files for line in _lines_using(references, file, edit)]
    # Tests and other code take turns, so that a long test file cannot crowd out a real caller.
    for kind, label, most_whole in ((Kind.CALLER, "uses", _MAX_CALLERS), (Kind.TEST, "test that uses", 1)):
        why = f"{label} {edit.definition.title}, {_WHAT_HAPPENED[edit.how]}"
        of_kind = [(file, line) for file, line in sites if is_test(file.path) == (kind == Kind.TEST)]
        for turn, (file, line) in enumerate(of_kind[:_MAX_CALLS]):
            if edit.how != "body":
                yield ContextSpan(Kind.CALL, file.path, _call_lines(file, line), why, turn)
            if turn < most_whole and line not in file.import_lines:
                yield ContextSpan(kind, file.path, file.function_around(line, _MAX_CALLER_LINES), why, turn)


def _files(code: Codebase, definition: Definition, count: int) -> list[str]:
    """The files that hold its name. Those that also name its type or module come first, and then the nearest."""
    if definition.local:
        return [definition.path]
    name, *hints = search_words(definition)
    paths = [definition.path]
    for word in (*hints, name):
        paths += nearest(code.files_with(word, family_of(definition.path)), definition.path, 3 * count)
    return [path for path in dict.fromkeys(paths) if code.has_word(path, name)][:count]


def _lines_using(references: References, file: FileOutline, edit: EditedDefinition) -> Iterator[int]:
    target = edit.definition
    name = search_words(target)[0]
    names = {name, target.name, *(alias for alias, imported in file.imports.items() if imported.name == name)}
    for line in sorted({line for word in names for line in file.lines_with(word)})[:_MAX_LINES_PER_FILE]:
        uses = [use for use in file.uses(line) if use.name in names]
        if edit.is_gone:
            found = any(references.is_broken_by(file, use, target) for use in uses)
        else:
            # An import or a list of exports says nothing about how it is used.
            is_inside = line not in file.import_lines and file.around(line) is not None
            uses = [use for use in uses if use.called or (is_inside and target.name not in CONSTRUCTORS)]
            found = any(references.refers_to(file, use, target) for use in uses)
        if found:
            yield line


def _call_lines(file: FileOutline, line: int) -> range:
    """The lines from a call's start to its closing parenthesis."""
    depth = 0
    for number, text in enumerate(file.code[line - 1 : line - 1 + _MAX_CALL_LINES], line):
        depth += text.count("(") - text.count(")")
        if depth <= 0:
            return range(line, number + 1)
    return range(line, line + _MAX_CALL_LINES)
