"""The code that a second opinion is given, and the further code that it may ask for: git objects only."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from reviewer.consensus.locator import Locator
from reviewer.context import exhibits
from reviewer.context.regions import Regions
from reviewer.context.surroundings import Surroundings
from reviewer.domain.change import FileChange, Hunk
from reviewer.domain.findings import Claim
from reviewer.domain.ranges import merged_ranges
from reviewer.domain.tokens import estimate_tokens
from reviewer.panel.answers import CodeRequest
from reviewer.tracking.head import HeadCode

AROUND = 30
CONTEXT_TOKENS = 3000
MOST_REQUESTS = 8
MOST_LINES = 400
PASSED_ON_TOKENS = 6000
MOST_MATCHES = 30

Span = tuple[str, int, int]
"""A path, and a first and last line."""


@dataclass(frozen=True)
class CodeReader:
    locator: Locator
    surroundings: Surroundings

    @cached_property
    def head(self) -> HeadCode:
        return HeadCode(self.locator, Regions(self.locator.subject.head, self.surroundings.head))

    def about(self, claims: Sequence[Claim]) -> str:
        """The diff near the claims and their causes, the code around them, and its callers and callees."""
        files = self._diff_near(claims)
        return "\n".join(filter(None, [exhibits.diff(files), self.around(claims), *self._related(files)]))

    def diff_with(self, claims: Sequence[Claim], files: Sequence[FileChange], tokens: int) -> str:
        """The whole diff of `files` if it fits, else what is near the claims, and the code that they rest on."""
        near, whole = self._diff_near(claims), exhibits.diff(files)
        diff = whole if estimate_tokens(whole) <= tokens else exhibits.diff(near)
        shown = {(file.path, number) for file in files for number in file.added}
        elsewhere = [claim for claim in claims if claim.tie != "code" or (claim.path, claim.line) not in shown]
        return "\n".join(filter(None, [diff, self.around(elsewhere, AROUND // 2), *self._related(near)]))

    def around(self, claims: Sequence[Claim], reach: int = AROUND) -> str:
        return "\n".join(self._listings([(c.path, max(c.line - reach, 1), c.end_line + reach) for c in claims]))

    def passed_on(self, requests: Iterable[CodeRequest]) -> str:
        """The lines that others have read, each once and as many as fit, so that the next reader need not ask."""
        listings = list(self._listings(sorted(self._span(r) for r in requests if r.kind == "read")))
        totals = accumulate(map(estimate_tokens, listings))
        return "\n".join(text for text, total in zip(listings, totals, strict=True) if total <= PASSED_ON_TOKENS)

    def fetch(self, requests: Sequence[CodeRequest]) -> str:
        """The code that a model asked for; empty only if it asked for nothing."""
        return "\n".join(
            self._read(*self._span(r)) if r.kind == "read" else self._search(r.text.strip().partition("\n")[0])
            for r in requests[:MOST_REQUESTS]
        )

    def _diff_near(self, claims: Sequence[Claim]) -> list[FileChange]:
        spots = [(claim.path, claim.line) for claim in claims]
        spots += [(p.path, p.line) for claim in claims if (p := self.locator.find_changed(claim.caused_by))]
        return [
            _near(file, [line for path, line in spots if path == file.path])
            for file in self.locator.subject.change.reviewable
            if any(path == file.path for path, _ in spots)
        ]

    def _related(self, files: Sequence[FileChange]) -> list[str]:
        snippets = self.surroundings.for_chunk(files, CONTEXT_TOKENS)
        return [exhibits.listing(s.path, s.line, s.text.split("\n"), s.why) for s in snippets]

    def _span(self, request: CodeRequest) -> Span:
        start = max(request.start_line, 1)
        end = request.end_line if request.end_line >= start else start + MOST_LINES
        return self.locator.current_path(request.path), start, end

    def _listings(self, spans: Sequence[Span]) -> Iterator[str]:
        for path in dict.fromkeys(path for path, _, _ in spans):
            for start, end in merged_ranges((start, end) for each, start, end in spans if each == path):
                yield self._read(path, start, end)

    def _read(self, path: str, start: int, end: int) -> str:
        lines = self.locator.lines(path)[start - 1 : end]
        extent = f"cut at {MOST_LINES} lines" if len(lines) > MOST_LINES else "as it is now"
        return exhibits.listing(path, start, lines[:MOST_LINES], extent if lines else "no such file or lines")

    def _search(self, text: str) -> str:
        matches = self.locator.subject.head.search([text], limit=MOST_MATCHES) if text.isprintable() and text else ()
        extent = f"the first {MOST_MATCHES} matches" if len(matches) == MOST_MATCHES else f"{len(matches)} matches"
        rows = (f"{exhibits.label(m.path)}:{m.line}  {exhibits.shortened(m.text)}" for m in matches)
        return "\n".join([f"=== search for {exhibits.label(text)} ({extent})", *rows])


def _near(file: FileChange, numbers: Sequence[int]) -> FileChange:
    """Only the parts of a file's diff that are close to these lines."""
    hunks = [
        Hunk(lines, hunk.heading)
        for hunk in file.shown
        for low, high in merged_ranges((number - AROUND, number + AROUND) for number in numbers)
        if (lines := tuple(x for x in hunk.lines if low <= (x.old if x.kind == "-" else x.new) <= high))
    ]
    return replace(file, hunks=tuple(hunks), digest=None)
