"""What the repair's roles are shown, and what they are asked to return."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from reviewer.config.model import Config
from reviewer.context import exhibits
from reviewer.context.surroundings import Surroundings
from reviewer.domain.change import FileChange, Hunk, Line, Subject, Tree, split_lines
from reviewer.domain.findings import Finding
from reviewer.domain.tokens import estimate_tokens
from reviewer.llm.answers import Answer, Prose, Short, Title
from reviewer.llm.prompts import fenced
from reviewer.repair.scope import Scope
from reviewer.repair.tasks import Task

Kind = Literal["normal", "failure", "boundary", "regression"]
MOST_LISTED = 300
_REACH = 150


class Criterion(Answer):
    kind: Kind
    given: Title
    expect: Title

    def __str__(self) -> str:
        return f"{self.kind}: given {self.given}, expect {self.expect}"


class Criteria(Answer):
    reason: Prose = ""
    proof: Literal["test", "none"]
    cases: list[Criterion] = Field(max_length=30)


class Edit(Answer):
    path: Short
    search: str = ""
    replace: str


class Edits(Answer):
    read: list[Short] = Field(default=[], max_length=20)
    summary: Prose = ""
    edits: list[Edit] = Field(max_length=50)


class TestEdits(Edits):
    expected_failure: Short = ""


class RefactorDecision(Answer):
    id: Short
    reason: Title
    decision: Literal["DEFERRED", "REJECTED", "ACCEPTED"]
    changes_behaviour: bool = False


class Decisions(Answer):
    decisions: list[RefactorDecision]


class Audit(Answer):
    reason: Prose = ""
    missing: list[Criterion] = Field(max_length=30)


def shown_code(subject: Subject, config: Config, task: Task, scope: Scope, asked: Sequence[str]) -> str:
    """`subject` is the task's work so far."""
    tree, changed = subject.head, subject.change.reviewable
    surroundings = Surroundings(subject, config)
    paths = list(dict.fromkeys([*asked, *(file.path for file in changed), *scope.code, *scope.tests, *scope.examples]))
    focus = [_as_change(task.finding, tree)] if task.finding and tree.has(task.path) else changed
    snippets = (each for each in surroundings.for_chunk(focus, config.context_tokens) if each.path not in paths)
    near = {path.split("/")[0] for path in paths}
    listed = sorted(tree.paths(), key=lambda path: (path.split("/")[0] not in near, path.count("/")))[:MOST_LISTED]
    sections = {
        "The project's rules": "\n\n".join(f"=== {r.source}\n{r.text}" for r in surroundings.rules_for(scope.code)),
        "Some of the project's files": "\n".join(map(exhibits.label, sorted(listed))),
        "Code as it is now": "\n\n".join(_files(tree, paths, task, config.chunk_tokens)),
        "Related code": "\n\n".join(exhibits.listing(s.path, s.line, split_lines(s.text), s.why) for s in snippets),
        "The work so far": exhibits.diff(changed),
    }
    return fenced(sections)


def _files(tree: Tree, paths: Sequence[str], task: Task, tokens: int) -> Iterator[str]:
    """Without line numbers, which would end up in a search text."""
    for path in paths:
        heading, text = f"=== {exhibits.label(path)}", tree.read(path)
        if text is None:
            yield f"{heading} (not available)"
            continue
        lines = split_lines(text)
        if estimate_tokens(text) > tokens // 2:
            middle = task.finding.line if task.finding and path == task.path else 0
            first = max(middle - _REACH, 0)
            lines = [exhibits.shortened(line) for line in lines[first : first + 2 * _REACH]]
            heading += f" (only lines {first + 1} to {first + len(lines)})"
        shown = "\n".join([heading, *lines])
        yield shown if tokens > 0 else f"=== {exhibits.label(path)} (left out for length)"
        tokens -= estimate_tokens(shown)


def _as_change(finding: Finding, tree: Tree) -> FileChange:
    """The finding's lines as if just written, so that their callers and callees are looked up."""
    numbered = list(enumerate(split_lines(tree.read(finding.path) or ""), 1))[finding.line - 1 : finding.end_line]
    lines = tuple(Line("+", text, finding.line, number) for number, text in numbered)
    return FileChange(finding.path, finding.path, "modified", (Hunk(lines),) if lines else ())
