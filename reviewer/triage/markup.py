"""A bot's Markdown as the lines that a reader sees, and those lines as a title, a text, a rating and a place."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.token import Token

from reviewer.domain.findings import Category, Severity
from reviewer.report.escaping import shorten

LONGEST_BODY = 262_144
DEEPEST = 8
"""Folds within folds that are told apart."""
LONGEST_SUMMARY = 1000

# It finds quotations, code and HTML. Headings, lists and emphasis stay as typed: they are each bot's format.
_MARKDOWN = MarkdownIt("zero", {"html": True}).enable(["blockquote", "fence", "html_block", "backticks", "html_inline"])
_TAGS = "details|summary|blockquote|img|picture|source|a|div|dl|dd|p|br|sub|sup|strong|b|em|i|code"
_TAG = re.compile(rf"<(?P<closes>/?)(?P<name>{_TAGS})[\s/>]")
_ALT = re.compile(r'\balt="([^"]*+)"')
_MARKS = {"code": "`", "strong": "**", "b": "**", "br": " "}

LONGEST_TITLE, LONGEST_TEXT = 160, 4000
SEVERITIES: dict[str, Severity] = {"critical": "critical", "high": "high", "medium": "medium", "low": "low"}
LOW_CONFIDENCE = 0.5
"""For a bot that says "low" and gives no number."""
LINES = r"L?(?P<line>\d{1,9})(?: ?[-–] ?L?(?P<end>\d{1,9}))?"

_IMAGE = re.compile(r"!\[[^\[\]]*+\]\([^()]*+\)")
_TITLE = re.compile(r"#{1,6} (.+)|\*\*((?:(?!\*\*).)+)\*\*")
_COUNTED = re.compile(r"([^()]{1,100}) \((\d{1,4})\)")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?](?:\*\*)?(?= )|。")
_BOLD = re.compile(r"(?<![\w`])\*\*([^*]++)\*\*")
_CONFIDENCE = re.compile(
    r"\bconfidence(?: level| score)?[*_]*+(?P<colon> ?:)?[ *_(]{0,6}+"
    r"(?:(?P<low>low)\b|(?P<number>\d{1,3}(?:\.\d{1,6})?) ?(?P<scale>%|/ ?(?:100|10|5)\b)?)"
    r"|(?<![\d.])(?P<percent>\d{1,3}(?:\.\d{1,6})?) ?% confiden(?:t|ce)\b(?! interval| level)",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Fold:
    """A `<details>` block."""

    summary: str = ""


@dataclass(frozen=True)
class MarkupLine:
    text: str
    folds: tuple[Fold, ...]
    fence: str | None = None
    """The language of the code block that it is part of."""

    @property
    def prose(self) -> str:
        return self.text if self.fence is None else ""


def lines_of(body: str) -> list[MarkupLine]:
    """HTML comments and quote marks are gone, and an `<img>` reads as a Markdown image."""
    reader = _Reader()
    for block in _MARKDOWN.parse(body[:LONGEST_BODY].lstrip("\ufeff")):
        if block.type == "fence":
            reader.code(block)
        elif block.type in ("inline", "html_block"):
            reader.paragraph(block.content)
    return reader.lines


def entries(
    lines: Sequence[MarkupLine], heading: Callable[[str], re.Match[str] | None]
) -> Iterator[tuple[re.Match[str], MarkupLine, list[MarkupLine]]]:
    """Each heading's match, its line, and what follows it up to the next heading or the end of its fold."""
    starts = [(index, found) for index, line in enumerate(lines) if (found := heading(line.prose))]
    for (start, found), end in zip(starts, [*(index for index, _ in starts[1:]), len(lines)], strict=False):
        yield found, lines[start], _under(lines[start], lines[start + 1 : end])


def counted_sections(lines: Sequence[MarkupLine]) -> Iterator[tuple[str, int]]:
    """The lower-case name and the count of each fold, heading or bold line such as "Nitpick comments (3)"."""
    folds = dict.fromkeys(fold for line in lines for fold in line.folds)
    titles = (line.prose for line in lines if line.prose.startswith("#" if line.folds else ("#", "**")))
    for title in (*(fold.summary for fold in folds), *titles):
        if found := _COUNTED.fullmatch(title.strip("#* ")):
            yield found[1].lower(), int(found[2])


def unfolded(lines: Sequence[MarkupLine]) -> list[MarkupLine]:
    """The lines outside collapsed blocks, which hold prompts for agents, logs and references, and never the claim."""
    return [line for line in lines if not line.folds]


