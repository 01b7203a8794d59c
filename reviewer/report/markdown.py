"""The summary comment and the line comments. The templates lay out text that is already escaped."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted
from reviewer.domain.result import Result
from reviewer.domain.templating import render
from reviewer.report import agent, entries, headline, wording
from reviewer.report.escaping import cell, code_block, one_line, shorten
from reviewer.report.outline import FindingGroup, ReportOutline

UNFOLDED = 2000
"""The characters of Markdown that stand outside the folds, besides a line for each blocker."""
_FRAME = 600
"""What the headings, the folds' labels and the footer take of that."""
_NEXT_STEP_LENGTH = 400
_PLACES_IN_AN_ENTRY = 2
_GATE_ICONS = {"passed": "✅", "overridden": "🔓", "blocked": "⛔", "degraded": "⚠️"}
_TRUST_ICONS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "not measured": "➖"}
_FEW = 10
"""Of a list that can be endless, this many are kept long after the rest is shed."""
_LEFT_OUT = {
    "prompt": "prompt for a coding agent",
    "skipped": "skipped file",
    "reading": "reading-order line",
    "closed": "closed finding",
    "pre_existing_details": "explanation",
    "pre_existing": "pre-existing finding",
    "more_unread": "unread file",
    "more_rows": "receipt line",
    "notes": "note",
    "advisory_details": "explanation",
    "complexity": "complexity finding",
    "others": "non-blocking finding",
    "blocker_details": "explanation",
    "criteria": "linked-issue line",
    "spots": "blind spot",
    "trust": "TRUST 5 row",
    "rows": "receipt line",
    "top": "non-blocking finding",
    "unread": "unread file",
    "more_remarks": "remark",
    "remarks": "remark",
    "blockers": "blocking finding",
}
"""Each list of the summary and what it counts, in the order in which they are shed."""

_Lists = Mapping[str, Sequence[object]]


@dataclass(frozen=True)
class _Entry:
    id: str
    line: str
    is_complexity: bool


def summary(
    result: Result,
    *,
    links: Mapping[str, str] = MappingProxyType({}),
    blob_url: str = "",
    notices: Sequence[str] = (),
    limit: int = 60_000,
) -> str:
    """At most `limit` bytes of UTF-8.

    `links` maps a finding's id to its thread; a finding with none is explained here. `blob_url` is the address under
    which the head commit's files are. `notices` are sentences shown near the top, as text with `code`.
    """
    outline = ReportOutline.of(result)
    findings = _FindingLists(outline, links, blob_url)
    verdict = headline.DRY_RUN if result.dry_run else entries.sentence(headline.verdict(result, outline))
    head = {
        "icon": _icon(result, outline),
        "verdict": verdict,
        "next_step": entries.sentence(result.next_step, 1000 if result.dry_run else _NEXT_STEP_LENGTH),
    }
    room = UNFOLDED - _FRAME - sum(map(len, head.values())) - sum(len(entry.line) for entry in findings.top())
    remarks = _remarks(result, outline, notices)
    # What qualifies the verdict matters more than what the change does, which gives way to the first remark.
    spare = room - sum(len(short) for short, _ in remarks[:1])
    head["about"] = entries.sentence(result.change_summary, min(max(spare, 100), 600))
    in_view, folded = _split(remarks, limit if result.dry_run else room - len(head["about"]))
    folded += [entries.sentence(result.next_step)] if len(result.next_step) > _NEXT_STEP_LENGTH else []
    lists = {**_record_lists(result, outline), "remarks": in_view, "more_remarks": folded, **findings.all()}
    lists["criteria"] = [row for issue in result.issues for row in entries.criteria(issue, blob_url)]
    required = [f"{_TRUST_ICONS[row.status]} {name}" for name, row in result.trust5.items() if row.required]
    fixed = {
        "scope": entries.sentence(headline.scope(result, outline)),
        "issues_heading": wording.issues_heading(result),
        "trust_digest": " · ".join(required),
        "roles_short": sum(spot.failed for spot in result.team_lead_report.blind_spots),
        "totals": {name: len(items) for name, items in lists.items()},
    }

    def write(kept: _Lists, left_out: str) -> str:
        template = "comments/plan.md.j2" if result.dry_run else "comments/summary.md.j2"
        return render(template, **head, **fixed, **kept, left_out=left_out)

    last_resort = f"{verdict}. The rest was left out to fit.".encode()[: max(limit, 0)]
    return _fit(lists, write, limit) or last_resort.decode(errors="ignore")


