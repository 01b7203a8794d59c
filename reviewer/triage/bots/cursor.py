"""Cursor Bugbot: a heading, a bold severity, and its locations in an HTML comment."""

import re
from collections.abc import Iterator

from reviewer.triage.bots.said import LINES, SEVERITIES, Said, Spot, said, spot_of
from reviewer.triage.markup import lines_of, unfolded

_SEVERITY = re.compile(r"\*\*(critical|high|medium|low) severity\*\*", re.IGNORECASE)
_LOCATION = re.compile(rf"\s*+(?P<path>[^\r\n]{{1,1000}}?)#{LINES}")
_TITLE = re.compile(r"^(?=### )", re.MULTILINE)
_FOOTERS = ("Reviewed by [Cursor", "Was this report helpful", "![Fix in")


def comment(body: str) -> Said:
    # After the description come only its id, buttons and a footer.
    described = body.partition("<!-- DESCRIPTION END -->")[0]
    lines = unfolded(lines_of(described))
    ratings = [found[1].lower() for line in lines if (found := _SEVERITY.fullmatch(line.prose))]
    own = [line for line in lines if not _SEVERITY.fullmatch(line.prose) and not line.prose.startswith(_FOOTERS)]
    return said(own, SEVERITIES[ratings[0]] if ratings else None, spot=_first_location(body))


def review(body: str) -> Iterator[Said]:
    for part in _TITLE.split(body)[1:]:
        if (found := comment(part)).severity and found.spot:
            yield found


def _first_location(body: str) -> Spot | None:
    found = _LOCATION.match(body.partition("LOCATIONS START")[2].partition("LOCATIONS END")[0].lstrip("-> "))
    return spot_of(found["path"], found) if found else None
