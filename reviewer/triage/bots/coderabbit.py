"""CodeRabbit: a line of italic fields, then a bold title. A review's body folds them by section and by file."""

import re
from collections.abc import Iterator, Sequence

from reviewer.findings import Category, Severity
from reviewer.triage.bots.said import LINES, Said, Spot, said, spot_of
from reviewer.triage.markup import Line, entries, lines_of, unfolded

_SEVERITIES: dict[str, Severity] = {"critical": "critical", "major": "high", "minor": "medium", "trivial": "low"}
_FIELDS = re.compile(r"_[^_|]++_(?: *+\| *+_[^_|]++_)*+")
_ENTRY = re.compile(rf"(?:Line range hint )?`{LINES}`:(?P<rest>.*)")
_FILE = re.compile(r"(.+?)(?:-\d{1,9}-\d{1,9})? \(\d{1,4}\)")
# "Additional comments" are praise, and "Duplicate comments" already have threads.
_NOT_FINDINGS = ("additional comments", "duplicate comments")


def comment(body: str) -> Said | None:
    lines = unfolded(lines_of(body))
    addressed = any(line.prose.startswith("✅ Addressed in commit") for line in lines)
    return None if addressed else _rated(lines, None, nitpick=False)


def review(body: str) -> Iterator[Said]:
    for entry, heading, lines in entries(lines_of(body), _ENTRY.fullmatch):
        file = _FILE.fullmatch(heading.folds[-1].summary.strip()[:1000]) if heading.folds else None
        section = " ".join(fold.summary for fold in heading.folds[:-1]).lower()
        if file and not any(name in section for name in _NOT_FINDINGS):
            opening = Line(entry["rest"].strip(), heading.folds)
            yield _rated([opening, *lines], spot_of(file[1], entry), nitpick="nitpick" in section)


def _rated(lines: Sequence[Line], spot: Spot | None, *, nitpick: bool) -> Said:
    start = next((index for index, line in enumerate(lines) if line.text), 0)
    fields = _FIELDS.match(lines[start].prose) if lines else None
    words = re.findall("[a-z]+", fields[0].lower()) if fields else []
    if fields:
        lines = [Line(lines[start].text[fields.end() :].strip(), ()), *lines[start + 1 :]]
    nitpick = nitpick or "nitpick" in words
    unrated: Severity | None = "low" if nitpick else None
    severity = next((_SEVERITIES[word] for word in words if word in _SEVERITIES), unrated)
    return said(lines, severity, _category(words, nitpick), spot)


def _category(words: Sequence[str], nitpick: bool) -> Category | None:
    if "security" in words:
        return "security"
    return "complexity" if nitpick or "maintainability" in words or "refactor" in words else None
