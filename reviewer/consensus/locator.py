"""Where in the repository a quote stands, and whether that place is part of the change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby, islice
from typing import Literal, NamedTuple

from reviewer.change.comments import without_comments
from reviewer.config.spellings import repository_path
from reviewer.consensus.fingerprint import squeezed
from reviewer.consensus.quotes import Listing, spellings
from reviewer.domain.change import FileChange, Subject, read_if_here, split_lines
from reviewer.domain.digests import digest
from reviewer.domain.paths import is_notebook

DISTINCTIVE = 8
"""Characters that a quote needs to be believed away from the line it names."""
NEAR = 3
LONGEST_LINE = 2000
KEPT_SEARCHES = 256


@dataclass(frozen=True)
class Place:
    path: str
    line: int
    end_line: int
    side: Literal["head", "base"]
    code: str
    whole: bool
    changed: bool
    """It touches an added line or the place of a removed one."""
    distance: int
    neighbours: tuple[str, ...]
    head_line: int
    """For removed code, the line of the head that follows it."""


class _Row(NamedTuple):
    text: str
    number: int
    head_number: int
    changed: bool


class _View(NamedTuple):
    """Consecutive lines that a reviewer may have been shown."""

    side: Literal["head", "base"]
    rows: Sequence[_Row]
    listing: Listing


class Locator:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._renamed = {file.old_path: file.path for file in subject.change.files}
        self._views: dict[str, list[_View]] = {}
        self.live = cache(self._without_comments)
        self._occurrences = lru_cache(KEPT_SEARCHES)(self._find_occurrences)

    def find(self, quote: str, path: str = "", line: int = 0) -> Place | None:
        """Where a quote stands: in the named file, else in another changed file, else anywhere."""
        changed = (file.path for file in self.subject.change.reviewable)
        return (
            self.within([self.current_path(path)], quote, line)
            or self.within(changed, quote)
            or self.within(self.files_holding(quote), quote)
        )

    def find_changed(self, quote: str) -> Place | None:
        paths = (file.path for file in self.subject.change.reviewable)
        return self.within(paths, quote, changed=True)

    def within(
        self, paths: Iterable[str], quote: str, line: int = 0, *, changed: bool = False, whole: bool = False
    ) -> Place | None:
        places = [p for p in self.occurrences(paths, quote, line) if p.changed >= changed and p.whole >= whole]
        return min(places, key=self._preference) if len(places) > 1 else next(iter(places), None)

    def occurrences(self, paths: Iterable[str], quote: str, line: int = 0) -> list[Place]:
        return list(self._occurrences(tuple(paths), quote, line))

    def _find_occurrences(self, paths: Sequence[str], quote: str, line: int) -> list[Place]:
        for pieces in spellings(quote, escaped=any(map(is_notebook, paths))):
            places = [place for path in paths for place in self._places(path, pieces, line)]
            if sum(map(len, pieces)) < DISTINCTIVE:
                places = [place for place in places if _credible(place, line)]
            if places:
                return places
        return []

    def neighbours(self, path: str, line: int, end_line: int) -> tuple[str, ...]:
        """Digests of the lines of the head around these, as a place has them."""
        return _neighbours(self._views_of(path)[0].rows, max(line - 1, 0), end_line - 1)

    def current_path(self, path: str) -> str:
        """The path at the head, for one that was renamed or written the way a diff or Windows writes it."""
        tidy = repository_path(path)
        for candidate in (path, tidy, tidy.removeprefix("a/"), tidy.removeprefix("b/")):
            if candidate in self.subject.change.by_path:
                return candidate
            if candidate in self._renamed:
                return self._renamed[candidate]
        return tidy

    def lines(self, path: str) -> list[str]:
        return [row.text for row in self._views_of(path)[0].rows]

    def live_code(self, place: Place) -> str:
        """The code at that place without its comments. Empty if it is only a comment."""
        if (live := self._live_at(place)) is None:
            return place.code
        return "\n".join(live[number] for number in range(place.line, place.end_line + 1) if number in live)

    def live_lines(self, place: Place) -> dict[int, str]:
        """By number, those of the place's lines that are more than a comment, each as it is written."""
        written = dict(enumerate(place.code.split("\n"), place.line))
        live = self._live_at(place)
        return written if live is None else {number: text for number, text in written.items() if number in live}

    def _live_at(self, place: Place) -> dict[int, str] | None:
        """The live lines of the place's file. None where it quotes a digest or an event, all of which counts."""
        file = self.subject.change.by_path.get(place.path)
        if file and (file.kind != "text" or place.code in file.events):
            return None
        return self.live(file.old_path, "base") if file and place.side == "base" else self.live(place.path, "head")

    def _without_comments(self, path: str, side: Literal["head", "base"]) -> dict[int, str]:
        """By number, the lines that are neither blank nor a comment."""
        text = read_if_here(self.subject.head if side == "head" else self.subject.merge_base, path) if path else ""
        return {number: line for number, line in enumerate(without_comments(path, text or ""), 1) if line}

    def _preference(self, place: Place) -> tuple[bool | int, ...]:
        """Orders the places of a quote, best first.

        If the line does not settle it, code beats a comment, and changed code wins: no guess may excuse a blocker.
        """
        guessed = place.distance > 0, not self.live_code(place), not place.changed
        return *guessed, place.distance, place.side == "base", len(place.code)

    def changed_code(self, path: str, line: int, end_line: int) -> str:
        """The first changed line among these lines of the head, if any."""
        rows = self._views_of(path)[0].rows[max(line - 1, 0) : end_line]
        return next((row.text for row in rows if row.changed and any(map(str.isalnum, row.text))), "")

    def _places(self, path: str, pieces: Sequence[str], line: int) -> Iterator[Place]:
        for view in self._views_of(path):
            for span in view.listing.spans(pieces):
                rows = view.rows[span.first : span.last + 1]
                first, last = rows[0], rows[-1]
                changed = any(row.changed for row in rows)
                if changed or view.side == "head":
                    ranges = ((first.number, last.number), (first.head_number, last.head_number))
                    distance = min(max(start - line, line - end, 0) for start, end in ranges)
                    code = "\n".join(row.text for row in rows)
                    if len(code) > LONGEST_LINE * len(rows) and not span.whole:
                        # The rest of a minified line would go into every later prompt, and into the stored state.
                        code = _as_written(code, pieces[0])
                    end_line = max(first.number, last.number)
                    found = code, span.whole, changed, distance, _neighbours(view.rows, span.first, span.last)
                    yield Place(path, first.number, end_line, view.side, *found, first.head_number)

    def _views_of(self, path: str) -> list[_View]:
        """The file at the head, then what only the diff shows of it."""
        if path not in self._views:
            file = self.subject.change.by_path.get(path)
            touched = _touched(file) if file else frozenset()
            lines = split_lines(self.subject.head.read(path) or "") if path else []
            runs: list[tuple[Literal["head", "base"], list[_Row]]] = [
                ("head", [_Row(text, n, n, n in touched) for n, text in enumerate(lines, 1)])
            ]
            if file and file.excluded is None:
                for hunk in (*file.hunks, *(file.digest or ())):
                    old = [_Row(x.text, x.old, x.new, x.kind == "-") for x in hunk.lines if x.kind != "+"]
                    runs += [("base", old)] if any(row.changed for row in old) else []
                if file.kind != "text":
                    for hunk in file.shown:
                        new = [_Row(x.text, x.new, x.new, x.kind == "+") for x in hunk.lines if x.kind != "-"]
                        in_file = all(lines[row.number - 1 : row.number] == [row.text] for row in new)
                        runs += [] if in_file else [("head", new)]
                runs += [("head", [_Row(event, 1, 1, True)]) for event in file.events]
            self._views[path] = [_View(side, rows, Listing([row.text for row in rows])) for side, rows in runs]
        return self._views[path]

    def files_holding(self, quote: str) -> Iterator[str]:
        longest = max((line.strip() for line in quote.split("\n")), key=len)[:200]
        if len(longest) >= DISTINCTIVE and longest.isprintable():
            head = self.subject.head
            yield from islice((path for path in head.holding(longest) if longest in (head.read(path) or "")), 20)


