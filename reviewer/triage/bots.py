"""The review bots whose formats are known: how each writes a comment and a review, and the accounts it writes from."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from urllib.parse import unquote

from reviewer.domain.findings import RANK, Category, Severity
from reviewer.triage.markup import (
    MarkupLine,
    badges_of,
    counted_sections,
    entries,
    lines_of,
    opening_of,
    raw_sections,
    unfolded_lines,
    without_images,
)
from reviewer.triage.remarks import LINES, LOW_CONFIDENCE, SEVERITIES, BotRemark, Spot, remark_of, spot_of

# Gemini Code Assist: leading badge images, and in a review's body `### path (lines)` headings.

_GEMINI_HEADING = re.compile(rf"### (?P<path>.{{1,1000}}) \({LINES}\)")


def _gemini_comment(body: str) -> BotRemark:
    return _gemini_rated(unfolded_lines(body), None)


def _gemini_review(body: str) -> Iterator[BotRemark]:
    for heading, _, lines in entries(lines_of(body), _GEMINI_HEADING):
        if (found := _gemini_rated(lines, spot_of(heading["path"], heading))).severity:
            yield found


def _gemini_rated(lines: Sequence[MarkupLine], spot: Spot | None) -> BotRemark:
    badges = [badge.lower() for badge in badges_of(lines)]
    plain = [severity for name, severity in SEVERITIES.items() if name in badges]
    security = [severity for name, severity in SEVERITIES.items() if f"security-{name}" in badges]
    # A security badge says what kind it is. It rates the comment only where no plain badge does.
    severity = max(plain or security, key=RANK.__getitem__, default=None)
    return remark_of(lines, severity, "security" if security else None, spot)


# CodeRabbit: a line of emphasised fields, then a bold title. A review's body folds findings by section.

_CODERABBIT_SEVERITIES: dict[str, Severity] = {
    "critical": "critical",
    "major": "high",
    "minor": "medium",
    "trivial": "low",
}
# One bold field alone would be the title.
_CODERABBIT_FIELDS = re.compile(r"_[^_|]++_(?: *+[|·] *+_[^_|]++_)*+|\*\*[^*|]++\*\*(?: *+[|·] *+\*\*[^*|]++\*\*)++")
_CODERABBIT_HEADING = re.compile(
    rf"(?:Line range hint )?`(?:(?P<path>[^`]{{1,1000}}):)?{LINES}`(?(path)|:)(?P<rest>(?(path)|.*))"
    r"|\*\*(?P<section>[^*]{1,60} comments) \(\d{1,4}\)\*\*"
)
"""One of three lines: "`a.py:3-9`" alone, "`3-9`: " with the entry's first words, or "**Nitpick comments (2)**"."""
_CODERABBIT_FILE = re.compile(r"(.+?)(?:-\d{1,9}-\d{1,9})? \(\d{1,4}\)")
# "Additional comments" are praise, and "Duplicate comments" already have threads.
_CODERABBIT_NOT_FINDINGS = ("additional comments", "duplicate comments")
_CODERABBIT_UNPOSTED = "comments failed to post"
_CODERABBIT_BARE_LINES = re.compile(r"^(\d{1,9}-\d{1,9}|\d{1,9}(?=: [_*])):")


def _coderabbit_comment(body: str) -> BotRemark | None:
    lines = unfolded_lines(body)
    addressed = any(line.prose.startswith("✅ Addressed in commit") for line in lines)
    return None if addressed else _coderabbit_rated(lines, None, nitpick=False)


def _coderabbit_review(body: str) -> Iterator[BotRemark]:
    """A section is a fold or a bold line. An entry names its own file, or stands in a fold that does."""
    announced = ""
    for entry, folds, lines in entries(list(map(_with_backticks, lines_of(body))), _CODERABBIT_HEADING):
        if entry["section"]:
            announced = entry["section"]
        elif folds:
            *outer, own = (fold.summary.strip() for fold in folds)
            section = (" ".join(outer) or announced).lower()
            path = entry["path"] or (file[1] if (file := _CODERABBIT_FILE.fullmatch(own)) else "")
            if path and not any(name in section for name in _CODERABBIT_NOT_FINDINGS):
                opening = MarkupLine(entry["rest"].strip(), folds)
                yield _coderabbit_rated([opening, *lines], spot_of(path, entry), nitpick="nitpick" in section)


def _with_backticks(line: MarkupLine) -> MarkupLine:
    """Among the comments that failed to post, an entry's line numbers lack the backticks that they have elsewhere."""
    unposted = line.prose and any(_CODERABBIT_UNPOSTED in fold.summary.lower() for fold in line.folds)
    return replace(line, text=_CODERABBIT_BARE_LINES.sub(r"`\1`:", line.text)) if unposted else line


