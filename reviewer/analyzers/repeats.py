"""A linter says the same thing many times; a review says it once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reviewer.domain.findings import RANK, Claim
from reviewer.domain.plural import first_few

_KEPT_APART, _LINES_NAMED = 3, 30


def said_once(claims: Sequence[Claim]) -> list[Claim]:
    groups = defaultdict(list)
    for claim in _distinct(claims):
        groups[claim.role, claim.rule, claim.path, claim.severity].append(claim)
    return [claim for group in groups.values() for claim in _folded(group)]


def _distinct(claims: Sequence[Claim]) -> Iterator[Claim]:
    """A hit of the built-in ruff or zizmor that the team's own run repeats keeps our rating and counts as theirs."""
    places = [(claim.role, claim.rule.removeprefix(f"{claim.role}/"), claim.path, claim.line) for claim in claims]
    pairs = list(zip(places, claims, strict=True))
    ours = {place for place, claim in pairs if claim.source == "analyzer"}
    theirs = {place for place, claim in pairs if claim.source == "tool"}
    for place, claim in dict.fromkeys(pairs):
        if claim.source == "analyzer":
            yield claim.but(source="tool") if place in theirs else claim
        elif place not in ours:
            yield claim


def _folded(group: list[Claim]) -> list[Claim]:
    """One rule's hits in one file. Grave ones all stay apart, since each must be fixed or dismissed on its own."""
    kept = 1 if group[0].severity == "low" else _KEPT_APART
    if len(group) <= kept or RANK[group[0].severity] >= RANK["high"]:
        return group
    group = sorted(group, key=lambda claim: claim.line)
    rest = [str(line) for line in dict.fromkeys(claim.line for claim in group[kept:])]
    note = f"The same rule also applies at line{'s' * (len(rest) > 1)} {first_few(rest, _LINES_NAMED)}."
    last = group[kept - 1]
    return [*group[: kept - 1], last.but(body=f"{last.body} {note}".lstrip())]
