"""The bots whose formats are known, and the accounts that they write from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from reviewer.domain.findings import Severity
from reviewer.triage.bots import coderabbit, codex, copilot, cursor, gemini
from reviewer.triage.bots.said import Said


@dataclass(frozen=True)
class Bot:
    name: str
    """Its role in a finding."""
    logins: tuple[str, ...]
    comment: Callable[[str], Said | None]
    review: Callable[[str], Iterable[Said]]
    ratings: Callable[[str], Iterable[tuple[int, Severity]]] = lambda body: ()
    """Severities that a review's body gives to its comments, by their ids."""


BOTS = (
    Bot("gemini-code-assist", ("gemini-code-assist[bot]",), gemini.comment, gemini.review),
    Bot("coderabbit", ("coderabbitai[bot]",), coderabbit.comment, coderabbit.review),
    Bot("codex", ("chatgpt-codex-connector[bot]",), codex.comment, codex.review),
    Bot("cursor", ("cursor[bot]",), cursor.comment, cursor.review),
    Bot("copilot", ("copilot", "copilot-pull-request-reviewer[bot]"), copilot.comment, copilot.review, copilot.ratings),
)


def author(login: str, kind: str) -> Bot | None:
    """A person can hold a bot's login without `[bot]`, so that spelling counts only for an account of type Bot."""
    spellings = {login.lower(), f"{login.lower()}[bot]"} if kind == "Bot" else {login.lower()}
    return next((bot for bot in BOTS if spellings.intersection(bot.logins)), None)


def named(setting: str) -> Bot | None:
    """The bot that an entry of `bots` in the configuration means."""
    name = setting.strip().removeprefix("@").lower()
    return next((bot for bot in BOTS if bot.name == name), None) or author(name, "Bot")
