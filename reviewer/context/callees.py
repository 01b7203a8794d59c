"""The definitions of what changed lines call and mention."""

from collections.abc import Iterator
from itertools import islice

from reviewer.context.name_heuristics import PLAUSIBLE, NameHeuristics
from reviewer.context.outline import CONSTRUCTORS, Definition, FileOutline, Use, uses_in
from reviewer.context.resolver import Resolver
from reviewer.context.spans import ContextSpan, Rank
from reviewer.domain.change import FileChange

_MAX_USES = 500
_MAX_OVERLOADS = 4
_MAX_GUESSES = 3
_MAX_HEADER_LINES = 30
_START_LINES = 15
_BODY_LINES = 80


def changed_uses(file: FileChange, new: FileOutline) -> list[Use]:
    """Each distinct use on the added lines, then each call that was removed: the change may have dropped a check."""
    added = (use for line in sorted(file.added - new.import_lines) for use in new.uses(line))
    removed = (use for line in file.lines("-") for use in uses_in(line.text, line.new) if use.called)
    distinct: dict[object, Use] = {}
    for use in (*added, *removed):
        around = new.around(use.line)
        distinct.setdefault((use.name, use.qualifier, use.called, around and around.owner), use)
    return sorted(distinct.values(), key=lambda use: not use.called)[:_MAX_USES]


def callee_spans(
    resolver: Resolver, heuristics: NameHeuristics, file: FileChange, new: FileOutline, reach: int
) -> Iterator[ContextSpan]:
    for turn, use in enumerate(changed_uses(file, new)):
        certain = resolver.resolve(new, use)
        wanted = use.called and use.line in file.added
        for definition in (certain or [])[-_MAX_OVERLOADS:]:
            yield from _spans(resolver, definition, Rank.SIGNATURE if wanted else Rank.MENTIONED, turn, "definition")
        if certain is None and use.called:
            for place, (likelihood, definition) in enumerate(heuristics.guess(new, use, reach)[:_MAX_GUESSES]):
                rank = Rank.LIKELY if wanted and (not place or likelihood >= PLAUSIBLE) else Rank.POSSIBLE
                spans = _spans(resolver, definition, rank, turn + place * _MAX_USES, "possible definition")
                # The body of a runner-up, or of what may be a mere namesake, is seldom the code that runs.
                brief = place or (likelihood < PLAUSIBLE and heuristics.may_be_namesake(new, use, definition))
                yield from islice(spans, 1 if brief else None)
    for turn, use in enumerate(islice(_calls_nearby(file, new), reach)):
        for definition in (resolver.resolve(new, use) or [])[-1:]:
            yield from _spans(resolver, definition, Rank.MENTIONED, turn, "definition")


def _calls_nearby(file: FileChange, new: FileOutline) -> Iterator[Use]:
    """The calls on the unchanged lines of the functions that changed."""
    changed = dict.fromkeys(new.around(line.new) for hunk in file.hunks for line in hunk.lines if line.kind != " ")
    for function in (found for found in changed if found and found.kind == "function"):
        for line in range(function.line, min(function.end, function.line + _BODY_LINES) + 1):
            yield from (use for use in new.uses(line) if use.called and line not in file.added)


def _spans(resolver: Resolver, definition: Definition, rank: Rank, turn: int, label: str) -> Iterator[ContextSpan]:
    parts = [definition]
    if definition.kind == "type" and rank < Rank.MENTIONED:
        parts += [
            found for name in (*CONSTRUCTORS, definition.name) for found in resolver.member(definition, name)[-1:]
        ]
    for part in parts:
        why = f"{label} of {part.title} (lines {part.start}-{part.end})"
        header_end = min(part.header_end, part.line + _MAX_HEADER_LINES)
        start = max(part.start, part.line - _MAX_HEADER_LINES)
        reaches = [(rank, 0), (max(rank, Rank.DEFINITION_START), _START_LINES)]
        if part.kind == "function" and rank < Rank.MENTIONED:
            reaches.append((Rank.DEFINITION_REST, _BODY_LINES))
        for stage, reach in reaches:
            yield ContextSpan(stage, turn, part.path, start, min(part.end, header_end + reach), why)
