"""Leaves out hunks that only repeat one mechanical edit, so that a large rename costs what a small one does.

Models read the pattern, a few examples of it, and every hunk that does anything else. The text of a hunk suggests its
patterns, and the file's syntax tree must then prove that nothing else changed: not a string, a literal or a block.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from posixpath import commonprefix, dirname, join, normpath
from typing import TYPE_CHECKING, Literal, NamedTuple

from reviewer.change.grammars import MAX_PARSED_LINE, grammar_for, grammar_of
from reviewer.domain.change import FileChange, Hunk, Line, Subject, split_lines
from reviewer.domain.digests import digest
from reviewer.domain.paths import is_docs, is_test, steers_code_or_review
from reviewer.domain.plural import counted

if TYPE_CHECKING:
    from ast_grep_py import SgNode

LEAST_REPEATS = 10
EXAMPLES = 3
_MOST_IMPORTS, _LONGEST_IMPORT = 200, 500
_TOKEN = re.compile(r"\w+|\S")
_WORD = re.compile(r"\w+")
_MODULE_PART = re.compile(r"[/.:\\]*[^/.:\\]+|[/.:\\]+")
_NAME_KINDS = re.compile(r"identifier|^constant$|^name$")
_STRING_KINDS = re.compile(r"string|heredoc|nowdoc|regex|char|rune|symbol|subshell|text")
_IMPORT = re.compile(
    r"""\s*from ([\w.]+) import .*"""
    r"""|\s*(?:import\b.*|export\b.*|\}) from ["']([^"']+)["'];?"""
    r"""|(?:const|let|var) [\w{}, ]+ = require\(["']([^"']+)["']\);?"""
    r"""|(?:import |\t)(?:[\w.]+ )?"([\w./-]+)["]"""
    r"""|(?:import|use|using) (?:static )?([\w.:\\]+)(?:\.|::|\\)(?:\w+|\*|\{.*\});?"""
    r"""|#include ["<](.+)[">]"""
)
"""Python, JavaScript, CommonJS, Go, Java and its like, and C. The one group that matches is the module."""


class Pattern(NamedTuple):
    kind: Literal["rename", "import", "layout"]
    old: str = ""
    new: str = ""

    @property
    def id(self) -> str:
        return digest(*self)[:4]

    def __str__(self) -> str:
        if self.kind == "rename":
            return f"the name `{self.old}` becomes `{self.new}`, in no string"
        if self.kind == "layout":
            return "only white space changes, and the syntax tree stays the same"
        if self.old == self.new:
            return "an import's relative path changes, and still names the same file"
        return f"an import from `{self.old}`, or from below it, takes the same names from `{self.new}`"


class _Import(NamedTuple):
    line: Line
    module: str
    """A relative path is resolved."""
    names: str
    """The rest of the line."""


class _Code(NamedTuple):
    root: "SgNode"
    import_lines: set[int]


class _Edit(NamedTuple):
    """What one hunk seems to do."""

    patterns: frozenset[Pattern]
    moved_imports: frozenset[Line]


_Edits = dict[tuple[str, int], _Edit]
"""By the file's path and the hunk's position in it."""


def fold(subject: Subject) -> Subject:
    """The subject with a `digest` for each file that has folded hunks. Its `hunks` stay whole."""
    change = subject.change
    # Tests and documents come last, so that the examples are from the product's code.
    files = sorted(filter(_may_fold, change.reviewable), key=lambda file: is_test(file.path) or is_docs(file.path))
    if sum(len(file.hunks) for file in files) < LEAST_REPEATS:
        return subject
    seeming = {(file.path, at): _edit(file, hunk) for file in files for at, hunk in enumerate(file.hunks)}
    likely = _repeated({place: edit for place, edit in seeming.items() if edit})
    proven = {place: edit for file in files for place, edit in _proven(subject, file, likely)}
    folded = _without_examples(_repeated(proven))
    counts = Counter(pattern for edit in folded.values() for pattern in sorted(edit.patterns))
    folds = tuple(
        f"Folded {counted(count, 'hunk')} in which {pattern}. Models read examples, and every hunk that differs."
        for pattern, count in counts.most_common()
    )
    change = replace(change, files=tuple(_folded(file, folded) for file in change.files), folds=folds)
    return replace(subject, change=change)


