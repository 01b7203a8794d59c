"""The summary comment and the line comments. The templates lay out text that is already escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted
from reviewer.domain.result import Result
from reviewer.domain.templating import render
from reviewer.report import entries, wording
from reviewer.report.escaping import cell, one_line, shorten
from reviewer.report.fitting import Pieces, fit
from reviewer.report.outline import ReportOutline

_GATE_ICONS = {"passed": "✅", "overridden": "🔓", "blocked": "⛔", "degraded": "⚠️"}
_TRUST_ICONS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "not measured": "➖"}
_FEW = 10
"""Of a list that can be endless, this many are kept long after the rest is shed."""
_LEFT_OUT = {
    "skipped": "skipped file",
    "closed": "closed finding",
    "pre_existing_details": "explanation",
    "pre_existing": "pre-existing finding",
    "more_unread": "unread file",
    "more_reasons": "degraded reason",
    "more_rows": "receipt line",
    "advisory_details": "explanation",
    "advisory": "non-blocking finding",
    "blocker_details": "explanation",
    "spots": "blind spot",
    "trust": "TRUST 5 row",
    "rows": "receipt line",
    "top": "top-three line",
    "unread": "unread file",
    "notices": "notice",
    "reasons": "degraded reason",
    "waivers": "override record",
    "blockers": "blocking finding",
}
"""Each list of the summary and what it counts, in the order in which they are shed."""


@dataclass(frozen=True)
class _Entry:
    finding: Finding
    line: str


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
    verdict = wording.DRY_RUN if result.dry_run else wording.verdict(result, outline)
    lists = _common_lists(result, notices) | _finding_lists(result, outline, links, blob_url)
    fixed = {
        "icon": "📋" if result.dry_run else _GATE_ICONS[result.receipt.gate_status],
        "verdict": verdict,
        "next_step": entries.sentence(result.next_step),
        "reason_is_next": result.next_step in result.receipt.degraded_reasons,
        "veto": wording.veto(result),
        "no_model": wording.no_model(result),
        "scope": entries.sentence(wording.scope(result)),
        "trust_digest": " · ".join(f"{_TRUST_ICONS[row.status]} {name}" for name, row in result.trust5.items()),
        "totals": {name: len(items) for name, items in lists.items()},
    }

    def write(kept: Pieces, left_out: Mapping[str, int]) -> str:
        template = "comments/plan.md.j2" if result.dry_run else "comments/summary.md.j2"
        return render(template, **fixed, **kept, left_out=_left_out(left_out))

    text = fit({name: lists[name] for name in _LEFT_OUT}, write, limit)
    return text or f"{verdict}. The rest was left out to fit."[: max(limit, 0)]


def inline_comment(finding: Finding, *, suggest: bool) -> str:
    """`suggest` says that the comment is anchored to exactly the lines that the suggestion replaces."""
    return render(
        "comments/inline.md.j2",
        icon=entries.ICONS[finding.severity],
        finding=finding,
        title=entries.title(finding),
        paragraphs=[entries.why(finding), entries.fix(finding, suggest=suggest), *entries.dissent(finding)],
        stars=wording.STARS[finding.consensus_level],
        facts=[entries.agreement(finding), *entries.facts(finding)],
    )


def _common_lists(result: Result, notices: Sequence[str]) -> dict[str, Sequence[object]]:
    facts = wording.plan_rows(result) if result.dry_run else wording.receipt_rows(result)
    rows = [f"{label}: {entries.sentence(text)}" for label, text in facts]
    unread = [entries.file_note(note) for note in result.coverage.unread]
    reasons = [] if result.dry_run else [entries.sentence(reason) for reason in wording.further_reasons(result)]
    spots = [
        (failed, f"{', '.join(map(entries.name, roles))} — {entries.sentence(why, 300)}")
        for (failed, why), roles in wording.blind_spots(result).items()
    ]
    trust = [
        f"{name.capitalize()}{' (required)' if row.required else ''} | {_TRUST_ICONS[row.status]} {row.status}"
        f" | {cell(shorten(one_line(row.evidence), 500))}"
        for name, row in result.trust5.items()
    ]
    return {
        "notices": [entries.sentence(notice) for notice in notices],
        "reasons": reasons[:_FEW],
        "more_reasons": reasons[_FEW:],
        "unread": unread[:_FEW],
        "more_unread": unread[_FEW:],
        "rows": rows[: 2 * _FEW],
        "more_rows": rows[2 * _FEW :],
        "skipped": [entries.file_note(note) for note in result.coverage.skipped],
        "spots": spots,
        "trust": trust,
    }


def _finding_lists(
    result: Result, outline: ReportOutline, links: Mapping[str, str], blob_url: str
) -> dict[str, Sequence[object]]:
    def listed(findings: Sequence[Finding]) -> list[_Entry]:
        return [_Entry(each, _line(each, outline, links.get(each.id, ""), blob_url)) for each in findings]

    def details(findings: Sequence[Finding]) -> list[tuple[str, str]]:
        return [(each.id, _explanation(each)) for each in findings if each.id not in links]

    blockers = [finding for finding in outline.current if finding.blocking]
    advisory = [finding for finding in outline.current if not finding.blocking]
    # With one or two findings, the sections below are the ranking.
    top = result.team_lead_report.top3 if len(outline.current) > 2 else ()
    return {
        "waivers": [entries.waiver(waiver) for waiver in outline.waivers],
        "top": [
            f"{wording.STARS[each.consensus_level]} {entries.link(entries.title(each), links.get(each.id, ''))}"
            f" · {each.severity}{', pre-existing' if each.scope == 'pre-existing' else ''} · {entries.place(each, '')}"
            for each in top
        ],
        "blockers": listed(blockers),
        "blocker_details": details(blockers),
        "advisory": listed(advisory),
        "advisory_details": details(advisory),
        "pre_existing": listed(outline.pre_existing),
        "pre_existing_details": details(outline.pre_existing),
        "closed": [entries.closed(finding) for finding in outline.closed],
    }


def _line(finding: Finding, outline: ReportOutline, thread: str, blob_url: str) -> str:
    standing = ", ".join(filter(None, [finding.severity.capitalize(), wording.standing(finding, outline)]))
    head = f"{entries.ICONS[finding.severity]} **{standing}:** {entries.link(entries.title(finding), thread)}"
    disputed = ["disputed"] if finding.dissent else []
    where = [entries.place(finding, blob_url), wording.STARS[finding.consensus_level], *disputed]
    return f"{head}<br>{' · '.join(filter(None, [*where, *entries.facts(finding), *entries.bot_threads(finding)]))}"


def _explanation(finding: Finding) -> str:
    triage = f" Triage: {entries.sentence(finding.triage_reason, 200)}" if finding.triage_reason else ""
    paragraphs = [
        entries.why(finding),
        entries.quoted_code(finding),
        entries.fix(finding, suggest=False),
        *entries.dissent(finding),
        f"<sub>{entries.agreement(finding)}.{triage}</sub>",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _left_out(numbers: Mapping[str, int]) -> str:
    totals: dict[str, int] = {}
    for name, number in reversed(list(numbers.items())):
        totals[_LEFT_OUT[name]] = totals.get(_LEFT_OUT[name], 0) + number
    return ", ".join(counted(number, noun) for noun, number in totals.items())
