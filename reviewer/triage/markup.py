"""A bot's Markdown as the lines that a reader sees, and those lines as a title, a text, a rating and a place."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from reviewer.domain.findings import Category, Severity
from reviewer.report.escaping import shorten

LONGEST_BODY = 262_144
MOST_LINES = 20_000
DEEPEST = 8

_QUOTE = re.compile(r"[ \t>]*+")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)([^`]*+)")
_TAGS = "details|summary|blockquote|img|picture|source|a|div|dl|dd|p|br|sub|sup|strong|b|em|i|code"
# A code span is matched so that a tag quoted in it stays text.
_TOKEN = re.compile(rf"`[^`]*+`|<!--|<(/?)({_TAGS})(?=[\s/>])([^<>]*+)>")
_ALT = re.compile(r'\balt="([^"]*+)"')
_MARKS = {"code": "`", "strong": "**", "b": "**", "br": " "}

LONGEST_TITLE, LONGEST_TEXT = 160, 4000
SEVERITIES: dict[str, Severity] = {"critical": "critical", "high": "high", "medium": "medium", "low": "low"}
LOW_CONFIDENCE = 0.5
"""For a bot that says "low" and gives no number."""
LINES = r"L?(?P<line>\d{1,9})(?: ?[-–] ?L?(?P<end>\d{1,9}))?"

_IMAGE = re.compile(r"!\[[^\[\]]*+\]\([^()]*+\)")
_TITLE = re.compile(r"#{1,6} (.+)|\*\*((?:(?!\*\*).)+)\*\*")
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
    return [reader.read(raw) for raw in re.split(r"\r\n?|\n", body[:LONGEST_BODY].lstrip("\ufeff"))[:MOST_LINES]]


def entries(
    lines: Sequence[MarkupLine], heading: Callable[[str], re.Match[str] | None]
) -> Iterator[tuple[re.Match[str], MarkupLine, list[MarkupLine]]]:
    """Each heading's match, its line, and what follows it up to the next heading or the end of its fold."""
    starts = [(index, found) for index, line in enumerate(lines) if (found := heading(line.prose))]
    for (start, found), end in zip(starts, [*(index for index, _ in starts[1:]), len(lines)], strict=False):
        yield found, lines[start], _under(lines[start], lines[start + 1 : end])


def unfolded(lines: Sequence[MarkupLine]) -> list[MarkupLine]:
    """The lines outside collapsed blocks, which hold prompts for agents, logs and references, and never the claim."""
    return [line for line in lines if not line.folds]


def _under(heading: MarkupLine, lines: Sequence[MarkupLine]) -> list[MarkupLine]:
    inside = takewhile(lambda line: line.folds[: len(heading.folds)] == heading.folds, lines)
    return [line for line in inside if line.folds == heading.folds]


class _Reader:
    def __init__(self) -> None:
        self._folds: list[Fold] = []
        self._in_comment = self._in_summary = False
        self._fence: tuple[str, str, str] | None = None

    def read(self, raw: str) -> MarkupLine:
        bare = _QUOTE.sub("", raw, count=1).rstrip()
        folds = tuple(self._folds[:DEEPEST])
        if self._fence:
            margin, delimiter, language = self._fence
            if bare.startswith(delimiter) and not bare.strip(delimiter[0]):
                self._fence = None
            return MarkupLine(raw.removeprefix(margin) if bare else "", folds, language)
        if not self._in_comment and (fence := _FENCE.fullmatch(bare)):
            self._fence = raw[: raw.index(fence[1])], fence[1], fence[2].strip()
            return MarkupLine(bare, folds, fence[2].strip())
        shown = [(text, folds) for text, folds in self._pieces(bare) if text]
        # Of a line that opens or closes a fold, the text that comes first decides where it stands.
        folds = next((folds for text, folds in shown if text.strip()), tuple(self._folds[:DEEPEST]))
        return MarkupLine("".join(text for text, within in shown if within == folds).strip(), folds)

    def _pieces(self, line: str) -> Iterator[tuple[str, tuple[Fold, ...]]]:
        position = 0
        while position < len(line):
            if self._in_comment:
                end = line.find("-->", position)
                self._in_comment, position = end < 0, len(line) if end < 0 else end + 3
                continue
            token = _TOKEN.search(line, position)
            text = line[position : token.start() if token else None] + (_shown(token) if token else "")
            if not self._in_summary:
                yield text, tuple(self._folds[:DEEPEST])
            elif len(self._folds[-1].summary) < 1000:
                self._folds[-1].summary += text
            if token is None:
                return
            self._enter(token)
            position = token.end()

    def _enter(self, token: re.Match[str]) -> None:
        closes, tag = token[1], token[2]
        self._in_comment = token[0] == "<!--"
        if tag == "summary":
            self._in_summary = bool(self._folds) and not closes
        elif tag == "details":
            self._in_summary = False
            if closes:
                del self._folds[-1:]
            else:
                self._folds.append(Fold())


def _shown(token: re.Match[str]) -> str:
    if token[0].startswith("`"):
        return token[0]
    if token[2] == "img" and (alt := _ALT.search(token[3])):
        return f"![{alt[1]}]()"
    return _MARKS.get(token[2], "")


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