def _may_fold(file: FileChange) -> bool:
    is_edited_text = file.kind == "text" and file.status in ("modified", "renamed") and file.digest is None
    same_language = grammar_of(file.path) == grammar_of(file.old_path)
    is_known = bool(grammar_of(file.path)) or is_docs(file.path)
    return is_edited_text and same_language and is_known and not steers_code_or_review(file.path)


def _edit(file: FileChange, hunk: Hunk) -> _Edit | None:
    """The patterns that would turn the hunk's old text into its new, or None if none do."""
    imports = _moved_imports(file, hunk)
    moved = frozenset(chain.from_iterable(imports))
    old_text, new_text = ("\n".join(line.text for line in _side(hunk, kind, moved)) for kind in "-+")
    old, new = _TOKEN.findall(old_text), _TOKEN.findall(new_text)
    # Lines that read the same differ in a masked secret, unless a note says that their endings changed.
    if len(old) != len(new) or (old_text == new_text and not moved and not file.notes):
        return None
    renames = {(before, after) for before, after in zip(old, new, strict=True) if before != after}
    # An old name that stays beside its renamed twins may have been missed.
    if not all(before.isidentifier() and after.isidentifier() and before not in new for before, after in renames):
        return None
    patterns = {*filter(None, imports.values()), *(Pattern("rename", *rename) for rename in renames)}
    return _Edit(frozenset(patterns or {Pattern("layout")}), moved)


def _side(hunk: Hunk, kind: str, without: frozenset[Line]) -> list[Line]:
    return [line for line in hunk.lines if line.kind in (" ", kind) and line not in without]


def _moved_imports(file: FileChange, hunk: Hunk) -> dict[tuple[Line, Line], Pattern | None]:
    """Each removed import with the added one that takes the same names. None if it was only sorted anew."""
    removed, moves = list(_imports(file.old_path, hunk, "-")), {}
    for new in _imports(file.path, hunk, "+"):
        if twins := [old for old in removed if old.names == new.names]:
            old = max(twins, key=lambda old: len(commonprefix([old.module[::-1], new.module[::-1]])))
            removed.remove(old)
            is_same = (old.line.text, old.module) == (new.line.text, new.module)
            moves[old.line, new.line] = None if is_same else _move(old.module, new.module)
    return moves if any(moves.values()) and not any(_passes_code(hunk, *pair) for pair in moves) else {}


def _passes_code(hunk: Hunk, removed: Line, added: Line) -> bool:
    """Whether the import moved past a statement, which may need to run before or after it."""
    first, last = sorted(map(hunk.lines.index, (removed, added)))
    between = (line.text for line in hunk.lines[first:last] if line.kind == " " and line.text.strip())
    return not all(_IMPORT.fullmatch(text[:_LONGEST_IMPORT]) for text in between)


def _imports(path: str, hunk: Hunk, kind: str) -> Iterator[_Import]:
    lines = (line for line in hunk.lines if line.kind == kind and len(line.text) <= _LONGEST_IMPORT)
    for line in islice(lines, _MOST_IMPORTS):
        if found := _IMPORT.fullmatch(line.text):
            start, end = found.span(found.lastindex or 0)
            module = line.text[start:end]
            module = normpath(join(dirname(path), module)) if module.startswith(("./", "../")) else module
            yield _Import(line, module, line.text[:start] + line.text[end:])


def _move(old: str, new: str) -> Pattern:
    """Without the parts that both paths end in, so that all the modules of a moved package share one pattern."""
    if old == new:
        return Pattern("import")
    before, after = _MODULE_PART.findall(old), _MODULE_PART.findall(new)
    while len(before) > 1 and len(after) > 1 and before[-1] == after[-1]:
        del before[-1], after[-1]
    return Pattern("import", "".join(before), "".join(after))


def _repeated(edits: _Edits) -> _Edits:
    """The edits that consist only of patterns that many hunks share."""
    counts = Counter(pattern for edit in edits.values() for pattern in edit.patterns)
    frequent = {pattern for pattern, count in counts.items() if count >= LEAST_REPEATS}
    return {place: edit for place, edit in edits.items() if edit.patterns <= frequent}