def _under(heading: MarkupLine, lines: Sequence[MarkupLine]) -> list[MarkupLine]:
    inside = takewhile(lambda line: line.folds[: len(heading.folds)] == heading.folds, lines)
    return [line for line in inside if line.folds == heading.folds]


class _Reader:
    """Collects lines, each with the folds that are open around it."""

    def __init__(self) -> None:
        self.lines: list[MarkupLine] = []
        self._folds: list[Fold] = []
        self._in_summary = False
        self._text = ""

    def code(self, fence: Token) -> None:
        rows = [fence.markup + fence.info, *fence.content.splitlines(), fence.markup]
        self.lines += (MarkupLine(row, tuple(self._folds[:DEEPEST]), fence.info.strip()) for row in rows)
        self._end_line()

    def paragraph(self, source: str) -> None:
        for span in _MARKDOWN.parseInline(source)[0].children or ():
            if span.type != "html_inline":
                self._write(f"{span.markup}{span.content}{span.markup}")
            elif tag := _TAG.match(span.content):
                self._tag(tag["name"], bool(tag["closes"]), span.content)
            elif not span.content.startswith("<!--"):
                # It only looks like HTML, as List<Row> does.
                self._write(span.content)
        self._write("\n\n")

    def _tag(self, name: str, closes: bool, html: str) -> None:
        if name == "details":
            self._end_line()
            self._in_summary = False
            if closes:
                del self._folds[-1:]
            else:
                self._folds.append(Fold())
        elif name == "summary":
            self._in_summary = bool(self._folds) and not closes
        elif name == "img" and (alt := _ALT.search(html)):
            self._write(f"![{alt[1]}]()")
        else:
            self._write(_MARKS.get(name, ""))

    def _write(self, text: str) -> None:
        if self._in_summary:
            self._folds[-1].summary = (self._folds[-1].summary + text.replace("\n", " "))[:LONGEST_SUMMARY]
            return
        *ended, rest = text.split("\n")
        for piece in ended:
            self._text += piece
            self._end_line()
        self._text += rest

    def _end_line(self) -> None:
        self.lines.append(MarkupLine(self._text.strip(), tuple(self._folds[:DEEPEST])))
        self._text = ""


@dataclass(frozen=True)
class Spot:
    path: str
    line: int
    end_line: int


@dataclass(frozen=True)
class BotRemark:
    title: str
    text: str
    severity: Severity | None
    category: Category | None
    confidence: float | None
    spot: Spot | None
    """Where the text itself says that it belongs."""


def remark_of(
    lines: Sequence[MarkupLine], severity: Severity | None, category: Category | None = None, spot: Spot | None = None
) -> BotRemark:
    """The title, text and confidence in these lines.

    A suggestion is left out: it works only in the bot's own thread.
    """
    kept = [line for line in lines if line.fence != "suggestion" and line.prose != "---"]
    texts = [line.text if line.fence is not None else without_images(line.text) for line in kept]
    first = next((n for n, line in enumerate(kept) if line.prose and texts[n]), None)
    opening = "" if first is None else texts[first][:LONGEST_TEXT]
    if first is not None and (titled := _TITLE.fullmatch(opening)):
        title = (titled[1] or titled[2]).strip("* ")
        del texts[first]
    else:
        end = _SENTENCE_END.search(opening)
        title = _BOLD.sub(r"\1", opening[: end.end() if end else None])
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(texts)).strip()
    confidence = _confidence("\n".join(line.prose for line in lines))
    return BotRemark(shorten(title, LONGEST_TITLE), shorten(text, LONGEST_TEXT), severity, category, confidence, spot)


def spot_of(path: str, lines: re.Match[str]) -> Spot:
    """`lines` is a match that holds LINES."""
    first = int(lines["line"] or 0)
    return Spot(path.strip("` "), first, max(first, int(lines["end"] or 0)))


def opening_of(lines: Sequence[MarkupLine]) -> str:
    """The first line of text, which is where a badge counts. One further down is only being talked about."""
    return next((line.prose for line in lines if line.text), "")


def without_images(text: str) -> str:
    return _IMAGE.sub("", text).strip()


def _confidence(text: str) -> float | None:
    for found in _CONFIDENCE.finditer(text):
        if found["percent"]:
            return min(float(found["percent"]) / 100, 1)
        # Without a colon or a scale, it is more likely the code's own `confidence`.
        if found["low"] and found["colon"]:
            return LOW_CONFIDENCE
        if found["number"] and (found["colon"] or found["scale"]):
            number = float(found["number"])
            scale = (found["scale"] or ("1" if number <= 1 else "%")).replace("%", "100").strip("/ ")
            return min(number / int(scale), 1)
    return None