def _icon(result: Result, outline: ReportOutline) -> str:
    if result.dry_run:
        return "📋"
    return "👀" if result.observed else _GATE_ICONS[headline.shown_status(result, outline)]


def inline_comment(finding: Finding, others: Sequence[Finding] = (), *, suggest: bool) -> str:
    """The one comment for `finding` and the `others` of its group.

    `suggest` says that the comment is anchored to exactly the lines that the suggestion replaces.
    """
    group = FindingGroup(finding, tuple(others))
    return render(
        "comments/inline.md.j2",
        icon=entries.ICONS[group.severity],
        group=group,
        title=entries.title(finding),
        paragraphs=[entries.why(finding), entries.fix(finding, suggest=suggest), *entries.dissent(finding)],
        places=entries.other_places(group, ""),
        facts=[entries.agreement(group), *entries.facts(finding)],
    )


@dataclass(frozen=True)
class _FindingLists:
    outline: ReportOutline
    links: Mapping[str, str]
    blob_url: str

    def top(self) -> list[_Entry]:
        return [self._entry(group, brief=True) for group in self.outline.highlights if not group.blocking]

    def all(self) -> _Lists:
        outline = self.outline
        blockers = [group for group in outline.groups if group.blocking]
        return {
            "blockers": [self._entry(group) for group in blockers],
            "top": self.top(),
            "others": [self._entry(group) for group in outline.other_defects],
            "notes": [self._entry(group) for group in outline.notes],
            "complexity": [self._entry(group) for group in outline.simplifications],
            "pre_existing": [self._entry(group) for group in outline.pre_existing],
            "blocker_details": self._details(blockers),
            "advisory_details": self._details([group for group in outline.groups if not group.blocking]),
            "pre_existing_details": self._details(outline.pre_existing),
            "closed": [entries.closed(finding) for finding in outline.closed],
        }

    def _thread(self, group: FindingGroup) -> str:
        return next((self.links[finding.id] for finding in group.findings if finding.id in self.links), "")

    def _details(self, groups: Sequence[FindingGroup]) -> list[tuple[str, str]]:
        unsaid = (group for group in groups if not group.is_note and not self._thread(group))
        return [(group.lead.id, entries.explanation(group, self.blob_url)) for group in unsaid]

    def _entry(self, group: FindingGroup, *, brief: bool = False) -> _Entry:
        """A `brief` entry has a bounded length. It and a large group leave the places to a thread or explanation."""
        lead, thread = group.lead, self._thread(group)
        standing = ", ".join(filter(None, [group.severity.capitalize(), wording.standing(group, self.outline)]))
        title = entries.link(entries.title(lead, 100 if brief else 300), thread)
        # A thread already shows the code, so the place needs no link of its own.
        place = entries.place(lead, "" if thread else self.blob_url, 60 if brief else 300)
        names_places = group.is_note or (not brief and len(group.others) <= _PLACES_IN_AN_ENTRY)
        place += f" and {counted(len(group.others), 'more place')}" if group.others and not names_places else ""
        voices = entries.sentence(wording.brief_agreement(*group.findings), 80) + (", disputed" if lead.dissent else "")
        facts = " · ".join([place, voices, *entries.facts(lead), *entries.bot_threads(lead)])
        head = f"{entries.ICONS[group.severity]} **{standing}:** {title}"
        rows = [f"{head} · {facts}"] if group.is_note else [head, facts]
        if group.others and names_places:
            rows.append(f"Also at {', '.join(entries.other_places(group, ''))}")
        elif ids := [entries.name(each.id) for each in group.others if each.blocking]:
            rows.append(f"Also blocking: {', '.join(ids)}")
        if group.is_note and lead.body.strip():
            rows.append(f"<sub>{entries.sentence(lead.body, 300)}</sub>")
        return _Entry(lead.id, "<br>".join(rows), group.is_complexity)


