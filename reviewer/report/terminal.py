"""The report in a terminal. Foreign text is only ever Rich `Text`, which holds no markup."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from reviewer.domain.plural import counted
from reviewer.domain.result import Result
from reviewer.report import headline, wording
from reviewer.report.escaping import one_line, plain, shorten
from reviewer.report.outline import FindingGroup, ReportOutline

_SEVERITY_STYLES = {"critical": "bold white on red", "high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_GATE_STYLES = {"passed": "bold green", "overridden": "bold magenta", "blocked": "bold red", "degraded": "bold yellow"}
_TRUST_STYLES = {"pass": "green", "warn": "yellow", "fail": "red", "not measured": "dim"}
_MOST_ROWS = 20
_MOST_CODE_LINES = 20
_WIDEST = 120


def print_report(result: Result, file: TextIO) -> None:
    """In the summary's order. The verdict is said again at the end, where the eye is when the command ends."""
    page = _Page(Console(file=file, soft_wrap=True))
    if result.dry_run:
        page.say(Text(headline.DRY_RUN, "bold"))
        page.rows(wording.plan_rows(result))
        _files(page, result)
    else:
        outline = ReportOutline.of(result)
        verdict = Text(
            one_line(headline.verdict(result, outline)), _GATE_STYLES[headline.shown_status(result, outline)]
        )
        page.say(verdict)
        _outcome(page, result, outline)
        _findings(page, result, outline)
        _files(page, result)
        _record(page, result)
        page.gap()
        page.say(Text(one_line(headline.scope(result, outline)), "dim"))
        page.say(verdict)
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

    def section(self, title: str, rows: Sequence[tuple[str, str]]) -> None:
        if rows:
            self.heading(title)
            self.rows(rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            self.say(Text(f"… and {len(rows) - _MOST_ROWS:,} more; --format json lists them all", "dim"), 2)

    def gap(self) -> None:
        if self._lines:
            self._lines.append(Text())

    def print(self) -> None:
        for line in self._lines:
            self._console.print(line)


def _outcome(page: _Page, result: Result, outline: ReportOutline) -> None:
    remarks = [
        ("Next step: ", result.next_step),
        ("Critical veto: ", headline.veto(result, outline)),
        ("", headline.no_model(result)),
    ]
    for waiver in outline.waivers:
        act = f"by {waiver.by} on {wording.waiver_time(waiver)}, at commit {waiver.commit[:7]}: {waiver.reason}"
        remarks += [(f"{wording.waiver_act(waiver)} ", act), ("Covers: ", wording.waiver_covers(waiver))]
    remarks += [("Incomplete: ", reason) for reason in headline.further_reasons(result)]
    remarks += [("", sentence) for sentence in result.receipt.governance.ignored]
    for label, text in [*remarks, ("This change: ", shorten(result.change_summary, 1000))]:
        if text:
            page.say(Text.assemble((label, "bold"), one_line(text)), 0, 2)


def _findings(page: _Page, result: Result, outline: ReportOutline) -> None:
    def section(title: str, groups: Sequence[FindingGroup]) -> None:
        if groups:
            page.heading(title)
        for group in groups:
            (_note if group.is_note else _finding)(page, group, outline)

    section("Correctness/Security Findings", [group for group in outline.highlights if not group.is_complexity])
    section("Complexity Findings that block", [group for group in outline.highlights if group.is_complexity])
    page.section("Reading order", wording.reading_order(result, outline))
    section("More Correctness/Security Findings", outline.other_defects)
    section("Notes", outline.notes)
    section("Complexity Findings", outline.simplifications)
    section("Pre-existing findings (they never block)", outline.pre_existing)
    closed = [
        (each.status.capitalize(), f"{each.title} ({wording.place(each)}, id {each.id}) {each.reason}")
        for each in outline.closed
    ]
    page.section("Closed findings", closed)


def _title(group: FindingGroup, style: str) -> Text:
    badge = (group.severity.upper(), _SEVERITY_STYLES[group.severity])
    return Text.assemble(badge, " ", (shorten(one_line(group.lead.title), 300), style))


def _facts(group: FindingGroup, outline: ReportOutline) -> Text:
    lead = group.lead
    facts = [wording.standing(group, outline), *wording.labels(lead), wording.triage_class(lead), f"id {lead.id}"]
    if group.others:
        facts.append(f"also at {', '.join(f'{wording.place(each)} (id {each.id})' for each in group.others)}")
    return Text.assemble((one_line(wording.place(lead)), "cyan"), " · ", one_line(" · ".join(filter(None, facts))))


def _note(page: _Page, group: FindingGroup, outline: ReportOutline) -> None:
    page.say(Text.assemble(_title(group, ""), " · ", _facts(group, outline)), 2, 2)


def _finding(page: _Page, group: FindingGroup, outline: ReportOutline) -> None:
    lead = group.lead
    page.gap()
    page.say(_title(group, "bold"), 2, 2)
    page.say(_facts(group, outline), 2, 2)
    if lead.evidence.strip():
        page.code(lead.evidence, lead.line if lead.placed else "?", "")
    if lead.suggestion and lead.suggestion.strip():
        page.code(lead.suggestion, "+", "green")
    for line in shorten(plain(lead.body), 6000).splitlines():
        page.say(Text(line.expandtabs(4)), 4)
    for opinion in lead.dissent:
        page.say(Text(one_line(f"Dissent from {shorten(wording.dissent(opinion), 600)}"), "yellow"), 4)
    page.say(Text(one_line(wording.agreement(*group.findings)), "dim"), 4)


def _files(page: _Page, result: Result) -> None:
    page.section("Files not read", [(note.path, note.reason) for note in result.coverage.unread])
    page.section("Files skipped by rule", [(note.path, note.reason) for note in result.coverage.skipped])


def _record(page: _Page, result: Result) -> None:
    page.section("Blind spots", wording.blind_spots(result))
    if result.trust5:
        page.heading("TRUST 5" if any(row.required for row in result.trust5.values()) else "TRUST 5 (advisory)")
    for name, row in result.trust5.items():
        status = (f"{row.status:<13}", _TRUST_STYLES[row.status] if row.required else "")
        evidence = one_line(f"{'(required) ' if row.required else ''}{row.evidence}")
        page.say(Text.assemble(f"{name.capitalize():<10}", status, evidence), 2, 2)
    page.heading("Decision Receipt")
    page.rows(wording.receipt_rows(result))
