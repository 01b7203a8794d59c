"""Fits the stretches of code that a chunk could use into its token budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

from reviewer.context.outline import MAX_LINE
from reviewer.domain.tokens import estimate_tokens

_LINE_NUMBER_TOKENS = 2
_HEADING_TOKENS = 3
_MAX_WHYS = 3
_GUESS_SHARE = 0.1
"""Of the budget, for the last rank: room that is left over is no reason to fill a prompt with namesakes."""


class Rank(IntEnum):
    """What is given first. A little of everything that matters comes before all of anything."""

    FIRST_ENCLOSING_HEADER = auto()
    SIGNATURE = auto()
    BROKEN_CALLER = auto()
    LIKELY = auto()
    ARGUMENTS = auto()
    RETYPED_CALLER = auto()
    ENCLOSING_HEADER = auto()
    ENCLOSING_NEAR = auto()
    FURTHER_CALLER = auto()
    DEFINITION_START = auto()
    CALLER = auto()
    TEST = auto()
    ENCLOSING_REST = auto()
    DEFINITION_REST = auto()
    MENTIONED = auto()
    POSSIBLE = auto()


class ContextSpan(NamedTuple):
    rank: Rank
    turn: int
    """Within a rank, everything gets its first span before anything gets its second."""
    path: str
    start: int
    end: int
    why: str


@dataclass(frozen=True)
class Snippet:
    """Consecutive lines of the head commit, from `line` on."""

    path: str
    line: int
    text: str
    why: str


def pack(
    spans: Iterable[ContextSpan], lines_of: Callable[[str], Sequence[str]], shown: Mapping[str, set[int]], tokens: int
) -> tuple[Snippet, ...]:
    """The best spans that fit `tokens`, as snippets.

    No line is given twice, or given when the diff shows it. Files come in order of relevance.
    """
    chosen: dict[str, dict[int, str]] = {}
    for_guesses = int(tokens * _GUESS_SHARE)
    for span in sorted(spans, key=lambda span: (span.rank, span.turn)):
        lines, taken, in_diff = lines_of(span.path), chosen.get(span.path, {}), shown.get(span.path, set())
        numbers = range(max(1, span.start), min(span.end, len(lines)) + 1)
        new = [n for n in numbers if n not in taken and n not in in_diff and len(lines[n - 1]) <= MAX_LINE]
        cost = cost_of(lines[number - 1] for number in new)
        headings = sum(run[0] - 1 not in taken and run[-1] + 1 not in taken for run in _runs(new))
        cost += headings * (estimate_tokens(span.path + span.why) + _HEADING_TOKENS)
        is_guess = span.rank == Rank.POSSIBLE
        if new and cost <= (min(tokens, for_guesses) if is_guess else tokens):
            tokens -= cost
            for_guesses -= cost * is_guess
            chosen.setdefault(span.path, {}).update(dict.fromkeys(new, span.why))
    return tuple(snippet for path, whys in chosen.items() for snippet in snippets_of(path, lines_of(path), whys))


def cost_of(lines: Iterable[str]) -> int:
    """The tokens that lines take in a prompt, with their numbers."""
    return sum(estimate_tokens(line) + _LINE_NUMBER_TOKENS for line in lines)


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    groups = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    return [[number for _, number in group] for _, group in groups]


def snippets_of(path: str, lines: Sequence[str], whys: Mapping[int, str]) -> Iterable[Snippet]:
    """One for each run of consecutive lines. `whys` holds the lines to give, by number, with the reason for each."""
    for run in _runs(whys):
        if filled := [number for number in run if lines[number - 1].strip()]:
            why = "; ".join(list(dict.fromkeys(whys[number] for number in filled))[:_MAX_WHYS])
            yield Snippet(path, filled[0], "\n".join(lines[filled[0] - 1 : filled[-1]]), why)
