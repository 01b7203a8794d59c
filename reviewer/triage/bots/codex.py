"""Codex: a P0 to P3 badge inside the bold title. In a review's body, a link to the lines comes before it."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from reviewer.domain.findings import Severity
from reviewer.triage.bots.said import LINES, Said, Spot, opening_of, said, spot_of
from reviewer.triage.markup import MarkupLine, entries, lines_of, unfolded

_SEVERITIES: tuple[Severity, ...] = ("critical", "high", "medium", "low")
_BADGE = re.compile(r"[* ]*+!\[P([0-3]) Badge\]")
_LINK = re.compile(rf"https?://[^/ ]++/[^/ ]++/[^/ ]++/blob/[^/ ]++/(?P<path>[^#? ]++)(?:\?[^# ]*+)?#{LINES}")


def comment(body: str) -> Said:
    return _rated(unfolded(lines_of(body)), None)


def review(body: str) -> Iterator[Said]:
    for link, _, lines in entries(lines_of(body), _LINK.fullmatch):
        if (found := _rated(lines, spot_of(unquote(link["path"]), link))).severity:
            yield found


def _rated(lines: Sequence[MarkupLine], spot: Spot | None) -> Said:
    badge = _BADGE.match(opening_of(lines))
    own = [line for line in lines if not line.prose.startswith("Useful? React with")]
    return said(own, _SEVERITIES[int(badge[1])] if badge else None, spot=spot)
