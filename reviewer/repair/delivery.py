"""What a repair hands over: its commit messages, the branch and patch, and the closing lines."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from reviewer.change.git import Git
from reviewer.change.revisions import find_commit
from reviewer.domain.paths import is_ci, is_docs, stem
from reviewer.domain.plural import counted
from reviewer.repair.records import DIRECTORY, PATCH, Record
from reviewer.repair.run import RepairRun
from reviewer.repair.stops import ignore_signals
from reviewer.repair.tasks import RepairOutcome, Task
from reviewer.report.escaping import one_line, shorten

SUBJECT_LENGTH = 72
# In a commit message these would close an issue, ping someone or skip the checks.
_LIVE = re.compile(r"(?<=[#@])(?=\w)|(?<=GH-)(?=\d)|(?<=issues/)(?=\d)", re.IGNORECASE)
_SKIP = re.compile(r"\[((?:skip|no|ci|actions)[ -](?:ci|skip|actions))\]", re.IGNORECASE)


def commit_message(task: Task, proof: str, trailers: Sequence[str]) -> str:
    title = _inert(task.title).rstrip(".")
    # An acronym or an identifier keeps its capital.
    title = title[:1].lower() + title[1:] if title.split(" ")[0][1:].islower() else title
    scope = f"({name[:20]})" if (name := stem(task.path)) else ""
    subject = shorten(f"{_kind(task)}{scope}: {title}", SUBJECT_LENGTH)
    said = _inert(task.finding.body if task.finding else task.text)[:1500]
    paragraphs = ["" if said.lower().rstrip(".") in subject.lower() else said, _inert(proof)]
    body = [textwrap.fill(text, SUBJECT_LENGTH, break_long_words=False) for text in paragraphs if text]
    footer = [*([f"Finding: {_inert(task.finding.id)}"] if task.finding else []), *trailers]
    return "\n\n".join(filter(None, [subject, *body, "\n".join(footer)])) + "\n"


def _kind(task: Task) -> str:
    if task.finding is None:
        return "feat"
    if is_docs(task.path):
        return "docs"
    return "ci" if is_ci(task.path) else "refactor" if task.finding.category == "complexity" else "fix"


def _inert(text: str) -> str:
    return _SKIP.sub(r"(\1)", _LIVE.sub(" ", one_line(text)))


def deliver(run: RepairRun, user: Git, kind: str) -> str:
    """The line that says where the repair is."""
    head = run.worktree.commit
    stem = f"reviewer-{kind}-{head[:7]}"
    names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
    branch = next(name for name in names if not find_commit(user, f"refs/heads/{name}"))
    run.store.git.run("update-ref", "refs/heads/repair", head)
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance", "--no-recurse-submodules")
    user.with_environ(GIT_ALLOW_PROTOCOL="file").run("fetch", *quietly, str(run.store.git.cwd), "refs/heads/repair")
    # From here the run is as good as done, and a stopped one must leave no branch.
    ignore_signals()
    run.records.save(PATCH, run.store.patch(run.start, head))
    user.run("update-ref", "-m", f"reviewer {kind}", f"refs/heads/{branch}", head, "")
    return f"Take it with `git merge {branch}`, or `git apply {DIRECTORY}/{PATCH}`."


@dataclass(frozen=True)
class Conclusion:
    lines: Sequence[str]
    shortfall: str = ""
    """Why the run does not count as a success."""


def conclude(
    run: RepairRun, outcomes: Sequence[RepairOutcome], lines: Sequence[str], shortfall: str = ""
) -> Conclusion:
    usage = run.models.allowance.usage
    cost = "an unknown cost" if usage.cost_usd == "unknown" else f"${usage.cost_usd:.2f}"
    caveats = [] if run.has_model else ["No model reviewed, audited or verified this: the tests are the only evidence."]
    said = [
        *map(str, outcomes),
        *lines,
        *caveats,
        f"{counted(usage.calls, 'model call')}, at {cost}. Records: {DIRECTORY}/",
    ]
    if any(outcome.is_repaired for outcome in outcomes):
        run.records.open(Record.FINAL, "Result")
    run.records.items("Outcome", said)
    left = [outcome for outcome in outcomes if not outcome.is_repaired]
    if left and not shortfall:
        shortfall = f"{len(left)} of {len(outcomes)} left open, for a human review; {left[0]}"
    return Conclusion([run.records.mask(line) for line in said], run.records.mask(shortfall))
