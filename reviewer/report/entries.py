"""Findings, waivers and files as Markdown. Every field is cut to a length, so that none crowds out the rest."""

from pathlib import PurePosixPath
from urllib.parse import quote

from reviewer.domain.findings import Finding
from reviewer.domain.issues import CheckedIssue
from reviewer.domain.lessons import LONGEST_LESSON, Lesson
from reviewer.domain.plural import counted, first_few
from reviewer.domain.result import Waiver
from reviewer.report import wording
from reviewer.report.escaping import (
    code_block,
    code_span,
    inline,
    one_line,
    plain,
    prose,
    shorten,
    suggestion_block,
)
from reviewer.report.outline import FindingGroup

ICONS = {"critical": "🔴", "high": "🟠", "medium": "🟡", "low": "⚪"}
_CRITERION_ICONS = {"met": "✅", "not met": "❌", "not checked": "❔", "not applicable": "➖"}
_MOST_DISSENT = 3
_MOST_PLACES = 20
_CODE_LENGTH = 4000


def sentence(text: str, length: int = 1000) -> str:
    return inline(shorten(one_line(text), length))


def name(text: str) -> str:
    return code_span(shorten(text, 300))


def link(label: str, url: str) -> str:
    """A Markdown link, or the bare label unless `url` is a web address."""
    if not url.startswith(("https://", "http://")) or len(url) > 2000:
        return label
    return f"[{label}]({quote(url, safe='/:?#=&%+,', errors='replace')})"


def title(finding: Finding, length: int = 300) -> str:
    return sentence(finding.title, length) or "Untitled finding"


def place(finding: Finding, blob_url: str, length: int = 300) -> str:
    """The finding's file and lines, linked if possible.

    A long path loses its start, since the file's name and line say most.
    """
    text = wording.place(finding)
    label = code_span(text if len(text) <= length else f"…{text[1 - length :]}")
    return lines(finding.path, finding.line, finding.end_line, blob_url if wording.in_head(finding) else "", label)


def lines(path: str, first: int, last: int, blob_url: str, label: str = "") -> str:
    """A link to those lines of the head."""
    label = label or name(f"{path}:{first}" + (f"-{last}" if last > first else ""))
    # A model may name any path, and dots would walk the link out of the repository.
    if not blob_url or ".." in path.split("/"):
        return label
    anchor = f"L{first}" + (f"-L{last}" if last > first else "")
    return link(label, f"{blob_url.rstrip('/')}/{quote(path, errors='replace')}#{anchor}")


def other_places(group: FindingGroup, blob_url: str) -> list[str]:
    """A group's other places, each with its id. Past the limit, only the ids of blockers are given.

    A blocker that was reported under another title than the lead keeps its own, in case the grouping is wrong.
    """
    said = {group.lead.title, *(claim.title for claim in group.lead.members)}

    def entry(finding: Finding) -> str:
        own_title = f": {title(finding, 100)}" if finding.blocking and finding.title not in said else ""
        return f"{place(finding, blob_url, 120)} (id {name(finding.id)}){own_title}"

    named, rest = group.others[:_MOST_PLACES], group.others[_MOST_PLACES:]
    ids = ", ".join(name(finding.id) for finding in rest if finding.blocking)
    more = [f"{len(rest):,} more" + (f" (blocking: {ids})" if ids else "")] if rest else []
    return [*map(entry, named), *more]


def facts(finding: Finding) -> list[str]:
    """The labels and the id that end a finding, in the summary and in its comment."""
    labels = filter(None, [*wording.labels(finding), wording.triage_class(finding)])
    return [*(sentence(label, 60) for label in labels), f"id {name(finding.id)}"]


def bot_threads(finding: Finding) -> list[str]:
    bots = {member.role: member.url for member in finding.members if member.source == "bot"}
    return [link(f"said by {name(bot)}", url) for bot, url in list(bots.items())[:5]]


def why(finding: Finding) -> str:
    return prose(shorten(plain(finding.body), 6000))


