"""Reads a `/reviewer` command out of a comment."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, get_args

from reviewer.domain.findings import TriageClass
from reviewer.domain.options import Options, Strategy, Tier, split_list

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

PREFIX = "/reviewer"
SHA = re.compile(r"[0-9a-f]{7,64}")
FINDING_ID = re.compile(r"[0-9a-f]{8,64}")
MENTION = re.compile(rf"(?<![\w/.-]){PREFIX}\s+(\w+)", re.IGNORECASE)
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
    others: tuple[str, ...] = ()
    """Given in a thread, it also means the other findings that the thread's comment stands for."""


@dataclass(frozen=True)
class Reclassify:
    finding: str
    to: TriageClass
    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fix:
    findings: tuple[str, ...] = ()
    """Empty for all that are classed FIX."""


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class Malformed:
    why: str
    """Markdown that holds nothing from the comment."""


@dataclass(frozen=True)
class Misplaced:
    """A command that does not start its line. It gets a hint, and is never carried out."""

    verb: str


Command = Review | Override | Dismiss | Reclassify | Fix | Help | Malformed | Misplaced


class CommandText(NamedTuple):
    words: list[str]
    """Those after the verb."""
    ids: Collection[str]
    thread: tuple[str, ...]


class Verb(NamedTuple):
    read: Callable[[CommandText], Command]
    arguments: str
    does: str


def parse(body: str, ids: Collection[str] = (), thread: tuple[str, ...] = ()) -> Command | None:
    """`ids` are the findings that exist, and `thread` are those in whose thread the comment stands."""
    if PREFIX not in body.lower():
        return None
    blocks = _markdown().parse(body.lstrip("\ufeff"))
    given = [words[1:] for line in _spoken_lines(blocks) if (words := line.split()) and words[0].lower() == PREFIX]
    if not given:
        mentioned = (verb.lower() for text in _prose(blocks) for verb in MENTION.findall(text))
        return next((Misplaced(verb) for verb in mentioned if verb in VERBS), None)
    if len(given) > 1:
        return Malformed("write one command per comment")
    name, *words = given[0] or ["help"]
    if verb := VERBS.get(name.lower()):
        return verb.read(CommandText(words, ids, thread))
    return Malformed("there is no such command; `/reviewer help` lists them")


def help_text() -> str:
    usages = {name: f"{PREFIX} {name} {verb.arguments}".strip().replace("|", "\\|") for name, verb in VERBS.items()}
    rows = "".join(f"| `{usages[name]}` | {verb.does} |\n" for name, verb in VERBS.items())
    access = "Commands need write access. The author may lift a block only as a repository admin."
    return f"| Command | What it does |\n|---|---|\n{rows}\n{access}"


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Only what decides whether text is quoted, code or hidden; the rest stays as it was typed.
    return MarkdownIt("commonmark").disable(["emphasis", "link", "image", "autolink", "entity", "escape", "reference"])


def _spoken_lines(blocks: list["Token"]) -> list[str]:
    """The lines that the writer says in their own voice: outside quotations, lists, code and HTML."""
    text = ""
    for block in blocks:
        if block.type == "inline" and block.level == 1:
            for piece in block.children or ():
                breaks = piece.type in ("softbreak", "hardbreak")
                text += "\n" if breaks else piece.markup + piece.content.replace("\n", " ") + piece.markup
            text += "\n"
    return text.split("\n")


def _prose(blocks: list["Token"]) -> Iterator[str]:
    """The plain text outside quotations. Someone who puts a command in backticks is telling others about it."""
    quoted = 0
    for block in blocks:
        quoted += block.nesting if block.tag == "blockquote" else 0
        if not quoted:
            yield from (piece.content for piece in block.children or () if piece.type == "text")


def _bare(word: str) -> str:
    return word.strip("`#:,").lower()


def _reason(words: list[str]) -> str:
    return " ".join(words)[:LONGEST_REASON]


def _known(word: str, ids: Collection[str]) -> str:
    return next((known for known in ids if known.lower() == _bare(word)), "")


def _findings(text: CommandText) -> tuple[tuple[str, ...], list[str]]:
    """The findings that the command is about, and the remaining words."""
    first, *rest = text.words or [""]
    named = _known(first, text.ids)
    return (text.thread, text.words) if text.thread and not named else ((named or _bare(first),), rest)


def _dismiss(text: CommandText) -> Dismiss | Malformed:
    ids, words = _findings(text)
    return Dismiss(ids[0], _reason(words), ids[1:]) if words else Malformed("write `/reviewer dismiss ID REASON`")


def _triage(text: CommandText) -> Reclassify | Malformed:
    ids, words = _findings(text)
    chosen = [name for name in get_args(TriageClass) if [name] == [word.upper() for word in words]]
    return Reclassify(ids[0], chosen[0], ids[1:]) if chosen else Malformed("write `/reviewer triage ID fix|skip|defer`")


def _fix(text: CommandText) -> Fix | Malformed:
    words = [_known(word, text.ids) or _bare(word) for word in " ".join(text.words).replace(",", " ").split()]
    ids = [word for word in words if word in text.ids or FINDING_ID.fullmatch(word)]
    if text.thread and not ids:
        return Fix(text.thread)
    if ids != words:
        return Malformed("write `/reviewer fix`, with nothing after it but the ids of findings")
    return Fix(tuple(dict.fromkeys(ids)))


def _override(text: CommandText) -> Override | Malformed:
    words = text.words
    if len(words) < 2 or not SHA.fullmatch(_bare(words[0])):
        return Malformed("write `/reviewer override SHA REASON`, with seven or more characters of the head's SHA")
    return Override(_bare(words[0]), _reason(words[1:]))


def _review(text: CommandText) -> Review | Malformed:
    review, words = Review(), text.words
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
            review = replace(review, roles=review.roles + tuple(role for role in roles if role != "auto"))
        else:
            return usage
    return review


VERBS = {
    "review": Verb(
        _review,
        "[SHA] [--risk-tier TIER] [--roles A,B] [--strategy NAME]",
        "Reads the whole change again, a draft too. It adds findings and clears none.",
    ),
    "dismiss": Verb(
        _dismiss, "ID REASON", "Closes one finding until its code changes. In its thread, leave out the id."
    ),
    "override": Verb(_override, "SHA REASON", "Lets this commit past what fails the gate now. A push voids it."),
    "triage": Verb(_triage, "ID fix|skip|defer", "Corrects what the repair loop does with a finding."),
    "fix": Verb(_fix, "[ID...]", "Repairs those findings test-first. With no id: the thread's, or all classed FIX."),
    "help": Verb(lambda text: Help(), "", "Lists the commands."),
}
