"""Workflow commands, which put findings on the diff even when the token cannot write."""

from collections.abc import Iterator

from reviewer.domain.findings import Finding
from reviewer.domain.result import Result
from reviewer.report import wording
from reviewer.report.escaping import plain, shorten
from reviewer.report.outline import ReportOutline

LEVELS = ("error", "warning", "notice")
PER_LEVEL = 10
MESSAGE_LIMIT = 4096
_DATA = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def command(level: str, message: str, **properties: str | int) -> str:
    """One line for the runner. Property names are the runner's: `file`, `line`, `endLine`, `title`."""
    listed = ",".join(f"{name}={plain(str(value)).translate(_PROPERTY)}" for name, value in properties.items())
    return f"::{f'{level} {listed}'.rstrip()}::{shorten(plain(message), MESSAGE_LIMIT).translate(_DATA)}"


def annotations(result: Result) -> list[str]:
    """Blockers, then why the review is degraded, then the rest. What finds its level full takes the next one down."""
    room = dict.fromkeys(LEVELS, PER_LEVEL)
    lines = []
    for wanted, message, properties in _candidates(result):
        if level := next((level for level in LEVELS[LEVELS.index(wanted) :] if room[level]), None):
            room[level] -= 1
            lines.append(command(level, message, **properties))
    return lines


def _candidates(result: Result) -> Iterator[tuple[str, str, dict[str, str | int]]]:
    outline = ReportOutline.of(result)
    found = [(finding, wording.alert(finding, group)) for group in outline.groups for finding in group.findings]
    for finding, message in found:
        if outline.blocks(finding):
            yield "warning" if result.observed else "error", message, _properties(finding)
    lifted = result.dry_run or result.observed or result.receipt.gate_status == "overridden"
    for reason in result.receipt.degraded_reasons:
        yield "warning" if lifted else "error", reason, {"title": "Review incomplete"}
    for sentence in result.receipt.governance.ignored:
        yield "warning", sentence, {"title": "No effect"}
    # An annotation shows on the diff, where a note does not belong.
    for finding, message in found:
        if not outline.blocks(finding) and finding.placement != "note":
            yield "notice" if finding.severity == "low" else "warning", message, _properties(finding)


def _properties(finding: Finding) -> dict[str, str | int]:
    properties: dict[str, str | int] = {"file": finding.path} if finding.path else {}
    if wording.in_head(finding):
        properties |= {"line": finding.line, "endLine": max(finding.line, finding.end_line)}
    return properties | {"title": shorten(f"{finding.severity.capitalize()}: {' '.join(finding.title.split())}", 255)}
