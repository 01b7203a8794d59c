"""The weekly report in Markdown. The template lays out text that is already escaped."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import islice

from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted, first_few
from reviewer.domain.templating import render
from reviewer.report.escaping import cell, shorten
from reviewer.triage.safeguards import COLLECTION, FEWEST_CLASSES, MOST_CORRECTED_PERCENT, RECENT
from reviewer.triage.stats.figures import OUTCOMES, Figures
from reviewer.triage.stats.log import rate_of
from reviewer.triage.stats.proposals import proposals

MOST_ROWS = 30
"""Of each table and list, which keeps the report within an issue's body."""
_GROUPS: dict[str, Callable[[Finding], Iterable[str]]] = {
    "Role": lambda finding: finding.agreement,
    "Provider": lambda finding: finding.providers,
    "Consensus level": lambda finding: [finding.consensus_level],
}


def report(figures: Figures, collecting_since: datetime | None) -> str:
    """No text from a finding enters a chart: its labels are dates and class names."""
    weeks, patterns = figures.weeks(), figures.patterns()
    outcomes = {group: figures.outcomes(names) for group, names in _GROUPS.items()}
    return render(
        "stats/report.md.j2",
        since=figures.since,
        now=figures.now,
        pulls=counted(len(figures.pulls), "reviewed pull request"),
        cut_short=figures.survey.cut_short,
        unreadable=_named(figures.survey.unreadable),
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
        commits=figures.events(lambda history: history.reviewed).total(),
        degraded=_events(figures.events(lambda history: history.degraded)),
        overrides=_events(figures.events(lambda history: history.overrides)),
        cost=_cost(figures),
        proposals=list(islice(proposals(figures.entries), MOST_ROWS)),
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
    """In code, as a reference would add a line to each pull request's timeline."""
    return first_few([f"`#{number}`" for number in sorted(numbers)], MOST_ROWS)


def _text(name: str) -> str:
    return cell(shorten(name, 60))