def _proven(subject: Subject, file: FileChange, edits: _Edits) -> Iterator[tuple[tuple[str, int], _Edit]]:
    """Those of the file's edits that do nothing but what their patterns say."""
    own = {at: edits[file.path, at] for at in range(len(file.hunks)) if (file.path, at) in edits}
    if not own:
        return
    old, new = subject.merge_base.read(file.old_path) or "", subject.head.read(file.path) or ""
    given = Counter(each.new for each in {each for edit in own.values() for each in edit.patterns})
    taken = {*_WORD.findall(old), *(name for name, times in given.items() if times > 1)}
    old_code, new_code = _parsed(file.path, old), _parsed(file.path, new)
    for at, edit in own.items():
        hunk, renames = file.hunks[at], {each.old: each.new for each in edit.patterns if each.kind == "rename"}
        # A name that the file already had, or that two names become, would give the line another meaning.
        if not taken.isdisjoint(renames.values()):
            continue
        if old_code and new_code:
            before = _syntax(old_code.root, {line.old for line in _side(hunk, "-", edit.moved_imports)}, renames)
            after = _syntax(new_code.root, {line.new for line in _side(hunk, "+", edit.moved_imports)}, {})
            are_imports = all(line.old in old_code.import_lines for line in edit.moved_imports if line.kind == "-")
            is_proven = are_imports and before == after and "<ERROR>" not in before
        else:
            is_proven = is_docs(file.path) and _words_replaced(hunk, edit, renames)
        if is_proven:
            yield (file.path, at), edit


def _words_replaced(hunk: Hunk, edit: _Edit, renames: Mapping[str, str]) -> bool:
    """Whether the renames alone give the new text. In a document, white space can carry meaning."""
    old, new = ([line.text for line in _side(hunk, kind, edit.moved_imports)] for kind in "-+")
    return [_renamed(text, renames) for text in old] == new and Pattern("layout") not in edit.patterns


def _renamed(text: str, renames: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: renames.get(word[0], word[0]), text)


def _parsed(path: str, text: str) -> _Code | None:
    from ast_grep_py import SgRoot

    lines, grammar = split_lines(text), grammar_for(path, text)
    if grammar is None or not lines or max(map(len, lines)) > MAX_PARSED_LINE:
        return None
    root = SgRoot("\n".join([*lines, ""]), grammar.language).root()
    imports = root.find_all(any=[{"kind": kind} for kind in grammar.imports.split()])
    return _Code(root, {line for node in imports for line in _lines_of(node)})


def _lines_of(node: "SgNode") -> range:
    place = node.range()
    return range(place.start.line + 1, place.end.line + 2)


def _syntax(root: "SgNode", lines: set[int], renames: Mapping[str, str]) -> list[str]:
    """The tokens on these lines, and where each node around them opens and closes. Names and comments are renamed."""
    found = []
    pending: list[SgNode | str] = list(reversed(root.children()))
    while pending:
        if isinstance(node := pending.pop(), str):
            found.append(node)
            continue
        kind, span = node.kind(), _lines_of(node)
        if not any(line in span for line in lines):
            continue
        if "comment" in kind or _is_docstring(node):
            found.append(" ".join(_renamed(node.text(), renames).split()))
        elif node.is_leaf() or _STRING_KINDS.search(kind):
            found.append(_renamed(node.text(), renames) if _NAME_KINDS.search(kind) else node.text())
        else:
            found += [f"<{kind}>"] if span[0] in lines or kind == "ERROR" else []
            pending += [f"</{kind}>"] if span[-1] in lines else []
            pending += reversed(node.children())
    return found


def _is_docstring(node: "SgNode") -> bool:
    return node.kind() == "expression_statement" and [child.kind() for child in node.children()] == ["string"]


def _without_examples(edits: _Edits) -> _Edits:
    shown: Counter[Pattern] = Counter()
    folded = {}
    for place, edit in edits.items():
        if any(shown[pattern] < EXAMPLES for pattern in edit.patterns):
            shown.update(edit.patterns)
        else:
            folded[place] = edit
    return folded


def _folded(file: FileChange, edits: _Edits) -> FileChange:
    hidden = [at for at in range(len(file.hunks)) if (file.path, at) in edits]
    if not hidden:
        return file
    patterns = sorted({pattern for at in hidden for pattern in edits[file.path, at].patterns})
    # The digest makes the note differ whenever the hunks behind it do, so that the file is then read again.
    content = digest(*(line.kind + line.text for at in hidden for line in file.hunks[at].lines if line.kind != " "))
    ids = ", ".join(pattern.id for pattern in patterns)
    return replace(
        file,
        digest=tuple(hunk for at, hunk in enumerate(file.hunks) if (file.path, at) not in edits),
        notes=(*file.notes, f"{counted(len(hidden), 'hunk')} folded: pattern {ids} [{content[:8]}]"),
        legend=tuple(f"Pattern {each.id}: {each}. Where folded, it is not shown." for each in patterns),
    )
