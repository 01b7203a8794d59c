"""Reads a `/reviewer` command out of a comment."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple, get_args

from reviewer.action.commands.own_words import (
    ProseLine,
    is_acknowledgement,
    own_text,
    paragraph_lines,
    plain_words,
    without_quotations,
)
from reviewer.domain.findings import TriageClass
from reviewer.domain.lessons import LONGEST_LESSON
from reviewer.domain.options import Options, Strategy, Tier
from reviewer.domain.paths import vocabulary

PREFIX = "/reviewer"
OPENING = re.compile(rf"^[^\S\n]*{PREFIX}[:,?]?(?:[^\S\n]+(?:please\b\W*)?|$)", re.IGNORECASE | re.MULTILINE)
SHA = re.compile(r"[0-9a-f]{7,64}")
FINDING_ID = re.compile(r"[0-9a-f]{8,64}")
LIKE_AN_ID = re.compile(r"(?=.*\d)[0-9a-f]{7,9}")
MENTION = re.compile(rf"(?<![\w/.-]){PREFIX}\s+(\w+)", re.IGNORECASE)
ROLE = re.compile(r"[\w-]{1,60}")
LONGEST_REASON = 500
LONGEST_TEXT = 4000
"""Of a question or an argument."""
LIFTING = ("override", "dismiss", "dispute", "remember")
"""These can lift a block, so they count only as a comment's first words, which no mail program puts there."""
FILLER = vocabulary("please pls thanks thank you thx now again it this these them all") | {""}
AGAIN = re.compile(r"re-?(?:review|run)|retry")
# `fastest` is left out because it shrinks the panel to one.
STRATEGIES: tuple[Strategy, ...] = ("consensus", "debate", "pipeline")


@dataclass(frozen=True)
class Review:
    sha: str = ""
    least_tier: Tier | None = None
    roles: tuple[str, ...] = ()
    strategy: Strategy | None = None

    def widen(self, options: Options) -> Options:
        return replace(
            options,
            rediscover=True,
            least_tier=self.least_tier,
            extra_roles=self.roles,
            strategy=self.strategy or options.strategy,
        )


@dataclass(frozen=True)
class Override:
    sha: str
    reason: str


@dataclass(frozen=True)
class Dismiss:
    findings: tuple[str, ...]
    """Several where it is given in a thread whose comment stands for several."""
    reason: str


@dataclass(frozen=True)
class Reclassify:
    findings: tuple[str, ...]
    to: TriageClass


@dataclass(frozen=True)
class Fix:
    findings: tuple[str, ...] = ()
    """Empty for all that are classed FIX."""


@dataclass(frozen=True)
class Ask:
    question: str
    is_reply: bool = False
    """It is a plain reply in a finding's thread, which may want no answer."""


@dataclass(frozen=True)
class Dispute:
    findings: tuple[str, ...]
    argument: str


@dataclass(frozen=True)
class Remember:
    text: str


@dataclass(frozen=True)
class Forget:
    lesson: str


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class Malformed:
    why: str
    """Markdown that holds nothing from the comment."""


@dataclass(frozen=True)
class Misplaced:
    """A command that does not stand where it must. It gets a hint, and is never carried out."""

    verb: str


Command = (
    Review | Override | Dismiss | Reclassify | Fix | Ask | Dispute | Remember | Forget | Help | Malformed | Misplaced
)


class CommandText(NamedTuple):
    words: list[str]
    """Those after the verb."""
    ids: Collection[str]
    thread: tuple[str, ...]
    rest: str
    """All of the comment after the verb, as it was typed."""


def parse(body: str, ids: Collection[str] = (), thread: tuple[str, ...] = ()) -> Command | None:
    """`ids` are the findings that exist, and `thread` are those in whose thread the comment stands."""
    if PREFIX not in body.lower() and not thread:
        return None
    own = own_text(body)
    if PREFIX in own.lower() and (command := _command(own, ids, thread)):
        return command
    return Ask(own.strip(), is_reply=True) if thread and not is_acknowledgement(own) else None