def _coderabbit_count(body: str) -> int:
    """The "actionable" comments are those meant for a thread, whether or not they were posted."""
    actionable, folded = _number_in(r"Actionable comments posted: (\d{1,4})", body), 0
    for name, count in counted_sections(lines_of(body)):
        if _CODERABBIT_UNPOSTED in name:
            actionable = max(actionable, count)
        elif name.endswith(" comments") and not any(other in name for other in _CODERABBIT_NOT_FINDINGS):
            folded += count
    return actionable + folded


def _coderabbit_rated(lines: Sequence[MarkupLine], spot: Spot | None, *, nitpick: bool) -> BotRemark:
    lines = [line for line in lines if not line.prose.startswith(("_Source: ", "_Sources: "))]
    start = next((index for index, line in enumerate(lines) if line.text), 0)
    fields = _CODERABBIT_FIELDS.match(lines[start].prose) if lines else None
    words = re.findall("[a-z]+", fields[0].lower()) if fields else []
    if fields:
        lines = [MarkupLine(lines[start].text[fields.end() :].strip(), ()), *lines[start + 1 :]]
    nitpick = nitpick or "nitpick" in words
    unrated: Severity | None = "low" if nitpick else None
    severity = next((_CODERABBIT_SEVERITIES[word] for word in words if word in _CODERABBIT_SEVERITIES), unrated)
    return remark_of(lines, severity, _coderabbit_category(words, nitpick), spot)


def _coderabbit_category(words: Sequence[str], nitpick: bool) -> Category | None:
    if "security" in words:
        return "security"
    return "complexity" if nitpick or "maintainability" in words or "refactor" in words else None


# Codex: a P0 to P3 badge inside the bold title. In a review's body, a link to the lines comes before it.

_CODEX_BADGES: dict[str, Severity] = {"P0": "critical", "P1": "high", "P2": "medium", "P3": "low"}
_CODEX_LINK = re.compile(rf"https?://[^/ ]++/[^/ ]++/[^/ ]++/blob/[^/ ]++/(?P<path>[^#? ]++)(?:\?[^# ]*+)?#{LINES}")


def _codex_comment(body: str) -> BotRemark:
    return _codex_rated(unfolded_lines(body), None)


def _codex_review(body: str) -> Iterator[BotRemark]:
    for link, _, lines in entries(lines_of(body), _CODEX_LINK):
        if (found := _codex_rated(lines, spot_of(unquote(link["path"]), link))).severity:
            yield found


def _codex_rated(lines: Sequence[MarkupLine], spot: Spot | None) -> BotRemark:
    badge = next(iter(badges_of(lines)), "")
    own = [line for line in lines if not line.prose.startswith("Useful? React with")]
    return remark_of(own, _CODEX_BADGES.get(badge.removesuffix(" Badge")), spot=spot)


# Cursor Bugbot: a heading, a bold severity, and its locations in an HTML comment.

_CURSOR_SEVERITY = re.compile(r"\*\*(critical|high|medium|low) severity\*\*", re.IGNORECASE)
_CURSOR_LOCATION = re.compile(rf"\s*+(?P<path>[^\r\n]{{1,1000}}?)#{LINES}")
_CURSOR_FOOTERS = ("Reviewed by [Cursor", "Was this report helpful", "![Fix in")


def _cursor_comment(body: str) -> BotRemark:
    # After the description come only its id, buttons and a footer.
    lines = unfolded_lines(body.partition("<!-- DESCRIPTION END -->")[0])
    ratings = [found[1].lower() for line in lines if (found := _CURSOR_SEVERITY.fullmatch(line.prose))]
    own = [
        line
        for line in lines
        if not _CURSOR_SEVERITY.fullmatch(line.prose) and not line.prose.startswith(_CURSOR_FOOTERS)
    ]
    return remark_of(own, SEVERITIES[ratings[0]] if ratings else None, spot=_cursor_first_location(body))


def _cursor_review(body: str) -> Iterator[BotRemark]:
    for part in raw_sections(body, "### "):
        if (found := _cursor_comment(part)).severity and found.spot:
            yield found


def _cursor_count(body: str) -> int:
    return _number_in(r"found (\d{1,4}) potential issue", body)


def _cursor_first_location(body: str) -> Spot | None:
    found = _CURSOR_LOCATION.match(body.partition("LOCATIONS START")[2].partition("LOCATIONS END")[0].lstrip("-> "))
    return spot_of(found["path"], found) if found else None


# Copilot: plain comments, which the review's body rates. That body also holds findings that have no thread.