def _as_written(code: str, piece: str) -> str:
    """The part of the code that is this piece of a quote, with its spaces."""
    offsets = [offset for offset, character in enumerate(code) if not character.isspace()]
    start = squeezed(code).index(piece)
    return code[offsets[start] : offsets[start + len(piece) - 1] + 1]


def _credible(place: Place, line: int) -> bool:
    """Whether a short quote can be believed here: near the line that was named, or as a whole line of code."""
    whole_line = place.whole and any(map(str.isalnum, place.code))
    return (line > 0 and place.distance <= NEAR) or (whole_line and (line > 0 or place.changed))


def _neighbours(rows: Sequence[_Row], first: int, last: int) -> tuple[str, ...]:
    """The nearest lines of code, above and below by turns."""

    def nearest(side: Iterable[_Row]) -> list[str]:
        texts = [text for row in side if (text := row.text.strip())]
        return [digest(text)[:4] for text in [*texts, *[""] * NEAR][:NEAR]]

    above, below = rows[max(first - 12, 0) : first][::-1], rows[last + 1 : last + 13]
    return tuple(mark for pair in zip(nearest(above), nearest(below), strict=True) for mark in pair)


def _touched(file: FileChange) -> frozenset[int]:
    """Added lines, and the lines on either side of a removal that nothing replaces."""
    touched = set(file.added)
    for hunk in file.hunks:
        for is_change, group in groupby(hunk.lines, lambda line: line.kind != " "):
            run = list(group)
            if is_change and all(line.kind == "-" for line in run):
                touched |= {run[0].new - 1, run[0].new}
    return frozenset(touched)
