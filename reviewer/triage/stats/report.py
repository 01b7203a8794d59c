"""The weekly report in Markdown. The template lays out text that is already escaped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice

from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted, first_few
from reviewer.domain.templating import render
from reviewer.report.escaping import cell, code_span, inline, shorten
from reviewer.triage.classify import LOW_CONFIDENCE
from reviewer.triage.safeguards import COLLECTION, FEWEST_CLASSES, MOST_CORRECTED_PERCENT, RECENT
from reviewer.triage.stats.figures import OUTCOMES, Figures
from reviewer.triage.stats.log import LogEntry, rate_of

MOST_ROWS = 30
"""Of each table and list, which keeps the report within an issue's body."""
MOST_HIGHLIGHTS = 10
"""Of the fixed bugs that the report opens with."""
FEWEST_CORRECTIONS = 3
_GROUPS: dict[str, Callable[[Finding], Iterable[str]]] = {
    "Role": lambda finding: finding.agreement,
    "Provider": lambda finding: finding.providers,
    "Consensus level": lambda finding: [finding.consensus_level],
}


def report(figures: Figures, collecting_since: datetime | None) -> str:
    """No text from a finding enters a chart: its labels are dates and class names."""
    weeks, patterns = figures.weeks(), figures.patterns()
    outcomes = {group: figures.outcomes(names) for group, names in _GROUPS.items()}
    fixed = [bug for bug in figures.closed_bugs if bug.fixed]
    by_people = [(number, waiver) for number, waiver in figures.waivers() if waiver.kind != "outage"]
    return render(
        "stats/report.md.j2",
        since=figures.since,
        now=figures.now,
        pulls=counted(len(figures.pulls), "reviewed pull request"),
        cut_short=figures.survey.cut_short,
        unreadable=_named(figures.survey.unreadable),
        fixed=[(bug.pull_request, bug.finding.severity, inline(shorten(bug.finding.title, 120))) for bug in fixed],
        severities=Counter(bug.finding.severity for bug in fixed),
        gone=len(figures.closed_bugs) - len(fixed),
        waivers=[(number, waiver.kind, code_span(waiver.by), inline(waiver.reason)) for number, waiver in by_people],
        outages=len(figures.waivers()) - len(by_people),
        most_highlights=MOST_HIGHLIGHTS,
        standing=_standing(figures, collecting_since),
        recent=figures.recent,
        recent_days=RECENT.days,
        limit=MOST_CORRECTED_PERCENT,
        fewest=FEWEST_CLASSES,
        classes=figures.classes(),
        provisional=sum(not entry.final for entry in figures.entries),
        weeks=[f'"{end:%Y-%m-%d}"' for end, _ in weeks],
        weekly_classes=[len(entries) for _, entries in weeks],
        weekly_corrections=[rate_of(entries).corrected for _, entries in weeks],
        patterns=[(_text(pattern or "no pattern"), to, rate) for (pattern, to), rate in patterns.items()][:MOST_ROWS],
        columns=OUTCOMES,
        outcomes={
            group: [(_text(name), counts) for name, counts in rows.items()][:MOST_ROWS]
            for group, rows in outcomes.items()
        },
        clipped=max(len(patterns), *map(len, outcomes.values())) > MOST_ROWS,
        most_rows=MOST_ROWS,
        commits=counted(figures.events(lambda history: history.reviewed).total(), "commit"),
        degraded=_events(figures.events(lambda history: history.degraded)),
        cost=_cost(figures),
        proposals=list(islice(_proposals(figures.entries), MOST_ROWS)),
    )


def _standing(figures: Figures, collecting_since: datetime | None) -> str:
    too_many = figures.recent.falls_back
    if figures.enforced and too_many:
        return "**Fallen back.** Too many recent classes were corrected, so every medium finding is DEFER."
    if figures.enforced:
        return "**Enforcing.** Medium findings get the class that the rules give."
    if collecting_since is None:
        return "**Collecting.** No medium finding has been classed yet."
    days = (figures.now - collecting_since).days
    if days < COLLECTION.days:
        return f"**Collecting:** {days} of {COLLECTION.days} days of data. Every medium finding is DEFER."
    caution = " Change them first: at this correction rate they would fall back at once." if too_many else ""
    return (
        f"**The rules can be confirmed:** there are {days} days of data. "
        f"Set `triage.mode: enforce` in `.github/reviewer.yml`.{caution}"
    )


def _proposals(entries: Sequence[LogEntry]) -> Iterator[str]:
    """Changes to the rules that the corrections speak for, in Markdown, the best supported first. None is applied."""
    groups = defaultdict(list)
    for entry in entries:
        # A finding that matched no pattern is known by its topic, which could become one.
        words = entry.pattern or " ".join(entry.topic.lower().split())
        if words and words != LOW_CONFIDENCE:
            groups[words, entry.by_rule].append(entry)
    for (words, now), group in sorted(groups.items(), key=lambda item: (-rate_of(item[1]).corrected, item[0])):
        rate = rate_of(group)
        if rate.corrected < FEWEST_CORRECTIONS or not rate.above_limit:
            continue
        ((wanted, votes),) = Counter(str(entry.corrected_to) for entry in group if entry.corrected).most_common(1)
        pattern, old, new = code_span(shorten(words, 80)), f"`triage.{now.lower()}`", f"`triage.{wanted.lower()}`"
        if now == "DEFER":
            change = f"Add {pattern} to {new}"
        else:
            change = f"Remove {pattern} from {old}" if wanted == "DEFER" else f"Move {pattern} from {old} to {new}"
        yield f"{change}: {rate} were corrected, {votes} of them to {wanted}."


def _cost(figures: Figures) -> str:
    usages = [pull.result.total_usage for pull in figures.pulls]
    priced = [usage.cost_usd for usage in usages if usage.cost_usd != "unknown"]
    unpriced = len(usages) - len(priced)
    parts = [
        f"${sum(priced):,.2f} for {counted(len(priced), 'pull request')}" if priced or not unpriced else "",
        f"unknown for {counted(unpriced, 'pull request')} (a model has no price)" if unpriced else "",
        counted(sum(usage.calls for usage in usages), "model call"),
        counted(sum(usage.input_tokens + usage.output_tokens for usage in usages), "token"),
    ]
    return "; ".join(filter(None, parts))


def _events(by_pull: Counter[int]) -> str:
    return f"{by_pull.total()}, in {_named(by_pull)}" if by_pull else "0"


def _named(numbers: Iterable[int]) -> str:
    """Pull request numbers, set as code so that they add no line to each pull request's timeline."""
    return first_few([f"`#{number}`" for number in sorted(numbers)], MOST_ROWS)


def _text(name: str) -> str:
    return cell(shorten(name, 60))
