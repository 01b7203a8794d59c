"""Reads a `/reviewer` command out of a comment."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, get_args

from reviewer.domain.findings import TriageClass
from reviewer.domain.lessons import LONGEST_LESSON
from reviewer.domain.options import Options, Strategy, Tier, split_list
from reviewer.domain.paths import vocabulary

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

PREFIX = "/reviewer"
SHA = re.compile(r"[0-9a-f]{7,64}")
FINDING_ID = re.compile(r"[0-9a-f]{8,64}")
LIKE_AN_ID = re.compile(r"(?=.*\d)[0-9a-f]{7,9}")
MENTION = re.compile(rf"(?<![\w/.-]){PREFIX}\s+(\w+)", re.IGNORECASE)
ROLE = re.compile(r"[\w-]{1,60}")
LONGEST_REASON = 500
LONGEST_TEXT = 4000
"""Of a question or an argument."""
NOT_WORDS = re.compile(r"^\s*>.*|https?://\S+|[@#:][\w+-]+:?|\b[0-9a-f]{7,64}\b", re.MULTILINE)
ACKNOWLEDGING = vocabulary(
    "done fixed fix fixing addressed resolved updated changed removed corrected applied pushed handled thanks thank "
    "thx ty tks cheers ok okay k yes yep yeah sure right true agreed agree ack acknowledged noted got understood lgtm "
    "good nice great fair catch point spot find call makes sense indeed sorry oops will do on it this that that's i "
    "i'll i've have you you're a lot much very many so for the in now and too all latest last next commit push 1 "
    "merci danke gracias obrigado 谢谢 已修复 감사합니다 고맙습니다 수정했습니다 반영했습니다 완료 "
    "ありがとう ありがとうございます 修正しました 対応しました"
)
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

    @property
    def findings(self) -> tuple[str, ...]:
        return self.finding, *self.others


@dataclass(frozen=True)
class Reclassify:
    finding: str
    to: TriageClass
    others: tuple[str, ...] = ()

    @property
    def findings(self) -> tuple[str, ...]:
        return self.finding, *self.others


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
    """A command that does not start its line. It gets a hint, and is never carried out."""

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


class Verb(NamedTuple):
    read: Callable[[CommandText], Command]
    arguments: str
    does: str


def parse(body: str, ids: Collection[str] = (), thread: tuple[str, ...] = ()) -> Command | None:
    """`ids` are the findings that exist, and `thread` are those in whose thread the comment stands."""
    body = re.sub(r"\r\n?", "\n", body.lstrip("\ufeff"))
    if command := _command(body, ids, thread) if PREFIX in body.lower() else None:
        return command
    return Ask(body.strip(), is_reply=True) if thread and not is_acknowledgement(body) else None


def is_acknowledgement(body: str) -> bool:
    """Whether it says no more than "done" or "thanks". Whatever this misses, a model can still leave unanswered."""
    own = NOT_WORDS.sub(" ", body.lower().replace("\u2019", "'"))
    return "?" not in own and ACKNOWLEDGING.issuperset(re.findall(r"\w[\w']*", own))


def _command(body: str, ids: Collection[str], thread: tuple[str, ...]) -> Command | None:
    blocks = _markdown().parse(body)
    given = [
        (words[1:], start)
        for line, start in _paragraph_lines(blocks)
        if (words := line.split()) and words[0].lower() == PREFIX
    ]
    if not given:
        mentioned = (verb.lower() for text in _prose(blocks) for verb in MENTION.findall(text))
        return next((Misplaced(verb) for verb in mentioned if verb in VERBS), None)
    if len(given) > 1:
        return Malformed("write one command per comment")
    (name, *words), start = given[0][0] or ["help"], given[0][1]
    if verb := VERBS.get(name.lower()):
        typed = re.split(rf"(?im)^[^\S\n]*{PREFIX}\s+\w+", body.split("\n", start)[-1], maxsplit=1)
        return verb.read(CommandText(words, ids, thread, typed[1].strip() if typed[1:] else " ".join(words)))
    return Malformed("there is no such command; `/reviewer help` lists them")


def help_text() -> str:
    usages = {name: f"{PREFIX} {name} {verb.arguments}".strip().replace("|", "\\|") for name, verb in VERBS.items()}
    rows = "".join(f"| `{usages[name]}` | {verb.does} |\n" for name, verb in VERBS.items())
    access = "Commands need write access. The author may lift a block or teach a lesson only as a repository admin."
    return f"| Command | What it does |\n|---|---|\n{rows}\n{access}"


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Only what decides whether text is quoted, code or hidden; the rest stays as it was typed.
    return MarkdownIt("commonmark").disable(["emphasis", "link", "image", "autolink", "entity", "escape", "reference"])


def _paragraph_lines(blocks: list["Token"]) -> Iterator[tuple[str, int]]:
    """The lines outside quotations, lists, code and HTML, each with the line at which its paragraph starts."""
    for block in blocks:
        if block.type == "inline" and block.level == 1:
            text = ""
            for piece in block.children or ():
                breaks = piece.type in ("softbreak", "hardbreak")
                text += "\n" if breaks else piece.markup + piece.content.replace("\n", " ") + piece.markup
            yield from ((line, block.map[0] if block.map else 0) for line in text.split("\n"))


def _prose(blocks: list["Token"]) -> Iterator[str]:
    """The plain text outside quotations. Someone who puts a command in backticks is telling others about it."""
    quoted = 0
    for block in blocks:
        quoted += block.nesting if block.tag == "blockquote" else 0
        if not quoted:
            yield from (piece.content for piece in block.children or () if piece.type == "text")


def _bare(word: str) -> str:
    return word.strip("`#:,.[]()").lower()


def _reason(words: list[str]) -> str:
    return " ".join(words)[:LONGEST_REASON]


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
    return Dismiss(ids[0], _reason(words), ids[1:]) if words else Malformed("write `/reviewer dismiss ID REASON`")


def _triage(text: CommandText) -> Reclassify | Malformed:
    ids, words = _findings(text)
    chosen = [name for name in get_args(TriageClass) if [name] == [word.upper() for word in words]]
    return Reclassify(ids[0], chosen[0], ids[1:]) if chosen else Malformed("write `/reviewer triage ID fix|skip|defer`")


def _fix(text: CommandText) -> Fix | Malformed:
    words = [_known(word, text.ids) or _bare(word) for word in " ".join(text.words).replace(",", " ").split()]
    ids = [word for word in words if word in text.ids or FINDING_ID.fullmatch(word) or LIKE_AN_ID.fullmatch(word)]
    if text.thread and not ids:
        return Fix(text.thread)
    if ids != words:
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
    # A reply by email ends in a quotation of the thread.
    lesson = " ".join(re.sub(r"\n\s*>.*", "", text.rest).split())
    return _length_error(lesson, LONGEST_LESSON, "remember TEXT") or Remember(lesson)


def _forget(text: CommandText) -> Forget | Malformed:
    id = _bare(text.words[0]) if text.words else ""
    return Forget(id) if FINDING_ID.fullmatch(id) else Malformed("write `/reviewer forget ID`, with a lesson's id")


def _length_error(text: str, longest: int, usage: str) -> Malformed | None:
    if len(text) > longest:
        return Malformed(f"`/reviewer {usage}` takes at most {longest:,} characters")
    return None if text else Malformed(f"write `/reviewer {usage}`")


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
    "ask": Verb(_ask, "QUESTION", "Answers from the code. In a finding's thread, a plain reply is enough."),
    "dispute": Verb(_dispute, "[ID] ARGUMENT", "Checks a finding again, once. The author needs no write access."),
    "remember": Verb(
        _remember, "TEXT", "Teaches later reviews a lesson; in a finding's thread, for its file and topic."
    ),
    "forget": Verb(_forget, "ID", "Ends a lesson."),
    "override": Verb(_override, "SHA REASON", "Lets this commit past what fails the gate now. A push voids it."),
    "triage": Verb(_triage, "ID fix|skip|defer", "Corrects what the repair loop does with a finding."),
    "fix": Verb(_fix, "[ID...]", "Repairs those findings test-first. With no id: the thread's, or all classed FIX."),
    "help": Verb(lambda text: Help(), "", "Lists the commands."),
}
