"""What a reviewer would open next to the diff, for each chunk of a change.

A model's answer is reused while its context is unchanged. So the context follows from the chunk and the code alone:
not from line numbers, commit ids, or the chunks that were asked for before it.
"""

from collections.abc import Iterator, Sequence

from reviewer.change.content import has_generated_header
from reviewer.change.grammars import family_of
from reviewer.config.model import Config
from reviewer.context.callees import callee_spans, changed_uses
from reviewer.context.callers import caller_spans, search_words
from reviewer.context.codebase import Codebase, looks_vendored
from reviewer.context.edits import EditedDefinition, edits_of, enclosing_spans
from reviewer.context.imports import used_imports
from reviewer.context.manifests import dependency_context
from reviewer.context.references import References, sought_name
from reviewer.context.rules import Rulebook, TeamRule
from reviewer.context.spans import ContextSpan, Kind, Snippet, cost_of, pack
from reviewer.domain.change import FileChange, Subject, Unread
from reviewer.domain.paths import is_docs, is_lockfile, is_test, suffix, vocabulary
from reviewer.domain.plural import first_few

_SHARES = (
    (Kind.DEPENDENCY, 0.2),
    (Kind.CALL, 0.3),
    (Kind.IMPORTS, 0.25),
    (Kind.ENCLOSING, 0.35),
    (Kind.DEFINITION, 0.35),
    (Kind.CALLER, 0.15),
    (Kind.SIGNATURE, 0.1),
    (Kind.MENTIONED, 0.1),
    # What decides most may have all the room that the others left.
    (Kind.CALL, 1),
    (Kind.IMPORTS, 1),
    (Kind.DEFINITION, 1),
    (Kind.ENCLOSING, 1),
    (Kind.NEAR, 0.25),
    (Kind.TEST, 0.1),
)
"""The order in which kinds of context are served, and the most of the budget that each may take in that round."""
_MAX_BREAKING_EDITS = 100
_MAX_BODY_EDITS = 20
_MAX_MESSAGES = 5
_MINIFIED_WIDTH = 300
"""The mean length of a line, past which a file was not written by hand."""
_TESTS_LAST = 1_000
"""Added to the turn of whatever a test file asks for."""
_DATA = vocabulary(".json .jsonl .yml .yaml .toml .xml .csv .tsv .txt .svg .lock .ini .cfg .po .snap .html .css .ipynb")


class Surroundings:
    def __init__(self, subject: Subject, config: Config) -> None:
        self._sources = list(filter(_is_source, subject.change.reviewable))
        families = {family_of(file.path) for file in self._sources}
        # A file may be unread because it was moved out of `never_send`.
        withheld = {file.path for file in subject.change.files if isinstance(file.excluded, Unread)}
        self.head = Codebase(subject.head, families, withheld)
        # The old files are large and wanted only for their edits, so those are kept in their place.
        self.before = Codebase(subject.merge_base, families, withheld, kept=8)
        self._known_edits: dict[tuple[object, ...], list[EditedDefinition]] = {}
        self._references = References(self.head)
        self.rulebook = Rulebook(subject.base, config, subject.lessons)
        self._searched = False

    def rules_for(self, paths: Sequence[str], topics: Sequence[str] = ()) -> tuple[TeamRule, ...]:
        return self.rulebook.for_paths(paths, topics)

    def for_chunk(self, files: Sequence[FileChange], tokens: int) -> tuple[Snippet, ...]:
        """The code that fits `tokens` and is not in the diff. `files` may hold only some of a file's hunks."""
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
        found = [each for file in sources for each in dependency_context(self.head, file, self.head.outline(file.path))]
        messages = list(dict.fromkeys(each for each in found if isinstance(each, Snippet)))[:_MAX_MESSAGES]
        code = list(self._spans(sources, shown))
        left_out = {
            path for path in {span.path for span in code} if is_generated_or_vendored(path, self.head.text(path))
        }
        spans = [each for each in found if isinstance(each, ContextSpan)]
        spans += (span for span in code if span.path not in left_out)
        tokens -= cost_of(message.path + message.why for message in messages)
        packed = pack(spans, _SHARES, tokens, lambda path: self.head.outline(path).lines, shown)
        return *packed, *messages, *_note_on_imports(spans, packed, shown)

    def _edits(self, file: FileChange) -> list[EditedDefinition]:
        if (key := (file.path, *file.lines("-"), *file.lines("+"))) not in self._known_edits:
            self._known_edits[key] = edits_of(file, self.head.outline(file.path), self.before.outline)
        return self._known_edits[key]

    def _words(self, files: Sequence[FileChange]) -> Iterator[str]:
        for file in files:
            new = self.head.outline(file.path)
            yield from (sought_name(new, use) for use in changed_uses(file, new))
            yield from (word for edit in self._edits(file) for word in search_words(edit.definition))

    def _spans(self, files: Sequence[FileChange], shown: dict[str, set[int]]) -> Iterator[ContextSpan]:
        only_tests = all(is_test(file.path) for file in files)
        for file in files:
            new, delay = self.head.outline(file.path), _TESTS_LAST if is_test(file.path) else 0
            enclosing = list(enclosing_spans(file, new))
            imports = used_imports(new, shown[file.path].union(*(span.lines for span in enclosing)))
            spans = (
                ContextSpan(Kind.IMPORTS, file.path, imports, "the imports that this code uses; others are left out"),
                *enclosing,
                *callee_spans(self._references, file, new),
            )
            for span in spans:
                # Beside a change to other code, a test's own lines decide little.
                is_minor = is_test(span.path) and span.kind != Kind.IMPORTS and not only_tests
                yield span._replace(kind=Kind.TEST if is_minor else span.kind, turn=span.turn + delay)
        edits = [(file, edit) for file in files for edit in self._edits(file)]
        breaking = [edit for _, edit in edits if edit.how != "body"][:_MAX_BREAKING_EDITS]
        for edit in breaking:
            # Many searches share one budget, so each opens fewer files.
            yield from caller_spans(self._references, edit, most_files=min(60, 600 // len(breaking)))
        for edit in [edit for file, edit in edits if edit.how == "body" and not is_test(file.path)][:_MAX_BODY_EDITS]:
            yield from caller_spans(self._references, edit, most_files=8)


def is_generated_or_vendored(path: str, text: str) -> bool:
    is_minified = len(text) > _MINIFIED_WIDTH * (text.count("\n") + 5) and not is_docs(path)
    return is_minified or looks_vendored(path) or is_lockfile(path) or has_generated_header(path, text)


def _note_on_imports(
    spans: Sequence[ContextSpan], packed: Sequence[Snippet], shown: dict[str, set[int]]
) -> Iterator[Snippet]:
    """Names the files whose imports did not fit, so that no import is taken for missing."""
    given = {(snippet.path, number) for snippet in packed for number in snippet.lines}
    lacking = [
        span.path
        for span in spans
        if span.kind == Kind.IMPORTS and any((span.path, n) not in given for n in set(span.lines) - shown[span.path])
    ]
    if lacking:
        yield Snippet(lacking[0], 1, "", f"there was no room for the imports of {first_few(lacking, _MAX_MESSAGES)}")


def _is_source(file: FileChange) -> bool:
    return file.kind == "text" and not file.excluded and not is_docs(file.path) and suffix(file.path) not in _DATA
