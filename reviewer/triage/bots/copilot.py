"""Copilot: plain comments, which the review's body rates. That body also holds findings that have no thread."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from reviewer.domain.findings import Severity
from reviewer.triage.bots.said import (
    LINES,
    LOW_CONFIDENCE,
    SEVERITIES,
    Said,
    opening_of,
    said,
    spot_of,
    without_images,
)
from reviewer.triage.markup import MarkupLine, entries, lines_of, unfolded

_BADGE = r"!\[(high|medium|low) severity\]"
_BADGE_OR_THREAD = re.compile(rf"{_BADGE}|#discussion_r(\d{{1,20}})", re.IGNORECASE)
_HEADING = re.compile(rf"(?P<mark>\*\*|`)(?P<path>[^*`]{{1,1000}}):{LINES}(?P=mark)|### (?P<section>.{{1,100}})")


def comment(body: str) -> Said:
    lines = unfolded(lines_of(body))
    return said(lines, "low" if opening_of(lines).lower().startswith("[nitpick]") else None)


def review(body: str) -> Iterator[Said]:
    """A section is a fold or a heading. An entry is a bold place and a bullet, or a fold that its summary titles."""
    announced = ""
    for entry, heading, lines in entries(lines_of(body), _HEADING.fullmatch):
        if entry["section"]:
            announced = entry["section"]
            continue
        spot, section = (
            spot_of(entry["path"], entry),
            " ".join([announced, *(f.summary for f in heading.folds)]).lower(),
        )
        if entry["mark"] == "**" and ("suppressed" in section or "previously missed" in section):
            text = takewhile(lambda line: not line.prose.startswith("- **Files reviewed"), lines)
            found = said([replace(n, text=n.text.removeprefix("* ")) if n.prose else n for n in text], None, spot=spot)
            yield replace(found, confidence=LOW_CONFIDENCE) if "suppressed" in section else found
        elif heading.folds and "previously missed" in section:
            summary = heading.folds[-1].summary
            badge = re.search(_BADGE, summary, re.IGNORECASE)
            title = MarkupLine(f"### {without_images(summary)}", ())
            yield said([title, *lines], SEVERITIES[badge[1].lower()] if badge else None, spot=spot)


def ratings(body: str) -> Iterator[tuple[int, Severity]]:
    """Comment ids, each with the badge that stands before the link to it on the same line."""
    for line in lines_of(body):
        rating = ""
        for found in _BADGE_OR_THREAD.finditer(line.prose):
            if found[2] and rating:
                yield int(found[2]), SEVERITIES[rating]
            rating = (found[1] or "").lower()
