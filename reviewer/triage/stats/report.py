"""The reports of `reviewer stats`, in Markdown."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice

from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted, first_few
from reviewer.domain.result import Usage
from reviewer.domain.templating import render
from reviewer.report.escaping import cell, code_span, inline, shorten
from reviewer.triage.classify import UNSURE
from reviewer.triage.safeguards import COLLECTION, FEWEST_CLASSES, MOST_CORRECTED_PERCENT, RECENT
from reviewer.triage.stats.figures import OUTCOMES, Figures, Totals
from reviewer.triage.stats.log import LogEntry, rate_of

MOST_ROWS = 30
"""Of each table and list, which keeps the report within an issue's body."""
FEWEST_CORRECTIONS = 3
_GROUPS: dict[str, Callable[[Finding], Iterable[str]]] = {
    "Role": lambda finding: finding.agreement,
    "Provider": lambda finding: finding.providers,
    "Consensus level": lambda finding: [finding.consensus_level],
}


def report(figures: Figures, collecting_since: datetime | None) -> str:
    """One repository's report."""
    usage = sum((pull.result.total_usage for pull in figures.pulls), Usage())
    return _render(
        "stats/report.md.j2",
        figures=figures,
        totals=figures.totals,
        usage=usage,
        blocks=[(f"#{block.pull_request}", block) for block in figures.would_be_blocks],
        standing=_standing(figures, collecting_since),
        fallback={"days": RECENT.days, "percent": MOST_CORRECTED_PERCENT, "fewest": FEWEST_CLASSES},
        columns=OUTCOMES,
        outcomes={group: figures.outcomes(names) for group, names in _GROUPS.items()},
        proposals=list(islice(_proposals(figures.entries), MOST_ROWS)),
    )


def report_across(read: Mapping[str, Figures], failed: Mapping[str, str], since: datetime, now: datetime) -> str:
    """A row for each repository that has reviews, the dearest first. `failed` says why others could not be read."""
    reviewed = {name: figures.totals for name, figures in read.items() if figures.pulls}
    rows = [(code_span(name), reviewed[name]) for name in sorted(reviewed, key=lambda name: -reviewed[name].dollars)]
    remarks = [f"{code_span(name)} could not be read, and is left out: {inline(why)}" for name, why in failed.items()]
    for name, figures in read.items():
        if figures.survey.cut_short:
            remarks.append(f"Of {code_span(name)}, only the most recently updated pull requests were read.")
        if figures.survey.unreadable:
            remarks.append(f"In {code_span(name)}, the state of {_named(figures.survey.unreadable)} cannot be read.")
    if idle := [code_span(name) for name in read if name not in reviewed]:
        remarks.append(f"No reviewed pull request in: {', '.join(idle)}.")
    return _render(
        "stats/repositories.md.j2",
        since=since,
        now=now,
        rows=[*rows, ("**Total**", sum(reviewed.values(), Totals()))],
        remarks=remarks,
        blocks=[(f"{name}#{block.pull_request}", block) for name in read for block in read[name].would_be_blocks],
    )


def _render(template: str, **values: object) -> str:
    """The template must put any text from a person or a model through `title`, `cell` or `code`."""
    return render(
        template,
        **values,
        title=lambda text, length=120: inline(shorten(text, length)),
        cell=lambda text: cell(shorten(text, 60)),
        code=code_span,
        counted=counted,
        named=_named,
        share=lambda count, total: f"{count} ({count / total:.0%})" if total else "0",
        spend=lambda totals: f"{'at least ' if totals.unpriced else ''}${totals.dollars:,.2f}",
        most_rows=MOST_ROWS,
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
        if words and words != UNSURE:
            groups[words, entry.by_rule].append(entry)
    for (words, given), group in sorted(groups.items(), key=lambda item: (-rate_of(item[1]).corrected, item[0])):
        rate = rate_of(group)
        if rate.corrected < FEWEST_CORRECTIONS or not rate.above_limit:
            continue
        ((wanted, votes),) = Counter(str(entry.corrected_to) for entry in group if entry.corrected).most_common(1)
        pattern, old, new = code_span(shorten(words, 80)), f"`triage.{given.lower()}`", f"`triage.{wanted.lower()}`"
        if given == "DEFER":
            change = f"Add {pattern} to {new}"
        else:
            change = f"Remove {pattern} from {old}" if wanted == "DEFER" else f"Move {pattern} from {old} to {new}"
        yield f"{change}: {rate} were corrected, {votes} of them to {wanted}."


def _named(numbers: Iterable[int]) -> str:
    """Pull request numbers, set as code so that they add no line to each pull request's timeline."""
    return first_few([f"`#{number}`" for number in sorted(numbers)], MOST_ROWS)
