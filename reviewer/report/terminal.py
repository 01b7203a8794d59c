"""The report in a terminal. Foreign text is only ever Rich `Text`, which holds no markup."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted
from reviewer.domain.result import FileNote, Result
from reviewer.report import wording
from reviewer.report.escaping import one_line, plain, shorten
from reviewer.report.outline import ReportOutline

_SEVERITY_STYLES = {"critical": "bold white on red", "high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_GATE_STYLES = {"passed": "bold green", "overridden": "bold magenta", "blocked": "bold red", "degraded": "bold yellow"}
_TRUST_STYLES = {"pass": "green", "warn": "yellow", "fail": "red", "not measured": "dim"}
_MOST_FILES = 20
_MOST_CODE_LINES = 20
_WIDEST = 120


def print_report(result: Result, file: TextIO) -> None:
    """The verdict comes last, where the eye is when the command ends."""
    page = _Page(Console(file=file, soft_wrap=True))
    if result.dry_run:
        page.say(Text(wording.DRY_RUN, "bold"))
        page.rows(wording.plan_rows(result))
        _files(page, result)
    else:
        outline = ReportOutline.of(result)
        _findings(page, outline)
        _files(page, result)
        _record(page, result)
        _verdict(page, result, outline)
    page.print()


class _Page:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._lines: list[Text] = []

    def say(self, text: Text, indent: int = 0, hang: int = 0) -> None:
        """Wraps for a terminal only: in a pipe, a sentence stays on one line for grep."""
        width = max(min(self._console.width, _WIDEST) - indent - hang, 20)
        for number, line in enumerate(text.wrap(self._console, width) if self._console.is_terminal else [text]):
            line.rstrip()
            # Wrapping can bring a workflow command to the start of a line.
            safe = line if plain(line.plain) == line.plain else Text(plain(line.plain))
            self._lines.append(Text.assemble(" " * (indent + (hang if number else 0)), safe))

    def code(self, code: str, start: int | str, style: str) -> None:
        """`start` is the first line's number, or a sign for every line."""
        lines = plain(code).removesuffix("\n").split("\n")
        for offset, line in enumerate(lines[:_MOST_CODE_LINES]):
            gutter = start + offset if isinstance(start, int) else start
            self._lines.append(Text.assemble((f"{gutter:>8} │ ", "dim"), (shorten(line.expandtabs(4), 300), style)))
        if len(lines) > _MOST_CODE_LINES:
            self.say(Text(f"… {counted(len(lines) - _MOST_CODE_LINES, 'more line')}", "dim"), 9)

    def heading(self, title: str) -> None:
        self.gap()
        self.say(Text(title, "bold underline"))

    def rows(self, rows: Iterable[tuple[str, str]]) -> None:
        for label, text in rows:
            self.say(Text.assemble((f"{one_line(label)}: ", "dim"), one_line(text)), 2, 2)

    def gap(self) -> None:
        if self._lines:
            self._lines.append(Text())

    def print(self) -> None:
        for line in self._lines:
            self._console.print(line)


def _findings(page: _Page, outline: ReportOutline) -> None:
    sections = {
        "Correctness/Security Findings": [each for each in outline.current if each.category != "complexity"],
        "Complexity Findings": [each for each in outline.current if each.category == "complexity"],
        "Pre-existing findings (they never block)": list(outline.pre_existing),
    }
    for title, findings in sections.items():
        if findings:
            page.heading(title)
        for finding in findings:
            _finding(page, finding, outline)
    if outline.closed:
        page.heading("Closed findings")
        page.rows(
            (each.status.capitalize(), f"{each.title} ({wording.place(each)}, id {each.id}) {each.reason}")
            for each in outline.closed
        )


def _finding(page: _Page, finding: Finding, outline: ReportOutline) -> None:
    page.gap()
    badge = (finding.severity.upper(), _SEVERITY_STYLES[finding.severity])
    page.say(Text.assemble(badge, " ", (shorten(one_line(finding.title), 300), "bold")), 2, 2)
    stars = wording.STARS[finding.consensus_level]
    facts = [wording.standing(finding, outline), stars, *wording.labels(finding), finding.triage, f"id {finding.id}"]
    page.say(Text.assemble((one_line(wording.place(finding)), "cyan"), " · ", one_line(_dotted(facts))), 2, 2)
    if finding.evidence.strip():
        page.code(finding.evidence, finding.line if finding.placed else "?", "")
    if finding.suggestion and finding.suggestion.strip():
        page.code(finding.suggestion, "+", "green")
    for line in shorten(plain(finding.body), 6000).splitlines():
        page.say(Text(line.expandtabs(4)), 4)
    for opinion in finding.dissent:
        page.say(Text(one_line(f"Dissent from {shorten(wording.dissent(opinion), 600)}"), "yellow"), 4)
    page.say(Text(one_line(wording.agreement(finding)), "dim"), 4)


def _files(page: _Page, result: Result) -> None:
    def listed(title: str, notes: Sequence[FileNote]) -> None:
        if notes:
            page.heading(title)
            page.rows((note.path, note.reason) for note in notes[:_MOST_FILES])
        if len(notes) > _MOST_FILES:
            page.say(Text(f"… and {len(notes) - _MOST_FILES:,} more; --format json lists them all", "dim"), 2)

    listed("Files not read", result.coverage.unread)
    listed("Files skipped by rule", result.coverage.skipped)


def _record(page: _Page, result: Result) -> None:
    if spots := wording.blind_spots(result):
        page.heading("Blind spots")
        page.rows((", ".join(roles), why) for (_, why), roles in spots.items())
    if result.trust5:
        page.heading("TRUST 5")
    for name, row in result.trust5.items():
        status = (f"{row.status:<13}", _TRUST_STYLES[row.status])
        evidence = one_line(f"{'(required) ' if row.required else ''}{row.evidence}")
        page.say(Text.assemble(f"{name.capitalize():<10}", status, evidence), 2, 2)
    page.heading("Decision Receipt")
    page.rows(wording.receipt_rows(result))


def _verdict(page: _Page, result: Result, outline: ReportOutline) -> None:
    if len(outline.current) > 2:
        page.heading("Top three")
        for each in result.team_lead_report.top3:
            facts = [f"{wording.STARS[each.consensus_level]:<3} {each.title}", each.severity, wording.place(each)]
            page.say(Text(one_line(_dotted(facts))), 2, 2)
    page.gap()
    page.say(Text(wording.verdict(result, outline), _GATE_STYLES[result.receipt.gate_status]))
    page.say(Text(one_line(wording.scope(result)), "dim"))
    remarks = [("Critical veto: ", wording.veto(result)), ("", wording.no_model(result))]
    for waiver in outline.waivers:
        act = f"by {waiver.by} on {wording.waiver_time(waiver)}, at commit {waiver.commit[:7]}: {waiver.reason}"
        remarks += [(f"{wording.waiver_act(waiver)} ", act), ("Covers: ", wording.waiver_covers(waiver))]
    remarks += [("Incomplete: ", reason) for reason in wording.further_reasons(result)]
    for label, text in [*remarks, ("Next step: ", result.next_step)]:
        if text:
            page.say(Text.assemble((label, "bold"), one_line(text)), 0, 2)


def _dotted(parts: Iterable[str | None]) -> str:
    return " · ".join(filter(None, parts))