def _command(own: str, ids: Collection[str], thread: tuple[str, ...]) -> Command | None:
    given = [line for line in paragraph_lines(own) if OPENING.match(line.text)]
    if not given:
        return next((Misplaced(verb) for verb in MENTION.findall(plain_words(own).lower()) if verb in VERBS), None)
    if len(given) > 1:
        return Malformed("write one command per comment")
    first, *words = OPENING.sub("", given[0].text).split() or ["help"]
    verb = "review" if AGAIN.fullmatch(_bare(first)) else _bare(first)
    if verb in LIFTING and not _opens(own, given[0]):
        return Misplaced(verb)
    typed = OPENING.split(own.split("\n", given[0].paragraph)[-1], maxsplit=1)[-1].strip()
    # "Help me understand why this blocks" is a question.
    if verb in VERBS and (verb != "help" or len(words) < 3):
        return VERBS[verb](CommandText(words, ids, thread, typed.removeprefix(first).strip()))
    if verb != "help" and not typed.endswith("?") and (meant := get_close_matches(verb, VERBS, 1, 0.8)):
        return Malformed(f"there is no such command; if you meant `/reviewer {meant[0]}`, write it in a new comment")
    # Some languages put no spaces between words.
    if len(words) > 1 or "?" in typed or "\uff1f" in typed or not verb.isascii():
        return _ask(CommandText(words, ids, thread, typed))
    return Malformed("there is no such command; `/reviewer help` lists them")


def _opens(own: str, line: ProseLine) -> bool:
    """Whether the line is the comment's first. Nothing may come before it, not even a quotation or code."""
    *above, rest = own.split("\n", line.paragraph)
    return not "".join(above).strip() and OPENING.match(rest) is not None


def _bare(word: str) -> str:
    """The word without the punctuation, backticks or emoji around it."""
    return re.sub(r"^\W+|(?<=\w)\W+$", "", word).lower()


def _reason(text: CommandText, words: list[str]) -> str:
    """`words`, which end the command's line, or else the lines below it."""
    return " ".join(words or without_quotations(text.rest).split()[len(text.words) :])[:LONGEST_REASON]


def _known(word: str, ids: Collection[str]) -> str:
    return next((known for known in ids if known.lower() == _bare(word)), "")


def _findings(text: CommandText) -> tuple[tuple[str, ...], list[str]]:
    """The findings that the command is about, and the remaining words.

    A word that looks like an id is taken for one, so that a mistyped id is refused and never means the whole thread.
    """
    first, *rest = text.words or [""]
    known = _known(first, text.ids)
    if text.thread and not known and not LIKE_AN_ID.fullmatch(_bare(first)):
        return text.thread, text.words
    return (known or _bare(first),), rest


def _dismiss(text: CommandText) -> Dismiss | Malformed:
    ids, words = _findings(text)
    if not text.thread and any(_known(word, text.ids) for word in [each for each in words if each != "and"][:1]):
        return Malformed("`/reviewer dismiss ID REASON` takes one finding; write a comment for each")
    reason = _reason(text, words) if ids[0] else ""
    return Dismiss(ids, reason) if reason else Malformed("write `/reviewer dismiss ID REASON`")


def _triage(text: CommandText) -> Reclassify | Malformed:
    ids, words = _findings(text)
    chosen = [name for name in get_args(TriageClass) if words and name == _bare(words[0]).upper()]
    return Reclassify(ids, chosen[0]) if chosen else Malformed("write `/reviewer triage ID fix|skip|defer`")


