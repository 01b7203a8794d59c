"""Reads a `/reviewer` command out of a comment."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, get_args

from reviewer.domain.findings import TriageClass
from reviewer.domain.options import Options, Strategy, Tier, split_list

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PREFIX = "/reviewer"
SHA = re.compile(r"[0-9a-f]{7,64}")
ROLE = re.compile(r"[\w-]{1,60}")
LONGEST_REASON = 500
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
    finding: str
    reason: str


@dataclass(frozen=True)
class Reclassify:
    finding: str
    to: TriageClass


@dataclass(frozen=True)
class Fix:
    pass


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class Malformed:
    why: str
    """Markdown that holds nothing from the comment."""


Command = Review | Override | Dismiss | Reclassify | Fix | Help | Malformed


def parse(body: str, ids: Collection[str] = (), thread: str = "") -> Command | None:
    """`ids` are the findings that exist, and `thread` is the one in whose thread the comment stands."""
    if PREFIX not in body.lower():
        return None
    commands = [words[1:] for line in _spoken_lines(body) if (words := line.split()) and words[0].lower() == PREFIX]
    if not commands:
        return None
    if len(commands) > 1:
        return Malformed("write one command per comment")
    verb, *words = commands[0] or ["help"]
    match verb.lower():
        case "review":
            return _review(words)
        case "override":
            return _override(words)
        case "dismiss":
            finding, words = _finding(words, ids, thread)
            return Dismiss(finding, _reason(words)) if words else Malformed("write `/reviewer dismiss ID REASON`")
        case "triage":
            finding, words = _finding(words, ids, thread)
            chosen = [name for name in get_args(TriageClass) if [name] == [word.upper() for word in words]]
            return Reclassify(finding, chosen[0]) if chosen else Malformed("write `/reviewer triage ID fix|skip|defer`")
        case "fix":
            return Malformed("`/reviewer fix` takes nothing after it") if words else Fix()
        case "help":
            return Help()
    return Malformed("there is no such command; `/reviewer help` lists them")


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Only what decides whether text is quoted, code or hidden; the rest stays as it was typed.
    return MarkdownIt("commonmark").disable(["emphasis", "link", "image", "autolink", "entity", "escape", "reference"])


def _spoken_lines(body: str) -> list[str]:
    """The lines that the writer says in their own voice: outside quotations, lists, code and HTML."""
    text = ""
    for block in _markdown().parse(body.lstrip("\ufeff")):
        if block.type == "inline" and block.level == 1:
            for piece in block.children or ():
                breaks = piece.type in ("softbreak", "hardbreak")
                text += "\n" if breaks else piece.markup + piece.content.replace("\n", " ") + piece.markup
            text += "\n"
    return text.split("\n")


def _bare(word: str) -> str:
    return word.strip("`#:,").lower()


def _reason(words: list[str]) -> str:
    return " ".join(words)[:LONGEST_REASON]


def _finding(words: list[str], ids: Collection[str], thread: str) -> tuple[str, list[str]]:
    first = _bare(words[0]) if words else ""
    named = next((known for known in ids if known.lower() == first), None)
    return (thread, words) if thread and not named else (named or first, words[1:])


def _override(words: list[str]) -> Override | Malformed:
    if len(words) < 2 or not SHA.fullmatch(_bare(words[0])):
        return Malformed("write `/reviewer override SHA REASON`, with seven or more characters of the head's SHA")
    return Override(_bare(words[0]), _reason(words[1:]))


def _review(words: list[str]) -> Review | Malformed:
    review = Review()
    if words and SHA.fullmatch(_bare(words[0])):
        review, words = Review(sha=_bare(words[0])), words[1:]
    before, *flags = f" {' '.join(words).lower()}".split(" --")
    usage = Malformed(
        "`/reviewer review [SHA]` takes only `--risk-tier TIER`, `--roles A,B` and "
        "`--strategy consensus|debate|pipeline`, none of which can lower the tier or shrink the panel"
    )
    if before.strip():
        return usage
    for flag in flags:
        name, _, value = flag.replace("=", " ", 1).partition(" ")
        value, roles = value.strip(), split_list(value)
        if name == "risk-tier" and (tiers := [tier for tier in get_args(Tier) if tier == value]):
            review = replace(review, least_tier=tiers[0])
        elif name == "strategy" and (strategies := [strategy for strategy in STRATEGIES if strategy == value]):
            review = replace(review, strategy=strategies[0])
        elif name == "roles" and roles and all(map(ROLE.fullmatch, roles)):
            review = replace(review, roles=review.roles + roles)
        else:
            return usage
    return review
