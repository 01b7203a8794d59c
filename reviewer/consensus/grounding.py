"""Checks each claim against the code: its place, its scope, its fingerprint and its suggestion."""

from collections.abc import Iterable

from reviewer.change.readable import OMITTED
from reviewer.consensus.fingerprint import fingerprint, squeezed
from reviewer.consensus.locator import Locator, Place
from reviewer.context.syntax import parses
from reviewer.domain.findings import Claim, Finding
from reviewer.domain.paths import is_notebook
from reviewer.domain.tracking import ClaimState
from reviewer.privacy.masking import MARK

WIDEST_RANGE = 40


def ground(claim: Claim, locator: Locator) -> Claim:
    """A model's claim, moved to where its quote stands. If that is nowhere it is unplaced, and counts as in-diff."""
    place = locator.find(claim.evidence, claim.path, claim.line)
    if place is None:
        path = locator.current_path(claim.path)
        return claim.but(path=path, placed=False, fingerprint=fingerprint(claim.evidence))
    grounded = _scoped(at(claim, place), place, claim, locator)
    return grounded.but(suggestion_applies=_fits(claim, place, locator))


def ground_reports(claims: Iterable[Claim], checklist: Iterable[Finding], locator: Locator) -> list[Claim]:
    """The claims of analyzers, tools and bots, placed and fingerprinted.

    A bot's claim that is on the checklist is left out.
    """
    heard = {
        (c.url, c.title)
        for finding in checklist
        for c in finding.members
        if c.source == "bot" and c.tracking.state is not ClaimState.THREAD_CLOSED
    }
    return [
        _by_line(claim, locator) if claim.source == "bot" else _reported(claim, locator)
        for claim in claims
        if claim.source != "bot" or (claim.url, claim.title) not in heard
    ]


def _reported(claim: Claim, locator: Locator) -> Claim:
    neighbours = locator.neighbours(claim.path, claim.line, claim.end_line)
    return claim.but(tie="code", fingerprint=fingerprint(claim.evidence), neighbours=neighbours)


def _by_line(claim: Claim, locator: Locator) -> Claim:
    path = locator.current_path(claim.path)
    end_line = min(max(claim.line, claim.end_line), claim.line + WIDEST_RANGE)
    code = "\n".join(locator.lines(path)[claim.line - 1 : end_line]) if claim.line > 0 else ""
    if place := locator.within([path], code, claim.line):
        return _scoped(at(claim, place), place, claim, locator)
    return claim.but(path=path, placed=False, fingerprint=fingerprint(claim.url))


def at(claim: Claim, place: Place) -> Claim:
    """The claim, moved to that place."""
    return claim.but(
        path=place.path,
        line=place.line,
        end_line=place.end_line,
        side=place.side,
        evidence=place.code,
        placed=True,
        neighbours=place.neighbours,
        fingerprint=fingerprint(place.code),
    )


def _scoped(claim: Claim, place: Place, stated: Claim, locator: Locator) -> Claim:
    cause = locator.find_changed(claim.caused_by)
    if place.changed:
        return claim.but(scope="in-diff", tie="code", caused_by=cause.code if cause else "")
    if cause:
        return claim.but(scope="in-diff", tie="cause", caused_by=cause.code)
    # The reviewer may name a few lines, changed ones among them, and quote only one.
    surrounds = stated.line <= place.line <= stated.end_line <= stated.line + WIDEST_RANGE
    if surrounds and (code := locator.changed_code(place.path, stated.line, stated.end_line)):
        return claim.but(scope="in-diff", tie="cause", caused_by=code)
    cause = locator.find(claim.caused_by, place.path, place.line)
    if claim.caused_by.strip() and (cause is None or cause.changed):
        return claim.but(scope="in-diff", tie="unknown")
    return claim.but(scope="pre-existing")


def _fits(stated: Claim, place: Place, locator: Locator) -> bool:
    """Whether one click, which replaces exactly the anchored lines, would do what the reviewer meant."""
    suggestion = stated.suggestion
    if not suggestion or not place.whole or place.side == "base":
        return False
    # GitHub writes a suggestion as UTF-8, whatever the rest of the file is.
    if (file := locator.subject.change.by_path.get(place.path)) and not file.is_utf8:
        return False
    # The reviewer saw a stand-in for the file's own text, which a click would write into it.
    if is_notebook(place.path) or any(mark in suggestion + place.code for mark in (MARK, OMITTED)):
        return False
    lines = locator.lines(place.path)
    before, old, after = lines[: place.line - 1], lines[place.line - 1 : place.end_line], lines[place.end_line :]
    new = suggestion.split("\n")
    if "\n".join(old) != place.code or stated.end_line - stated.line != len(old) - 1:
        return False
    if [line.rstrip() for line in new] == [line.rstrip() for line in old] or _indent(new[0]) != _indent(old[0]):
        return False
    if _repeats(new[0], old[0], before[-1:]) or _repeats(new[-1], old[-1], after[:1]):
        return False
    breaks = parses(place.path, "\n".join([*before, *new, *after, ""])) is False
    return not (breaks and parses(place.path, "\n".join([*lines, ""])) is not False)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _repeats(new: str, old: str, neighbour: list[str]) -> bool:
    """Whether a replacement's first or last line repeats its neighbour, which would then be there twice."""
    return bool(squeezed(new)) and new != old and [new] == neighbour
