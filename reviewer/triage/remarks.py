"""What a bot says in some lines of Markdown: a title, a text, a rating and a place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.domain.findings import Category, Severity
from reviewer.report.escaping import shorten
from reviewer.triage.markup import MarkupLine, without_images

LONGEST_TITLE, LONGEST_TEXT = 160, 4000
SEVERITIES: dict[str, Severity] = {"critical": "critical", "high": "high", "medium": "medium", "low": "low"}
LOW_CONFIDENCE = 0.5
"""For a bot that says "low" and gives no number."""
LINES = r"L?(?P<line>\d{1,9})(?: ?[-–] ?L?(?P<end>\d{1,9}))?"

_TITLE = re.compile(r"#{1,6} (.+)|\*\*((?:(?!\*\*).)+)\*\*")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?](?:\*\*)?(?= )|。")
_BOLD = re.compile(r"(?<![\w`])\*\*([^*]++)\*\*")
_CONFIDENCE = re.compile(
    r"\bconfidence(?: level| score)?[*_]*+(?P<colon> ?:)?[ *_(]{0,6}+"
    r"(?:(?P<low>low)\b|(?P<number>\d{1,3}(?:\.\d{1,6})?) ?(?P<scale>%|/ ?(?:100|10|5)\b)?)"
    r"|(?<![\d.])(?P<percent>\d{1,3}(?:\.\d{1,6})?) ?% confiden(?:t|ce)\b(?! interval| level)",
    re.IGNORECASE,
)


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
    """The remark in these lines. Its title is an opening heading or bold line, or else the first sentence.

    A suggestion is left out: it works only in the bot's own thread.
    """
    kept = [line for line in lines if line.fence != "suggestion" and line.prose != "---"]
    texts = [without_images(line.text) if line.prose else line.text for line in kept]
    first = next((index for index, line in enumerate(kept) if line.prose and texts[index]), None)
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
    """`lines` is a match of a pattern that holds LINES."""
    first = int(lines["line"] or 0)
    return Spot(path.strip("` "), first, max(first, int(lines["end"] or 0)))


def _confidence(text: str) -> float | None:
    """The first confidence that the text states, from 0 to 1: "Confidence: 0.65", "3/5" or "60% confident"."""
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
