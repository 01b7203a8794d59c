"""What a reviewer would open next to the diff, for each chunk of a change."""

from collections.abc import Iterator, Sequence

from reviewer.change.grammars import family_of
from reviewer.config.model import Config
from reviewer.context.callees import callee_spans, changed_uses
from reviewer.context.callers import caller_spans, named_test_spans, search_words
from reviewer.context.codebase import Codebase
from reviewer.context.edits import EditedDefinition, edits_of, enclosing_spans
from reviewer.context.imports import import_snippets
from reviewer.context.name_heuristics import NameHeuristics, real_name
from reviewer.context.resolver import Resolver
from reviewer.context.rules import Rulebook, TeamRule
from reviewer.context.spans import ContextSpan, Snippet, cost_of, pack
from reviewer.domain.change import FileChange, Subject, Unread
from reviewer.domain.paths import is_docs, suffix, vocabulary

_MAX_BREAKING_EDITS = 300
_MAX_BODY_EDITS = 40
_DATA = vocabulary(".json .jsonl .yml .yaml .toml .xml .csv .tsv .txt .svg .lock .ini .cfg .po .snap .html .css .ipynb")


class Surroundings:
    def __init__(self, subject: Subject, config: Config) -> None:
        self._sources = list(filter(_is_source, subject.change.reviewable))
        families = {family_of(file.path) for file in self._sources}
        # A file may be unread because it was moved out of `never_send`.
        withheld = {file.path for file in subject.change.files if isinstance(file.excluded, Unread)}
        self.head = Codebase(subject.head, families, withheld)
        # The old files are large and wanted only for their edits, so those are kept in their place.
        self._old = Codebase(subject.merge_base, families, withheld, kept=8)
        self._known_edits: dict[tuple[object, ...], list[EditedDefinition]] = {}
        self._resolver = Resolver(self.head)
        self._heuristics = NameHeuristics(self.head, self._resolver)
        self.rulebook = Rulebook(subject.base, config, subject.lessons)
        self._searched = False

    def rules_for(self, paths: Sequence[str], topics: Sequence[str] = ()) -> tuple[TeamRule, ...]:
        return self.rulebook.for_paths(paths, topics)

    def for_chunk(self, files: Sequence[FileChange], tokens: int) -> tuple[Snippet, ...]:
        """The files' imports, then what else fits. `files` may hold only some of a file's hunks.

        Imports are given however few the `tokens` are, unless they are 0, and use up at most half of them.
        """
        sources = list(filter(_is_source, files))
        if tokens <= 0 or not sources:
            return ()
        # The first chunk searches for all of them, so that the repository is read once.
        self.head.look_up(self._words(sources if self._searched else [*self._sources, *sources]))
        self._searched = True
        shown: dict[str, set[int]] = {}
        for file in files:
            lines = (line.new for hunk in file.shown for line in hunk.lines if line.kind != "-")
            shown.setdefault(file.path, set()).update(lines)
        imports = import_snippets([(file, self.head.outline(file.path)) for file in sources], shown)
        for snippet in imports:
            shown[snippet.path].update(range(snippet.line, snippet.line + snippet.text.count("\n") + 1))
        left = max(tokens - cost_of(line for snippet in imports for line in snippet.text.split("\n")), tokens // 2)
        return *imports, *pack(self._spans(sources), lambda path: self.head.outline(path).lines, shown, left)

    def _edits(self, file: FileChange) -> list[EditedDefinition]:
        if (key := (file.path, *file.lines("-"), *file.lines("+"))) not in self._known_edits:
            self._known_edits[key] = edits_of(file, self.head.outline(file.path), self._old.outline)
        return self._known_edits[key]

    def _words(self, files: Sequence[FileChange]) -> Iterator[str]:
        for file in files:
            new = self.head.outline(file.path)
            yield from (real_name(new, use) for use in changed_uses(file, new) if use.called)
            yield from (word for edit in self._edits(file) for word in search_words(edit.definition))

    def _spans(self, files: Sequence[FileChange]) -> Iterator[ContextSpan]:
        for file in files:
            new = self.head.outline(file.path)
            yield from enclosing_spans(file, new)
            yield from callee_spans(self._resolver, self._heuristics, file, new, _files_per_search(len(files)))
        edits = [edit for file in files for edit in self._edits(file)]
        edits.sort(key=lambda edit: edit.how == "annotations")
        breaking = [edit for edit in edits if edit.how != "body"][:_MAX_BREAKING_EDITS]
        callers: list[ContextSpan] = []
        for edit in breaking + [edit for edit in edits if edit.how == "body"][:_MAX_BODY_EDITS]:
            callers += caller_spans(self.head, self._resolver, self._heuristics, edit, _files_per_search(len(breaking)))
        yield from callers
        given = {span.path for span in callers}
        for file in files:
            yield from named_test_spans(self.head, file.path, given)


def _files_per_search(searches: int) -> int:
    """How many of the files that hold a name to open. Many searches share one budget, so each can use fewer."""
    return max(6, min(60, 600 // max(1, searches)))


def _is_source(file: FileChange) -> bool:
    return file.kind == "text" and not file.excluded and not is_docs(file.path) and suffix(file.path) not in _DATA
