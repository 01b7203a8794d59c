"""What reviews of a branch's last merged changes would have cost, from a dry run of each."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean, median
from typing import Literal, get_args

from pydantic import Field

from reviewer import pipeline
from reviewer.change import revisions
from reviewer.change.git import Git
from reviewer.change.local import local_source, repository
from reviewer.config.file import load_config
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.domain.options import Options, Tier
from reviewer.domain.plural import counted
from reviewer.domain.result import Usage
from reviewer.domain.templating import render
from reviewer.domain.values import Value
from reviewer.llm.model import Pool
from reviewer.llm.prices import EXPECTED_OUTPUT
from reviewer.planning.estimate import OVER_CAP
from reviewer.planning.plan import as_if_keyed
from reviewer.report.escaping import one_line, shorten

MONTH = timedelta(days=30)
SHORTEST_HISTORY = timedelta(days=1)
STEADY_HISTORY = timedelta(days=14)
_UNSHALLOW = "`git fetch --unshallow` gets the rest"

Dollars = float | Literal["unknown"]


class MergedChange(Value):
    """One commit of the first-parent line, against its first parent."""

    commit: str
    merged_at: datetime
    subject: str
    tier: Tier | None = None
    usage: Usage | None = None
    over_budget: bool = False
    error: str = ""
    """Why it could not be planned."""


class CostEstimate(Value):
    schema_: Literal["cost_estimate.v1"] = Field(default="cost_estimate.v1", alias="schema")
    branch: str
    planned: int
    tiers: dict[Tier, int]
    providers: tuple[str, ...]
    median_usd: Dollars
    mean_usd: Dollars
    worst_usd: Dollars
    worst_commit: str
    median_tokens: int
    days: float
    """From the oldest change to the newest."""
    changes_per_month: float | None
    month_usd: Dollars | None
    """None where the history is too short to have a pace."""
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    changes: tuple[MergedChange, ...]
    """The newest first."""


def estimate_history(
    cwd: Path, branch: str, last: int, options: Options, pool: Pool, progress: Callable[[str], None]
) -> CostEstimate:
    git, bare, _ = repository(cwd)
    branch, tip = _tip(git, branch)
    listed, shallow = _first_parent_line(git, tip, last), revisions.is_shallow(git)
    if not listed:
        cure = f"this clone is shallow, and {_UNSHALLOW}" if shallow else "`reviewer review --dry-run` plans one change"
        raise UsageError(f"{branch} has no change after its first commit; {cure}")
    with local_source(git.cwd, [f"{tip}..{tip}"] if bare else ["."]) as source:
        config = load_config(source.head)

    notes: list[str] = []
    if len(listed) < last:
        cause = f"This clone is shallow, and {_UNSHALLOW}" if shallow else "The first commit is not counted"
        notes.append(f"{branch} has only {counted(len(listed), 'change')} here. {cause}.")
    if not (pool.providers or pool.analyzers_only):
        notes.append("No key was found, so these models are assumed; --models names others.")
        pool = replace(as_if_keyed(pool), unavailable={})
    changes: list[MergedChange] = []
    providers: list[str] = []
    for number, change in enumerate(listed, 1):
        progress(f"planning {number} of {len(listed)}: {change.commit[:7]}")
        try:
            with local_source(git.cwd, [f"{change.commit}^!"]) as source:
                result = asyncio.run(pipeline.review(source.subject(config), config, options, pool))
        except ReviewerError as error:
            changes.append(change.but(error=str(error)))
            continue
        plan = result.plan
        changes.append(change.but(tier=result.risk_tier, usage=plan.estimate, over_budget=plan.over_budget))
        providers += plan.providers
        # The warning about the cap is for one change, and `summed_up` counts those.
        notes += (warning for warning in plan.warnings if warning != OVER_CAP)
    return summed_up(branch, changes, list(dict.fromkeys(providers)), list(dict.fromkeys(notes)))


def _tip(git: Git, name: str) -> tuple[str, str]:
    """The branch's short name and its commit: the one named, or the default branch, or HEAD."""
    ref = name or revisions.default_branch(git)[0] or "HEAD"
    if commit := revisions.find_commit(git, ref):
        return name or git.text("rev-parse", "--abbrev-ref", ref) or ref, commit
    if name:
        raise UsageError(f"there is no branch or commit {name!r} here; check the name, or fetch it")
    raise UsageError("this repository has no commit yet; `reviewer review --dry-run` plans the working tree")