def _fix(text: CommandText) -> Fix | Malformed:
    words = [_known(word, text.ids) or _bare(word) for word in " ".join(text.words).replace(",", " ").split()]
    ids = [word for word in words if word in text.ids or FINDING_ID.fullmatch(word) or LIKE_AN_ID.fullmatch(word)]
    if text.thread and not ids:
        return Fix(text.thread)
    if any(word not in ids and word not in FILLER for word in words):
        return Malformed("write `/reviewer fix`, with nothing after it but the ids of findings")
    return Fix(tuple(dict.fromkeys(ids)))


def _ask(text: CommandText) -> Ask | Malformed:
    return _length_error(text.rest, LONGEST_TEXT, "ask QUESTION") or Ask(text.rest)


def _dispute(text: CommandText) -> Dispute | Malformed:
    ids, words = _findings(text)
    argument = text.rest if words == text.words else text.rest.removeprefix(text.words[0]).strip()
    usage = "dispute ID ARGUMENT"
    return _length_error(argument if ids[0] else "", LONGEST_TEXT, usage) or Dispute(ids, argument)


def _remember(text: CommandText) -> Remember | Malformed:
    lesson = " ".join(without_quotations(text.rest).split())
    return _length_error(lesson, LONGEST_LESSON, "remember TEXT") or Remember(lesson)


def _forget(text: CommandText) -> Forget | Malformed:
    id = _bare(text.words[0]) if text.words else ""
    return Forget(id) if FINDING_ID.fullmatch(id) else Malformed("write `/reviewer forget ID`, with a lesson's id")


def _length_error(text: str, longest: int, usage: str) -> Malformed | None:
    if len(text) > longest:
        return Malformed(f"`/reviewer {usage}` takes at most {longest:,} characters")
    return None if text else Malformed(f"write `/reviewer {usage}`")


def _override(text: CommandText) -> Override | Malformed:
    sha, reason = _bare("".join(text.words[:1])), _reason(text, text.words[1:])
    if not SHA.fullmatch(sha) or not reason:
        return Malformed("write `/reviewer override SHA REASON`, with seven or more characters of the head's SHA")
    return Override(sha, reason)


def _review(text: CommandText) -> Review | Malformed:
    """A longer word with a digit must be the SHA, and one with a dash before it a flag. Others are politeness."""
    usage = Malformed(
        "`/reviewer review [SHA]` takes only `--risk-tier TIER`, `--roles A,B` and "
        "`--strategy consensus|debate|pipeline`, none of which can lower the tier or shrink the panel"
    )
    # Phones and mail programs turn two hyphens into a dash.
    before, *flags = re.split(r" [-\u2013\u2014]{1,2}(?=\w)", f" {' '.join(text.words).lower()}")
    words = list(map(_bare, before.split()))
    shas = [word for word in words if SHA.fullmatch(word) or (len(word) > 3 and re.search(r"\d", word))]
    if len(shas) > 1 or not all(map(SHA.fullmatch, shas)) or words in ([tier] for tier in get_args(Tier)):
        return usage
    review = Review(sha="".join(shas))
    for flag in flags:
        name, _, rest = flag.replace("=", " ", 1).partition(" ")
        values = tuple(word for word in map(_bare, rest.replace(",", " ").split()) if word not in FILLER)
        if name == "risk-tier" and (tiers := [tier for tier in get_args(Tier) if (tier,) == values]):
            review = replace(review, least_tier=tiers[0])
        elif name == "strategy" and (strategies := [strategy for strategy in STRATEGIES if (strategy,) == values]):
            review = replace(review, strategy=strategies[0])
        elif name == "roles" and values and all(map(ROLE.fullmatch, values)):
            review = replace(review, roles=review.roles + tuple(role for role in values if role != "auto"))
        else:
            return usage
    return review


VERBS: dict[str, Callable[[CommandText], Command]] = {
    "review": _review,
    "dismiss": _dismiss,
    "ask": _ask,
    "dispute": _dispute,
    "remember": _remember,
    "forget": _forget,
    "override": _override,
    "triage": _triage,
    "fix": _fix,
    "help": lambda text: Help(),
}
