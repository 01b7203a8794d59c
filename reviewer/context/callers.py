"""The code that uses what changed, and the tests of it."""

from collections.abc import Container, Iterator
from itertools import islice
from posixpath import basename
from typing import NamedTuple

from reviewer.change.grammars import family_of
from reviewer.context.codebase import Codebase, module_of, nearest
from reviewer.context.edits import EditedDefinition
from reviewer.context.name_heuristics import PLAUSIBLE, NameHeuristics, could_mean, is_standard_name
from reviewer.context.outline import CONSTRUCTORS, Definition, FileOutline, Use
from reviewer.context.resolver import Resolver
from reviewer.context.spans import ContextSpan, Rank
from reviewer.domain.paths import is_test

_CERTAIN = 100.0
_MAX_CALLERS = {True: 30, False: 6}
"""By whether the edit can break a caller outright."""
_MAX_DOUBTFUL = {True: 4, False: 1}
_FIRST_CALLERS = 10
_MAX_LINES_PER_FILE = 100
_MAX_CALL_LINES = 12
_MARGIN = 4
_TEST_LINES = 40
_WHAT_HAPPENED = {
    "removed": "which this change removes or renames",
    "moved": "whose file this change moves",
    "signature": "whose signature changes",
    "annotations": "whose annotations change",
    "body": "which changes",
}


class _Site(NamedTuple):
    likelihood: float
    file: FileOutline
    line: int
    doubtful: bool
    """It may as well be the use of a namesake."""


def search_words(definition: Definition) -> tuple[str, ...]:
    """The name that its callers write, then the words that tell them from the callers of a namesake."""
    name = definition.owner if definition.name in CONSTRUCTORS and definition.owner else definition.name
    return name, *filter(None, (definition.owner, basename(module_of(definition.path))))


