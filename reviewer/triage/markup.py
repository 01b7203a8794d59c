"""Markdown as markdown-it parses it: the lines that a reader sees, their images, and their prose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from markdown_it import MarkdownIt
from markdown_it.token import Token

LONGEST_BODY = 262_144
DEEPEST_FOLD = 8
LONGEST_HEADING = 1000

# Headings, lists, links and emphasis stay as typed: they are each bot's format, which `bots` matches line by line.
_RULES = ["blockquote", "fence", "backticks", "image"]
_MARKDOWN = MarkdownIt("zero", {"html": True}).enable([*_RULES, "html_block", "html_inline"])
_PROSE = MarkdownIt("zero").enable([*_RULES, "link"])
_TAGS = "details|summary|blockquote|img|picture|source|a|div|dl|dd|p|br|sub|sup|strong|b|em|i|code"
_TAG = re.compile(rf"<(?P<closes>/?)(?P<name>{_TAGS})[\s/>]")
_ALT = re.compile(r'\balt="([^"]*+)"')
_MARKS = {"code": "`", "strong": "**", "b": "**", "br": " "}
_COUNTED = re.compile(r"([^()]{1,100}) \((\d{1,4})\)")
_ASCII_WORD = re.compile(r"[!-~]+")
_FILE_OR_ADDRESS = re.compile(r"\w\.[a-z]|://")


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
        """Its text, or nothing for a line of code."""
        return self.text if self.fence is None else ""


def lines_of(body: str) -> list[MarkupLine]:
    """HTML comments and quote marks are gone, and an `<img>` reads as a Markdown image."""
    reader = _Reader()
    for block in _MARKDOWN.parse(body[:LONGEST_BODY].lstrip("\ufeff")):
        if block.type == "fence":
            reader.code(block)
        elif block.type in ("inline", "html_block"):
            # markdown-it leaves a block of HTML unparsed, but bots write their text straight after a tag.
            reader.paragraph(block.children or _spans(block.content))
    return reader.lines


def unfolded_lines(body: str) -> list[MarkupLine]:
    """The lines outside collapsed blocks, which hold prompts for agents, logs and references, and never the claim."""
    return [line for line in lines_of(body) if not line.folds]


def entries(
    lines: Sequence[MarkupLine], pattern: re.Pattern[str]
) -> Iterator[tuple[re.Match[str], tuple[Fold, ...], list[MarkupLine]]]:
    """For each line that the pattern matches: the match, the line's folds, and the lines under it.

    Those end at the next such line, or where its fold does. Folds within them are left out.
    """
    matches = {index: match for index, line in enumerate(lines) if (match := pattern.fullmatch(line.prose))}
    for start, end in pairwise([*matches, len(lines)]):
        folds = lines[start].folds
        yield matches[start], folds, _directly_in(folds, lines[start + 1 : end])


def _directly_in(folds: tuple[Fold, ...], lines: Sequence[MarkupLine]) -> list[MarkupLine]:
    inside = takewhile(lambda line: line.folds[: len(folds)] == folds, lines)
    return [line for line in inside if line.folds == folds]


def raw_sections(body: str, opening: str) -> list[str]:
    """The source from each line that starts with `opening` to the next, HTML comments included. Code opens none."""
    rows = re.split(r"\r\n?|\n", body)
    code = {row for block in _MARKDOWN.parse(body) if block.type == "fence" and block.map for row in range(*block.map)}
    starts = [number for number, row in enumerate(rows) if row.startswith(opening) and number not in code]
    return ["\n".join(rows[start:end]) for start, end in pairwise([*starts, len(rows)])]


def counted_sections(lines: Sequence[MarkupLine]) -> Iterator[tuple[str, int]]:
    """The lower-case name and the count of each fold, heading or bold line such as "Nitpick comments (3)"."""
    folds = dict.fromkeys(fold for line in lines for fold in line.folds)
    titles = (line.prose for line in lines if line.prose.startswith("#" if line.folds else ("#", "**")))
    for title in (*(fold.summary for fold in folds), *titles):
        if found := _COUNTED.fullmatch(title.strip("#* ")):
            yield found[1].lower(), int(found[2])


def opening_of(lines: Sequence[MarkupLine]) -> str:
    """The first line of text."""
    return next((line.prose for line in lines if line.text), "")


def badges_of(lines: Sequence[MarkupLine]) -> list[str]:
    """The alt texts of the images that come before any text. An image further on is only being talked about."""
    spans = _spans(opening_of(lines)[:LONGEST_HEADING])
    leading = takewhile(lambda span: span.type == "image" or not _written(span).strip("* "), spans)
    return [span.content for span in leading if span.type == "image"]


def without_images(line: str) -> str:
    return "".join(_written(span) for span in _spans(line) if span.type != "image").strip()


def prose_of(markdown: str) -> str:
    """The words, with a `|` in place of code, paths and addresses.

    A docstring that is missing from `auth/config.py` is about neither auth nor config. One word set as code stays.
    """
    paragraphs = (
        "".join("|" if span.type == "code_inline" and not span.content.isalnum() else span.content for span in spans)
        for block in _PROSE.parse(markdown)
        if (spans := block.children)
    )
    return _ASCII_WORD.sub(lambda word: "|" if _FILE_OR_ADDRESS.search(word[0]) else word[0], " | ".join(paragraphs))


def _spans(source: str) -> list[Token]:
    return _MARKDOWN.parseInline(source)[0].children or []


def _written(span: Token) -> str:
    """The span in Markdown again. An image loses its address."""
    return f"![{span.content}]()" if span.type == "image" else f"{span.markup}{span.content}{span.markup}"


class _Reader:
    """Collects lines, each with the folds that are open around it."""

    def __init__(self) -> None:
        self.lines: list[MarkupLine] = []
        self._folds: list[Fold] = []
        self._in_summary = False
        self._text = ""

    def code(self, fence: Token) -> None:
        rows = [fence.markup + fence.info, *fence.content.splitlines(), fence.markup]
        self.lines += (MarkupLine(row, tuple(self._folds[:DEEPEST_FOLD]), fence.info.strip()) for row in rows)
        self._end_line()

    def paragraph(self, spans: Sequence[Token]) -> None:
        for span in spans:
            if span.type != "html_inline":
                self._write(_written(span))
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
            self._folds[-1].summary = (self._folds[-1].summary + text.replace("\n", " "))[:LONGEST_HEADING]
            return
        *ended, rest = text.split("\n")
        for piece in ended:
            self._text += piece
            self._end_line()
        self._text += rest

    def _end_line(self) -> None:
        self.lines.append(MarkupLine(self._text.strip(), tuple(self._folds[:DEEPEST_FOLD])))
        self._text = ""
