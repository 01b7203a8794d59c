"""The Conventional Commit for one task."""

import re
import textwrap
from collections.abc import Sequence

from reviewer.domain.paths import is_ci, is_docs, stem
from reviewer.repair.order import Task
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