_COPILOT_BADGE = r"!\[(high|medium|low) severity\]"
_COPILOT_BADGE_OR_THREAD = re.compile(rf"{_COPILOT_BADGE}|#discussion_r(\d{{1,20}})", re.IGNORECASE)
_COPILOT_HEADING = re.compile(
    rf"(?P<mark>\*\*|`)(?P<path>[^*`]{{1,1000}}):{LINES}(?P=mark)|### (?P<section>.{{1,100}})"
)


def _copilot_comment(body: str) -> BotRemark:
    lines = unfolded_lines(body)
    return remark_of(lines, "low" if opening_of(lines).lower().startswith("[nitpick]") else None)


def _copilot_review(body: str) -> Iterator[BotRemark]:
    """A section is a fold or a heading. An entry is a bold place and a bullet, or a fold that its summary titles."""
    announced = ""
    for entry, folds, lines in entries(lines_of(body), _COPILOT_HEADING):
        if entry["section"]:
            announced = entry["section"]
            continue
        spot = spot_of(entry["path"], entry)
        section = " ".join([announced, *(fold.summary for fold in folds)]).lower()
        if entry["mark"] == "**" and ("suppressed" in section or "previously missed" in section):
            own = takewhile(lambda line: not line.prose.startswith("- **Files reviewed"), lines)
            unbulleted = [replace(line, text=line.text.removeprefix("* ")) if line.prose else line for line in own]
            found = remark_of(unbulleted, None, spot=spot)
            yield replace(found, confidence=LOW_CONFIDENCE) if "suppressed" in section else found
        elif folds and "previously missed" in section:
            summary = folds[-1].summary
            badge = re.search(_COPILOT_BADGE, summary, re.IGNORECASE)
            title = MarkupLine(f"### {without_images(summary)}", ())
            yield remark_of([title, *lines], SEVERITIES[badge[1].lower()] if badge else None, spot=spot)


def _copilot_count(body: str) -> int:
    """Those with a thread, and the suppressed ones, among which the "previously missed" may be counted."""
    suppressed = sum(count for name, count in counted_sections(lines_of(body)) if "suppressed" in name)
    return _number_in(r"generated (\d{1,4}) (?:new )?comment", body) + suppressed


def _copilot_ratings(body: str) -> Iterator[tuple[int, Severity]]:
    """Comment ids, each with the badge that stands before the link to it on the same line."""
    for line in lines_of(body):
        rating = ""
        for found in _COPILOT_BADGE_OR_THREAD.finditer(line.prose):
            if found[2] and rating:
                yield int(found[2]), SEVERITIES[rating]
            rating = (found[1] or "").lower()


def _number_in(sentence: str, body: str) -> int:
    found = re.search(sentence, body)
    return int(found[1]) if found else 0


@dataclass(frozen=True)
class Bot:
    name: str
    """Its role in a finding."""
    logins: tuple[str, ...]
    comment: Callable[[str], BotRemark | None]
    review: Callable[[str], Iterable[BotRemark]]
    count: Callable[[str], int] = lambda body: 0
    """How many findings a review's body says that it brings, in threads and in the body together."""
    ratings: Callable[[str], Iterable[tuple[int, Severity]]] = lambda body: ()
    """Severities that a review's body gives to its comments, by their ids."""


BOTS = (
    Bot("gemini-code-assist", ("gemini-code-assist[bot]",), _gemini_comment, _gemini_review),
    Bot("coderabbit", ("coderabbitai[bot]",), _coderabbit_comment, _coderabbit_review, _coderabbit_count),
    Bot("codex", ("chatgpt-codex-connector[bot]",), _codex_comment, _codex_review),
    Bot("cursor", ("cursor[bot]",), _cursor_comment, _cursor_review, _cursor_count),
    Bot(
        "copilot",
        ("copilot", "copilot-pull-request-reviewer[bot]"),
        _copilot_comment,
        _copilot_review,
        _copilot_count,
        _copilot_ratings,
    ),
)


def bot_of_account(login: str, kind: str) -> Bot | None:
    """The bot that writes from this account, if any.

    A person can hold a bot's login without `[bot]`, so that spelling counts only for an account of type Bot.
    """
    spellings = {login.lower(), f"{login.lower()}[bot]"} if kind == "Bot" else {login.lower()}
    return next((bot for bot in BOTS if spellings.intersection(bot.logins)), None)


def bot_named(setting: str) -> Bot | None:
    """The bot that an entry of `bots` in the configuration means."""
    name = setting.strip().removeprefix("@").lower()
    return next((bot for bot in BOTS if bot.name == name), None) or bot_of_account(name, "Bot")
