"""The changed files that a linter is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from reviewer.analyzers.programs import AnalyzerError
from reviewer.domain.change import FileChange, Subject, split_lines

_LONGEST_QUOTE = 6


@dataclass(frozen=True)
class AnalyzedFile:
    file: FileChange
    text: str
    old_text: str | None

    @cached_property
    def rows(self) -> list[str]:
        return split_lines(self.text)

    def quote(self, line: int, end_line: int) -> str:
        return "\n".join(self.rows[line - 1 : end_line])

    def anchor(self, line: int, end_line: int) -> tuple[int, int] | None:
        """The lines to comment on, or None if the range holds no added line."""
        return anchor(self.file, line, min(end_line, len(self.rows)))


def anchor(file: FileChange, line: int, end_line: int) -> tuple[int, int] | None:
    """A short range is kept whole; a long one shrinks to its first added line."""
    span = range(line, max(line, end_line) + 1)
    if end_line - line < _LONGEST_QUOTE:
        return None if file.added.isdisjoint(span) else (line, span[-1])
    first = min((added for added in file.added if added in span), default=None)
    return None if first is None else (first, first)


def changed_sources(subject: Subject, wanted: Callable[[str], bool]) -> list[AnalyzedFile]:
    sources = []
    for file in subject.change.reviewable:
        if file.kind == "text" and file.added and wanted(file.path):
            text = subject.head.read(file.path)
            if text is None:
                raise AnalyzerError("a changed file is too large or not text; `ignore` it in the configuration")
            old_text = None if file.status in ("added", "whole") else subject.merge_base.read(file.old_path)
            sources.append(AnalyzedFile(file, text, old_text))
    return sources