def caller_spans(
    code: Codebase, resolver: Resolver, heuristics: NameHeuristics, edit: EditedDefinition, reach: int
) -> Iterator[ContextSpan]:
    breaking = edit.how != "body"
    sites = [
        site
        for path in _files(code, edit.definition, reach if breaking else max(3, reach // 7))
        for site in _sites(resolver, heuristics, code.outline(path), edit)
    ]
    sites.sort(key=lambda site: -site.likelihood)
    # Tests and other code take turns, so that a long test file cannot crowd out a real caller.
    for in_tests in (False, True):
        of_kind = [site for site in sites if is_test(site.file.path) == in_tests]
        chosen = [site for site in of_kind if not site.doubtful][: _MAX_CALLERS[breaking]]
        doubtful = (site for site in of_kind if site.doubtful and (breaking or site.likelihood >= PLAUSIBLE))
        for turn, site in enumerate([*chosen, *islice(doubtful, _MAX_DOUBTFUL[breaking])]):
            yield from _spans(site, edit, turn, in_tests, alone=sites[0].likelihood < PLAUSIBLE)


def _files(code: Codebase, definition: Definition, count: int) -> list[str]:
    if definition.local:
        return [definition.path]
    name, *hints = search_words(definition)
    lists = [code.mentioning(word) for word in (*hints, name)]
    found = (path for paths in lists for path in nearest(paths, definition.path, 3 * count))
    candidates = dict.fromkeys((definition.path, *found))
    family = family_of(definition.path)
    return list(islice((p for p in candidates if code.mentions(p, name) and family_of(p) == family), count))


def _sites(
    resolver: Resolver, heuristics: NameHeuristics, file: FileOutline, edit: EditedDefinition
) -> Iterator[_Site]:
    target = edit.definition
    name = search_words(target)[0]
    names = {name, target.name, *(alias for alias, imported in file.imports.items() if imported.name == name)}
    lines = sorted({line for word in names for line in file.lines_with(word)})
    least = PLAUSIBLE if edit.how == "body" and is_standard_name(name) else 0
    for line in lines[:_MAX_LINES_PER_FILE]:
        if line in file.import_lines and not edit.is_gone:
            continue
        scores = {
            use: _likelihood(resolver, heuristics, file, use, edit) for use in file.uses(line) if use.name in names
        }
        if known := [(score, use) for use, score in scores.items() if score is not None and score >= least]:
            score, use = max(known)
            doubtful = resolver.resolve(file, use) is None and heuristics.may_be_namesake(file, use, target)
            yield _Site(score, file, line, doubtful)


def _likelihood(
    resolver: Resolver, heuristics: NameHeuristics, file: FileOutline, use: Use, edit: EditedDefinition
) -> float | None:
    """How likely the use is to mean the edited definition. None if it means something else."""
    target = edit.definition
    meant = resolver.resolve(file, use)
    if target.name in CONSTRUCTORS and use.name != target.name:
        if not use.called:
            return None
        target = target._replace(name=target.owner, owner="")
    if meant is None:
        if target.name in CONSTRUCTORS or not could_mean(file, use, target):
            return None
        likelihood = heuristics.likelihood(file, use, target)
        return likelihood if use.called else likelihood / 2 if likelihood >= PLAUSIBLE else None
    if edit.is_gone:
        # An import of a module that is gone resolves to nothing, like one from outside the repository.
        imported = file.imports.get(use.root)
        parts = f"{imported.module}/{imported.name}".split("/") if imported else []
        return _CERTAIN if not meant and basename(module_of(target.path)) in (*parts, *use.qualifier) else None
    if any(_is_version_of(target, one) for one in meant):
        return _CERTAIN if use.called else _CERTAIN / 2
    # A call through a base class reaches the overriding method too.
    overrides = target.name not in CONSTRUCTORS and any(one.owner in resolver.base_names(target) for one in meant)
    return PLAUSIBLE if overrides else None


def _is_version_of(target: Definition, other: Definition) -> bool:
    """Whether the two are one definition. Overloads are; inner functions that share a name are not."""
    if target.local and not target.owner and target.kind == "function":
        return other == target
    return (other.path, other.name) == (target.path, target.name) and target.owner in ("", other.owner)


def _spans(site: _Site, edit: EditedDefinition, turn: int, in_test: bool, *, alone: bool) -> Iterator[ContextSpan]:
    file, line = site.file, site.line
    certain = site.likelihood >= _CERTAIN / 2
    why = f"{'uses' if certain else 'may use'} {edit.definition.title}, {_WHAT_HAPPENED[edit.how]}"
    why = f"test that {why}" if in_test else why
    if site.likelihood < PLAUSIBLE and not alone:
        first = later = Rank.POSSIBLE
    else:
        later = Rank.TEST if in_test else Rank.CALLER
        first = later if edit.how == "body" else _call_line_rank(edit, turn, certain=certain)
    end = _call_end(file, line)
    yield ContextSpan(first, turn, file.path, line, line, why)
    yield ContextSpan(Rank.ARGUMENTS if first < Rank.ARGUMENTS else later, turn, file.path, line, end, why)
    if site.doubtful:
        return
    around = file.around(line)
    low, high = (around.start, around.end) if around else (1, len(file.lines))
    reach = _TEST_LINES // 2 if in_test and turn < 2 else _MARGIN
    yield ContextSpan(later, turn, file.path, max(low, line - reach), min(high, end + reach), why)
    if around:
        yield ContextSpan(later, turn, file.path, around.line, around.line, why)


def _call_line_rank(edit: EditedDefinition, turn: int, *, certain: bool) -> Rank:
    if turn >= _FIRST_CALLERS:
        return Rank.FURTHER_CALLER
    if edit.how == "annotations":
        return Rank.RETYPED_CALLER
    return Rank.BROKEN_CALLER if certain else Rank.LIKELY


def _call_end(file: FileOutline, line: int) -> int:
    depth = 0
    for number, text in enumerate(file.code[line - 1 : line - 1 + _MAX_CALL_LINES], line):
        depth += text.count("(") - text.count(")")
        if depth <= 0:
            return number
    return line + _MAX_CALL_LINES - 1


def named_test_spans(code: Codebase, path: str, given: Container[str]) -> Iterator[ContextSpan]:
    """The start of the test files named after `path`, unless they are `given`.

    They show that tests exist, and their style.
    """
    for turn, test in enumerate([] if is_test(path) else code.tests_named_after(path)[:2]):
        if test not in given:
            file = code.outline(test)
            imports_end = max((line for line in file.import_lines if line <= 2 * _TEST_LINES), default=0)
            start = next((n for n, text in enumerate(file.code, 1) if n > imports_end and text.strip()), 1)
            why = f"tests of {basename(path)} ({len(file.lines)} lines in all)"
            yield ContextSpan(
                Rank.POSSIBLE if turn else Rank.TEST, _MAX_CALLERS[False], test, start, start + _TEST_LINES, why
            )
