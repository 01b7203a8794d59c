"""Gemini Code Assist: leading badge images, and in a review's body `### path (lines)` headings."""

import re
from collections.abc import Iterator, Sequence

from reviewer.domain.findings import RANK
from reviewer.triage.bots.said import LINES, SEVERITIES, Said, Spot, opening_of, said, spot_of
from reviewer.triage.markup import MarkupLine, entries, lines_of, unfolded

_BADGE = re.compile(r"!\[(security-)?(critical|high|medium|low)\]\([^()]*+\) *+", re.IGNORECASE)
_HEADING = re.compile(rf"### (?P<path>.{{1,1000}}) \({LINES}\)")


def comment(body: str) -> Said:
    return _rated(unfolded(lines_of(body)), None)


def review(body: str) -> Iterator[Said]:
    for heading, _, lines in entries(lines_of(body), _HEADING.fullmatch):
        if (found := _rated(lines, spot_of(heading["path"], heading))).severity:
            yield found


def _rated(lines: Sequence[MarkupLine], spot: Spot | None) -> Said:
    opening, badges = opening_of(lines), list[re.Match[str]]()
    while badge := _BADGE.match(opening, badges[-1].end() if badges else 0):
        badges.append(badge)
    # A security badge says what kind it is. It rates the comment only where no plain badge does.
    rating = [badge for badge in badges if not badge[1]] or badges
    severity = max((SEVERITIES[badge[2].lower()] for badge in rating), key=RANK.__getitem__, default=None)
    return said(lines, severity, "security" if any(badge[1] for badge in badges) else None, spot)