def quoted_code(finding: Finding) -> str:
    return _code(finding, finding.evidence) if finding.evidence.strip() else ""


def fix(finding: Finding, *, suggest: bool) -> str:
    text = finding.suggestion
    if text is None:
        return ""
    clickable = suggest and finding.suggestion_applies and wording.in_head(finding) and len(text) <= _CODE_LENGTH
    if clickable and (block := suggestion_block(text)):
        return block
    if text.strip():
        return f"Suggested change:\n\n{_code(finding, text)}"
    return "Suggested change: delete these lines." if finding.suggestion_applies else ""


def dissent(finding: Finding) -> list[str]:
    opinions = [f"**Dissent** from {sentence(wording.dissent(each), 600)}" for each in finding.dissent[:_MOST_DISSENT]]
    more = len(finding.dissent) - _MOST_DISSENT
    return opinions + ([f"And {counted(more, 'more dissent')}."] if more > 0 else [])


def agreement(group: FindingGroup) -> str:
    return sentence(wording.agreement(*group.findings), 600)


def explanation(group: FindingGroup, blob_url: str) -> str:
    """All that a line comment would say, for a group that has none."""
    lead = group.lead
    triage = f" Triage: {sentence(lead.triage_reason, 200)}" if wording.triage_class(lead) else ""
    also = f"Also at {', '.join(other_places(group, blob_url))}." if group.others else ""
    paragraphs = [why(lead), quoted_code(lead), fix(lead, suggest=False), *dissent(lead), also]
    return "\n\n".join([*filter(None, paragraphs), f"<sub>{agreement(group)}.{triage}</sub>"])


def closed(finding: Finding) -> str:
    """A closed finding's line in the summary. Its lines may have moved since it closed, so they get no link."""
    reason = finding.reason or next((wording.dissent(each) for each in finding.dissent if each.upheld), "")
    line = f"**{finding.status.capitalize()}:** {title(finding)} · {finding.severity} · {place(finding, '')}"
    return f"{line} · id {name(finding.id)}" + (f"<br>{sentence(reason, 600)}" if reason.strip() else "")


def waiver(record: Waiver, length: int = 1000) -> str:
    act = link(f"**{wording.waiver_act(record)}**", record.url)
    head = f"{act} by {name(record.by)} on {wording.waiver_time(record)}, at commit {name(record.commit[:7])}"
    covers = sentence(wording.waiver_covers(record), length)
    return f"{head}<br>Reason: {sentence(record.reason, length)}" + (f"<br>Covers: {covers}" if covers else "")


def lesson(taught: Lesson) -> str:
    scope = first_few([name(path) for path in taught.paths], _MOST_PLACES) or "every file"
    about = f", about {sentence(', '.join(taught.topics), 300)}" if taught.topics else ""
    origin = f"{link('taught', taught.url)} by {name(taught.by)} on {taught.at:%Y-%m-%d}"
    return (
        f"**Lesson {name(taught.id)}** for {scope}{about}, {origin}:\n\n> {sentence(taught.text, 2 * LONGEST_LESSON)}"
    )


def criteria(issue: CheckedIssue, blob_url: str) -> list[str]:
    """A line for each of the issue's criteria, or one that says why the issue was not read."""
    rows = [f"{name(issue.name)} was not read: {sentence(issue.unread, 300)}"] if issue.unread else []
    for each in issue.criteria:
        row = f"{_CRITERION_ICONS[each.status]} {name(issue.name)}, **{each.status}:** {sentence(each.text, 300)}"
        if each.status == "met":
            where = lines(each.path, each.line, each.line, "" if each.removed else blob_url)
            row += f"<br>{where} {'removes ' if each.removed else ''}{name(each.evidence)}"
        rows.append(row)
    return rows


def file_note(path: str, note: str) -> str:
    return f"{name(path)} — {sentence(note, 300)}"


def _code(finding: Finding, code: str) -> str:
    return code_block(shorten(plain(code), _CODE_LENGTH), PurePosixPath(finding.path).suffix[1:])