def _remarks(result: Result, outline: ReportOutline, notices: Sequence[str]) -> list[tuple[str, str]]:
    """What qualifies the verdict, most important first, each cut short and whole."""

    def said(text: str, label: str = "") -> tuple[str, str]:
        return f"{label}{entries.sentence(text, 200)}", f"{label}{entries.sentence(text)}"

    if result.dry_run:
        return [said(notice) for notice in notices]
    no_model, veto = headline.no_model(result), headline.veto(result, outline)
    return [
        *((entries.waiver(waiver, 150), entries.waiver(waiver)) for waiver in outline.waivers),
        *([said(no_model)] if no_model else []),
        *(said(reason, "**Incomplete:** ") for reason in headline.further_reasons(result)),
        *(said(notice) for notice in (*notices, *result.receipt.governance.ignored)),
        *([said(veto, "**Critical veto:** ")] if veto else []),
    ]


def _split(remarks: Sequence[tuple[str, str]], room: int) -> tuple[list[str], list[str]]:
    """Those in view, which the first always is, and those that are folded because they did not fit `room` whole."""
    in_view: list[str] = []
    folded = []
    for short, whole in remarks:
        text = whole if len(whole) <= room else short if len(short) <= room or not in_view else ""
        room -= len(text)
        in_view += [text] if text else []
        folded += [whole] if text != whole else []
    return in_view, folded


def _record_lists(result: Result, outline: ReportOutline) -> _Lists:
    facts = wording.plan_rows(result) if result.dry_run else wording.receipt_rows(result)
    rows = [f"{label}: {entries.sentence(text)}" for label, text in facts]
    unread = [entries.file_note(note.path, note.reason) for note in result.coverage.unread]
    # A team that has not required a row has not chosen its convention, so that row gets no tick or cross.
    trust = [
        f"{name.capitalize()}{f' (required) | {_TRUST_ICONS[row.status]}' if row.required else ' |'} {row.status}"
        f" | {cell(shorten(one_line(row.evidence), 500))}"
        for name, row in result.trust5.items()
    ]
    prompt = agent.prompt(outline)
    return {
        "unread": unread[:_FEW],
        "more_unread": unread[_FEW:],
        "rows": rows[: 2 * _FEW],
        "more_rows": rows[2 * _FEW :],
        "skipped": [entries.file_note(note.path, note.reason) for note in result.coverage.skipped],
        "reading": [entries.file_note(*step) for step in wording.reading_order(result, outline)],
        "spots": [entries.sentence(f"{roles} — {why}", 600) for roles, why in wording.blind_spots(result)],
        "trust": trust,
        "prompt": [code_block(prompt)] if prompt else [],
    }


def _fit(lists: _Lists, write: Callable[[_Lists, str], str], limit: int) -> str | None:
    """Leaves out as few whole pieces as fit `limit` bytes, so that no fence or tag is cut open. None if none do."""

    def without(number: int) -> str:
        kept, left_out = {}, Counter[str]()
        for name, noun in _LEFT_OUT.items():
            shed = min(number, len(lists[name]))
            number -= shed
            kept[name] = lists[name][: len(lists[name]) - shed]
            left_out[noun] += shed
        return write(kept, ", ".join(counted(shed, noun) for noun, shed in reversed(left_out.items()) if shed))

    def fits(text: str) -> bool:
        return len(text.encode()) <= limit

    if fits(whole := without(0)):
        return whole
    total = sum(map(len, lists.values()))
    text = without(bisect_left(range(total), True, key=lambda number: fits(without(number))))
    return text if fits(text) else None