def _first_parent_line(git: Git, tip: str, last: int) -> list[MergedChange]:
    """A commit with no parent here is an import or the edge of a shallow clone, and no change to review."""
    form = ("--no-commit-header", "--encoding=UTF-8", "--format=%H %ct %s")
    listed = git.text("rev-list", "--first-parent", "--min-parents=1", f"--max-count={last}", *form, tip, "--")
    rows = (f"{line} ".split(" ", 2) for line in listed.split("\n") if line)
    return [
        MergedChange(commit=commit, merged_at=datetime.fromtimestamp(int(at or 0), UTC), subject=subject.strip())
        for commit, at, subject in rows
    ]


def summed_up(
    branch: str, changes: Sequence[MergedChange], providers: Sequence[str], notes: Sequence[str]
) -> CostEstimate:
    planned = [(change, change.usage) for change in changes if change.usage]
    if not planned:
        raise ReviewerError(f"no change could be planned; {changes[0].commit[:7]}: {changes[0].error}")
    costs = [usage.cost_usd for _, usage in planned if usage.cost_usd != "unknown"]
    tokens = [usage.input_tokens + usage.output_tokens for _, usage in planned]
    priced = len(costs) == len(planned)
    sizes: Sequence[float] = costs if priced else tokens
    times = [change.merged_at for change in changes]
    span = max(times) - min(times)
    # N changes have N - 1 gaps between them.
    pace = (len(changes) - 1) * (MONTH / span) if span >= SHORTEST_HISTORY else None

    def dollars(figure: Callable[[Sequence[float]], float], count: float = 1) -> Dollars:
        return round(figure(costs) * count, 4) if priced else "unknown"

    return CostEstimate(
        branch=branch,
        planned=len(planned),
        tiers={tier: sum(change.tier == tier for change in changes) for tier in get_args(Tier)},
        providers=tuple(providers),
        median_usd=dollars(median),
        mean_usd=dollars(fmean),
        worst_usd=dollars(max),
        worst_commit=planned[sizes.index(max(sizes))][0].commit,
        median_tokens=round(median(tokens)),
        days=round(span / timedelta(days=1), 1),
        changes_per_month=pace and round(pace, 1),
        month_usd=pace and dollars(fmean, pace),
        assumptions=_ASSUMPTIONS,
        notes=(*notes, *_caveats(changes, span)),
        changes=tuple(changes),
    )


_ASSUMPTIONS = (
    "One review for each change. Further pushes, questions, repairs and pull requests that are never merged add to it.",
    "A change is a commit on the first-parent line: a merge, a squash or a direct push. "
    "A pull request that was merged by rebase counts once for each commit.",
    f"The panel, one round of look-ups and the editor, at {EXPECTED_OUTPUT:,} tokens an answer. "
    "Challenges of blocking findings come on top, and the vendors' caches take some off.",
    f"Today's configuration and prices. A month is {MONTH.days} days at the mean cost and this history's pace.",
)


def _caveats(changes: Sequence[MergedChange], span: timedelta) -> Iterator[str]:
    if SHORTEST_HISTORY <= span < STEADY_HISTORY:
        yield f"These changes span under {STEADY_HISTORY.days} days, so the pace is rough; a larger --last steadies it."
    if over := sum(change.over_budget for change in changes):
        yield f"{counted(over, 'change')} would pass the cap, and be read only in part. The figures are not capped."
    for change in changes:
        if change.error:
            yield f"{change.commit[:7]} could not be planned, and counts for the pace alone: {change.error}"


def estimate_text(estimate: CostEstimate) -> str:
    worst = next(change for change in estimate.changes if change.commit == estimate.worst_commit)
    times = [change.merged_at for change in estimate.changes]
    return render(
        "history/estimate.txt.j2",
        estimate=estimate,
        changes=counted(len(estimate.changes), "merged change"),
        first=min(times),
        latest=max(times),
        worst=f"{worst.commit[:7]} {shorten(worst.subject, 70)}",
        money=lambda cost: cost if cost == "unknown" else "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}",
        text=one_line,
    )
