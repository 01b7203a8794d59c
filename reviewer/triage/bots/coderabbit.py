"""CodeRabbit: a line of emphasised fields, then a bold title. A review's body folds findings by section."""

import re
from collections.abc import Iterator, Sequence

from reviewer.domain.findings import Category, Severity
from reviewer.triage.bots.said import LINES, Said, Spot, said, spot_of
from reviewer.triage.markup import MarkupLine, entries, lines_of, unfolded

_SEVERITIES: dict[str, Severity] = {"critical": "critical", "major": "high", "minor": "medium", "trivial": "low"}
# One bold field alone would be the title.
_FIELDS = re.compile(r"_[^_|]++_(?: *+[|·] *+_[^_|]++_)*+|\*\*[^*|]++\*\*(?: *+[|·] *+\*\*[^*|]++\*\*)++")
_HEADING = re.compile(
    rf"(?:Line range hint )?`(?:(?P<path>[^`]{{1,1000}}):)?{LINES}`(?(path)|:)(?P<rest>(?(path)|.*))"
    r"|\*\*(?P<section>[^*]{1,60} comments) \(\d{1,4}\)\*\*"
)
_FILE = re.compile(r"(.+?)(?:-\d{1,9}-\d{1,9})? \(\d{1,4}\)")
# "Additional comments" are praise, and "Duplicate comments" already have threads.
_NOT_FINDINGS = ("additional comments", "duplicate comments")


def comment(body: str) -> Said | None:
    lines = unfolded(lines_of(body))
    addressed = any(line.prose.startswith("✅ Addressed in commit") for line in lines)
    return None if addressed else _rated(lines, None, nitpick=False)


def review(body: str) -> Iterator[Said]:
    """A section is a fold or a bold line. An entry names its own file, or stands in a fold that does."""
    announced = ""
    for entry, heading, lines in entries(lines_of(body), _HEADING.fullmatch):
        if entry["section"]:
            announced = entry["section"]
        elif heading.folds:
            *outer, own = (fold.summary.strip()[:1000] for fold in heading.folds)
            section = (" ".join(outer) or announced).lower()
            path = entry["path"] or (file[1] if (file := _FILE.fullmatch(own)) else "")
            if path and not any(name in section for name in _NOT_FINDINGS):
                opening = MarkupLine(entry["rest"].strip(), heading.folds)
                yield _rated([opening, *lines], spot_of(path, entry), nitpick="nitpick" in section)


def _rated(lines: Sequence[MarkupLine], spot: Spot | None, *, nitpick: bool) -> Said:
    lines = [line for line in lines if not line.prose.startswith(("_Source: ", "_Sources: "))]
    start = next((index for index, line in enumerate(lines) if line.text), 0)
    fields = _FIELDS.match(lines[start].prose) if lines else None
    words = re.findall("[a-z]+", fields[0].lower()) if fields else []
    if fields:
        lines = [MarkupLine(lines[start].text[fields.end() :].strip(), ()), *lines[start + 1 :]]
    nitpick = nitpick or "nitpick" in words
    unrated: Severity | None = "low" if nitpick else None
    severity = next((_SEVERITIES[word] for word in words if word in _SEVERITIES), unrated)
    return said(lines, severity, _category(words, nitpick), spot)


def _category(words: Sequence[str], nitpick: bool) -> Category | None:
    if "security" in words:
        return "security"
    return "complexity" if nitpick or "maintainability" in words or "refactor" in words else None
